//! The record of what clients sent.

use std::fmt;

use serde_json::Value;

/// One request that reached Rancher's front.
#[derive(Clone, Default)]
pub struct Request {
    pub method: String,
    /// Percent-decoded, without the query.
    pub path: String,
    pub query: String,
    pub content_type: String,
    pub user_agent: String,
    /// Whether it had an `Authorization` header, valid or not.
    pub has_credentials: bool,
    /// The id of the token's owner, if the token was valid.
    pub user: Option<String>,
    pub body: String,
    /// `None` while it is unanswered, and if the reply was lost.
    pub status: Option<u16>,
    /// The length of the reply's body.
    pub reply_bytes: usize,
}

impl Request {
    /// Whether it could change anything: it is neither a `GET` nor a dry run.
    pub fn is_write(&self) -> bool {
        let dry_run = self.query.contains("dryRun=All") && self.method != "PUT";
        !(dry_run || self.method == "GET" || self.method == "HEAD")
    }

    /// Whether it mints a kubeconfig, or makes or revokes the API token of one.
    pub fn is_for_a_kubeconfig(&self) -> bool {
        self.query == "action=generateKubeconfig" || self.path.starts_with("/v3/tokens")
    }

    /// The body, or null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    pub(crate) fn target(&self) -> String {
        match self.query.as_str() {
            "" => self.path.clone(),
            query => format!("{}?{query}", self.path),
        }
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let body: String = self.body.chars().take(400).collect();
        write!(
            formatter,
            "{} {} -> {:?} {body}",
            self.method,
            self.target(),
            self.status
        )
    }
}

/// A place in the request log.
#[derive(Clone, Copy, Debug)]
pub struct Mark(pub(crate) usize);
