//! The equality deletes of one partition: for each set of key columns, one index of all their keys.
//!
//! The index keeps each key's newest sequence number, so one probe settles a row however many delete
//! files there are. They apply to data files whose sequence number is less than theirs.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use arrow::datatypes::{DataType, Fields};
use nilas_kernels::{KeyIndex, RowMask};
use nilas_scan::{
    Binding, Deletes, EqualityDeletes, Error, FileReader, Reservation, Result, Summary, Switch, Value, repeat,
};

use super::reader::{for_each_span, with_file};
use super::{DeleteFile, stored_columns};
use crate::binding::Binder;
use crate::manifest::Format;
use crate::metadata::{Field, Kind, Metadata};
use crate::plan::{File, Plan};

const PURPOSE: &str = "equality deletes";

/// Delete files by the ids of their key columns, in ascending order.
#[derive(Default)]
pub(super) struct KeySets(BTreeMap<Vec<i32>, KeySet>);

/// The delete files that share their key columns.
#[derive(Default)]
pub(crate) struct KeySet {
    ids: Vec<i32>,
    files: Vec<DeleteFile>,
    newest: Option<i64>,
    /// From newest to oldest: a sequence number, and each key column's summary over all files that new.
    reach: OnceLock<Vec<(i64, Vec<Summary>)>>,
    /// The scan keeps the index, so it is built once even if the cache cannot hold it.
    index: OnceLock<Result<(Arc<KeyIndex>, Arc<Reservation>)>>,
}

impl KeySets {
    pub(super) fn add(&mut self, delete: DeleteFile) -> Result<()> {
        let mut ids =
            delete.file.entry().details.as_ref().map_or_else(Vec::new, |details| details.equality_ids.clone());
        ids.sort_unstable();
        ids.dedup();
        if ids.is_empty() {
            return Err(Error::damaged("an equality delete file has no key columns"));
        }
        let set = self.0.entry(ids).or_insert_with_key(|ids| KeySet { ids: ids.clone(), ..KeySet::default() });
        set.newest = set.newest.max(Some(delete.sequence));
        set.files.push(delete);
        Ok(())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &KeySet> {
        self.0.values()
    }
}

impl KeySet {
    /// Whether any of the files is newer than data of this sequence number.
    pub(super) fn has_newer(&self, sequence: i64) -> bool {
        self.newest > Some(sequence)
    }

    /// Whether, in some key column, rows of this `summary` provably share no value with the deletes newer than they.
    pub(crate) fn misses_rows(&self, plan: &Plan, sequence: i64, summary: impl Fn(&Field) -> Summary) -> bool {
        if !plan.context.on(Switch::BoundsPruning) {
            return false;
        }
        // Writers count the NULLs of nested fields in different ways, so those prove nothing.
        let columns: Vec<_> = self.ids.iter().filter_map(|&id| top_level(&plan.table.metadata, id)).collect();
        let summarise = |file: &File| -> Vec<_> {
            columns.iter().map(|column| file.open.manifest.summary(file.entry(), column)).collect()
        };
        let reach = self.reach.get_or_init(|| {
            let mut reach: Vec<_> =
                self.files.iter().map(|delete| (delete.sequence, summarise(&delete.file))).collect();
            reach.sort_by_key(|&(sequence, _)| std::cmp::Reverse(sequence));
            for at in 1..reach.len() {
                reach[at].1 = reach[at].1.iter().zip(&reach[at - 1].1).map(|(own, newer)| union(own, newer)).collect();
            }
            reach
        });
        let newer = &reach[..reach.partition_point(|&(newer, _)| newer > sequence)];
        newer
            .last()
            .is_some_and(|(_, keys)| keys.iter().zip(&columns).any(|(keys, column)| disjoint(keys, &summary(column))))
    }

    /// The key columns in a file.
    pub(crate) fn bind(&self, binder: &Binder, stored: &Fields) -> Result<Vec<Binding>> {
        self.keys(&binder.table.metadata)?.iter().map(|path| binder.key(stored, path)).collect()
    }

    /// Adds the index to the deletes of a data file with these `keys` and this sequence number.
    pub(crate) fn add_to(&self, deletes: &mut Deletes, plan: &Plan, keys: Vec<Binding>, sequence: i64) -> Result<()> {
        let (index, reservation) = self.index.get_or_init(|| self.load(plan)).clone()?;
        deletes.equality.push(EqualityDeletes { keys, index, sequence });
        deletes.reservations.push(reservation);
        Ok(())
    }

