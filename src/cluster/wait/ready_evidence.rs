//! Telling a `Ready` that means "every node has its plan" from one that does not.
//!
//! The planner hands out a minor change, such as the copy of the spec that every server keeps,
//! without a message. That very pass reports `Ready` and sets `appliedSpec`, and only the next one
//! sees that a node is behind. A cluster's owner cannot read the plans, so this looks for signs of
//! such a later pass, and without any lets the cluster stay quiet for long enough.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::footprint::Footprint;
use super::pools;
use crate::cluster::Census;
use crate::rancher::{Cluster, Machine, Role};

/// The later pass has been seen to come within five seconds.
const SETTLING: Duration = Duration::from_secs(10);
/// With no applied spec to go by, the conditions must hold this long to be believed.
const BLIND_SETTLING: Duration = Duration::from_secs(15);
/// Enough for one more look. Rancher updates a pool's deployment just after the control plane.
const SECOND_LOOK: Duration = Duration::from_millis(300);

#[derive(Default)]
pub struct Proof {
    /// When each machine was last reconciled, if nothing was under way before the write.
    at_rest: Option<HashMap<String, String>>,
    /// The machines that the planner has waited for since.
    busy: HashSet<String>,
    /// The time on a `Ready` that is no later than the pass which handed out the last plan.
    doubted: Option<String>,
    is_replanned: bool,
    /// Labels, taints and templates travel through Cluster API, and start passes of their own.
    altered_pools: HashSet<String>,
    /// How long Rancher took to pass the change on, which tells how busy it is.
    reaction: Duration,
}

impl Proof {
    /// For a create, or the end of an operation: each plan is then handed out with a message.
    pub fn unneeded() -> Self {
        Self {
            is_replanned: true,
            ..Self::default()
        }
    }

    /// For a write that turned the cluster of `before` into `after`.
    pub fn since(before: &Census, after: &Cluster, change: &Footprint) -> Self {
        let plane = before.plane();
        if !before.cluster.has_been_ready() && before.witness().is_none() {
            return Self::unneeded();
        }
        let machines = before.machines.iter().flat_map(|machines| &machines.all);
        let is_at_rest = before.witness().is_some()
            && before.machines.is_ok()
            && before.lag(&Footprint::Whole).is_none();
        let stamps = machines.map(|machine| (machine.name().to_owned(), reconciled_at(machine)));
        let moves_applied_spec = plane.is_some_and(|plane| {
            let missing = change.missing_from_control_plane(plane.applied_spec(), after.spec());
            !missing.is_empty()
        });
        Self {
            at_rest: is_at_rest.then(|| stamps.collect()),
            doubted: ready_at(before).filter(|_| is_at_rest && !moves_applied_spec),
            altered_pools: pools::altered(&before.cluster, after),
            ..Self::default()
        }
    }

    /// Takes in one look, made `elapsed` after the write.
    pub fn observe(&mut self, now: &Census, change: &Footprint, elapsed: Duration) {
        if now.not_passed_on(change).is_some() {
            self.reaction = elapsed;
            return;
        }
        if let (Some(stamps), Ok(machines)) = (&self.at_rest, &now.machines) {
            let has_worked = |machine: &&Machine| {
                !machine.is("Reconciled")
                    || stamps.get(machine.name()) != Some(&reconciled_at(machine))
            };
            let busy = machines.staying().filter(has_worked);
            self.busy
                .extend(busy.map(|machine| machine.name().to_owned()));
        }
        if now.witness().is_none() || !now.unplanned(change).is_empty() {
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
    pub fn objection(&self, now: &Census) -> Option<String> {
        pools::lag_in_place(
            &now.cluster,
            now.machines.as_ref().ok()?,
            &self.altered_pools,
        )
    }

    /// For how long a cluster that looks done must stay so.
    pub fn settling(&self, now: &Census) -> Duration {
        let is_proven = self.is_replanned || self.last_servers_have_worked(now);
        if now.witness().is_none() {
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
    fn last_servers_have_worked(&self, now: &Census) -> bool {
        let servers = now.seen().filter(|machine| machine.roles().is_server());
        let (etcd, others): (Vec<_>, Vec<_>) =
            servers.partition(|machine| machine.roles().has(Role::Etcd));
        let last = if others.is_empty() { etcd } else { others };
        // A machine hears that the planner waits for it a moment before the control plane does.
        let is_done = |one: &&Machine| self.busy.contains(one.name()) && one.is("Reconciled");
        !last.is_empty() && last.iter().all(is_done)
    }
}

/// When the control plane last turned ready; `None` while it is not.
fn ready_at(census: &Census) -> Option<String> {
    let ready = census.plane()?.condition("Ready")?;
    ready.is_true().then(|| ready.since().to_owned())
}

fn reconciled_at(machine: &Machine) -> String {
    let reconciled = machine.condition("Reconciled");
    reconciled
        .map_or("", |reconciled| reconciled.since())
        .to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::kube::{Lookup, Object};
    use crate::rancher::{ControlPlane, Machines};

    /// A time of 0 stands for a condition that is not true.
    fn condition(kind: &str, time: u8) -> Json {
        let status = if time == 0 { "Unknown" } else { "True" };
        json!([{"type": kind, "status": status, "lastTransitionTime": time.to_string()}])
    }

    /// The cluster at `version`, its applied version, and the times on `Ready` and on each server.
    fn look(version: u8, applied: u8, ready: u8, servers: &[u8]) -> Census {
        let spec = |version: u8| json!({"kubernetesVersion": format!("v1.30.{version}+rke2r1")});
        let server = |(index, time): (usize, &u8)| {
            Machine(Object(json!({
                "metadata": {"name": index.to_string(), "labels": {Role::Etcd.label(): "true"}},
                "status": {"conditions": condition("Reconciled", *time)},
            })))
        };
        let status = json!({"conditions": condition("Updated", ready)});
        Census {
            cluster: Cluster(Object(json!({"spec": spec(version), "status": status}))),
            control_plane: Lookup::Present(ControlPlane(Object(json!({
                "metadata": {"name": "demo"}, "spec": spec(version),
                "status": {"appliedSpec": spec(applied), "conditions": condition("Ready", ready)},
            })))),
            machines: Ok(Machines {
                all: servers.iter().enumerate().map(server).collect(),
                may_be_incomplete: false,
            }),
        }
    }

    fn is_proven(before: Census, looks: &[Census]) -> bool {
        let last = looks.last().unwrap();
        let change = Footprint::between(before.cluster.spec(), last.cluster.spec());
        let mut proof = Proof::since(&before, &last.cluster, &change);
        for now in looks {
            proof.observe(now, &change, Duration::ZERO);
        }
        assert_eq!(last.lag(&change), None);
        proof.settling(last) < SETTLING
    }

    fn at_rest() -> Census {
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
