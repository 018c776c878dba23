//! The machines on which a restore or a rotation would stall. Rancher waits for each for ever.

use super::Operation;
use crate::cluster::{Waived, Waivers};
use crate::rancher::{Cluster, ControlPlane, Health, Machine, Machines, Role};
use crate::terraform::Diagnostic;

/// Refuses the operation unless every machine will answer, or the user says that they will.
pub(super) fn check(
    operation: Operation,
    (cluster, control_plane): (&Cluster, &ControlPlane),
    machines: &Machines,
    waivers: &Waivers,
) -> Result<Option<Waived>, Diagnostic> {
    let is_stopped = Operation::Restore
        .under_way(cluster, control_plane)
        .is_some()
        && !["", "Started"].contains(&Operation::Restore.phase(control_plane));
    let Some((waiver, (danger, remedy))) = operation
        .waiver()
        .zip(danger(operation, machines, is_stopped))
    else {
        return Ok(None);
    };
    if waivers.has(waiver) {
        let summary = format!(
            "The {operation} of cluster {} may stall",
            cluster.reference()
        );
        return waivers
            .judge(waiver, Diagnostic::error(summary, format!("{danger}.")))
            .map(Some);
    }
    let waiver = waiver.name();
    let refusal = Diagnostic::error(
        format!(
            "Cannot start a {operation} of cluster {}",
            cluster.reference()
        ),
        format!("{danger}. Nothing was sent to Rancher."),
    );
    Err(refusal.advise(format!(
        "{remedy}. If every host will answer Rancher after all, add \"{waiver}\" to \
         allow_unsafe_changes."
    )))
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
    // The plan is what installs RKE2, so a machine has one before it has a node.
    let has_plan =
        |one: &Machine| one.health() != Health::NotJoined || one.condition("Reconciled").is_some();
    let waited_for = |test: &dyn Fn(&Machine) -> bool| {
        those(&|one| !is_forced_out(one) && has_plan(one) && test(one))
    };
    if machines.are_hidden() {
        let danger = "The token's user sees no machine, so a dead one cannot be ruled out";
        Some((
            danger.into(),
            "Use a token that can list the cluster's machines",
        ))
    } else if let Some(dead) = waited_for(&Machine::is_dead) {
        Some((format!("{stalls} dead machines: {dead}"), remove))
    } else if let Some(unfinished) =
        waited_for(&|one| one.is_terminating() || one.health() == Health::NotJoined)
    {
        let danger = format!("{stalls} machines that have not finished joining or leaving");
        Some((
            format!("{danger}: {unfinished}"),
            "Wait for them, or remove them with rke2_remove_node",
        ))
    } else {
        let unknown = waited_for(&|one| one.health() == Health::Unknown && !is_stopped)?;
        Some((
            format!(
                "Dead machines cannot be told from live ones, and a dead one would stall it with \
                 the whole cluster stopped. The health of these is unknown: {unknown}"
            ),
            "Check each host, and remove those that are gone with rke2_remove_node and force",
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rancher::machine::fixtures::machines;

    fn said(operation: Operation, codes: &str) -> String {
        let machines = Machines {
            all: machines(codes),
            may_be_incomplete: false,
        };
        danger(operation, &machines, false).map_or_else(String::new, |(danger, _)| danger)
    }

    #[test]
    fn a_restore_waits_for_every_machine_that_has_a_plan() {
        for (codes, danger) in [
            ("ec w!", "dead machines"),
            ("ec w!x", "dead machines"),
            ("ec wx", "joining or leaving"),
            ("ec w?p", "joining or leaving"),
            ("ec~ w~", "cannot be told"),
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
