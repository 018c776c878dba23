//! How far Rancher's planner has got. A Machine that is queued says the same as one that has
//! finished, so that can be told only from the planner's message and from the kubelets' versions.

use std::fmt;

use super::ClusterState;
use crate::rancher::messages::{self, Tier};
use crate::rancher::{ControlPlane, Machine, Role};

/// It displays as "workers 2 of 5".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    pub role: Role,
    pub done: usize,
    pub total: usize,
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.role {
            Role::Worker => f.write_str("workers")?,
            role => write!(f, "{role} nodes")?,
        }
        write!(f, " {} of {}", self.done, self.total)
    }
}

/// Where a machine is in a rollout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    Done,
    Current,
    Queued,
    /// Its conditions are stale, or cannot tell.
    Unknown,
}

impl ClusterState {
    /// What the planner waits for; empty if nothing. The cluster has a copy, for its members.
    pub fn planner_message(&self) -> String {
        (self.plane()).map_or_else(|| self.cluster.message(), ControlPlane::message)
    }

    /// Rancher's message with each machine by the name of its node.
    pub fn with_node_names(&self, message: &str) -> String {
        let rename = |piece: &str| {
            let name = piece.trim_end_matches(|sign: char| !sign.is_alphanumeric());
            let machine = self.listed().find(|one| one.name() == name);
            let node = machine
                .map(Machine::host_name)
                .filter(|node| !node.is_empty());
            node.map_or_else(|| piece.to_owned(), |node| piece.replacen(name, node, 1))
        };
        message
            .split_inclusive([' ', ',', '['])
            .map(rename)
            .collect()
    }

    /// Of the tier that the planner is at. `None` if that cannot be counted.
    pub fn progress(&self) -> Option<Progress> {
        let message = self.planner_message();
        let tier = messages::tier(&message)?;
        // Windows workers are a tier of their own.
        let os = self
            .seen()
            .find(|one| tier.named.contains(&one.name()))?
            .os();
        let is_member = |one: &&Machine| match tier.role {
            Role::Worker => first_role(one) == Role::Worker && one.os() == os,
            role => one.roles().has(role),
        };
        let members = Vec::from_iter(self.seen().filter(is_member));
        let is_left = |one: &&&Machine| self.awaits_upgrade(one) || one.has_pending_plan();
        let by_version = self
            .is_upgrading()
            .then(|| members.iter().filter(is_left).count());
        Some(Progress {
            role: tier.role,
            done: members.len().checked_sub(tier.left.or(by_version)?)?,
            total: members.len(),
        })
    }

    /// The planner's message with the count, and with what its first busy node waits for.
    pub(super) fn planner_report(&self) -> String {
        let message = self.planner_message();
        let busy = self
            .seen()
            .find(|one| self.turn(one, &message) == Turn::Current);
        let detail = busy.filter(|one| !message.contains(one.plan_message()));
        let detail = detail.map(|one| format!(" ({}: {})", one.host_name(), one.plan_message()));
        let count = self.progress().map(|progress| format!("{progress}, "));
        let [count, detail] = [count, detail].map(Option::unwrap_or_default);
        format!("{count}{}{detail}", self.with_node_names(&message))
    }

    /// `planner` is [`ClusterState::planner_message`]. The planner stops at the first tier that waits,
    /// and at none while it is paused or runs an operation.
    pub fn turn(&self, machine: &Machine, planner: &str) -> Turn {
        let is_through = planner.is_empty() || messages::is_past_all_tiers(planner);
        let (role, is_busy) = (first_role(machine), machine.has_pending_plan());
        match messages::tier(planner) {
            None if is_through && is_busy => Turn::Current,
            None if is_through => Turn::Done,
            Some(tier) if role <= tier.role && is_busy => Turn::Current,
            _ if self.awaits_upgrade(machine) => Turn::Queued,
            None => Turn::Unknown,
            Some(tier) if tier.named.contains(&machine.name()) => Turn::Queued,
            Some(tier) if role < tier.role || self.is_upgrading() => Turn::Done,
            Some(Tier {
                role: at,
                named,
                left,
            }) if role == at && left == Some(named.len()) => Turn::Done,
            Some(_) => Turn::Unknown,
        }
    }

