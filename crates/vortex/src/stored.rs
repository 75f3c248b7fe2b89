//! A chunk's values as the file encodes them, from which any rows can be cut before they are decoded.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use futures::FutureExt;
use nilas_scan::{Error, Reservation, Result};
use parking_lot::Mutex;
use vortex::array::buffer::BufferHandle;
use vortex::array::serde::SerializedArray;
use vortex::array::{ArrayRef, MaskFuture};
use vortex::buffer::ByteBuffer;
use vortex::error::VortexError;
use vortex::expr::{BoundExpression, get_item, root};
use vortex::io::runtime::single::block_on;
use vortex::layout::layouts::flat::{Flat, FlatLayout};
use vortex::layout::segments::{SegmentFuture, SegmentId, SegmentSource};
use vortex::layout::{LayoutReaderContext, LayoutReaderRef};

use crate::SESSION;
use crate::error::OrDamaged;
use crate::input::Input;
use crate::layout::Part;

pub(crate) enum Stored {
    /// One segment, which has been read.
    Array { array: ArrayRef, _counted: Option<Reservation> },
    /// A tree of segments, which are read as their rows are wanted.
    Tree { reader: LayoutReaderRef, values: BoundExpression, segments: Arc<RecentSegments> },
}

impl Stored {
    pub(crate) fn open(input: &Arc<Input>, part: &Part) -> Result<Self> {
        if let (Some(flat), None) = (part.layout.as_opt::<Flat>(), &part.field) {
            let (bytes, _counted) = input.read(flat.segment_id())?;
            return Ok(Self::Array { array: parse(flat, bytes)?, _counted });
        }
        let segments = Arc::new(RecentSegments { input: input.clone(), held: Mutex::default() });
        let reader = part.layout.new_reader("".into(), segments.clone(), &SESSION, &LayoutReaderContext::new());
        let values = part.field.clone().map_or_else(root, |field| get_item(field, root()));
        Ok(Self::Tree {
            reader: reader.or_damaged()?,
            values: values.bind(part.layout.dtype()).or_damaged()?,
            segments,
        })
    }

    /// Some of its rows, still encoded.
    pub(crate) fn slice(&self, rows: Range<usize>) -> Result<ArrayRef> {
        let (reader, values, segments) = match self {
            Self::Array { array, .. } => return array.slice(rows).or_damaged(),
            Self::Tree { reader, values, segments } => (reader, values, segments),
        };
        segments.forget_unused();
        let all = MaskFuture::new_true(rows.len());
        let array = reader.projection_evaluation(&(rows.start as u64..rows.end as u64), values, all).or_damaged()?;
        let array = block_on(|_| array).or_damaged()?;
        if array.len() == rows.len() { Ok(array) } else { Err(Error::damaged("a layout lacks some of its rows")) }
    }
}

fn parse(flat: &FlatLayout, bytes: ByteBuffer) -> Result<ArrayRef> {
    let serialized = match flat.array_tree() {
        Some(tree) => SerializedArray::from_flatbuffer_and_segment(tree.clone(), BufferHandle::new_host(bytes)),
        None => SerializedArray::try_from(bytes),
    };
    serialized.or_damaged()?.decode(flat.dtype(), flat.row_count() as usize, flat.array_ctx(), &SESSION).or_damaged()
}

/// Serves a tree's segments, and keeps those of the latest rows, which the next rows mostly share.
pub(crate) struct RecentSegments {
    input: Arc<Input>,
    held: Mutex<HashMap<SegmentId, Held>>,
}

struct Held {
    bytes: ByteBuffer,
    used: bool,
    _counted: Option<Reservation>,
}

impl RecentSegments {
    fn forget_unused(&self) {
        self.held.lock().retain(|_, held| std::mem::take(&mut held.used));
    }

    fn get(&self, id: SegmentId) -> Result<ByteBuffer> {
        let mut all = self.held.lock();
        if let Some(held) = all.get_mut(&id) {
            held.used = true;
            return Ok(held.bytes.clone());
        }
        let (bytes, _counted) = self.input.read(id)?;
        all.insert(id, Held { bytes: bytes.clone(), used: true, _counted });
        Ok(bytes)
    }
}

impl SegmentSource for RecentSegments {
    fn request(&self, id: SegmentId) -> SegmentFuture {
        let passed_through =
            |error| VortexError::External(Box::new(error), Box::new(std::backtrace::Backtrace::disabled()));
        futures::future::ready(self.get(id).map(BufferHandle::new_host).map_err(passed_through)).boxed()
    }
}
