//! What a release stored, with made-up values for whatever differs from one Rancher to the next.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use acceptance_tests::{Kind, Rig, Workspace, node_name, shared};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::histories::History;
use super::{CLUSTER, NAME, OBJECTS, private};

pub const CLUSTER_UID: &str = "00000000-0000-4000-8000-000000000001";
pub const CREDENTIAL_NAME: &str = "cc-example";
pub const INSTANCE_LABEL: &str = "terraform-provider-rke2/instance-id";
const MANIFEST: &str = "/spec/rkeConfig/additionalManifest";

/// The provider's own annotations or labels of one object.
type Marks = BTreeMap<String, String>;

pub fn directory() -> PathBuf {
    shared::checkout().join("acceptance-tests/released-states")
}

pub fn configuration(name: &str) -> String {
    fs::read_to_string(directory().join(name)).unwrap()
}

pub fn read(file: &Path) -> Value {
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}

/// The file of this name from each release that has one.
pub fn of_each_release(name: &str) -> Vec<Value> {
    let releases = fs::read_dir(directory()).unwrap();
    let files = releases.map(|release| release.unwrap().path().join(format!("{name}.json")));
    let found = Vec::from_iter(files.filter(|file| file.exists()).map(|file| read(&file)));
    assert!(!found.is_empty(), "no release has {name}.json");
    found
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Fixture {
    /// The provider's own annotations in Rancher, by the address of the object's resource.
    pub annotations: BTreeMap<String, Marks>,
    /// Whether they were not kept, so that those of the history stay.
    #[serde(skip)]
    pub lacks_annotations: bool,
    /// By the name of the node.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub machines: BTreeMap<String, MachineMarks>,
    /// The cluster's `additionalManifest`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest: Option<String>,
    pub state: Value,
}

#[derive(Serialize, Deserialize)]
pub struct MachineMarks {
    pub annotations: Marks,
    pub labels: Marks,
}

impl Fixture {
    pub fn all_after(history: History) -> Vec<Self> {
        let files = of_each_release(history.name).into_iter();
        Vec::from_iter(files.map(|file| serde_json::from_value(file).unwrap()))
    }

    pub fn capture(rig: &Rig, workspace: &Workspace) -> Self {
        let annotations = (objects(rig).into_iter())
            .map(|(address, (_, object))| (address.to_owned(), marks(&object, "annotations")));
        let machines = rig.machines(NAME).into_iter().filter_map(|machine| {
            let [annotations, labels] = ["annotations", "labels"].map(|of| marks(&machine, of));
            let is_marked = !annotations.is_empty() || !labels.is_empty();
            let marks = MachineMarks {
                annotations,
                labels,
            };
            is_marked.then(|| (node_name(&machine).to_owned(), marks))
        });
        let cluster = rig.cluster(NAME);
        let manifest = cluster.pointer(MANIFEST).and_then(Value::as_str);
        let stored = Self {
            annotations: annotations.filter(|(_, ours)| !ours.is_empty()).collect(),
            lacks_annotations: false,
            machines: machines.collect(),
            manifest: manifest.map(str::to_owned),
            state: workspace.state(),
        };
        stored.with(&particulars(rig, workspace))
    }

    /// The path of each annotation and label, and of each member of private state.
    pub fn names(&self) -> BTreeSet<String> {
        let mut names = private::paths(&self.state);
        for (address, annotations) in &self.annotations {
            names.extend(annotations.keys().map(|key| format!("/{address}@{key}")));
        }
        for (node, marks) in &self.machines {
            let keys = marks.annotations.keys().chain(marks.labels.keys());
            names.extend(keys.map(|key| format!("/{node}@{key}")));
        }
        names
    }

    /// Puts what the release stored in place of what the same history has just stored.
    pub fn install(&self, rig: &Rig, workspace: &Workspace) {
        let pairs = particulars(rig, workspace).into_iter();
        let released = self.with(&Vec::from_iter(
            pairs.map(|(real, made_up)| (made_up, real)),
        ));
        set_state(workspace, &released.state);
        for (address, (_, object)) in objects(rig) {
            let annotations = released.annotations.get(address).cloned();
            let only = only(&object, "annotations", &annotations.unwrap_or_default());
            if !self.lacks_annotations {
                annotate(rig, address, only);
            }
        }
        for machine in rig.machines(NAME) {
            let Some(marks) = released.machines.get(node_name(&machine)) else {
                continue;
            };
            let metadata = json!({
                "annotations": only(&machine, "annotations", &marks.annotations),
                "labels": only(&machine, "labels", &marks.labels),
            });
            let name = machine["metadata"]["name"].as_str().unwrap();
            rig.patch(Kind::Machine, name, json!({"metadata": metadata}));
        }
        if let Some(manifest) = &released.manifest {
            let config = json!({"rkeConfig": {"additionalManifest": manifest}});
            rig.patch(Kind::Cluster, NAME, json!({"spec": config}));
        }
        rig.settle(NAME);
    }

    fn with(&self, pairs: &[(String, String)]) -> Self {
        serde_json::from_value(replaced(&json!(self), pairs)).unwrap()
    }
}

fn marks(object: &Value, of: &str) -> Marks {
    let all: Option<Marks> = serde_json::from_value(object["metadata"][of].clone()).unwrap();
    let mut ours = all.unwrap_or_default();
    ours.retain(|key, _| key.starts_with("terraform-provider-rke2/"));
    ours
}

/// A merge patch that leaves an object with `wanted`, and with no other mark of the provider's.
fn only(object: &Value, of: &str, wanted: &Marks) -> Value {
    let keys = marks(object, of).into_keys().chain(wanted.keys().cloned());
    keys.map(|key| (key.clone(), json!(wanted.get(&key))))
        .collect()
}

pub fn set_state(workspace: &Workspace, state: &Value) {
    fs::write(workspace.state_file(), state.to_string()).unwrap();
}

pub fn annotate(rig: &Rig, address: &str, annotations: Value) {
    let (kind, object) = &objects(rig)[address];
    let [namespace, name] = ["namespace", "name"].map(|key| &object["metadata"][key]);
    let id = format!("{}/{}", namespace.as_str().unwrap(), name.as_str().unwrap());
    rig.patch(
        *kind,
        &id,
        json!({"metadata": {"annotations": annotations}}),
    );
    rig.settle(NAME);
}

/// Those of [`OBJECTS`] that exist, found without the help of state.
pub fn objects(rig: &Rig) -> BTreeMap<&'static str, (Kind, Value)> {
    let places = [
        (Kind::Cluster, NAME),
        (Kind::MachineConfig("Amazonec2Config"), "nc-pinned-"),
        (Kind::Secret, "cc-"),
        (Kind::Secret, NAME),
    ];
    let find = |(address, (kind, start)): (_, (Kind, &str))| {
        let is_it = |name: &str| name == start || (start.ends_with('-') && name.starts_with(start));
        let mut all = rig.list(kind).into_iter();
        let object = all.find(|object| is_it(object["metadata"]["name"].as_str().unwrap()))?;
        Some((address, (kind, object)))
    };
    OBJECTS.into_iter().zip(places).filter_map(find).collect()
}

