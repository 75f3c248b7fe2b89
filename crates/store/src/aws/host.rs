//! What the sources of AWS credentials need of the machine: files, variables, HTTP, commands and hashes.

use std::process::Stdio;
use std::time::Duration;

use bytes::Bytes;
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{CommandExecute, CommandOutput, Context, Error, HttpSend, OsEnv, Result};
use reqsign_file_read_tokio::TokioFileRead;
use ring::{digest, hmac};

use crate::error::root_cause;

/// Outside AWS nothing answers at the instance's address, and every anonymous reader waits this long to learn it.
const INSTANCE_CONNECT_TIMEOUT: Duration = Duration::from_secs(1);

const TIMEOUT: Duration = Duration::from_secs(15);

/// A credential process may wait for its user to sign in.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(300);

pub(super) fn context() -> Context {
    let context = Context::new().with_file_read(TokioFileRead).with_env(OsEnv);
    context.with_http_send(Host).with_command_execute(Host).with_crypto(Host)
}

#[derive(Debug)]
struct Host;

impl HttpSend for Host {
    async fn http_send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>> {
        let failed = |error: reqwest::Error| Error::unexpected(root_cause(&error.without_url()));
        let mut client = reqwest::Client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none());
        // Only the services of the instance and the container speak plain HTTP, and no proxy can reach those.
        if request.uri().scheme_str() == Some("http") {
            client = client.no_proxy().tls_built_in_root_certs(false).connect_timeout(INSTANCE_CONNECT_TIMEOUT);
        }
        let sent = client.build().map_err(failed)?.execute(request.try_into().map_err(failed)?);
        let answer = sent.await.map_err(failed)?;
        let mut response = http::Response::new(Bytes::new());
        (*response.status_mut(), *response.headers_mut()) = (answer.status(), answer.headers().clone());
        *response.body_mut() = answer.bytes().await.map_err(failed)?;
        Ok(response)
    }
}

impl CommandExecute for Host {
    async fn command_execute<'a>(&'a self, program: &'a str, args: &'a [&'a str]) -> Result<CommandOutput> {
        let mut command = tokio::process::Command::new(program);
        let running = command.args(args).stdin(Stdio::null()).kill_on_drop(true).output();
        let ended = tokio::time::timeout(COMMAND_TIMEOUT, running).await.unwrap_or_else(|late| Err(late.into()));
        let output = ended.map_err(|why| Error::unexpected(format!("cannot run {program}: {why}")))?;
        Ok(CommandOutput { status: output.status.code().unwrap_or(-1), stdout: output.stdout, stderr: output.stderr })
    }
}

impl CryptoProvider for Host {
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        sized(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        sized(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> Result<[u8; 20]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }
}

fn sized<const N: usize>(hash: impl AsRef<[u8]>) -> Result<[u8; N]> {
    hash.as_ref().try_into().map_err(|_| Error::unexpected("a hash has the wrong length"))
}
