//! libpq's `sslmode` and its certificate files, on rustls.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use postgres::config::SslMode;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use tokio_postgres_rustls::MakeRustlsConnect;
use x509_cert::der::{Decode, Encode};

use super::conninfo::{Conninfo, in_home};
use crate::input::InputError;

const MODES: [&str; 6] = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];

#[derive(Debug)]
struct Verifier {
    /// With none, the connection is encrypted and the server is taken at its word.
    trusted: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

fn unusable<E: Display>(path: &Path) -> impl Fn(E) -> InputError {
    move |error| InputError::new(format!("cannot use {}: {error}", path.display()))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, InputError> {
    CertificateDer::pem_file_iter(path).and_then(Iterator::collect).map_err(unusable(path))
}

pub(super) fn connector(
    conninfo: &Conninfo,
    is_socket: bool,
) -> Result<(SslMode, MakeRustlsConnect), InputError> {
    let file = |key: &str, usual: &str| {
        conninfo
            .get(key)
            .map(PathBuf::from)
            .or(Some(in_home(".postgresql").join(usual)).filter(|it| it.exists()))
    };
    let trusts_system = conninfo.get("sslrootcert") == Some("system");
    let mode =
        conninfo.get("sslmode").unwrap_or(if trusts_system { "verify-full" } else { "prefer" });
    let asked = match mode {
        _ if !MODES.contains(&mode) => return Err(InputError::unknown("sslmode", mode, MODES)),
        _ if is_socket => SslMode::Disable,
        "disable" => SslMode::Disable,
        "allow" | "prefer" => SslMode::Prefer,
        _ => SslMode::Require,
    };
    let trusted = match file("sslrootcert", "root.crt").filter(|_| asked == SslMode::Require) {
        Some(_) if trusts_system => Some(rustls_native_certs::load_native_certs().certs),
        Some(path) => Some(certificates(&path)?),
        None if asked == SslMode::Require && mode != "require" => {
            return Err(InputError::new(format!("sslmode={mode} needs a root certificate"))
                .help("give its file as sslrootcert, or sslrootcert=system"));
        }
        None => None,
    };
    #[allow(deprecated, reason = "the other provider adds minutes of C to the build")]
    let provider = ring::default_provider();
    let checks_name = mode == "verify-full" || trusts_system;
    let verifier =
        Verifier { trusted, checks_name, algorithms: provider.signature_verification_algorithms };
    let builder = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .expect("ring has the default versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match file("sslcert", "postgresql.crt").filter(|_| asked != SslMode::Disable) {
        Some(own) => {
            let key = file("sslkey", "postgresql.key")
                .ok_or_else(|| InputError::new("sslcert needs sslkey"))?;
            let secret = PrivateKeyDer::from_pem_file(&key).map_err(unusable(&key))?;
            builder.with_client_auth_cert(certificates(&own)?, secret).map_err(unusable(&own))?
        }
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok((asked, MakeRustlsConnect::new(config)))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(trusted) = &self.trusted else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(own)?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        // A self-signed certificate is its own root, which webpki does not allow for.
        if trusted.contains(own) {
            let validity = decoded(own)?.tbs_certificate.validity;
            let [from, until] =
                [validity.not_before, validity.not_after].map(|it| it.to_unix_duration().as_secs());
            (from..=until)
                .contains(&now.as_secs())
                .then_some(())
                .ok_or(CertificateError::Expired)?;
        } else {
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &roots,
                chain,
                now,
                self.algorithms.all,
            )?;
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, own, signature, &self.algorithms)
    }

    /// By the bare key, because PostgreSQL's manual makes certificates of version 1, which webpki refuses.
    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = decoded(own)?.tbs_certificate.subject_public_key_info.to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?.into();
        crypto::verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn decoded(certificate: &CertificateDer<'_>) -> Result<x509_cert::Certificate, CertificateError> {
    x509_cert::Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)
}
