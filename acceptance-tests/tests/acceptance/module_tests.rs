//! `terraform test` on `examples/module-tests` does what the pipeline guide says.

use acceptance_tests::{Cli, Kind, Rig, Workspace, eventually};

const EXAMPLE: &str = "examples/module-tests";
const CLUSTER: &str = "module-test";
const EFFECTS: &str = "tests/effects.tftest.hcl";

#[test]
fn a_mock_needs_no_rancher_and_still_validates() {
    let workspace = Workspace::offline(Cli::Terraform);
    let mocked = "tests/mocked.tftest.hcl";
    let test = || workspace.run(&["test", &format!("-filter={mocked}")]);
    // The function would refuse an output that Terraform made up.
    workspace.copy_from(EXAMPLE).write_file(
        "users.tf",
        r#"
        resource "rke2_registration_token" "this" { cluster_id = rke2_cluster_v2.this.id }
        resource "rke2_cluster_sync" "this" { cluster_id = rke2_cluster_v2.this.cluster_v1_id }
        output "user_data" {
          value     = provider::rke2::user_data(rke2_registration_token.this.node_command, { edition = 2, roles = ["worker"] })
          sensitive = true
        }"#,
    );
    test().succeeds().says("1 passed, 0 failed");

    let invalid = workspace
        .read_file(mocked)
        .replace("\"mocked\"", "\"No Name\"");
    workspace.write_file(mocked, invalid);
    test().fails_with("Invalid name");
}

#[test]
fn the_example_passes_and_leaves_nothing() {
    for cli in Cli::BOTH {
        let rig = Rig::new();
        let workspace = rig.workspace(cli);
        let run = workspace.copy_from(EXAMPLE).run(&["test"]);
        run.succeeds().says("4 passed, 0 failed");
        assert!(rig.find(Kind::Cluster, CLUSTER).is_none());
    }
}

#[test]
fn a_cluster_with_machines_outlives_its_test_only_if_it_is_protected() {
    for is_protected in [false, true] {
        let rig = Rig::new();
        let terraform = rig.terraform();
        terraform.copy_from(EXAMPLE).write_file(
            "sync.tf",
            r#"resource "rke2_cluster_sync" "this" { cluster_id = rke2_cluster_v2.this.id }"#,
        );
        let tests = terraform.read_file(EFFECTS);
        terraform.write_file(EFFECTS, tests.replace("false", &is_protected.to_string()));

        let running = terraform.spawn(&["test", &format!("-filter={EFFECTS}")]);
        eventually("the test has made its cluster", || {
            rig.find(Kind::ControlPlane, CLUSTER).is_some()
        });
        rig.join_nodes(CLUSTER, 1, 1);
        let run = running.wait();
        if is_protected {
            run.fails().says("is protected from deletion");
        } else {
            run.succeeds();
        }
        assert_eq!(rig.find(Kind::Cluster, CLUSTER).is_some(), is_protected);
    }
}
