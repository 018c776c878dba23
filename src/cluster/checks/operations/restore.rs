//! What a restore needs. Rancher checks none of it until the cluster is stopped and its data
//! deleted.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::cluster::plan::ClusterUpdate;
use crate::cluster::spec::pointer::VERSION;
use crate::cluster::spec::{self, Operation, Request, RestoredSpec, injected};
use crate::fields::{self, Owned};
use crate::kube::{Lookup, label};
use crate::rancher::{Cluster, ControlPlane, Machines, Rancher, Snapshot};
use crate::terraform::Diagnostic;
use crate::wording::{counted, failure, listed, listed_if_any};

/// Gives the words for the restore, and what it rewrites.
pub(super) async fn check(
    rancher: &Rancher,
    cluster: &Cluster,
    request: &Request,
    machines: &Machines,
) -> Result<(String, Option<RestoredSpec>), Diagnostic> {
    let (reference, name) = (cluster.reference(), request.snapshot_name());
    let refusal = |reason: String| {
        let detail = format!("Snapshot {name:?} {reason}.");
        Diagnostic::error(format!("Cannot restore cluster {reference}"), detail)
    };
    let snapshot = if label::is_subdomain(name) {
        rancher.snapshot(cluster, name).await
    } else {
        Ok(Lookup::Gone)
    };
    let action = format!("check the restore of cluster {reference}");
    let snapshot = snapshot.map_err(|error| failure(action, &error))?;
    let choose_another = "Choose one from the data source rke2_etcd_snapshots: use the snapshot's \
                          name, not the name of its file.";
    let Lookup::Present(snapshot) = snapshot else {
        let reason = "does not exist, or the token's user cannot see it";
        return Err(refusal(reason.into()).advise(choose_another));
    };
    if let Some(reason) = unusable(&snapshot, cluster, machines) {
        return Err(refusal(reason).advise(choose_another));
    }

    let restored_spec = match snapshot.cluster_spec().filter(|_| request.rewrites_spec()) {
        Some(snapshot_spec) => Some(RestoredSpec {
            snapshot_spec,
            everything: request.restore_mode() == "all",
        }),
        None if request.rewrites_spec() => {
            let refusal = refusal("does not include a copy of the cluster's spec".into());
            return Err(refusal.advise("Restore it with restore_rke_config = \"none\"."));
        }
        None => None,
    };
    let announcement = format!(
        "restores snapshot {name}, {}. The whole cluster goes down, workloads included, and \
         whatever changed in it since then is lost",
        age(&snapshot)
    );
    Ok((announcement, restored_spec))
}

/// Names the unfinished operations that a restore would take off the cluster.
pub(super) fn superseding_warning(
    cluster: &Cluster,
    control_plane: &ControlPlane,
) -> Option<Diagnostic> {
    let running = Operation::running(cluster, control_plane);
    let unfinished =
        listed_if_any(running.map(|(operation, state)| format!("a {operation} ({state})")))?;
    let cluster = cluster.reference();
    Some(Diagnostic::warning(
        format!("The restore of {cluster} supersedes an unfinished operation"),
        format!(
            "The restore does not wait for {unfinished}, which is cancelled and will not resume."
        ),
    ))
}

fn unusable(snapshot: &Snapshot, cluster: &Cluster, machines: &Machines) -> Option<String> {
    let (owner, status) = (snapshot.cluster_name(), snapshot.status());
    if owner != cluster.name() {
        Some(format!("belongs to another cluster, {owner}"))
    } else if status != "successful" {
        Some(format!("cannot be used, since its status is {status}"))
    } else if !snapshot.is_in_s3()
        && !machines.are_hidden()
        && !machines.staying().any(|machine| snapshot.is_on(machine))
    {
        Some(format!(
            "is a local file on node {}, whose machine is gone",
            snapshot.node_name()
        ))
    } else {
        None
    }
}

fn age(snapshot: &Snapshot) -> String {
    let Some(taken) = snapshot.created_at() else {
        return "of unknown age".into();
    };
    let minutes =
        usize::try_from(Timestamp::now().duration_since(taken).as_mins()).unwrap_or_default();
    let age = match minutes {
        ..120 => counted(minutes, "minute"),
        120..2880 => counted(minutes / 60, "hour"),
        _ => counted(minutes / 1440, "day"),
    };
    format!("taken {age} ago at {taken}")
}

/// A restore that rewrites the spec must find the configuration rolled back too, or that undoes it.
pub(super) fn check_rollback(
    update: &ClusterUpdate<'_>,
    restored_spec: &RestoredSpec,
    cluster: &Cluster,
) -> Result<(), Diagnostic> {
    let (edit, planned, configured) = (&update.edit, update.planned, update.configured);
    let restored = restored_spec.applied_to(&edit.on(cluster).after);
    let edited_afterwards = edit.on(&restored_spec.applied_to(cluster)).after;
    let by_this_apply = spec::differences(restored.spec(), edited_afterwards.spec());

    let shown = injected::hide(&restored, &spec::encode(planned));
    let refreshed = fields::refresh(spec::FIELDS, planned, &shown);
    let owned = Owned::by(spec::FIELDS, configured);
    let next_plan = fields::plan(spec::FIELDS, &refreshed, configured, Some(&owned));
    let by_the_next = fields::differences(spec::FIELDS, &refreshed, &next_plan.intent);

    let undone: BTreeSet<_> = by_this_apply.into_iter().chain(by_the_next).collect();
    if undone.is_empty() {
        return Ok(());
    }
    let version = restored.text(VERSION);
    let undone = undone.into_iter().map(|path| match path.as_str() {
        "kubernetes_version" => format!("{path} (the snapshot has {version})"),
        _ => path,
    });
    let cluster = cluster.reference();
    Err(Diagnostic::error(
        format!("The configuration of {cluster} does not match the snapshot"),
        format!(
            "This restore makes Rancher put back the snapshot's values, and the next apply would \
             overwrite them. These differ: {}.",
            listed(undone)
        ),
    )
    .advise(
        "Set them as they were when the snapshot was taken, in the same change, or restore \
         with restore_rke_config = \"none\".",
    ))
}
