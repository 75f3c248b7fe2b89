//! The addresses, secrets and certificates with which processes reach each other.
//!
//! A secret comes from a file or the environment, never from a flag, which any user of the machine could read.

use std::env::VarError;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use nilas::Options;
use nilas_cluster::Access;
use nilas_server::{Secret, Tls};

use crate::failure::Failure;

#[derive(clap::Args)]
pub(crate) struct TlsFiles {
    /// Use TLS, with the certificate chain in this PEM file
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// The PEM file with that certificate's private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

impl TlsFiles {
    pub(crate) fn read(&self) -> Result<Option<Tls>, Failure> {
        let (Some(chain), Some(key)) = (&self.tls_cert, &self.tls_key) else { return Ok(None) };
        Ok(Some(Tls { certificate: read(chain)?.into(), key: read(key)?.into() }))
    }
}

#[derive(clap::Args)]
pub(crate) struct Workers {
    /// Run large queries on these workers, each HOST:PORT, or https://HOST:PORT for TLS
    #[arg(long, value_name = "ADDRESSES", value_delimiter = ',')]
    workers: Vec<String>,

    /// A file with the token that the workers demand [default: the variable NILAS_WORKER_TOKEN]
    #[arg(long, value_name = "FILE", requires = "workers")]
    worker_token_file: Option<PathBuf>,

    /// A PEM file with the authorities that vouch for the workers' certificates [default: the system's]
    #[arg(long, value_name = "FILE", requires = "workers")]
    worker_ca: Option<PathBuf>,
}

impl Workers {
    pub(crate) fn added_to(&self, options: Options) -> Result<Options, Failure> {
        if self.workers.is_empty() {
            return Ok(options);
        }
        let Access { token, authorities } = access(self.worker_token_file.as_deref(), self.worker_ca.as_deref())?;
        let options = token.into_iter().fold(options.workers(&self.workers), Options::worker_token);
        Ok(authorities.into_iter().fold(options, Options::worker_ca))
    }
}

/// What to show to workers and to expect of them, from these files or the environment.
pub(crate) fn access(token_file: Option<&Path>, authorities: Option<&Path>) -> Result<Access, Failure> {
    let token = secret(token_file, "NILAS_WORKER_TOKEN")?.map(|token| token.reveal());
    Ok(Access { token, authorities: authorities.map(read).transpose()?.map(Into::into) })
}

fn read(file: &Path) -> Result<String, Failure> {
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
