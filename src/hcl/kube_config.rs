//! A `kube_config` output. Only an apply mints it: a refresh notes that it is due, and the plan shows
//! it as changing.
//!
//! Nothing here fails a resource: an error during a create would taint a cluster over a token.

use std::time::Duration;

use crate::kube::{CreateId, Error, WaitStatus};
use crate::rancher::kubeconfig::TokenState;
use crate::rancher::{Cluster, Rancher};
use crate::terraform::Presence::Optional;
use crate::terraform::{Attribute, Diagnostic, Diagnostics, Value};
use crate::wording::failure;

/// A standard user's right to a new cluster's kubeconfig can lag by one of Rancher's retries.
const ACCESS_DELAY: Duration = Duration::from_secs(30);

pub const GENERATE: &str = "generate_kube_config";

pub fn generate_attribute() -> Attribute {
    let doc = "Whether to generate `kube_config`. `false` revokes one that exists. Defaults to \
               `true`.";
    Optional.flag(GENERATE, doc)
}

/// `kept` is the prior state, unless its kubeconfig is due for renewal.
pub fn planned(config: &Value, kept: Option<&Value>) -> Value {
    match kept.map(|prior| prior.get("kube_config")) {
        _ if config.get(GENERATE).is_unknown() => Value::Unknown,
        _ if config.get(GENERATE).is_false() => Value::Null,
        Some(current) if !current.text().is_empty() => current.clone(),
        _ => Value::Unknown,
    }
}

/// Makes the kubeconfig in `state` what was `planned`. A new one is minted before the old one is
/// revoked, and a failure leaves the old one, with a warning. Gives whether it minted one.
pub async fn settle(
    rancher: &Rancher,
    management_id: &str,
    state: &mut Value,
    planned: &Value,
    diagnostics: &mut Diagnostics,
) -> bool {
    let next = match planned.get("kube_config") {
        Value::Unknown => match mint(rancher, management_id).await {
            Ok(raw) => raw.into(),
            Err(error) => {
                let action = format!("generate a kubeconfig for {management_id}");
                diagnostics.push(failure(action, &error).into_warning().advise(
                    "The next apply tries again. To do without one, set generate_kube_config = \
                     false.",
                ));
                if state.get("kube_config").is_unknown() {
                    state.set("kube_config", Value::Null);
                }
                return false;
            }
        },
        Value::Null => Value::Null,
        _ => return false,
    };
    revoke(rancher, state.get("kube_config"), diagnostics).await;
    let is_minted = !next.is_null();
    state.set("kube_config", next);
    is_minted
}

async fn mint(rancher: &Rancher, management_id: &str) -> Result<String, Error> {
    let rancher = rancher.within(ACCESS_DELAY.min(rancher.patience()));
    let attempt = || async {
        Ok(WaitStatus::Done(
            rancher.mint_kubeconfig(management_id).await?,
        ))
    };
    rancher.until("a kubeconfig", attempt).await
}

pub async fn token_state(rancher: &Rancher, state: &Value) -> Result<TokenState, Error> {
    let raw = state.get("kube_config").text();
    rancher.kubeconfig_token_state(raw).await
}

/// Whether the next apply must renew a kubeconfig whose token is in this state.
pub fn is_due(
    cluster: &Cluster,
    token: Result<TokenState, Error>,
    diagnostics: &mut Diagnostics,
) -> bool {
    let reference = cluster.reference();
    let reason = match token {
        Ok(TokenState::Expired) => "has expired, or was deleted",
        // A move changes no output, so upstream's stays. An earlier release's looks the same.
        Ok(TokenState::Unscoped) if CreateId::text_on(cluster).is_some() => {
            "opens more than this cluster"
        }
        Ok(TokenState::Valid | TokenState::Unscoped) => return false,
        Err(error) => {
            let action = format!("check the kubeconfig of cluster {reference}");
            diagnostics.push(failure(action, &error).into_warning());
            return false;
        }
    };
    diagnostics.push(Diagnostic::warning(
        format!("The kube_config of cluster {reference} is due for renewal"),
        format!(
            "Its token {reason}, so the next apply generates a new one. If a provider that is \
             configured from kube_config cannot plan meanwhile, apply once with -target on this \
             resource. The ephemeral rke2_kubeconfig avoids this problem."
        ),
    ));
    true
}

pub async fn revoke(rancher: &Rancher, current: &Value, diagnostics: &mut Diagnostics) {
    if let Err(error) = rancher.revoke_kubeconfig(current.text()).await {
        let warning = failure("revoke the kubeconfig's token", &error).into_warning();
        diagnostics.push(warning.advise(
            "It stays valid until it expires. Delete it under Account & API Keys in Rancher.",
        ));
    }
}
