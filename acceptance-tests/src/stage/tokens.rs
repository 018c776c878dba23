//! API keys and kubeconfigs of the kinds that a test needs.

use serde_json::{Value, json};

use super::Stage;
use super::api::LOCAL;
use crate::rancher::accounts::User;
use crate::rancher::json::Json;

impl Stage {
    /// A key of this user that Rancher has come to reject for its age.
    #[track_caller]
    pub fn expired_key(&self, user: &User) -> String {
        let body = json!({"type": "token", "ttl": 1000});
        let created = self.request_as(&user.token, "POST", "/v3/tokens", body);
        assert_eq!(created.status, 201, "{}", created.body);
        let key = created.json()["token"].text().to_owned();
        self.eventually("the key expires", || !self.accepts(&key));
        key
    }

    /// A key of this user from `ext.cattle.io`.
    #[track_caller]
    pub fn ext_key(&self, user: &User) -> String {
        let path = format!("{LOCAL}/apis/ext.cattle.io/v1/tokens");
        let body =
            json!({"apiVersion": "ext.cattle.io/v1", "kind": "Token", "spec": {"ttl": 3_600_000}});
        let created = self.request_as(&user.token, "POST", &path, body);
        assert_eq!(created.status, 201, "{}", created.body);
        let token = created.json();
        let key = format!("ext/{}:{}", token.name(), token["status"]["value"].text());
        self.eventually("the key works", || self.accepts(&key));
        key
    }

    /// Whether a token without a scope logs in.
    pub fn accepts(&self, token: &str) -> bool {
        let path = "/v3/settings/server-version";
        self.request_as(token, "GET", path, Value::Null).status == 200
    }

    /// The names of a user's kubeconfig tokens that have not been revoked.
    pub fn kubeconfig_tokens(&self, user: &User) -> Vec<String> {
        let list = self.request_as(&user.token, "GET", "/v3/tokens", Value::Null);
        assert_eq!(list.status, 200, "{}", list.body);
        let tokens = list.json();
        let is_for_a_kubeconfig = |token: &&Value| {
            token["id"].text().starts_with("kubeconfig-") || !token["clusterId"].text().is_empty()
        };
        let tokens = tokens["data"].items().iter().filter(is_for_a_kubeconfig);
        tokens.map(|token| token["id"].text().into()).collect()
    }
}
