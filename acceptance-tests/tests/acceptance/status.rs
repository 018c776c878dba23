//! `status` only reads and answers quickly, and a wait that ends badly says what it would.

use std::fs;

use acceptance_tests::{Health, Hold, Pod, Rig, eventually};

use crate::nodes::{CLUSTER, owned_cluster};
use crate::preflight::sent_downstream;
use crate::remove_node::subcommand;

const HCL: &str = r#"
variable "pods" { default = 110 }
variable "timeout" { default = null }

resource "rke2_cluster_v2" "this" {
  name                 = "demo"
  kubernetes_version   = "v1.31.1+rke2r1"
  generate_kube_config = false

  rke_config { machine_global_config = "kubelet-arg: [max-pods=${var.pods}]" }
  timeouts { update = var.timeout }
}"#;

#[test]
fn what_cannot_be_read_is_never_healthy_and_only_system_pods_are_read() {
    let rig = Rig::new();
    let owner = owned_cluster(&rig);
    let [server, _] = rig.join_nodes(CLUSTER, 1, 1).try_into().unwrap();
    let inside = rig.attach_workload(CLUSTER);
    inside.add_pod(
        &Pod::new("kube-system/etcd")
            .suffixed(&server)
            .on(&server)
            .mirror(),
    );
    inside.add_deployment(&Pod::new("storage/csi").critical(), 1);
    inside.add_deployment(&Pod::new("shop/web").unready(), 1);
    inside.settle();
    let status = |token: &str, cluster| subcommand(&rig, token, &["status", cluster]).wait();
    let says = |token: &str, cluster, code, text| {
        let run = status(token, cluster);
        assert_eq!(run.says(text).code, Some(code), "{run}");
    };

    let mark = rig.mark();
    says(
        &owner.token,
        CLUSTER,
        0,
        "Cluster fleet-default/demo is healthy",
    );
    rig.assert_no_writes_since(mark);
    let mut lists = sent_downstream(&rig, mark);
    lists.retain(|request| request.path.ends_with("/pods"));
    let lists = Vec::from_iter(
        lists
            .iter()
            .map(|one| (one.path.rsplit('/').nth(1).unwrap(), &*one.query)),
    );
    assert_eq!(
        lists,
        [
            ("kube-system", "limit=250"),
            ("storage", "limit=250&labelSelector=app%3Dcsi")
        ]
    );

    says(&owner.token, "absent", 1, "was not found");
    says(
        "token-wrong:secret",
        CLUSTER,
        1,
        "Rancher rejected the token",
    );
    for hold in [Hold::WorkloadAccess, Hold::Tunnel] {
        rig.hold(CLUSTER, hold);
        says(&owner.token, CLUSTER, 1, "workloads cannot be read");
        rig.release(CLUSTER, hold);
    }

    inside.crash(
        "etcd",
        "token=hunter2\nError: unknown flag: --port\n",
        |_| true,
    );
    inside.wait_for_ready_pods("etcd", 0);
    rig.set_health(CLUSTER, &server, Health::FailingEtcd);
    rig.settle(CLUSTER);
    says(
        &rig.admin().token,
        CLUSTER,
        3,
        "Error: unknown flag: --port",
    );
    status(&rig.admin().token, CLUSTER).never_says("hunter2");

    rig.set_health(CLUSTER, &server, Health::Healthy);
    rig.set_agent(CLUSTER, false);
    rig.settle(CLUSTER);
    let check = subcommand(&rig, &rig.admin().token, &["check"]).wait();
    check
        .succeeds()
        .says("fleet-default/demo is stuck")
        .never_says("Nothing needs attention");
}

#[test]
fn a_timeout_and_an_interrupt_give_the_diagnosis_and_the_progress_has_counts() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.write(HCL).apply().succeeds();
    let mut workers = rig.join_nodes(CLUSTER, 1, 5).split_off(1);
    workers.sort();
    rig.set_health(CLUSTER, &workers[2], Health::FailingInstall);
    let log = terraform.path().join("progress.log");
    terraform.env("RKE2_PROGRESS", log.to_str().unwrap());

    let apply = terraform.var("pods", 120).spawn_apply();
    eventually("the third worker fails", || {
        let progress = fs::read_to_string(&log).unwrap_or_default();
        progress
            .lines()
            .any(|line| line.contains("workers 2 of 5") && line.contains("error applying plan"))
    });
    let interrupted = apply.interrupt();
    let timed_out = terraform.var("timeout", "1s").apply();
    let status = subcommand(&rig, &rig.admin().token, &["status", CLUSTER]).wait();
    for run in [interrupted, timed_out, status] {
        run.fails()
            .says("Cluster fleet-default/demo is stuck, with workers 2 of 5 done.")
            .says(&format!(
                "[install_failed] The install failed on node {}",
                workers[2]
            ))
            .says("2 queued worker");
    }
}
