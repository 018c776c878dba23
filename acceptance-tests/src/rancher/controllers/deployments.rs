//! Cluster API's `MachineDeployment` controller: creates, replaces and removes a pool's machines.
//!
//! Follows
//! `internal/controllers/machinedeployment/{machinedeployment_sync,machinedeployment_status,mdutil/util}.go`
//! and `internal/controllers/machineset/machineset_controller.go` in Cluster API v1.2.8, v1.10.2
//! and v1.13.2.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Pass;
use super::machines::{self, FINALIZER};
use super::pools::DEPLOYMENT_LABEL;
use crate::rancher::http::Outcome;
use crate::rancher::json::{ConditionStatus, Json, condition, random, set_condition, sha256_hex};
use crate::rancher::kind::{Key, Kind};
use crate::rancher::profile::Behaviour;

const SET_LABEL: &str = "cluster.x-k8s.io/set-name";

pub(super) async fn reconcile(pass: &mut Pass<'_>) -> Outcome<()> {
    let deployments = pass.owned(Kind::MachineDeployment);
    let seen = |deployment: &Arc<Value>| {
        deployment["status"].is_null()
            || deployment["status"]["observedGeneration"] == deployment["metadata"]["generation"]
    };
    // A changed deployment keeps its old counts for a moment.
    let noticed = deployments.iter().all(seen)
        || pass.has_waited("deployments", generations(&deployments), pass.timing.stale);
    // Its machine sets act a moment after that.
    let passed_on = pass.has_waited(
        "machine sets",
        generations(&deployments),
        pass.timing.stale * 2,
    );
    if pass.memory.paused || !noticed {
        return Ok(());
    }
    for deployment in &deployments {
        if passed_on && deployment["spec"]["paused"] != true {
            scale(pass, deployment).await?;
        }
        // `v1beta2` adds up what the sets last reported, so only the generation is new at first.
        let is_stale = !passed_on
            && pass.state.profile.has(Behaviour::ClusterApiV1Beta2)
            && !deployment["status"].is_null();
        let mut status = if is_stale {
            deployment["status"].clone()
        } else {
            status(pass, deployment)
        };
        status["observedGeneration"] = deployment["metadata"]["generation"].clone();
        pass.state
            .set_status(Kind::MachineDeployment, deployment, status)
            .await?;
    }
    for machine in pass.members() {
        let owner = machine.label(DEPLOYMENT_LABEL);
        if !owner.is_empty()
            && !deployments
                .iter()
                .any(|deployment| deployment.name() == owner)
        {
            pass.state.delete(Kind::Machine, &Key::of(&machine)).await?;
        }
    }
    Ok(())
}

fn generations(deployments: &[Arc<Value>]) -> String {
    deployments
        .iter()
        .map(|deployment| format!("{} ", deployment["metadata"]["generation"]))
        .collect()
}

/// What is in the name replaces machines when it changes. The rest reaches them in place.
fn set_name(pass: &Pass, deployment: &Value) -> String {
    let template = &deployment["spec"]["template"];
    let mut identity = template["spec"]["infrastructureRef"]["name"]
        .text()
        .to_owned();
    if !pass.state.profile.has(Behaviour::PoolLabelsInPlace) {
        identity += &template["metadata"].to_string();
    }
    format!("{}-{}", deployment.name(), &sha256_hex(&identity)[..5])
}

/// Label values end at 63 characters.
fn set_label(pass: &Pass, deployment: &Value) -> String {
    let name = set_name(pass, deployment);
    name[name.len().saturating_sub(63)..]
        .trim_start_matches('-')
        .to_owned()
}

/// The deployment's machines, oldest first.
fn machines_of(pass: &Pass, deployment: &Value) -> Vec<Arc<Value>> {
    let mut machines = pass.owned(Kind::Machine);
    machines.retain(|machine| machine.label(DEPLOYMENT_LABEL) == deployment.name());
    machines.sort_by_key(|machine| machine["metadata"]["creationTimestamp"].text().to_owned());
    machines
}

fn replicas(deployment: &Value) -> usize {
    deployment["spec"]["replicas"].as_u64().unwrap_or_default() as usize
}

