//! Rancher's `rke-cluster` handler, which says what should exist for a cluster: its
//! `RKEControlPlane` and its pools. Whatever the handler leaves out is deleted.
//!
//! Follows Rancher's `pkg/controllers/provisioningv2/provisioningcluster`, and wrangler's
//! `pkg/apply/desiredset_compare.go`.

use serde_json::{Map, Value, json};

use super::{Pass, operations, pools, typed};
use crate::rancher::http::Outcome;
use crate::rancher::json::{CLUSTER_SPEC, Json, embedded_spec, pack};
use crate::rancher::kind::Kind;
use crate::rancher::profile::Behaviour;

/// What mode `all` takes from a snapshot, beside the version: in the spec, and in `rkeConfig`.
const RESTORED_FROM_SPEC: [&str; 4] = [
    "defaultPodSecurityAdmissionConfigurationTemplateName",
    "clusterAgentDeploymentCustomization",
    "fleetAgentDeploymentCustomization",
    "webhookDeploymentCustomization",
];
const RESTORED_FROM_CONFIG: [&str; 7] = [
    "machineGlobalConfig",
    "machineSelectorConfig",
    "chartValues",
    "registries",
    "upgradeStrategy",
    "additionalManifest",
    "networking",
];

/// The empty apply. The handler answers "nothing" for a null `rkeConfig`, and up to 2.7.4 for a
/// cluster without finalizers. In Rancher the second is a race; here the handler always wins.
pub(super) async fn apply_empty_set(pass: &mut Pass<'_>) -> Outcome<()> {
    let unfinalized = pass.state.profile.has(Behaviour::EmptyApply)
        && pass.cluster["metadata"]["finalizers"].items().is_empty();
    if pass.control_plane().is_none()
        || !(unfinalized || pass.cluster["spec"]["rkeConfig"].is_null())
    {
        return Ok(());
    }
    for kind in [Kind::MachineDeployment, Kind::Machine, Kind::ControlPlane] {
        for object in pass.owned(kind) {
            pass.state.purge(kind, &object).await?;
        }
    }
    pass.state.world(pass.key, |world| world.empty_applies += 1);
    Ok(())
}

pub(super) async fn generate(pass: &mut Pass<'_>) -> Outcome<()> {
    if pass.cluster["spec"]["rkeConfig"].is_null() {
        return Ok(());
    }
    pass.memory.error = roll_spec_back(pass).await?.or_else(|| pools::problem(pass));
    if pass.memory.error.is_none() {
        pools::apply(pass).await?;
        copy_spec(pass).await?;
    }
    Ok(())
}

/// Overwrites the spec from a snapshot until the control plane has taken up the restore.
/// Gives the reason if it cannot.
async fn roll_spec_back(pass: &mut Pass<'_>) -> Outcome<Option<String>> {
    let spec = typed::normalized(&pass.cluster["spec"], pass.state.profile);
    let request = &spec["rkeConfig"]["etcdSnapshotRestore"];
    let (name, mode) = (request["name"].text(), request["restoreRKEConfig"].text());
    let pending = pass
        .control_plane()
        .is_some_and(|plane| plane["status"]["etcdSnapshotRestore"] != *request);
    if !pending || name.is_empty() || !["kubernetesVersion", "all"].contains(&mode) {
        return Ok(None);
    }
    let key = pass.key.sibling(name);
    let Some(snapshot) = pass.state.cache.get(Kind::Snapshot, &key) else {
        return Ok(Some(format!(
            "error retrieving etcdsnapshot {key}: etcdsnapshots.rke.cattle.io \"{name}\" not found"
        )));
    };
    let Some(old) = embedded_spec(&snapshot) else {
        return Ok(Some(format!(
            "error retrieving etcdsnapshot {key}: unable to find and decode snapshot ClusterSpec"
        )));
    };
    let mut restored = spec.clone();
    restored["kubernetesVersion"] = old["kubernetesVersion"].clone();
    if mode == "all" {
        for field in RESTORED_FROM_SPEC {
            restored[field] = old[field].clone();
        }
        for field in RESTORED_FROM_CONFIG {
            restored["rkeConfig"][field] = old["rkeConfig"][field].clone();
        }
    }
    if typed::normalized(&restored, pass.state.profile) != spec {
        pass.save(|cluster| cluster["spec"] = restored).await?;
    }
    Ok(None)
}

async fn copy_spec(pass: &mut Pass<'_>) -> Outcome<()> {
    let generation = pass.cluster["metadata"]["generation"].clone();
    let existing = pass.control_plane();
    if existing.is_some() && pass.memory.copied_generation == generation {
        return Ok(());
    }
    let mut cluster_spec = typed::normalized(&pass.cluster["spec"], pass.state.profile);
    let spec = control_plane_spec(pass, &cluster_spec);
    for field in operations::FIELDS {
        cluster_spec["rkeConfig"].take_field(field);
    }
    let annotations = json!({CLUSTER_SPEC: pack(&cluster_spec)});
    if existing.is_some() {
        let changes = merge_patch(&pass.memory.copied_spec, &spec).unwrap_or(json!({}));
        let patch = json!({"spec": changes, "metadata": {"annotations": annotations}});
        pass.state
            .patch(Kind::ControlPlane, pass.key, &patch)
            .await?;
    } else {
        let metadata = json!({
            "name": pass.key.name, "annotations": annotations,
            "labels": {"cluster.x-k8s.io/cluster-name": pass.key.name},
        });
        pass.state
            .create(
                Kind::ControlPlane,
                &pass.key.namespace,
                json!({"metadata": metadata, "spec": spec}),
            )
            .await?;
    }
    (pass.memory.copied_generation, pass.memory.copied_spec) = (generation, spec);
    Ok(())
}

/// The merge patch from one copy to the next. It cannot store a null, since that means "remove".
fn merge_patch(old: &Value, new: &Value) -> Option<Value> {
    let Some(members) = new.as_object().filter(|_| old.is_object()) else {
        return (old != new).then(|| new.clone());
    };
    let removed = old.fields().filter(|(key, _)| !members.contains_key(*key));
    let changed = members
        .iter()
        .filter_map(|(key, value)| Some((key.clone(), merge_patch(&old[key], value)?)));
    let patch: Map<_, _> = removed
        .map(|(key, _)| (key.clone(), Value::Null))
        .chain(changed)
        .collect();
    (!patch.is_empty()).then_some(patch.into())
}

fn control_plane_spec(pass: &Pass, cluster_spec: &Value) -> Value {
    let mut spec = cluster_spec["rkeConfig"].clone();
    for field in ["machinePools", "machinePoolDefaults", "infrastructureRef"] {
        spec.take_field(field);
    }
    for field in [
        "kubernetesVersion",
        "agentEnvVars",
        "localClusterAuthEndpoint",
    ] {
        if let Some(value) = cluster_spec.get(field) {
            spec[field] = value.clone();
        }
    }
    spec["clusterName"] = pass.key.name.as_str().into();
    spec["managementClusterName"] = pass.memory.management_id.as_str().into();
    spec
}
