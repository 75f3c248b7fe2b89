//! The position delete files and deletion vectors of a scan.
//!
//! They apply to data files whose sequence number is no greater than theirs, matched by the path
//! that the table records. A vector replaces every delete file for its data file.
//! One that names its data file applies whatever its own partition, as in Iceberg's Java library.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use arrow::array::{Array, AsArray};
use arrow::datatypes::Int64Type;
use nilas_kernels::{PositionSet, PositionSetBuilder, RowMask};
use nilas_scan::{Adapter, Deletes, Error, FileReader, Reservation, Result, Series};

use super::reader::{for_each_span, with_file};
use super::{DeleteFile, vector};
use crate::binding::{convert, field_id};
use crate::manifest::Format;
use crate::metadata::Primitive;
use crate::partition::PartitionKey;
use crate::plan::{File, Plan};

/// The reserved id of a position delete file's column `file_path`.
pub const FILE_PATH: i32 = 2_147_483_546;
/// The reserved id of its column `pos`.
pub const POS: i32 = 2_147_483_545;

const PURPOSE: &str = "position deletes";

#[derive(Default)]
pub(super) struct PositionDeletes {
    /// Those that name their one data file, by its path.
    named: HashMap<Box<str>, Vec<DeleteFile>>,
    spanning: HashMap<Arc<PartitionKey>, Spanning>,
}

/// The delete files that may cover any data file of one partition.
#[derive(Default)]
struct Spanning {
    files: Vec<DeleteFile>,
    newest: Option<i64>,
    merged: OnceLock<Result<Merged>>,
}

/// What all the spanning files delete from each data file. The scan keeps it, so each is read once.
struct Merged {
    sets: HashMap<Arc<str>, Vec<(i64, Arc<PositionSet>)>>,
    _reservations: Vec<Reservation>,
}

/// What one delete file deletes from each data file.
struct Contents(HashMap<Arc<str>, Arc<PositionSet>>);

impl PositionDeletes {
    pub(super) fn add(&mut self, delete: DeleteFile) -> Result<()> {
        match referenced_file(&delete.file) {
            Some(path) => self.named.entry(path.into()).or_default().push(delete),
            None if is_vector(&delete) => return Err(Error::damaged("a deletion vector names no data file")),
            None => {
                let spanning = self.spanning.entry(delete.file.partition().key().clone()).or_default();
                spanning.newest = spanning.newest.max(Some(delete.sequence));
                spanning.files.push(delete);
            }
        }
        Ok(())
    }

    pub(super) fn names(&self, data: &File) -> bool {
        self.named.contains_key(data.recorded_path())
    }

    pub(super) fn load(&self, plan: &Plan, data: &File) -> Result<Deletes> {
        let (path, sequence) = (data.recorded_path(), data.sequence()?);
        let named = || self.named.get(path).into_iter().flatten().filter(|delete| sequence <= delete.sequence);
        let mut vectors = named().filter(|delete| is_vector(delete));
        let mut sets = Vec::new();
        match (vectors.next(), vectors.next()) {
            (_, Some(second)) => {
                let why = format!("it lists a second deletion vector for '{path}'");
                return Err(Error::damaged(why).in_file(&second.file.open.path));
            }
            (Some(only), None) => sets.push(vector::load(plan, only)?),
            (None, None) => {
                let mut series = Contents::series(plan, named());
                for delete in named() {
                    let _asked = series.next(&plan.context);
                    sets.extend(Contents::load(plan, delete)?.0.get(path).cloned());
                }
                if let Some(spanning) = self.spanning.get(data.partition().key())
                    && Some(sequence) <= spanning.newest
                {
                    let merged = spanning.merged.get_or_init(|| spanning.merge(plan)).as_ref().map_err(Error::clone)?;
                    let found = merged.sets.get(path).into_iter().flatten().filter(|(newer, _)| sequence <= *newer);
                    let found: Vec<_> = found.map(|(_, set)| set.clone()).collect();
                    if let ([], [only]) = (sets.as_slice(), found.as_slice()) {
                        // It is reserved already, for as long as the scan lasts.
                        return Ok(Deletes { positions: Some(only.clone()), ..Deletes::default() });
                    }
                    sets.extend(found);
                }
            }
        }
        let set = match sets.as_slice() {
            [] => return Ok(Deletes::default()),
            [only] => only.clone(),
            _ => Arc::new(PositionSet::union(&sets.iter().map(AsRef::as_ref).collect::<Vec<_>>())),
        };
        let reservations = vec![Arc::new(plan.context.memory.reserve(set.memory_size(), PURPOSE)?)];
        Ok(Deletes { positions: Some(set), reservations, ..Deletes::default() })
    }
}

