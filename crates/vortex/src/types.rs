//! A column's Arrow type, and the decoding of its values into that type.

use std::sync::{Arc, LazyLock};

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::{DataType, Field};
use nilas_scan::{Adapter, Error, Result, push_down_nulls};
use vortex::array::arrays::ConstantArray;
use vortex::array::builtins::ArrayBuiltins;
use vortex::array::stats::StatsSet;
use vortex::array::{IntoArray, VortexSessionExecute};
use vortex::arrow::{ArrowExportOptions, ArrowSessionExt, CompactBuffers};
use vortex::dtype::{DType, FieldName, StructFields};
use vortex::expr::stats::Stat;

use crate::SESSION;
use crate::error::OrDamaged;

/// Strings go up as views into their chunk, as they do into a Parquet page.
static EXPORT: LazyLock<ArrowExportOptions> =
    LazyLock::new(|| ArrowExportOptions::default().with(CompactBuffers(false)));

pub(crate) struct ColumnType {
    pub(crate) field: Field,
    /// The type that values are cast to first, where Arrow has no form for an extension type in theirs.
    storage: Option<DType>,
    /// What the `vortex` crates decode into, or why they cannot.
    decoded: Result<Field>,
    adapter: Adapter,
}

impl ColumnType {
    pub(crate) fn new(name: &FieldName, dtype: &DType) -> Self {
        let storage = Some(without_unknown_extensions(dtype)).filter(|storage| storage != dtype);
        let decoded = SESSION.arrow().to_arrow_field(name.as_ref(), storage.as_ref().unwrap_or(dtype));
        let decoded = decoded.map_err(|_| Error::unsupported(format!("its type {dtype} has no Arrow form")));
        let (data_type, adapter) = match decoded.as_ref().map(Field::data_type) {
            // Only a UUID decodes into this. It is text, as in Parquet.
            Ok(DataType::FixedSizeBinary(_)) => (DataType::Utf8View, Adapter::UuidText),
            Ok(data_type) => (data_type.clone(), Adapter::Same),
            Err(_) => (DataType::Null, Adapter::Same),
        };
        Self { field: Field::new(name.as_ref(), data_type, dtype.is_nullable()), storage, decoded, adapter }
    }

    /// Whether its values are in the order of the stored ones, so that stored bounds hold for them.
    pub(crate) fn keeps_values(&self) -> bool {
        self.decoded.is_ok() && self.adapter.keeps_values()
    }

    /// Fails if the column's values cannot be decoded.
    pub(crate) fn check(&self) -> Result<()> {
        self.decoded.as_ref().map(drop).map_err(Clone::clone)
    }

    pub(crate) fn decode(&self, mut array: vortex::array::ArrayRef) -> Result<ArrayRef> {
        if let Some(storage) = &self.storage {
            array = array.cast(storage.clone()).or_damaged()?;
        }
        let decoded = decode(array, Some(self.decoded.as_ref().map_err(Clone::clone)?))?;
        self.adapter.apply(push_down_nulls(decoded)?)
    }
}

/// Decodes an array into the type of `field`, or else into its usual Arrow type.
pub(crate) fn decode(array: vortex::array::ArrayRef, field: Option<&Field>) -> Result<ArrayRef> {
    let (arrow, usual) = (SESSION.arrow(), field.is_none());
    let usual = usual.then(|| arrow.to_arrow_field("", array.dtype())).transpose().or_damaged()?;
    let decoded =
        arrow.exporter(&EXPORT).execute_arrow(array, field.or(usual.as_ref()), &mut SESSION.create_execution_ctx());
    let decoded = decoded.or_damaged()?;
    // The decoders trust the file's offsets and its UTF-8.
    if !decoded.data_type().is_primitive() {
        decoded.to_data().validate_full()?;
    }
    Ok(decoded)
}

/// A statistic as an array of one value, if it is recorded as exact.
pub(crate) fn exact(stats: &StatsSet, stat: Stat, dtype: &DType) -> Option<ArrayRef> {
    let value = stats.get(stat).into_scalar(dtype.clone()).as_exact()?;
    decode(ConstantArray::new(value, 1).into_array(), None).ok()
}

/// `dtype` with each extension type that Arrow has no form for replaced by the type that stores it.
fn without_unknown_extensions(dtype: &DType) -> DType {
    let inner = |dtype: &DType| Arc::new(without_unknown_extensions(dtype));
    match dtype {
        DType::Extension(extension) if SESSION.arrow().to_arrow_field("", dtype).is_err() => {
            without_unknown_extensions(extension.storage_dtype())
        }
        DType::List(element, nullable) => DType::List(inner(element), *nullable),
        DType::FixedSizeList(element, size, nullable) => DType::FixedSizeList(inner(element), *size, *nullable),
        DType::Struct(fields, nullable) => {
            let dtypes = fields.fields().map(|field| without_unknown_extensions(&field)).collect();
            DType::Struct(StructFields::new(fields.names().clone(), dtypes), *nullable)
        }
        DType::Map(map, nullable) => {
            let [key, value] = [map.key_dtype(), map.value_dtype()].map(|part| without_unknown_extensions(&part));
            DType::map(key, value, map.keys_sorted(), *nullable).unwrap_or_else(|_| dtype.clone())
        }
        _ => dtype.clone(),
    }
}
