//! Telling a `Ready` that means "every node has its plan" from one that does not.
//!
//! The planner hands out a minor change, such as the copy of the spec that every server keeps,
//! without a message. That very pass reports `Ready` and sets `appliedSpec`, and only the next one
//! sees that a node is behind. A cluster's owner cannot read the plans, so this looks for signs of
//! such a later pass, and without any lets the cluster stay quiet for long enough.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;

use crate::cluster::state::{ChangedPaths, ClusterState, altered_pools, pools_lag_in_place};
use crate::kube::{Object, Reason, items, text};
use crate::rancher::{Cluster, Machine, Role};

/// The later pass has been seen to come within five seconds.
pub const SETTLING: Duration = Duration::from_secs(10);
/// With no applied spec to go by, the conditions must hold this long to be believed.
const BLIND_SETTLING: Duration = Duration::from_secs(15);
/// Enough for one more look. Rancher updates a pool's deployment just after the control plane.
const SECOND_LOOK: Duration = Duration::from_millis(300);

#[derive(Default)]
pub struct ReadyEvidence {
    /// When each machine was last reconciled, if nothing was under way before the write.
    at_rest: Option<HashMap<String, String>>,
    /// The machines that the planner has waited for since.
    busy: HashSet<String>,
    /// The time on a `Ready` that is no later than the pass which handed out the last plan.
    doubted: Option<String>,
    is_replanned: bool,
    /// Labels, taints and templates travel through Cluster API, and start passes of their own.
    altered_pools: HashSet<String>,
    /// No write of this apply's is on its way, so a control plane that is long quiet is done.
    trusts_quiet: bool,
    /// How long Rancher took to pass the change on, which tells how busy it is.
    reaction: Duration,
}

impl ReadyEvidence {
    /// For a create, or the end of an operation: each plan is then handed out with a message.
    pub fn unneeded() -> Self {
        Self {
            is_replanned: true,
            ..Self::default()
        }
    }

    /// For a write of some earlier run, which may have been only a moment ago.
    pub fn of_earlier_write() -> Self {
        Self {
            trusts_quiet: true,
            ..Self::default()
        }
    }

    pub fn since(before: &ClusterState, after: &Cluster, change: &ChangedPaths) -> Self {
        let plane = before.plane();
        if !before.cluster.has_been_ready() && before.applied_plane().is_none() {
            return Self::unneeded();
        }
        let is_at_rest = before.applied_plane().is_some()
            && before.machines.is_ok()
            && before.lag(&ChangedPaths::Whole).is_none();
        let times = (before.listed()).map(|one| (one.name().into(), one.plan_changed_at().into()));
        let moves_applied_spec = plane.is_some_and(|plane| {
            let missing = change.missing_from_control_plane(plane.applied_spec(), after.spec());
            !missing.is_empty()
        });
        Self {
            at_rest: is_at_rest.then(|| times.collect()),
            doubted: ready_at(before).filter(|_| is_at_rest && !moves_applied_spec),
            altered_pools: altered_pools(&before.cluster, after),
            ..Self::default()
        }
    }

    /// Takes in one look, made `elapsed` after the write.
    pub fn observe(&mut self, now: &ClusterState, change: &ChangedPaths, elapsed: Duration) {
        if now.not_passed_on(change).is_some() {
            self.reaction = elapsed;
            return;
        }
        if let (Some(times), Ok(machines)) = (&self.at_rest, &now.machines) {
            let has_worked = |machine: &&Machine| {
                !machine.has_applied_plan()
                    || times.get(machine.name()).map(String::as_str)
                        != Some(machine.plan_changed_at())
            };
            let busy = machines.staying().filter(has_worked);
            self.busy
                .extend(busy.map(|machine| machine.name().to_owned()));
        }
        if now.applied_plane().is_none() || !now.unplanned(change).is_empty() {
            return;
        }
        match (ready_at(now), &self.doubted) {
            (Some(time), None) => self.doubted = Some(time),
            (Some(time), Some(doubted)) => self.is_replanned |= time != *doubted,
            // Without either, this may still be an earlier change's rollout.
            (None, doubted) => self.is_replanned |= doubted.is_some() || self.at_rest.is_some(),
        }
    }

    /// Why a cluster that looks done is known not to be.
    pub fn objection(&self, now: &ClusterState) -> Option<Reason> {
        let machines = now.machines.as_ref().ok()?;
        pools_lag_in_place(&now.cluster, machines, &self.altered_pools)
    }

    /// For how long a cluster that looks done must stay so.
    pub fn settling(&self, now: &ClusterState) -> Duration {
        let is_proven = self.is_replanned || self.last_servers_have_worked(now);
        if self.trusts_quiet && now.is_quiet() {
            Duration::ZERO
        } else if now.applied_plane().is_none() {
            BLIND_SETTLING
        } else if !self.altered_pools.is_empty() || !is_proven {
            SETTLING + 3 * self.reaction.min(SETTLING)
        } else if now.cluster.pools().is_empty() {
            self.reaction.min(SETTLING)
        } else {
            self.reaction.clamp(SECOND_LOOK, SETTLING)
        }
    }

