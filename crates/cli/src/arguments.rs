//! The flags. Whatever is wrong here is bad usage, and exits with 2 before anything runs.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};

use crate::output::Format;

/// More threads than any machine has cores; beyond it, a slip of the finger would exhaust the process table.
const MAX_THREADS: usize = 4096;

/// SQL on Apache Iceberg tables and Parquet files.
///
/// Runs the SQL of -c, -f or standard input, or else starts a shell.
#[derive(Parser)]
#[command(name = "nilas", version, after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// Name an Iceberg folder or metadata file, or a Parquet file, folder or glob (repeatable)
    #[arg(short = 't', long = "table", value_name = "NAME=PATH", value_parser = table)]
    pub(crate) tables: Vec<(String, String)>,

    /// Run these statements
    #[arg(short, long, value_name = "SQL", allow_hyphen_values = true, conflicts_with = "file")]
    pub(crate) command: Option<OsString>,

    /// Run the statements in this file; - is standard input
    #[arg(short, long, value_name = "FILE")]
    pub(crate) file: Option<PathBuf>,

    /// How to print results
    #[arg(long, value_enum, default_value_t = Format::Table)]
    pub(crate) format: Format,

    /// How many threads run a statement [default: one for each core]
    #[arg(long, value_name = "N", value_parser = threads)]
    threads: Option<NonZeroUsize>,

    /// The memory that statements may hold, such as 512M or 2G [default: no limit]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub(crate) memory_limit: Option<usize>,

    /// Print each statement's time to standard error
    #[arg(long)]
    pub(crate) timer: bool,
}

const EXAMPLES: &str = "Examples:
  nilas -t orders=path/to/table -c \"SELECT status, sum(cents) FROM orders GROUP BY 1\"
  nilas --format csv -c \"SELECT * FROM 'events/*.parquet' LIMIT 10\"";

impl Arguments {
    /// Reads the process's arguments, or exits.
    pub(crate) fn read() -> Self {
        let arguments = Self::parse();
        for (index, (name, _)) in arguments.tables.iter().enumerate() {
            if arguments.tables[..index].iter().any(|(earlier, _)| earlier == name) {
                Self::command().error(ErrorKind::ArgumentConflict, format!("two tables are named '{name}'")).exit();
            }
        }
        arguments
    }

    pub(crate) fn threads(&self) -> NonZeroUsize {
        self.threads.or_else(|| std::thread::available_parallelism().ok()).unwrap_or(NonZeroUsize::MIN)
    }
}

/// Cuts at the first `=`: a path may hold more, as Hive partitions do.
fn table(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, path)) if !name.is_empty() && !path.is_empty() => Ok((name.to_owned(), path.to_owned())),
        _ => Err("expected NAME=PATH"),
    }
}

fn threads(text: &str) -> Result<NonZeroUsize, String> {
    let count = text.parse().ok().filter(|count: &NonZeroUsize| count.get() <= MAX_THREADS);
    count.ok_or_else(|| format!("expected a number from 1 to {MAX_THREADS}"))
}

/// Bytes, or a number with K, M, G or T, each 1024 times the last.
fn size(text: &str) -> Result<usize, &'static str> {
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
