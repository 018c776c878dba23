//! `rke2_node`: one custom node, which is drained and removed before its host is destroyed.

mod health;
mod labels_and_taints;
mod model;
mod schema;

use std::sync::Arc;

use async_trait::async_trait;

use crate::cluster::apply::Applier;
use crate::cluster::plan::effects::Effect;
use crate::cluster::plan::{ApplyOptions, EffectRow, HealthCheck, output};
use crate::cluster::state::PauseEffect;
use crate::hcl::change_outputs::{self, AWAITING, EFFECTS, effects_value};
use crate::hcl::cluster_id::managed_cluster_of;
use crate::hcl::private::decode_private;
use crate::hcl::timeouts::TIMEOUTS;
use crate::hcl::{OrCannot, Session};
use crate::kube::Reporter;
use crate::rancher::machine::HELD_ANNOTATION;
use crate::rancher::workload::LabelsAndTaints;
use crate::terraform::{
    Approved, Diagnostic, Diagnostics, Import, Outcome, Path, Plan, Resource, Result, Schema,
    State, Value,
};
use crate::wording::failure;
use model::{NodeModel, Private};
use schema::{HELD, ON_DESTROY, node_name};

const OUTPUTS: [&str; 3] = ["id", "machine_name", "roles"];
const APPLY_FIRST: &str = "A removal uses the arguments that were last applied, so apply any \
                           change to them first. To destroy the whole cluster, first apply \
                           remove_on_destroy = false.";
const UNKNOWN_NAME: &str = "The resource is replaced because node_name is not known until the \
    apply. If the host stays, take the name from the host's resource and not from a data source. \
    If the host is replaced, set create_before_destroy, so that the new node joins first.";

pub struct NodeResource(pub Arc<Session>);

#[async_trait]
impl Resource for NodeResource {
    fn schema(&self) -> Schema {
        schema::block().into_schema(0)
    }

