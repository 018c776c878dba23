//! The histories after which a release's state is pinned. Between them, they make the provider
//! write every member of private state.

use std::collections::BTreeSet;
use std::fs;
use std::time::Duration;

use acceptance_tests::Operation::{CertificateRotation, KeyRotation, Snapshot};
use acceptance_tests::{
    Aws, Fault, Health, Hold, Kind, On, Rig, Running, Workspace, eventually, node_name,
};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use super::fixture::{CREDENTIAL_NAME, INSTANCE_LABEL, annotate, configuration};
use super::{CLUSTER, CREDENTIAL, MACHINE_CONFIG, NAME, OBJECTS, SECRET};

#[derive(Clone, Copy)]
pub struct History {
    pub name: &'static str,
    steps: Steps,
}

#[derive(Clone, Copy)]
enum Steps {
    InRancher(fn(&Rig, &Workspace)),
    WithAws(fn(&Rig, &Workspace, &Aws)),
}

impl History {
    /// Gives the AWS that it ran on, if any, which ends when it is dropped.
    pub fn play(self, rig: &Rig, terraform: &Workspace) -> Option<Aws> {
        match self.steps {
            Steps::InRancher(play) => {
                play(rig, terraform);
                None
            }
            Steps::WithAws(play) => {
                let aws = Aws::start();
                aws.serve(terraform);
                play(rig, terraform, &aws);
                Some(aws)
            }
        }
    }
}

const fn history(name: &'static str, play: fn(&Rig, &Workspace)) -> History {
    let steps = Steps::InRancher(play);
    History { name, steps }
}

pub const SETTLED: History = history("settled", settle);
pub const UNCONFIRMED: History = history("unconfirmed", lose_the_replies_to_creates);
pub const IMPORTED: History = history("imported", import);
pub const MOVED: History = history("moved", move_from_upstream);
pub const UNTRACKED: History = history("untracked", meet_another_writer);
pub const ROLLING_OUT: History = history("rolling-out", leave_rollouts_unfinished);
pub const OPERATIONS: History = history("operations", end_operations_badly);
pub const RENEWED: History = history("renewed", renew_the_token);
pub const SEALED: History = history("sealed", meet_anothers_secrets);
pub const MANIFESTS: History = history("manifests", apply_addons);
pub const AWAITING_ADDONS: History = history("awaiting-addons", leave_addons_unconfirmed);
pub const BROKEN_MANIFEST: History = history("broken-manifest", meet_a_broken_manifest);
pub const NODES: History = history("nodes", hold_nodes);
pub const GROUPS: History = History {
    name: "groups",
    steps: Steps::WithAws(leave_a_roll_unfinished),
};
pub const HASHED_GROUPS: History = History {
    name: "hashed-groups",
    steps: Steps::WithAws(lose_an_instance_of_a_hashed_template),
};
pub const DUE: History = history("due", find_work_for_the_next_apply);
pub const DEFERRABLE: History = history("deferrable", wait_for_a_dead_node);
pub const AUTOSCALED: History = history("autoscaled", meet_the_autoscaler);

/// What another writer has put in Rancher, in [`SEALED`].
pub const THEIR_KEY: &str = "their-secret-key";
pub const THEIR_PROXY: &str = "http://them:their-password@proxy.example.com";

pub const ALL: &[History] = &[
    SETTLED,
    UNCONFIRMED,
    IMPORTED,
    MOVED,
    UNTRACKED,
    ROLLING_OUT,
    OPERATIONS,
    RENEWED,
    SEALED,
    MANIFESTS,
    AWAITING_ADDONS,
    BROKEN_MANIFEST,
    NODES,
    GROUPS,
    HASHED_GROUPS,
    DUE,
    DEFERRABLE,
    AUTOSCALED,
];

/// Every resource. A snapshot ran at generation 3, which was then lowered.
fn settle(rig: &Rig, terraform: &Workspace) {
    terraform.write(configuration("main.tf"));
    for generation in [1, 3, 2] {
        terraform.var("snapshot", generation).apply().succeeds();
    }
    assert_eq!(rig.runs(NAME, Snapshot), 1);
}

