//! The schema only ever grows, so that a configuration that a release took is still taken.

use std::sync::LazyLock;

use acceptance_tests::{Cli, Workspace};
use serde_json::{Value, json};

use super::fixture::of_each_release;
use crate::schema::{covers, members, type_of};

/// The only breaks that are allowed, in the cluster's resource and data source. The changelog has
/// their upgrade step.
fn is_announced(found: &str) -> bool {
    let ends = ["/additional_manifest: sensitive", "/manifests: sensitive"];
    found.contains("_schemas/rke2_cluster_v2/") && ends.iter().any(|end| found.ends_with(end))
}

/// The provider's schemas, without their prose.
pub fn current() -> &'static Value {
    static CURRENT: LazyLock<Value> = LazyLock::new(|| {
        let workspace = Workspace::offline(Cli::Terraform);
        workspace.write("provider \"rke2\" {}\n");
        let all = workspace
            .run(&["providers", "schema", "-json"])
            .succeeds()
            .json();
        without_prose(members(&all["provider_schemas"]).next().unwrap().1)
    });
    &CURRENT
}

fn without_prose(schema: &Value) -> Value {
    const PROSE: [&str; 4] = [
        "description",
        "description_kind",
        "summary",
        "deprecation_message",
    ];
    // An attribute that is named `description` is an object, or is inside a type.
    let keep = |(key, value): (&String, &Value)| match (key.as_str(), value) {
        (name, Value::String(_)) if PROSE.contains(&name) => None,
        ("type" | "return_type", Value::Array(_)) => Some((key.clone(), value.clone())),
        _ => Some((key.clone(), without_prose(value))),
    };
    match schema {
        Value::Object(members) => Value::Object(members.iter().filter_map(keep).collect()),
        Value::Array(items) => items.iter().map(without_prose).collect(),
        other => other.clone(),
    }
}

/// The facts about one attribute, block, parameter or schema that have changed for the worse.
fn broken_facts(old: &Value, new: &Value) -> Vec<&'static str> {
    let gained = |flag: &str| old[flag] != true && new[flag] == true;
    let lost = |flag: &str| old[flag] == true && new[flag] != true;
    let differs = |fact: &str| !old[fact].is_object() && !covers(&new[fact], &old[fact]);
    let is_retyped = !old["type"].is_object() && !covers(&type_of(new), &old["type"]);
    let numbers =
        |fact: &str, default| [old, new].map(|side| side[fact].as_u64().unwrap_or(default));
    let [version, fewest, most] = [("version", 0), ("min_items", 0), ("max_items", u64::MAX)]
        .map(|(fact, default)| numbers(fact, default));
    let arity = |side: &Value| side["parameters"].as_array().map(Vec::len);
    let facts = [
        ("type", is_retyped || differs("return_type")),
        ("nesting", differs("nesting_mode")),
        (
            "required",
            gained("required") || gained("required_for_import"),
        ),
        ("optional", lost("optional") || lost("optional_for_import")),
        ("argument", lost("required") && new["optional"] != true),
        ("computed", lost("computed")),
        ("nullable", lost("is_nullable")),
        // An output that exposes a newly sensitive value stops planning.
        ("sensitive", lost("sensitive") || gained("sensitive")),
        ("write-only", lost("write_only") || gained("write_only")),
        ("version", version[1] < version[0]),
        ("limits", fewest[1] > fewest[0] || most[1] < most[0]),
        ("parameters", arity(old) != arity(new)),
    ];
    facts
        .into_iter()
        .filter_map(|(fact, is_broken)| is_broken.then_some(fact))
        .collect()
}

fn is_mandatory(part: &Value) -> bool {
    part["required"] == true
        || part["required_for_import"] == true
        || part["min_items"].as_u64() > Some(0)
}

