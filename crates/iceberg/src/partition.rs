//! Partition specs, and the partition that a file lies in.
//!
//! Values are brought to the source column's present type as they are read, so two files of one
//! partition compare equal whichever writer made them, and whatever was promoted in between.

use std::sync::Arc;

use arrow::array::{ArrayRef, new_null_array};
use nilas_scan::{Bucket, Error, Result, Summary, Test, Value};
use serde_json::Value as Json;

use crate::avro::{self, Cursor, Datum};
use crate::literal;
use crate::manifest::FieldSummary;
use crate::metadata::{Primitive, Schemas};
use crate::transform::Transform;

/// Format version 1 may leave out partition field ids, which then count from here.
const FIRST_FIELD_ID: i32 = 1000;

/// How files are partitioned.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Spec {
    id: i32,
    fields: Vec<PartitionField>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct PartitionField {
    pub(crate) id: i32,
    pub(crate) name: String,
    pub(crate) transform: Transform,
    /// The source column's id and present type, unless it has several sources or no known type.
    source: Option<(i32, Primitive)>,
}

/// The partition of one file.
#[derive(Clone, Debug)]
pub(crate) struct Partition {
    spec: Arc<Spec>,
    key: Arc<PartitionKey>,
}

/// Equal for two files exactly if they share their spec and partition values.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct PartitionKey {
    /// The id of its spec.
    pub spec: i32,
    /// One for each field of that spec.
    pub cells: Vec<Cell>,
}

/// A partition value.
#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Cell {
    /// NULL.
    Null,
    /// As [`Value::Int`].
    Int(i128),
    /// The bits of a double, with one pattern for every NaN.
    Float(u64),
    /// A string, a binary, or the text of a UUID.
    Bytes(Vec<u8>),
    /// A value whose meaning is not known. It proves nothing, but tells partitions apart.
    Opaque(Box<Cell>),
}

impl Spec {
    pub(crate) fn parse(id: i32, fields: &Json, schemas: &Schemas) -> Result<Self> {
        let listed = match fields {
            Json::Null => &[],
            Json::Array(listed) => listed.as_slice(),
            _ => return Err(Error::damaged(format!("partition spec {id} lists no fields"))),
        };
        let fields = listed.iter().zip(FIRST_FIELD_ID..).map(|(json, id)| PartitionField::parse(json, id, schemas));
        Ok(Self { id, fields: fields.collect() })
    }

    pub(crate) fn id(&self) -> i32 {
        self.id
    }

    pub(crate) fn fields(&self) -> &[PartitionField] {
        &self.fields
    }

    /// Whether the summaries of two of its manifests prove that they have no partition in common.
    pub(crate) fn are_apart(&self, a: &[FieldSummary], b: &[FieldSummary]) -> bool {
        let apart = |(field, (a, b)): (&PartitionField, (&FieldSummary, &FieldSummary))| {
            let Some(kind) = field.result().filter(|kind| !kind.is_float()) else { return false };
            let [(a_low, a_high), (b_low, b_high)] =
                [a, b].map(|summary| literal::bounds(kind, summary.low.as_deref(), summary.high.as_deref()));
            let below = |high: Option<Value>, low: Option<Value>| high.zip(low).is_some_and(|(high, low)| high < low);
            (a.has_null == Some(false) || b.has_null == Some(false)) && (below(a_high, b_low) || below(b_high, a_low))
        };
        a.len() == self.fields.len() && b.len() == a.len() && self.fields.iter().zip(a.iter().zip(b)).any(apart)
    }

    /// Whether all of its files share one partition, so that its equality deletes apply everywhere.
    pub(crate) fn is_unpartitioned(&self) -> bool {
        self.fields.iter().all(|field| field.transform == Transform::Void)
    }

    /// The id and type of each column that it partitions by.
    pub(crate) fn sources(&self) -> impl Iterator<Item = (i32, Primitive)> {
        self.fields.iter().filter_map(|field| field.source)
    }

    /// Whether a manifest's summaries prove that no value of the column `source` passes `test`.
    ///
    /// They never prove that there is no NULL: a [stray](crate::stray) file has some that only its entry shows.
    pub(crate) fn rules_out(&self, summaries: &[FieldSummary], source: i32, test: &Test) -> bool {
        let summarise = |index: usize, result: Primitive| {
            let summary = &summaries[index];
            let (low, high) = literal::bounds(result, summary.low.as_deref(), summary.high.as_deref());
            let may_have_nan = summary.has_nan != Some(false);
            // The specification leaves out both bounds only if all values are NULL or NaN.
            let unbounded = summary.low.is_none() && summary.high.is_none();
            let hides_nan = may_have_nan && matches!(result, Primitive::Float | Primitive::Double);
            let only_nulls = summary.has_null == Some(true) && unbounded && !hides_nan;
            Summary { low, high, may_have_null: true, may_have_value: !only_nulls, may_have_nan }
        };
        summaries.len() == self.fields.len() && self.any_rules_out(source, test, summarise)
    }

