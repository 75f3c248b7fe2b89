//! `nilas serve`: its flags, and its run until a signal ends it.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use nilas_server::{Config, Credentials, Limits};

use crate::failure::Failure;
use crate::network::{TlsFiles, Workers, address, secret};
use crate::setup::{Setup, size};
use crate::signals::Ends;

/// Above any useful number of clients, queries or statements.
const MAX_COUNT: u64 = 1_000_000;

/// A year, which stands in for no limit.
const MAX_SECONDS: f64 = 365.0 * 86_400.0;

#[derive(clap::Args)]
pub(crate) struct Serve {
    #[command(flatten)]
    pub(crate) setup: Setup,

    #[command(flatten)]
    pub(crate) workers: Workers,

    /// Also serve every catalog in .pyiceberg.yaml and the variables PYICEBERG_CATALOG__*
    #[arg(long)]
    configured_catalogs: bool,

    /// Let clients create, change and drop tables, those of catalogs too
    #[arg(long)]
    writable: bool,

    /// Where to listen. Port 0 takes a free one. Any address but loopback needs a token or a password
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:32010", value_parser = address)]
    listen: SocketAddr,

    /// A file with the token that clients must send [default: the variable NILAS_TOKEN]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,

    /// A file with the password that clients must log in with [default: the variable NILAS_PASSWORD]
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,

    #[command(flatten)]
    tls: TlsFiles,

    /// How many statements run at once
    #[arg(long, value_name = "N", default_value = "16", value_parser = count_from(1))]
    max_queries: usize,

    /// How many more may wait for their turn
    #[arg(long, value_name = "N", default_value = "128", value_parser = count_from(0))]
    max_queued: usize,

    /// The time from a statement's arrival to its last row, such as 30s, 10m or 2h
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = time)]
    query_timeout: Duration,

    /// How many clients may be connected
    #[arg(long, value_name = "N", default_value = "256", value_parser = count_from(1))]
    max_clients: usize,

    /// How long a client that makes no call keeps its session
    #[arg(long, value_name = "TIME", default_value = "8h", value_parser = time)]
    idle_timeout: Duration,

    /// How many prepared statements a client may have open
    #[arg(long, value_name = "N", default_value = "256", value_parser = count_from(1))]
    max_statements: usize,

    /// The largest message from a client, and the most parameters of a statement
    #[arg(long, value_name = "SIZE", default_value = "4M", value_parser = size)]
    max_message_size: usize,

    /// How long running statements may go on after SIGTERM
    #[arg(long, value_name = "TIME", default_value = "25s", value_parser = time)]
    drain_timeout: Duration,
}

impl Serve {
    pub(crate) fn run(&self) -> Result<(), Failure> {
        let config = self.config()?;
        // Before any table is opened, which can take long.
        let hint = "give --token-file or --password-file, or set NILAS_TOKEN or NILAS_PASSWORD";
        config.check().map_err(|refusal| Failure::message(format_args!("{refusal}: {hint}")))?;
        let options = self.workers.added_to(self.setup.options().configured_catalogs(self.configured_catalogs))?;
        self.setup.with_session(options, |session, workers| {
            let cannot_start = |error| Failure::message(format_args!("cannot start: {error}"));
            let network = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_start)?;
            network.block_on(async {
                let (mut first, mut second) = (Ends::new().map_err(cannot_start)?, Ends::new().map_err(cannot_start)?);
                let twice = async {
                    second.next().await;
                    second.next().await;
                };
                tokio::select! {
                    result = nilas_server::serve(session, workers.handle().clone(), config, first.next()) => {
                        result.map_err(Failure::message)
                    }
                    () = twice => Err(Failure::message("stopped before the running statements had ended")),
                }
            })
        })
    }

    fn config(&self) -> Result<Config, Failure> {
        let tls = self.tls.read()?;
        let credentials = Credentials {
            token: secret(self.token_file.as_deref(), "NILAS_TOKEN")?,
            password: secret(self.password_file.as_deref(), "NILAS_PASSWORD")?,
        };
        let limits = Limits {
            queries: self.max_queries,
            queued: self.max_queued,
            query_timeout: self.query_timeout,
            clients: self.max_clients,
            idle_timeout: self.idle_timeout,
            statements: self.max_statements,
            message_bytes: self.max_message_size,
            drain_timeout: self.drain_timeout,
        };
        Ok(Config { listen: self.listen, credentials, tls, writable: self.writable, limits })
    }
}

fn count_from(least: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(least..=MAX_COUNT)
}

/// Seconds, or a number with ms, s, m or h.
fn time(text: &str) -> Result<Duration, &'static str> {
    const EXPECTED: &str = "expected a time above zero and up to a year, such as 500ms, 30s, 10m or 2h";
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = match &text[number.len()..] {
        "ms" => 0.001,
        "" | "s" => 1.0,
        "m" => 60.0,
        "h" => 3600.0,
        _ => return Err(EXPECTED),
    };
    let seconds = number.parse::<f64>().map_err(|_| EXPECTED)? * unit;
    if seconds > 0.0 && seconds <= MAX_SECONDS { Ok(Duration::from_secs_f64(seconds)) } else { Err(EXPECTED) }
}
