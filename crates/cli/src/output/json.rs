//! JSON and JSON Lines: one object for each row, with every column in order, repeated names too.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use arrow::error::ArrowError;

use super::Printer;
use super::values::{Values, json_keys, json_object};

pub(super) struct Json {
    keys: Vec<String>,
    /// Whether the rows form one array. It is closed only on success, so a broken result never parses.
    array: bool,
    started: bool,
}

impl Json {
    pub(super) fn new(schema: &Schema, array: bool) -> Self {
        Self { keys: json_keys(schema.fields()), array, started: false }
    }
}

impl Printer for Json {
    fn rows(&mut self, batch: &RecordBatch, out: &mut String) -> Result<(), ArrowError> {
        let columns = Values::of_batch(batch)?;
        for row in 0..batch.num_rows() {
            if self.array {
                out.push_str(if self.started { ",\n" } else { "[\n" });
            }
            self.started = true;
            json_object(&self.keys, &columns, row, out)?;
            if !self.array {
                out.push('\n');
            }
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut String) {
        if self.array {
            out.push_str(if self.started { "\n]\n" } else { "[]\n" });
        }
    }
}
