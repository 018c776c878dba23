//! One cluster from its creation to its end, beside another writer.

use acceptance_tests::{Kind, Role, Stage, scenarios};
use serde_json::{Value, json};

scenarios![a_cluster_is_created_relabelled_imported_and_destroyed];

const THIS: &str = "rke2_cluster_v2.this";

fn a_cluster_is_created_relabelled_imported_and_destroyed(stage: &Stage) {
    stage.needs_nodes(1);
    let (name, [_, release]) = (stage.name("life"), stage.patch_releases());
    let id = format!("fleet-default/{name}");
    let hcl = format!(
        r#"
        variable "labels" {{ type = map(string) }}
        variable "protection" {{ default = null }}
        resource "rke2_cluster_v2" "this" {{
          name                = "{name}"
          kubernetes_version  = "{release}"
          labels              = var.labels
          deletion_protection = var.protection
          rke_config {{
            machine_global_config = "cni: canal"
          }}
        }}"#
    );
    let terraform = stage.terraform();
    terraform
        .write(&hcl)
        .var("labels", json!({"team": "a", "trial": "yes"}));
    terraform.apply().succeeds();
    assert_eq!(
        terraform.resource(THIS)["cluster_v1_id"],
        stage.management_id(&name)
    );

    let theirs = json!({
        "metadata": {"labels": {"owner": "them"}, "annotations": {"example.com/note": "theirs"}},
        "spec": {"rkeConfig": {"chartValues": {"rke2-coredns": {"replicaCount": 1}}}},
    });
    stage.patch(Kind::Cluster, &name, theirs);
    stage.start_nodes(&name, &[("s1", &Role::ALL)]);
    terraform.assert_empty_plan();

    let (before, machines) = (stage.cluster(&name), machine_uids(stage, &name));
    let labels = json!({"team": "b"});
    terraform.var("labels", labels.clone()).apply().succeeds();
    stage.settle(&name);
    let after = stage.cluster(&name);
    let label = |key: &str| after["metadata"]["labels"][key].as_str();
    assert_eq!(
        ["team", "trial", "owner"].map(label),
        [Some("b"), None, Some("them")]
    );
    assert_eq!(
        after["metadata"]["annotations"]["example.com/note"],
        "theirs"
    );
    assert_eq!(after["spec"], before["spec"]);
    assert_eq!(
        after["metadata"]["finalizers"],
        before["metadata"]["finalizers"]
    );
    for finalizer in stage.profile().finalizers() {
        let held = after["metadata"]["finalizers"]
            .as_array()
            .expect("finalizers");
        assert!(held.contains(&json!(finalizer)), "{finalizer} in {held:?}");
    }
    assert_eq!(machine_uids(stage, &name), machines);
    terraform.assert_empty_plan();

    let importing = stage.tofu();
    importing.write(&hcl).var("labels", labels);
    importing.import(THIS, &id).succeeds();
    let recording = importing.apply();
    recording.succeeds().warns("this update sends nothing");
    let imported = stage.cluster(&name);
    assert_eq!(imported["spec"], after["spec"]);
    assert_eq!(imported["metadata"]["labels"], after["metadata"]["labels"]);
    importing.assert_empty_plan();

    terraform
        .destroy()
        .fails_with(&format!("Cluster {id} is protected from deletion"))
        .fails_with("would delete its 1 machine");
    assert_eq!(machine_uids(stage, &name), machines);

    terraform.var("protection", false).apply().succeeds();
    terraform.destroy().succeeds();
    assert_eq!(stage.find(Kind::Cluster, &name), None);
    stage.eventually("its machine is gone", || {
        machine_uids(stage, &name).is_empty()
    });
}

fn machine_uids(stage: &Stage, cluster: &str) -> Vec<Value> {
    let machines = stage.belonging_to(cluster, Kind::Machine).into_iter();
    machines
        .map(|machine| machine["metadata"]["uid"].clone())
        .collect()
}
