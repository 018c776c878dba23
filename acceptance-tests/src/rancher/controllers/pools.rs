//! Turns each machine pool into a `MachineDeployment`.
//!
//! Follows `pkg/controllers/provisioningv2/provisioningcluster/template.go`.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Value, json};

use super::Pass;
use super::machines::{CLUSTER_LABELS, EXCLUDE_DRAINING, Role, reference};
use crate::rancher::http::Outcome;
use crate::rancher::json::{Json, sha256_hex};
use crate::rancher::kind::{Key, Kind};
use crate::rancher::profile::Behaviour;

pub(super) const DEPLOYMENT_LABEL: &str = "cluster.x-k8s.io/deployment-name";

fn pools(cluster: &Value) -> &[Value] {
    cluster["spec"]["rkeConfig"]["machinePools"].items()
}

/// Older releases skip a pool of quantity 0 before they look at it.
fn built_pools(pass: &Pass) -> Vec<Value> {
    let keeps_empty = pass.state.profile.has(Behaviour::KeepsEmptyPools);
    let mut built = pools(&pass.cluster).to_vec();
    built.retain(|pool| keeps_empty || pool["quantity"] != 0);
    built
}

/// Why the pools cannot be built, in Rancher's words.
pub(super) fn problem(pass: &Pass) -> Option<String> {
    let mut names = HashSet::new();
    built_pools(pass).iter().find_map(|pool| {
        let (name, reference) = (pool["name"].text(), &pool["machineConfigRef"]);
        if [name, reference["name"].text(), reference["kind"].text()].contains(&"") {
            return Some(format!("invalid machinePool [{name}] missing name or valid config"));
        }
        if !Role::ALL.iter().any(|role| pool[role.pool_field()] == true) {
            return Some(format!("at least one role of etcd, control-plane or worker must be assigned to machinePool [{name}]"));
        }
        if !names.insert(name.to_owned()) {
            return Some(format!("duplicate machinePool name [{name}] used"));
        }
        machine_config(pass, pool).err().or_else(|| missing_credential(pass, pool))
    })
}

fn machine_config(pass: &Pass, pool: &Value) -> Result<(Kind, Arc<Value>), String> {
    let (kind, name) = (
        pool["machineConfigRef"]["kind"].text(),
        pool["machineConfigRef"]["name"].text(),
    );
    let kind = Kind::machine_configs()
        .find(|known| known.name() == kind)
        .ok_or_else(|| {
            format!("no matches for kind \"{kind}\" in version \"rke-machine-config.cattle.io/v1\"")
        })?;
    let config = pass.state.cache.get(kind, &pass.key.sibling(name));
    let config =
        config.ok_or_else(|| format!("{}.{} \"{name}\" not found", kind.plural(), kind.group()))?;
    match config["metadata"]["ownerReferences"][0]["name"].as_str() {
        Some(owner) if owner != pass.key.name => Err(format!(
            "can not use {name} because it is owned by cluster {owner}"
        )),
        _ => Ok((kind, config)),
    }
}

fn missing_credential(pass: &Pass, pool: &Value) -> Option<String> {
    let names =
        [pool, &pass.cluster["spec"]].map(|holder| holder["cloudCredentialSecretName"].text());
    let key = Key::parse_in(
        &pass.key.namespace,
        names.into_iter().find(|name| !name.is_empty())?,
    );
    pass.state
        .cache
        .get(Kind::Secret, &key)
        .is_none()
        .then(|| format!("secrets \"{}\" not found", key.name))
}

pub(super) async fn apply(pass: &mut Pass<'_>) -> Outcome<()> {
    freeze_schemas(pass).await?;
    let (state, cluster) = (pass.state, pass.cluster.clone());
    let mut wanted = HashSet::new();
    for pool in &built_pools(pass) {
        let name = format!("{}-{}", pass.key.name, pool["name"].text());
        wanted.insert(name.clone());
        let Ok((kind, config)) = machine_config(pass, pool) else {
            continue;
        };
        if config["metadata"]["ownerReferences"].items().is_empty() {
            let owner = Kind::Cluster.owner_reference(state.profile, &cluster);
            state
                .patch(
                    kind,
                    &Key::of(&config),
                    &json!({"metadata": {"ownerReferences": [owner]}}),
                )
                .await?;
        }
        let desired = deployment(pass, &name, pool, &config);
        match state
            .cache
            .get(Kind::MachineDeployment, &pass.key.sibling(&name))
        {
            None => drop(
                state
                    .create(Kind::MachineDeployment, &pass.key.namespace, desired)
                    .await?,
            ),
            Some(existing) => {
                let mut updated = Value::clone(&existing);
                updated["spec"] = desired["spec"].clone();
                for (field, value) in desired["metadata"].fields() {
                    updated["metadata"][field] = value.clone();
                }
                if updated != *existing {
                    state.replace(Kind::MachineDeployment, &updated).await?;
                }
            }
        }
    }
    for stale in pass
        .owned(Kind::MachineDeployment)
        .iter()
        .filter(|deployment| !wanted.contains(deployment.name()))
    {
        state
            .delete(Kind::MachineDeployment, &Key::of(stale))
            .await?;
    }
    Ok(())
}

