//! What is checked, and said, before an operation is requested.

use futures_util::future::BoxFuture;

use super::{dead_machines, known_faults, restore};
use crate::cluster::checks::{Finding, grace_period};
use crate::cluster::plan::{ApplyOptions, ClusterUpdate, UnsafeChange};
use crate::cluster::spec::operations::blocks;
use crate::cluster::spec::{Operation, Request, RestoredSpec, drain_options};
use crate::cluster::state::ClusterState;
use crate::kube::ObjectRef;
use crate::rancher::{Behaviour, Cluster, ControlPlane, Machines, Rancher, Version};
use crate::terraform::{Diagnostic, Diagnostics};
use crate::wording::failure;

/// A request that can go ahead.
#[derive(Default)]
pub struct CheckedOperation {
    /// Completes "This change …".
    pub announcement: String,
    pub restored_spec: Option<RestoredSpec>,
    pub allowed: Option<UnsafeChange>,
}

/// For the request of an action, or a snapshot that the provider takes by itself.
pub async fn check_action(
    rancher: &Rancher,
    state: &ClusterState,
    request: &Request,
    options: &ApplyOptions,
    diagnostics: &mut Diagnostics,
) -> Result<CheckedOperation, Diagnostic> {
    check(rancher, state, None, request, options, diagnostics).await
}

/// For the request of a cluster's block. Also refuses a restore that the configuration would undo.
pub async fn check_block(
    rancher: &Rancher,
    state: &ClusterState,
    update: &ClusterUpdate<'_>,
    request: &Request,
    diagnostics: &mut Diagnostics,
) -> Result<CheckedOperation, Diagnostic> {
    let at_block = |error: Diagnostic| error.at(blocks::path(request.operation));
    let options = &update.options;
    let checked = check(rancher, state, Some(update), request, options, diagnostics).await;
    let checked = checked.map_err(at_block)?;
    if let Some(restored_spec) = &checked.restored_spec
        && !update.configured.has_unknown()
    {
        restore::check_rollback(update, restored_spec, &state.cluster).map_err(at_block)?;
    }
    Ok(checked)
}

/// Refuses a request that cannot succeed, and warns of one that may not.
/// It is the one list of these checks, for blocks and actions, in the plan and in the apply.
fn check<'a>(
    rancher: &'a Rancher,
    state: &'a ClusterState,
    update: Option<&'a ClusterUpdate<'a>>,
    request: &'a Request,
    options: &'a ApplyOptions,
    diagnostics: &'a mut Diagnostics,
) -> BoxFuture<'a, Result<CheckedOperation, Diagnostic>> {
    Box::pin(async move {
        let (cluster, operation) = (&state.cluster, request.operation);
        let (reference, mut checked) = (cluster.reference(), CheckedOperation::default());
        // Rotations come after the edit, and a restore before it.
        let edit = update.filter(|_| operation.is_rotation());
        let version = edit.map_or(cluster.kubernetes_version(), |edit| {
            edit.planned.get("kubernetes_version").text()
        });
        if request.was_made(cluster) {
            if !request.has_arguments_of(cluster) {
                diagnostics.push(Diagnostic::warning(
                    format!("The {operation} of {reference} was started with other arguments"),
                    "The new arguments have no effect until you raise the generation.",
                ));
            }
            checked.announcement = format!(
                "waits for the {operation} that an earlier apply started, without starting another"
            );
            return Ok(checked);
        }
        let control_plane = running_control_plane(state, operation)?;
        let action = format!("check the {operation} of cluster {reference}");
        let machines = (state.known_machines()).map_err(|error| failure(action, &error))?;
        let drains = drains(rancher, cluster, operation, machines).await;
        if drains.is_some() && edit.is_none() {
            let drains_tier = |of_servers| of_servers || operation == Operation::RotateCertificates;
            diagnostics.extend(grace_period::warning(cluster, drains_tier));
        }
        let manner = drains.unwrap_or(" without draining");
        checked.announcement = match operation {
            Operation::Snapshot => {
                let drains = drains.unwrap_or_default();
                format!("takes a snapshot on every etcd node{drains}")
            }
            Operation::RotateCertificates => {
                format!("rotates certificates, restarting nodes one at a time{manner}")
            }
            Operation::RotateKeys => {
                if let Some(version) = Version::parse(version) {
                    diagnostics.extend(require_key_rotation(rancher, &reference, &version).await?);
                }
                format!(
                    "takes a snapshot, then rotates the encryption keys, restarting every server \
                     three times{manner}"
                )
            }
            Operation::Restore => {
                diagnostics.extend(restore::superseding_warning(cluster, &control_plane));
                let (announcement, spec) =
                    restore::check(rancher, cluster, request, machines).await?;
                checked.restored_spec = spec;
                announcement
            }
        };
        let stall = dead_machines::check(operation, cluster, &control_plane, machines, options);
        checked.allowed = Finding::resolve(stall, options, diagnostics)?.pop();
        // A rollback runs on the snapshot's version.
        let version = (checked.restored_spec.as_ref()).map_or(version, RestoredSpec::version);
        let faults = Version::parse(version).map(|on| known_faults::faults(operation, &on));
        if let Some(faults) = faults.filter(|faults| !faults.is_empty()) {
            let summary =
                format!("The {operation} of {reference} is on a version with a known fault");
            diagnostics.push(Diagnostic::warning(summary, faults.join(" ")));
        }
        Ok(checked)
    })
}

