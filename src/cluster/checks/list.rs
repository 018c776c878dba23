//! The checks of a change to a cluster. A new one is a file of this folder, its `mod` line, and a
//! line here.

use super::*;
use crate::cluster::plan::UnsafeChange;
use crate::cluster::spec::operations::blocks;
use crate::cluster::spec::{Operation, RestoredSpec};
use crate::terraform::{Diagnostic, Diagnostics};
use Level::{MayRefuse, OnlyWarns};

#[derive(Clone, Copy, PartialEq)]
enum Level {
    MayRefuse,
    OnlyWarns,
}

/// It does no I/O, and never alters a planned value.
type Check = fn(&Input) -> Vec<Finding>;

/// In the order of their messages.
const CHECKS: &[(Level, Check)] = &[
    (MayRefuse, immutable::check),
    (MayRefuse, size::check),
    (OnlyWarns, older_rancher::check),
    (OnlyWarns, unknown_values::check),
    (MayRefuse, release_list::check),
    (MayRefuse, invalid_values::check),
    (MayRefuse, webhook_rules::check),
    (MayRefuse, manifest_format::check),
    (MayRefuse, fatal_settings::check),
    (MayRefuse, service_accounts::check),
    (MayRefuse, unshown_loss::check),
    (MayRefuse, etcd_loss::check),
    (MayRefuse, network_change::check),
    (MayRefuse, bundled_charts::check),
    (MayRefuse, version_skew::check),
    (MayRefuse, two_owners::check),
    (MayRefuse, stale_plan::check),
    (MayRefuse, data_loss::check),
    (MayRefuse, upgrade_snapshot::check),
    (MayRefuse, preflight::check),
    (OnlyWarns, grace_period::check),
    (OnlyWarns, chart_values::check),
    (OnlyWarns, autoscaling::check),
    (OnlyWarns, hidden_lists::check),
    (OnlyWarns, s3_retention::check),
    (OnlyWarns, settings::check),
    (OnlyWarns, unhealthy_machines::check),
];

/// Gives the allowed changes that it took to pass.
pub fn run(input: &Input, warnings: &mut Diagnostics) -> Result<Vec<UnsafeChange>, Diagnostic> {
    // A rollback looks like a downgrade until its block is known. The apply checks it then.
    let restore = blocks::of(input.planned(), Operation::Restore);
    let mode = restore.get("restore_rke_config");
    let may_roll_back = input.update().is_some()
        && restore.has_unknown()
        && (mode.is_unknown() || RestoredSpec::is_made_by(mode.text()));
    let chosen = CHECKS.iter().filter(|(level, _)| match level {
        MayRefuse => !may_roll_back,
        OnlyWarns => input.phase == Phase::Plan,
    });
    let findings = chosen.flat_map(|(_, check)| check(input));
    Finding::resolve(findings, input.options, warnings)
}
