//! The health check, on each resource that can change nodes. Its rules have unit tests.

use acceptance_tests::Tier::Workers;
use acceptance_tests::{Boot, Fault, Groups, Hold, On, Pod, Rack, Rig, Stage, Step, Workload};
use serde_json::{Value, json};

use crate::nodes::CLUSTER;
use crate::preflight::sent_downstream;

const REGRESSED: &str = "are no longer healthy";
const HCL: &str = r#"
variable "team" { default = "a" }
variable "pods" { default = 110 }
variable "password" { default = "first" }
variable "on_failure" { default = null }

resource "rke2_secret_v2" "login" {
  cluster_id = "local"
  namespace  = "fleet-default"
  name       = "login"
  type       = "kubernetes.io/basic-auth"
  data       = { username = "u", password = var.password }

  health_check {
    soak    = "0s"
    timeout = "1ms"
  }
}

resource "rke2_cluster_v2" "this" {
  name                 = "demo"
  kubernetes_version   = "v1.31.1+rke2r1"
  labels               = { team = var.team }
  generate_kube_config = false

  rke_config {
    machine_global_config = "kubelet-arg: [max-pods=${var.pods}]"

    registries {
      configs {
        hostname                = "registry.invalid"
        auth_config_secret_name = rke2_secret_v2.login.name
      }
    }
  }

  health_check {
    namespaces = ["shop"]
    soak       = "0s"
    timeout    = "1ms"
    on_failure = var.on_failure
  }
}"#;

/// Has an app crash at the next write of this object, before Rancher sees that.
fn crash_on_write(rig: &Rig, inside: &Workload, object: &str, app: &'static str) {
    let inside = inside.clone();
    rig.before(On::patch(object).once(), move |_| {
        inside.crash(app, "", |_| true);
        inside.wait_for_ready_pods(app, 0);
    });
}

fn mend(inside: &Workload, app: &str, pods: usize) {
    inside.crash(app, "", |_| false);
    inside.wait_for_ready_pods(app, pods);
}

#[test]
fn a_cluster_and_a_secret_answer_for_what_was_healthy_before_their_write() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.write(HCL).apply().succeeds();
    let worker = rig.join_nodes(CLUSTER, 1, 1).remove(1);
    let inside = rig.attach_workload(CLUSTER);
    inside.add_deployment(&Pod::new("kube-system/dns"), 1);
    inside.add_deployment(&Pod::new("shop/web"), 1);
    inside.settle();
    let restart = |pods: u8| terraform.var("pods", pods).apply();

    let mark = rig.mark();
    terraform.var("team", "b").apply().succeeds();
    assert!(sent_downstream(&rig, mark).is_empty());

    crash_on_write(&rig, &inside, "/secrets/login", "dns");
    for _attempt in 0..2 {
        let run = terraform.var("password", "second").apply();
        run.fails_with("Deployment kube-system/dns: pod dns-")
            .fails_with(&format!("on node {worker} is not ready (CrashLoopBackOff)"));
    }
    mend(&inside, "dns", 1);
    terraform.apply().succeeds();

    // A further change keeps the first baseline too.
    crash_on_write(&rig, &inside, "/clusters/demo", "web");
    for pods in [120, 130] {
        restart(pods).fails_with("Deployment shop/web");
    }
    terraform
        .var("on_failure", "warn")
        .apply()
        .succeeds()
        .warns(REGRESSED);
    terraform.assert_empty_plan();
    terraform.var("on_failure", Value::Null);

    // The baseline of a write that was refused must not hold for the next.
    rig.inject(On::patch("/clusters/demo").once(), Fault::Status(403));
    restart(140).fails();
    inside.crash("dns", "", |_| true);
    inside.wait_for_ready_pods("dns", 0);
    restart(140).succeeds();
    mend(&inside, "dns", 1);

    let cut_off = |rancher: &acceptance_tests::Rancher| rancher.hold(CLUSTER, Hold::Tunnel);
    rig.before(On::patch("/clusters/demo").once(), cut_off);
    restart(150).fails_with("The cluster cannot be read");
    terraform.var("on_failure", "warn").apply().succeeds();
    terraform.var("on_failure", Value::Null);
    restart(160).succeeds().warns("were not checked");
}

/// A DaemonSet that crashes on every node but the `old` ones.
fn break_new_nodes(stage: &Stage, cluster: &str, old: Vec<String>) -> Workload {
    let inside = stage
        .rig()
        .unwrap()
        .attach_workload_with_daemon_sets(cluster);
    let count = old.len();
    inside.crash("cni", "", move |node| !old.iter().any(|one| one == node));
    inside.run_daemon_set(&Pod::new("kube-system/cni"));
    inside.wait_for_ready_pods("cni", count);
    inside
}

#[test]
fn a_roll_removes_no_node_for_one_whose_daemon_set_fails() {
    let stage = Stage::default();
    let groups = Groups::labelled(&stage, 1, 2);
    let check = |timeout| json!({"soak": "0s", "timeout": timeout});
    groups
        .set(Workers, "health_check", check("6s"))
        .apply()
        .succeeds();
    let old = groups.machine_nodes();
    let inside = break_new_nodes(&stage, &groups.cluster, old.clone());

    groups.new_image(Workers, Boot::Joins);
    groups.take_writes();
    let rig = stage.rig().unwrap();
    rig.hold(&groups.cluster, Hold::WorkloadAccess);
    groups
        .apply_without_writes()
        .fails_with("Cannot check the workloads");
    rig.release(&groups.cluster, Hold::WorkloadAccess);

    let first = groups.apply();
    let canary = groups.nodes(Workers).remove(2);
    let retry = groups.set(Workers, "health_check", check("1ms")).apply();
    for run in [first, retry] {
        run.fails_with("DaemonSet kube-system/cni: pod cni-")
            .fails_with(&format!("on node {canary} is not ready"));
    }
    let writes = groups.take_writes();
    assert!(
        !writes.iter().any(|step| matches!(step, Step::Delete(_))),
        "{writes:?}"
    );

    // The next image works, and the canary must not stand in its way.
    inside.crash("cni", "", move |node| node == canary);
    let version = groups.new_image(Workers, Boot::Joins);
    groups
        .set(Workers, "health_check", check("1m"))
        .apply()
        .succeeds();
    groups.assert_group(Workers, 2, version);
    groups.terraform.assert_empty_plan();
}

#[test]
fn a_host_is_not_replaced_by_one_whose_daemon_set_fails() {
    let stage = Stage::default();
    let rack = Rack::new(&stage);
    let check = |timeout| json!({"soak": "0s", "timeout": timeout});
    rack.create_before_destroy().declare(&["s1a", "w1a"]);
    rack.apply().succeeds();
    let inside = break_new_nodes(&stage, &rack.cluster, rack.machine_nodes());

    rack.declare(&["s1a", "w1b"])
        .set("w1b", "health_check", check("6s"));
    rack.apply().fails_with("on node w1b is not ready");
    assert_eq!(rack.machine_nodes(), ["s1a", "w1a", "w1b"]);

    mend(&inside, "cni", 3);
    rack.apply().succeeds();
    assert_eq!(rack.machine_nodes(), ["s1a", "w1b"]);
}
