//! `cargo demo`: changes a running cluster with real Terraform, and shows that nothing was lost.

use acceptance_tests::{Build, Profile, Rig, Run};

const CLUSTER: &str = "demo";

fn main() {
    step("Building the provider");
    Build::Debug.binary();

    // On this release, an update that erases the finalizers deletes every machine.
    let profile = Profile::V2_7;
    step(&format!(
        "Starting kube-apiserver and a stand-in for Rancher {}",
        profile.version()
    ));
    let rig = Rig::with(profile);
    let terraform = rig.terraform();

    step("Applying examples/custom-cluster");
    summarize(
        terraform
            .copy_from("examples/custom-cluster")
            .apply()
            .succeeds(),
    );

    step("Joining three simulated nodes");
    rig.join_nodes(CLUSTER, 1, 2);
    let before = (rig.finalizers(CLUSTER), rig.machine_uids(CLUSTER));
    print!("{}", rig.describe(CLUSTER));

    step("Changing a label, a manifest and a setting");
    terraform
        .var("team", "payments")
        .var("greeting", "hello again")
        .var("max_pods", 150);
    let plan = terraform.plan();
    print_warnings(plan.succeeds());
    summarize(plan.apply().succeeds());
    print!("{}", rig.describe(CLUSTER));
    let after = (rig.finalizers(CLUSTER), rig.machine_uids(CLUSTER));
    assert_eq!(before, after, "the update lost a finalizer or a node");
    terraform.assert_empty_plan();

    step("Turning deletion protection off, and destroying the cluster");
    terraform
        .var("deletion_protection", false)
        .apply()
        .succeeds();
    summarize(terraform.destroy().succeeds());

    println!("\nThe update kept every finalizer and every node, and the next plan was empty.");
}

fn step(title: &str) {
    println!("\n==> {title}");
}

/// Prints what each warning says, without the place in the configuration that it starts with.
fn print_warnings(plan: &Run) {
    for warning in plan.warnings() {
        let detail = warning.split_once("\"this\": ").map(|(_, detail)| detail);
        println!("The plan warns: {}", detail.unwrap_or(&warning));
    }
}

/// Prints Terraform's closing line.
fn summarize(run: &Run) {
    for line in run
        .stdout
        .lines()
        .filter(|line| line.contains(" complete! "))
    {
        println!("{line}");
    }
}
