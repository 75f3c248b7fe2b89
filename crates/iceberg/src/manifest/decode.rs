//! Decodes a manifest's Avro records in one pass, allocating nothing for a data file's entry.

use std::collections::HashMap;
use std::ops::Range;

use nilas_scan::{Context, Error, Result};

use super::entries::{Content, Details, Entry, FirstRowId, Format, Manifest, Metric, Sequence};
use crate::avro::{Container, Cursor, Node, Payload, Quota};

pub(super) const STATUS: i32 = 0;
pub(super) const DATA_FILE: i32 = 2;
const SEQUENCE: i32 = 3;
const FILE_PATH: i32 = 100;
const FILE_FORMAT: i32 = 101;
const PARTITION: i32 = 102;
const RECORD_COUNT: i32 = 103;
const FILE_SIZE: i32 = 104;
const COLUMN_SIZES: i32 = 108;
const VALUE_COUNTS: i32 = 109;
const NULL_COUNTS: i32 = 110;
const LOWER_BOUNDS: i32 = 125;
const UPPER_BOUNDS: i32 = 128;
const KEY_METADATA: i32 = 131;
pub(super) const SPLIT_OFFSETS: i32 = 132;
const CONTENT: i32 = 134;
const EQUALITY_IDS: i32 = 135;
const NAN_COUNTS: i32 = 137;
const FIRST_ROW_ID: i32 = 142;
const REFERENCED_FILE: i32 = 143;
const CONTENT_OFFSET: i32 = 144;
const CONTENT_SIZE: i32 = 145;

const NAMES: &[(&str, i32)] = &[
    ("status", STATUS),
    ("data_file", DATA_FILE),
    ("sequence_number", SEQUENCE),
    ("file_path", FILE_PATH),
    ("file_format", FILE_FORMAT),
    ("partition", PARTITION),
    ("record_count", RECORD_COUNT),
    ("file_size_in_bytes", FILE_SIZE),
    ("column_sizes", COLUMN_SIZES),
    ("value_counts", VALUE_COUNTS),
    ("null_value_counts", NULL_COUNTS),
    ("lower_bounds", LOWER_BOUNDS),
    ("upper_bounds", UPPER_BOUNDS),
    ("key_metadata", KEY_METADATA),
    ("split_offsets", SPLIT_OFFSETS),
    ("content", CONTENT),
    ("equality_ids", EQUALITY_IDS),
    ("nan_value_counts", NAN_COUNTS),
    ("first_row_id", FIRST_ROW_ID),
    ("referenced_data_file", REFERENCED_FILE),
    ("content_offset", CONTENT_OFFSET),
    ("content_size_in_bytes", CONTENT_SIZE),
];

const EXISTING: i64 = 0;
pub(super) const ADDED: i64 = 1;
pub(super) const DELETED: i64 = 2;

pub(super) fn manifest(file: &[u8], context: &Context) -> Result<Manifest> {
    let container = Container::new(file)?;
    let schema = container.schema(NAMES, context)?;
    let data_file = child(&schema, DATA_FILE).ok_or_else(|| Error::damaged("it is not a manifest"))?;
    let partition_layout = child(data_file, PARTITION).and_then(Node::fields).cloned().unwrap_or_default();
    let spec_id = container.property("partition-spec-id").and_then(|id| str::from_utf8(id).ok()?.trim().parse().ok());
    let manifest = Manifest { partition_layout, spec_id, file_size: file.len() as u64, ..Default::default() };
    let equality_ids = Quota::of("equality ids");
    let mut decoder = Decoder { manifest, partitions: HashMap::new(), unassigned_rows: Some(0), equality_ids };
    let ending = container.records(|cursor| decoder.entry(cursor, &schema))?;
    let mut manifest = Manifest { ending, ..decoder.manifest };
    manifest.entries.shrink_to_fit();
    manifest.paths.shrink_to_fit();
    manifest.metrics.shrink_to_fit();
    Ok(manifest)
}

fn child(record: &Node, role: i32) -> Option<&Node> {
    record.fields()?.iter().find(|field| field.role == role).map(|field| &field.node)
}

struct Decoder {
    manifest: Manifest,
    partitions: HashMap<Box<[u8]>, u32>,
    /// The rows of the live files so far that inherit their first row id.
    unassigned_rows: Option<i64>,
    equality_ids: Quota,
}

impl Decoder {
    fn entry(&mut self, cursor: &mut Cursor, schema: &Node) -> Result<()> {
        let (paths, metrics) = (self.manifest.paths.len(), self.manifest.metrics.len());
        let (mut status, mut sequence, mut partition) = (None, None, [].as_slice());
        let mut entry = Entry { rows: -1, ..Default::default() };
        cursor.record(schema, |cursor, role, node| {
            match role {
                STATUS => status = cursor.integer(node)?,
                SEQUENCE => sequence = cursor.integer(node)?,
                DATA_FILE => partition = self.data_file(cursor, node, &mut entry)?,
                _ => cursor.skip(node)?,
            }
            Ok(())
        })?;
        entry.sequence = match (status, sequence) {
            (Some(DELETED), _) => {
                self.manifest.paths.truncate(paths);
                self.manifest.metrics.truncate(metrics);
                return Ok(());
            }
            (Some(ADDED | EXISTING), Some(sequence)) => Sequence::Stated(sequence),
            (Some(ADDED), None) => Sequence::Inherited,
            (Some(EXISTING), None) if child(schema, SEQUENCE).is_none() => Sequence::Stated(0),
            (Some(EXISTING), None) => Sequence::Missing,
            _ => return Err(Error::damaged("an entry has no valid status")),
        };
        if entry.path.is_empty() {
            return Err(Error::damaged("an entry has no file path"));
        }
        if let (FirstRowId::Unknown, Some(before)) = (entry.first_row_id, self.unassigned_rows) {
            entry.first_row_id = FirstRowId::After(before);
            self.unassigned_rows = entry.rows().and_then(|rows| before.checked_add_unsigned(rows));
        }
        entry.partition = self.partition(partition);
        self.manifest.deletes += usize::from(entry.content != Content::Data);
        self.manifest.entries.push(entry);
        Ok(())
    }

