//! What Rancher holds of a test's sites at one moment.

use std::collections::BTreeMap;

use acceptance_tests::{Kind, Stage};
use serde_json::{Value, json};

use super::model::{ResourceType, Site, key_of};

const WORKSPACE: &str = "fleet-default";

/// An object's values by pointer, without the empty ones, which Rancher adds and drops freely.
pub type Leaves = BTreeMap<String, Value>;

#[derive(Clone)]
pub struct Snapshot {
    /// By `namespace/name`.
    pub objects: BTreeMap<String, Object>,
    /// The cluster and the pool of each machine that is not being deleted, by UID.
    pub machines: BTreeMap<String, (String, String)>,
}

#[derive(Clone)]
pub struct Object {
    pub ty: ResourceType,
    pub uid: Value,
    pub leaves: Leaves,
}

impl Snapshot {
    pub fn take(stage: &Stage, sites: &[Site]) -> Self {
        let (mut objects, suffix) = (BTreeMap::new(), stage.name(""));
        let mut types = vec![
            (ResourceType::Cluster, WORKSPACE),
            (ResourceType::Secret, WORKSPACE),
            (ResourceType::Credential, "cattle-global-data"),
        ];
        if sites.iter().any(|site| site.has_pools) {
            types.push((ResourceType::MachineConfig, WORKSPACE));
        }
        for (ty, namespace) in types {
            for object in stage.list(ty.kind().expect("a kind"), namespace) {
                let metadata = &object["metadata"];
                let name = text(&metadata["name"]);
                let is_own = match ty {
                    ResourceType::Credential => {
                        text(&metadata["annotations"]["field.cattle.io/name"]).ends_with(&suffix)
                    }
                    // Rancher's own Secrets start with their cluster's name.
                    ResourceType::Secret => name.ends_with(&suffix),
                    _ => name.contains(&suffix),
                };
                if is_own {
                    objects.insert(format!("{namespace}/{name}"), Object::of(ty, object));
                }
            }
        }
        objects.extend(sites.iter().flat_map(|site| tokens(stage, site)));

        let mut machines = BTreeMap::new();
        for machine in stage.list(Kind::Machine, WORKSPACE) {
            let (metadata, cluster) = (&machine["metadata"], text(&machine["spec"]["clusterName"]));
            if cluster.ends_with(&suffix) && metadata["deletionTimestamp"].is_null() {
                let pool = text(&metadata["labels"]["rke.cattle.io/rke-machine-pool-name"]);
                machines.insert(text(&metadata["uid"]), (cluster, pool));
            }
        }
        Self { objects, machines }
    }

    /// Whether the spec of this cluster names the object.
    pub fn uses(&self, cluster: &str, key: &str) -> bool {
        let (id, name) = (key.replace('/', ":"), key.rsplit('/').next());
        let cluster = &self.objects[&format!("{WORKSPACE}/{cluster}")];
        let mut values = cluster.leaves.values();
        values.any(|value| *value == id || value.as_str() == name)
    }
}

impl Object {
    fn of(ty: ResourceType, mut object: Value) -> Self {
        let mut metadata = object["metadata"].take();
        object["status"].take();
        for counter in ["resourceVersion", "generation", "managedFields"] {
            metadata[counter].take();
        }
        // As sets, since their order means nothing.
        for list in ["finalizers", "ownerReferences"] {
            let items = metadata[list].as_array().into_iter().flatten();
            metadata[list] = items.map(|item| (item.to_string(), true)).collect();
        }
        let uid = metadata["uid"].clone();
        object["metadata"] = metadata;
        let leaves = leaves("", &object);
        Self { ty, uid, leaves }
    }
}

/// The registration tokens of a cluster, but for Rancher's own.
fn tokens(stage: &Stage, site: &Site) -> Vec<(String, Object)> {
    let cluster = stage.management_id(&site.cluster);
    let path = format!("/v3/clusterregistrationtokens?clusterId={cluster}");
    let list = stage.request("GET", &path, Value::Null).json();
    let tokens = list["data"].as_array().expect("a list of tokens").iter();
    let object = |token: &Value| {
        let object = json!({"metadata": {"uid": token["id"]}, "ttl": token["ttl"]});
        Some((
            key_of(&token["id"])?,
            Object::of(ResourceType::Token, object),
        ))
    };
    let is_ranchers = |token: &Value| token["name"] == "default-token" || token["name"] == "system";
    tokens
        .filter(|token| !is_ranchers(token))
        .filter_map(object)
        .collect()
}

pub fn leaves(pointer: &str, value: &Value) -> Leaves {
    let below =
        |step: &str, value| leaves(&format!("{pointer}/{}", step.replace('/', "~1")), value);
    match value {
        Value::Object(members) => members
            .iter()
            .flat_map(|(key, value)| below(key, value))
            .collect(),
        Value::Array(items) => (items.iter().enumerate())
            .flat_map(|(index, item)| below(&index.to_string(), item))
            .collect(),
        _ if value.is_null() || *value == false || *value == 0 || *value == "" => Leaves::new(),
        _ => [(pointer.into(), value.clone())].into(),
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}
