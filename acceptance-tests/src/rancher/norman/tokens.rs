//! `/v3/tokens`, where users see and revoke their own API tokens, and those of `ext.cattle.io`.
//!
//! Follows `pkg/auth/tokens/manager.go` and `pkg/ext/stores/tokens`.

use serde_json::{Value, json};

use super::{Norman, not_found};
use crate::harness::lock;
use crate::rancher::State;
use crate::rancher::accounts::Token;
use crate::rancher::http::{Call, Outcome, Reply};
use crate::rancher::json::rfc3339;
use crate::rancher::profile::Behaviour;

/// What a key from `ext.cattle.io` starts with.
const EXT: &str = "ext/";

pub(in crate::rancher) fn handle_ext(
    state: &State,
    call: &Call,
    user: &str,
    segments: &[&str],
) -> Outcome {
    let mut accounts = lock(&state.accounts);
    match (call.method.as_str(), segments) {
        ("POST", []) => {
            let seconds = lifetime(state, &call.json()["spec"]["ttl"]);
            let token = accounts.mint(&format!("{EXT}token-"), user, None, seconds);
            let name = token.name.trim_start_matches(EXT);
            let object = json!({"kind": "Token", "metadata": {"name": name}, "status": {"value": token.secret}});
            Ok(Reply::object(201, &object))
        }
        ("DELETE", [name]) => {
            let name = format!("{EXT}{name}");
            if accounts
                .tokens
                .get(&name)
                .is_none_or(|token| token.user != user)
            {
                return Err(Reply::kubernetes_error(404, "the token was not found"));
            }
            accounts.tokens.remove(&name);
            Ok(Reply::object(
                200,
                &json!({"kind": "Status", "status": "Success"}),
            ))
        }
        _ => Err(Reply::kubernetes_error(
            405,
            "the stand-in only creates and deletes these",
        )),
    }
}

/// In seconds, from the milliseconds asked for. Zero asks for as long as is allowed.
fn lifetime(state: &State, asked: &Value) -> i64 {
    let longest = state.setting("auth-token-max-ttl-minutes");
    let longest = longest
        .and_then(|minutes| minutes.parse::<i64>().ok())
        .unwrap_or_default()
        * 60;
    let limits = [asked.as_i64().unwrap_or_default() / 1000, longest];
    limits
        .into_iter()
        .filter(|limit| *limit > 0)
        .min()
        .unwrap_or_default()
}

impl Norman<'_> {
    pub(super) fn tokens(&self, name: Option<&str>) -> Outcome {
        self.require_known_key(name)?;
        let mut accounts = lock(&self.state.accounts);
        let own = |token: &&Token| token.user == self.user;
        match (self.call.method.as_str(), name) {
            ("GET", None) => Ok(self.list(
                accounts
                    .tokens
                    .values()
                    .filter(own)
                    .map(|token| self.token(token)),
            )),
            ("POST", None) => {
                let request = self.call.json();
                let scope = request["clusterId"].as_str().filter(|id| !id.is_empty());
                let seconds = lifetime(self.state, &request["ttl"]);
                let token = accounts.mint("token-", self.user, scope, seconds);
                let mut created = self.token(&token);
                created["token"] = token.key().into();
                Ok(Reply::object(201, &created))
            }
            (method @ ("GET" | "DELETE"), Some(name)) => {
                let token = accounts
                    .tokens
                    .get(name)
                    .filter(own)
                    .ok_or_else(|| not_found(&format!("{name} not found")))?;
                if method == "GET" {
                    return Ok(Reply::object(200, &self.token(token)));
                }
                accounts.tokens.remove(name);
                Ok(Reply::empty(204))
            }
            _ => Err(self.method_not_allowed()),
        }
    }

    /// The handlers look the caller's key up a second time, and once only among their own kind.
    fn require_known_key(&self, name: Option<&str>) -> Outcome<()> {
        let key = self
            .call
            .header("authorization")
            .trim_start_matches("Bearer ");
        if !key.starts_with(EXT) || self.state.profile.has(Behaviour::ExtKeyOnV3Tokens) {
            return Ok(());
        }
        let (status, code) = match (self.call.method.as_str(), name) {
            ("GET", Some(_)) => (500, "ServerError"),
            _ => (401, "Unauthorized"),
        };
        Err(Reply::rancher_error(
            status,
            code,
            "failed to retrieve auth token",
        ))
    }

    fn token(&self, token: &Token) -> Value {
        let lifetime = token
            .expires
            .map(|expires| expires.as_millisecond() - token.created.as_millisecond());
        let fields = json!({
            "name": token.name, "userId": token.user, "clusterId": token.scope, "enabled": true, "isDerived": true,
            "created": rfc3339(token.created), "ttl": lifetime.unwrap_or_default(),
            "expired": token.is_expired(), "expiresAt": token.expires.map(rfc3339).unwrap_or_default(),
        });
        self.resource("token", &token.name, fields)
    }
}
