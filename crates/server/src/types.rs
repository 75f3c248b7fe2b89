//! The Arrow types that drivers can take, for results and for parameters. No conversion loses a value.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};
use arrow::error::ArrowError;
use tonic::Status;

use crate::status;

/// The digits of the largest unsigned 64-bit integer.
const UINT64_DIGITS: u8 = 20;

/// What is at the other end, as far as types go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Driver {
    /// Reads unsigned integers as signed ones, and forces each parameter into the type that the server announces.
    Jdbc,
    Other,
}

impl Driver {
    pub(crate) fn of(user_agent: Option<&str>) -> Self {
        if user_agent.is_some_and(|agent| agent.contains("grpc-java")) { Self::Jdbc } else { Self::Other }
    }

    /// The columns of a result as they are sent.
    pub(crate) fn result_schema(self, schema: &Schema) -> SchemaRef {
        let columns = schema.fields().iter().map(|field| with_sql_metadata(self.field(field)));
        Arc::new(Schema::new(columns.collect::<Vec<_>>()))
    }

    fn field(self, field: &Field) -> Field {
        field.clone().with_data_type(self.result_type(field.data_type()))
    }

    fn result_type(self, own: &DataType) -> DataType {
        use DataType::*;
        let child = |field: &FieldRef| Arc::new(self.field(field));
        match own {
            Utf8View => Utf8,
            BinaryView => Binary,
            Float16 => Float32,
            Decimal32(precision, scale) | Decimal64(precision, scale) => Decimal128(*precision, *scale),
            Dictionary(_, values) => self.result_type(values),
            RunEndEncoded(_, values) => self.result_type(values.data_type()),
            List(item) | LargeList(item) | ListView(item) | LargeListView(item) => List(child(item)),
            FixedSizeList(item, size) => FixedSizeList(child(item), *size),
            Struct(fields) => Struct(fields.iter().map(child).collect()),
            Map(entries, sorted) => Map(child(entries), *sorted),
            UInt8 if self == Self::Jdbc => Int16,
            UInt16 if self == Self::Jdbc => Int32,
            UInt32 if self == Self::Jdbc => Int64,
            UInt64 if self == Self::Jdbc => Decimal128(UINT64_DIGITS, 0),
            other => other.clone(),
        }
    }

    /// The parameters as they are announced.
    pub(crate) fn parameter_schema(self, expected: &Schema) -> Schema {
        let announce = |field: &FieldRef| Field::new(field.name(), self.parameter_type(field.data_type()), true);
        Schema::new(expected.fields().iter().map(announce).collect::<Vec<_>>())
    }

    fn parameter_type(self, expected: &DataType) -> DataType {
        use DataType::*;
        let plain = Self::Other.result_type(expected);
        match plain {
            _ if self == Self::Other => plain,
            // The driver would cut a long down to a narrower type without a word.
            _ if plain.is_integer() => Int64,
            // It writes milliseconds, and days for a date, whatever the unit.
            Timestamp(_, zone) => Timestamp(TimeUnit::Millisecond, zone),
            Time32(_) | Time64(_) => Time32(TimeUnit::Millisecond),
            Date64 => Date32,
            Null | LargeUtf8 => Utf8,
            LargeBinary | FixedSizeBinary(_) => Binary,
            other => other,
        }
    }

    /// Uploaded `values` for the engine, with times back in the unit that the statement expects.
    pub(crate) fn parameters(self, values: RecordBatch, expected: &Schema) -> Result<RecordBatch, Status> {
        let (given, wanted) = (values.num_columns(), expected.fields().len());
        if given != wanted {
            return Err(status::invalid(format_args!("the statement has {wanted} parameters, but {given} were bound")));
        }
        let restore = |(value, field): (&ArrayRef, &FieldRef)| {
            let (name, own) = (field.name().clone(), field.data_type());
            let fine = matches!(
                own,
                DataType::Timestamp(TimeUnit::Microsecond | TimeUnit::Nanosecond, _) | DataType::Time64(_)
            );
            let coarsened = fine && *value.data_type() == self.parameter_type(own);
            Ok((name, if coarsened { cast(value, own).map_err(status::invalid)? } else { Arc::clone(value) }))
        };
        let columns: Result<Vec<_>, Status> = values.columns().iter().zip(expected.fields()).map(restore).collect();
        RecordBatch::try_from_iter(columns?).map_err(status::internal)
    }
}

/// `batch` with the types of `schema`.
pub(crate) fn convert(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    let columns = batch.columns().iter().zip(schema.fields()).map(|(column, field)| cast(column, field.data_type()));
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(Arc::clone(schema), columns.collect::<Result<_, _>>()?, &options)
}

fn cast(array: &ArrayRef, to: &DataType) -> Result<ArrayRef, ArrowError> {
    cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })
}

/// Adds the precision and scale of a decimal, which JDBC's `ResultSetMetaData` takes from nowhere else.
fn with_sql_metadata(field: Field) -> Field {
    let (DataType::Decimal128(precision, scale) | DataType::Decimal256(precision, scale)) = *field.data_type() else {
        return field;
    };
    let mut metadata: HashMap<_, _> = field.metadata().clone();
    metadata.insert("ARROW:FLIGHT:SQL:PRECISION".to_owned(), precision.to_string());
    metadata.insert("ARROW:FLIGHT:SQL:SCALE".to_owned(), scale.to_string());
    field.with_metadata(metadata)
}
