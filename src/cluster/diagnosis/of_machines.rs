//! The problems of machines. Those that are alike make one problem.

use std::collections::BTreeMap;
use std::time::Duration;

use super::evidence::{Evidence, Inside};
use super::problem::{Cause, Problem, age};
use crate::cluster::state::Turn;
use crate::kube::members;
use crate::rancher::workload::NodeSummary;
use crate::rancher::{Machine, Pool, messages};
use crate::wording::{listed_if_any, listed_up_to, sentence};

/// Their serving certificates are their own, and no restart renews them.
const SELF_SIGNED: [&str; 2] = ["kube-controller-manager", "kube-scheduler"];

/// What is wrong with one machine.
struct Trouble {
    cause: Cause,
    /// What Rancher says of it.
    said: String,
    age: Option<Duration>,
}

pub fn problems(seen: &Evidence) -> Vec<Problem> {
    let mut alike = BTreeMap::<_, (Vec<&Machine>, Option<Duration>)>::new();
    for machine in seen.state.listed() {
        if let Some(Trouble { cause, said, age }) = trouble(seen, machine) {
            let (machines, oldest) = alike.entry((cause, said)).or_default();
            machines.push(machine);
            *oldest = age.max(*oldest);
        }
    }
    let all = alike.into_iter();
    all.filter_map(|((cause, said), (machines, age))| {
        problem(seen, Trouble { cause, said, age }, &machines)
    })
    .collect()
}

fn trouble(seen: &Evidence, machine: &Machine) -> Option<Trouble> {
    let found = |cause, said: String, age| Some(Trouble { cause, said, age });
    let registered = age(seen.now, machine.registered_at());
    if machine.is_terminating() {
        let age = seen.age([machine.text("/metadata/deletionTimestamp")]);
        return found(Cause::Deletion, machine.deletion_message(), age);
    }
    let applied = machine.condition("PlanApplied").map(|one| one.since());
    if let Some(failure) = machine.plan_failure() {
        return found(Cause::InstallFailed, failure, seen.age(applied));
    }
    // An agent that reports a failing probe is on a host that runs, whatever its kubelet does.
    let turn = seen.state.turn(machine, &seen.planner);
    let is_starting = turn == Turn::Current && machine.fails_a_probe();
    if machine.is_dead() && !is_starting && !is_being_replaced(seen, machine) {
        return found(
            Cause::NodeDown,
            machine.message(),
            age(seen.now, machine.health_since()),
        );
    }
    let plan = machine.plan_message();
    if turn != Turn::Current || seen.is_paused() || !machine.has_work_left() {
        let is_joining = !machine.has_joined() && turn == Turn::Done;
        return found(Cause::Joining, machine.message(), registered).filter(|_| is_joining);
    }
    let probes = Vec::from_iter(messages::failing_probes(plan));
    let only_its_probe_fails = |probe: &&str| {
        let is_ready = seen
            .inside()
            .and_then(|inside| inside.static_pod_is_ready(machine, probe));
        SELF_SIGNED.contains(probe) && is_ready == Some(true)
    };
    let cause = match probes[..] {
        _ if machine.is_draining() => Cause::Drain,
        ["calico"] => Cause::CalicoProbe,
        [_, ..] if probes.iter().all(only_its_probe_fails) => Cause::CertificatesExpired,
        [_, ..] => Cause::ProbesFailing,
        [] if messages::awaits_node_agent(plan) => Cause::NodeAgentSilent,
        [] if messages::awaits_uncordon(plan) => Cause::Uncordon,
        [] if messages::awaits_kubelet(plan) => Cause::KubeletVersion,
        [] if machine.has_joined() => Cause::Rollout,
        [] => Cause::Joining,
    };
    // A long drain comes before the plan, and must not count against what follows it.
    let since = applied.into_iter().chain([machine.plan_changed_at()]);
    found(cause, plan.to_owned(), seen.age(since))
}

/// Its pool does that by itself, and the pool's lag then stands for it.
fn is_being_replaced(seen: &Evidence, machine: &Machine) -> bool {
    let pool = machine
        .pool()
        .and_then(|name| Pool::find(&seen.state.cluster, name));
    seen.has_lag() && pool.is_some_and(|pool| pool.replaces_unhealthy_nodes())
}

