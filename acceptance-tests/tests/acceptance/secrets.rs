//! `rke2_secret_v2`, beside other writers and clusters, and where its user may not see all.

use std::time::Duration;

use acceptance_tests::{Fault, Hold, Kind, On, Reply, Rig};
use serde_json::{Value, json};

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

#[test]
fn a_saved_plan_changes_only_its_own_keys() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform
        .write(secret("data = { a = \"1\", b = \"1\", d = \"1\" }"))
        .apply()
        .succeeds();
    let plan = terraform
        .write(secret("data = { a = \"2\", b = \"1\" }"))
        .plan();
    rig.patch(
        Kind::Secret,
        "files",
        json!({"data": {"b": "Mw==", "c": "Mw=="}}),
    );
    plan.apply().succeeds();
    assert_eq!(
        rig.get(Kind::Secret, "files")["data"],
        json!({"a": "Mg==", "b": "Mw==", "c": "Mw=="})
    );
}

#[test]
fn taking_it_from_a_cluster_is_announced_and_its_authorization_stays() {
    const IN_USE: &str = "It is used by cluster fleet-default/prod";
    let rig = Rig::new();
    let terraform = rig.terraform();
    let authorized = |names| {
        secret(&format!(
            "data = {{ a = \"1\" }}\nauthorized_clusters = {names}"
        ))
    };
    terraform
        .write(authorized(r#"["prod", "test"]"#))
        .apply()
        .succeeds();
    terraform
        .plan_with(&["-destroy"])
        .succeeds()
        .has_no_warnings();

    let source = json!({"secret": {"name": "files", "items": [{"key": "a", "path": "/a"}]}});
    let config = json!({"machineSelectorFiles": [{"fileSources": [source]}]});
    let spec = json!({"kubernetesVersion": "v1.31.1+rke2r1", "rkeConfig": config});
    rig.create(
        Kind::Cluster,
        json!({"metadata": {"name": "prod"}, "spec": spec}),
    );
    terraform.plan_with(&["-destroy"]).warns(IN_USE);
    terraform
        .write(authorized(r#"["prod"]"#))
        .plan()
        .succeeds()
        .has_no_warnings();
    terraform
        .write(authorized(r#"["test"]"#))
        .apply()
        .warns(IN_USE)
        .fails_with("would keep cluster fleet-default/prod from reading it");
    terraform
        .write(authorized(r#"["prod"]"#).replace("\"files\"", "\"other\""))
        .plan()
        .warns(IN_USE);
}

#[test]
fn a_rename_without_a_moved_block_never_loses_it() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    let hcl = secret("data = { a = \"1\" }");
    terraform.write(&hcl).apply().succeeds();
    let renamed = hcl.replace("\"this\"", "\"renamed\"");
    let taken = "The Secret fleet-default/files already exists";
    terraform.write(&renamed).plan().fails_with(taken);
    let standard = rig.tofu();
    standard.login(&rig.standard_user().token);
    standard.write(&hcl).plan().fails_with(taken);

    // Only the apply can refuse a name that the plan does not know.
    let late = renamed.replace("\"files\"", "terraform_data.name.output");
    let plan = terraform
        .write(late + "resource \"terraform_data\" \"name\" { input = \"files\" }")
        .plan();

    // The destroy starts with this read, so the create comes first.
    rig.inject(
        On::get("/secrets/files").once(),
        Fault::Delay(Duration::from_secs(3)),
    );
    let run = plan.apply();
    assert_eq!(rig.get(Kind::Secret, "files")["data"], json!({"a": "MQ=="}));
    if !run.errors().is_empty() {
        run.fails_with("add a moved block");
    }
}

#[test]
fn the_destroy_of_a_tainted_one_leaves_another_of_its_name_alone() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.write(secret("data = {}")).apply().succeeds();
    terraform.run(&["taint", ADDRESS]).succeeds();
    let tainted = terraform.state().to_string();
    let uid = terraform.resource(ADDRESS)["uid"].to_string();
    rig.delete(Kind::Secret, "files");
    let theirs = rig.create(Kind::Secret, json!({"metadata": {"name": "files"}}));

    let destroy = |state: String| {
        terraform.write_file("terraform.tfstate", state);
        terraform.run(&["destroy", "-auto-approve", "-refresh=false"])
    };
    destroy(tainted.clone()).succeeds().warns("is left alone");
    // Moved state has neither a UID nor private state.
    let mut bare: Value = serde_json::from_str(&tainted.replace(&uid, "null")).unwrap();
    bare["resources"][0]["instances"][0]["private"] = Value::Null;
    destroy(bare.to_string()).fails_with("nothing was deleted");
    assert_eq!(rig.get(Kind::Secret, "files"), theirs);
}
