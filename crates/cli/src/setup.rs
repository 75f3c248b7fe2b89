//! The flags that every command takes, and the session that they describe.

use std::num::NonZeroUsize;
use std::time::Duration;

use nilas::{Options, Session};
use tokio::runtime::Runtime;

use crate::failure::Failure;
use crate::run::give_notices;

/// More threads than any machine has cores; beyond it, a slip of the finger would exhaust the process table.
const MAX_THREADS: usize = 4096;

/// How long cancelled tasks get to drop their spill files. One that is deep in a long step must not hold up the exit.
pub(crate) const SHUTDOWN: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub(crate) struct Setup {
    /// Name an Iceberg folder or metadata file, or a data file, folder or glob, local or on a store (repeatable)
    #[arg(short = 't', long = "table", value_name = "NAME=PATH")]
    tables: Vec<String>,

    /// Set a property of a catalog, by PyIceberg's name for it, such as prod.uri=https://host (repeatable)
    #[arg(long = "catalog", value_name = "NAME.KEY=VALUE")]
    catalogs: Vec<String>,

    /// Use the tables in this folder, as the catalog nilas
    #[arg(long, value_name = "DIR")]
    warehouse: Option<String>,

    #[command(flatten)]
    pub(crate) machine: Machine,
}

/// What a process has of its machine, be it a worker or not.
#[derive(clap::Args)]
pub(crate) struct Machine {
    /// Set a property for object stores, such as s3.endpoint=http://host (repeatable)
    #[arg(long, value_name = "KEY=VALUE")]
    storage: Vec<String>,

    /// How many threads run a statement [default: one for each core]
    #[arg(long, value_name = "N", value_parser = threads)]
    threads: Option<NonZeroUsize>,

    /// The memory that statements may hold, such as 512M or 2G [default: no limit]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub(crate) memory_limit: Option<usize>,
}

impl Machine {
    pub(crate) fn check(&self) -> Result<(), String> {
        match self.storage.iter().all(|flag| pair(flag).is_some()) {
            true => Ok(()),
            false => Err("--storage expected KEY=VALUE".into()),
        }
    }

    pub(crate) fn threads(&self) -> NonZeroUsize {
        self.threads.or_else(|| std::thread::available_parallelism().ok()).unwrap_or(NonZeroUsize::MIN)
    }

    pub(crate) fn options(&self) -> Options {
        let options = Options::default().threads(self.threads()).storage(self.storage.iter().filter_map(|it| pair(it)));
        self.memory_limit.into_iter().fold(options, Options::memory_limit)
    }
}

impl Setup {
    /// What is wrong with the flags, if anything. Clap would repeat a bad value, and these may hold secrets.
    pub(crate) fn check(&self) -> Result<(), String> {
        let mut names = Vec::new();
        for table in &self.tables {
            let (name, _) = table_of(table).ok_or("--table expected NAME=PATH")?;
            if names.contains(&name) {
                return Err(format!("two tables are named '{name}'"));
            }
            names.push(name);
        }
        if !self.catalogs.iter().all(|flag| catalog_property(flag).is_some()) {
            return Err("--catalog expected NAME.KEY=VALUE".into());
        }
        self.machine.check()
    }

    pub(crate) fn options(&self) -> Options {
        let options = self.warehouse.iter().fold(self.machine.options(), Options::warehouse);
        let properties = self.catalogs.iter().filter_map(|flag| catalog_property(flag));
        properties.fold(options, |options, (name, key, value)| options.catalog(name, [(key, value)]))
    }

    /// Gives `work` a session with these `options` and the tables of `-t`, and the threads to run it on.
    pub(crate) fn with_session(
        &self,
        options: Options,
        work: impl FnOnce(Session, &Runtime) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let threads = self.machine.threads();
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads.get()).enable_all().build();
        let runtime =
            runtime.map_err(|error| Failure::message(format_args!("cannot start {threads} threads: {error}")))?;
        let session = Session::new(options)?;
        for (name, path) in self.tables.iter().filter_map(|table| table_of(table)) {
            let registered = runtime.block_on(session.register(name, path));
            give_notices(&session);
            registered.map_err(|error| Failure::from(error).at(format_args!("table {name}")))?;
        }
        let result = work(session, &runtime);
        runtime.shutdown_timeout(SHUTDOWN);
        result
    }
}

/// Cuts at the first `=`: a value may hold more, as Hive partitions do.
fn pair(text: &str) -> Option<(&str, &str)> {
    text.split_once('=').filter(|(key, _)| !key.is_empty())
}

/// A URL without a name before it is no name, even if its query has a `=`.
fn table_of(text: &str) -> Option<(&str, &str)> {
    pair(text).filter(|(name, path)| !path.is_empty() && !name.contains("://"))
}

fn catalog_property(text: &str) -> Option<(&str, &str, &str)> {
    let (key, value) = pair(text)?;
    key.split_once('.').filter(|(name, key)| !name.is_empty() && !key.is_empty()).map(|(name, key)| (name, key, value))
}

fn threads(text: &str) -> Result<NonZeroUsize, String> {
    let count = text.parse().ok().filter(|count: &NonZeroUsize| count.get() <= MAX_THREADS);
    count.ok_or_else(|| format!("expected a number from 1 to {MAX_THREADS}"))
}

/// Bytes, or a number with K, M, G or T, each 1024 times the last.
pub(crate) fn size(text: &str) -> Result<usize, &'static str> {
    const EXPECTED: &str = "expected a size above zero, such as 512M or 2G";
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let shift = match unit.trim().to_ascii_uppercase().as_str() {
        "" | "B" => 0,
        "K" | "KB" | "KIB" => 10,
        "M" | "MB" | "MIB" => 20,
        "G" | "GB" | "GIB" => 30,
        "T" | "TB" | "TIB" => 40,
        _ => return Err(EXPECTED),
    };
    let bytes = number.parse::<f64>().map_err(|_| EXPECTED)? * (1u64 << shift) as f64;
    if (1.0..usize::MAX as f64).contains(&bytes) { Ok(bytes as usize) } else { Err(EXPECTED) }
}