    fn any_rules_out(&self, source: i32, test: &Test, summarise: impl Fn(usize, Primitive) -> Summary) -> bool {
        self.fields.iter().enumerate().any(|(index, field)| match (field.source, field.result()) {
            (Some((id, kind)), Some(result)) if id == source => {
                field.transform.rules_out(kind, &summarise(index, result), test)
            }
            _ => false,
        })
    }
}

impl PartitionField {
    fn parse(json: &Json, default_id: i32, schemas: &Schemas) -> Self {
        let int = |json: &Json| json.as_i64().and_then(|id| i32::try_from(id).ok());
        let only_source = json["source-ids"].as_array().filter(|ids| ids.len() == 1).and_then(|ids| int(&ids[0]));
        let source_id = int(&json["source-id"]).or(only_source);
        let paths = source_id.into_iter().flat_map(|id| schemas.paths_to(id));
        let types: Vec<_> = paths.map(|path| path.last().and_then(|field| field.primitive())).collect();
        let source = source_id.zip(types.first().copied().flatten());
        let was_date = types.contains(&Some(Primitive::Date)) && types.first() != Some(&Some(Primitive::Date));
        let transform = match Transform::parse(json["transform"].as_str().unwrap_or_default()) {
            // A date and the timestamp that it is promoted to hash differently.
            Transform::Bucket(_) if was_date => Transform::Unknown,
            transform => transform,
        };
        let name = json["name"].as_str().unwrap_or_default().to_owned();
        Self { id: int(&json["field-id"]).unwrap_or(default_id), name, transform, source }
    }

    /// Whether both take the same values from the same column, whatever ids their specs gave them.
    pub(crate) fn means_same_as(&self, other: &Self) -> bool {
        (self.transform, self.source) == (other.transform, other.source)
    }

    /// The type that users see its values in, if they have a known meaning.
    pub(crate) fn shown_type(&self) -> Option<Primitive> {
        self.result().map(|kind| if self.transform == Transform::Day { Primitive::Date } else { kind })
    }

    fn result(&self) -> Option<Primitive> {
        self.transform.result(self.source?.1)
    }

    fn cell(&self, datum: Datum) -> Cell {
        let plain = || match datum {
            Datum::Null => Cell::Null,
            Datum::Boolean(flag) => Cell::Int(flag.into()),
            Datum::Int(int) | Datum::Long(int, _) => Cell::Int(int.into()),
            Datum::Float(float) => Cell::of(Value::Float(float)),
            Datum::Bytes(bytes) => Cell::Bytes(bytes.into()),
        };
        if self.transform == Transform::Void || matches!(datum, Datum::Null) {
            return Cell::Null;
        }
        self.result().and_then(|kind| typed(kind, datum)).map_or_else(|| Cell::Opaque(plain().into()), Cell::of)
    }
}

/// The value of type `kind` that a manifest's datum stands for, if that is beyond doubt.
fn typed(kind: Primitive, datum: Datum) -> Option<Value> {
    use Primitive::*;
    match (kind, datum) {
        (Boolean, Datum::Boolean(flag)) => Some(Value::Int(flag.into())),
        (Int | Long | Date, Datum::Int(int) | Datum::Long(int, None)) => Some(Value::Int(int.into())),
        (Time | Timestamp { .. }, Datum::Long(int, ticks)) if ticks.is_none() || ticks == kind.ticks_per_second() => {
            Some(Value::Int(int.into()))
        }
        // A date, from before the column was promoted.
        (Timestamp { zoned: false, .. }, Datum::Int(days)) => {
            Some(Value::Int(i128::from(days) * kind.ticks_per_day()?))
        }
        (Float | Double, Datum::Float(float)) => Some(Value::Float(float)),
        (Decimal(..) | String | Uuid | Fixed(_) | Binary, Datum::Bytes(bytes)) => literal::from_bytes(kind, bytes),
        _ => None,
    }
}

impl Cell {
    /// The cell that holds `value`.
    pub fn of(value: Value) -> Self {
        match value {
            Value::Int(int) => Self::Int(int),
            Value::Float(float) => Self::Float(if float.is_nan() { f64::NAN } else { float }.to_bits()),
            Value::Bytes(bytes) => Self::Bytes(bytes),
        }
    }

