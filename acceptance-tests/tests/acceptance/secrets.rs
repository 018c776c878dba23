//! `rke2_secret_v2`, where its user may not see all.

use acceptance_tests::{Fault, Hold, Kind, On, Reply, Rig};
use serde_json::json;

use crate::nodes::{CLUSTER, owned_cluster};

const ADDRESS: &str = "rke2_secret_v2.this";

fn secret(arguments: &str) -> String {
    format!(
        "resource \"rke2_secret_v2\" \"this\" {{\ncluster_id = \"local\"\nnamespace = \"fleet-default\"\nname = \"files\"\n{arguments}\n}}\n"
    )
}

#[test]
fn a_standard_user_who_cannot_read_it_back_is_told_so_and_loses_nothing() {
    let rig = Rig::new();
    let tofu = rig.tofu();
    tofu.login(&rig.standard_user().token);
    tofu.write(secret("data = { a = \"one\" }"))
        .apply()
        .succeeds()
        .warns("cannot be read back");
    tofu.plan().assert_empty().warns("cannot be read back");

    tofu.write(secret("data = { a = \"two\" }"))
        .apply()
        .fails_with("The Secret and its state are unchanged");
    tofu.destroy()
        .fails_with("The Secret stays in Rancher and in state");
    assert_eq!(tofu.resource(ADDRESS)["data"], json!({"a": "one"}));
    assert_eq!(rig.get(Kind::Secret, "files")["data"], json!({"a": "b25l"}));

    rig.delete(Kind::Secret, "files");
    tofu.apply().succeeds();
    assert_eq!(rig.get(Kind::Secret, "files")["data"], json!({"a": "dHdv"}));
}

#[test]
fn a_downstream_secret_that_cannot_be_seen_is_kept_and_the_plan_says_why() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.login(&owned_cluster(&rig).token);
    rig.join_nodes(CLUSTER, 1, 1);
    let downstream = secret("data = {}").replace("fleet-default", "default");
    terraform
        .write(downstream.replace("local", CLUSTER))
        .apply()
        .succeeds();

    // Rancher has yet to notice that the agent is gone.
    let reason = "error trying to reach service: cluster agent disconnected";
    let reply = Reply::new(500, "text/plain", reason);
    let outage = rig.inject(On::get("/secrets/files"), Fault::Reply(reply));
    terraform
        .env("RANCHER_TIMEOUT", "1s")
        .plan()
        .fails_with(reason);
    outage.clear();

    rig.hold(CLUSTER, Hold::Access);
    terraform
        .unset_env("RANCHER_TIMEOUT")
        .plan()
        .assert_empty()
        .warns("cannot see its cluster");
    terraform
        .destroy()
        .fails_with("The Secret stays in Rancher and in state");
}
