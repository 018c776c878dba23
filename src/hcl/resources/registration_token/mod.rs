//! `rke2_registration_token`: a token for joining nodes, with a lifetime of its own.

mod ttl;

use std::sync::Arc;

use async_trait::async_trait;

use super::binding::Binding;
use super::private::{decode_private, encode_private};
use super::warnings::unconfigured_warning;
use crate::cluster::require_managed_cluster;
use crate::hcl::cluster_id::{cluster_id_attribute, validate_cluster_id};
use crate::hcl::{Session, token_outputs};
use crate::kube::Error;
use crate::rancher::Rancher;
use crate::rancher::registration::{self, RegistrationToken};
use crate::terraform::{
    Approved, Attribute, Block, Diagnostic, Diagnostics, Import, Outcome, Plan, Presence, Resource,
    Schema, State, Type, Value,
};
use crate::wording::failure;

const DESCRIPTION: &str = "A token that joins nodes to a cluster, with a lifetime of its own. Use \
    it in launch templates: from Rancher 2.15 the cluster's own token rotates every 30 days, \
    after which instances that boot with it cannot join.\n\n\
    Its commands stay known and unchanged through changes of the cluster, except that they follow \
    `agent_env_vars` at the next refresh. Plans warn in its last seven days. Destroying it \
    revokes it, which does not affect nodes that have joined.";

/// Rancher gives its own cluster agent the token whose name sorts first, so ours must follow
/// these, or creating and revoking one would restart the agent.
const RANCHERS_OWN: [&str; 2] = [registration::DEFAULT_NAME, "system"];
const NAME_PREFIX: &str = "terraform-";

pub struct RegistrationTokenResource(pub Arc<Session>);

#[async_trait]
impl Resource for RegistrationTokenResource {
    fn schema(&self) -> Schema {
        let arguments = [
            cluster_id_attribute(),
            Attribute::new(
                "ttl",
                Type::String,
                Presence::OptionalComputed,
                ttl::DESCRIPTION,
            ),
        ];
        Schema {
            version: 0,
            block: Block::new(DESCRIPTION, arguments).with_attributes(output_attributes()),
        }
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        validate_cluster_id(config, diagnostics);
        diagnostics.extend(
            config
                .get("ttl")
                .as_str()
                .and_then(|text| ttl::minutes(text).err()),
        );
    }

