//! All that a diagnosis reads. What costs a request is read only if something points to it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::BoxFuture;
use jiff::Timestamp;

use super::problem::age;
use crate::cluster::checks::PreflightFinding;
use crate::cluster::checks::preflight::inspect_drains;
use crate::cluster::health::{WorkloadId, Workloads};
use crate::cluster::plan::{DrainPlan, SYSTEM};
use crate::cluster::spec::pointer::FILES;
use crate::cluster::spec::{Operation, Redactor, ReferencedObject};
use crate::cluster::state::{ChangedPaths, ClusterState};
use crate::kube::{Error, Kind, Lookup, Object, Reason, items, text};
use crate::rancher::workload::{EVENT, Workload};
use crate::rancher::{Cluster, ControlPlane, Machine, Rancher, Reachability, messages};

const CONFIG_MAP: Kind = Kind::new("", "v1", "configmaps", "ConfigMap");
/// For a cluster that has answered a first request, and may be large.
const INSIDE: Duration = Duration::from_secs(30);
/// Drains that are looked into, and snapshots that are named.
const MOST: usize = 5;

pub struct Evidence {
    pub now: Timestamp,
    pub state: ClusterState,
    /// The planner's message.
    pub planner: String,
    /// Why the cluster is not rolled out.
    pub lag: Result<Option<Reason>, Error>,
    pub disconnected_at: Option<Timestamp>,
    /// `None` if Rancher has no way into the cluster.
    pub inside: Option<Result<Inside, Error>>,
    /// What is wrong with the objects that the spec names, as sentences.
    pub unusable: Vec<String>,
    /// The newest, if a restore is needed.
    pub snapshots: Vec<String>,
}

#[derive(Default)]
pub struct Inside {
    pub workloads: Workloads,
    /// What is in the way of a drain, by machine.
    pub drains: BTreeMap<String, Vec<PreflightFinding>>,
    /// The end of a failing static pod's log, by machine.
    pub logs: BTreeMap<String, Vec<String>>,
    pub certificate_warnings: Vec<Object>,
}

impl Evidence {
    /// Fails only on an interrupt.
    pub fn read(rancher: &Rancher, cluster: Cluster) -> BoxFuture<'_, Result<Self, Error>> {
        Box::pin(async move {
            let state = ClusterState::read(rancher, cluster).await?;
            let lag = state.lag_with_pools(rancher, &ChangedPaths::Whole).await;
            let mut found = Self::of(state, lag);
            let (state, cluster) = (&found.state, &found.state.cluster);
            if state.reachability() == Reachability::Disconnected {
                let management = rancher.management_cluster(cluster.management_id()).await;
                found.disconnected_at = management.ok().and_then(|one| one.connection_changed_at());
            } else if cluster.has_been_ready() && !cluster.is_terminating() {
                found.inside = Some(Inside::read(&rancher.renewed(INSIDE), state).await);
            }
            if messages::needs_restore(&found.planner) {
                let all = rancher.snapshots(cluster).await.unwrap_or_default();
                let usable = all
                    .iter()
                    .filter(|one| one.is_in_s3() && one.status() == "successful");
                found.snapshots = usable.take(MOST).map(|one| one.name().into()).collect();
            } else if found.has_lag() && !state.seen().any(Machine::has_pending_plan) {
                found.unusable = unusable_objects(rancher, cluster).await;
            }
            Ok(found)
        })
    }

    /// With nothing from inside the cluster.
    pub fn of(state: ClusterState, lag: Result<Option<Reason>, Error>) -> Self {
        Self {
            now: Timestamp::now(),
            planner: state.planner_message(),
            state,
            lag,
            disconnected_at: None,
            inside: None,
            unusable: Vec::new(),
            snapshots: Vec::new(),
        }
    }

    pub fn has_lag(&self) -> bool {
        matches!(self.lag, Ok(Some(_)))
    }

    pub fn inside(&self) -> Option<&Inside> {
        self.inside.as_ref()?.as_ref().ok()
    }

    /// A snapshot, restore or rotation that is running, with its phase.
    pub fn operation(&self) -> Option<(Operation, String)> {
        Operation::running(&self.state.cluster, self.state.plane()?).next()
    }

    pub fn is_paused(&self) -> bool {
        self.state.is_paused()
            || self
                .state
                .plane()
                .and_then(ControlPlane::paused_by)
                .is_some()
    }

    /// Of the latest of these times, each as a server spells it.
    pub fn age<'a>(&self, times: impl IntoIterator<Item = &'a str>) -> Option<Duration> {
        age(
            self.now,
            times.into_iter().filter_map(|time| time.parse().ok()).max(),
        )
    }
}

