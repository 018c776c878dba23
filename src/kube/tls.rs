//! Which server certificates to believe.

use std::sync::Arc;

use reqwest::ClientBuilder;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};

use super::Error;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trust {
    System,
    /// These PEM certificates and no others.
    Only(String),
    Anyone,
}

impl Trust {
    pub(super) fn apply(&self, builder: ClientBuilder) -> Result<ClientBuilder, Error> {
        Ok(match self {
            Self::System => builder,
            Self::Anyone => builder.tls_danger_accept_invalid_certs(true),
            Self::Only(pem) => {
                builder.tls_backend_preconfigured(trusting(pem).ok_or_else(|| {
                    Error::Misconfigured(
                        "ca_certs (RANCHER_CA_CERTS) holds no readable certificate; give the PEM \
                         text itself, not a file name"
                            .into(),
                    )
                })?)
            }
        })
    }
}

fn certificates(pem: &str) -> Vec<CertificateDer<'static>> {
    // Files that were joined leave a byte order mark, or no newline, before the next certificate.
    let pem = pem.replace("-----BEGIN", "\n-----BEGIN");
    let lines: Vec<_> = pem.lines().map(str::trim).collect();
    CertificateDer::pem_slice_iter(lines.join("\n").as_bytes())
        .filter_map(Result::ok)
        .collect()
}

fn trusting(pem: &str) -> Option<ClientConfig> {
    let verifier = ChainOrExact::new(certificates(pem))?;
    let config = ClientConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()
        .ok()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    Some(config)
}

/// Ordinary verification, plus a server that presents one of the given certificates itself.
/// Go accepts such a self-signed CA as a server certificate, so upstream's users have them.
#[derive(Debug)]
struct ChainOrExact {
    chains: Arc<WebPkiServerVerifier>,
    given: Vec<CertificateDer<'static>>,
}

impl ChainOrExact {
    fn new(given: Vec<CertificateDer<'static>>) -> Option<Self> {
        let (mut roots, crypto) = (RootCertStore::empty(), default_provider());
        roots.add_parsable_certificates(given.iter().cloned());
        let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), crypto.into());
        let chains = chains.build().ok()?;
        Some(Self { chains, given })
    }
}

impl ServerCertVerifier for ChainOrExact {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self
            .chains
            .verify_server_cert(leaf, intermediates, name, ocsp, now)
        {
            // The dates are checked before either of these errors can arise; the name is not.
            Err(rustls::Error::InvalidCertificate(
                CertificateError::Other(_) | CertificateError::UnknownIssuer,
            )) if self.given.contains(leaf) => {
                rustls::client::verify_server_name(&ParsedCertificate::try_from(leaf)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            result => result,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains
            .verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains
            .verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};

    use super::*;

    fn self_signed(last_year: i32) -> CertificateDer<'static> {
        let mut params = CertificateParams::new(["rancher.test".to_owned()]).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.not_after = rcgen::date_time_ymd(last_year, 1, 1);
        let key = KeyPair::generate().unwrap();
        params.self_signed(&key).unwrap().der().clone()
    }

    fn accepts(given: &CertificateDer<'static>, leaf: &CertificateDer<'_>, host: &str) -> bool {
        let verifier = ChainOrExact::new(vec![given.clone()]).unwrap();
        let name = host.try_into().unwrap();
        let verified = verifier.verify_server_cert(leaf, &[], &name, &[], UnixTime::now());
        verified.is_ok()
    }

    #[test]
    fn every_certificate_of_joined_files_is_read() {
        let pem = || rcgen::generate_simple_self_signed([]).unwrap().cert.pem();
        let (a, b) = (pem(), pem());
        for bundle in [
            format!("{a}{b}"),
            format!("\u{feff}{a}\u{feff}{b}"),
            format!("{}{b}", a.trim_end()),
        ] {
            assert_eq!(certificates(&bundle).len(), 2, "{bundle}");
        }
    }

    #[test]
    fn a_self_signed_server_needs_the_same_certificate_the_right_name_and_valid_dates() {
        let (current, expired) = (self_signed(2999), self_signed(2001));
        assert!(accepts(&current, &current, "rancher.test"));
        assert!(!accepts(&current, &current, "other.test"));
        assert!(!accepts(&current, &self_signed(2999), "rancher.test"));
        assert!(!accepts(&expired, &expired, "rancher.test"));
    }
}
