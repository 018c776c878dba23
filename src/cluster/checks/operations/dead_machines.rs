//! The machines on which a restore or a rotation would stall. Rancher waits for each for ever.

use crate::cluster::checks::Finding;
use crate::cluster::plan::{ApplyOptions, UnsafeChange};
use crate::cluster::spec::Operation;
use crate::rancher::{Cluster, ControlPlane, Machine, Machines, NodeHealth, Role};
use crate::terraform::Diagnostic;

/// Refuses the operation unless every machine will answer, or the user says that they will.
pub(super) fn check(
    operation: Operation,
    cluster: &Cluster,
    control_plane: &ControlPlane,
    machines: &Machines,
    options: &ApplyOptions,
) -> Option<Finding> {
    let restore = Operation::Restore;
    let is_stopped = restore.under_way(cluster, control_plane).is_some()
        && !["", "Started"].contains(&restore.phase(control_plane));
    let unsafe_change = UnsafeChange::of_operation(operation)?;
    let (danger, remedy) = danger(operation, machines, is_stopped)?;
    let reference = cluster.reference();
    let refusal = match options.allowed.has(unsafe_change) {
        true => Diagnostic::error(
            format!("The {operation} of cluster {reference} may stall"),
            format!("{danger}."),
        ),
        false => Diagnostic::error(
            format!("Cannot start a {operation} of cluster {reference}"),
            format!("{danger}."),
        )
        .advise(format!(
            "{remedy}. Override this check only if you know that every host is running."
        )),
    };
    Some(Finding::Refusal(refusal, Some(unsafe_change)))
}

/// A cluster that an unfinished restore has stopped is out of reach, and has no more to lose.
fn danger(
    operation: Operation,
    machines: &Machines,
    is_stopped: bool,
) -> Option<(String, &'static str)> {
    let those = |test: &dyn Fn(&Machine) -> bool| {
        let found: Vec<_> = machines.all.iter().filter(|one| test(one)).collect();
        (!found.is_empty()).then(|| Machine::describe(found))
    };
    let remove = "Remove them first with rke2_remove_node";
    if operation != Operation::Restore {
        let dead = those(&Machine::is_dead)?;
        return Some((format!("It would stall on dead machines: {dead}"), remove));
    }

    let stalls = "It would stall with the whole cluster stopped, waiting for";
    // A restore forces out the etcd machines that are being deleted, and no others.
    let is_forced_out = |one: &Machine| one.is_terminating() && one.roles().has(Role::Etcd);
    let waited_for = |test: &dyn Fn(&Machine) -> bool| {
        those(&|one| !is_forced_out(one) && one.has_plan() && test(one))
    };
    if machines.are_hidden() {
        let danger = "The token's user sees no machine, so a dead one cannot be ruled out";
        let remedy = "Use a token that can list the cluster's machines";
        Some((danger.into(), remedy))
    } else if let Some(dead) = waited_for(&Machine::is_dead) {
        Some((format!("{stalls} dead machines: {dead}"), remove))
    } else if let Some(unfinished) = waited_for(&|one| one.is_terminating() || !one.has_joined()) {
        let danger = format!("{stalls} machines that have not finished joining or leaving");
        let remedy = "Wait for them, or remove them with rke2_remove_node";
        Some((format!("{danger}: {unfinished}"), remedy))
    } else {
        let unknown = waited_for(&|one| one.health() == NodeHealth::Unknown && !is_stopped)?;
        Some((
            format!(
                "A dead machine would stall the operation with the whole cluster stopped. The \
                 health of these machines is unknown: {unknown}"
            ),
            "Check each host, and remove those that are gone with rke2_remove_node and force",
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::spec::fixtures::all_machines;

    fn said(operation: Operation, codes: &str) -> String {
        danger(operation, &all_machines(codes), false)
            .map_or_else(String::new, |(danger, _)| danger)
    }

    #[test]
    fn a_restore_waits_for_every_machine_that_has_a_plan() {
        for (codes, danger) in [
            ("ec w!", "dead machines"),
            ("ec w!x", "dead machines"),
            ("ec wx", "joining or leaving"),
            ("ec w?p", "joining or leaving"),
            ("ec~ w~", "is unknown"),
        ] {
            assert!(said(Operation::Restore, codes).contains(danger), "{codes}");
        }
        for codes in ["ec w", "ec w?", "ec ec!x w", "ec w^"] {
            assert_eq!(said(Operation::Restore, codes), "", "{codes}");
        }
    }

    #[test]
    fn a_rotation_stalls_on_the_dead_and_may_cure_a_cluster_that_is_out_of_reach() {
        for operation in [Operation::RotateCertificates, Operation::RotateKeys] {
            assert!(said(operation, "ec w!").contains("w!"));
            assert_eq!(said(operation, "ec~ w~"), "");
        }
    }
}