fn problem(seen: &Evidence, trouble: Trouble, machines: &[&Machine]) -> Option<Problem> {
    let (Trouble { cause, said, age }, first) = (trouble, machines.first()?);
    let names = listed_up_to(5, machines.iter().map(|one| one.node_and_instance()));
    let (nodes, is) = match machines.len() {
        1 => (format!("node {names}"), "is"),
        _ => (format!("nodes {names}"), "are"),
    };
    let cluster = seen.state.cluster.reference();
    let remove = format!(
        "`terraform-provider-rke2 remove-node {cluster} {}`",
        first.name()
    );
    let unit = match (
        seen.state.cluster.kubernetes_version().contains("k3s"),
        first.roles().is_server(),
    ) {
        (false, true) => "rke2-server",
        (false, false) => "rke2-agent",
        (true, true) => "k3s",
        (true, false) => "k3s-agent",
    };
    let (what, next_step) = match cause {
        Cause::NodeDown => (
            format!("{nodes} {is} down"),
            format!("Start or repair the host. If it is gone, apply so that its node group replaces it, or run {remove}."),
        ),
        Cause::InstallFailed => (
            format!("the install failed on {nodes}"),
            format!("On the host, read `journalctl -u rancher-system-agent -u {unit}`. Then revert or correct the change, since the agent may not try again by itself. If the host is beyond repair, run {remove}."),
        ),
        Cause::NodeAgentSilent => (
            format!("Rancher's agent has not finished its plan on {nodes}"),
            format!("On the host, read `journalctl -u rancher-system-agent`, and restart that service if it is silent. If the host is gone, run {remove}."),
        ),
        Cause::CertificatesExpired => (
            format!("components that are ready fail Rancher's probes on {nodes}"),
            "Their self-signed certificates have probably expired, which they do after a year. Rotate the cluster's certificates, since a restart does not renew these.".into(),
        ),
        Cause::CalicoProbe => (
            format!("Calico is not ready on {nodes}"),
            "Look at Calico's pods, at the log of job kube-system/helm-install-rke2-calico, and at the cloud controller. On IPv6, check stack_preference.".into(),
        ),
        Cause::ProbesFailing => (
            format!("a component has not started on {nodes}"),
            format!("On the host, read `journalctl -u {unit}`. The usual cause is a flag that this version does not have. Revert or correct the change, and apply."),
        ),
        Cause::Drain => (
            format!("Rancher is draining {nodes}"),
            "Let the pods move: add a replica, relax the budget, or delete the pod. A revert does not end a drain.".into(),
        ),
        Cause::Uncordon => (
            format!("Rancher has not uncordoned {nodes}"),
            "Look for postDrainHooks in the cluster's drain options that nobody releases, and check that the cluster's agent is connected.".into(),
        ),
        Cause::KubeletVersion => (
            format!("the kubelet does not run {} yet on {nodes}", seen.state.cluster.kubernetes_version()),
            format!("On the host, read `journalctl -u {unit}`, and restart that service if it still runs the old version."),
        ),
        Cause::Deletion => (
            format!("Rancher is deleting {nodes}"),
            format!("Let any pods that are named here move. If the host is dead, run {remove}, and add --force only if that does not end it."),
        ),
        Cause::Joining => (
            format!("{nodes} {is} still joining"),
            format!("On the host, read `journalctl -u rancher-system-agent -u {unit}`. If the host is gone, run {remove}."),
        ),
        _ => (
            format!("Rancher is configuring {nodes}"),
            format!("On the host, read `journalctl -u rancher-system-agent -u {unit}`."),
        ),
    };
    let said = said.trim_end_matches([' ', '.']);
    let mut problem = Problem::new(cause, age, sentence(format!("{what} ({said})")), next_step);
    if cause == Cause::Deletion {
        problem.details.extend(hooks(first));
    }
    if let Some(inside) = seen.inside() {
        machines
            .iter()
            .for_each(|one| add_details(&mut problem, inside, one));
    }
    // A restore or a rotation stops nodes that are well from reporting.
    if cause == Cause::NodeDown && seen.operation().is_some() {
        problem.is_stuck = age > Some(Duration::from_mins(15));
    }
    Some(problem)
}

/// Each holds the deletion up until its owner takes it off.
fn hooks(machine: &Machine) -> Option<String> {
    let keys = members(machine.at("/metadata/annotations")).map(|(key, _)| key);
    let hooks = listed_if_any(keys.filter(|key| key.contains(".hook.machine.cluster.x-k8s.io/")))?;
    Some(format!(
        "Machine {} has the deletion hooks {hooks}.",
        machine.name()
    ))
}

fn add_details(problem: &mut Problem, inside: &Inside, machine: &Machine) {
    let (name, node) = (machine.name(), machine.node_name());
    for finding in inside.drains.get(name).into_iter().flatten() {
        problem.details.push(finding.message.clone());
        problem.is_stuck |= finding.blocks;
    }
    problem
        .details
        .extend(inside.logs.get(name).into_iter().flatten().cloned());
    if problem.cause == Cause::CalicoProbe
        && inside
            .workloads
            .nodes
            .get(node)
            .is_some_and(NodeSummary::is_uninitialized)
    {
        let taint = NodeSummary::UNINITIALIZED;
        (problem.details).push(format!(
            "Node {node} still has the taint {taint}, so the cloud controller has not seen it."
        ));
    }
}