/// Another writer also changes a value that state has.
fn meet_the_autoscaler(rig: &Rig, terraform: &Workspace) {
    let autoscaled = "worker_role = true\nautoscaling_min_size = 1\nautoscaling_max_size = 3";
    terraform.write(configuration("main.tf").replace("worker_role        = true", autoscaled));
    terraform.apply().succeeds();
    rig.update(Kind::Cluster, NAME, |cluster| {
        cluster["spec"]["rkeConfig"]["machinePools"][0]["quantity"] = 3.into();
        cluster["spec"]["rkeConfig"]["machinePools"][0]["autoscalingMaxSize"] = 5.into();
    });
    let refresh = terraform.run(&["apply", "-auto-approve", "-refresh-only"]);
    refresh.succeeds();
}

fn renew_the_token(rig: &Rig, terraform: &Workspace) {
    let renewing = r#"resource "rke2_registration_token" "this" { renew_before = "240h" }"#;
    terraform
        .write(configuration("main.tf"))
        .write_file("renewing_override.tf", renewing);
    terraform.apply().succeeds();
    let name = &terraform.resource("rke2_registration_token.this")["name"];
    rig.expire_registration_token_in(NAME, name.as_str().unwrap(), Duration::from_secs(3600));
    terraform.apply().succeeds();
}

fn lose_the_replies_to_creates(rig: &Rig, terraform: &Workspace) {
    for collection in [
        "/fleet-default/clusters",
        "/fleet-default/amazonec2configs",
        "/fleet-default/secrets",
        "/v3/cloudcredentials",
    ] {
        // Nothing retries a 400, so the apply gives up without a timer. The plan must still read.
        rig.before(On::write(collection).once(), move |rig| {
            rig.inject(On::any(collection), Fault::Status(400));
        });
        rig.inject(On::write(collection).once(), Fault::LoseReplyBehind(504));
    }
    terraform.write(configuration("objects.tf"));
    terraform.apply().fails_with("may have been created");
    rig.clear_faults();
    rig.settle(NAME);
}

fn import(_: &Rig, terraform: &Workspace) {
    terraform.write(configuration("objects.tf"));
    terraform.apply().succeeds();
    let ids = OBJECTS.map(|address| {
        let resource = terraform.resource(address);
        let text = |attribute: &str| resource[attribute].as_str().unwrap();
        match address {
            MACHINE_CONFIG => format!("{}/{}", text("kind"), text("id")),
            _ => text("id").to_owned(),
        }
    });
    fs::remove_file(terraform.state_file()).unwrap();
    for (address, id) in OBJECTS.iter().zip(ids) {
        terraform.import(address, &id).succeeds();
    }
}

/// No refresh follows the move, so the state does not even know its objects' UIDs.
fn move_from_upstream(rig: &Rig, terraform: &Workspace) {
    let ours = configuration("objects.tf")
        + r#"resource "rke2_cluster_sync" "this" { cluster_id = rke2_cluster_v2.this.cluster_v1_id }"#;
    let upstream = |text: &str| text.replace("rke2_", "rancher2_");
    let apply = terraform.write(upstream(&ours)).spawn_apply();
    rig.wait_for_cluster(NAME);
    rig.join_nodes(NAME, 1, 1);
    apply.wait().succeeds();

    let moves: String = (OBJECTS.iter().chain(&["rke2_cluster_sync.this"]))
        .map(|to| format!("\nmoved {{\nfrom = {}\nto = {to}\n}}", upstream(to)))
        .collect();
    terraform.write(ours + &moves);
    let run = terraform.run(&["apply", "-auto-approve", "-refresh=false"]);
    run.succeeds();
}

fn start_cluster(rig: &Rig, terraform: &Workspace) {
    rig.seed_credential("seeded");
    rig.add_release("v1.32.5+rke2r1");
    terraform.write(configuration("running.tf"));
    terraform.apply().succeeds();
}

fn meet_another_writer(rig: &Rig, terraform: &Workspace) {
    start_cluster(rig, terraform);
    let theirs = json!({"spec": {"localClusterAuthEndpoint": {"enabled": true}}});
    rig.patch(Kind::Cluster, NAME, theirs);
    rig.settle(NAME);
    let refresh = terraform.run(&["apply", "-auto-approve", "-refresh-only"]);
    refresh.succeeds();
}

/// Starts an apply of one resource, and returns once it has written `path` and begun to poll.
fn apply_until_it_waits(rig: &Rig, terraform: &Workspace, address: &str, path: &str) -> Running {
    let start = rig.mark();
    let apply = terraform.spawn(&["apply", "-auto-approve", "-target", address]);
    rig.wait_for_request(start, &On::write(path));
    let written = rig.mark();
    eventually("the provider reads something twice", || {
        let reads = rig.matching_since(written, &On::get(""));
        let paths = BTreeSet::from_iter(reads.iter().map(|read| &read.path));
        paths.len() < reads.len()
    });
    apply
}

