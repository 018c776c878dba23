//! Reading a group and its cluster.

use std::collections::HashSet;

use futures_util::future::BoxFuture;
use jiff::Timestamp;

use super::history::InstanceHistory;
use super::instance::GroupInstance;
use super::state::NodeGroupReading;
use super::{NodeGroupState, RollPolicy};
use crate::aws::{Autoscaling, Group, History};
use crate::cluster::state::{ClusterState, PauseEffect, running_operation};
use crate::kube::{Error, Lookup};
use crate::rancher::{Cluster, Machine, Machines, Rancher};

pub struct NodeGroupReader<'a> {
    pub aws: Autoscaling,
    pub cluster: &'a Cluster,
    /// The group's ARN in state, or nothing.
    pub arn: &'a str,
    /// For a destroy, which reads a group that AWS does not have as empty. Its state has no ARN.
    pub may_be_gone: bool,
}

impl NodeGroupReader<'_> {
    pub async fn state(
        &self,
        rancher: &Rancher,
        policy: &RollPolicy,
        history: &InstanceHistory,
    ) -> Result<NodeGroupState, Error> {
        let state = NodeGroupState::of(self.look(rancher, policy).await?, policy, history);
        self.with_other_clusters(rancher, state, |_| false).await
    }

    /// Looks for each instance that is about to be terminated in the other clusters. That list can
    /// be long, so it is not read for one that `is_accounted_for`.
    pub(super) async fn with_other_clusters(
        &self,
        rancher: &Rancher,
        state: NodeGroupState,
        is_accounted_for: impl Fn(&GroupInstance) -> bool,
    ) -> Result<NodeGroupState, Error> {
        if state.unused().all(is_accounted_for) {
            return Ok(state);
        }
        Ok(state.with_elsewhere(rancher.machines_beside(self.cluster).await?))
    }

    pub(super) fn look<'a>(
        &'a self,
        rancher: &'a Rancher,
        policy: &'a RollPolicy,
    ) -> BoxFuture<'a, Result<NodeGroupReading, Error>> {
        Box::pin(async move {
            // Before the machines, so that an instance which joins in between has its machine.
            let (now, found) = (Timestamp::now(), self.group(rancher).await?);
            let (exists, mut group) = (found.is_some(), found.unwrap_or_default());
            let cluster = rancher.reread(self.cluster).await?;
            let (state, nodes) = tokio::try_join!(
                ClusterState::read(rancher, cluster.clone()),
                rancher.nodes(cluster.management_id())
            )?;
            if state.known_machines()?.are_hidden() && cluster.has_been_ready() {
                return Err(Error::Forbidden("it sees none of the machines".into()));
            }
            let (is_reachable, is_paused) = (state.is_reachable(), state.is_paused());
            let machines = with_fresh_marks(rancher, &group, &state).await?;
            let plane = state.control_plane.certain()?;
            let in_doubt = in_doubt(&group, &machines);
            let activity = match exists {
                true => {
                    (self
                        .aws
                        .complete(rancher, &mut group, policy.version, &in_doubt))
                    .await?
                }
                false => History::default(),
            };
            Ok(NodeGroupReading {
                operation: (plane.as_ref()).and_then(|plane| running_operation(&cluster, plane)),
                pause: (plane.filter(|_| is_paused))
                    .map(|plane| PauseEffect::of_paused(&cluster, &plane))
                    .unwrap_or_default(),
                elsewhere: Vec::new(),
                activity,
                is_reachable,
                group,
                machines,
                nodes,
                now,
            })
        })
    }

    async fn group(&self, rancher: &Rancher) -> Result<Option<Group>, Error> {
        let group = match self.aws.group(rancher).await {
            Err(Error::NotServed(_)) if self.may_be_gone => return Ok(None),
            found => found?,
        };
        if self.arn.is_empty() || Group::place(&group.arn) == Group::place(self.arn) {
            return Ok(Some(group));
        }
        Err(Error::Misconfigured(format!(
            "AWS answered with a group of that name in another account or region: {}, where state \
             has {}. Check the credentials and the region. If the group has really moved, apply \
             with -replace for this resource, which removes no node",
            group.arn, self.arn
        )))
    }
}

/// A standard user's list can be minutes old. Without the mark that a killed apply has left, an
/// instance on standby would be taken for somebody else's, and with an old one for a roll's.
async fn with_fresh_marks(
    rancher: &Rancher,
    group: &Group,
    state: &ClusterState,
) -> Result<Vec<Machine>, Error> {
    let Machines {
        all: mut machines,
        may_be_incomplete,
    } = state.known_machines()?.clone();
    let may_be_stale = |machine: &&mut Machine| {
        let mut on_standby = group.instances.iter().filter(|one| one.is_on_standby());
        may_be_incomplete && on_standby.any(|one| machine.instance_id() == Some(&one.id))
    };
    for machine in Vec::from_iter(machines.iter_mut().filter(may_be_stale)) {
        if let Lookup::Present(fresh) = state.reread_machine(rancher, machine).await? {
            *machine = fresh;
        }
    }
    Ok(machines)
}

/// The instances whose past matters: those without a node, and those that may have left one behind.
fn in_doubt(group: &Group, machines: &[Machine]) -> Vec<String> {
    let joined = machines.iter().filter(|one| one.has_joined());
    let joined = HashSet::<_>::from_iter(joined.filter_map(Machine::instance_id));
    let listed = group.instances.iter().map(|one| one.id.as_str());
    let unwell = machines.iter().filter(|one| !one.is_up());
    let absent =
        (unwell.filter_map(Machine::instance_id)).filter(|id| group.instance(id).is_none());
    let unjoined = listed.filter(|id| !joined.contains(id));
    unjoined.chain(absent).map(str::to_owned).collect()
}
