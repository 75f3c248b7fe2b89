//! The targets for Parquet's pages and levels. Their columns and seeds are those of the fixtures.

mod read;
pub(crate) mod sketch;

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::LazyLock;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use nilas_parquet::Parquet;
use nilas_scan::FileFormat;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::{Encoding, Type as Physical};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::TypePtr;

use self::sketch::{Draft, Kind, Sketch, is_flat};
use crate::scratch::Scratch;
use crate::{Outcome, ROOT, accepted, listed, reference};

/// How many row groups and columns of a whole file are read.
const MAX_GROUPS: usize = 3;
const MAX_COLUMNS: usize = 64;

/// The columns that a target's inputs choose from, and its seeds.
struct Stock {
    columns: Vec<TypePtr>,
    seeds: Vec<Vec<u8>>,
}

static FLAT: LazyLock<Stock> = LazyLock::new(|| Stock::of(is_flat));

static LEVELLED: LazyLock<Stock> = LazyLock::new(|| {
    Stock::of(|column| !is_flat(column) || column.is_optional() && column.get_physical_type() == Physical::BOOLEAN)
});

pub(crate) fn pages(input: &[u8]) -> Outcome {
    let outcome = if input.starts_with(b"PAR1") { whole_file(input) } else { sketched(input, &FLAT) };
    outcome.unwrap_or(Outcome::Refused)
}

pub(crate) fn page_seeds() -> Vec<Vec<u8>> {
    fixtures().iter().map(|path| fs::read(path).unwrap()).chain(FLAT.seeds.clone()).collect()
}

pub(crate) fn levels(input: &[u8]) -> Outcome {
    sketched(input, &LEVELLED).unwrap_or(Outcome::Refused)
}

pub(crate) fn level_seeds() -> Vec<Vec<u8>> {
    LEVELLED.seeds.clone()
}

/// There is no reference here, since the `parquet` crate trusts the sizes in a footer or a page header.
fn whole_file(input: &[u8]) -> Option<Outcome> {
    let scratch = Scratch::new();
    let file = accepted(Parquet.open(&scratch.write("input.parquet", input), &scratch.context))?;
    let mut is_whole = true;
    for group in (0..file.row_groups().len().min(MAX_GROUPS)).filter(|&group| file.row_groups()[group] != 0) {
        for column in 0..file.schema().fields().len().min(MAX_COLUMNS) {
            is_whole &= read::column(file.as_ref(), group, column, input.len()).is_some();
        }
    }
    is_whole.then_some(Outcome::Read)
}

fn sketched(input: &[u8], stock: &Stock) -> Option<Outcome> {
    let sketch = Sketch::parse(input, &stock.columns).filter(|sketch| sketch.rows != 0)?;
    let (scratch, bytes) = (Scratch::new(), sketch.file());
    let file = Parquet.open(&scratch.write("input.parquet", &bytes), &scratch.context).unwrap();
    let ours = read::column(file.as_ref(), 0, 0, input.len())?;
    let theirs = has_reference(&sketch, &ours).then(|| reference(|| first_batch(bytes, file.schema(), sketch.rows)));
    let Some(theirs) = theirs.flatten().filter(|theirs| theirs.len() == ours.len()) else {
        return Some(Outcome::Read);
    };
    assert_eq!(&ours, &theirs);
    Some(Outcome::Agreed)
}

/// Whether the `parquet` crate must agree with `ours`, if it reads the column at all.
fn has_reference(sketch: &Sketch, ours: &ArrayRef) -> bool {
    if sketch.rows > read::MAX_ROWS {
        return false;
    }
    if !is_flat(&sketch.column) {
        // It takes a page of version 2 to start a row, whatever the levels say.
        let later_pages = |page: &Draft| sketch.data_pages(page.leaf).skip(1);
        return sketch.pages.iter().flat_map(later_pages).all(|page| page.kind != Kind::V2);
    }
    let mut start = 0;
    sketch.data_pages(0).all(|page| {
        let rows = ours.slice(start, page.counts[0] as usize);
        start += rows.len();
        // It sets memory aside by counts among these values, which nilas has not looked at if every row is NULL.
        let is_unchecked = rows.logical_null_count() == rows.len()
            && matches!(page.encoding, Encoding::DELTA_LENGTH_BYTE_ARRAY | Encoding::DELTA_BYTE_ARRAY);
        // It reads the old levels from the lowest bit of each byte, and the format from the highest.
        page.kind != Kind::BitPacked && !is_unchecked
    })
}

fn first_batch(file: Vec<u8>, schema: &SchemaRef, rows: usize) -> Option<ArrayRef> {
    let options = ArrowReaderOptions::new().with_schema(schema.clone());
    let builder = ParquetRecordBatchReaderBuilder::try_new_with_options(Bytes::from(file), options).ok()?;
    let batch = builder.with_batch_size(rows).build().ok()?.next()?.ok()?;
    nilas_scan::push_down_nulls(batch.column(0).clone()).ok()
}

fn fixtures() -> Vec<PathBuf> {
    listed(format!("{ROOT}/fixtures/parquet"), ".parquet")
}

impl Stock {
    /// Each wanted column of the fixtures' first row groups, as it is and with its data pages twice.
    fn of(is_wanted: fn(&TypePtr) -> bool) -> Self {
        let (mut columns, mut seeds) = (Vec::new(), Vec::new());
        for mut sketch in fixtures().into_iter().flat_map(sketches).filter(|sketch| is_wanted(&sketch.column)) {
            if !columns.contains(&sketch.column) {
                columns.push(sketch.column.clone());
            }
            seeds.push(sketch.input(&columns));
            let again: Vec<_> = sketch.pages.iter().filter(|page| page.kind != Kind::Dictionary).cloned().collect();
            sketch.pages.extend(again);
            sketch.rows *= 2;
            seeds.extend((sketch.pages.len() <= sketch::MAX_PAGES).then(|| sketch.input(&columns)));
        }
        seeds.sort();
        seeds.dedup();
        Self { columns, seeds }
    }
}

fn sketches(path: PathBuf) -> Vec<Sketch> {
    let file = SerializedFileReader::new(File::open(path).unwrap()).unwrap();
    if file.metadata().file_metadata().num_rows() == 0 {
        return Vec::new();
    }
    let (schema, group) = (file.metadata().file_metadata().schema_descr(), file.get_row_group(0).unwrap());
    let sketch = |(root, column): (usize, &TypePtr)| {
        let mut pages = Vec::new();
        let leaves = (0..schema.num_columns()).filter(|&leaf| schema.get_column_root_idx(leaf) == root);
        for (index, leaf) in leaves.enumerate() {
            let stored = group.get_column_page_reader(leaf).unwrap();
            pages.extend(stored.map(|page| Draft::of(&page.unwrap(), index, &schema.column(leaf))));
        }
        Sketch { column: column.clone(), rows: group.metadata().num_rows() as usize, pages }
    };
    let all = schema.root_schema().get_fields().iter().enumerate().map(sketch);
    all.filter(|sketch| sketch.pages.len() <= sketch::MAX_PAGES).collect()
}