async fn scale(pass: &Pass<'_>, deployment: &Value) -> Outcome<()> {
    let (set, replicas) = (set_label(pass, deployment), replicas(deployment));
    let members = machines_of(pass, deployment)
        .into_iter()
        .filter(|machine| !machine.is_deleting());
    let (current, outdated): (Vec<_>, Vec<_>) =
        members.partition(|machine| machine.label(SET_LABEL) == set);
    let template = &deployment["spec"]["template"];
    let mut labels = template["metadata"]["labels"].clone();
    labels[SET_LABEL] = set.into();

    for _ in current.len()..replicas {
        let name = format!("{}-{}", set_name(pass, deployment), random(5));
        let kind = template["spec"]["infrastructureRef"]["kind"]
            .text()
            .trim_end_matches("Template");
        let machine = json!({
            "metadata": {"name": name, "labels": labels, "annotations": template["metadata"]["annotations"], "finalizers": [FINALIZER]},
            "spec": machines::spec(pass.state.profile, pass.key, "rke-machine.cattle.io", kind, &name),
        });
        pass.state
            .create(Kind::Machine, &pass.key.namespace, machine)
            .await?;
    }
    let (surplus, kept) = current.split_at(current.len().saturating_sub(replicas));
    for machine in kept {
        update_in_place(pass, machine, &labels, &template["metadata"]["annotations"]).await?;
    }
    let replaced = kept.len() == replicas && kept.iter().all(|machine| is_ready(machine));
    for machine in surplus.iter().chain(outdated.iter().filter(|_| replaced)) {
        pass.state.delete(Kind::Machine, &Key::of(machine)).await?;
    }
    Ok(())
}

/// Others annotate machines too, so only the node's labels and taints are ever taken off.
async fn update_in_place(
    pass: &Pass<'_>,
    machine: &Value,
    labels: &Value,
    wanted: &Value,
) -> Outcome<()> {
    let mut updated = machine.clone();
    updated["metadata"]["labels"] = labels.clone();
    if let Some(annotations) = updated.pointer_mut("/metadata/annotations") {
        annotations.take_field("rke.cattle.io/labels");
        annotations.take_field("rke.cattle.io/taints");
    }
    for (name, value) in wanted.fields() {
        updated["metadata"]["annotations"][name] = value.clone();
    }
    if updated != *machine {
        pass.state.replace(Kind::Machine, &updated).await?;
    }
    Ok(())
}

fn is_ready(machine: &Value) -> bool {
    !machine.is_deleting() && condition(machine, "NodeHealthy")["status"] == "True"
}

fn status(pass: &Pass, deployment: &Value) -> Value {
    let (machines, wanted, set) = (
        machines_of(pass, deployment),
        replicas(deployment),
        set_label(pass, deployment),
    );
    let ready = machines.iter().filter(|machine| is_ready(machine)).count();
    let updated = machines
        .iter()
        .filter(|machine| machine.label(SET_LABEL) == set)
        .count();
    let mut status = deployment["status"].clone();
    status["phase"] = match (ready < wanted, machines.len() > wanted) {
        (true, _) => "ScalingUp",
        (false, true) => "ScalingDown",
        (false, false) => "Running",
    }
    .into();
    let mut counts = vec![
        ("replicas", machines.len()),
        ("readyReplicas", ready),
        ("availableReplicas", ready),
    ];
    set_condition(
        &mut status,
        "Available",
        ConditionStatus::of(ready >= wanted),
    );
    if !pass.state.profile.has(Behaviour::ClusterApiV1Beta2) {
        counts.extend([
            ("updatedReplicas", updated),
            ("unavailableReplicas", wanted.saturating_sub(ready)),
        ]);
        set_condition(&mut status, "Ready", ConditionStatus::of(ready >= wanted));
    } else {
        counts.push(("upToDateReplicas", updated));
        set_condition(
            &mut status,
            "RollingOut",
            ConditionStatus::of(updated < machines.len()),
        );
        set_condition(
            &mut status,
            "Paused",
            ConditionStatus::of(deployment["spec"]["paused"] == true),
        );
    }
    if pass.state.profile.has(Behaviour::V1Beta2Preview) {
        status["v1beta2"] = json!({"readyReplicas": ready, "availableReplicas": ready, "upToDateReplicas": updated});
    }
    for (field, count) in counts {
        status[field] = count.into();
    }
    status
}
