//! Rows as CSV and JSON text, for files and for standard output alike.
//!
//! An [`Encoder`] keeps no state between batches, so several threads can encode the batches of one result.

mod compress;
mod csv;
mod json;
mod temporal;
mod values;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use arrow::error::ArrowError;

pub use self::compress::{Compression, Compressor};
pub use self::csv::Csv;
pub use self::values::Values;

/// How rows are laid out as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// A line of fields for each row.
    Csv(Csv),
    /// One array of objects.
    Json,
    /// One object on each line.
    JsonLines,
}

/// Turns one result into text. Each method appends to `out`.
#[derive(Debug)]
pub struct Encoder {
    layout: Layout,
    schema: Schema,
    /// Each column's name as it opens a member of a JSON object.
    keys: Vec<String>,
}

impl Encoder {
    /// An encoder for rows with these columns.
    pub fn new(schema: &Schema, layout: Layout) -> Self {
        Self { layout, schema: schema.clone(), keys: values::json_keys(schema.fields()) }
    }

    /// What comes before the first row.
    pub fn start(&self, out: &mut String) {
        if let Layout::Csv(csv) = self.layout {
            csv.start(&self.schema, out);
        }
    }

    /// The rows of `batch`. It is the `first` if no row came before it.
    pub fn rows(&self, batch: &RecordBatch, first: bool, out: &mut String) -> Result<(), ArrowError> {
        let (columns, rows) = (Values::of_batch(batch)?, batch.num_rows());
        match self.layout {
            Layout::Csv(csv) => csv.rows(&columns, rows, out),
            Layout::Json => json::items(&self.keys, &columns, rows, first, out),
            Layout::JsonLines => json::lines(&self.keys, &columns, rows, out),
        }
    }

    /// What follows the last row. Without it, the JSON of a result that failed midway never parses.
    pub fn finish(&self, empty: bool, out: &mut String) {
        if self.layout == Layout::Json {
            json::close(empty, out);
        }
    }
}
