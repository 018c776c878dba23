//! The way to AWS, and what its failures mean.

use std::time::Duration;

use aws_sdk_autoscaling::config::http::HttpResponse;
use aws_sdk_autoscaling::error::{ProvideErrorMetadata, SdkError};
use aws_smithy_http_client::Connector;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore};
use aws_smithy_runtime_api::client::http::SharedHttpConnector;
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::kube::{Error, redact};

/// For one call with the SDK's own retries.
pub const PER_CALL: Duration = Duration::from_secs(30);
/// Refusals that pass by themselves.
const RETRYABLE: [&str; 2] = ["ResourceContention", "ScalingActivityInProgress"];
const THROTTLING: [&str; 2] = ["Throttling", "RequestLimitExceeded"];

/// Trusts the system's authorities, and those in the file `bundle`.
pub fn connector(bundle: Option<&str>) -> Result<SharedHttpConnector, Error> {
    let mut trusted = TrustStore::default();
    if let Some(path) = bundle {
        trusted.add_pem_certificate(read_bundle(path)?);
    }
    let tls = TlsContext::builder().with_trust_store(trusted).build();
    let connector = Connector::builder()
        .tls_provider(Provider::Rustls(CryptoMode::AwsLc))
        .tls_context(tls.map_err(|error| Error::Misconfigured(error.to_string()))?)
        .proxy_config(ProxyConfig::from_env());
    Ok(SharedHttpConnector::new(connector.build()))
}

/// The SDK panics on a certificate that it cannot parse.
fn read_bundle(path: &str) -> Result<Vec<u8>, Error> {
    let unusable = |cause: &str| {
        Error::Misconfigured(format!(
            "the file {path} in AWS_CA_BUNDLE or ca_bundle {cause}; name a file of PEM certificates"
        ))
    };
    let pem =
        std::fs::read(path).map_err(|error| unusable(&format!("cannot be read ({error})")))?;
    let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem);
    let mut store = RootCertStore::empty();
    let is_valid =
        CertificateDer::pem_slice_iter(pem).all(|one| one.is_ok_and(|one| store.add(one).is_ok()));
    match is_valid && !store.is_empty() {
        true => Ok(pem.to_vec()),
        false => Err(unusable("is empty or holds something else")),
    }
}

pub fn failure<E: ProvideErrorMetadata + std::error::Error + 'static>(
    error: &SdkError<E, HttpResponse>,
) -> Error {
    match error.raw_response() {
        Some(reply) => refusal(reply.status().as_u16(), error.code(), error.message()),
        None => unreachable(error),
    }
}

pub fn refusal(status: u16, code: Option<&str>, said: Option<&str>) -> Error {
    let Some(code) = code else {
        let message = format!("AWS gave an unreadable answer, with status {status}");
        return Error::Unreachable(message);
    };
    let message = format!("AWS answered {code}: {}", redact(said.unwrap_or_default()));
    match status >= 500 || RETRYABLE.contains(&code) {
        _ if THROTTLING.contains(&code) => Error::Throttled(message),
        true => Error::Unreachable(message),
        false => Error::Misconfigured(message),
    }
}

pub fn unreachable(error: &dyn std::error::Error) -> Error {
    let causes = causes(error);
    let advice = match causes.contains("UnknownIssuer") {
        true => "; behind a proxy that inspects TLS, name its authority's file in AWS_CA_BUNDLE",
        false => "",
    };
    Error::Unreachable(format!("the request to AWS failed: {causes}{advice}"))
}

/// It ends before anything that a credential process has printed.
pub fn causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source());
    let mut causes = Vec::from_iter(causes.map(ToString::to_string)).join(": ");
    for quotation in [". Stderr:", " response: "] {
        causes.truncate(causes.find(quotation).unwrap_or(causes.len()));
    }
    redact(&causes)
}