    /// What it holds, unless that is NULL or not known.
    pub fn value(&self) -> Option<Value> {
        match self {
            Self::Int(int) => Some(Value::Int(*int)),
            Self::Float(bits) => Some(Value::Float(f64::from_bits(*bits))),
            Self::Bytes(bytes) => Some(Value::Bytes(bytes.clone())),
            Self::Null | Self::Opaque(_) => None,
        }
    }

    fn summary(&self) -> Summary {
        let value = self.value().filter(|value| !matches!(value, Value::Float(float) if float.is_nan()));
        let (null, may_have_nan) = (*self == Self::Null, value.is_none());
        Summary { low: value.clone(), high: value, may_have_null: null, may_have_value: !null, may_have_nan }
    }
}

impl Partition {
    /// Reads a partition record with the fields `layout`, matched to the spec's by id or else by place.
    pub(crate) fn decode(spec: &Arc<Spec>, layout: &[avro::Field], record: &[u8]) -> Result<Self> {
        let mut cursor = Cursor(record);
        let data = layout.iter().map(|field| cursor.datum(&field.node)).collect::<Result<Vec<_>>>()?;
        let place = |field: &PartitionField| layout.iter().position(|stored| stored.id == Some(field.id));
        let by_id = spec.fields.iter().all(|field| field.transform == Transform::Void || place(field).is_some());
        if !by_id && layout.len() != spec.fields.len() {
            return Err(Error::damaged(format!("its partition values do not fit partition spec {}", spec.id)));
        }
        let cells = spec.fields.iter().enumerate().map(|(index, field)| {
            field.cell(if by_id { place(field) } else { Some(index) }.map_or(Datum::Null, |index| data[index]))
        });
        Ok(Self { spec: spec.clone(), key: Arc::new(PartitionKey { spec: spec.id, cells: cells.collect() }) })
    }

    pub(crate) fn spec(&self) -> &Arc<Spec> {
        &self.spec
    }

    pub(crate) fn key(&self) -> &Arc<PartitionKey> {
        &self.key
    }

    /// Its value of a field of any spec, unless that is NULL or its own spec lacks the field.
    pub(crate) fn value(&self, field: &PartitionField) -> Option<Value> {
        self.key.cells[self.spec.fields.iter().position(|own| own.means_same_as(field))?].value()
    }

    /// Whether the partition values prove that no value of the column `source` passes `test`.
    pub(crate) fn rules_out(&self, source: i32, test: &Test) -> bool {
        self.spec.any_rules_out(source, test, |index, _| self.key.cells[index].summary())
    }

    /// What the partition values promise about the column `source`.
    pub(crate) fn summary(&self, source: i32) -> Summary {
        let known =
            self.of(source).filter_map(|(transform, kind, cell)| transform.source_summary(kind, &cell.summary()));
        known.fold(Summary::UNKNOWN, |all, one| all.and(&one))
    }

    /// The buckets that the column `source` lies in.
    pub(crate) fn buckets(&self, source: i32) -> Vec<Bucket> {
        let bucket = |(transform, _, cell): (_, _, &Cell)| match (transform, cell) {
            (Transform::Bucket(count), Cell::Null) => Some(Bucket { count, number: None }),
            (Transform::Bucket(count), &Cell::Int(number)) if (0..count.into()).contains(&number) => {
                Some(Bucket { count, number: Some(number) })
            }
            _ => None,
        };
        self.of(source).filter_map(bucket).collect()
    }

    fn of(&self, source: i32) -> impl Iterator<Item = (Transform, Primitive, &Cell)> {
        self.spec.fields.iter().zip(&self.key.cells).filter_map(move |(field, cell)| {
            field.source.filter(|&(id, _)| id == source).map(|(_, kind)| (field.transform, kind, cell))
        })
    }

    /// The value that the column `source` has in every row, if it is partitioned by identity.
    ///
    /// The inner `None` stands for a value that cannot be read.
    pub(crate) fn constant(&self, source: i32) -> Option<Option<ArrayRef>> {
        self.spec.fields.iter().zip(&self.key.cells).find_map(|(field, cell)| {
            let (_, kind) = field.source.filter(|&(id, _)| id == source && field.transform == Transform::Identity)?;
            Some(match cell {
                Cell::Null => Some(new_null_array(&kind.data_type(), 1)),
                _ => cell.value().and_then(|value| literal::to_array(kind, &value)),
            })
        })
    }
}
