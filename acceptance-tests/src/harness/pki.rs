//! One certificate authority and one loopback certificate, shared by every server of the rig.

use std::sync::{Arc, LazyLock};

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::TlsAcceptor;

pub(crate) static PKI: LazyLock<Pki> =
    LazyLock::new(|| Pki::generate().expect("generate certificates"));

pub(crate) struct Pki {
    pub ca_pem: String,
    pub certificate_pem: String,
    pub key_pem: String,
    /// RSA, as RKE2's is.
    pub service_account_key_pem: String,
    pub acceptor: TlsAcceptor,
    issuer: Issuer<'static, KeyPair>,
}

impl Pki {
    fn generate() -> Result<Self, Box<dyn std::error::Error>> {
        let ca_key = KeyPair::generate()?;
        let mut ca = CertificateParams::default();
        ca.distinguished_name
            .push(DnType::CommonName, "Rancher stand-in CA");
        ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        ca.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let ca_pem = ca.self_signed(&ca_key)?.pem();

        let key = KeyPair::generate()?;
        let mut leaf = CertificateParams::new(["127.0.0.1".to_owned(), "localhost".to_owned()])?;
        leaf.distinguished_name
            .push(DnType::CommonName, "Rancher stand-in");
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let issuer = Issuer::new(ca, ca_key);
        let certificate = leaf.signed_by(&key, &issuer)?;

        let crypto = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder = rustls::ServerConfig::builder_with_provider(crypto)
            .with_safe_default_protocol_versions()?;
        let mut config = builder.with_no_client_auth().with_single_cert(
            vec![certificate.der().clone()],
            PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
        )?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Self {
            ca_pem,
            certificate_pem: certificate.pem(),
            key_pem: key.serialize_pem(),
            service_account_key_pem: KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256)?
                .serialize_pem(),
            acceptor: TlsAcceptor::from(Arc::new(config)),
            issuer,
        })
    }

    /// A client's certificate and key, in PEM, by which Kubernetes knows a user of this group.
    pub fn identity(&self, user: &str, group: &str) -> (String, String) {
        let key = KeyPair::generate().expect("generate a key");
        let mut client = CertificateParams::default();
        let name = &mut client.distinguished_name;
        name.push(DnType::CommonName, user);
        name.push(DnType::OrganizationName, group);
        client.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        let certificate = client.signed_by(&key, &self.issuer);
        let certificate = certificate.expect("sign a certificate");
        (certificate.pem(), key.serialize_pem())
    }

    /// A client that trusts this authority alone, and ignores proxies and redirects.
    pub fn client(&self) -> reqwest::Client {
        let ca = reqwest::Certificate::from_pem(self.ca_pem.as_bytes()).expect("parse the CA");
        reqwest::Client::builder()
            .tls_certs_only([ca])
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .expect("build an HTTP client")
    }
}
