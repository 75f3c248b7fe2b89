//! TLS for PostgreSQL, checking as much as libpq does for each `sslmode`.
//!
//! `verify-full` checks the certificate's issuer and its host name, and `verify-ca` only its issuer. The other modes
//! check the issuer if there is a file of root certificates, and otherwise only encrypt.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::settings::Settings;
use crate::{Error, Result};

pub(super) fn connector(settings: &Settings) -> Result<MakeRustlsConnect> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is the provider that the HTTP client uses")]
    let provider = Arc::new(ring::default_provider());
    let verifier = Verifier {
        roots: roots(settings)?,
        check_name: settings.ssl_mode() == "verify-full",
        algorithms: provider.signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(Error::invalid)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let certificate =
        settings.file("sslcert", ".postgresql/postgresql.crt").filter(|_| settings.ssl_mode() != "disable");
    let Some(certificate) = certificate else { return Ok(MakeRustlsConnect::new(builder.with_no_client_auth())) };
    let key = settings.file("sslkey", ".postgresql/postgresql.key").unwrap_or_else(|| certificate.clone());
    let key = PrivateKeyDer::from_pem_file(&key)
        .map_err(|_| Error::invalid(format!("cannot read an unencrypted private key from '{}'", key.display())))?;
    let config = builder.with_client_auth_cert(certificates(&certificate)?, key);
    Ok(MakeRustlsConnect::new(config.map_err(|error| Error::invalid(error).at("'sslcert' and 'sslkey'"))?))
}

/// The certificates to trust, or `None` if any issuer will do.
fn roots(settings: &Settings) -> Result<Option<Vec<CertificateDer<'static>>>> {
    let file = settings.file("sslrootcert", ".postgresql/root.crt");
    match (settings.ssl_mode(), file.filter(|path| path != Path::new("system"))) {
        ("disable", _) => Ok(None),
        (_, Some(file)) => certificates(&file).map(Some),
        ("verify-full", None) => Ok(Some(rustls_native_certs::load_native_certs().certs)),
        // Anyone can get a certificate from a public issuer, so without the name it would prove nothing.
        ("verify-ca", None) => Err(Error::invalid("sslmode=verify-ca needs a file in 'sslrootcert'")),
        (_, None) => Ok(None),
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let found = found.ok().filter(|certificates| !certificates.is_empty());
    found.ok_or_else(|| Error::invalid(format!("cannot read a certificate from '{}'", path.display())))
}

#[derive(Debug)]
struct Verifier {
    roots: Option<Vec<CertificateDer<'static>>>,
    check_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(certificate)?;
        // A self-signed server is trusted by listing its own certificate.
        if !roots.contains(certificate) {
            let mut store = RootCertStore::empty();
            store.add_parsable_certificates(roots.iter().cloned());
            verify_server_cert_signed_by_trust_anchor(&parsed, &store, intermediates, now, self.algorithms.all)?;
        }
        if self.check_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
