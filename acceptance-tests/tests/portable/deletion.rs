//! The plan stops what would delete a cluster by accident, before anything else is destroyed.

use acceptance_tests::{Cli, Kind, Role, Stage, scenarios};

scenarios![
    a_forgotten_moved_block_fails_the_plan,
    every_replacement_of_a_protected_cluster_fails_the_plan,
];

const CLUSTER: &str = "rke2_cluster_v2.this";

fn cluster(stage: &Stage, name: &str, more: &str) -> String {
    let [_, release] = stage.patch_releases();
    format!(
        r#"
        resource "rke2_cluster_v2" "this" {{
          name               = "{name}"
          kubernetes_version = "{release}"
          rke_config {{}}
          {more}
        }}
        "#
    )
}

fn a_forgotten_moved_block_fails_the_plan(stage: &Stage) {
    let (name, terraform) = (stage.name("forgot"), stage.terraform());
    let ours = format!(
        r#"
        resource "rke2_secret_v2" "this" {{
          cluster_id = "local"
          namespace  = "fleet-default"
          name       = "login-{name}"
          data       = {{ password = "hidden" }}
        }}
        {}"#,
        cluster(stage, &name, "")
    );
    let upstream = ours.replace("\"rke2_", "\"rancher2_");
    terraform.write(upstream).apply().succeeds();
    let uids = || {
        let secret = stage.get(Kind::Secret, &format!("login-{name}"));
        [stage.cluster(&name), secret].map(|object| {
            assert!(object["metadata"]["deletionTimestamp"].is_null());
            object["metadata"]["uid"].clone()
        })
    };
    let before = uids();

    // A block whose `from` matches nothing moves nothing, and keeps upstream installed.
    let moved = |kind: &str, from: &str| {
        format!("moved {{\nfrom = rancher2_{kind}.{from}\nto = rke2_{kind}.this\n}}\n")
    };
    let exists = format!("The cluster fleet-default/{name} already exists");
    terraform
        .write(format!("{ours}{}", moved("cluster_v2", "misspelt")))
        .apply()
        .fails_with(&exists)
        .fails_with("from = rancher2_cluster_v2.OLD_NAME")
        .fails_with(&format!("import it with the id \"fleet-default/{name}\""))
        .fails_with(&format!("the id \"local.fleet-default/login-{name}\""))
        .never_says("Destroying...");
    assert_eq!(uids(), before);

    // A standard user cannot read this cluster, and is still told that its name is taken.
    let tofu = stage.tofu();
    tofu.login(&stage.standard_user().token);
    let plan = |name: &str| tofu.write(cluster(stage, name, "")).plan();
    plan(&name).fails_with(&exists);
    plan(&stage.name("free")).succeeds().has_no_warnings();

    let both = moved("cluster_v2", "this") + &moved("secret_v2", "this");
    terraform.write(ours + &both).apply().succeeds();
    assert_eq!(uids(), before);
}

fn every_replacement_of_a_protected_cluster_fails_the_plan(stage: &Stage) {
    stage.needs_nodes(1);
    let name = stage.name("replaced");
    let hcl = cluster(
        stage,
        &name,
        "generate_kube_config = false\nlifecycle { replace_triggered_by = [terraform_data.trigger] }",
    ) + r#"
        variable "trigger" { default = 1 }
        resource "terraform_data" "trigger" { input = var.trigger }
        resource "terraform_data" "hosts" { triggers_replace = rke2_cluster_v2.this.cluster_v1_id }
        "#;
    let first = stage.terraform();
    first.write(&hcl).apply().succeeds();
    stage.start_nodes(&name, &[("s1", &Role::ALL)]);
    let protected = format!("Cluster fleet-default/{name} is protected from deletion");

    for cli in Cli::BOTH {
        let terraform = stage.workspace(cli);
        terraform.write(&hcl);
        terraform.write_file("terraform.tfstate", first.state().to_string());
        let is_refused = |arguments: &[&str], remedy: &str| {
            for refresh in ["-refresh=true", "-refresh=false"] {
                terraform
                    .run(&[&["apply", "-auto-approve", refresh], arguments].concat())
                    .fails_with(&protected)
                    .fails_with("Replacing it would delete its 1 machine")
                    .fails_with(remedy)
                    .never_says("Destroying...");
            }
        };
        is_refused(&["-replace", CLUSTER], "plan without the -replace");
        is_refused(&["-var=trigger=2"], "replace_triggered_by");
        terraform.run(&["taint", CLUSTER]).succeeds();
        is_refused(&[], "terraform untaint");

        terraform.env("RKE2_ALLOW_DESTROY", format!("fleet-default/{name}"));
        let plan = terraform.plan();
        plan.succeeds().warns("will be deleted");
        assert_eq!(plan.actions("terraform_data.hosts"), ["delete", "create"]);
        terraform.run(&["untaint", CLUSTER]).succeeds();
        let plan = terraform.plan_with(&["-replace", CLUSTER]);
        assert_eq!(plan.actions(CLUSTER), ["delete", "create"]);
    }
    assert!(stage.machine_of(&name, "s1").is_some());
}