impl Inside {
    async fn read(rancher: &Rancher, state: &ClusterState) -> Result<Self, Error> {
        let api = rancher.workload(&state.cluster).await?;
        let selector = Some(("fieldSelector", "reason=CertificateExpirationWarning"));
        let mut inside = Self {
            workloads: Workloads::read(&api, &BTreeSet::new()).await?,
            certificate_warnings: api.list(EVENT, None, selector).await?,
            ..Self::default()
        };
        let is_drained = |one: &&Machine| one.is_draining() || one.is_terminating();
        let drained = Vec::from_iter(state.listed().filter(is_drained).take(MOST));
        if !drained.is_empty() {
            let plan = |one: &&Machine| DrainPlan::of_running_drain(&state.cluster, one);
            let found = inspect_drains(&api, &Vec::from_iter(drained.iter().map(plan))).await?;
            inside.drains = (drained.iter().map(|one| one.name().into()).zip(found)).collect();
        }
        if let Some(machine) = state.seen().find(|one| one.fails_a_probe()) {
            let log = inside.log_of(&api, &state.cluster, machine).await;
            inside
                .logs
                .extend(log.map(|log| (machine.name().into(), log)));
        }
        Ok(inside)
    }

    /// Whether the static pod behind a probe is ready; `None` if the node has none.
    pub fn static_pod_is_ready(&self, machine: &Machine, probe: &str) -> Option<bool> {
        let workload = self.workloads.all.get(&WorkloadId::static_pod(probe))?;
        Some(workload.pod_on(machine.node_name())?.trouble.is_none())
    }

    async fn log_of(
        &self,
        api: &Workload,
        cluster: &Cluster,
        machine: &Machine,
    ) -> Option<Vec<String>> {
        let mut probes = messages::failing_probes(machine.plan_message());
        let probe = probes.find(|probe| self.static_pod_is_ready(machine, probe) == Some(false))?;
        let pod = format!("{probe}-{}", machine.node_name());
        let log = Redactor::of(cluster).log(&api.log(SYSTEM, &pod, false).await.ok()?);
        let heading = format!("The log of pod {SYSTEM}/{pod} ends:");
        (!log.is_empty()).then(|| {
            [heading]
                .into_iter()
                .chain(log.lines().map(Into::into))
                .collect()
        })
    }
}

/// Rancher overwrites the error that it meets on one of these. One that the user may not read is
/// passed over.
async fn unusable_objects(rancher: &Rancher, cluster: &Cluster) -> Vec<String> {
    let mut found = Vec::new();
    for object in ReferencedObject::all_of(cluster) {
        match rancher.look(&object.reference).await {
            Ok(Lookup::Gone) => found.push(format!("{} does not exist.", object.title())),
            Ok(Lookup::Present(live)) => {
                let names_it = |key: &&str| {
                    live.annotation(key)
                        .split(',')
                        .any(|name| name == cluster.name())
                };
                let lacking = object
                    .authorizations(cluster)
                    .into_iter()
                    .find(|key| !names_it(key));
                found.extend(lacking.map(|key| {
                    format!(
                        "{} does not name the cluster in its annotation {key}.",
                        object.title()
                    )
                }));
            }
            Ok(Lookup::Unseen(_)) | Err(_) => {}
        }
    }
    let sources = items(cluster.at(FILES))
        .iter()
        .flat_map(|entry| items(&entry["fileSources"]));
    let names = BTreeSet::from_iter(sources.map(|source| text(&source["configMap"]["name"])));
    for name in names.into_iter().filter(|name| !name.is_empty()) {
        let reference = CONFIG_MAP.named(cluster.namespace(), name);
        if rancher.look(&reference).await == Ok(Lookup::Gone) {
            found.push(format!("ConfigMap {reference} does not exist."));
        }
    }
    found
}
