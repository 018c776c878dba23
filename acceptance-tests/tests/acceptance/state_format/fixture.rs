//! What a release stored, with made-up values for whatever differs from one Rancher to the next.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use acceptance_tests::{Kind, Rig, Workspace, shared};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::histories::History;
use super::{CLUSTER, NAME, OBJECTS, private};

pub const CLUSTER_UID: &str = "00000000-0000-4000-8000-000000000001";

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
pub struct Fixture {
    /// The provider's own annotations in Rancher, by the address of the object's resource.
    pub annotations: BTreeMap<String, BTreeMap<String, String>>,
    pub state: Value,
}

impl Fixture {
    pub fn all_after(history: History) -> Vec<Self> {
        let files = of_each_release(history.name).into_iter();
        Vec::from_iter(files.map(|file| serde_json::from_value(file).unwrap()))
    }

    pub fn capture(rig: &Rig, workspace: &Workspace) -> Self {
        let annotations = objects(rig).into_iter().map(|(address, (_, object))| {
            let all = object["metadata"]["annotations"].clone();
            let all: Option<BTreeMap<String, String>> = serde_json::from_value(all).unwrap();
            let mut ours = all.unwrap_or_default();
            ours.retain(|key, _| key.starts_with("terraform-provider-rke2/"));
            (address.to_owned(), ours)
        });
        Self {
            annotations: annotations.filter(|(_, ours)| !ours.is_empty()).collect(),
            state: replaced(&workspace.state(), &particulars(rig, workspace)),
        }
    }

    /// The path of each annotation, and of each member of private state.
    pub fn names(&self) -> BTreeSet<String> {
        let mut names = private::paths(&self.state);
        for (address, annotations) in &self.annotations {
            names.extend(annotations.keys().map(|key| format!("/{address}@{key}")));
        }
        names
    }

    /// Puts what the release stored in place of what the same history has just stored.
    pub fn install(&self, rig: &Rig, workspace: &Workspace) {
        let pairs = particulars(rig, workspace).into_iter();
        let pairs = Vec::from_iter(pairs.map(|(real, made_up)| (made_up, real)));
        set_state(workspace, &replaced(&self.state, &pairs));
        for (address, annotations) in &self.annotations {
            annotate(rig, address, json!(annotations));
        }
    }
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
    let pairs = [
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
        (&credential["name"], "cc-example"),
        (&json!(rig.url()), "https://rancher.example.com"),
    ];
    let present = pairs.into_iter().filter_map(|(real, made_up)| {
        let real = real.as_str().filter(|real| !real.is_empty())?;
        Some((real.to_owned(), made_up.to_owned()))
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
