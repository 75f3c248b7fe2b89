//! One client's prepared statements.
//!
//! A handle is a number followed by the statement's text, and the server keeps only the parameters. The JDBC driver
//! prepares all that a plain `Statement` runs and closes only the last, so at the limit the server lets go of a
//! statement that has run and has no parameters. Its handle still works.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use tonic::Status;

use crate::clients::Key;

/// SQL to run: once for each row of its parameters, or once if there are none.
pub(crate) struct Statement {
    pub(crate) sql: String,
    pub(crate) parameters: Option<RecordBatch>,
}

struct Open {
    expected: SchemaRef,
    bound: Option<RecordBatch>,
    has_run: bool,
    /// Its latest result.
    result: Option<Key>,
}

pub(crate) struct Statements {
    limit: usize,
    open: BTreeMap<u64, Open>,
    /// The number before the first. It is random, so that another client's handle names no statement here.
    base: u64,
    latest: u64,
    /// The highest number that was let go.
    let_go: u64,
}

impl Statements {
    pub(crate) fn new(limit: usize) -> Self {
        let base = rand::random::<u64>() >> 1;
        Self { limit, open: BTreeMap::new(), base, latest: base, let_go: base }
    }

    /// The handle of a new statement, whose parameters have the types in `expected`.
    pub(crate) fn open(&mut self, sql: &str, expected: SchemaRef) -> Result<Vec<u8>, Status> {
        if self.open.len() >= self.limit {
            let spent = self.open.iter().find(|(_, open)| open.has_run && open.expected.fields().is_empty());
            let full = || format!("this client has its limit of {} open statements: close some", self.limit);
            let (&number, _) = spent.ok_or_else(|| Status::resource_exhausted(full()))?;
            self.open.remove(&number);
            self.let_go = self.let_go.max(number);
        }
        self.latest += 1;
        self.open.insert(self.latest, Open { expected, bound: None, has_run: false, result: None });
        Ok([&self.latest.to_be_bytes(), sql.as_bytes()].concat())
    }

    /// Forgets the statement, and returns its latest result.
    pub(crate) fn close(&mut self, handle: &[u8]) -> Result<Option<Key>, Status> {
        Ok(self.open.remove(&split(handle)?.0).and_then(|open| open.result))
    }

    pub(crate) fn note_result(&mut self, handle: &[u8], result: Key) {
        if let Some(open) = split(handle).ok().and_then(|(number, _)| self.open.get_mut(&number)) {
            open.result = Some(result);
        }
    }

    /// Replaces the statement's parameters by what `convert` makes for the types that it expects.
    pub(crate) fn bind(
        &mut self,
        handle: &[u8],
        convert: impl FnOnce(&SchemaRef) -> Result<Option<RecordBatch>, Status>,
    ) -> Result<(), Status> {
        let Some(open) = self.find(split(handle)?.0)? else {
            return convert(&SchemaRef::new(Schema::empty())).map(drop);
        };
        // A failure must not leave the earlier values in force.
        open.bound = None;
        open.bound = convert(&open.expected)?;
        Ok(())
    }

    /// The statement with the parameters that were bound last.
    pub(crate) fn begin_run(&mut self, handle: &[u8]) -> Result<Statement, Status> {
        let (number, sql) = split(handle)?;
        let parameters = self.find(number)?.and_then(|open| {
            open.has_run = true;
            open.bound.clone()
        });
        Ok(Statement { sql: sql.to_owned(), parameters })
    }

    /// `None` for a statement that was let go.
    fn find(&mut self, number: u64) -> Result<Option<&mut Open>, Status> {
        match self.open.get_mut(&number) {
            None if number <= self.base || number > self.let_go => Err(unknown()),
            found => Ok(found),
        }
    }
}

/// The text of the statement with this handle.
pub(crate) fn text(handle: &[u8]) -> Result<&str, Status> {
    Ok(split(handle)?.1)
}

fn split(handle: &[u8]) -> Result<(u64, &str), Status> {
    let (number, sql) = handle.split_first_chunk().ok_or_else(unknown)?;
    Ok((u64::from_be_bytes(*number), str::from_utf8(sql).map_err(|_| unknown())?))
}

fn unknown() -> Status {
    Status::not_found("this client has no such prepared statement")
}