    /// Only servers get minor changes. Once the planner has waited for those that it takes last,
    /// the pass that finds them done has none left to hand out.
    fn last_servers_have_worked(&self, now: &ClusterState) -> bool {
        let servers = now.seen().filter(|machine| machine.roles().is_server());
        let (etcd, others): (Vec<_>, Vec<_>) =
            servers.partition(|machine| machine.roles().has(Role::Etcd));
        let last = if others.is_empty() { etcd } else { others };
        // A machine hears that the planner waits for it a moment before the control plane does.
        let is_done = |one: &&Machine| self.busy.contains(one.name()) && one.has_applied_plan();
        !last.is_empty() && last.iter().all(is_done)
    }
}

impl ClusterState {
    /// Whether Rancher last wrote so long ago that the later pass has come, even by a clock that
    /// is some seconds ahead of Rancher's.
    pub fn is_quiet(&self) -> bool {
        let object: &Object = self.plane().map_or(&self.cluster, |plane| plane);
        let writes = items(object.at("/metadata/managedFields")).iter();
        let times = writes.filter_map(|write| text(&write["time"]).parse::<Timestamp>().ok());
        times.max().is_some_and(|last| {
            Duration::try_from(Timestamp::now().duration_since(last))
                .is_ok_and(|age| age >= 2 * SETTLING)
        })
    }
}

fn ready_at(state: &ClusterState) -> Option<String> {
    state.plane()?.ready_since().map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::kube::Lookup;
    use crate::rancher::machine::fixtures;

    /// A time of 0 stands for a condition that is not true.
    fn condition(kind: &str, time: u8) -> Json {
        let status = if time == 0 { "Unknown" } else { "True" };
        json!([{"type": kind, "status": status, "lastTransitionTime": time.to_string()}])
    }

    /// The cluster at `version`, its applied version, and the times on `Ready` and on each server.
    fn look(version: u8, applied: u8, ready: u8, servers: &[u8]) -> ClusterState {
        let spec = |version: u8| json!({"kubernetesVersion": format!("v1.30.{version}+rke2r1")});
        let server = |(index, time): (usize, &u8)| {
            fixtures::parse(json!({
                "metadata": {"name": index.to_string(), "labels": {Role::Etcd.label(): "true"}},
                "status": {"conditions": condition("Reconciled", *time)},
            }))
        };
        let status = json!({"conditions": condition("Updated", ready)});
        let cluster = Cluster(Object(json!({"spec": spec(version), "status": status})));
        let machines = servers.iter().enumerate().map(server).collect();
        ClusterState::of_machines(cluster, machines).with_plane(json!({
            "metadata": {"name": "demo"}, "spec": spec(version),
            "status": {"appliedSpec": spec(applied), "conditions": condition("Ready", ready)},
        }))
    }

    fn is_proven(before: ClusterState, looks: &[ClusterState]) -> bool {
        let last = looks.last().unwrap();
        let change = ChangedPaths::between(before.cluster.spec(), last.cluster.spec());
        let mut evidence = ReadyEvidence::since(&before, &last.cluster, &change);
        for now in looks {
            evidence.observe(now, &change, Duration::ZERO);
        }
        assert_eq!(last.lag(&change), None);
        evidence.settling(last) < SETTLING
    }

    fn at_rest() -> ClusterState {
        look(1, 1, 1, &[1, 1])
    }

    #[test]
    fn the_pass_that_hands_out_the_last_plan_proves_nothing() {
        assert!(!is_proven(at_rest(), &[look(1, 1, 1, &[1, 1])]));
        assert!(!is_proven(at_rest(), &[look(2, 2, 1, &[1, 1])]));
        assert!(!is_proven(at_rest(), &[look(2, 2, 1, &[0, 0])]));
        // It may come at the end of another server's restart.
        let restart = [look(2, 1, 0, &[0, 1]), look(2, 2, 2, &[2, 1])];
        assert!(!is_proven(at_rest(), &restart));
    }

    #[test]
    fn a_later_pass_is_proof_whether_or_not_it_was_seen_waiting() {
        let seen = [look(2, 2, 0, &[0, 1]), look(2, 2, 2, &[2, 1])];
        assert!(is_proven(at_rest(), &seen));
        let missed = [look(2, 2, 1, &[1, 1]), look(2, 2, 2, &[2, 1])];
        assert!(is_proven(at_rest(), &missed));
        assert!(is_proven(at_rest(), &[look(1, 1, 2, &[2, 1])]));
        assert!(is_proven(at_rest(), &[look(2, 2, 2, &[2, 2])]));
    }

    #[test]
    fn an_earlier_write_is_doubted_until_the_control_plane_is_long_quiet() {
        let settling = |seconds_ago: Option<u64>| {
            let mut now = at_rest();
            let time = seconds_ago.map(|ago| Timestamp::now() - Duration::from_secs(ago));
            if let (Lookup::Present(plane), Some(time)) = (&mut now.control_plane, time) {
                plane.0.0["metadata"]["managedFields"] =
                    json!([{"time": "2020-01-01T00:00:00Z"}, {"time": time.to_string()}]);
            }
            ReadyEvidence::of_earlier_write().settling(&now)
        };
        let expected = [SETTLING, SETTLING, Duration::ZERO];
        assert_eq!([None, Some(0), Some(600)].map(settling), expected);
    }

    #[test]
    fn the_end_of_an_earlier_rollout_proves_nothing() {
        let busy = || look(1, 1, 0, &[0, 0]);
        let ended = || look(1, 1, 2, &[2, 2]);
        assert!(!is_proven(busy(), &[busy(), ended()]));
        assert!(is_proven(
            busy(),
            &[ended(), busy(), look(1, 1, 3, &[3, 2])]
        ));
    }
}
