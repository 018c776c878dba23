//! Mutual TLS in which each side pins the other's one-use certificate.

use std::sync::Arc;

use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, ServerConfig, SignatureScheme,
};
use tokio_rustls::TlsAcceptor;

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("PLUGIN_CLIENT_CERT is not a PEM certificate: {0}")]
    ClientCertificate(#[from] pem::Error),
    #[error("cannot generate a certificate: {0}")]
    Generate(#[from] rcgen::Error),
    #[error("cannot set up TLS: {0}")]
    Configure(#[from] rustls::Error),
}

pub struct Tls {
    pub acceptor: TlsAcceptor,
    /// What Terraform is told to expect.
    pub certificate: CertificateDer<'static>,
}

impl Tls {
    /// A server with a fresh certificate, for the holder of `client_pem` and nobody else.
    pub fn for_client(client_pem: &[u8]) -> Result<Self, TlsError> {
        // Terraform's key is on P-521, which ring does not offer.
        let crypto = Arc::new(crypto::aws_lc_rs::default_provider());
        let client = PinnedClient {
            certificate: CertificateDer::from_pem_slice(client_pem)?,
            algorithms: crypto.signature_verification_algorithms,
        };
        let server = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
        let certificate = server.cert.der().clone();
        let key = PrivatePkcs8KeyDer::from(server.signing_key.serialize_der());

        let mut config = ServerConfig::builder_with_provider(crypto)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(Arc::new(client))
            .with_single_cert(vec![certificate.clone()], key.into())?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        config.send_tls13_tickets = 0;
        Ok(Self {
            acceptor: Arc::new(config).into(),
            certificate,
        })
    }
}

/// Terraform's certificate is marked as a CA, so the stock verifier refuses it as a client's.
#[derive(Debug)]
struct PinnedClient {
    certificate: CertificateDer<'static>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ClientCertVerifier for PinnedClient {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        presented: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _now: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        if *presented == self.certificate {
            Ok(ClientCertVerified::assertion())
        } else {
            Err(CertificateError::UnknownIssuer.into())
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, Certificate, CertificateParams, IsCa, KeyPair};
    use rustls::sign::{CertifiedKey, SingleCertAndKey};
    use rustls::{ClientConfig, RootCertStore};
    use tokio_rustls::TlsConnector;

    use super::*;

    /// A certificate of the kind that Terraform makes.
    fn one_use_certificate() -> (Certificate, KeyPair) {
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P521_SHA512).unwrap();
        let mut params = CertificateParams::new(["localhost".to_owned()]).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        (params.self_signed(&key).unwrap(), key)
    }

    async fn admits(tls: &Tls, client: Option<(&Certificate, &KeyPair)>) -> bool {
        let crypto = Arc::new(crypto::aws_lc_rs::default_provider());
        let mut roots = RootCertStore::empty();
        roots.add(tls.certificate.clone()).unwrap();
        let config = ClientConfig::builder_with_provider(crypto.clone())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots);
        let config = match client {
            None => config.with_no_client_auth(),
            Some((certificate, key)) => {
                let key = PrivatePkcs8KeyDer::from(key.serialize_der());
                let key = crypto.key_provider.load_private_key(key.into()).unwrap();
                let pair = CertifiedKey::new(vec![certificate.der().clone()], key);
                config.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(pair)))
            }
        };
        let (near, far) = tokio::io::duplex(1 << 16);
        let name = "localhost".try_into().unwrap();
        let connect = TlsConnector::from(Arc::new(config)).connect(name, near);
        tokio::join!(connect, tls.acceptor.accept(far)).1.is_ok()
    }

    #[tokio::test]
    async fn only_the_holder_of_terraforms_certificate_is_admitted() {
        let (certificate, key) = one_use_certificate();
        let (other_certificate, other_key) = one_use_certificate();
        let tls = Tls::for_client(certificate.pem().as_bytes()).unwrap();

        assert!(admits(&tls, Some((&certificate, &key))).await);
        assert!(!admits(&tls, None).await);
        assert!(!admits(&tls, Some((&other_certificate, &other_key))).await);
        assert!(!admits(&tls, Some((&certificate, &other_key))).await);
    }
}
