//! What Rancher and Cluster API tell only in words. No other file reads their messages.

use super::Role;

/// The nodes at which the planner has stopped. It takes etcd, the control plane and workers in turn.
#[derive(Debug, PartialEq, Eq)]
pub struct Tier<'a> {
    pub role: Role,
    /// Up to three of the machines that it waits for.
    pub named: Vec<&'a str>,
    /// How many of the tier have yet to get the change, or to finish. The planner does not say while
    /// it drains or uncordons, nor at the init node.
    pub left: Option<usize>,
}

/// Reads "configuring worker node(s) a,b,c and 2 more".
pub fn tier(planner: &str) -> Option<Tier<'_>> {
    let (head, rest) = planner.split_once(" node(s) ")?;
    let (verb, tier) = head.split_once(' ')?;
    let role = match tier {
        "bootstrap" | "etcd" => Role::Etcd,
        "control plane" => Role::ControlPlane,
        "worker" => Role::Worker,
        _ => return None,
    };
    let mut words = rest.split(':').next()?.split(' ');
    let named = Vec::from_iter(words.next()?.split(','));
    let more: usize = words.nth(1).and_then(|n| n.parse().ok()).unwrap_or(0);
    let lists_all = verb == "configuring" && tier != "bootstrap";
    let left = lists_all.then(|| named.len().saturating_add(more));
    Some(Tier { role, named, left })
}

/// Whether the planner has been through every tier, and only remarks on machines that are unwell.
pub fn is_past_all_tiers(planner: &str) -> bool {
    planner.contains("machine(s)")
}

pub fn needs_restore(planner: &str) -> bool {
    planner.contains("Restoration from etcd snapshot is required")
}

/// Whether the machine's agent has a plan, and has not reported on it.
pub fn awaits_node_agent(plan: &str) -> bool {
    plan.contains("waiting for agent to check in") || plan.contains("for plan to be applied")
}

pub fn awaits_uncordon(plan: &str) -> bool {
    plan.contains("waiting for uncordon")
}

pub fn awaits_kubelet(plan: &str) -> bool {
    plan.contains("waiting for kubelet to update")
}

/// The probes that a machine's agent reports as failing, such as `etcd` or `kubelet`.
pub fn failing_probes(plan: &str) -> impl Iterator<Item = &str> {
    // Rancher joins the names and its other remarks alike with commas. A name is one word.
    let (_, names) = plan.split_once("waiting for probes:").unwrap_or_default();
    let names = names.split([',', ';', '\n']).map(str::trim);
    names.take_while(|name| !name.is_empty() && !name.contains(' '))
}

/// Whether the planner is draining a node, or uncordoning one that it has drained.
pub fn mentions_drain(plan: &str) -> bool {
    plan.contains("drain")
}

pub fn is_draining(message: &str) -> bool {
    message.contains("draining")
}

pub fn awaits_cluster_agent(plan: &str) -> bool {
    plan.contains("cluster agent")
}

/// Whether the control plane's message is about machines, so that some exist.
pub fn names_machines(planner: &str) -> bool {
    planner.contains("node(s)") || planner.contains("machine(s)")
}

pub fn is_past_servers(planner: &str) -> bool {
    planner.contains("worker node(s)") || planner.contains("machine(s)")
}

/// `v1beta1` fails a node that is ready but short of disk, memory or pids.
pub fn is_only_pressure(node: &str) -> bool {
    node.contains("Pressure is True") && !node.contains("Ready is")
}

/// Whether a 403 from `/v1` means only that the user may see no object of the kind.
pub fn is_hidden_kind(refusal: &str) -> bool {
    refusal.contains("not supported")
}

/// Rancher drops a credential's settings for a driver that is not active, and then misses them.
pub fn is_inactive_driver(rejection: &str) -> bool {
    rejection.contains("Config field must be set")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn probes_are_told_from_the_planners_other_remarks() {
        for (message, expected) in [
            ("waiting for probes: etcd", &["etcd"][..]),
            (
                "Node is well, waiting for probes: calico, etcd, draining node",
                &["calico", "etcd"],
            ),
            ("waiting for etcd restore probes", &[]),
            ("waiting for probes: ", &[]),
        ] {
            assert_eq!(Vec::from_iter(failing_probes(message)), expected);
        }
    }

    #[test]
    fn what_is_left_of_a_tier_is_counted_only_where_the_planner_lists_it_all() {
        use Role::{ControlPlane, Etcd, Worker};
        for (message, role, named, left) in [
            (
                "configuring worker node(s) a,b,c and 7 more",
                Worker,
                3,
                Some(10),
            ),
            (
                "configuring control plane node(s) a: waiting for probes: b, c",
                ControlPlane,
                1,
                Some(1),
            ),
            ("draining worker node(s) a,b", Worker, 2, None),
            (
                "configuring bootstrap node(s) a and join url to be available",
                Etcd,
                1,
                None,
            ),
        ] {
            let tier = tier(message).unwrap();
            assert_eq!(
                (tier.role, tier.named.len(), tier.left),
                (role, named, left)
            );
        }
        assert_eq!(tier("non-ready worker machine(s) a"), None);
    }

    #[test]
    fn the_planners_tier_is_told_from_its_message() {
        let agent = "configuring bootstrap node(s) custom-1: waiting for cluster agent to connect";
        for (message, expected) in [
            ("waiting for viable init node", [false; 4]),
            (agent, [true, false, true, false]),
            (
                "configuring worker node(s) custom-2",
                [true, true, false, false],
            ),
            (
                "draining etcd node(s) custom-1: draining node",
                [true, false, false, true],
            ),
        ] {
            let readings = [
                names_machines,
                is_past_servers,
                awaits_cluster_agent,
                is_draining,
            ];
            assert_eq!(readings.map(|read| read(message)), expected, "{message}");
        }
    }
}
