//! `rke2_cluster_sync`: ready means ready, and a timeout says what is missing.

use std::time::{Duration, Instant};

use acceptance_tests::{Fault, Health, Hold, Kind, On, Reply, Rig, Role};
use serde_json::json;

use crate::nodes::{CLUSTER, owned_cluster};

const SYNC: &str = "rke2_cluster_sync.this";

fn sync(cluster_id: &str, arguments: &str) -> String {
    format!(
        "resource \"rke2_cluster_sync\" \"this\" {{\ncluster_id = {cluster_id:?}\n{arguments}\n}}\n"
    )
}

#[test]
fn it_waits_for_each_role_and_again_once_the_cluster_breaks() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.login(&owned_cluster(&rig).token);
    let [_, worker] = rig.join_nodes(CLUSTER, 1, 1).try_into().unwrap();
    let arguments = "min_worker_nodes = 2\ntimeouts {\ncreate = var.limit\nupdate = var.limit\n}";
    terraform
        .write_file("limit.tf", "variable \"limit\" {}")
        .write(sync("fleet-default/demo", arguments));

    terraform
        .var("limit", "1s")
        .apply()
        .fails_with("1 of 2 worker nodes are ready");
    assert!(terraform.resource(SYNC).is_null() && rig.kubeconfig_tokens().is_empty());

    let mark = rig.mark();
    let waiting = terraform.var("limit", "5m").spawn_apply();
    rig.wait_for_request(mark, &On::get("/rkecontrolplanes"));
    rig.join_node(CLUSTER, &[Role::Worker]);
    waiting.wait().succeeds().has_no_warnings();
    let (state, id) = (terraform.resource(SYNC), rig.management_id(CLUSTER));
    let [token] = rig.kubeconfig_tokens().try_into().unwrap();
    assert_eq!(
        (&state["id"], state["nodes"].as_array().unwrap().len()),
        (&json!(id), 3)
    );
    assert!(state["kube_config"].as_str().unwrap().contains(&token));

    let mark = rig.mark();
    terraform.write(sync(&id, arguments)).assert_empty_plan();
    rig.set_health(CLUSTER, &worker, Health::Dead);
    terraform
        .var("limit", "1s")
        .apply()
        .fails_with(&format!(
            "not ready: {worker} (Node.AllConditions: Kubelet stopped"
        ))
        .says("false -> true");
    rig.assert_no_writes_since(mark);

    rig.set_down(CLUSTER, true);
    terraform.destroy().succeeds();
    assert_eq!(rig.kubeconfig_tokens(), [""; 0]);
}

#[test]
fn an_update_is_short_says_why_and_lists_the_nodes_that_it_waited_for() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.login(&owned_cluster(&rig).token);
    let [server, _] = rig.join_nodes(CLUSTER, 1, 1).try_into().unwrap();
    terraform.write(sync(CLUSTER, "")).apply().succeeds();

    rig.set_health(CLUSTER, &server, Health::Dead);
    let plan = terraform.plan();
    plan.says("not_ready_reason")
        .says(&format!("{server} (Remote connection probe failed)"))
        .never_says("hostname");
    terraform
        .write(sync(CLUSTER, "synced = false"))
        .assert_empty_plan();
    rig.set_health(CLUSTER, &server, Health::Healthy);
    plan.apply().succeeds();
    assert!(terraform.resource(SYNC)["not_ready_reason"].is_null());

    let plan = terraform
        .write(sync(CLUSTER, "min_worker_nodes = 2"))
        .plan();
    rig.join_node(CLUSTER, &[Role::Worker]);
    plan.apply().succeeds();
    assert_eq!(
        terraform.resource(SYNC)["nodes"].as_array().unwrap().len(),
        3
    );
}

#[test]
fn its_token_can_be_switched_off_even_while_the_cluster_is_down() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.login(&owned_cluster(&rig).token);
    let [_, worker] = rig.join_nodes(CLUSTER, 1, 1).try_into().unwrap();
    let off = sync(
        CLUSTER,
        "generate_kube_config = false\ntimeouts { update = \"1s\" }",
    );
    let assert_no_token = || {
        assert!(terraform.resource(SYNC)["kube_config"].is_null());
        assert_eq!(rig.kubeconfig_tokens(), [""; 0]);
    };
    terraform.write(&off).apply().succeeds();
    terraform.assert_empty_plan();
    assert_no_token();

    terraform.write(sync(CLUSTER, "")).apply().succeeds();
    let [token] = rig.kubeconfig_tokens().try_into().unwrap();
    let state = terraform.resource(SYNC);
    assert!(state["kube_config"].as_str().unwrap().contains(&token));

    rig.set_health(CLUSTER, &worker, Health::Dead);
    terraform.write(&off).apply().fails_with("not ready");
    terraform.plan().succeeds().has_no_warnings();
    assert_no_token();
}