    /// Fills in `entry`, and returns its partition record.
    fn data_file<'a>(&mut self, cursor: &mut Cursor<'a>, node: &Node, entry: &mut Entry) -> Result<&'a [u8]> {
        let (mut partition, mut details) = ([].as_slice(), Details::default());
        let Manifest { paths, metrics, .. } = &mut self.manifest;
        cursor.record(node, |cursor, role, node| {
            let mut keep = |metric: Metric, payload| {
                keep_pairs(cursor, node, payload, metrics).map(|range| entry.metrics[metric as usize] = range)
            };
            match role {
                COLUMN_SIZES => keep(Metric::Sizes, Payload::Long)?,
                VALUE_COUNTS => keep(Metric::Values, Payload::Long)?,
                NULL_COUNTS => keep(Metric::Nulls, Payload::Long)?,
                NAN_COUNTS => keep(Metric::Nans, Payload::Long)?,
                LOWER_BOUNDS => keep(Metric::Lower, Payload::Bytes)?,
                UPPER_BOUNDS => keep(Metric::Upper, Payload::Bytes)?,
                CONTENT => entry.content = content(cursor.integer(node)?)?,
                FILE_PATH => {
                    let start = paths.len() as u32;
                    paths.push_str(cursor.text(node)?.unwrap_or_default());
                    entry.path = start..paths.len() as u32;
                }
                FILE_FORMAT => entry.format = format(cursor.binary(node)?.unwrap_or_default()),
                PARTITION => partition = cursor.branch(node).and_then(|node| cursor.raw(node))?,
                FILE_SIZE => entry.bytes = cursor.integer(node)?.unwrap_or(0).max(0) as u64,
                RECORD_COUNT => entry.rows = cursor.integer(node)?.unwrap_or(-1),
                SPLIT_OFFSETS => entry.is_unsplit = count_items(cursor, node)? == 1,
                KEY_METADATA => entry.encrypted = cursor.binary(node)?.is_some_and(|key| !key.is_empty()),
                FIRST_ROW_ID => {
                    entry.first_row_id = cursor.integer(node)?.map_or(FirstRowId::Unknown, FirstRowId::Stated)
                }
                EQUALITY_IDS => cursor.list(node, |cursor, node| {
                    self.equality_ids.take(1)?;
                    let id = cursor.integer(node)?.and_then(|id| id.try_into().ok());
                    details.equality_ids.push(id.ok_or_else(|| Error::damaged("an equality id is not a field id"))?);
                    Ok(())
                })?,
                REFERENCED_FILE => {
                    details.referenced_file = cursor.text(node)?.filter(|path| !path.is_empty()).map(Box::from);
                }
                CONTENT_OFFSET => details.offset = cursor.integer(node)?,
                CONTENT_SIZE => details.size = cursor.integer(node)?,
                _ => cursor.skip(node)?,
            }
            Ok(())
        })?;
        entry.details = (entry.content != Content::Data).then(|| Box::new(details));
        Ok(partition)
    }

    /// The index of a partition record. Neighbouring entries mostly share theirs.
    fn partition(&mut self, record: &[u8]) -> u32 {
        let Manifest { entries, partitions, .. } = &mut self.manifest;
        let previous = entries.last().map(|entry| entry.partition).filter(|&at| *partitions[at as usize] == *record);
        previous.or_else(|| self.partitions.get(record).copied()).unwrap_or_else(|| {
            let index = partitions.len() as u32;
            partitions.push(record.into());
            self.partitions.insert(record.into(), index);
            index
        })
    }
}

/// Appends a map of column metrics to `metrics`. One that is not laid out as it should be is dropped.
fn keep_pairs(cursor: &mut Cursor, node: &Node, payload: Payload, metrics: &mut Vec<u8>) -> Result<Range<u32>> {
    let (start, node) = (metrics.len() as u32, cursor.branch(node)?);
    let raw = cursor.raw(node)?;
    if matches!(node, Node::Pairs(found) if *found == payload) {
        metrics.extend_from_slice(raw);
    }
    Ok(start..metrics.len() as u32)
}

/// Steps over an array, and counts its items. Any other value has none.
fn count_items(cursor: &mut Cursor, node: &Node) -> Result<usize> {
    let mut count = 0;
    match cursor.branch(node)? {
        Node::Array(item) => cursor.items(|cursor| cursor.skip(item).map(|()| count += 1))?,
        other => cursor.skip(other)?,
    }
    Ok(count)
}

fn content(code: Option<i64>) -> Result<Content> {
    match code.unwrap_or(0) {
        0 => Ok(Content::Data),
        1 => Ok(Content::PositionDeletes),
        2 => Ok(Content::EqualityDeletes),
        other => Err(Error::damaged(format!("an entry has the unknown content type {other}"))),
    }
}

fn format(name: &[u8]) -> Format {
    let known =
        [("parquet", Format::Parquet), ("puffin", Format::Puffin), ("orc", Format::Orc), ("avro", Format::Avro)];
    known
        .iter()
        .find(|(known, _)| name.eq_ignore_ascii_case(known.as_bytes()))
        .map_or(Format::Other, |&(_, format)| format)
}
