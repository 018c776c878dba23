//! `rke2_registration_token`: a token for joining nodes, with a lifetime of its own.

mod outputs;
mod renewal;
mod rotation;
mod ttl;

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;

use crate::cluster::state::require_managed_cluster;
use crate::hcl::cluster_id::{cluster_id_attribute, managed_cluster_of, validate_cluster_id};
use crate::hcl::private::{Binding, decode_private, encode_private, state_of};
use crate::hcl::{OrCannot, Session, token_outputs};
use crate::kube::Error;
use crate::rancher::registration::{self, RegistrationToken};
use crate::terraform::Presence::{Optional, OptionalComputed};
use crate::terraform::{
    Approved, Block, Diagnostic, Diagnostics, Import, Outcome, Plan, Resource, Result, Schema,
    State, Value,
};
use crate::wording::failure;
use rotation::{RANCHERS_OWN, TokenHistory, confirm_gone, new_name, renew, revoke};

const DESCRIPTION: &str = "A token that joins nodes to a cluster, with a lifetime of its own. Use \
    it in launch templates: from Rancher 2.15 the cluster's own token rotates every 30 days, \
    after which instances that boot with it cannot join.\n\n\
    Its commands stay known and unchanged through changes of the cluster, except that they follow \
    `agent_env_vars` at the next refresh. Any apply in the last quarter of its life renews it. If \
    user data holds the token, a renewal gives the launch template a new version, and so replaces \
    the nodes. Destroying it revokes it, which does not affect nodes that have joined.";

pub struct RegistrationTokenResource(pub Arc<Session>);

#[async_trait]
impl Resource for RegistrationTokenResource {
    fn schema(&self) -> Schema {
        let arguments = [
            cluster_id_attribute(),
            OptionalComputed.text("ttl", ttl::DESCRIPTION),
            Optional.text(renewal::ARGUMENT, renewal::DESCRIPTION),
            Optional.flag(
                outputs::STORE,
                "`false` keeps the secret out of plans and state: every sensitive output is then \
                 null, and the ephemeral `rke2_registration_token` reads them. An import stores \
                 them until the next apply. Defaults to `true`.",
            ),
        ];
        Block::new(DESCRIPTION, arguments)
            .with_attributes(token_outputs::standalone_attributes())
            .into_schema(0)
    }

    fn named_by(&self) -> &'static [&'static str] {
        &["cluster_id"]
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        validate_cluster_id(config, diagnostics);
        let ttl = config.get("ttl");
        diagnostics.extend(ttl.as_str().and_then(|text| ttl::minutes(text).err()));
        diagnostics.extend(renewal::check(config.get(renewal::ARGUMENT), ttl));
    }

    async fn plan(
        &self,
        prior: Option<&State>,
        config: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Result<Plan> {
        let plan = match prior {
            Some(prior) => plan_update(prior, config, diagnostics)?,
            None => plan_create(config),
        };
        // Validation cannot know the ttl of a configuration that leaves it out.
        renewal::check(config.get(renewal::ARGUMENT), plan.value.get("ttl")).map_or(Ok(plan), Err)
    }

    async fn read(&self, prior: &State, diagnostics: &mut Diagnostics) -> Result<Option<State>> {
        let id = prior.value.get("id").text();
        let mut state = prior.clone();
        let what = format!("Registration token {id}");
        let Some(rancher) = &self.0.for_refresh(&what, diagnostics) else {
            return Ok(Some(state));
        };
        match rancher.refresh_registration_token(id).await {
            Ok(Some(token)) => record(&token, &mut state)?,
            // Rancher blanks the commands while it cannot read the secret, and that must not reach
            // user data.
            Ok(None) => {}
            Err(error) => {
                let binding = decode_private(&prior.private)?;
                confirm_gone(rancher, &binding, id, "read", error).await?;
                return Ok(None);
            }
        }
        Ok(Some(state))
    }

    async fn create(&self, change: &Approved, outcome: &mut Outcome) -> Result {
        let rancher = &self.0.briefly()?;
        let lifetime = ttl::minutes(change.planned.get("ttl").text())?;
        let cluster = managed_cluster_of(rancher, &change.planned).await?;
        let reference = cluster.reference();
        let action = format!("create a registration token for cluster {reference}");

        let name = new_name();
        let id = registration::id(cluster.management_id(), &name);
        let state = state_of(change.planned.clone(), &Binding::to(&cluster));
        let state = outcome.state.insert(state);
        state.value.set("id", id.as_str());
        if let Err(error) = rancher
            .create_registration_token(cluster.management_id(), &name, lifetime)
            .await
        {
            if !error.is_transient() && error != Error::Interrupted {
                outcome.state = None;
            }
            return Err(failure(action, &error));
        }

        let token = rancher.briefly().new_registration_token(&id).await;
        let token = token.or_cannot(action)?;
        outputs::set(&token, &mut state.value);
        if change.outline().get("ttl").is_set() && !ttl::expires(&state.value) {
            let detail = "This Rancher does not rotate registration tokens, so the token is valid \
                          until it is destroyed or Rancher is upgraded to a version that does, \
                          such as 2.15. Apply right after that upgrade: the token may have only a \
                          day left.";
            outcome
                .diagnostics
                .push(Diagnostic::warning("ttl has no effect", detail).at("ttl"));
        }
        Ok(())
    }

    async fn update(&self, prior: &State, change: &Approved, outcome: &mut Outcome) -> Result {
        let mut value = change.planned.clone();
        if value.get("id").is_unknown() {
            return renew(&self.0.briefly()?, prior, value, outcome).await;
        }
        if value.has_unknown() {
            let id = prior.value.get("id").text();
            let read = self.0.briefly()?.existing_registration_token(id).await;
            let token = read.or_cannot(format!("read registration token {id}"))?;
            outputs::complete(&token, &mut value);
        }
        outcome.state = Some(State {
            value,
            private: prior.private.clone(),
        });
        Ok(())
    }

    async fn delete(&self, prior: &State, _: &mut Diagnostics) -> Result {
        let rancher = &self.0.briefly()?;
        let history: TokenHistory = decode_private(&prior.private)?;
        // The current one goes last: once it is gone, a refresh forgets the others.
        let retired = history.retired.iter().map(|token| token.id.as_str());
        for id in retired.chain([prior.value.get("id").text()]) {
            revoke(rancher, &history.binding, id).await?;
        }
        Ok(())
    }

    async fn import(&self, target: &Import) -> Result<State> {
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
        let value = Value::object([("id", id.into()), ("cluster_id", cluster_id.into())]);
        Ok(state_of(value, &Binding::to(&cluster)))
    }
}

