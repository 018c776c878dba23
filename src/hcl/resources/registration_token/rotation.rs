//! One token after another: naming, renewing and revoking them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{outputs, ttl};
use crate::hcl::private::{Binding, decode_private, state_of};
use crate::kube::Error;
use crate::rancher::{Rancher, registration};
use crate::terraform::{Outcome, Result, State, Value};
use crate::wording::failure;

/// Rancher gives its own cluster agent the token whose name sorts first, so ours must follow
/// these, or creating and revoking one would restart the agent.
pub const RANCHERS_OWN: [&str; 2] = [registration::DEFAULT_NAME, "system"];
const NAME_PREFIX: &str = "terraform-";

/// The token's private state.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TokenHistory {
    #[serde(flatten)]
    pub binding: Binding,
    /// When a token that expires was last refreshed, in Unix seconds. It is the only clock that a
    /// plan may use, since Terraform plans again at apply and demands the same answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_at: Option<i64>,
    /// The resource's other tokens, which Rancher still has.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub retired: Vec<Retired>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Retired {
    pub id: String,
    /// Empty for one whose secret was never handed out.
    pub expires_at: String,
}

impl Retired {
    /// Until it expires, a parameter or a launch template may still be giving it to new nodes.
    pub fn may_be_in_use(&self) -> bool {
        self.expires_at
            .parse()
            .is_ok_and(|expires_at: Timestamp| Timestamp::now() < expires_at)
    }
}

/// Makes a new token the current one. The old one is left to expire, since what hands it to nodes
/// is updated only after this, and may fail.
pub async fn renew(
    rancher: &Rancher,
    prior: &State,
    mut planned: Value,
    outcome: &mut Outcome,
) -> Result {
    let lifetime = ttl::minutes(planned.get("ttl").text())?;
    let old = Retired {
        id: prior.value.get("id").text().into(),
        expires_at: prior.value.get("expires_at").text().into(),
    };
    let mut history: TokenHistory = decode_private(&prior.private)?;
    for token in std::mem::take(&mut history.retired) {
        if token.may_be_in_use() {
            history.retired.push(token);
        } else if let Err(error) = revoke(rancher, &history.binding, &token.id).await {
            outcome.diagnostics.push(error.into_warning());
            history.retired.push(token);
        }
    }

    let (management_id, name) = (history.binding.management_id.clone(), new_name());
    let id = registration::id(&management_id, &name);
    let mut unconfirmed = history.clone();
    unconfirmed.retired.push(Retired {
        id: id.clone(),
        ..Retired::default()
    });
    outcome.state = Some(state_of(prior.value.clone(), &unconfirmed));
    let made = async {
        rancher
            .create_registration_token(&management_id, &name, lifetime)
            .await?;
        rancher.briefly().new_registration_token(&id).await
    };
    let token = made.await.map_err(|error| {
        failure(format!("renew registration token {}", old.id), &error)
            .advise("It is unchanged, and the next apply tries again.")
    })?;

    outputs::complete(&token, &mut planned);
    history.retired.push(old);
    outcome.state = Some(state_of(planned, &history));
    Ok(())
}

/// The name is ours before the request leaves, so state finds the token whatever becomes of the
/// reply.
pub fn new_name() -> String {
    format!("{NAME_PREFIX}{:012x}", fastrand::u64(..1 << 48))
}

pub async fn revoke(rancher: &Rancher, binding: &Binding, id: &str) -> Result {
    match rancher.revoke_registration_token(id).await {
        Ok(()) => Ok(()),
        Err(error) => confirm_gone(rancher, binding, id, "revoke", error).await,
    }
}

/// Succeeds only if a failed request means that the token no longer exists. A standard user gets
/// 403 once the cluster has taken its tokens with it.
pub async fn confirm_gone(
    rancher: &Rancher,
    binding: &Binding,
    id: &str,
    verb: &str,
    error: Error,
) -> Result {
    match error {
        Error::NotFound(_) => Ok(()),
        Error::Forbidden(_) if binding.has_ended(rancher).await => Ok(()),
        _ => Err(failure(format!("{verb} registration token {id}"), &error)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_names_never_displace_ranchers_own() {
        assert!(RANCHERS_OWN.iter().all(|own| *own < NAME_PREFIX));
    }
}
