//! Machine configs, credentials and Secrets, held against the real upstream provider.
//!
//! The configuration is made from upstream's schema: each driver once with only what is required,
//! and once with every argument.

use acceptance_tests::{Cli, Kind, MACHINE_CONFIG_KINDS, Rig, Workspace, shared};
use serde_json::{Value, json};

use crate::schema::{SCHEMAS, members};

/// What upstream takes and never gets to the driver.
const LOST_BY_UPSTREAM: [&str; 9] = [
    "amazonec2_config.access_key",
    "amazonec2_config.secret_key",
    "azure_config.docker_port",
    "google_config.preemptable",
    "google_config.sub_network",
    "google_config.use_internal_ip",
    "google_config.use_internal_ip_only",
    "google_config.user_data",
    "google_config.username",
];

/// A resource, without the provider's prefix.
struct Declared {
    kind: &'static str,
    label: String,
    body: String,
}

fn argument(name: &str, attribute: &Value) -> Value {
    match name {
        "auth_encoded_json" => json!(r#"{"type":"service_account"}"#),
        "cluster_type" => json!("imported"),
        "creation_type" => json!("vm"),
        "vapp_ip_allocation_policy" => json!("dhcp"),
        "vapp_ip_protocol" => json!("IPv4"),
        "vapp_transport" => json!("iso"),
        _ if attribute["type"] == "bool" => json!(true),
        _ if attribute["type"] == "string" => json!(format!("my-{name}")),
        _ => json!([format!("z-{name}"), "a"]),
    }
}

fn declarations() -> Vec<Declared> {
    let mut all = Vec::new();
    for (kind, naming) in [
        ("machine_config_v2", "generate_name"),
        ("cloud_credential", "name"),
    ] {
        let blocks =
            &SCHEMAS[0]["resource_schemas"][format!("rancher2_{kind}")]["block"]["block_types"];
        for (block, schema) in members(blocks).filter(|(block, _)| *block != "timeouts") {
            for (size, is_full) in [("least", false), ("full", true)] {
                let is_written = |(name, attribute): &(&String, &Value)| match name.as_str() {
                    _ if LOST_BY_UPSTREAM.contains(&format!("{block}.{name}").as_str()) => false,
                    // Harvester takes either these or the deprecated arguments.
                    "disk_info" | "network_info" => !is_full,
                    _ => is_full || attribute["required"] == true,
                };
                let written = members(&schema["block"]["attributes"]).filter(is_written);
                let arguments: String = written
                    .map(|(name, attribute)| format!("{name} = {}\n", argument(name, attribute)))
                    .collect();
                let label = format!("{}-{size}", block.replace('_', "-"));
                let metadata = if is_full {
                    "labels = { team = \"a\" }\nannotations = { note = \"b\" }\n"
                } else {
                    ""
                };
                let body = format!("{naming} = \"{label}\"\n{metadata}{block} {{\n{arguments}}}\n");
                all.push(Declared { kind, label, body });
            }
        }
    }
    let full = "namespace = \"fleet-default\"\ntype = \"kubernetes.io/basic-auth\"\nimmutable = true\n\
                annotations = { \"rke.cattle.io/object-authorized-for-clusters\" = \"a\" }\ntimeouts { create = \"1m\" }\n";
    for (label, more) in [("secret-least", ""), ("secret-full", full)] {
        let body = format!(
            "cluster_id = \"local\"\nname = \"{label}\"\ndata = {{ username = \"é\\n\", empty = \"\" }}\n{more}"
        );
        all.push(Declared {
            kind: "secret_v2",
            label: label.into(),
            body,
        });
    }
    assert_eq!(all.len(), 2 * (8 + 9 + 1));
    all
}

fn hcl(provider: &str, all: &[Declared]) -> String {
    let resource = |Declared { kind, label, body }: &Declared| {
        format!("resource \"{provider}_{kind}\" \"{label}\" {{\n{body}}}\n")
    };
    all.iter().map(resource).collect()
}

/// Where the object of a resource is, and the id that imports it.
fn locate(attributes: &Value) -> (Kind, String, String) {
    let id = attributes["id"].as_str().unwrap().to_owned();
    match MACHINE_CONFIG_KINDS
        .iter()
        .find(|kind| attributes["kind"] == **kind)
    {
        Some(kind) => (
            Kind::MachineConfig(kind),
            id.clone(),
            format!("{kind}/{id}"),
        ),
        None => (Kind::Secret, id.trim_start_matches("local.").to_owned(), id),
    }
}

/// What Rancher holds for each resource, without what differs from one create to the next.
fn stored(rig: &Rig, workspace: &Workspace, provider: &str, all: &[Declared]) -> Value {
    let object = |declared: &Declared| {
        let attributes =
            workspace.resource(&format!("{provider}_{}.{}", declared.kind, declared.label));
        let (kind, name, _) = locate(&attributes);
        let mut object = rig.get(kind, &name);
        let metadata = object["metadata"].as_object_mut().unwrap();
        metadata.retain(|key, _| {
            ["namespace", "generateName", "labels", "annotations"].contains(&key.as_str())
        });
        let annotations = metadata
            .entry("annotations")
            .or_insert(json!({}))
            .as_object_mut()
            .unwrap();
        annotations.retain(|key, _| {
            key != "terraform-provider-rke2/create-id" && key != "ownerBindingsCreated"
        });
        (
            declared.label.clone(),
            json!({"object": object, "driver": attributes["driver"]}),
        )
    };
    all.iter().map(object).collect()
}

/// Upstream creates the resources, and this provider imports them and moves them. Returns the
/// workspace that has them by the move, and what upstream stored.
fn take_over(rig: &Rig, cli: Cli, all: &[Declared]) -> (Workspace, Value) {
    let (moving, importing) = (rig.workspace(cli), rig.workspace(cli));
    moving.write(hcl("rancher2", all));
    moving
        .run(&["apply", "-auto-approve", "-parallelism=40"])
        .succeeds();
    let upstreams = stored(rig, &moving, "rancher2", all);

    let (mut imports, mut moves) = (String::new(), String::new());
    for Declared { kind, label, .. } in all {
        let (.., id) = locate(&moving.resource(&format!("rancher2_{kind}.{label}")));
        imports += &format!("import {{\nto = rke2_{kind}.{label}\nid = \"{id}\"\n}}\n");
        moves +=
            &format!("moved {{\nfrom = rancher2_{kind}.{label}\nto = rke2_{kind}.{label}\n}}\n");
    }
    let mark = rig.mark();
    // An imported machine config needs no update if its configuration has all of it.
    for (workspace, blocks) in [(&importing, imports), (&moving, moves)] {
        let run = workspace.write(hcl("rke2", all) + &blocks).apply();
        run.succeeds()
            .warns_only("this update sends nothing")
            .says("0 added")
            .says("0 destroyed");
        workspace.assert_empty_plan();
    }
    rig.assert_no_writes_since(mark);
    (moving, upstreams)
}

#[test]
fn terraform_takes_over_every_driver_and_stores_the_same() {
    let (rig, all) = (Rig::new(), declarations());
    let (terraform, upstreams) = take_over(&rig, Cli::Terraform, &all);

    terraform.destroy().succeeds();
    assert!(rig.list(Kind::Secret).is_empty());
    terraform.apply().succeeds().has_no_warnings();
    let ours = stored(&rig, &terraform, "rke2", &all);
    assert_eq!(shared::differences(&upstreams, &ours), [""; 0]);
    terraform.assert_empty_plan();
}

#[test]
fn opentofu_takes_over_each_type() {
    let mut some = declarations();
    some.retain(|declared| {
        declared.label.starts_with("amazonec2") || declared.label == "secret-least"
    });
    take_over(&Rig::new(), Cli::OpenTofu, &some);
}