    fn named_by(&self) -> &'static [&'static str] {
        &["cluster_id", "node_name"]
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        schema::validate(config, diagnostics);
    }

    async fn plan(
        &self,
        prior: Option<&State>,
        config: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Result<Plan> {
        let mut plan = Plan::new(config.clone());
        plan.value.set(HELD, true);
        plan.value.set(AWAITING, false);
        let Some(prior) = prior else {
            plan.value.set_unknown(OUTPUTS);
            plan.value.set(ON_DESTROY, Value::Unknown);
            plan.value.set(EFFECTS, effects_value(Vec::new()));
            return Ok(plan);
        };
        let before = &prior.value;
        plan.value.copy_from(before, OUTPUTS);
        plan.value.copy_from(before, [EFFECTS]);
        plan.value.set(ON_DESTROY, on_destroy(config));
        // An id that is only late, as from a data source, must not cost the node.
        if !config.get("cluster_id").is_unknown() {
            let private: Private = decode_private(&prior.private)?;
            private.cluster.plan(prior, config, &mut plan);
        }
        if node_name(config.get("node_name").text()) != node_name(before.get("node_name").text()) {
            plan.replace.push(Path::from("node_name"));
        }
        if plan.replace.is_empty() && plan.value != *before {
            diagnostics.extend(labels_and_taints::eviction_warning(before, config));
            let effects = (!config.has_unknown()).then(|| effects_value(effects(before, config)));
            plan.value.set(EFFECTS, effects.unwrap_or(Value::Unknown));
        }
        Ok(plan)
    }

    async fn plan_destroy(&self, prior: &State, diagnostics: &mut Diagnostics) -> Result {
        let Some(rancher) = &self.0.briefly().ok().filter(|_| removes(&prior.value)) else {
            return Ok(());
        };
        let Some(node) = NodeModel::of(rancher, prior).await? else {
            return Ok(());
        };
        let removal = node.removal(rancher, &prior.value).await?;
        let options = ApplyOptions::of(&prior.value);
        let checked = removal.preflight(rancher, &options, diagnostics).await;
        checked.map_err(|refusal| refusal.advise(APPLY_FIRST))?;
        let announcement = removal.announcement(rancher).await;
        diagnostics.push(announcement.unwrap_or_else(Diagnostic::into_warning));
        Ok(())
    }

    /// With `create_before_destroy`, only the mark keeps the new resource from taking the very node
    /// that the old one then removes.
    async fn plan_replace(
        &self,
        prior: &State,
        config: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Result {
        let [old, new] = [&prior.value, config].map(|value| value.get("node_name"));
        let is_same = node_name(new.text()) == node_name(old.text());
        if prior.value.get(HELD).is_false() && is_same && removes(&prior.value) {
            return Err(Diagnostic::error(
                format!("Node {} cannot be replaced yet", old.text()),
                "Its Machine is not marked as this resource's, as after an import, so a \
                 replacement could take the same node and then remove it. Apply once without the \
                 replacement, to mark the Machine.",
            ));
        }
        self.plan_destroy(prior, diagnostics).await?;
        let announcement = diagnostics.pop_if(|_| new.is_unknown());
        diagnostics.extend(announcement.map(|warning| warning.advise(UNKNOWN_NAME)));
        Ok(())
    }

    /// A resource that is renamed without `moved` would have its node removed under the old name.
    async fn check_name(&self, planned: &Value, replaced: &[State], _: &mut Diagnostics) -> Result {
        let [id, name] = ["cluster_id", "node_name"].map(|name| planned.get(name).as_str());
        let (Some(id), Some(name), Ok(rancher)) = (id, name, &self.0.briefly()) else {
            return Ok(());
        };
        let Some(node) = NodeModel::find(rancher, id, &node_name(name)).await? else {
            return Ok(());
        };
        let is_it = |old: &State| old.value.get("machine_name").text() == node.machine.name();
        match replaced.iter().any(is_it) {
            true => Ok(()),
            false => node.require_free(),
        }
    }

    async fn read(&self, prior: &State, diagnostics: &mut Diagnostics) -> Result<Option<State>> {
        let what = format!("Node {}", prior.value.get("id").text());
        let Some(rancher) = &self.0.for_refresh(&what, diagnostics) else {
            return Ok(Some(prior.clone()));
        };
        let Some(mut node) = NodeModel::of(rancher, prior).await? else {
            return Ok(None);
        };
        node.count_members(rancher).await?;
        node.private.pause = (PauseEffect::on(rancher, &node.cluster).await).unwrap_or_default();
        let mut value = prior.value.clone();
        if labels_and_taints::of(&value) != LabelsAndTaints::default() {
            match node.labels_and_taints(rancher).await {
                Ok(live) => labels_and_taints::refresh(&mut value, &live),
                // A cluster that is down must not stop the plan that mends it.
                Err(error) => {
                    let action = format!("refresh the labels and taints of node {}", node.id());
                    diagnostics.push(failure(action, &error).into_warning());
                }
            }
        }
        let (cluster, machine) = (node.cluster.reference(), node.machine.name());
        value.set(AWAITING, self.0.deferred.awaits(&cluster, machine));
        value.set(HELD, node.machine.is_held());
        value.set(ON_DESTROY, on_destroy(&prior.value));
        Ok(Some(node.state(value)))
    }

    /// One that fails leaves no state, since Terraform would destroy a tainted node.
    async fn create(&self, change: &Approved, outcome: &mut Outcome) -> Result {
        let planned = &change.planned;
        let applier = &self.0.applier(TIMEOUTS.limit(planned, "create"))?;
        let cluster = managed_cluster_of(applier, planned).await?;
        let name = node_name(planned.get("node_name").text());
        let (check, warnings) = (&HealthCheck::of(planned), &mut outcome.diagnostics);
        let mut node =
            health::await_healthy_node(applier, &cluster, &name, check, warnings).await?;
        let applier = &applier.lasting(applier.patience());
        node.count_lasting_members(applier).await?;
        outcome.state = Some(edit(applier, &node, &Value::Null, planned).await?);
        Ok(())
    }

    async fn update(&self, prior: &State, change: &Approved, outcome: &mut Outcome) -> Result {
        let applier = &self.0.applier(TIMEOUTS.limit(&change.planned, "update"))?;
        let node = NodeModel::of(applier, prior).await?.ok_or_else(|| {
            let id = prior.value.get("id").text();
            let detail = format!("Node {id} was removed after this plan was made. Plan again.");
            Diagnostic::error("Node not found", detail).at("node_name")
        })?;
        outcome.state = Some(edit(applier, &node, &prior.value, &change.planned).await?);
        let (cluster, machine) = (&node.cluster.reference(), node.machine.name());
        let diagnostics = &mut outcome.diagnostics;
        self.0
            .deferred
            .resume(applier, cluster, machine, diagnostics)
            .await
    }

    async fn delete(&self, prior: &State, diagnostics: &mut Diagnostics) -> Result {
        let applier = &self.0.applier(TIMEOUTS.limit(&prior.value, "delete"))?;
        let Some(node) = NodeModel::of(applier, prior).await? else {
            return Ok(());
        };
        let machine = node.machine.name().to_owned();
        if !removes(&prior.value) {
            // Another `rke2_node` may then hold it.
            let released = applier
                .annotate_machine(&node.machine, HELD_ANNOTATION, None)
                .await;
            return released.or_cannot(format!("release machine {machine}"));
        }
        let reporter = &Reporter::new(format!("node {}", node.id()));
        let (cluster, options) = (node.cluster.reference(), &ApplyOptions::of(&prior.value));
        let removal = node.removal(applier, &prior.value).await?;
        let removed = applier.remove_node(&removal, options, reporter).await;
        removed.map_err(|error| error.advise(APPLY_FIRST))?;
        self.0
            .deferred
            .resume(applier, &cluster, &machine, diagnostics)
            .await
    }

    async fn import(&self, target: &Import) -> Result<State> {
        let parts = match target {
            Import::Id(id) => id.trim().split_once(':'),
            Import::Identity(_) => None,
        };
        let (cluster_id, name) = parts.ok_or_else(|| {
            let detail = "Give the cluster and the node's name, as in fleet-default/prod:node-1.";
            Diagnostic::error("Invalid import id", detail)
        })?;
        let (rancher, name) = (&self.0.briefly()?, node_name(name));
        let node = NodeModel::imported(rancher, cluster_id, &name).await?;
        Ok(node.state(Value::object([
            ("cluster_id", cluster_id.into()),
            ("node_name", name.into()),
            (EFFECTS, effects_value(Vec::new())),
        ])))
    }
}

fn removes(arguments: &Value) -> bool {
    !arguments.get("remove_on_destroy").is_false()
}

fn on_destroy(arguments: &Value) -> Value {
    match arguments.get("remove_on_destroy") {
        Value::Unknown => Value::Unknown,
        _ if removes(arguments) => "The node is drained and removed from its cluster.".into(),
        _ => "The node stays in its cluster.".into(),
    }
}

fn effects(before: &Value, after: &Value) -> Vec<EffectRow> {
    let relabelled = (labels_and_taints::of(before) != labels_and_taints::of(after))
        .then(|| Effect::RelabelNode(before.get("node_name").text().into()));
    let resumed = change_outputs::is_due(before).then_some(Effect::Await);
    let mut rows = output::rows(&Vec::from_iter(relabelled.into_iter().chain(resumed)), None);
    rows.extend(output::of_allowed_changes(before, after, false));
    rows
}

async fn edit(applier: &Applier, node: &NodeModel, before: &Value, after: &Value) -> Result<State> {
    let (old, new) = (labels_and_taints::of(before), labels_and_taints::of(after));
    let edited = applier
        .edit_node(&node.cluster, &node.machine, &old, &new)
        .await;
    edited.or_cannot(format!("update node {}", node.machine.node_name()))?;
    let mut value = after.clone();
    value.set(ON_DESTROY, on_destroy(after));
    Ok(node.state(value))
}