async fn freeze_schemas(pass: &mut Pass<'_>) -> Outcome<()> {
    let lacks_schema = |pool: &Value| pool["dynamicSchemaSpec"].text().is_empty();
    if !pools(&pass.cluster).iter().any(lacks_schema) {
        return Ok(());
    }
    let schema =
        json!({"resourceFields": {"sshUser": {"type": "string", "create": true, "update": true}}});
    pass.save(|cluster| {
        let pools = cluster["spec"]["rkeConfig"]["machinePools"]
            .as_array_mut()
            .into_iter()
            .flatten();
        for pool in pools.filter(|pool| lacks_schema(pool)) {
            pool["dynamicSchemaSpec"] = schema.to_string().into();
        }
    })
    .await
}

/// The template's name ends in a hash of the driver's fields, so a new value means new machines.
fn template_name(deployment: &str, config: &Value) -> String {
    let counts = |(field, value): &(&String, &Value)| {
        !["apiVersion", "metadata"].contains(&field.as_str())
            && !value.is_null()
            && **value != ""
            && **value != json!([])
    };
    let values: Vec<_> = config.fields().filter(counts).collect();
    format!(
        "{deployment}-{}",
        &sha256_hex(&json!(values).to_string())[..8]
    )
}

fn deployment(pass: &Pass, name: &str, pool: &Value, config: &Value) -> Value {
    let mut machine_labels = json!({
        DEPLOYMENT_LABEL: name,
        "rke.cattle.io/rke-machine-pool-name": pool["name"],
        "cattle.io/os": pool["machineOS"].as_str().unwrap_or("linux"),
    });
    for label in CLUSTER_LABELS {
        machine_labels[label] = pass.key.name.as_str().into();
    }
    for label in Role::ALL
        .iter()
        .filter(|role| pool[role.pool_field()] == true)
        .flat_map(|role| role.labels())
    {
        machine_labels[label] = "true".into();
    }
    let mut labels = json!({CLUSTER_LABELS[0]: pass.key.name});
    for (label, value) in pool["labels"].fields() {
        machine_labels[label] = value.clone();
    }
    for (label, value) in pool["labels"]
        .fields()
        .chain(pool["machineDeploymentLabels"].fields())
    {
        labels[label] = value.clone();
    }
    let mut annotations = json!({"machinedeployment.clusters.x-k8s.io/revision": "1"});
    for (annotation, value) in pool["machineDeploymentAnnotations"].fields() {
        annotations[annotation] = value.clone();
    }
    let mut machine_annotations = json!({});
    if pool["drainBeforeDelete"] != true {
        machine_annotations[EXCLUDE_DRAINING] = "true".into();
    }
    for field in ["labels", "taints"]
        .into_iter()
        .filter(|field| !pool[field].is_null())
    {
        machine_annotations[format!("rke.cattle.io/{field}")] = pool[field].to_string().into();
    }
    let template_kind = config["kind"].text().replace("Config", "MachineTemplate");
    let infrastructure = reference(
        pass.state.profile,
        "rke-machine.cattle.io",
        &template_kind,
        &template_name(name, config),
    );
    json!({
        "metadata": {"name": name, "labels": labels, "annotations": annotations},
        "spec": {
            "clusterName": pass.key.name,
            "replicas": pool["quantity"].as_u64().unwrap_or(1),
            "paused": pool["paused"] == true,
            "selector": {"matchLabels": {CLUSTER_LABELS[0]: pass.key.name, DEPLOYMENT_LABEL: name}},
            "template": {
                "metadata": {"labels": machine_labels, "annotations": machine_annotations},
                "spec": {"clusterName": pass.key.name, "infrastructureRef": infrastructure},
            },
        },
    })
}
