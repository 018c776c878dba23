//! On-demand etcd snapshots, and the objects that describe them.
//!
//! Follows Rancher's `pkg/capr/planner/etcdcreate.go` and
//! `pkg/controllers/managementuser/snapshotbackpopulate`.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::runs::forget;
use crate::rancher::controllers::machines::{Role, node_name};
use crate::rancher::controllers::memory::Assignment;
use crate::rancher::controllers::plane_status::{is_bootstrapped, is_initialized};
use crate::rancher::controllers::step::{Step, wait};
use crate::rancher::controllers::{Pass, tiers};
use crate::rancher::http::Outcome;
use crate::rancher::json::{CLUSTER_SPEC, Json, now, random, to_base64};
use crate::rancher::kind::Kind;
use crate::rancher::profile::{Behaviour, Profile};
use crate::rancher::world::Operation::Snapshot;

const FIELD: &str = "etcdSnapshotCreate";
const PHASE: &str = "etcdSnapshotCreatePhase";

pub(super) fn advance(pass: &mut Pass, plane: &Value, status: &mut Value) -> Step {
    let request = &plane["spec"][FIELD];
    if request.is_null() {
        return forget(status, FIELD);
    }
    if !is_initialized(status) || !is_bootstrapped(status) {
        return Ok(());
    }
    if status[FIELD] != *request {
        pass.start(Snapshot);
        status[FIELD] = request.clone();
        status[PHASE] = "Started".into();
        return wait("refreshing etcd create state");
    }
    match status[PHASE].text() {
        "Started" => save(pass, plane, status),
        "RestartCluster" => {
            return_to_ordinary_plans(pass, plane)?;
            if pass.may_leave(Snapshot, "RestartCluster") {
                status[PHASE] = "Finished".into();
            }
            wait("waiting for etcd snapshot creation management plane restart")
        }
        _ => Ok(()),
    }
}

/// Whatever change is pending goes out with these plans, and only the init node can be drained.
fn return_to_ordinary_plans(pass: &mut Pass, plane: &Value) -> Step {
    let drain = &plane["spec"]["upgradeStrategy"]["controlPlaneDrainOptions"];
    tiers::reconcile_init_node(pass, plane, drain)?;
    for machine in pass.with_roles(&[Role::Etcd]) {
        let wanted = tiers::desired(pass, plane, &machine)?;
        let ordinary = Assignment::Ordinary(wanted.0.clone());
        match pass.host(&machine).filter(|host| host.assigned == ordinary) {
            _ if machine.is_deleting() => continue,
            Some(host) if host.is_in_sync() && !pass.fails_probes(&machine) => continue,
            Some(_) => {}
            None => tiers::update_plan(pass, &machine, wanted),
        }
        return wait("waiting for etcd snapshot creation management plane restart");
    }
    Ok(())
}

fn save(pass: &mut Pass, plane: &Value, status: &mut Value) -> Step {
    let members = pass.with_roles(&[Role::Etcd]);
    let what = |machine: &Value| format!("etcd snapshot on node {}", node_name(machine));
    let steps: Vec<_> = members
        .iter()
        .map(|machine| pass.assign(machine, &what(machine), &["snapshot"]))
        .collect();
    steps.into_iter().collect::<Step>()?;
    let node = members.first().map_or("", |machine| node_name(machine));
    if !pass.may_leave(Snapshot, "Started") {
        return wait(format!("waiting for etcd snapshot on node {node}"));
    }
    if pass.is_failing(Snapshot) {
        status[PHASE] = "Failed".into();
        return wait(format!("operation etcd snapshot on node {node} failed"));
    }
    for machine in &members {
        let objects = objects(
            pass.state.profile,
            &pass.cluster,
            plane,
            machine,
            "on-demand",
        );
        pass.memory.operations.unpublished.extend(objects);
    }
    status[PHASE] = "RestartCluster".into();
    wait("refreshing etcd create state")
}

/// Creates the objects of snapshots, but not while the planner holds the Beacon.
pub(in crate::rancher::controllers) async fn publish(pass: &mut Pass<'_>) -> Outcome<()> {
    let is_put_off = pass.state.profile.has(Behaviour::Beacon) && pass.memory.holds_beacon;
    if is_put_off {
        pass.memory.timers.remove("publish");
    }
    let Some(first) = pass
        .memory
        .operations
        .unpublished
        .first()
        .filter(|_| !is_put_off)
    else {
        return Ok(());
    };
    if pass.has_waited("publish", first.name().to_owned(), pass.timing.listing) {
        while let Some(object) = pass.memory.operations.unpublished.last() {
            pass.state
                .create(Kind::Snapshot, &pass.key.namespace, object.clone())
                .await?;
            pass.memory.operations.unpublished.pop();
        }
    }
    Ok(())
}

/// The objects for a snapshot that a machine takes now: the local file, and its copy in S3 if any.
pub(crate) fn objects(
    profile: Profile,
    cluster: &Value,
    plane: &Value,
    machine: &Value,
    prefix: &str,
) -> Vec<Value> {
    let node = node_name(machine);
    let file = format!("{prefix}-{node}-{}", Timestamp::now().as_second());
    let metadata = json!({"provisioning-cluster-spec": plane.annotation(CLUSTER_SPEC)});
    let object = |storage: &str, location: String, owner: Value| {
        // Names are opaque to clients. The random part keeps two snapshots of one second apart.
        let stem = if profile.has(Behaviour::SnapshotFiles) {
            format!("{}-{storage}-{file}", cluster.name())
        } else {
            format!("{}-{file}-{storage}", cluster.name())
        };
        json!({
            "metadata": {
                "name": format!("{}-{}", stem[..stem.len().min(56)].trim_end_matches(['-', '.']), random(6)),
                "ownerReferences": [owner],
                "labels": {"rke.cattle.io/cluster-name": cluster.name()},
                "annotations": {"etcdsnapshot.rke.io/storage": storage, "etcdsnapshot.rke.io/snapshot-file-name": file},
            },
            "spec": {"clusterName": cluster.name()},
            "snapshotFile": {
                "name": file, "nodeName": node, "location": location, "createdAt": now(), "size": 12_582_944,
                "status": "successful", "metadata": to_base64(metadata.to_string()),
            },
        })
    };

    let path = format!("file:///var/lib/rancher/rke2/server/db/snapshots/{file}");
    let mut local = object(
        "local",
        path,
        Kind::Machine.owner_reference(profile, machine),
    );
    local["metadata"]["labels"]["rke.cattle.io/node-name"] = node.into();
    if !profile.has(Behaviour::SnapshotFiles) {
        local["metadata"]["labels"]["rke.cattle.io/machine-id"] =
            machine.label("rke.cattle.io/machine-id").into();
    }
    let mut s3 = plane["spec"]["etcd"]["s3"].clone();
    if s3.is_null() {
        return vec![local];
    }
    s3.take_field("cloudCredentialName");
    let url = format!(
        "s3://{}/{}/{file}",
        s3["bucket"].text(),
        s3["folder"].text()
    );
    let mut remote = object("s3", url, Kind::Cluster.owner_reference(profile, cluster));
    remote["snapshotFile"]["nodeName"] = "s3".into();
    remote["snapshotFile"]["s3"] = s3;
    vec![local, remote]
}
