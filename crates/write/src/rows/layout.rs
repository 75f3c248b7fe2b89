//! How a table's rows are stored: their Arrow types, partitions, order and metrics, and the sizes to aim at.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use arrow::row::{RowConverter, Rows, SortField};
use nilas_iceberg::inventory::{LAST_UPDATED, Primitive, ROW_ID};
use nilas_parquet::{WriteOptions, as_uuid, conform};
use nilas_scan::Hidden;
use serde_json::Value as Json;

use super::metrics::Measured;
use super::{FAN_IN, RowOptions, transform};
use crate::metadata::{Derived, Document, parts, primitive};
use crate::settings::Settings;
use crate::workspace::Workspace;
use crate::{Error, Result, Transform};

/// The most bytes of rows that one thread holds before it encodes or spills them, and the fewest.
const HELD_BYTES: [usize; 2] = [64 << 20, 256 << 10];

/// Under a memory limit, the held rows get one part in so many of it, and so do the open row groups.
const LIMIT_SHARE: usize = 6;

/// The most rows in a batch of a run.
const RUN_BATCH_ROWS: usize = 1 << 15;

/// The files that may be open beyond one for each thread.
const SPARE_FILES: usize = 6;

pub(crate) struct Layout {
    pub(super) workspace: Arc<Workspace>,
    /// The columns of a file. Strings are not views, so that a part of a batch holds no more than its own.
    pub(super) stored: SchemaRef,
    /// Where each is in a batch that comes in.
    places: Vec<usize>,
    width: usize,
    pub(super) spec_id: i32,
    pub(super) spec: Option<Keys>,
    pub(super) order: Option<Keys>,
    pub(super) order_id: Option<i64>,
    /// By field id, the fields outside lists and maps.
    pub(super) measured: HashMap<i64, Measured>,
    pub(super) folder: String,
    pub(crate) parquet: WriteOptions,
    pub(crate) target_bytes: u64,
    /// The threads that write the last rows.
    pub(crate) threads: usize,
    pub(super) held_bytes: usize,
    pub(super) open_files: usize,
}

/// The fields of a spec or an order, and the way to compare their values as bytes.
pub(super) struct Keys {
    pub(super) fields: Vec<Derived>,
    converter: RowConverter,
}

pub(crate) fn with_id(mut field: Field, id: i64) -> Field {
    field.metadata_mut().insert("PARQUET:field_id".to_owned(), id.to_string());
    field
}

impl Layout {
    pub(crate) fn new(table: &Document, workspace: &Arc<Workspace>, options: RowOptions) -> Result<Self> {
        let (settings, threads) = (Settings(table), workspace.resources.threads);
        let columns = parts(table.schema());
        // A column of the type `unknown` is in no file.
        let mut places: Vec<_> = (0..columns.len()).filter(|&place| *columns[place].kind != "unknown").collect();
        let fields =
            places.iter().map(|&place| &columns[place]).map(|part| field(part.id, part.name, part.required, part.kind));
        let (mut fields, mut width) = (fields.collect::<Result<Vec<_>>>()?, columns.len());
        if options.lineage && table.version() >= 3 {
            fields.extend([
                with_id(Hidden::RowId.field(), ROW_ID.into()),
                with_id(Hidden::LastUpdated.field(), LAST_UPDATED.into()),
            ]);
            places.extend([width, width + 1]);
            width += 2;
        }
        let stored = Arc::new(Schema::new(fields));
        let relocate = |mut field: Derived| {
            if let Some(path) = field.source.as_mut().and_then(|source| source.places.as_mut()) {
                path[0] = places.partition_point(|&place| place < path[0]);
            }
            field
        };
        let spec: Vec<_> = table.derived(table.spec()).into_iter().map(relocate).collect();
        let mut sorted = Cow::Borrowed(table);
        if !options.order.is_empty() {
            sorted.to_mut().set_order(&options.order)?;
        }
        let order: Vec<_> = table.derived(sorted.order()).into_iter().map(relocate).collect();
        // An order is only advice, so one that cannot be followed is not.
        let order = Keys::new(order, &stored).ok().flatten();
        let has_tables_order = order.is_some() && sorted.order() == table.order();
        let mut measured = HashMap::new();
        for (at, &place) in places.iter().enumerate().filter(|(_, place)| **place < columns.len()) {
            let part = &columns[place];
            measure(settings, part.id, part.name, part.kind, &[at], &mut measured)?;
        }
        let share = workspace.context().memory.limit().map_or(usize::MAX, |limit| limit / LIMIT_SHARE);
        let (mut parquet, open_files) = (settings.parquet(false)?, threads + SPARE_FILES);
        parquet.row_group_bytes = parquet.row_group_bytes.min((share / open_files).max(HELD_BYTES[1]));
        Ok(Self {
            workspace: workspace.clone(),
            spec_id: table.spec_id(),
            spec: Keys::new(spec, &stored)?,
            order_id: if has_tables_order { table.order()["order-id"].as_i64() } else { Some(0) },
            order,
            stored,
            places,
            width,
            measured,
            folder: settings.data_folder(),
            parquet,
            target_bytes: settings.target_file_bytes()?,
            threads,
            held_bytes: (share / threads).clamp(HELD_BYTES[1], HELD_BYTES[0]),
            open_files,
        })
    }

