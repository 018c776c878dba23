//! Material in `../shared`: sample configurations, Rancher's CRDs and its release list. The
//! checkout has something of its own in place of each.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

pub use crate::rancher::outline::cluster_schema as own_cluster_schema;
pub use crate::rancher::releases::own_release;

/// Whose resource types a sample configuration uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    Ours,
    Upstream,
}

/// The root of this repository.
pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("the workspace root")
}

/// The directory of sample configurations: `../shared/configs`, or else the copy in the checkout.
pub fn configs() -> PathBuf {
    let shared = checkout().join("../shared/configs");
    if shared.is_dir() {
        shared
    } else {
        checkout().join("acceptance-tests/configs")
    }
}

/// The directory of Rancher's own CRDs. Without it the rig uses [`own_cluster_schema`].
pub fn crds() -> Option<PathBuf> {
    Some(checkout().join("../shared/crds")).filter(|path| path.is_dir())
}

/// Rancher's list of RKE2 releases. Without it the rig serves copies of [`own_release`].
pub fn releases() -> Option<Vec<Value>> {
    let bytes = fs::read(checkout().join("../shared/reference/rke2-releases.json")).ok()?;
    let list: Value = serde_json::from_slice(&bytes).expect("parse the release list");
    Some(list["data"].as_array().expect("a list of releases").clone())
}

/// The name of every sample, such as `01-custom-ec2`, in order.
pub fn samples() -> Vec<String> {
    let files = fs::read_dir(configs())
        .expect("list the sample configurations")
        .flatten();
    let names =
        files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".tf")?.to_owned()));
    names.collect::<BTreeSet<_>>().into_iter().collect()
}

fn full_name(number: &str) -> String {
    let found = samples().into_iter().find(|name| name.starts_with(number));
    found.unwrap_or_else(|| panic!("no sample starts with {number:?}"))
}

/// The name of the cluster that a sample declares.
pub fn cluster_name(number: &str) -> String {
    full_name(number)
        .trim_start_matches(|c: char| c.is_ascii_digit() || c == '-')
        .to_owned()
}

/// The HCL of the sample whose name starts with `number`.
pub fn sample(number: &str, provider: Provider) -> String {
    let hcl = fs::read_to_string(configs().join(full_name(number) + ".tf")).expect("read a sample");
    match provider {
        Provider::Ours => hcl.replace("rancher2_", "rke2_"),
        Provider::Upstream => hcl,
    }
}

/// Like [`sample`], for creating its cluster. Sample 14 has a setting that Rancher drops.
pub fn creatable_sample(number: &str) -> String {
    const CLUSTER: &str = "resource \"rke2_cluster_v2\" \"this\" {\n";
    let hcl = sample(number, Provider::Ours);
    match number.starts_with("14") {
        true => hcl.replace(
            CLUSTER,
            &format!("{CLUSTER}  allow_unsafe_changes = [\"invalid_value\"]\n"),
        ),
        false => hcl,
    }
}

fn literals(hcl: &str) -> impl Iterator<Item = &str> {
    hcl.lines()
        .flat_map(|line| line.split('"').skip(1).step_by(2))
}

/// The ids of the cloud credentials that a sample names.
pub fn credentials_in(hcl: &str) -> BTreeSet<&str> {
    let ids = literals(hcl).filter(|literal| literal.starts_with("cattle-global-data:"));
    ids.collect()
}

/// The machine configs that a sample can name, with any of the pools or revisions that tests give it.
pub fn machine_configs_in(hcl: &str) -> BTreeSet<String> {
    let names = literals(hcl).filter(|literal| literal.starts_with("nc-"));
    let spelled_out = names.flat_map(|literal| {
        let (stem, endings): (_, &[_]) = match literal.split_once("${") {
            Some((stem, "pool.key}")) => {
                (stem, &["batch", "cache", "control", "gpu", "legacy", "web"])
            }
            Some((stem, _)) => (stem, &["a", "b", "c"]),
            None => (literal, &[""]),
        };
        endings.iter().map(move |ending| format!("{stem}{ending}"))
    });
    spelled_out.collect()
}

/// What upstream stores for a sample, in the form of [`comparable`]; `None` if it cannot apply it.
pub fn stored(number: &str) -> Option<Value> {
    let bytes = fs::read(configs().join("stored").join(full_name(number) + ".json")).ok()?;
    Some(without_zeros(
        &serde_json::from_slice(&bytes).expect("parse a stored sample"),
    ))
}

/// A cluster's `labels`, `annotations` and `spec`, without zero values and without what depends
/// on the server: Rancher's later additions, and the hash of the pod security file.
pub fn comparable(cluster: &Value) -> Value {
    let mut annotations = cluster["metadata"]["annotations"].clone();
    if let Some(annotations) = annotations.as_object_mut() {
        annotations.remove("provisioning.cattle.io/management-cluster-display-name");
    }
    without_zeros(&json!({
        "labels": cluster["metadata"]["labels"],
        "annotations": annotations,
        "spec": cluster["spec"],
    }))
}

/// How a live cluster differs from what upstream stores for a sample, one line for each value:
/// `/json/pointer: expected X, found Y`.
#[track_caller]
pub fn differences_from_stored(number: &str, cluster: &Value) -> Vec<String> {
    let expected =
        stored(number).unwrap_or_else(|| panic!("nothing is stored for sample {number}"));
    differences(&expected, &comparable(cluster))
}

/// The lines of [`differences_from_stored`], for any two values.
pub fn differences(expected: &Value, found: &Value) -> Vec<String> {
    differences_at("", Some(expected), Some(found))
}

fn differences_at(pointer: &str, expected: Option<&Value>, found: Option<&Value>) -> Vec<String> {
    match (expected, found) {
        (Some(Value::Object(left)), Some(Value::Object(right))) => {
            let keys: BTreeSet<_> = left.keys().chain(right.keys()).collect();
            keys.into_iter()
                .flat_map(|key| {
                    differences_at(&format!("{pointer}/{key}"), left.get(key), right.get(key))
                })
                .collect()
        }
        (Some(Value::Array(left)), Some(Value::Array(right))) => (0..left.len().max(right.len()))
            .flat_map(|index| {
                differences_at(
                    &format!("{pointer}/{index}"),
                    left.get(index),
                    right.get(index),
                )
            })
            .collect(),
        _ if expected == found => Vec::new(),
        _ => {
            let show = |value: Option<&Value>| value.map_or("nothing".into(), Value::to_string);
            vec![format!(
                "{pointer}: expected {}, found {}",
                show(expected),
                show(found)
            )]
        }
    }
}

fn without_zeros(value: &Value) -> Value {
    const USERS_OWN: [&str; 6] = [
        "annotations",
        "chartValues",
        "config",
        "labels",
        "machineGlobalConfig",
        "quantity",
    ];
    let fields = match value {
        Value::Array(items) => return items.iter().map(without_zeros).collect(),
        Value::Object(fields) => fields,
        scalar => return scalar.clone(),
    };
    let is_psact_file = value["key"] == "admission-config-psact";
    let mut kept = Map::new();
    for (key, field) in fields {
        let own = USERS_OWN.contains(&key.as_str());
        let field = if own {
            field.clone()
        } else {
            without_zeros(field)
        };
        let empty = [Value::Null, json!({}), json!([])].contains(&field);
        let zero = !own && (field == false || field == 0 || field == "");
        let servers_own = key == "dynamicSchemaSpec" || (is_psact_file && key == "hash");
        if !(empty || zero || servers_own) {
            kept.insert(key.clone(), field);
        }
    }
    Value::Object(kept)
}
