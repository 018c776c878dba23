//! Our schemas, held against those of the real upstream provider.

use std::sync::LazyLock;

use acceptance_tests::{Cli, Workspace};
use serde_json::Value;

/// The schemas of upstream and of this provider.
pub static SCHEMAS: LazyLock<[Value; 2]> = LazyLock::new(|| {
    let workspace = Workspace::offline(Cli::Terraform);
    workspace.write("provider \"rancher2\" {}\nprovider \"rke2\" {}\n");
    let all = workspace
        .run(&["providers", "schema", "-json"])
        .succeeds()
        .json();
    ["/rancher2", "/rke2"].map(|name| {
        members(&all["provider_schemas"])
            .find(|(source, _)| source.ends_with(name))
            .unwrap()
            .1
            .clone()
    })
});

pub fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// Whether two types are the same, but for members that our objects add.
pub fn covers(ours: &Value, theirs: &Value) -> bool {
    match theirs {
        Value::Array(parts) => parts
            .iter()
            .enumerate()
            .all(|(index, part)| covers(&ours[index], part)),
        Value::Object(members) => members
            .iter()
            .all(|(name, member)| covers(&ours[name], member)),
        _ => ours == theirs,
    }
}

/// An attribute's type, also where it is served as a list of nested attributes.
pub fn type_of(attribute: &Value) -> Value {
    let nested = &attribute["nested_type"];
    if nested.is_null() {
        return attribute["type"].clone();
    }
    let types = members(&nested["attributes"]).map(|(name, one)| (name.clone(), type_of(one)));
    serde_json::json!([nested["nesting_mode"], ["object", Value::from_iter(types)]])
}

/// Where our block would not take what upstream's takes, or would show what upstream's hides.
fn mismatches(path: &str, theirs: &Value, ours: &Value) -> Vec<String> {
    let mut found = Vec::new();
    for (name, their) in members(&theirs["attributes"]) {
        let our = &ours["attributes"][name];
        let is_argument =
            |attribute: &Value| attribute["required"] == true || attribute["optional"] == true;
        // A secret is optional only because its write-only form can take its place.
        let is_required =
            our["required"] == true || !ours["attributes"][format!("{name}_wo")].is_null();
        // Upstream ignores `node_pool_ids` without saying so, and prints Secrets.
        let is_hidden_here = name == "data" || name == "additional_manifest";
        let fits = covers(&type_of(our), &their["type"])
            && (their["sensitive"] == our["sensitive"]
                || (is_hidden_here && our["sensitive"] == true))
            && (their["deprecated"] == our["deprecated"] || name == "node_pool_ids")
            && (their["required"] == true) == is_required
            && (name == "id" || is_argument(their) == is_argument(our));
        found.extend((!fits).then(|| format!("{path}.{name}")));
    }
    let added =
        members(&ours["attributes"]).filter(|(name, _)| theirs["attributes"][name].is_null());
    found.extend(
        added
            .filter(|(_, our)| our["required"] == true)
            .map(|(name, _)| format!("{path}.{name}")),
    );
    for (name, their) in members(&theirs["block_types"]) {
        let our = &ours["block_types"][name];
        let fits = ["nesting_mode", "min_items", "max_items"]
            .iter()
            .all(|fact| their[fact] == our[fact]);
        found.extend((!fits).then(|| format!("{path}.{name}")));
        found.extend(mismatches(
            &format!("{path}.{name}"),
            &their["block"],
            &our["block"],
        ));
    }
    found
}

#[test]
fn the_schemas_take_what_upstreams_take() {
    let [theirs, ours] = &*SCHEMAS;
    for (section, name) in [
        ("resource_schemas", "cluster_v2"),
        ("resource_schemas", "cluster_sync"),
        ("resource_schemas", "machine_config_v2"),
        ("resource_schemas", "cloud_credential"),
        ("resource_schemas", "secret_v2"),
        ("data_source_schemas", "cluster_v2"),
        ("data_source_schemas", "cloud_credential"),
        ("data_source_schemas", "secret_v2"),
    ] {
        let theirs = &theirs[section][format!("rancher2_{name}")]["block"];
        assert!(theirs["attributes"].is_object(), "{name}");
        assert_eq!(
            mismatches(
                name,
                theirs,
                &ours[section][format!("rke2_{name}")]["block"]
            ),
            [""; 0]
        );
    }
}

#[test]
fn the_provider_block_has_every_argument_of_upstreams() {
    let [theirs, ours] = SCHEMAS
        .each_ref()
        .map(|all| &all["provider"]["block"]["attributes"]);
    assert!(theirs["bootstrap"].is_object());
    for (name, their) in members(theirs) {
        assert_eq!(ours[name]["type"], their["type"], "{name}");
    }
}
