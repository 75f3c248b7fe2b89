//! One plain file of a table: which of its columns, or of its folders' values, stands for each of the table's.

use std::sync::Arc;

use arrow::array::{ArrayRef, new_null_array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{Field, Schema};

use super::Files;
use crate::convert::counterpart;
use crate::{Adapter, Binding, Condition, Error, FileFormat, FileTask, Outcome, Ranges, Result, Summary, redact};

pub(super) struct Task {
    pub(super) table: Arc<Files>,
    pub(super) ranges: Option<Arc<Ranges>>,
    pub(super) file: usize,
}

impl Task {
    /// The value that the file's folders give to `column`, if it is a partition column.
    fn partition_value(&self, column: usize) -> Option<ArrayRef> {
        let Files { schema, partitions, .. } = &*self.table;
        let key = partitions.get(column.checked_sub(schema.fields().len() - partitions.len())?)?;
        Some(key.values.slice(self.file, 1))
    }

    /// The value of a column that the file lacks: that of a folder with its name, or else NULL.
    fn absent_value(&self, field: &Field) -> Result<ArrayRef> {
        let (name, data_type) = (field.name(), field.data_type());
        let Some(key) = self.table.shadowed.iter().find(|key| key.name == *name) else {
            return Ok(new_null_array(data_type, 1));
        };
        let strict = CastOptions { safe: false, ..Default::default() };
        cast_with_options(&key.texts.slice(self.file, 1), data_type, &strict).map_err(|cause| {
            let message = format!("column '{name}' is missing, and its folder's value is no {data_type}: {cause}");
            Error::invalid(message).in_file(self.path())
        })
    }
}

impl FileTask for Task {
    fn path(&self) -> &str {
        &self.table.paths[self.file]
    }

    fn recorded_path(&self) -> &str {
        self.table.redacted.as_deref().unwrap_or(self.path())
    }

    fn bytes(&self) -> Option<u64> {
        self.table.sizes[self.file]
    }

    fn format(&self) -> Result<&dyn FileFormat> {
        Ok(&*self.table.format)
    }

    fn rows(&self) -> Option<u64> {
        None
    }

    fn ruled_out(&self, condition: &Condition) -> bool {
        condition.rules_out(|column, test| {
            self.partition_value(column).map_or(Outcome::Maybe, |value| test.outcome(&Summary::constant(&value)))
        })
    }

    fn summary(&self, column: usize) -> Summary {
        self.partition_value(column).map_or(Summary::UNKNOWN, |value| Summary::constant(&value))
    }

    fn range(&self) -> Option<(&Ranges, usize)> {
        Some((self.ranges.as_deref()?, self.file))
    }

    fn bind(&self, stored: &Schema, column: usize) -> Result<Binding> {
        if let Some(value) = self.partition_value(column) {
            return Ok(Binding::Constant(value));
        }
        let field = self.table.schema.field(column);
        // Most files share the first one's layout. Looking there first also tells repeated names apart.
        let in_place = stored.fields().get(column).filter(|found| found.name() == field.name());
        let Some((index, found)) = in_place
            .map(|found| (column, found))
            .or_else(|| counterpart(stored.fields(), self.table.schema.fields(), field.name()))
        else {
            return self.absent_value(field).map(Binding::Constant);
        };
        let (name, from, to) = (field.name(), found.data_type(), field.data_type());
        let adapter = Adapter::by_name(from, to).ok_or_else(|| {
            let first = redact(&self.table.paths[0]);
            let message = format!("column '{name}' is {from}, which does not fit the {to} that it is in '{first}'");
            Error::invalid(message).in_file(self.path())
        })?;
        Ok(Binding::Stored(index, adapter))
    }
}
