//! The fields of a manifest's entries that no scan needs, for those who ask about its files.

use std::sync::Arc;

use nilas_scan::{Context, Result};

use super::Manifest;
use super::decode::{ADDED, DATA_FILE, DELETED, SPLIT_OFFSETS, STATUS};
use crate::avro::{Container, Cursor, Node, Quota};

const SNAPSHOT_ID: i32 = 1;
const FILE_SEQUENCE: i32 = 4;
const FILE_SIZE: i32 = 104;
const SORT_ORDER_ID: i32 = 140;

const NAMES: &[(&str, i32)] = &[
    ("snapshot_id", SNAPSHOT_ID),
    ("status", STATUS),
    ("file_sequence_number", FILE_SEQUENCE),
    ("data_file", DATA_FILE),
    ("file_size_in_bytes", FILE_SIZE),
    ("split_offsets", SPLIT_OFFSETS),
    ("sort_order_id", SORT_ORDER_ID),
];

/// A manifest with all that it says.
pub(crate) struct FullManifest {
    pub(crate) manifest: Manifest,
    /// One for each of its entries.
    pub(crate) extras: Vec<Extras>,
}

#[derive(Default)]
pub(crate) struct Extras {
    /// The snapshot that added the file, unless that is the manifest's own.
    pub(crate) snapshot_id: Option<i64>,
    pub(crate) is_added: bool,
    pub(crate) file_sequence: Option<i64>,
    pub(crate) file_size: Option<i64>,
    pub(crate) split_offsets: Vec<i64>,
    pub(crate) sort_order_id: Option<i64>,
}

impl FullManifest {
    pub(crate) fn load(path: &str, identity: nilas_scan::Identity, context: &Context) -> Result<Arc<Self>> {
        context.cache.get_or_load(vec![identity], b"full", || {
            let full =
                Self::decode(&crate::read_whole(path, context)?, context).map_err(|error| error.in_file(path))?;
            let size = full.manifest.memory_size() + full.extras.iter().map(Extras::memory_size).sum::<usize>();
            Ok((full, size))
        })
    }

    fn decode(file: &[u8], context: &Context) -> Result<Self> {
        let manifest = super::decode::manifest(file, context)?;
        let container = Container::new(file)?;
        let (schema, mut all) = (container.schema(NAMES, context)?, Vec::with_capacity(manifest.entries.len()));
        let mut offsets = Quota::of("split offsets");
        container.records(|cursor| {
            let (mut extras, mut status) = (Extras::default(), None);
            cursor.record(&schema, |cursor, role, node| {
                match role {
                    STATUS => status = cursor.integer(node)?,
                    SNAPSHOT_ID => extras.snapshot_id = cursor.integer(node)?,
                    FILE_SEQUENCE => extras.file_sequence = cursor.integer(node)?,
                    DATA_FILE => {
                        cursor.record(node, |cursor, role, node| extras.read(cursor, role, node, &mut offsets))?
                    }
                    _ => cursor.skip(node)?,
                }
                Ok(())
            })?;
            extras.is_added = status == Some(ADDED);
            all.extend((status != Some(DELETED)).then_some(extras));
            Ok(())
        })?;
        if all.len() != manifest.entries.len() {
            return Err(nilas_scan::Error::damaged("its Avro schema gives one id to two fields"));
        }
        Ok(Self { manifest, extras: all })
    }
}

impl Extras {
    fn read(&mut self, cursor: &mut Cursor, role: i32, node: &Node, offsets: &mut Quota) -> Result<()> {
        match role {
            FILE_SIZE => self.file_size = cursor.integer(node)?,
            SORT_ORDER_ID => self.sort_order_id = cursor.integer(node)?,
            SPLIT_OFFSETS => {
                cursor.list(node, |cursor, node| {
                    offsets.take(1)?;
                    cursor.integer(node).map(|at| self.split_offsets.extend(at))
                })?;
            }
            _ => cursor.skip(node)?,
        }
        Ok(())
    }

    fn memory_size(&self) -> usize {
        size_of::<Self>() + self.split_offsets.capacity() * size_of::<i64>()
    }
}
