//! Every release opens what earlier ones stored: state, private state and annotations.
//!
//! The fixtures are in `released-states`, and are never edited. [`pin`] adds those of a release.

mod addons;
mod fixture;
mod histories;
mod members;
mod nodes;
mod pin;
mod private;
mod schema;
mod unchanged;

use acceptance_tests::{Operation, Rig, Workspace};
use serde_json::{Value, json};

use fixture::{CLUSTER_UID, Fixture, annotate, objects, replaced, set_state};
use histories::History;

const NAME: &str = "pinned";
const CLUSTER: &str = "rke2_cluster_v2.this";
const MACHINE_CONFIG: &str = "rke2_machine_config_v2.this";
const CREDENTIAL: &str = "rke2_cloud_credential.this";
const SECRET: &str = "rke2_secret_v2.this";
/// The resources that are one Kubernetes object each.
const OBJECTS: [&str; 4] = [CLUSTER, MACHINE_CONFIG, CREDENTIAL, SECRET];
const MARKER: &str = "terraform-provider-rke2/create-id";
const RECORD: &str = "terraform-provider-rke2/operations";

/// A build shortly before 0.1.0 wrote it, and its annotations were not kept.
fn earliest_state() -> Value {
    fixture::read(&fixture::directory().join("0.1.0.json"))
}

/// Plays the history with this provider, hands it what the release stored instead, and checks it.
fn open(released: &Fixture, history: History, check: impl Fn(&Rig, &Workspace)) {
    let rig = Rig::new();
    let workspace = rig.terraform();
    let _aws = history.play(&rig, &workspace);
    // A member that is renamed reads as its default, which not every test would notice.
    let written = Fixture::capture(&rig, &workspace).names();
    let lost = &released.names() - &written;
    assert!(lost.is_empty(), "no longer written: {lost:#?}");
    released.install(&rig, &workspace);
    check(&rig, &workspace);
}

fn for_each_release(history: History, check: impl Fn(&Rig, &Workspace)) {
    for released in Fixture::all_after(history) {
        open(&released, history, &check);
    }
}

/// Changes the one instance of each resource in state.
fn edit_instances(workspace: &Workspace, edit: impl Fn(&mut Value)) {
    let mut state = workspace.state();
    for resource in state["resources"].as_array_mut().unwrap() {
        edit(&mut resource["instances"][0]);
    }
    set_state(workspace, &state);
}

fn assert_each_object_has_tier(rig: &Rig, tier: Value) {
    let objects = objects(rig);
    for address in OBJECTS {
        let labels = &objects[address].1["metadata"]["labels"];
        assert_eq!(
            [&labels["team"], &labels["tier"]],
            [&json!("platform"), &tier],
            "{address}"
        );
    }
}

/// Without a refresh, only private state knows that generation 3 has run and finished.
fn assert_the_operation_is_remembered(workspace: &Workspace) {
    let plan = workspace.var("snapshot", 3).plan_with(&["-refresh=false"]);
    plan.succeeds().warns("runs nothing");
    assert_eq!(plan.change(CLUSTER)["after"]["change_impact"], "none");
}

/// What a resource does not know to be its own, it leaves in Rancher.
fn assert_ownership_is_remembered(rig: &Rig, workspace: &Workspace) {
    workspace.var("all", false).apply().succeeds();
    assert_each_object_has_tier(rig, Value::Null);
    let rke_config = &rig.cluster(NAME)["spec"]["rkeConfig"];
    assert_eq!(rke_config["machinePools"].as_array().unwrap().len(), 1);
    assert_eq!(rke_config["etcd"]["snapshotRetention"], Value::Null);
    assert_eq!(rig.runs(NAME, Operation::Snapshot), 1);
}

fn assert_a_recreated_object_is_recognised(rig: &Rig, workspace: &Workspace) {
    let state = workspace.state();
    let metadata = &rig.cluster(NAME)["metadata"];
    // With only another UID, it would be the same cluster in a Rancher restored from a backup.
    let others = [&metadata["uid"], &metadata["annotations"][MARKER]]
        .map(|id| (id.as_str().unwrap().to_owned(), CLUSTER_UID.to_owned()));
    let anothers = replaced(&state, &others);
    set_state(workspace, &anothers);
    workspace
        .plan()
        .fails_with("another object now has its name");
    set_state(workspace, &state);
}

fn assert_settled_state_opens_whole(rig: &Rig, workspace: &Workspace) {
    let mark = rig.mark();
    assert_eq!(workspace.state()["resources"].as_array().unwrap().len(), 6);
    unchanged::assert_no_attribute_is_lost(workspace);
    assert_a_recreated_object_is_recognised(rig, workspace);
    assert_the_operation_is_remembered(workspace);
    rig.assert_no_writes_since(mark);
    unchanged::assert_nothing_reaches_nodes(rig, workspace.var("snapshot", 2));
    assert_ownership_is_remembered(rig, workspace);
}

#[test]
fn the_earliest_state_opens_whole() {
    let earliest = Fixture {
        state: earliest_state(),
        lacks_annotations: true,
        ..Fixture::default()
    };
    open(
        &earliest,
        histories::SETTLED,
        assert_settled_state_opens_whole,
    );
}

#[test]
fn released_states_open_whole() {
    for_each_release(histories::SETTLED, assert_settled_state_opens_whole);
}

