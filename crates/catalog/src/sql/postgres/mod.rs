//! A catalog's database on a PostgreSQL server.
//!
//! One connection is made on first use and shared. When it is lost, the next query makes another. Statements are
//! unnamed and take one round trip, so they also work through a connection pooler.

mod settings;
mod tls;

use std::sync::Arc;
use std::time::Duration;

use nilas_store::block_on;
use parking_lot::Mutex;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::{Severity, SqlState};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use self::settings::Settings;
use super::{Database, Failure, Row};
use crate::error::with_causes;
use crate::{Error, ErrorKind, Properties, Result};

/// For connecting and logging in, unless `connect_timeout` is given.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Statements touch a few rows, so one that takes this long waits for a lock or for a server that is gone.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Postgres {
    settings: Settings,
    client: Mutex<Option<Arc<Client>>>,
}

impl Postgres {
    /// `address` follows `postgresql:`.
    pub(super) fn new(address: &str, jdbc: bool, properties: &Properties) -> Result<Self> {
        Ok(Self { settings: Settings::parse(address, jdbc, properties)?, client: Mutex::new(None) })
    }

    fn client(&self) -> Result<Arc<Client>> {
        let mut shared = self.client.lock();
        if let Some(client) = shared.as_ref().filter(|client| !client.is_closed()) {
            return Ok(client.clone());
        }
        let settings = self.settings.with_environment();
        let (config, tls) = (settings.config()?, tls::connector(&settings)?);
        let patience = config.get_connect_timeout().map_or(CONNECT_TIMEOUT, |each| {
            each.saturating_mul(u32::try_from(config.get_hosts().len()).unwrap_or(1).max(1))
        });
        let failure = match block_on(async move { tokio::time::timeout(patience, connect(config, tls)).await }) {
            Ok(Ok(client)) => return Ok(shared.insert(Arc::new(client)).clone()),
            Ok(Err(error)) => describe(&error),
            Err(_) => Error::unavailable(format!("no answer within {} s", patience.as_secs())),
        };
        Err(failure.at(format_args!("cannot connect to PostgreSQL at {}", settings.server())))
    }

    /// Waits for `statement`, and gives up the connection if it leaves that in doubt.
    fn run<T: Send + 'static>(
        &self,
        statement: impl Future<Output = Result<T, tokio_postgres::Error>> + Send + 'static,
    ) -> Result<T, Failure> {
        let cause = match block_on(async move { tokio::time::timeout(STATEMENT_TIMEOUT, statement).await }) {
            Ok(Ok(done)) => return Ok(done),
            Ok(Err(error)) if error.as_db_error().is_some_and(|e| e.parsed_severity() == Some(Severity::Error)) => {
                return Err(rejection(&error));
            }
            Ok(Err(error)) => describe(&error).to_string(),
            Err(_) => format!("no answer within {} s", STATEMENT_TIMEOUT.as_secs()),
        };
        *self.client.lock() = None;
        Err(Failure::Unknown(Error::unavailable(format!("lost the connection to PostgreSQL: {cause}"))))
    }

    fn rows(&self, sql: &'static str, parameters: &[&str]) -> Result<Vec<tokio_postgres::Row>, Failure> {
        let (client, values) = (self.client().map_err(Failure::Refused)?, owned(parameters));
        self.run(async move {
            let typed = typed(&values);
            client.query_typed(sql, &typed).await
        })
    }
}

impl Database for Postgres {
    fn query(&self, sql: &'static str, parameters: &[&str]) -> Result<Vec<Row>> {
        // PostgreSQL cannot store this character, so no row has it.
        if parameters.iter().any(|value| value.contains('\0')) {
            return Ok(Vec::new());
        }
        let outcome = match self.rows(sql, parameters) {
            Err(Failure::Unknown(_)) => self.rows(sql, parameters),
            outcome => outcome,
        };
        match outcome {
            Ok(rows) => Ok(rows.iter().map(texts).collect()),
            Err(Failure::NoTable(_)) => Ok(Vec::new()),
            Err(Failure::Unknown(error)) => Err(error),
            Err(failure) => Err(failure.into()),
        }
    }

    fn execute(&self, sql: &str, parameters: &[&str]) -> Result<u64, Failure> {
        let (client, sql, values) = (self.client().map_err(Failure::Refused)?, sql.to_owned(), owned(parameters));
        self.run(async move {
            let typed = typed(&values);
            client.execute_typed(&sql, &typed).await
        })
    }
}

fn owned(parameters: &[&str]) -> Vec<String> {
    parameters.iter().map(|&value| value.to_owned()).collect()
}

fn typed(values: &[String]) -> Vec<(&(dyn ToSql + Sync), Type)> {
    values.iter().map(|value| (value as &(dyn ToSql + Sync), Type::VARCHAR)).collect()
}

fn rejection(error: &tokio_postgres::Error) -> Failure {
    let collisions = [
        SqlState::UNIQUE_VIOLATION,
        SqlState::DUPLICATE_TABLE,
        SqlState::DUPLICATE_OBJECT,
        SqlState::T_R_SERIALIZATION_FAILURE,
    ];
    match error.code() {
        Some(code) if *code == SqlState::UNDEFINED_TABLE => Failure::NoTable(describe(error)),
        Some(code) if *code == SqlState::UNDEFINED_COLUMN => Failure::NoColumn(describe(error)),
        Some(code) if collisions.contains(code) => Failure::Collision(describe(error)),
        _ => Failure::Refused(describe(error)),
    }
}

async fn connect(mut config: Config, tls: MakeRustlsConnect) -> Result<Client, tokio_postgres::Error> {
    let (client, connection) = match config.connect(tls.clone()).await {
        // As libpq does, `prefer` goes without TLS where the handshake fails or the server's rules forbid it.
        Err(error) if config.get_ssl_mode() == SslMode::Prefer && may_be_due_to_tls(&error) => {
            config.ssl_mode(SslMode::Disable).connect(tls).await.map_err(|_| error)?
        }
        connected => connected?,
    };
    // This ends when the client is dropped. Its errors reach the client as a closed connection.
    tokio::spawn(connection);
    Ok(client)
}

fn may_be_due_to_tls(error: &tokio_postgres::Error) -> bool {
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref::<std::io::Error>()?.get_ref());
    cause.is_some_and(|cause| cause.is::<rustls::Error>())
        || error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
}

fn describe(error: &tokio_postgres::Error) -> Error {
    match error.as_db_error() {
        Some(error) => {
            // Class 28 holds the failures to log in.
            let is_denied = error.code().code().starts_with("28") || *error.code() == SqlState::INSUFFICIENT_PRIVILEGE;
            Error::new(if is_denied { ErrorKind::Denied } else { ErrorKind::Refused }, error.message())
        }
        None => Error::unavailable(with_causes(error)),
    }
}

fn texts(row: &tokio_postgres::Row) -> Row {
    let columns = row.columns().iter().enumerate();
    columns.filter_map(|(index, column)| Some((column.name().to_lowercase(), row.try_get(index).ok()?))).collect()
}
