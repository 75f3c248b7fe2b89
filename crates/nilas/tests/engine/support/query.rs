//! Asks queries through the public API, in every configuration that must give the same answer.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::ops::Index;
use std::path::Path;
use std::sync::LazyLock;

use arrow::array::RecordBatch;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use futures::TryStreamExt;
use nilas::{ErrorKind, Options, Session};
use nilas_scan::{Counter, Switch};
use rand::Rng;
use rand::rngs::StdRng;
use tokio::runtime::{Builder, Runtime};

use super::pick;

pub const NO_ROWS: [&str; 0] = [];

/// More threads than one, and than most tables here have row groups.
const THREADS: usize = 3;

const OPERATOR_COUNTERS: &str = "direct_tables membership_elided \
    keys_by_run keys_by_array keys_by_hash finished_in_range \
    states_merged spills values_computed values_tallied values_vectorised";

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(THREADS).enable_all().build().unwrap());

/// How a session is set up. The default is one thread, with every shortcut on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Mode {
    threads: usize,
    batch_rows: Option<usize>,
    memory_limit: Option<usize>,
    off: Vec<&'static str>,
}

impl Default for Mode {
    fn default() -> Self {
        Self { threads: 1, batch_rows: None, memory_limit: None, off: Vec::new() }
    }
}

impl Mode {
    /// Any mix of switches, threads and batch size.
    pub fn random(random: &mut StdRng) -> Self {
        let share = pick(random, &[0.0, 0.2, 0.5]);
        let off = Switch::ALL.iter().filter(|_| random.random_bool(share)).map(|switch| switch.name()).collect();
        let mode = Self { off, ..Self::default() };
        mode.threads(pick(random, &[1, THREADS])).batch_rows(pick(random, &[7, 64, 100, 1_000]))
    }

    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    pub fn batch_rows(self, rows: usize) -> Self {
        Self { batch_rows: Some(rows), ..self }
    }

    pub fn memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    pub fn off(mut self, switch: &'static str) -> Self {
        self.off.push(switch);
        self
    }

    pub fn all_off(self) -> Self {
        Switch::ALL.iter().fold(self, |mode, switch| mode.off(switch.name()))
    }
}

/// Named tables, and a session over them for each mode that has been asked in.
pub struct Db {
    tables: Vec<(&'static str, String)>,
    statements: Vec<String>,
    tiny_batches: usize,
    sessions: RefCell<HashMap<Mode, Session>>,
}

impl Db {
    /// The table at `path`, as `t`.
    pub fn of(path: impl AsRef<Path>) -> Self {
        Self { tables: Vec::new(), statements: Vec::new(), tiny_batches: 2, sessions: RefCell::default() }
            .and("t", path)
    }

    pub fn and(mut self, name: &'static str, path: impl AsRef<Path>) -> Self {
        self.tables.push((name, path.as_ref().to_str().unwrap().to_owned()));
        self
    }

    /// Begins each session with `statement`.
    pub fn after(mut self, statement: String) -> Self {
        self.statements.push(statement);
        self
    }

    /// How many rows a tiny batch has, for tables on which two would take too long.
    pub fn tiny_batches(self, rows: usize) -> Self {
        Self { tiny_batches: rows, ..self }
    }

    fn modes(&self) -> [Mode; 4] {
        // A table that fits in one batch is scanned by one thread, however many there are.
        let tiny = Mode::default().batch_rows(self.tiny_batches);
        [Mode::default(), Mode::default().all_off(), tiny.clone(), tiny.threads(THREADS)]
    }

    /// Asserts the query's rows, in any order and in the form of [`lines`], in every mode.
    #[track_caller]
    pub fn check<T: ToString>(&self, sql: &str, expected: impl IntoIterator<Item = T>) {
        let expected: Vec<_> = expected.into_iter().map(|row| row.to_string()).collect();
        for mode in self.modes() {
            assert_same_rows(self.rows_in(&mode, sql), expected.clone(), &format!("{sql} in {mode:?}"));
        }
    }

    /// Asserts that the query fails in every mode, with a message that has all `words` in any letter case.
    #[track_caller]
    pub fn fails(&self, sql: &str, words: &[&str]) {
        for mode in self.modes() {
            match self.run(&mode, sql) {
                Ok(batches) => panic!("{sql} in {mode:?} gives {:?}", lines(&batches)),
                Err(message) => {
                    let has = |word: &&str| message.to_lowercase().contains(&word.to_lowercase());
                    assert!(words.iter().all(has), "{sql} in {mode:?} fails without {words:?}: {message}");
                }
            }
        }
    }

    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<String> {
        self.rows_in(&Mode::default(), sql)
    }

