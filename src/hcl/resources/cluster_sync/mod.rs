//! `rke2_cluster_sync`: a wait for a cluster to be ready, for other resources to depend on.

mod plan;
mod readiness;
mod schema;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::cluster::state::ClusterState;
use crate::cluster::wait::{SETTLING, explain_unfinished};
use crate::hcl::cluster_id::{managed_cluster_of, validate_cluster_id};
use crate::hcl::private::{Binding, decode_private, state_of};
use crate::hcl::timeouts::{TIMEOUTS, Timeouts};
use crate::hcl::{OrCannot, Session, kube_config};
use crate::kube::{Error, WaitFor, WaitStatus};
use crate::rancher::{Cluster, Projects, Rancher};
use crate::terraform::{
    Approved, Diagnostic, Diagnostics, Outcome, Plan, Resource, Result, Schema, State, Stored,
    Value,
};
use schema::NOT_READY_REASON;

pub struct ClusterSync(pub Arc<Session>);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Private {
    #[serde(flatten)]
    binding: Binding,
    /// Set from the refresh that finds `kube_config` due, until an apply has minted another.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    renews_kube_config: bool,
}

#[async_trait]
impl Resource for ClusterSync {
    fn schema(&self) -> Schema {
        schema::block().into_schema(0)
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        validate_cluster_id(config, diagnostics);
        readiness::validate(config, diagnostics);
        Timeouts::validate(config, diagnostics);
    }

    async fn plan(
        &self,
        prior: Option<&State>,
        config: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Result<Plan> {
        if prior.is_none()
            && let Some(reason) = self.agent_distrust().await
        {
            diagnostics.push(Diagnostic::warning("No new node can join", reason));
        }
        let Some(prior) = prior else {
            return Ok(Plan::new(plan::create(config)));
        };
        let private: Private = decode_private(&prior.private)?;
        let value = plan::update(&prior.value, config, private.renews_kube_config);
        let mut plan = Plan::new(value);
        private.binding.plan(prior, config, &mut plan);
        if plan.value != prior.value && plan::awaits_more_nodes(&plan.value) {
            plan.value.set("nodes", Value::Unknown);
        }
        Ok(plan)
    }

    async fn read(&self, prior: &State, diagnostics: &mut Diagnostics) -> Result<Option<State>> {
        let mut value = prior.value.clone();
        let what = format!("The wait for cluster {}", value.get("cluster_id").text());
        let Some(rancher) = &self.0.for_refresh(&what, diagnostics) else {
            return Ok(Some(prior.clone()));
        };
        let Some(cluster) = bound_cluster(rancher, prior).await? else {
            // The token is not tied to the cluster, and state is about to forget it.
            kube_config::revoke(rancher, value.get("kube_config"), diagnostics).await;
            return Ok(None);
        };
        let mut renews_kube_config = false;
        if cluster.is_terminating() {
            let status = WaitStatus::pending(WaitFor::Deletion, "it is being deleted");
            set_readiness(status, &mut value);
        } else {
            let check = async {
                let state = ClusterState::read_whole(rancher, cluster.clone()).await?;
                readiness::check(rancher, &prior.value, &state).await
            };
            let (check, (nodes, projects)) = tokio::try_join!(check, inventory(rancher, &cluster))
                .or_cannot(format!("read cluster {}", cluster.reference()))?;
            set_readiness(check, &mut value);
            value.set("nodes", nodes);
            set_projects(projects, &mut value);
            let token = kube_config::token_state(rancher, &value).await;
            renews_kube_config = kube_config::is_due(&cluster, token, diagnostics);
        }
        Ok(Some(state(value, &cluster, renews_kube_config)))
    }

    async fn create(&self, change: &Approved, outcome: &mut Outcome) -> Result {
        let (rancher, planned) = (&self.0.briefly()?, &change.planned);
        let cluster = managed_cluster_of(rancher, planned).await?;
        let (nodes, projects) = self.wait(&cluster, planned, "create").await?;

        let (mut value, id) = (planned.clone(), cluster.management_id());
        value.set("id", id);
        value.set("nodes", nodes);
        set_projects(projects, &mut value);

        let diagnostics = &mut outcome.diagnostics;
        kube_config::settle(&rancher.briefly(), id, &mut value, planned, diagnostics).await;
        outcome.state = Some(state(value, &cluster, false));
        Ok(())
    }

    async fn update(&self, prior: &State, change: &Approved, outcome: &mut Outcome) -> Result {
        let rancher = &self.0.briefly()?;
        let cluster = bound_cluster(rancher, prior).await?.ok_or_else(|| {
            let detail = format!(
                "Cluster {} was deleted after this plan was made. Plan again.",
                prior.value.get("cluster_id").text()
            );
            Diagnostic::error("Cluster not found", detail).at("cluster_id")
        })?;
        // Before the wait, so that a cluster which is down does not keep an old token alive.
        let (mut value, mut so_far) = (change.planned.clone(), prior.value.clone());
        let (id, diagnostics) = (cluster.management_id(), &mut outcome.diagnostics);
        let is_minted = kube_config::settle(rancher, id, &mut so_far, &value, diagnostics).await;
        let is_due = decode_private::<Private>(&prior.private)?.renews_kube_config && !is_minted;
        value.set("kube_config", so_far.get("kube_config").clone());
        so_far.copy_from(&value, [kube_config::GENERATE]);
        outcome.state = Some(state(so_far, &cluster, is_due));

        if !plan::only_lowers_minimums(&prior.value, &change.planned) {
            let (nodes, _) = self.wait(&cluster, &value, "update").await?;
            if value.get("nodes").is_unknown() {
                value.set("nodes", nodes);
            }
        }
        outcome.state = Some(state(value, &cluster, is_due));
        Ok(())
    }

    async fn delete(&self, prior: &State, diagnostics: &mut Diagnostics) -> Result {
        let limit = TIMEOUTS.limit(&prior.value, "delete");
        let rancher = &self.0.briefly()?.within(limit);
        kube_config::revoke(rancher, prior.value.get("kube_config"), diagnostics).await;
        Ok(())
    }

    fn move_from(&self, source: &Stored) -> Result<State> {
        if source.type_name != "rancher2_cluster_sync" {
            return Err(source.unmovable());
        }
        let mut value = schema::block().conform(&source.json);
        // Releases that lacked an argument behaved as its default does.
        plan::set_wait_defaults(&mut value);
        Ok(State {
            value,
            private: Vec::new(),
        })
    }
}

impl ClusterSync {
    /// Waits within the timeout of `step`, and gives the [`inventory`] of the ready cluster.
    async fn wait(
        &self,
        cluster: &Cluster,
        arguments: &Value,
        step: &str,
    ) -> Result<(Value, Projects)> {
        let limit = TIMEOUTS
            .limit(arguments, step)
            .saturating_add(readiness::confirmation(arguments))
            .saturating_add(SETTLING);
        let rancher = &self.0.briefly()?.renewed(limit);
        let ready = async {
            readiness::wait(rancher, arguments, cluster).await?;
            inventory(&rancher.briefly(), cluster).await
        };
        let error = match ready.await {
            Ok(inventory) => return Ok(inventory),
            Err(error) => error,
        };
        let action = format!("confirm that cluster {} is ready", cluster.reference());
        let diagnostic = explain_unfinished(rancher, cluster, action, &error).await;
        if !matches!(error, Error::TimedOut(_)) {
            return Err(diagnostic);
        }
        let advice = format!(
            "Apply again to keep waiting, or raise timeouts.{step}. If a machine's host is gone, \
             the cluster cannot become ready until you remove the machine with rke2_remove_node."
        );
        Err(diagnostic.advise(self.agent_distrust().await.unwrap_or(advice)))
    }

