//! The one connection pool, and one request over it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{Method, RequestBuilder, Url, redirect};
use serde_json::Value as Json;

use super::reply::explained;
use super::{Deadline, Error, Request, Trust};

/// An address that has never answered is more likely wrong than down.
const FIRST_CONTACT: Duration = Duration::from_secs(4);
const SHORTEST_ATTEMPT: Duration = Duration::from_secs(2);
const LONGEST_ATTEMPT: Duration = Duration::from_secs(60);
const LARGEST_REPLY: usize = 256 << 20;
const USER_AGENT: &str = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));

/// Where Rancher is and how to talk to it. Not `Debug`, since it holds the token.
pub struct Endpoint {
    pub url: Url,
    pub token: String,
    pub trust: Trust,
    /// How long to keep retrying through an outage.
    pub patience: Duration,
}

pub struct Client {
    http: reqwest::Client,
    pub url: Url,
    /// The secret half of the token, kept to scrub it from replies that echo it.
    secret: String,
    /// Whether the API key was made through `ext.cattle.io`, and not through `/v3`.
    pub has_ext_key: bool,
    pub patience: Duration,
    has_answered: AtomicBool,
}

impl Client {
    pub fn new(endpoint: Endpoint) -> Result<Self, Error> {
        let mut bearer =
            HeaderValue::from_str(&format!("Bearer {}", endpoint.token)).map_err(|_| {
                Error::Misconfigured(
                    "token_key (RANCHER_TOKEN_KEY) holds a character that no token has".into(),
                )
            })?;
        bearer.set_sensitive(true);
        let json = HeaderValue::from_static("application/json");
        let headers = HeaderMap::from_iter([(AUTHORIZATION, bearer), (ACCEPT, json)]);
        // With HTTP/1.1 a timeout closes its connection; with HTTP/2 retries would share a dead
        // one.
        let builder = reqwest::Client::builder()
            .http1_only()
            .redirect(redirect::Policy::none())
            .user_agent(USER_AGENT)
            .default_headers(headers)
            .connect_timeout(Duration::from_secs(10));
        let http = endpoint.trust.apply(builder)?.build().map_err(|error| {
            Error::Misconfigured(format!(
                "TLS cannot be set up ({}); set ca_certs",
                root_cause(&error)
            ))
        })?;
        Ok(Self {
            http,
            url: endpoint.url,
            secret: secret_half(&endpoint.token).to_owned(),
            has_ext_key: endpoint.token.starts_with("ext/"),
            patience: endpoint.patience,
            has_answered: AtomicBool::new(false),
        })
    }

    /// The body of a reply that is a success.
    pub(super) fn exchange<'a>(
        &'a self,
        request: &'a Request,
        deadline: &'a Deadline,
    ) -> BoxFuture<'a, Result<Vec<u8>, Error>> {
        Box::pin(async move {
            let limit = (self.patience / 4)
                .min(deadline.remaining())
                .clamp(SHORTEST_ATTEMPT, LONGEST_ATTEMPT);
            let mut builder = self
                .http
                .request(request.method.clone(), request.url(&self.url)?)
                .timeout(limit);
            if let Some(token) = &request.token {
                builder = builder.bearer_auth(token);
            }
            if let Some(media_type) = request.accepted {
                builder = builder.header(ACCEPT, media_type);
            }
            if let Some((content_type, body)) = &request.body {
                builder = builder
                    .header(CONTENT_TYPE, *content_type)
                    .body(body.clone());
            }
            deadline
                .unless_interrupted(self.fetch(request, builder))
                .await?
        })
    }

    pub(super) fn patience_for(&self, error: &Error) -> Duration {
        match error {
            Error::Unreachable(_) if !self.has_answered.load(Ordering::Relaxed) => {
                FIRST_CONTACT.min(self.patience)
            }
            _ => self.patience,
        }
    }

    async fn fetch(&self, request: &Request, builder: RequestBuilder) -> Result<Vec<u8>, Error> {
        let failed = |error| self.transport_error(request, &error);
        let mut response = builder.send().await.map_err(failed)?;
        let status = response.status();
        log::debug!("{request}: {status}");
        let retry_after = response
            .headers()
            .get(RETRY_AFTER)
            .and_then(|value| parse_retry_after(value.to_str().ok()?));
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > LARGEST_REPLY {
                return Err(Error::transient(format!(
                    "{request} answered with more than 256 MiB"
                )));
            }
        }
        if status.is_success() {
            return Ok(bytes);
        }
        let body = explained(request, status, self.object_in(&bytes), &bytes);
        let body = self.without_secret(request, body);
        Err(Error::from_reply(request, status, retry_after, &body))
    }

    fn object_in(&self, bytes: &[u8]) -> Option<Json> {
        let body = serde_json::from_slice(bytes).ok().filter(Json::is_object)?;
        self.has_answered.store(true, Ordering::Relaxed);
        Some(body)
    }

    pub(super) fn json(&self, request: &Request, bytes: &[u8]) -> Result<Json, Error> {
        match self.object_in(bytes) {
            Some(body) => Ok(body),
            None if bytes.is_empty() && request.method == Method::DELETE => Ok(Json::Null),
            None => {
                let message = format!(
                    "{request} did not answer with JSON; check that api_url (RANCHER_URL) is \
                     Rancher's address"
                );
                Err(if request.method == Method::GET {
                    Error::Unreachable(message)
                } else {
                    request.in_doubt(message)
                })
            }
        }
    }

    fn without_secret(&self, request: &Request, mut body: Json) -> Json {
        let own = request.token.as_deref().map(secret_half);
        if let Some(Json::String(message)) = body.get_mut("message") {
            let secrets = own.into_iter().chain([self.secret.as_str()]);
            for secret in secrets.filter(|secret| secret.len() >= 8) {
                *message = message.replace(secret, "(hidden)");
            }
        }
        body
    }

    fn transport_error(&self, request: &Request, error: &reqwest::Error) -> Error {
        let (base, cause) = (self.url.as_str().trim_end_matches('/'), root_cause(error));
        if cause.contains("invalid peer certificate") {
            Error::Misconfigured(format!(
                "the certificate of {base} is not trusted ({cause}); set ca_certs \
                 (RANCHER_CA_CERTS) to the CA that signed it"
            ))
        } else if error.is_connect() {
            Error::Unreachable(format!(
                "there is no connection to {base} ({cause}); check api_url (RANCHER_URL) and the \
                 proxy variables"
            ))
        } else if error.is_timeout() {
            request.in_doubt(format!("{request} timed out with no answer"))
        } else {
            request.in_doubt(format!("{request} lost its connection ({cause})"))
        }
    }
}

fn secret_half(token: &str) -> &str {
    token.rsplit(':').next().unwrap_or_default()
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.last().map(ToString::to_string).unwrap_or_default()
}

/// The header holds either seconds or a date.
fn parse_retry_after(value: &str) -> Option<Duration> {
    if let Ok(seconds) = value.trim().parse() {
        return Some(Duration::from_secs(seconds));
    }
    let at = DateTimeParser::new().parse_timestamp(value).ok()?;
    at.duration_since(jiff::Timestamp::now()).try_into().ok()
}