/// What differs from one Rancher to the next, each with the made-up value that a fixture has.
fn particulars(rig: &Rig, workspace: &Workspace) -> Vec<(String, String)> {
    let objects = objects(rig);
    let [cluster, config, credential, secret] = OBJECTS.map(|address| match objects.get(address) {
        Some((_, object)) => &object["metadata"],
        None => &Value::Null,
    });
    let [ours, token, sync] = [
        CLUSTER,
        "rke2_registration_token.this",
        "rke2_cluster_sync.this",
    ]
    .map(|address| workspace.resource(address));
    let default_token = &ours["cluster_registration_token"][0];
    let private = private::by_address(&workspace.state());
    let retired = &private["rke2_registration_token.this"]["retired"][0];
    let path = "/v3/settings/install-uuid";
    let installation = rig.request(&rig.admin().token, "GET", path, Value::Null);
    let [servers, workers] = ["servers", "workers"].map(|name| {
        workspace.resource(&format!("rke2_node_group.{name}"))["autoscaling_group_arn"].clone()
    });
    let pairs = [
        (&installation.json()["value"], "made-up-installation"),
        (&retired["id"], "made-up-retired-token"),
        (&retired["expires_at"], "2999-03-03T00:00:00Z"),
        (&servers, "made-up ARN of the servers"),
        (&workers, "made-up ARN of the workers"),
        (
            &private["rke2_secret_v2.inside"]["uid"],
            "00000000-0000-4000-8000-000000000005",
        ),
        (
            &private["rke2_secret_v2.inside"]["lineage"],
            "made-up-lineage",
        ),
        (&ours["kube_config"], "made-up kubeconfig of the cluster"),
        (&sync["kube_config"], "made-up kubeconfig of the sync"),
        (&default_token["token"], "made-up-default-token"),
        (&default_token["expires_at"], "2999-01-01T00:00:00Z"),
        (&token["token"], "made-up-separate-token"),
        (&token["expires_at"], "2999-02-02T00:00:00Z"),
        (&token["name"], "made-up-token-name"),
        (&json!(rig.management_id(NAME)), "c-m-example1"),
        (&cluster["uid"], CLUSTER_UID),
        (&config["uid"], "00000000-0000-4000-8000-000000000002"),
        (&credential["uid"], "00000000-0000-4000-8000-000000000003"),
        (&secret["uid"], "00000000-0000-4000-8000-000000000004"),
        (&config["name"], "nc-pinned-example"),
        (&credential["name"], CREDENTIAL_NAME),
        (&json!(rig.url()), "https://rancher.example.com"),
    ];
    let mut pairs = Vec::from(pairs.map(|(real, made_up)| (real.clone(), made_up.to_owned())));
    for machine in rig.machines(NAME) {
        let (node, metadata) = (node_name(&machine), &machine["metadata"]);
        if !node.is_empty() {
            pairs.extend([
                (metadata["name"].clone(), format!("machine-of-{node}")),
                (
                    metadata["labels"][INSTANCE_LABEL].clone(),
                    format!("instance-of-{node}"),
                ),
            ]);
        }
    }
    let present = pairs.into_iter().filter_map(|(real, made_up)| {
        let real = real.as_str().filter(|real| !real.is_empty())?;
        Some((real.to_owned(), made_up))
    });
    present.collect()
}

/// Replaces text throughout a state, within private state too.
pub fn replaced(state: &Value, pairs: &[(String, String)]) -> Value {
    let replace = |text: &str| {
        pairs
            .iter()
            .fold(text.to_owned(), |text, (old, new)| text.replace(old, new))
    };
    let member = |(key, value): (&String, &Value)| match (key.as_str(), value) {
        ("private", Value::String(encoded)) => {
            let private = String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap();
            (
                key.clone(),
                BASE64_STANDARD.encode(replace(&private)).into(),
            )
        }
        _ => (key.clone(), replaced(value, pairs)),
    };
    match state {
        Value::String(text) => replace(text).into(),
        Value::Array(items) => items.iter().map(|item| replaced(item, pairs)).collect(),
        Value::Object(members) => Value::Object(members.iter().map(member).collect()),
        other => other.clone(),
    }
}
