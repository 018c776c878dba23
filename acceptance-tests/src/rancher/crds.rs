//! The custom resource definitions: Rancher's own where they are at hand, minimal ones otherwise.

use std::time::Duration;

use futures_util::future::try_join_all;
use serde_json::{Value, json};

use super::drivers;
use super::http::Outcome;
use super::json::condition;
use super::kind::Kind;
use super::kube::Kube;
use crate::harness::shared;

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

const ADDED_AFTER_2_7_4: [&str; 13] = [
    "autoscalingMaxSize",
    "autoscalingMinSize",
    "clusterAgentDeploymentCustomization",
    "dataDirectories",
    "fleetAgentDeploymentCustomization",
    "fleetWorkspaceName",
    "hostnameLengthLimit",
    "initialization",
    "machinePoolDefaults",
    "networking",
    "retention",
    "userdata",
    "webhookDeploymentCustomization",
];

/// Rancher 2.7 generated its CRDs from Go types alone, so they have none of these.
const CONSTRAINTS: [&str; 15] = [
    "enum",
    "format",
    "maxItems",
    "maxLength",
    "maximum",
    "minItems",
    "minLength",
    "minimum",
    "pattern",
    "required",
    "default",
    "x-kubernetes-list-map-keys",
    "x-kubernetes-list-type",
    "x-kubernetes-map-type",
    "x-kubernetes-validations",
];

pub(super) async fn install(kube: &Kube) -> Outcome<()> {
    let kinds = Kind::all().filter(|kind| !kind.group().is_empty());
    try_join_all(kinds.map(|kind| install_one(kube, kind)))
        .await
        .map(drop)
}

async fn install_one(kube: &Kube, kind: Kind) -> Outcome<()> {
    let schema = match (ranchers_schema(kube, kind).await?, kind) {
        (Some(schema), _) => schema,
        (None, Kind::MachineConfig(kind))
            if let Some(schema) = drivers::schema(kind, kube.profile) =>
        {
            schema
        }
        (None, _) => json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}),
    };
    let name = format!("{}.{}", kind.plural(), kind.group());
    let definition = json!({
        "metadata": {"name": name},
        "spec": {
            "group": kind.group(),
            "scope": "Namespaced",
            "names": {"kind": kind.name(), "plural": kind.plural()},
            "versions": [{
                "name": kind.version(kube.profile), "served": true, "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": schema},
            }],
        },
    });
    kube.write("POST", CRDS, &definition).await?;
    backdate(kube, &format!("{CRDS}/{name}")).await
}

/// kube-apiserver delays each create by two seconds while a definition is less than five old.
async fn backdate(kube: &Kube, path: &str) -> Outcome<()> {
    loop {
        let mut definition = kube.get(path).await?;
        if condition(&definition, "Established")["status"] == "True" {
            for entry in definition["status"]["conditions"]
                .as_array_mut()
                .into_iter()
                .flatten()
            {
                entry["lastTransitionTime"] = "2020-01-01T00:00:00Z".into();
            }
            match kube
                .write("PUT", &format!("{path}/status"), &definition)
                .await
            {
                Err(reply) if reply.status == 409 => {}
                outcome => return outcome.map(drop),
            }
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

async fn ranchers_schema(kube: &Kube, kind: Kind) -> Outcome<Option<Value>> {
    let file = shared::crds()
        .map(|directory| directory.join(format!("{}_{}.yaml", kind.group(), kind.plural())));
    let Some(yaml) = file.and_then(|file| std::fs::read(file).ok()) else {
        return Ok(None);
    };
    // A dry run makes kube-apiserver turn the YAML into JSON.
    let reply = kube
        .send(
            "POST",
            &format!("{CRDS}?dryRun=All"),
            "application/yaml",
            yaml,
        )
        .await;
    let mut schema = reply.into_json()?["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take();
    simplify(&mut schema, kube.profile.is_old());
    if kube.profile.is_old() && kind == Kind::Cluster {
        schema["properties"]["spec"]["properties"]["defaultPodSecurityPolicyTemplateName"] =
            json!({"type": "string", "nullable": true});
    }
    Ok(Some(schema))
}

/// Drops descriptions, which cost CPU, and for the old profile all that came after 2.7.4.
fn simplify(schema: &mut Value, old: bool) {
    let Some(keywords) = schema.as_object_mut() else {
        return;
    };
    keywords.retain(|keyword, _| {
        keyword != "description" && !(old && CONSTRAINTS.contains(&keyword.as_str()))
    });
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("items" | "additionalProperties", child) => simplify(child, old),
            ("properties", Value::Object(properties)) => {
                properties.retain(|name, _| !(old && ADDED_AFTER_2_7_4.contains(&name.as_str())));
                for (name, child) in properties {
                    simplify(child, old);
                    if old && !["apiVersion", "kind", "metadata"].contains(&name.as_str()) {
                        child["nullable"] = true.into();
                    }
                }
            }
            _ => {}
        }
    }
}