    async fn plan(
        &self,
        prior: Option<&State>,
        config: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Result<Plan, Diagnostic> {
        let Some(prior) = prior else {
            let mut value = config.clone();
            output_attributes().for_each(|output| value.set(output.name, Value::Unknown));
            if config.get("ttl").is_null() {
                value.set("ttl", ttl::DEFAULT);
            }
            return Ok(Plan {
                value,
                replace: Vec::new(),
            });
        };
        let mut plan = Plan {
            value: prior.value.clone(),
            replace: Vec::new(),
        };
        decode_private::<Binding>(&prior.private)?.plan(prior, config, &mut plan);
        ttl::plan(&prior.value, config.get("ttl"), &mut plan);
        if ttl::is_lost(&prior.value) {
            diagnostics.push(lost_ttl_warning(&prior.value));
        } else if plan.replace.is_empty() {
            diagnostics.extend(token_outputs::expiry_warning(
                &prior.value,
                &format!("Registration token {}", prior.value.get("id").text()),
                "Replace this resource with `apply -replace`, so that launch templates get a new \
                 token first. Nodes that have joined are not affected.",
            ));
        }
        Ok(plan)
    }

    async fn read(
        &self,
        prior: &State,
        diagnostics: &mut Diagnostics,
    ) -> Result<Option<State>, Diagnostic> {
        let id = prior.value.get("id").text();
        let mut state = prior.clone();
        let Ok(rancher) = &self.0.briefly() else {
            diagnostics.push(unconfigured_warning(&format!("Registration token {id}")));
            return Ok(Some(state));
        };
        match rancher.refresh_registration_token(id).await {
            Ok(Some(token)) => record(&token, &mut state.value),
            // Rancher blanks the commands while it cannot read the secret, and that must not reach
            // user data.
            Ok(None) => {}
            Err(error) => {
                confirm_gone(rancher, prior, ("read", error)).await?;
                return Ok(None);
            }
        }
        Ok(Some(state))
    }

    async fn create(&self, change: &Approved, outcome: &mut Outcome) -> Result<(), Diagnostic> {
        let rancher = &self.0.briefly()?;
        let lifetime = ttl::minutes(change.planned.get("ttl").text())?;
        let cluster =
            require_managed_cluster(rancher, change.planned.get("cluster_id").text()).await?;
        let failed = |error| {
            failure(
                format!(
                    "create a registration token for cluster {}",
                    cluster.reference()
                ),
                &error,
            )
        };

        // The name is ours before the request leaves, so state finds the token whatever becomes of
        // the reply.
        let name = format!("{NAME_PREFIX}{:012x}", fastrand::u64(..1 << 48));
        let id = registration::id(cluster.management_id(), &name);
        let state = outcome.state.insert(State {
            value: change.planned.clone(),
            private: encode_private(&Binding::to(&cluster)),
        });
        state.value.set("id", id.as_str());
        if let Err(error) = rancher
            .create_registration_token(cluster.management_id(), &name, lifetime)
            .await
        {
            if !error.is_transient() && error != Error::Interrupted {
                outcome.state = None;
            }
            return Err(failed(error));
        }

        let token = complete_token(&rancher.briefly(), &id)
            .await
            .map_err(failed)?;
        set_outputs(&token, &mut state.value);
        if change.outline().get("ttl").is_set() && !ttl::expires(&state.value) {
            let detail = "This Rancher does not rotate registration tokens, so the token is valid \
                          until it is destroyed or Rancher starts to, as 2.15 does. Apply right \
                          after that upgrade: the token may have only a day left.";
            outcome
                .diagnostics
                .push(Diagnostic::warning("ttl has no effect", detail).at("ttl"));
        }
        Ok(())
    }

    /// Only records a `ttl` that Rancher has no use for; every other change replaces the token.
    async fn update(
        &self,
        prior: &State,
        change: &Approved,
        outcome: &mut Outcome,
    ) -> Result<(), Diagnostic> {
        outcome.state = Some(State {
            value: change.planned.clone(),
            private: prior.private.clone(),
        });
        Ok(())
    }

    async fn delete(&self, prior: &State, _: &mut Diagnostics) -> Result<(), Diagnostic> {
        let rancher = &self.0.briefly()?;
        match rancher
            .revoke_registration_token(prior.value.get("id").text())
            .await
        {
            Ok(()) => Ok(()),
            Err(error) => confirm_gone(rancher, prior, ("revoke", error)).await,
        }
    }

    async fn import(&self, target: &Import) -> Result<State, Diagnostic> {
        let parts = match target {
            Import::Id(id) => id.trim().split_once(':'),
            Import::Identity(_) => None,
        };
        let (cluster_id, name) = parts.filter(|(_, name)| !name.is_empty()).ok_or_else(|| {
            Diagnostic::error(
                "Invalid import id",
                "Give the cluster and the token's name, as in fleet-default/prod:nodes or \
                 c-m-abcd1234:nodes.",
            )
        })?;
        if RANCHERS_OWN.contains(&name) {
            return Err(Diagnostic::error(
                format!("Cannot import {name}"),
                "That is Rancher's own token, which the cluster's agent uses and a destroy would \
                 revoke. Read it from the cluster's cluster_registration_token, or create a \
                 separate token.",
            ));
        }
        let rancher = &self.0.briefly()?;
        let cluster = require_managed_cluster(rancher, cluster_id).await?;
        let id = registration::id(cluster.management_id(), name);
        Ok(State {
            value: Value::object([("id", id.into()), ("cluster_id", cluster_id.into())]),
            private: encode_private(&Binding::to(&cluster)),
        })
    }
}

/// Here `cluster_id` is the argument, in the form that the user wrote.
fn output_attributes() -> impl Iterator<Item = Attribute> {
    token_outputs::attributes()
        .into_iter()
        .filter(|output| output.name != "cluster_id")
}

fn set_outputs(token: &RegistrationToken, state: &mut Value) {
    let outputs = token_outputs::outputs(token);
    output_attributes().for_each(|output| state.set(output.name, outputs.get(output.name).clone()));
}

fn record(token: &RegistrationToken, state: &mut Value) {
    set_outputs(token, state);
    ttl::record(token.json()["ttl"].as_i64(), state);
}

fn lost_ttl_warning(state: &Value) -> Diagnostic {
    Diagnostic::warning(
        format!(
            "Registration token {} has lost its ttl",
            state.get("id").text()
        ),
        format!(
            "It was made by a Rancher that kept no lifetime. Rancher will now rotate it at {}, \
             and again after each default lifetime, and a node that boots with the old command \
             cannot join. Only a new token gets its ttl.",
            state.get("expires_at").text()
        ),
    )
}

async fn complete_token(rancher: &Rancher, id: &str) -> Result<RegistrationToken, Error> {
    rancher
        .until("the registration token", || {
            rancher.check_registration_token(id)
        })
        .await
}

/// Succeeds only if a failed request means that the token no longer exists. A standard user gets
/// 403 once the cluster has taken its tokens with it.
async fn confirm_gone(
    rancher: &Rancher,
    prior: &State,
    (verb, error): (&str, Error),
) -> Result<(), Diagnostic> {
    let is_gone = match error {
        Error::NotFound(_) => true,
        Error::Forbidden(_) => {
            decode_private::<Binding>(&prior.private)?
                .has_ended(rancher)
                .await
        }
        _ => false,
    };
    if is_gone {
        return Ok(());
    }
    Err(failure(
        format!("{verb} registration token {}", prior.value.get("id").text()),
        &error,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_names_never_displace_ranchers_own() {
        assert!(RANCHERS_OWN.iter().all(|own| *own < NAME_PREFIX));
    }
}
