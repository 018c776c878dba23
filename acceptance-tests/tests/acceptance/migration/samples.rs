//! Every sample that upstream can apply, moved and imported.

use acceptance_tests::{Cli, Plan, Profile, Rig, shared};
use serde_json::Value;

use super::{Fleet, address, written_since};

/// Upstream failed to send `grace_period = -1` to the first, and rounded an integer of the second.
const REALLY_CHANGED: [&str; 2] = ["custom-ec2", "yaml-dialects"];
/// Upstream's state and Rancher have these lists sorted, and the plan has them as they are written.
const REORDERED: [&str; 3] = [
    "/registries/0/mirrors/",
    "/services/",
    "/match_expressions/",
];

fn assert_only_the_exceptions_change(fleet: &Fleet, plan: &Plan) {
    let changes = fleet.changes(plan);
    let paths: Vec<_> = changes
        .iter()
        .flat_map(|(cluster, lines)| lines.iter().map(move |line| (*cluster, line)))
        .map(|(cluster, line)| format!("{cluster}{}", line.split(':').next().unwrap()))
        .filter(|path| !path.ends_with("/timeouts"))
        .filter(|path| !REORDERED.iter().any(|list| path.contains(list)))
        .collect();
    assert_eq!(
        paths,
        [
            // Upstream never stores this block.
            "authorized-endpoint/rke_config/0/local_auth_endpoint/0",
            "custom-ec2/rke_config/0/upgrade_strategy/0/control_plane_drain_options/0/grace_period",
            "custom-ec2/rke_config/0/upgrade_strategy/0/worker_drain_options/0/grace_period",
            "yaml-dialects/rke_config/0/chart_values",
        ],
        "{}",
        **plan
    );
    fleet.assert_no_impact(plan, &REALLY_CHANGED);
}

fn assert_nothing_downstream_changes(plan: &Plan) {
    for (name, output) in plan.json()["output_changes"].as_object().unwrap() {
        assert_eq!(
            shared::differences(&output["before"], &output["after"]),
            [""; 0],
            "output {name}"
        );
    }
    let launch_template = "module.unknown-until-apply.terraform_data.launch_template";
    assert_eq!(plan.actions(launch_template), ["no-op"]);
}

#[test]
fn moving_and_importing_send_only_what_upstream_failed_to() {
    let rig = Rig::new();
    let mut samples = shared::samples();
    // Upstream panics on this one.
    samples.retain(|sample| sample != "15-empty-values");
    let fleet = Fleet::of_samples(&rig, &samples);
    let upstream = fleet.with_upstream(&rig);
    // Upstream cannot plan with unknown values, so they are made known first.
    let targets = ["cloud", "machine_config", "annotations", "mirrors"]
        .map(|name| format!("-target=module.unknown-until-apply.terraform_data.{name}"));
    let targets = targets.each_ref().map(String::as_str);
    upstream
        .run(&[&["apply", "-auto-approve"], &targets[..]].concat())
        .succeeds();
    upstream.apply().succeeds();
    // It makes no kubeconfig for an authorized endpoint until the cluster is up.
    rig.join_nodes("authorized-endpoint", 1, 1);
    upstream
        .run(&["apply", "-refresh-only", "-auto-approve"])
        .succeeds();
    let (state, mark) = (upstream.state(), rig.mark());
    let history = || -> Vec<_> {
        let clusters = fleet.0.keys();
        clusters
            .map(|name| (rig.machine_uids(name), rig.operations(name)))
            .collect()
    };
    let before = history();

    let moving = Cli::BOTH.map(|cli| fleet.moving(&rig, cli, &state));
    let moves = moving.each_ref().map(|workspace| workspace.plan());
    for plan in &moves {
        assert_only_the_exceptions_change(&fleet, plan);
        assert_nothing_downstream_changes(plan);
        plan.never_says("left alone");
    }
    rig.assert_no_writes_since(mark);

    let importing = Cli::BOTH.map(|cli| fleet.importing(&rig, cli, &state));
    let imports = importing.each_ref().map(|workspace| workspace.plan());
    for plan in &imports {
        assert_only_the_exceptions_change(&fleet, plan);
    }

    // The first apply sends the two real changes, which the others find already made.
    for plan in moves.iter().chain(&imports) {
        plan.apply().succeeds();
        assert_eq!(written_since(&rig, mark), REALLY_CHANGED);
    }
    let mark = rig.mark();
    for workspace in moving.iter().chain(&importing) {
        workspace.assert_empty_plan();
    }
    rig.assert_no_writes_since(mark);
    assert_eq!(history(), before);

    let secrets = |attributes: Value| {
        let token = &attributes["cluster_registration_token"][0];
        [&attributes["kube_config"], &token["node_command"]]
            .map(|secret| secret.as_str().unwrap().to_owned())
    };
    for (name, workspace) in fleet.0.keys().zip(moving.iter().cycle()) {
        assert_eq!(
            secrets(workspace.resource(&address(name))),
            secrets(upstream.resource(&address(name).replace("rke2_", "rancher2_"))),
        );
    }
}

/// The old webhook shuffles the API server's arguments, and drops one that is repeated.
#[test]
fn what_the_pod_security_webhook_of_2_7_did_is_never_a_change() {
    let rig = Rig::with(Profile::V2_7);
    let mut fleet = Fleet::of_samples(&rig, &["12".into()]);
    let upstream = fleet.with_upstream(&rig);
    upstream.apply().succeeds();
    let (state, mark) = (upstream.state(), rig.mark());

    let workspaces = [
        fleet.moving(&rig, Cli::OpenTofu, &state),
        fleet.importing(&rig, Cli::Terraform, &state),
    ];
    for workspace in &workspaces {
        workspace.apply().succeeds().says("0 added, 1 changed");
    }
    assert_eq!(written_since(&rig, mark), [""; 0]);

    // Nor does it become one after the first change of something else.
    fleet.replace(
        "cis-psact",
        "  rke_config {",
        "  labels = { a = 1 }\n  rke_config {",
    );
    for workspace in &workspaces {
        fleet.write_renamed(workspace, "");
        workspace
            .apply()
            .succeeds()
            .never_says("machine_global_config");
        workspace.assert_empty_plan();
    }
    assert_eq!(written_since(&rig, mark), ["cis-psact"]);
}
