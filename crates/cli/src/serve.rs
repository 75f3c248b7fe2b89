//! `nilas serve`: its flags, its secrets and its signals.
//!
//! A secret comes from a file or the environment, never from a flag, which any user of the machine could read.

use std::env::VarError;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use nilas_server::{Config, Credentials, Limits, Secret, Tls};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::failure::Failure;
use crate::setup::{Setup, size};

/// Above any useful number of clients, queries or statements.
const MAX_COUNT: u64 = 1_000_000;

/// A year, which stands in for no limit.
const MAX_SECONDS: f64 = 365.0 * 86_400.0;

#[derive(clap::Args)]
pub(crate) struct Serve {
    #[command(flatten)]
    pub(crate) setup: Setup,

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

    /// Use TLS, with the certificate chain in this PEM file
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// The PEM file with that certificate's private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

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
        let options = self.setup.options().configured_catalogs(self.configured_catalogs);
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
        let tls = match (&self.tls_cert, &self.tls_key) {
            (Some(certificate), Some(key)) => {
                Some(Tls { certificate: read(certificate)?.into(), key: read(key)?.into() })
            }
            _ => None,
        };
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

/// The signals that ask the process to end.
pub(crate) struct Ends(Signal, Signal);

impl Ends {
    pub(crate) fn new() -> std::io::Result<Self> {
        Ok(Self(signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?))
    }

    pub(crate) async fn next(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }
}

pub(crate) fn read(file: &Path) -> Result<String, Failure> {
    std::fs::read_to_string(file)
        .map_err(|error| Failure::message(format_args!("cannot read {}: {error}", file.display())))
}

/// An empty secret is an error: taken for none, it would open the server to everyone.
pub(crate) fn secret(file: Option<&Path>, variable: &str) -> Result<Option<Secret>, Failure> {
    let (text, source) = match (file, std::env::var(variable)) {
        (Some(file), _) => (read(file)?, file.display().to_string()),
        (None, Ok(text)) => (text, variable.to_owned()),
        (None, Err(VarError::NotPresent)) => return Ok(None),
        (None, Err(VarError::NotUnicode(_))) => return Err(Failure::message(format_args!("{variable} is not UTF-8"))),
    };
    Secret::new(&text).map(Some).ok_or_else(|| Failure::message(format_args!("{source} is empty")))
}

/// No name is looked up, so what is checked for being loopback is what is listened on.
pub(crate) fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let local = text.strip_prefix("localhost:").and_then(|port| Some((Ipv4Addr::LOCALHOST, port.parse().ok()?).into()));
    local.or_else(|| text.parse().ok()).ok_or("expected an address and a port, such as 127.0.0.1:32010 or [::1]:32010")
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
