//! What Rancher and Cluster API tell only in words. No other file reads their messages.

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