    /// The path to each key field, which has its newest type and may have been dropped since.
    fn keys<'a>(&self, metadata: &'a Metadata) -> Result<Vec<Vec<&'a Field>>> {
        let keys = self.ids.iter().map(|&id| {
            let path = metadata.schemas.paths_to(id).next().unwrap_or_default();
            match path.last() {
                Some(Field { kind: Kind::Primitive(_) | Kind::Null, .. }) => Ok(path),
                Some(field) => Err(Error::unsupported(format!("the key '{}' is not of a plain type", field.name()))),
                None => Err(Error::damaged(format!("no schema of the table has the equality key with id {id}"))),
            }
        });
        let manifest = self.files.first().map_or("", |delete| &delete.file.open.path);
        keys.collect::<Result<_>>().map_err(|error| error.in_file(manifest))
    }

    fn load(&self, plan: &Plan) -> Result<(Arc<KeyIndex>, Arc<Reservation>)> {
        let metadata = &plan.table.metadata;
        let keys = self.keys(metadata)?;
        let types: Vec<_> = keys.iter().filter_map(|path| path.last()).map(|field| field.data_type().clone()).collect();
        let files =
            self.files.iter().map(|delete| Ok((delete.sequence, delete.path(plan, Format::Parquet)?, delete.bytes())));
        let mut files = files.collect::<Result<Vec<_>>>()?;
        files.sort_unstable();
        let identities = files
            .iter()
            .map(|(_, path, bytes)| plan.table.identity(path, *bytes, &plan.context))
            .collect::<Result<_>>()?;
        let sequences: Vec<_> = files.iter().map(|&(sequence, ..)| sequence).collect();
        let variant = format!("{:?}", (&self.ids, &types, sequences, &metadata.name_mapping));
        let index = plan.context.cache.get_or_load(identities, variant.as_bytes(), || {
            let index = self.build(plan, &types, &files)?;
            let size = index.memory_size();
            Ok((index, size))
        })?;
        let reservation = plan.context.memory.reserve(index.memory_size(), PURPOSE)?;
        Ok((index, Arc::new(reservation)))
    }

    fn build(&self, plan: &Plan, types: &[DataType], files: &[(i64, String, u64)]) -> Result<KeyIndex> {
        let index = KeyIndex::new(types).map_err(Error::unsupported)?;
        let mut builder = Builder { plan, index, reservations: Vec::new(), reserved: 0 };
        let rows = self.files.iter().filter_map(|delete| delete.file.entry().rows()).fold(0, u64::saturating_add);
        builder.expect(rows as usize);
        let binder = Binder { table: &plan.table, data: None };
        let mut series = plan.series(files.iter().map(|(_, path, bytes)| Some((path.clone(), *bytes))));
        for (sequence, path, _) in files {
            let _asked = series.next(&plan.context);
            with_file(plan, path, |file| {
                builder.insert(file, &self.bind(&binder, file.schema().fields())?, *sequence)
            })?;
        }
        Ok(builder.index)
    }
}

/// An index in the making, counted against the memory limit as it grows.
struct Builder<'a> {
    plan: &'a Plan,
    index: KeyIndex,
    reservations: Vec<Reservation>,
    reserved: usize,
}

impl Builder<'_> {
    /// Sizes the index for `rows` keys if the limit allows it: repeated keys may need far less.
    fn expect(&mut self, rows: usize) {
        /// No less than a key takes in the index's table.
        const KEY_BYTES: usize = 48;
        if self.plan.context.memory.reserve(rows.min(u32::MAX as usize) * KEY_BYTES, PURPOSE).is_ok() {
            self.index.reserve(rows);
        }
    }

    fn insert(&mut self, file: &dyn FileReader, keys: &[Binding], sequence: i64) -> Result<()> {
        for_each_span(self.plan, file, &stored_columns(keys), |readers, rows| {
            let (mask, mut readers) = (RowMask::filled(rows.len(), true), readers.iter_mut());
            let columns = keys.iter().map(|key| match key {
                Binding::Constant(value) => repeat(value, rows.len()),
                Binding::Stored(_, adapter) => {
                    let reader = readers.next().ok_or_else(|| Error::internal("a key column has no reader"))?;
                    adapter.apply(reader.read(rows.start, &mask)?)
                }
            });
            self.index.insert(&columns.collect::<Result<Vec<_>>>()?, sequence).map_err(|error| match error {
                arrow::error::ArrowError::MemoryError(why) => Error::memory(why),
                other => Error::internal(other),
            })?;
            let growth = self.index.memory_size().saturating_sub(self.reserved);
            if growth != 0 {
                self.reservations.push(self.plan.context.memory.reserve(growth, PURPOSE)?);
                self.reserved += growth;
            }
            Ok(())
        })
    }
}

fn top_level(metadata: &Metadata, id: i32) -> Option<&Field> {
    if let [column] = metadata.schemas.paths_to(id).next()?[..] { Some(column) } else { None }
}

/// What two summaries promise of their rows together.
fn union(a: &Summary, b: &Summary) -> Summary {
    let outer = |a: &Option<Value>, b: &Option<Value>, outside| {
        let (a, b) = (a.as_ref()?, b.as_ref()?);
        Some(if a.partial_cmp(b)? == outside { a } else { b }.clone())
    };
    let (low, high) = match (a.may_have_value, b.may_have_value) {
        (true, false) => (a.low.clone(), a.high.clone()),
        (false, true) => (b.low.clone(), b.high.clone()),
        _ => (outer(&a.low, &b.low, std::cmp::Ordering::Less), outer(&a.high, &b.high, std::cmp::Ordering::Greater)),
    };
    Summary {
        low,
        high,
        may_have_null: a.may_have_null || b.may_have_null,
        may_have_value: a.may_have_value || b.may_have_value,
        may_have_nan: a.may_have_nan || b.may_have_nan,
    }
}

/// Whether no row of `a` can equal a row of `b`, where NULL equals NULL and NaN equals NaN.
fn disjoint(a: &Summary, b: &Summary) -> bool {
    let below = |a: &Summary, b: &Summary| a.high.as_ref().zip(b.low.as_ref()).is_some_and(|(high, low)| high < low);
    let overlap = (a.may_have_nan && b.may_have_nan) || !(below(a, b) || below(b, a));
    !((a.may_have_null && b.may_have_null) || (a.may_have_value && b.may_have_value && overlap))
}
