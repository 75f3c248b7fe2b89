//! The SQL layer and the public API: names, paths, hidden columns, literals, refusals and limits.

mod api;
mod catalogs;
mod copy;
mod correlation;
mod floats;
mod functions;
mod grouping;
mod growth;
mod guests;
mod hidden;
mod intervals;
mod join_keys;
mod limits;
mod literals;
mod names;
mod operators;
mod orderings;
mod parameters;
mod paths;
mod promised;
mod pruning;
mod refusals;
mod repairs;
mod resources;
mod spark;
mod subqueries;
mod text_files;
mod times;
mod volatile;
mod windows;
mod writes;

use std::num::NonZeroUsize;
use std::sync::Arc;

use nilas::arrow::array::ArrayRef;
use nilas::arrow::util::display::{ArrayFormatter, FormatOptions};
use nilas::{Error, ErrorKind, Options, Session};
use tokio::runtime::Runtime;

/// Two small tables with NULLs and repeats.
const A_AND_B: &str = "
    CREATE TABLE a AS SELECT * FROM (VALUES (1, 10, 'x'), (2, 20, 'y'), (3, NULL, 'y'), (NULL, 40, NULL)) t(id, v, s);
    CREATE TABLE b AS SELECT * FROM (VALUES (1, 1), (2, NULL), (NULL, 3), (5, 5), (2, 7)) t(id, w)";

/// A session and a runtime with Tokio's default stacks, as a library caller has them.
struct Sql {
    session: Session,
    runtime: Arc<Runtime>,
}

impl Sql {
    fn new(setup: &str) -> Self {
        Self::with(Options::default(), setup)
    }

    fn with(options: Options, setup: &str) -> Self {
        let session = Session::new(options.configured_catalogs(false).threads(NonZeroUsize::new(2).unwrap())).unwrap();
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).build().unwrap();
        let sql = Self { session, runtime: Arc::new(runtime) };
        sql.script(setup);
        sql
    }

    fn guest(&self, writable: bool) -> Self {
        Self { session: self.session.guest(writable), runtime: self.runtime.clone() }
    }

    fn register(&self, name: &str, path: &str) -> Result<(), Error> {
        self.runtime.block_on(self.session.register(name, path))
    }

    #[track_caller]
    fn script(&self, script: &str) {
        for statement in nilas::split(script) {
            self.lines(statement);
        }
    }

    /// The header, then the rows, with `|` between values.
    fn run(&self, sql: &str) -> Result<Vec<String>, Error> {
        self.run_with(sql, &[])
    }

    fn run_with(&self, sql: &str, parameters: &[ArrayRef]) -> Result<Vec<String>, Error> {
        self.runtime.block_on(async {
            let mut rows = self.session.sql_with(sql, parameters).await?;
            let schema = rows.schema();
            let mut lines =
                vec![schema.fields().iter().map(|field| field.name().as_str()).collect::<Vec<_>>().join("|")];
            let options = FormatOptions::new().with_null("NULL");
            while let Some(batch) = rows.next_batch().await? {
                assert!(batch.schema().fields().iter().map(|f| f.name()).eq(schema.fields().iter().map(|f| f.name())));
                let columns: Vec<_> =
                    batch.columns().iter().map(|c| ArrayFormatter::try_new(c, &options).unwrap()).collect();
                let line =
                    |row| columns.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>().join("|");
                lines.extend((0..batch.num_rows()).map(line));
            }
            Ok(lines)
        })
    }

    #[track_caller]
    fn lines(&self, sql: &str) -> Vec<String> {
        match self.run(sql) {
            Ok(lines) => lines,
            Err(error) => panic!("{sql:.300}\nfailed: {error}"),
        }
    }

    /// Compares the header and the rows, in order, with a space between lines.
    #[track_caller]
    fn gives(&self, sql: &str, expected: &str) {
        assert_eq!(self.lines(sql).join(" "), expected, "{sql:.300}");
    }

    /// Compares the rows alone.
    #[track_caller]
    fn rows(&self, sql: &str, expected: &str) {
        assert_eq!(self.lines(sql)[1..].join(" "), expected, "{sql:.300}");
    }

    #[track_caller]
    fn fails(&self, sql: &str, kind: ErrorKind, words: &str) {
        match self.run(sql) {
            Ok(lines) => panic!("{sql:.300}\ngave {lines:?}"),
            Err(error) => {
                assert!(error.kind() == kind && error.to_string().contains(words), "{sql:.300}\ngave {error:?}");
            }
        }
    }
}