/// Every way in which `new` does more than add to `old`.
fn breaks(path: &str, old: &Value, new: &Value) -> Vec<String> {
    let mut found = Vec::from_iter(
        broken_facts(old, new)
            .iter()
            .map(|fact| format!("{path}: {fact}")),
    );
    for (name, part) in members(old).filter(|(_, part)| part.is_object()) {
        match &new[name] {
            Value::Null => found.push(format!("{path}/{name}: removed")),
            kept => found.extend(breaks(&format!("{path}/{name}"), part, kept)),
        }
    }
    for group in ["attributes", "block_types"] {
        let added = members(&new[group]).filter(|(name, _)| old[group][name].is_null());
        let mandatory = added.filter(|(_, part)| is_mandatory(part));
        found.extend(mandatory.map(|(name, _)| format!("{path}/{group}/{name}: required")));
    }
    for (index, parameter) in old["parameters"]
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
    {
        let path = format!("{path}/parameters/{index}");
        found.extend(breaks(&path, parameter, &new["parameters"][index]));
    }
    found
}

#[test]
fn the_schema_only_adds_to_those_released() {
    for released in of_each_release("schema") {
        for section in [
            "provider",
            "resource_schemas",
            "resource_identity_schemas",
            "data_source_schemas",
            "ephemeral_resource_schemas",
            "action_schemas",
            "list_resource_schemas",
            "functions",
        ] {
            assert!(released[section].is_object(), "{section} is not pinned");
        }
        let mut found = breaks("", &released, current());
        found.retain(|one| !is_announced(one));
        assert_eq!(found, [""; 0]);
    }
}

#[test]
fn each_kind_of_break_is_noticed() {
    const CLUSTER: &str = "/resource_schemas/rke2_cluster_v2";
    let released = of_each_release("schema").remove(0);
    let with = |place: &str, key: &str, value: Value| {
        let mut doctored = released.clone();
        doctored.pointer_mut(place).expect(place)[key] = value;
        doctored
    };
    let attributes = format!("{CLUSTER}/block/attributes");
    let [name, labels, kube_config, token] = [
        "name",
        "labels",
        "kube_config",
        "cluster_registration_token",
    ]
    .map(|name| format!("{attributes}/{name}"));
    let token = format!("{token}/type/1/1");
    let block = format!("{CLUSTER}/block/block_types/rke_config");
    let identity = "/resource_identity_schemas/rke2_cluster_v2/attributes";

    for (place, key, value, fact) in [
        (
            "/action_schemas",
            "rke2_remove_node",
            json!(null),
            "removed",
        ),
        (&attributes, "labels", json!(null), "removed"),
        (&attributes, "new", json!({"required": true}), "required"),
        (
            identity,
            "new",
            json!({"required_for_import": true}),
            "required",
        ),
        (&name, "type", json!("number"), "type"),
        (&name, "required", json!(null), "argument"),
        (&token, "token", json!(null), "type"),
        (&labels, "required", json!(true), "required"),
        (&labels, "optional", json!(null), "optional"),
        (&labels, "computed", json!(null), "computed"),
        (&labels, "write_only", json!(true), "write-only"),
        (&kube_config, "sensitive", json!(null), "sensitive"),
        (&block, "min_items", json!(1), "limits"),
        (&block, "max_items", json!(0), "limits"),
        (&block, "nesting_mode", json!("set"), "nesting"),
        ("/functions/user_data", "return_type", json!("bool"), "type"),
        (
            "/functions/user_data/parameters/0",
            "type",
            json!("bool"),
            "type",
        ),
    ] {
        let found = breaks("", &released, &with(place, key, value));
        let is_noticed = matches!(&found[..], [only] if only.ends_with(fact));
        assert!(is_noticed, "{place}/{key}: {found:?}");
    }

    let raised = with(CLUSTER, "version", json!(99));
    assert_eq!(
        breaks("", &raised, &released),
        [format!("{CLUSTER}: version")]
    );
    for grown in [
        raised,
        with(&attributes, "new", json!({"optional": true})),
        with(&token, "new", json!("string")),
        with(&block, "max_items", json!(2)),
    ] {
        assert_eq!(breaks("", &released, &grown), [""; 0]);
    }
}
