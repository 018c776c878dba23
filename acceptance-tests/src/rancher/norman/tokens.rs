//! `/v3/tokens`, where users see and revoke their own API tokens.

use serde_json::{Value, json};

use super::{Norman, not_found};
use crate::harness::lock;
use crate::rancher::accounts::Token;
use crate::rancher::http::{Outcome, Reply};
use crate::rancher::json::rfc3339;

impl Norman<'_> {
    pub(super) fn tokens(&self, name: Option<&str>) -> Outcome {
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
                let token = accounts.mint(
                    "token-",
                    self.user,
                    scope,
                    request["ttl"].as_i64().unwrap_or_default() / 1000,
                );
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