/// An interrupt ends a wait as a timeout does, and cannot come too early on a slow machine.
fn leave_rollouts_unfinished(rig: &Rig, terraform: &Workspace) {
    start_cluster(rig, terraform);
    rig.hold(NAME, Hold::Rollout);
    terraform.var("max_pods", 101);
    let apply = apply_until_it_waits(rig, terraform, CLUSTER, "/clusters/pinned");
    apply.interrupt().fails();
    terraform.var("ami", "ami-2");
    let apply = apply_until_it_waits(rig, terraform, MACHINE_CONFIG, "/amazonec2configs/");
    apply.interrupt().fails();
    rig.settle(NAME);
}

/// A snapshot fails, a certificate rotation is superseded, and a key rotation is left running.
/// The snapshot that precedes the key rotation is a request that came from no block.
fn end_operations_badly(rig: &Rig, terraform: &Workspace) {
    start_cluster(rig, terraform);
    rig.fail_next(NAME, Snapshot);
    terraform.var("snapshot", 1).apply().fails();
    terraform.var("snapshot", ());

    rig.freeze(NAME, CertificateRotation, "");
    terraform.var("certificates", 1);
    let apply = apply_until_it_waits(rig, terraform, CLUSTER, "/clusters/pinned");
    let theirs = json!({"spec": {"rkeConfig": {"rotateCertificates": {"generation": 7}}}});
    rig.patch(Kind::Cluster, NAME, theirs);
    apply.wait().fails_with("Raise its generation");
    terraform.var("certificates", ());
    rig.thaw(NAME, CertificateRotation);

    rig.freeze(NAME, KeyRotation, "Reencrypt");
    let apply = terraform.var("keys", 1).spawn_apply();
    rig.wait_for_phase(NAME, "Reencrypt");
    apply.interrupt().fails();
    // The interrupt also ended the read by which the apply would have noted its request.
    let refresh = terraform.run(&["apply", "-auto-approve", "-refresh-only"]);
    refresh.succeeds();
}

/// The credential's id salts its digest. It is imported, so that it has the id that a fixture has.
fn meet_anothers_secrets(rig: &Rig, terraform: &Workspace) {
    let [id, secret] = [":", "/"].map(|mark| format!("cattle-global-data{mark}{CREDENTIAL_NAME}"));
    rig.seed_credential(CREDENTIAL_NAME);
    terraform.write(configuration("sealed.tf"));
    terraform.import(CREDENTIAL, &id).succeeds();
    terraform.apply().succeeds();
    rig.join_nodes(NAME, 1, 1);

    let key = json!({"amazonec2credentialConfig-secretKey": BASE64_STANDARD.encode(THEIR_KEY)});
    rig.patch(Kind::Secret, &secret, json!({"data": key}));
    let variables = json!({"agentEnvVars": [{"name": "HTTPS_PROXY", "value": THEIR_PROXY}]});
    rig.patch(Kind::Cluster, NAME, json!({"spec": variables}));
    rig.settle(NAME);
    let refresh = terraform.run(&["apply", "-auto-approve", "-refresh-only"]);
    refresh.succeeds();
}

fn apply_addons(rig: &Rig, terraform: &Workspace) {
    terraform.write(configuration("addons.tf"));
    terraform.apply().succeeds();
    rig.join_nodes(NAME, 1, 1);
}

fn meet_a_broken_manifest(rig: &Rig, terraform: &Workspace) {
    apply_addons(rig, terraform);
    let theirs = json!({"spec": {"rkeConfig": {"additionalManifest": "foo: bar"}}});
    rig.patch(Kind::Cluster, NAME, theirs);
    let refresh = terraform.run(&["apply", "-auto-approve", "-refresh-only"]);
    refresh.succeeds();
}

fn leave_addons_unconfirmed(rig: &Rig, terraform: &Workspace) {
    apply_addons(rig, terraform);
    rig.hold(NAME, Hold::Rollout);
    terraform.var("revision", "two");
    let apply = apply_until_it_waits(rig, terraform, CLUSTER, "/clusters/pinned");
    apply.interrupt().fails();
    rig.settle(NAME);
}