fn record(token: &RegistrationToken, state: &mut State) -> Result {
    outputs::set(token, &mut state.value);
    ttl::record(token.json()["ttl"].as_i64(), &mut state.value);
    let mut history: TokenHistory = decode_private(&state.private)?;
    history.read_at = ttl::expires(&state.value).then(|| Timestamp::now().as_second());
    state.private = encode_private(&history);
    Ok(())
}

fn plan_create(config: &Value) -> Plan {
    let mut value = config.clone();
    outputs::plan_new(&mut value);
    if config.get("ttl").is_null() {
        value.set("ttl", ttl::DEFAULT);
    }
    Plan::new(value)
}

/// It sends no request and reads no clock, but for a warning.
fn plan_update(prior: &State, config: &Value, diagnostics: &mut Diagnostics) -> Result<Plan> {
    let mut plan = Plan::new(prior.value.clone());
    plan.value
        .copy_from(config, [renewal::ARGUMENT, outputs::STORE]);
    let history: TokenHistory = decode_private(&prior.private)?;
    history.binding.plan(prior, config, &mut plan);
    ttl::plan(&prior.value, config.get("ttl"), &mut plan);

    let window = config.get(renewal::ARGUMENT);
    if renewal::is_due(&prior.value, window, history.read_at) {
        outputs::plan_renewed(&mut plan.value);
        if plan.value.get("ttl").is_null() {
            plan.value.set("ttl", ttl::DEFAULT);
        }
    } else {
        outputs::plan_kept(&prior.value, &mut plan.value);
    }
    if ttl::is_lost(&prior.value) {
        diagnostics.push(lost_ttl_warning(&prior.value));
    } else if plan.replace.is_empty() && renewal::length(&prior.value, window).is_zero() {
        diagnostics.extend(token_outputs::expiry_warning(
            &prior.value,
            &format!("Registration token {}", prior.value.get("id").text()),
            "Set renew_before, so that an apply gives launch templates a new token in time. Nodes \
             that have joined are not affected.",
        ));
    }
    Ok(plan)
}

fn lost_ttl_warning(state: &Value) -> Diagnostic {
    let id = state.get("id").text();
    Diagnostic::warning(
        format!("Registration token {id} has lost its ttl"),
        format!(
            "The token was created by a Rancher version that did not store its ttl. Rancher will \
             now rotate it at {}, and again after each default lifetime, and a node that boots \
             with the old command cannot join. Only a new token gets its ttl.",
            state.get("expires_at").text()
        ),
    )
}
