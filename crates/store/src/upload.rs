//! Streams a new object to its store in parts. The object appears only when the last part is in.
//!
//! A few parts are in memory at a time. An object that fits one part takes one request.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use object_store::multipart::PartId;

use crate::{Object, Result, Task, block_on, spawn, wait};

/// S3 wants at least 5 MiB.
const FIRST_PART_BYTES: usize = 8 << 20;

/// Stores take 10,000 parts. Doubling their size after this many keeps that limit above the largest object, 5 TiB.
const PARTS_OF_ONE_SIZE: usize = 1000;

const PARTS_UNDER_WAY: usize = 3;

/// How long a failed or cancelled statement waits for the store to discard its parts.
const ABORT_WAIT: Duration = Duration::from_secs(2);

pub(crate) struct Upload {
    object: Object,
    buffer: Vec<u8>,
    /// The store's name for the upload, from its first part until it is complete.
    id: Option<String>,
    sent: Vec<PartId>,
    under_way: VecDeque<Task<Result<PartId>>>,
}

impl Upload {
    pub(crate) fn new(object: Object) -> Result<Self> {
        object.check_writable()?;
        Ok(Self { object, buffer: Vec::new(), id: None, sent: Vec::new(), under_way: VecDeque::new() })
    }

    pub(crate) fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let full = FIRST_PART_BYTES << (self.parts() / PARTS_OF_ONE_SIZE);
            if self.buffer.len() == full {
                self.send_part()?;
                self.buffer.reserve_exact(full);
                continue;
            }
            let (now, later) = bytes.split_at(bytes.len().min(full - self.buffer.len()));
            self.buffer.extend_from_slice(now);
            bytes = later;
        }
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        let object = self.object.clone();
        let Some(id) = self.id.clone() else {
            let bytes = Bytes::from(std::mem::take(&mut self.buffer));
            return block_on(async move { object.put(bytes).await });
        };
        self.send_part()?;
        self.wait_until_at_most(0)?;
        let parts = std::mem::take(&mut self.sent);
        block_on(async move { object.complete_upload(&id, parts).await })?;
        self.id = None;
        Ok(())
    }

    fn parts(&self) -> usize {
        self.sent.len() + self.under_way.len()
    }

    fn send_part(&mut self) -> Result<()> {
        let (object, starter) = (self.object.clone(), self.object.clone());
        let id = self.id.clone().map_or_else(|| block_on(async move { starter.begin_upload().await }), Ok)?;
        self.id = Some(id.clone());
        self.wait_until_at_most(PARTS_UNDER_WAY - 1)?;
        let (index, bytes) = (self.parts(), Bytes::from(std::mem::take(&mut self.buffer)));
        self.under_way.push_back(spawn(async move { object.put_part(&id, index, bytes).await }));
        Ok(())
    }

    fn wait_until_at_most(&mut self, parts: usize) -> Result<()> {
        while self.under_way.len() > parts
            && let Some(oldest) = self.under_way.pop_front()
        {
            self.sent.push(wait(oldest)?);
        }
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.under_way.clear();
        if let Some(id) = self.id.take() {
            let object = self.object.clone();
            // Parts that stay behind are no object, and a bucket's lifecycle rule can remove them.
            block_on(async move { tokio::time::timeout(ABORT_WAIT, object.abort_upload(&id)).await.ok() });
        }
    }
}