#[test]
fn an_unconfirmed_create_knows_its_object_from_a_strangers() {
    for_each_release(histories::UNCONFIRMED, |rig, workspace| {
        let released = workspace.state();
        let ids_after_a_refresh = || {
            set_state(workspace, &released);
            let refresh = workspace.run(&["apply", "-auto-approve", "-refresh-only"]);
            refresh.succeeds();
            OBJECTS.map(|address| workspace.resource(address)["id"].clone())
        };
        let objects = objects(rig);
        for (address, id) in OBJECTS.into_iter().zip(ids_after_a_refresh()) {
            let name = objects[address].1["metadata"]["name"].as_str().unwrap();
            assert!(
                id.as_str().is_some_and(|id| id.ends_with(name)),
                "{address}: {id}"
            );
        }

        for address in OBJECTS {
            annotate(rig, address, json!({MARKER: "0".repeat(32)}));
        }
        assert_eq!(ids_after_a_refresh(), [const { Value::Null }; 4]);
    });
}

fn assert_nothing_is_owned(rig: &Rig, workspace: &Workspace) {
    let run = workspace.var("all", false).apply();
    run.succeeds().says("0 added").says("0 destroyed");
    assert_each_object_has_tier(rig, json!("gold"));
}

#[test]
fn imported_state_owns_nothing_yet() {
    for_each_release(histories::IMPORTED, assert_nothing_is_owned);
}

#[test]
fn moved_state_owns_nothing_yet() {
    for_each_release(histories::MOVED, assert_nothing_is_owned);
}

#[test]
fn another_writers_block_informs_the_plan() {
    for_each_release(histories::UNTRACKED, |_, workspace| {
        // Only private state knows that the endpoint is on, and so that this turns it off.
        let plan = workspace
            .var("endpoint", false)
            .plan_with(&["-refresh=false"]);
        assert_eq!(plan.change(CLUSTER)["after"]["change_impact"], "restart");
    });
}

#[test]
fn sealed_values_are_opened_by_a_configuration_that_has_them() {
    const OVERWRITES: &str = "was changed in Rancher";
    for_each_release(histories::SEALED, |_, workspace| {
        for (key, proxy, is_theirs) in [
            ("another-secret-key", "http://proxy.example.com", false),
            (histories::THEIR_KEY, histories::THEIR_PROXY, true),
        ] {
            workspace.var("secret_key", key).var("proxy", proxy);
            let plan = workspace.plan_with(&["-refresh=false"]);
            let impact = &plan.change(CLUSTER)["after"]["change_impact"];
            assert_eq!(impact == "none", is_theirs, "{impact}");
            assert_eq!(plan.text().contains(OVERWRITES), !is_theirs, "{}", *plan);
        }
    });
}

#[test]
fn a_retired_token_is_revoked_with_its_resource() {
    for_each_release(histories::RENEWED, |rig, workspace| {
        assert_eq!(rig.registration_tokens(NAME).len(), 3);
        let target = "-target=rke2_registration_token.this";
        let destroy = workspace.run(&["destroy", "-auto-approve", target]);
        destroy.succeeds();
        assert_eq!(rig.registration_tokens(NAME), ["default-token"]);
    });
}

#[test]
fn an_unfinished_rollout_is_remembered() {
    for_each_release(histories::ROLLING_OUT, |_, workspace| {
        let plan = workspace.plan();
        let mut warnings = plan.succeeds().warnings();
        warnings.retain(|warning| warning.contains("is still rolling out"));
        for address in [CLUSTER, MACHINE_CONFIG] {
            let is_reminded = warnings.iter().any(|warning| warning.contains(address));
            assert!(is_reminded, "{address}: {}", *plan);
        }
    });
}

#[test]
fn failed_superseded_and_running_operations_are_remembered() {
    const RESUMES: &str = "without starting another";
    for_each_release(histories::OPERATIONS, |rig, workspace| {
        let released = workspace.state();
        // The annotation alone must keep the rotation from running twice.
        edit_instances(workspace, |instance| instance["private"] = Value::Null);
        workspace.plan().succeeds().warns(RESUMES);

        set_state(workspace, &released);
        workspace.var("snapshot", 1).var("certificates", 1);
        let plan = workspace.plan_with(&["-refresh=false"]);
        plan.succeeds()
            .warns(RESUMES)
            .warns("another request replaces it");

        let request_of_no_block = || {
            let record = &rig.cluster(NAME)["metadata"]["annotations"][RECORD];
            let record: Value = serde_json::from_str(record.as_str().unwrap()).unwrap();
            record["etcd_snapshot_create"]["once"].clone()
        };
        rig.thaw(NAME, Operation::KeyRotation);
        let (once, earlier) = (request_of_no_block(), rig.operations(NAME).len());
        workspace.apply().succeeds();
        // Only the one that failed runs again.
        assert_eq!(rig.operations(NAME)[earlier..], [Operation::Snapshot]);
        assert_eq!(request_of_no_block(), once);
    });
}

#[test]
fn state_from_a_newer_schema_version_is_refused() {
    let rig = Rig::new();
    for cli in acceptance_tests::Cli::BOTH {
        let workspace = rig.workspace(cli);
        workspace.write(fixture::configuration("main.tf"));
        set_state(&workspace, &earliest_state());
        edit_instances(&workspace, |instance| {
            instance["schema_version"] = 99.into()
        });
        workspace.apply().fails_with("newer provider");
    }
    assert!(rig.requests().is_empty());
}