    /// The query's rows as sorted [`lines`].
    #[track_caller]
    pub fn rows_in(&self, mode: &Mode, sql: &str) -> Vec<String> {
        match self.run(mode, sql) {
            Ok(batches) => lines(&batches),
            Err(message) => panic!("{sql} in {mode:?} fails: {message}"),
        }
    }

    /// The query's batches, or the message of its error or of the binding's. An internal error fails the test.
    pub fn run(&self, mode: &Mode, sql: &str) -> Result<Vec<RecordBatch>, String> {
        let message = |error: nilas::Error| {
            assert_ne!(error.kind(), ErrorKind::Internal, "{sql} in {mode:?}: {error}");
            error.to_string()
        };
        let mut sessions = self.sessions.borrow_mut();
        if !sessions.contains_key(mode) {
            sessions.insert(mode.clone(), self.session(mode).map_err(message)?);
        }
        collect(&sessions[mode], sql).map_err(message)
    }

    pub fn funnel(&self, sql: &str) -> Funnel {
        self.funnel_in(&Mode::default(), sql)
    }

    /// The counters of the query's scans, summed, from a session with nothing cached.
    pub fn funnel_in(&self, mode: &Mode, sql: &str) -> Funnel {
        let plan = lines(&collect(&self.session(mode).unwrap(), &format!("EXPLAIN ANALYZE {sql}")).unwrap()).concat();
        let names = Counter::ALL.iter().map(|counter| counter.name()).chain(OPERATOR_COUNTERS.split(' '));
        let mut counts: BTreeMap<_, _> = names.map(|name| (name, 0)).collect();
        for (name, count) in plan.split([' ', ',', '[', ']', '\n']).filter_map(|word| word.split_once('=')) {
            if let Some(total) = counts.get_mut(name) {
                *total += count.parse::<u64>().unwrap_or_else(|_| panic!("{name}={count} in {plan}"));
            }
        }
        Funnel { counts, plan }
    }

    /// What binding the tables tells the user.
    pub fn notices(&self) -> String {
        self.session(&Mode::default()).unwrap().take_notices().join("\n")
    }

    fn session(&self, mode: &Mode) -> nilas::Result<Session> {
        let options = Options::default().threads(mode.threads.try_into().unwrap());
        let session = Session::new(mode.memory_limit.into_iter().fold(options, Options::memory_limit))?;
        let batches = mode.batch_rows.map(|rows| format!("SET datafusion.execution.batch_size = {rows}"));
        for setting in mode.off.iter().map(|switch| format!("SET nilas.{switch} = false")).chain(batches) {
            collect(&session, &setting).unwrap();
        }
        self.tables.iter().try_for_each(|(name, path)| RUNTIME.block_on(session.register(name, path)))?;
        self.statements.iter().try_for_each(|statement| collect(&session, statement).map(drop))?;
        Ok(session)
    }
}

fn collect(session: &Session, sql: &str) -> nilas::Result<Vec<RecordBatch>> {
    RUNTIME.block_on(async { session.sql(sql).await?.try_collect().await })
}

/// The counters of `EXPLAIN ANALYZE`, by name.
pub struct Funnel {
    counts: BTreeMap<&'static str, u64>,
    pub plan: String,
}

impl Index<&str> for Funnel {
    type Output = u64;

    #[track_caller]
    fn index(&self, name: &str) -> &u64 {
        assert!(
            OPERATOR_COUNTERS.contains(name) || self.plan.contains(&format!("{name}=")),
            "no {name} in {}",
            self.plan
        );
        &self.counts[name]
    }
}

impl std::fmt::Debug for Funnel {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.plan)
    }
}

/// Each row as its values with `|` between them and `NULL` for none, sorted.
pub fn lines(batches: &[RecordBatch]) -> Vec<String> {
    let options = FormatOptions::new().with_null("NULL");
    let mut lines = Vec::new();
    for batch in batches {
        let columns =
            Vec::from_iter(batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options).unwrap()));
        let line = |row| Vec::from_iter(columns.iter().map(|column| column.value(row).to_string())).join("|");
        lines.extend((0..batch.num_rows()).map(line));
    }
    lines.sort_unstable();
    lines
}

/// Asserts the same rows in any order, and shows only the first few that differ.
#[track_caller]
pub fn assert_same_rows(mut found: Vec<String>, mut expected: Vec<String>, context: &str) {
    found.sort_unstable();
    expected.sort_unstable();
    let only_in = |these: &[String], others: &[String]| {
        Vec::from_iter(these.iter().filter(|row| others.binary_search(row).is_err()).take(8).cloned())
    };
    assert!(
        found == expected,
        "{context}\ngives {} rows, not {}\nunexpected: {:?}\nmissing: {:?}",
        found.len(),
        expected.len(),
        only_in(&found, &expected),
        only_in(&expected, &found),
    );
}
