//! Every release opens the state that earlier ones wrote, private state included.
//!
//! The states are in `released-states`, and are never edited. To add that of a new release, run
//! these tests with `PIN_STATE=1`.

use std::fs;
use std::path::PathBuf;

use acceptance_tests::{Kind, Operation, Rig, Workspace, shared};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

const NAME: &str = "pinned";
const CLUSTER: &str = "rke2_cluster_v2.this";
const MACHINE_CONFIG: Kind = Kind::MachineConfig("Amazonec2Config");
const CLUSTER_UID: &str = "00000000-0000-4000-8000-000000000001";

fn directory() -> PathBuf {
    shared::checkout().join("acceptance-tests/released-states")
}

fn released_states() -> Vec<Value> {
    let files = fs::read_dir(directory())
        .unwrap()
        .map(|file| file.unwrap().path());
    let states: Vec<_> = files
        .filter(|path| path.extension() == Some("json".as_ref()))
        .map(|path| serde_json::from_slice(&fs::read(path).unwrap()).unwrap())
        .collect();
    assert!(!states.is_empty());
    states
}

/// Makes the objects of the released states: a snapshot ran at generation 3, which was then
/// lowered.
fn create(rig: &Rig) -> Workspace {
    let terraform = rig.terraform();
    terraform.write(fs::read_to_string(directory().join("main.tf")).unwrap());
    for generation in [1, 3, 2] {
        terraform.var("snapshot", generation).apply().succeeds();
    }
    assert_eq!(rig.runs(NAME, Operation::Snapshot), 1);
    terraform
}

