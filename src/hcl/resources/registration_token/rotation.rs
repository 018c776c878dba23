//! One token after another: naming, renewing and revoking them.

use super::memory::{Memory, Retired};
use super::{outputs, ttl};
use crate::hcl::resources::binding::Binding;
use crate::hcl::resources::private::{decode_private, encode_private};
use crate::kube::Error;
use crate::rancher::{Rancher, registration};
use crate::terraform::{Diagnostic, Outcome, State, Value};
use crate::wording::failure;

/// Rancher gives its own cluster agent the token whose name sorts first, so ours must follow
/// these, or creating and revoking one would restart the agent.
pub const RANCHERS_OWN: [&str; 2] = [registration::DEFAULT_NAME, "system"];
const NAME_PREFIX: &str = "terraform-";

/// Makes a new token the current one. The old one is left to expire, since what hands it to nodes
/// is updated only after this, and may fail.
pub async fn renew(
    rancher: &Rancher,
    prior: &State,
    mut planned: Value,
    outcome: &mut Outcome,
) -> Result<(), Diagnostic> {
    let lifetime = ttl::minutes(planned.get("ttl").text())?;
    let old = Retired {
        id: prior.value.get("id").text().into(),
        expires_at: prior.value.get("expires_at").text().into(),
    };
    let mut memory: Memory = decode_private(&prior.private)?;
    for token in std::mem::take(&mut memory.retired) {
        if token.may_be_in_use() {
            memory.retired.push(token);
        } else if let Err(error) = revoke(rancher, &memory.binding, &token.id).await {
            outcome.diagnostics.push(error.into_warning());
            memory.retired.push(token);
        }
    }

    let (management_id, name) = (memory.binding.management_id.clone(), new_name());
    let id = registration::id(&management_id, &name);
    let mut unconfirmed = memory.clone();
    unconfirmed.retired.push(Retired {
        id: id.clone(),
        ..Retired::default()
    });
    outcome.state = Some(State {
        value: prior.value.clone(),
        private: encode_private(&unconfirmed),
    });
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
    memory.retired.push(old);
    outcome.state = Some(State {
        value: planned,
        private: encode_private(&memory),
    });
    Ok(())
}

/// The name is ours before the request leaves, so state finds the token whatever becomes of the
/// reply.
pub fn new_name() -> String {
    format!("{NAME_PREFIX}{:012x}", fastrand::u64(..1 << 48))
}

pub async fn revoke(rancher: &Rancher, binding: &Binding, id: &str) -> Result<(), Diagnostic> {
    match rancher.revoke_registration_token(id).await {
        Ok(()) => Ok(()),
        Err(error) => confirm_gone(rancher, binding, id, ("revoke", error)).await,
    }
}

/// Succeeds only if a failed request means that the token no longer exists. A standard user gets
/// 403 once the cluster has taken its tokens with it.
pub async fn confirm_gone(
    rancher: &Rancher,
    binding: &Binding,
    id: &str,
    (verb, error): (&str, Error),
) -> Result<(), Diagnostic> {
    let is_gone = match error {
        Error::NotFound(_) => true,
        Error::Forbidden(_) => binding.has_ended(rancher).await,
        _ => false,
    };
    if is_gone {
        return Ok(());
    }
    Err(failure(format!("{verb} registration token {id}"), &error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_names_never_displace_ranchers_own() {
        assert!(RANCHERS_OWN.iter().all(|own| *own < NAME_PREFIX));
    }
}