    fn is_upgrading(&self) -> bool {
        let (applied, wanted) = (self.applied_version(), self.cluster.kubernetes_version());
        !applied.is_empty() && kubernetes_part(applied) != kubernetes_part(wanted)
    }

    fn awaits_upgrade(&self, machine: &Machine) -> bool {
        let (runs, wanted) = (machine.kubelet_version(), self.cluster.kubernetes_version());
        self.is_upgrading() && kubernetes_part(runs) != kubernetes_part(wanted)
    }
}

/// That of the first tier in which the planner meets it.
fn first_role(machine: &Machine) -> Role {
    machine.roles().iter().next().unwrap_or(Role::Worker)
}

/// A kubelet need not report the release's `+rke2r2`.
fn kubernetes_part(version: &str) -> &str {
    version.split('+').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Turn::{Current, Done, Queued, Unknown};
    use super::*;
    use crate::kube::Object;
    use crate::rancher::Cluster;
    use crate::rancher::machine::fixtures::machines;

    /// With `upgraded`, those machines run the new version and the others the old one.
    fn state(message: &str, upgraded: Option<&str>) -> ClusterState {
        let mut all = machines("ec w1 w2p w3 w4 w5");
        for machine in &mut all {
            let is_new = upgraded.is_none_or(|names| names.contains(machine.name()));
            let version = if is_new { "v1.31.2" } else { "v1.31.1" };
            machine.edit(|json| json["status"]["nodeInfo"]["kubeletVersion"] = version.into());
        }
        let cluster = json!({"spec": {"kubernetesVersion": "v1.31.2+rke2r1"}});
        let applied = upgraded.map_or("v1.31.2+rke2r1", |_| "v1.31.1+rke2r1");
        ClusterState::of_machines(Cluster(Object(cluster)), all).with_plane(json!({"status": {
            "appliedSpec": {"kubernetesVersion": applied},
            "conditions": [{"type": "Ready", "status": "Unknown", "message": message}],
        }}))
    }

    #[test]
    fn a_queued_machine_is_never_counted_as_finished() {
        let (all, some) = (
            "configuring worker node(s) w2p,w3",
            "configuring worker node(s) w2p,w3,w4 and 1 more",
        );
        let drain = "draining worker node(s) w2p: draining node";
        for (message, upgraded, count, turns) in [
            (
                all,
                None,
                "workers 3 of 5",
                [Done, Done, Current, Queued, Done, Done],
            ),
            (
                some,
                None,
                "workers 1 of 5",
                [Done, Unknown, Current, Queued, Queued, Unknown],
            ),
            (
                drain,
                None,
                "",
                [Done, Unknown, Current, Unknown, Unknown, Unknown],
            ),
            (
                drain,
                Some("ec w1"),
                "workers 1 of 5",
                [Done, Done, Current, Queued, Queued, Queued],
            ),
            (
                "configuring etcd node(s) ec",
                None,
                "etcd nodes 0 of 1",
                [Queued, Unknown, Unknown, Unknown, Unknown, Unknown],
            ),
            (
                "CAPI cluster or RKEControlPlane is paused",
                None,
                "",
                [Unknown; 6],
            ),
        ] {
            let state = state(message, upgraded);
            let progress = state.progress().map(|progress| progress.to_string());
            assert_eq!(progress.unwrap_or_default(), count, "{message}");
            let found = Vec::from_iter(state.seen().map(|one| state.turn(one, message)));
            assert_eq!(found, turns, "{message}");
        }
    }

    #[test]
    fn a_report_has_the_count_the_nodes_names_and_a_reason() {
        let mut state = state("configuring worker node(s) w2p,w3", None);
        let machine = &mut state.machines.as_mut().unwrap().all[2];
        machine.edit(|json| json["status"]["nodeRef"]["name"] = "ip-1".into());
        let expected =
            "workers 3 of 5, configuring worker node(s) ip-1,w3 (ip-1: waiting for plan)";
        assert_eq!(state.planner_report(), expected);
    }
}
