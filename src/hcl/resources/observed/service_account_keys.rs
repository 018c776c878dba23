//! `rke2_service_account_keys`.

use async_trait::async_trait;
use serde_json::{Value as Json, json};

use super::Observation;
use crate::kube::{Error, WaitFor, WaitStatus, items, text};
use crate::rancher::workload::Workload;
use crate::terraform::Presence::Computed;
use crate::terraform::{Block, Value};

pub struct ServiceAccountKeys;

#[async_trait]
impl Observation for ServiceAccountKeys {
    const SUBJECT: &str = "the service account keys";
    const ARGUMENTS: &[&str] = &[];
    const OUTPUT: &str = "jwks";

    fn block() -> Block {
        let description = "The public keys with which a cluster's service account tokens are \
            verified, for an OpenID Connect issuer to publish. It writes nothing. Creating it waits \
            until the cluster's API answers. A refresh follows a rotation of the keys, and keeps the \
            last ones while the cluster is out of reach.";
        let keys = Computed.text(Self::OUTPUT, "The keys, as a JSON Web Key Set.");
        Block::new(description, [keys])
    }

    async fn observe(api: &Workload, _: &Value) -> Result<WaitStatus<String>, Error> {
        Ok(key_set(&api.service_account_keys().await?))
    }
}

/// Publishing an empty set would reject every token.
fn key_set(reply: &Json) -> WaitStatus<String> {
    let mut keys = items(&reply["keys"]).to_vec();
    keys.sort_by(|a, b| text(&a["kid"]).cmp(text(&b["kid"])));
    match keys.is_empty() {
        true => WaitStatus::pending(WaitFor::Connection, "the API server has listed no key"),
        false => WaitStatus::Done(json!({"keys": keys}).to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_of_keys_changes_nothing_and_no_key_is_no_answer() {
        let of = |ids: [&str; 2]| key_set(&json!({"keys": ids.map(|id| json!({"kid": id}))}));
        assert!(matches!(of(["a", "b"]), WaitStatus::Done(_)));
        assert_eq!(of(["a", "b"]), of(["b", "a"]));
        for reply in [json!({"keys": []}), json!({}), json!("keys")] {
            assert!(matches!(key_set(&reply), WaitStatus::Pending(_)));
        }
    }
}
