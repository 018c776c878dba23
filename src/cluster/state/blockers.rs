//! What blocks every rollout until somebody acts: a machine that is down, or a role that has none.

use std::collections::BTreeSet;
use std::time::Duration;

use super::ClusterState;
use crate::rancher::{Machine, Pool, Role};
use crate::terraform::Diagnostic;
use crate::wording::{listed, listed_if_any};

/// A running host fetches a new plan within seconds.
const SILENT_HOST: Duration = Duration::from_secs(30);
/// Its agent still reports, so the change may be the very thing that repairs its node.
const FAILING_PROBES: Duration = Duration::from_secs(300);

pub struct Blockers<'a> {
    state: &'a ClusterState,
    /// Dead, or registered without a node.
    machines: Vec<&'a Machine>,
    vacant: Vec<Role>,
}

impl<'a> Blockers<'a> {
    pub fn of(state: &'a ClusterState) -> Self {
        let pools = state.cluster.pools();
        let is_blocker = |machine: &&Machine| match machine.pool() {
            Some(name) => {
                let pool = Pool::find(&state.cluster, name);
                machine.is_dead() && pool.is_some_and(|pool| !pool.replaces_unhealthy_nodes())
            }
            None => machine.is_dead() || !machine.has_joined(),
        };
        let is_vacant = |role: &Role| {
            let fills = |pool: &Pool| pool.quantity() > 0 && pool.roles().has(*role);
            !state.may_be_incomplete()
                && !state.seen().any(|machine| machine.roles().has(*role))
                && !pools.iter().any(fills)
        };
        Self {
            state,
            machines: state.seen().filter(is_blocker).collect(),
            vacant: Role::ALL.into_iter().filter(is_vacant).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.machines.is_empty() && self.vacant.is_empty()
    }

    /// The roles that no machine has, and that no pool will fill.
    pub fn vacant_roles(&self) -> &[Role] {
        &self.vacant
    }

    pub fn dead(&self) -> Vec<String> {
        let dead = self.machines.iter().filter(|machine| machine.is_dead());
        dead.map(|machine| machine.name().to_owned()).collect()
    }

    /// The resources that may clear the way: each `rke2_node` by its machine's name, and each
    /// `rke2_node_group` by its annotation. Only AWS knows which group has an instance.
    pub fn owners(&self) -> BTreeSet<String> {
        let (held, others): (Vec<&Machine>, Vec<_>) =
            self.machines.iter().partition(|one| one.is_held());
        let is_instance = |one: &&Machine| one.pool().is_none() && one.instance_id().is_some();
        let is_for_a_group = !self.vacant.is_empty() || others.iter().any(is_instance);
        let groups = self.state.cluster.node_groups().filter(|_| is_for_a_group);
        let held = held.into_iter().map(|machine| machine.name());
        held.chain(groups).map(str::to_owned).collect()
    }

    /// How long a wait bears with them. `None` leaves that to its timeout, since something else is
    /// under way, or a machine that was not `dead_at_start` may only be restarting.
    pub fn patience(&self, dead_at_start: &[String]) -> Option<Duration> {
        let (lasting, passing): (Vec<&Machine>, Vec<&Machine>) = (self.machines.iter())
            .partition(|one| one.is_dead() && dead_at_start.iter().any(|name| name == one.name()));
        let is_at_work = |one: &Machine| {
            let is_busy = one.is_terminating() || !one.has_joined() || one.has_pending_plan();
            is_busy && !lasting.contains(&one)
        };
        if self.is_empty() || !passing.is_empty() || self.state.listed().any(is_at_work) {
            return None;
        }
        match lasting.iter().any(|one| one.fails_a_probe()) {
            true => Some(FAILING_PROBES),
            false => Some(SILENT_HOST),
        }
    }

    /// For the plan of a change that has to reach the nodes.
    pub fn warning(state: &'a ClusterState) -> Option<Diagnostic> {
        let (blockers, cluster) = (Self::of(state), &state.cluster);
        (!blockers.is_empty() && cluster.has_been_ready()).then(|| {
            let summary = format!("Cluster {} cannot finish a rollout", cluster.reference());
            Diagnostic::warning(summary, blockers.name())
                .advise("Unless this is fixed first, the apply stores the change and then fails.")
        })
    }

    fn name(&self) -> String {
        let mut sentences = Vec::new();
        if !self.machines.is_empty() {
            let hosts = self.machines.iter().map(|one| one.host_name());
            sentences.push(format!(
                "Rancher cannot finish while these machines are down: {}. Their nodes are {}.",
                Machine::describe(self.machines.iter().copied()),
                listed(hosts)
            ));
        }
        if let Some(roles) = listed_if_any(&self.vacant) {
            sentences.push(format!(
                "Rancher changes no node while the cluster has no {roles} node."
            ));
        }
        sentences.join(" ")
    }

    /// Whole sentences that name them, and say what to do.
    pub fn describe(&self) -> String {
        let turn = match self.owners().is_empty() {
            true => "",
            false => {
                "Apply again: the cluster's rke2_node_group or rke2_node will then replace the \
                 nodes and finish this wait. If that apply fails too, fix the nodes by hand. "
            }
        };
        let remedy = match self.machines.first() {
            Some(machine) => format!(
                "Repair each host, or remove its node with `terraform-provider-rke2 remove-node \
                 {} {}`. Then apply again.",
                self.state.cluster.reference(),
                machine.name()
            ),
            None => "Register such a node, and apply again. If this configuration creates it, \
                     apply once with wait_for_rollout = false."
                .into(),
        };
        format!("{} {turn}{remedy}", self.name())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::cluster::spec::fixtures::{put_in_pool, with_pool};
    use crate::kube::Object;
    use crate::rancher::Cluster;
    use crate::rancher::machine::fixtures::machines;
    use crate::rancher::machine::{HELD_ANNOTATION, INSTANCE_LABEL};

    fn state(cluster: Json, all: Vec<Machine>) -> ClusterState {
        ClusterState::of_machines(Cluster(Object(cluster)), all)
    }

    fn patience(all: Vec<Machine>, dead_at_start: &str) -> Option<Duration> {
        Blockers::of(&state(json!({}), all)).patience(&[dead_at_start.into()])
    }

    #[test]
    fn a_wait_ends_early_only_for_what_was_dead_before_it_and_alone_holds_it_up() {
        for (codes, dead_at_start, expected) in [
            ("ec w", "", None),
            ("ec w w!", "w!", Some(SILENT_HOST)),
            ("ec w w!p", "w!p", Some(SILENT_HOST)),
            ("ec w w!", "", None),
            ("ecp w w!", "w!", None),
            ("ec w? w!", "w!", None),
            ("ec wx w!", "w!", None),
            ("ec w w~", "w~", None),
            ("ec", "", Some(SILENT_HOST)),
        ] {
            let patience = patience(machines(codes), dead_at_start);
            assert_eq!(patience, expected, "{codes}");
        }
    }

    #[test]
    fn a_host_that_still_reports_gets_time_to_be_repaired() {
        let mut all = machines("w-p ec");
        all[0].edit(|json| {
            json["status"]["conditions"][1]["message"] = "waiting for probes: kubelet".into()
        });
        assert_eq!(patience(all, "w-p"), Some(FAILING_PROBES));
    }

    #[test]
    fn a_pool_that_replaces_its_dead_machines_holds_nothing_up() {
        let is_blocked = |timeout: Json| {
            let pool = json!({"name": "a", "workerRole": true, "unhealthyNodeTimeout": timeout});
            let mut all = machines("w! ec");
            put_in_pool(&mut all[0], "a");
            !Blockers::of(&state(with_pool(pool).0, all)).is_empty()
        };
        assert_eq!([Json::Null, "5m0s".into()].map(is_blocked), [true, false]);
    }

    #[test]
    fn only_a_resource_that_can_replace_the_machine_takes_the_wait_over() {
        const GROUP: &str = "terraform-provider-rke2/node-group-0a";
        let owners = |has_group: bool, is_instance: bool, is_held: bool| {
            let mut all = machines("w! ec w");
            if is_instance {
                let id = "i-0123456789abcdef0";
                all[0].edit(|json| json["metadata"]["labels"][INSTANCE_LABEL] = id.into());
            }
            all[0].set_annotation(HELD_ANNOTATION, is_held.then(|| "true".into()));
            let mut cluster = json!({});
            if has_group {
                cluster["metadata"]["annotations"][GROUP] = "id".into();
            }
            Vec::from_iter(Blockers::of(&state(cluster, all)).owners())
        };
        assert_eq!(owners(false, true, false), [""; 0]);
        assert_eq!(owners(true, false, false), [""; 0]);
        assert_eq!(owners(true, true, false), [GROUP]);
        assert_eq!(owners(true, true, true), ["w!"]);
    }
}
