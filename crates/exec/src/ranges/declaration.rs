//! Ranges as a user declares them, by name and as text, and their binding to a table's columns.

use arrow::array::StringArray;
use arrow::compute::{CastOptions, SortOptions, cast_with_options};
use arrow::datatypes::Schema;
use datafusion::common::{plan_datafusion_err, plan_err};
use datafusion::error::Result;
use nilas_scan::{RangeKey, Ranges};

use crate::scan::external;

/// A promise that a table's files, in order of name, lie between splits of some keys.
#[derive(Clone, Debug)]
pub struct DeclaredRanges {
    /// The keys, the most significant first.
    pub keys: Vec<DeclaredKey>,
}

/// One key of some [`DeclaredRanges`].
#[derive(Clone, Debug)]
pub struct DeclaredKey {
    /// The column's exact name.
    pub name: String,
    /// Its direction, and where its NULLs lie.
    pub order: SortOptions,
    /// Its value at each split, as text that casts to the column's type, or `None` for NULL.
    pub splits: Vec<Option<String>>,
}

impl DeclaredRanges {
    pub(crate) fn bind(&self, schema: &Schema) -> Result<Ranges> {
        let bind = |DeclaredKey { name, order, splits }: &DeclaredKey| {
            let Some((column, field)) = schema.column_with_name(name) else {
                return plan_err!("the range key '{name}' is not a column of the table");
            };
            let (data_type, strict) = (field.data_type(), CastOptions { safe: false, ..Default::default() });
            if data_type.is_nested() {
                return plan_err!("the range key '{name}' is a {data_type}, and cannot be nested");
            }
            let splits =
                cast_with_options(&StringArray::from(splits.clone()), data_type, &strict).map_err(|cause| {
                    plan_datafusion_err!("a split of the range key '{name}' is no {data_type}: {cause}")
                })?;
            Ok(RangeKey { column, order: *order, splits })
        };
        Ranges::new(self.keys.iter().map(bind).collect::<Result<_>>()?).map_err(external)
    }
}