/// The objects that have labels, the cluster first.
fn objects(rig: &Rig, workspace: &Workspace) -> [Value; 4] {
    let id = |address| {
        workspace.resource(address)["id"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    [
        rig.cluster(NAME),
        rig.get(MACHINE_CONFIG, &id("rke2_machine_config_v2.this")),
        rig.get(Kind::Secret, &id("rke2_cloud_credential.this")),
        rig.get(Kind::Secret, NAME),
    ]
}

/// What differs from one Rancher to the next, each with the made-up value that a released state
/// has.
fn particulars(rig: &Rig, workspace: &Workspace) -> Vec<(String, String)> {
    let [cluster, config, credential, secret] = objects(rig, workspace);
    let [ours, token, sync] = [
        CLUSTER,
        "rke2_registration_token.this",
        "rke2_cluster_sync.this",
    ]
    .map(|address| workspace.resource(address));
    let default_token = &ours["cluster_registration_token"][0];
    let pairs = [
        (&ours["kube_config"], "made-up kubeconfig of the cluster"),
        (&sync["kube_config"], "made-up kubeconfig of the sync"),
        (&default_token["token"], "made-up-default-token"),
        (&default_token["expires_at"], "2999-01-01T00:00:00Z"),
        (&token["token"], "made-up-separate-token"),
        (&token["expires_at"], "2999-02-02T00:00:00Z"),
        (&token["name"], "made-up-token-name"),
        (&ours["cluster_v1_id"], "c-m-example1"),
        (&cluster["metadata"]["uid"], CLUSTER_UID),
        (
            &config["metadata"]["uid"],
            "00000000-0000-4000-8000-000000000002",
        ),
        (
            &credential["metadata"]["uid"],
            "00000000-0000-4000-8000-000000000003",
        ),
        (
            &secret["metadata"]["uid"],
            "00000000-0000-4000-8000-000000000004",
        ),
        (&config["metadata"]["name"], "nc-pinned-example"),
        (&credential["metadata"]["name"], "cc-example"),
        (&json!(rig.url()), "https://rancher.example.com"),
    ];
    pairs
        .map(|(real, made_up)| (real.as_str().unwrap().to_owned(), made_up.to_owned()))
        .into()
}

/// Replaces text throughout a state, within private state too.
fn replaced(state: &Value, pairs: &[(String, String)]) -> Value {
    let replace = |text: &str| {
        pairs
            .iter()
            .fold(text.to_owned(), |text, (old, new)| text.replace(old, new))
    };
    let member = |(key, value): (&String, &Value)| match (key.as_str(), value) {
        ("private", Value::String(encoded)) => {
            let private = String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap();
            (
                key.clone(),
                BASE64_STANDARD.encode(replace(&private)).into(),
            )
        }
        _ => (key.clone(), replaced(value, pairs)),
    };
    match state {
        Value::String(text) => replace(text).into(),
        Value::Array(items) => items.iter().map(|item| replaced(item, pairs)).collect(),
        Value::Object(members) => Value::Object(members.iter().map(member).collect()),
        other => other.clone(),
    }
}

fn pin(rig: &Rig, workspace: &Workspace) {
    let state = replaced(&workspace.state(), &particulars(rig, workspace));
    let file = directory().join(concat!(env!("CARGO_PKG_VERSION"), ".json"));
    fs::write(file, format!("{state:#}\n")).unwrap();
}

/// A workspace whose state is a released one, for the objects that are in this Rancher.
fn open(rig: &Rig, released: &Value) -> Workspace {
    let workspace = create(rig);
    let pairs = particulars(rig, &workspace)
        .into_iter()
        .map(|(real, made_up)| (made_up, real));
    let state = replaced(released, &Vec::from_iter(pairs));
    fs::write(workspace.state_file(), state.to_string()).unwrap();
    workspace
}

fn assert_no_attribute_is_lost(workspace: &Workspace) {
    let plan = workspace.plan_with(&["-refresh=false"]);
    plan.assert_empty();
    let state = workspace.state();
    let resources = state["resources"].as_array().unwrap();
    assert_eq!(resources.len(), 6);
    for resource in resources {
        let address = format!("{}.this", resource["type"].as_str().unwrap());
        let opened = &plan.change(&address)["before"];
        let mut lost = shared::differences(&resource["instances"][0]["attributes"], opened);
        // Later releases may add attributes.
        lost.retain(|line| !line.contains(": expected nothing,"));
        assert_eq!(lost, [""; 0], "{address}");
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
    let objects = objects(rig, workspace);
    for object in &objects {
        let labels = &object["metadata"]["labels"];
        assert!(
            labels["team"] == "platform" && labels["tier"].is_null(),
            "{object}"
        );
    }
    let rke_config = &objects[0]["spec"]["rkeConfig"];
    assert_eq!(rke_config["machinePools"].as_array().unwrap().len(), 1);
    assert_eq!(rke_config["etcd"]["snapshotRetention"], Value::Null);
    assert_eq!(rig.runs(NAME, Operation::Snapshot), 1);
}

fn assert_a_namesake_is_recognised(rig: &Rig, workspace: &Workspace) {
    let state = workspace.state();
    let uid = rig.cluster(NAME)["metadata"]["uid"]
        .as_str()
        .unwrap()
        .to_owned();
    let anothers = replaced(&state, &[(uid, CLUSTER_UID.to_owned())]);
    fs::write(workspace.state_file(), anothers.to_string()).unwrap();
    workspace
        .plan()
        .fails_with("Nothing was written to the new object");
    fs::write(workspace.state_file(), state.to_string()).unwrap();
}

#[test]
fn released_states_open_whole() {
    if std::env::var_os("PIN_STATE").is_some() {
        let rig = Rig::new();
        pin(&rig, &create(&rig));
    }
    for released in released_states() {
        let rig = Rig::new();
        let workspace = open(&rig, &released);
        let mark = rig.mark();
        assert_no_attribute_is_lost(&workspace);
        workspace.assert_empty_plan();
        assert_a_namesake_is_recognised(&rig, &workspace);
        assert_the_operation_is_remembered(&workspace);
        rig.assert_no_writes_since(mark);
        assert_ownership_is_remembered(&rig, &workspace);
    }
}

#[test]
fn state_from_a_newer_schema_version_is_refused() {
    let (rig, mut state) = (Rig::new(), released_states().remove(0));
    for resource in state["resources"].as_array_mut().unwrap() {
        resource["instances"][0]["schema_version"] = 99.into();
    }
    for cli in acceptance_tests::Cli::BOTH {
        let workspace = rig.workspace(cli);
        workspace.write(fs::read_to_string(directory().join("main.tf")).unwrap());
        fs::write(workspace.state_file(), state.to_string()).unwrap();
        workspace.apply().fails_with("newer provider");
    }
    assert!(rig.requests().is_empty());
}
