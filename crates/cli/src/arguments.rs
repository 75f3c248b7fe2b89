//! The flags. Whatever is wrong here is bad usage, and exits with 2 before anything runs.

use std::convert::Infallible;
use std::ffi::OsString;
use std::io::{IsTerminal, stdin};
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};

use crate::inspect::Inspect;
use crate::network::Workers;
use crate::output::Format;
use crate::serve::Serve;
use crate::setup::Setup;
use crate::worker::Worker;

/// SQL on Apache Iceberg tables, and on Parquet, Vortex, CSV and JSON files.
///
/// Runs the SQL of -c, -f or standard input, or else starts a shell.
#[derive(Parser)]
#[command(name = "nilas", version, after_help = EXAMPLES, args_conflicts_with_subcommands = true)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) subcommand: Option<Subcommand>,

    #[command(flatten)]
    pub(crate) setup: Setup,

    #[command(flatten)]
    pub(crate) workers: Workers,

    /// Run these statements
    #[arg(short, long, value_name = "SQL", allow_hyphen_values = true, conflicts_with = "file")]
    pub(crate) command: Option<OsString>,

    /// Run the statements in this file; - is standard input
    #[arg(short, long, value_name = "FILE")]
    pub(crate) file: Option<PathBuf>,

    /// How to print results
    #[arg(long, value_enum, default_value_t = Format::Table)]
    pub(crate) format: Format,

    /// Write the last statement's rows to this file or URL, in the format that its name ends in
    #[arg(short, long, value_name = "FILE")]
    pub(crate) output: Option<String>,

    /// An option of COPY for --output: format, compression, header, delimiter or spreadsheet (repeatable)
    #[arg(long = "output-option", value_name = "NAME[=VALUE]", requires = "output", value_parser = output_option)]
    pub(crate) output_options: Vec<(String, String)>,

    /// Print each statement's time to standard error
    #[arg(long)]
    pub(crate) timer: bool,
}

#[derive(clap::Subcommand)]
pub(crate) enum Subcommand {
    /// Serve tables to JDBC and ADBC clients, through Arrow Flight SQL
    Serve(Box<Serve>),
    /// Show how an Iceberg table is laid out, and what would make it faster to read
    Inspect(Box<Inspect>),
    /// Run parts of the queries of any nilas that names this process in --workers
    Worker(Box<Worker>),
}

impl Subcommand {
    fn check(&self) -> Result<(), String> {
        match self {
            Self::Serve(serve) => serve.setup.check(),
            Self::Inspect(inspect) => inspect.setup.check(),
            Self::Worker(worker) => worker.machine.check(),
        }
    }
}

const EXAMPLES: &str = "Examples:
  nilas -t orders=path/to/table -c \"SELECT status, sum(cents) FROM orders GROUP BY 1\"
  nilas --format csv -c \"SELECT * FROM 'events/*.parquet' LIMIT 10\"";

impl Arguments {
    /// Reads the process's arguments, or exits.
    pub(crate) fn read() -> Self {
        let arguments = Self::try_parse().unwrap_or_else(|error| {
            // clap quotes a stray argument, which may be a URL with a password.
            let message = error.to_string();
            let redacted = nilas_store::redact_within(&message);
            if error.use_stderr() && redacted != message {
                eprint!("{redacted}");
                std::process::exit(error.exit_code());
            }
            error.exit()
        });
        if let Err(fault) = arguments.subcommand.as_ref().map_or_else(|| arguments.setup.check(), Subcommand::check) {
            Self::command().error(ErrorKind::ValueValidation, fault).exit();
        }
        let starts_shell = arguments.command.is_none() && arguments.file.is_none() && stdin().is_terminal();
        if arguments.output.is_some() && starts_shell {
            let fault = "--output needs -c, -f or piped statements; in the shell, use COPY";
            Self::command().error(ErrorKind::MissingRequiredArgument, fault).exit();
        }
        arguments
    }
}

fn output_option(text: &str) -> Result<(String, String), Infallible> {
    let (name, value) = text.split_once('=').unwrap_or((text, ""));
    Ok((name.to_owned(), value.to_owned()))
}