impl Spanning {
    fn merge(&self, plan: &Plan) -> Result<Merged> {
        let (mut sets, mut reservations) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        let mut series = Contents::series(plan, self.files.iter());
        for delete in &self.files {
            let _asked = series.next(&plan.context);
            let contents = Contents::load(plan, delete)?;
            reservations.push(plan.context.memory.reserve(contents.memory_size(), PURPOSE)?);
            for (path, set) in &contents.0 {
                sets.entry(path.clone()).or_default().push((delete.sequence, set.clone()));
            }
        }
        Ok(Merged { sets, _reservations: reservations })
    }
}

fn is_vector(delete: &DeleteFile) -> bool {
    delete.file.entry().format == Format::Puffin
}

/// The only data file that a delete file can cover: the one it names, or that both its bounds do.
///
/// A bound counts only if it ends as a file's name does, since two that were cut short may be equal too.
pub(crate) fn referenced_file(delete: &File) -> Option<&str> {
    let stated = delete.entry().details.as_ref().and_then(|details| details.referenced_file.as_deref());
    stated.or_else(|| {
        let [low, high] = delete.open.manifest.raw_bounds(delete.entry(), FILE_PATH);
        str::from_utf8(low.filter(|_| low == high)?).ok().filter(|path| path.ends_with(".parquet"))
    })
}

impl Contents {
    fn series<'a>(plan: &Plan, files: impl Iterator<Item = &'a DeleteFile>) -> Series {
        plan.series(
            files.map(|delete| plan.unless_cached::<Self>(delete.path(plan, Format::Parquet).ok()?, delete.bytes())),
        )
    }

    fn load(plan: &Plan, delete: &DeleteFile) -> Result<Arc<Self>> {
        let path = delete.path(plan, Format::Parquet)?;
        plan.context.cache.get_or_load(vec![plan.table.identity(&path, delete.bytes(), &plan.context)?], &[], || {
            let contents = with_file(plan, &path, |file| Self::read(plan, file))?;
            let size = contents.memory_size();
            Ok((contents, size))
        })
    }

    fn read(plan: &Plan, file: &dyn FileReader) -> Result<Self> {
        let (path_column, path_adapter) = column(file, FILE_PATH, "file_path", Primitive::String)?;
        let (pos_column, pos_adapter) = column(file, POS, "pos", Primitive::Long)?;
        let mut builders = HashMap::<Arc<str>, PositionSetBuilder>::new();
        for_each_span(plan, file, &[path_column, pos_column], |readers, rows| {
            let runs = readers[0].read_runs(rows.clone())?;
            let paths = path_adapter.apply(runs.values)?;
            let positions = pos_adapter.apply(readers[1].read(rows.start, &RowMask::filled(rows.len(), true))?)?;
            let (Some(paths), Some(positions)) =
                (paths.as_string_view_opt(), positions.as_primitive_opt::<Int64Type>())
            else {
                return Err(Error::internal("a column does not have the type that its file's schema gives"));
            };
            let negative = positions.values().iter().fold(0, |all, position| all | position) < 0;
            if paths.null_count() + positions.null_count() != 0 || negative {
                return Err(Error::damaged("a position delete has a NULL or a negative position"));
            }
            let mut rest = positions.values().inner().typed_data::<u64>();
            for (path, &length) in paths.iter().flatten().zip(&runs.lengths) {
                let run = rest.split_off(..length).ok_or_else(|| Error::damaged("it has more paths than positions"))?;
                match builders.get_mut(path) {
                    Some(builder) => builder.extend(run),
                    None => builders.entry(path.into()).or_default().extend(run),
                }
            }
            if rest.is_empty() { Ok(()) } else { Err(Error::damaged("it has more positions than paths")) }
        })?;
        Ok(Self(builders.into_iter().map(|(path, builder)| (path, Arc::new(builder.finish()))).collect()))
    }

    fn memory_size(&self) -> usize {
        let entry = size_of::<(Arc<str>, Arc<PositionSet>)>();
        self.0.iter().map(|(path, set)| entry + path.len() + set.memory_size()).sum()
    }
}

/// One of a position delete file's columns, by its id or else its name.
fn column(file: &dyn FileReader, id: i32, name: &str, kind: Primitive) -> Result<(usize, Adapter)> {
    let fields = file.schema().fields();
    let index = fields.iter().position(|field| field_id(field) == Some(id)).or_else(|| Some(fields.find(name)?.0));
    let found = index.and_then(|index| Some((index, convert(fields[index].data_type(), kind, &kind.data_type())?)));
    found.ok_or_else(|| Error::damaged(format!("it lacks the column '{name}' of a position delete file")))
}
