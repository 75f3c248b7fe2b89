//! CSV, JSON and JSON Lines, from the encoder that also writes them to files.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use arrow::error::ArrowError;
use nilas_text::write::{Encoder, Layout};

use super::Printer;

pub(super) struct Text {
    encoder: Encoder,
    empty: bool,
}

impl Text {
    pub(super) fn new(schema: &Schema, layout: Layout, out: &mut String) -> Self {
        let encoder = Encoder::new(schema, layout);
        encoder.start(out);
        Self { encoder, empty: true }
    }
}

impl Printer for Text {
    fn rows(&mut self, batch: &RecordBatch, out: &mut String) -> Result<(), ArrowError> {
        self.encoder.rows(batch, self.empty, out)?;
        self.empty &= batch.num_rows() == 0;
        Ok(())
    }

    fn finish(&mut self, out: &mut String) {
        self.encoder.finish(self.empty, out);
    }
}
