//! State knows which Rancher made it.

use acceptance_tests::{Cli, Kind, Rig};
use serde_json::{Value, json};

use super::{CLUSTER, DEMO, configured};

const OTHER: &str = "This state is of another Rancher";

#[test]
fn another_rancher_empties_no_state() {
    let (rig, other) = (Rig::new(), Rig::new());
    rig.set_setting("install-uuid", "first");
    let terraform = configured(&rig, Cli::Terraform);
    terraform.apply().succeeds();
    for (name, value) in other.environment() {
        terraform.env(name, value);
    }

    terraform
        .plan()
        .fails_with(OTHER)
        .fails_with("RKE2_ALLOW_OTHER_RANCHER=first");
    terraform
        .run(&["destroy", "-auto-approve", "-refresh=false"])
        .fails_with(OTHER);
    assert_eq!(terraform.resource(CLUSTER)["name"], DEMO);

    terraform.env("RKE2_ALLOW_OTHER_RANCHER", "first");
    assert_eq!(terraform.plan().actions(CLUSTER), ["create"]);
}

#[test]
fn a_rancher_that_was_restored_elsewhere_is_the_same_one() {
    let (rig, restored) = (Rig::new(), Rig::new());
    let terraform = configured(&rig, Cli::Terraform);
    for rancher in [&rig, &restored] {
        rancher.set_setting("install-uuid", "first");
    }
    terraform.apply().succeeds();

    // A restore makes each object anew, with another UID.
    let backup = rig.cluster(DEMO);
    let metadata = json!({"name": DEMO, "annotations": backup["metadata"]["annotations"]});
    restored.create(
        Kind::Cluster,
        json!({"metadata": metadata, "spec": backup["spec"]}),
    );
    for (name, value) in restored.environment() {
        terraform.env(name, value);
    }
    terraform
        .var("labels", json!({"team": "a"}))
        .apply()
        .succeeds();
    assert_eq!(restored.cluster(DEMO)["metadata"]["labels"]["team"], "a");
    assert_eq!(rig.cluster(DEMO)["metadata"]["labels"]["team"], Value::Null);
}