    /// Whether rows need neither be split nor sorted.
    pub(super) fn is_plain(&self) -> bool {
        self.spec.is_none() && self.order.is_none()
    }

    /// The rows in a batch of a run, where so many `rows` take so many `bytes`. A merge holds one batch of each run.
    pub(super) fn run_batch_rows(&self, bytes: usize, rows: usize) -> usize {
        (self.held_bytes / FAN_IN / bytes.div_ceil(rows.max(1)).max(1)).clamp(1, RUN_BATCH_ROWS)
    }

    /// The batch as it is stored.
    pub(super) fn conform(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        if batch.num_columns() != self.width {
            return Err(Error::internal(format!(
                "{} columns came to be written, not {}",
                batch.num_columns(),
                self.width
            )));
        }
        let batch = batch.project(&self.places)?;
        let mut columns = self.stored.fields().iter().zip(batch.columns());
        if let Some((field, _)) =
            columns.find(|(field, column)| !field.is_nullable() && column.logical_null_count() != 0)
        {
            return Err(Error::invalid(format!("the column '{}' is required, and cannot hold NULL", field.name())));
        }
        Ok(conform(&batch, &self.stored)?)
    }
}

impl Keys {
    fn new(fields: Vec<Derived>, stored: &SchemaRef) -> Result<Option<Self>> {
        if let Some(field) = fields.iter().find(|field| field.transform == Transform::Unknown) {
            return Err(field.unknown());
        }
        let empty = RecordBatch::new_empty(stored.clone());
        let types = fields.iter().map(|field| {
            let (descending, nulls_first) =
                (field.json["direction"] == "desc", field.json["null-order"] == "nulls-first");
            let data_type = transform::apply(field, &empty)?.data_type().clone();
            Ok(SortField::new_with_options(data_type, SortOptions { descending, nulls_first }))
        });
        let converter = RowConverter::new(types.collect::<Result<_>>()?)?;
        Ok((!fields.is_empty()).then_some(Self { fields, converter }))
    }

    /// The values of each field, and for each row all of them as bytes.
    pub(super) fn of(&self, batch: &RecordBatch) -> Result<(Vec<ArrayRef>, Rows)> {
        let values = self.fields.iter().map(|field| transform::apply(field, batch)).collect::<Result<Vec<_>>>()?;
        let rows = self.converter.convert_columns(&values)?;
        Ok((values, rows))
    }
}

fn field(id: i64, name: &str, required: bool, kind: &Json) -> Result<Field> {
    let parts = parts(kind).into_iter().map(|part| field(part.id, part.name, part.required, part.kind));
    let parts: Fields = parts.collect::<Result<Vec<_>>>()?.into();
    let data_type = match (primitive(kind), kind["type"].as_str()) {
        (Some(Primitive::Uuid), _) => {
            return Ok(with_id(as_uuid(Field::new(name, DataType::FixedSizeBinary(16), !required)), id));
        }
        (Some(Primitive::String), _) => DataType::Utf8,
        (Some(Primitive::Binary), _) => DataType::Binary,
        (Some(plain), _) => plain.data_type(),
        (_, Some("struct")) => DataType::Struct(parts),
        (_, Some("list")) => DataType::List(parts[0].clone()),
        (_, Some("map")) => DataType::Map(Arc::new(Field::new("entries", DataType::Struct(parts), false)), false),
        _ => return Err(Error::unsupported(format!("'{name}' has the type {kind}, which cannot be written"))),
    };
    Ok(with_id(Field::new(name, data_type, !required), id))
}

fn measure(
    settings: Settings,
    id: i64,
    name: &str,
    kind: &Json,
    places: &[usize],
    all: &mut HashMap<i64, Measured>,
) -> Result<()> {
    if let Some(kind) = primitive(kind) {
        all.insert(id, Measured { kind, mode: settings.metrics(name, all.len())?, places: places.to_vec() });
    }
    parts(kind).into_iter().try_for_each(|part| match part.place {
        Some(place) => {
            measure(settings, part.id, &format!("{name}.{}", part.name), part.kind, &[places, &[place]].concat(), all)
        }
        None => Ok(()),
    })
}
