//! Writes batches as one Vortex file, in the encodings that the `vortex` crates choose.
//!
//! All work is done within the calls, on the caller's thread. The footer is written by
//! [`VortexWriter::finish`] alone, so a file that is given up does not pass for a whole one.

mod strategy;
mod tasks;
mod times;

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use futures::FutureExt;
use futures::channel::mpsc::{UnboundedSender, unbounded};
use nilas_scan::{Error, Result};
use vortex::VortexSessionDefault;
use vortex::array::ArrayRef;
use vortex::array::stream::ArrayStreamAdapter;
use vortex::arrow::ArrowSessionExt;
use vortex::error::{VortexError, VortexResult};
use vortex::file::{WriteOptionsSessionExt, WriteSummary};
use vortex::io::runtime::Task;
use vortex::io::session::RuntimeSessionExt;
use vortex::io::{IoBuf, VortexWrite};
use vortex::session::VortexSession;

use self::tasks::Tasks;
use crate::SESSION;
use crate::error::{one_line, panic_text};

/// A Vortex file under way. It holds a few megabytes for each column, however long the file grows.
pub struct VortexWriter {
    schema: SchemaRef,
    arrays: UnboundedSender<VortexResult<ArrayRef>>,
    /// The task that writes the file, until it has ended.
    writing: Option<Task<VortexResult<WriteSummary>>>,
    tasks: Tasks,
}

impl VortexWriter {
    /// Starts a file with these columns. A type that Vortex cannot hold is refused.
    pub fn new(out: Box<dyn Write + Send>, schema: SchemaRef) -> Result<Self> {
        let schema = Arc::new(Schema::new(Vec::from_iter(schema.fields().iter().map(storable))));
        if let Some(field) = schema.fields().iter().find(|field| SESSION.arrow().from_arrow_field(field).is_err()) {
            let (name, data_type) = (field.name(), field.data_type());
            return Err(Error::invalid(format!("Vortex cannot hold column \"{name}\" of type {data_type}; cast it")));
        }
        let dtype = SESSION.arrow().from_arrow_schema(&schema).map_err(failure)?;
        let (tasks, (arrays, received)) = (Tasks::default(), unbounded());
        let session = VortexSession::default().with_handle(tasks.handle());
        let options = session.write_options().with_strategy(strategy::strategy(&session));
        let writing = tasks.handle().spawn(options.write(Output(out), ArrayStreamAdapter::new(dtype, received)));
        Ok(Self { schema, arrays, writing: Some(writing), tasks })
    }

    /// Adds rows, which have the columns that the file was started with.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        for (values, field) in batch.columns().iter().zip(self.schema.fields()) {
            times::check(field.name(), &values.to_data())?;
        }
        let array = self.import(batch).map_err(failure)?;
        // If the task has stopped listening, running it gives the reason.
        _ = self.arrays.unbounded_send(Ok(array));
        self.run().map(drop)
    }

    /// Writes the last chunks and the footer, and then flushes and drops the output.
    pub fn finish(mut self) -> Result<()> {
        self.arrays.close_channel();
        if self.run()? { Ok(()) } else { Err(Error::internal("the Vortex writer waits for nothing")) }
    }

    fn import(&self, batch: &RecordBatch) -> VortexResult<ArrayRef> {
        let columns = batch.columns().iter().zip(self.schema.fields());
        let columns = columns.map(|(values, field)| cast(values, field.data_type())).collect::<Result<_, _>>()?;
        SESSION.arrow().from_arrow_record_batch(RecordBatch::try_new(self.schema.clone(), columns)?, &self.schema)
    }

    /// Does all that can be done with the rows so far. True if that completes the file.
    fn run(&mut self) -> Result<bool> {
        let mut writing = self.writing.take().ok_or_else(|| Error::internal("a failed Vortex file is written on"))?;
        self.tasks.run_until_stalled();
        match catch_unwind(AssertUnwindSafe(|| (&mut writing).now_or_never())) {
            Ok(Some(written)) => written.map(|_| true).map_err(failure),
            Ok(None) => {
                self.writing = Some(writing);
                Ok(false)
            }
            Err(panic) => Err(Error::internal(format!("the Vortex writer failed: {}", panic_text(&*panic)))),
        }
    }
}

struct Output(Box<dyn Write + Send>);

impl VortexWrite for Output {
    async fn write_all<B: IoBuf>(&mut self, buffer: B) -> io::Result<B> {
        self.0.write_all(buffer.as_slice()).map(|()| buffer)
    }

    async fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }

    async fn shutdown(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The field with binaries of a fixed size, which Vortex lacks, as plain binaries.
fn storable(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::FixedSizeBinary(_) if SESSION.arrow().from_arrow_field(field).is_err() => DataType::Binary,
        DataType::List(element) => DataType::List(storable(element)),
        DataType::LargeList(element) => DataType::LargeList(storable(element)),
        DataType::FixedSizeList(element, size) => DataType::FixedSizeList(storable(element), *size),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(storable).collect()),
        DataType::Map(entries, sorted) => DataType::Map(storable(entries), *sorted),
        other => other.clone(),
    };
    Arc::new(Field::clone(field).with_data_type(data_type))
}

/// Gives the output's own error if that is what failed, and otherwise the writer's message.
fn failure(error: VortexError) -> Error {
    let of_output = std::error::Error::source(&error).and_then(|source| source.downcast_ref::<io::Error>());
    let cause = of_output.map_or_else(|| one_line(&error), ToString::to_string);
    Error::invalid(format!("cannot write the Vortex file: {cause}"))
}