/// Before 2.12, the way back from an operation's plan counts as a restart, and so drains.
async fn drains(
    rancher: &Rancher,
    cluster: &Cluster,
    operation: Operation,
    machines: &Machines,
) -> Option<&'static str> {
    let [on_servers, on_workers] =
        [true, false].map(|of_servers| drain_options(cluster, of_servers)["enabled"] == true);
    let (is_enabled, clause) = match operation {
        Operation::Snapshot => (on_servers, ", after which this Rancher drains a server"),
        Operation::RotateKeys => (on_servers, ", after which this Rancher drains each in turn"),
        Operation::RotateCertificates => (
            on_servers || on_workers,
            ", after which this Rancher drains each in turn where upgrade_strategy says so",
        ),
        Operation::Restore => return None,
    };
    if !is_enabled || (machines.all.len() == 1 && !machines.may_be_incomplete) {
        return None;
    }
    let version = rancher.version().await.ok();
    let does = version.is_none_or(|version| version.has(Behaviour::OperationsDrain));
    does.then_some(clause)
}

/// A request that cannot be followed to its end is not made. Waiting for the first nodes could
/// deadlock, since they may come later in the same apply.
fn running_control_plane(
    state: &ClusterState,
    operation: Operation,
) -> Result<ControlPlane, Diagnostic> {
    let cluster = state.cluster.reference();
    let action = format!("start a {operation} of cluster {cluster}");
    match state.control_plane.clone().certain() {
        Ok(Some(found)) if found.has_come_up() || state.cluster.has_been_ready() => Ok(found),
        Ok(_) => Err(Diagnostic::error(
            format!("Cannot {action}"),
            "The cluster has no running nodes yet. Request the operation once nodes have joined.",
        )),
        Err(error) if error.is_invisible() => Err(failure(action, &error).advise(
            "Only the cluster's RKEControlPlane shows the result of an operation. Use the token of \
             a cluster owner, who may read that object.",
        )),
        Err(error) => Err(failure(action, &error)),
    }
}

/// Gives a warning if the release list cannot tell.
async fn require_key_rotation(
    rancher: &Rancher,
    cluster: &ObjectRef,
    version: &Version,
) -> Result<Option<Diagnostic>, Diagnostic> {
    let advice = "Upgrade to a release that the data source rke2_versions lists with key \
                  rotation, and rotate after that.";
    let releases = rancher.releases(version.distribution).await;
    match releases.map(|releases| releases.get(version)) {
        Ok(Some(release)) if release.can_rotate_keys() => Ok(None),
        Ok(Some(_)) => {
            let summary = format!("Cannot rotate the encryption keys of {cluster}");
            let detail = format!(
                "Rancher lists {version} without the encryption-key-rotation feature, so it would \
                 fail at once."
            );
            Err(Diagnostic::error(summary, detail).advise(advice))
        }
        Ok(None) => {
            let summary = format!("Key rotation may not be available on {cluster}");
            let detail = format!(
                "Rancher does not list {version}, and then fails a key rotation at once without \
                 touching anything."
            );
            Ok(Some(Diagnostic::warning(summary, detail).advise(advice)))
        }
        Err(error) => {
            let action = format!("check that {version} can rotate its keys");
            Ok(Some(failure(action, &error).into_warning()))
        }
    }
}