/// Registers a host whose role is in its name.
fn join(rig: &Rig, node: &str, flags: &str) {
    let token = rig.registration_secret(NAME, "default-token");
    let roles = match node.starts_with("server") {
        true => "--etcd --controlplane",
        false => "--worker",
    };
    rig.run_node_command(&format!(
        "--token {token} --node-name {node} {roles} {flags}"
    ));
    rig.settle(NAME);
}

fn hold_nodes(rig: &Rig, terraform: &Workspace) {
    rig.create_cluster(NAME, "v1.31.1+rke2r1");
    for node in ["server-1", "server-2", "server-3", "worker-1", "worker-2"] {
        join(rig, node, "");
    }
    terraform.write(configuration("nodes.tf"));
    terraform.apply().succeeds();
}

/// The old worker is on Standby and its machine is claimed, when Rancher refuses the deletion.
fn join_newest(rig: &Rig, aws: &Aws, group: &str, node: &str) {
    let instance = aws.instances_of(group).pop().unwrap().id;
    join(rig, node, &format!("--label {INSTANCE_LABEL}={instance}"));
}

fn bind_groups(rig: &Rig, terraform: &Workspace, aws: &Aws) {
    rig.create_cluster(NAME, "v1.31.1+rke2r1");
    for (group, node) in [("servers", "server-1"), ("workers", "worker-1")] {
        aws.create_group(group, 1, Aws::IMAGES[0], "");
        join_newest(rig, aws, group, node);
    }
    terraform.write(configuration("groups.tf"));
    terraform.apply().succeeds();
}

fn lose_an_instance_of_a_hashed_template(rig: &Rig, terraform: &Workspace, aws: &Aws) {
    let hashed = r#"resource "rke2_node_group" "workers" { launch_template_hash = "first" }"#;
    terraform.write_file("hashed_override.tf", hashed);
    bind_groups(rig, terraform, aws);
    aws.kill(&aws.instances_of("workers")[0].id);
    join_newest(rig, aws, "workers", "worker-2");
    let refresh = terraform.run(&["apply", "-auto-approve", "-refresh-only"]);
    refresh.succeeds();
}

fn leave_a_roll_unfinished(rig: &Rig, terraform: &Workspace, aws: &Aws) {
    bind_groups(rig, terraform, aws);
    let refusal = rig.inject(On::delete("/machines/"), Fault::Status(400));
    let version = aws.add_version("workers", Aws::IMAGES[1], "");
    let apply = terraform.var("workers_version", version).spawn_apply();
    eventually("the replacement is launched", || {
        aws.instances_of("workers").len() == 2
    });
    join_newest(rig, aws, "workers", "worker-2");
    refusal.wait_for_hit();
    apply.interrupt().fails();
    rig.clear_faults();
}

/// The kubeconfigs have expired, and another configuration has released the Secret.
fn find_work_for_the_next_apply(rig: &Rig, terraform: &Workspace) {
    terraform.write(configuration("main.tf"));
    terraform.apply().succeeds();
    for token in rig.kubeconfig_tokens() {
        rig.expire_token(&token);
    }
    let released = json!({"terraform-provider-rke2/released": "true"});
    annotate(rig, SECRET, released);
    let refresh = terraform.run(&["apply", "-auto-approve", "-refresh-only"]);
    refresh.succeeds();
}

/// The rollout is held up by a machine that an `rke2_node` stands for.
fn wait_for_a_dead_node(rig: &Rig, terraform: &Workspace) {
    const NODE: &str = r#"resource "rke2_node" "worker" {
      cluster_id = rke2_cluster_v2.this.id
      node_name  = "worker-1"
    }"#;
    terraform.write(configuration("sealed.tf"));
    terraform.apply().succeeds();
    for node in ["server-1", "worker-1", "worker-2"] {
        join(rig, node, "");
    }
    terraform.write_file("node.tf", NODE).apply().succeeds();

    let mut machines = rig.machines(NAME).into_iter();
    let dead = machines.find(|one| node_name(one) == "worker-1").unwrap();
    rig.set_health(
        NAME,
        dead["metadata"]["name"].as_str().unwrap(),
        Health::Dead,
    );
    rig.settle(NAME);
    rig.hold(NAME, Hold::Rollout);
    terraform.var("proxy", "http://proxy.example.com");
    let apply = apply_until_it_waits(rig, terraform, CLUSTER, "/clusters/pinned");
    apply.interrupt().fails();
    let refresh = terraform.run(&["apply", "-auto-approve", "-refresh-only"]);
    refresh.succeeds();
}