    /// Only a hint, so a Rancher that cannot be asked gives none.
    async fn agent_distrust(&self) -> Option<String> {
        let rancher = &self.0.briefly().ok()?.renewed(Duration::from_secs(5));
        let reason = rancher.agent_distrust().await.ok()??;
        Some(format!("Rancher's {reason}."))
    }
}

fn state(value: Value, cluster: &Cluster, renews_kube_config: bool) -> State {
    let private = Private {
        binding: Binding::to(cluster),
        renews_kube_config,
    };
    state_of(value, &private)
}

/// `None` if the cluster is definitely gone.
async fn bound_cluster(rancher: &Rancher, prior: &State) -> Result<Option<Cluster>> {
    let binding: Binding = decode_private(&prior.private)?;
    let id = prior.value.get("cluster_id").text();
    let action = format!("read cluster {id}");
    let found = binding.require(rancher, &prior.value, &action).await;
    // A move leaves only the `c-m-…` id, and a list that lacks it proves nothing.
    if found.is_err()
        && binding.is_empty()
        && let Err(Error::NotFound(_)) = rancher.management_cluster(id).await
    {
        return Ok(None);
    }
    found
}

/// The `nodes` output, and the projects.
async fn inventory(rancher: &Rancher, cluster: &Cluster) -> Result<(Value, Projects), Error> {
    let id = cluster.management_id();
    let (nodes, projects) = tokio::try_join!(rancher.nodes(id), rancher.projects(id))?;
    Ok((Value::list(nodes.iter().map(schema::node)), projects))
}

fn set_readiness(check: WaitStatus<()>, value: &mut Value) {
    let reason = match check {
        WaitStatus::Done(()) => None,
        WaitStatus::Pending(reason) => Some(reason.message),
    };
    value.set("synced", reason.is_none());
    value.set(NOT_READY_REASON, reason);
}

fn set_projects(projects: Projects, value: &mut Value) {
    value.set("default_project_id", projects.default);
    value.set("system_project_id", projects.system);
}