#[test]
fn a_stale_ready_is_not_believed_and_a_break_restarts_the_confirmation() {
    let rig = Rig::new();
    let tofu = rig.tofu();
    tofu.login(&owned_cluster(&rig).token);
    rig.join_nodes(CLUSTER, 1, 1);
    rig.hold(CLUSTER, Hold::Planner);
    rig.patch(
        Kind::Cluster,
        CLUSTER,
        json!({"spec": {"rkeConfig": {"machineGlobalConfig": {"debug": true}}}}),
    );
    tofu.write(sync(CLUSTER, "timeouts { create = \"1s\" }"))
        .apply()
        .fails_with("rke_config.machine_global_config");
    rig.release(CLUSTER, Hold::Planner);

    // The catalog is ready at the first two looks, and then for a moment is not.
    let downloading = json!({"data": [{"metadata": {"name": "rancher-charts"}}]});
    let catalogs = On::get("clusterrepos").after(2).once();
    let blip = rig.inject(
        catalogs.clone(),
        Fault::Reply(Reply::object(200, &downloading)),
    );
    let (sender, broke_at) = std::sync::mpsc::channel();
    rig.before(catalogs, move |_| sender.send(Instant::now()).unwrap());
    tofu.write(sync(CLUSTER, "state_confirm = 2\nwait_catalogs = true"))
        .apply()
        .succeeds();
    assert_eq!(blip.hits(), 1);
    assert!(broke_at.recv().unwrap().elapsed() >= Duration::from_secs(5));

    let [deleted_token] = rig.kubeconfig_tokens().try_into().unwrap();
    rig.delete_token(&deleted_token);
    tofu.apply().succeeds().warns("is due for renewal");
    assert_eq!(rig.kubeconfig_tokens().len(), 1);

    rig.delete(Kind::Cluster, CLUSTER);
    rig.settle(CLUSTER);
    tofu.plan().succeeds().says("will be created");
    assert_eq!(rig.kubeconfig_tokens(), [""; 0]);
}

#[test]
fn it_says_why_no_node_can_join_and_counts_nodes_whose_machines_are_hidden() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.login(&owned_cluster(&rig).token);
    let with_limit = |limit| {
        sync(
            CLUSTER,
            &format!("min_worker_nodes = 2\ntimeouts {{ create = {limit:?} }}"),
        )
    };
    rig.set_setting("cacerts", "");
    terraform
        .write(with_limit("1s"))
        .apply()
        .warns("No new node can join")
        .fails_with("agent-tls-mode is strict and cacerts is empty");

    rig.set_setting("agent-tls-mode", "system-store");
    rig.hold(CLUSTER, Hold::MachineAccess);
    rig.join_nodes(CLUSTER, 1, 1);
    terraform
        .apply()
        .has_no_warnings()
        .fails_with("1 of 2 worker nodes are ready");
    rig.join_node(CLUSTER, &[Role::Worker]);
    terraform.write(with_limit("1m")).apply().succeeds();
}

#[test]
fn upstreams_state_moves_with_the_same_outputs_and_no_writes() {
    let rig = Rig::new();
    rig.create_cluster(CLUSTER, "v1.31.1+rke2r1");
    rig.join_nodes(CLUSTER, 1, 1);
    let (terraform, hcl) = (rig.terraform(), sync(&rig.management_id(CLUSTER), ""));
    terraform
        .write(hcl.replace("rke2_", "rancher2_"))
        .apply()
        .succeeds();
    let before = terraform.resource("rancher2_cluster_sync.this");

    let mark = rig.mark();
    let moved = "moved {\nfrom = rancher2_cluster_sync.this\nto = rke2_cluster_sync.this\n}";
    terraform.write(sync("fleet-default/demo", "") + moved);
    terraform
        .apply()
        .succeeds()
        .says("0 added, 0 changed, 0 destroyed");
    rig.assert_no_writes_since(mark);
    let after = terraform.resource(SYNC);
    for (name, value) in before.as_object().unwrap() {
        assert_eq!(&after[name], value, "{name}");
    }
}
