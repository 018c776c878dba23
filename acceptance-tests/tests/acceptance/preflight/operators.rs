//! Budgets that an operator loosens by itself pass, and the rollout waits for them.

use super::*;

fn custom(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "uid": name}})
}

/// A budget of one pod, which needs that pod.
fn guard(inside: &Workload, app: &str, owner: Option<&Value>) {
    inside.add_budget(app, app, json!({"minAvailable": 1}));
    if let Some(owner) = owner {
        let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": "db", "uid": "db"});
        let path = format!("/apis/policy/v1/namespaces/default/poddisruptionbudgets/{app}");
        inside.patch(&path, json!({"metadata": {"ownerReferences": [reference]}}));
    }
    inside.wait_for_budget(app, json!({"currentHealthy": 1, "disruptionsAllowed": 0}));
}

#[test]
fn a_replicated_database_and_longhorn_pass_and_a_single_instance_and_a_vm_do_not() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    let [server, first, second] = create(&rig, &terraform);
    let inside = rig.attach_workload(CLUSTER);
    let manager = custom("longhorn.io/v1beta2", "InstanceManager", "manager");
    inside.add_pod(&Pod::new("manager").on(&first).owned_by(&manager));
    guard(&inside, "manager", None);
    let database = custom("postgresql.cnpg.io/v1", "Cluster", "db");
    inside.add_pod(&Pod::new("primary").on(&second).owned_by(&database));
    guard(&inside, "primary", Some(&database));
    let plan = terraform.var("settings", "kubelet-arg: [v=2]").plan();
    plan.fails_with(STUCK).fails_with("default/primary");
    assert!(!plan.errors().concat().contains("manager"));

    inside.add_pod(&Pod::new("replica").on(&server).owned_by(&database));
    let machine = custom("kubevirt.io/v1", "VirtualMachineInstance", "vm");
    let launcher = Pod::new("launcher")
        .on(&first)
        .never_restarting()
        .empty_dir();
    inside.add_pod(&launcher.owned_by(&machine));
    inside.settle();
    terraform
        .plan()
        .fails_with(STUCK)
        .fails_with("default/launcher");
    inside.delete("/api/v1/namespaces/default/pods/launcher");

    // As the operators do, lift each budget once its node is cordoned.
    let apply = terraform.spawn_apply();
    let mut guarded = vec![("manager", first), ("primary", second)];
    acceptance_tests::eventually("both nodes have been cordoned", || {
        let is_cordoned = |(_, node): &mut (&str, String)| {
            inside.get(&format!("/api/v1/nodes/{node}"))["spec"]["unschedulable"] == true
        };
        (guarded.extract_if(.., is_cordoned)).for_each(|(app, _)| inside.delete_budget(app));
        guarded.is_empty()
    });
    apply
        .wait()
        .succeeds()
        .warns("until its operator loosens it");
    assert!(rig.is_rolled_out(CLUSTER));
}
