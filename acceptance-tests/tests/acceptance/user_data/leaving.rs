//! A node drains itself, against a real kube-apiserver that gives its kubelet no more rights than
//! RKE2 does.

use acceptance_tests::{Aws, AwsCall, AwsFault, Pod, Workload};

use super::*;

const GROUP: &str = "edge workers+1";
const HOOK: &str = "drain/all";
const COMPLETE: &str = "CompleteLifecycleAction";
const LIFECYCLE: &str = "autoscaling/target-lifecycle-state";
const SPOT: &str = "spot/instance-action";
const DRAINED: &str = "nothing is left to drain";
const UNDRAINED: &str = "not drained yet";
const DATA: &str = "var/lib/rancher/rke2";

struct Fixture {
    aws: Aws,
    inside: Workload,
    script: String,
    /// A worker that stays.
    other: String,
    rig: Rig,
}

/// They share the servers, which take seconds to start.
#[test]
fn a_node_drains_itself_with_its_kubelets_identity() {
    let aws = Aws::start();
    aws.create_group(GROUP, 4, Aws::IMAGES[0], "");
    aws.intercept(end_hook);
    let rig = rig_with_cluster();
    let fixture = Fixture {
        aws,
        other: rig.join_nodes(CLUSTER, 1, 1).remove(1),
        inside: rig.attach_workload(CLUSTER),
        script: worker_script(&node_command(&rig), json!({"lifecycle_hook": HOOK})),
        rig,
    };
    let instances = fixture.aws.instances();
    at_a_scale_in_budgets_hold_the_hook(&fixture, &instances[0].id);
    only_a_spot_termination_drains(&fixture, &instances[1].id);
    only_a_host_that_is_seen_to_be_no_node_ends_the_hook_at_once(&fixture, &instances[2].id);
    a_launch_waits_for_the_node_and_a_drain_for_load_balancers(&fixture, &instances[3].id);
}

fn a_launch_waits_for_the_node_and_a_drain_for_load_balancers(fixture: &Fixture, node: &str) {
    let options =
        json!({"launch_hook": "ready", "deregistration_delay": "1h", "signer": "openssl"});
    let instance = Instance::launch_in(&fixture.aws, node);
    let script = worker_script(&node_command(&fixture.rig), options);
    fixture.aws.intercept(|call| {
        let held = format!("<AutoScalingGroupName>{GROUP}</A><LifecycleState>Pending:Wait</L>");
        end_hook(call).or(Some(AwsFault::Body(held)))
    });
    let seen = fixture.aws.calls().len();
    let completions = || {
        let calls = fixture.aws.calls().split_off(seen);
        let calls = calls.into_iter().filter(|call| call.action == COMPLETE);
        Vec::from_iter(calls.map(|call| {
            assert_eq!(call.parameters["AutoScalingGroupName"], GROUP);
            call.parameters["LifecycleHookName"].clone()
        }))
    };
    instance.boot(&script).succeeds();
    fixture.rig.settle(CLUSTER);
    instance.metadata.set(LIFECYCLE, "InService");
    let _unit = instance.start_unit(LEAVING).unwrap();
    wait_for_polls(&instance);
    assert_eq!(completions(), [""; 0]);
    fixture.inside.install_kubelet(node, &instance.path(DATA));
    eventually("the launch is completed", || completions() == ["ready"]);
    for state in ["Standby", "InService"] {
        instance.metadata.set(LIFECYCLE, state);
        wait_for_polls(&instance);
    }
    assert_eq!(completions(), ["ready", "ready"]);

    fixture.inside.add_pod(&Pod::new("serving").on(node));
    instance.metadata.set(LIFECYCLE, "Terminated");
    let label = "node.kubernetes.io/exclude-from-external-load-balancers";
    eventually("it leaves", || {
        fixture.node(node)["metadata"]["labels"][label] == "true"
    });
    wait_for_polls(&instance);
    assert_eq!(fixture.apps_on(node), ["serving"]);
    instance.metadata.set(SPOT, r#"{"action": "terminate"}"#);
    eventually("a spot notice ends the wait", || {
        fixture.apps_on(node).is_empty()
    });
}

fn at_a_scale_in_budgets_hold_the_hook(fixture: &Fixture, node: &str) {
    let Fixture { inside, other, .. } = fixture;
    let instance = fixture.join(node);
    inside.install_kubelet(node, &instance.path(DATA));
    let kubectl = |arguments: &[&str]| {
        let mut kubectl =
            instance.command(&format!("{}/bin/kubectl", instance.path(DATA).display()));
        kubectl.env(
            "KUBECONFIG",
            instance.path(DATA).join("agent/kubelet.kubeconfig"),
        );
        Running::spawn(kubectl.args(arguments)).wait()
    };
    kubectl(&["get", "daemonsets"]).fails().says("forbidden");
    kubectl(&["taint", "node", node, "a:NoSchedule"])
        .fails()
        .says("not allowed to modify taints");

    let mut owner = fixture.node(node);
    (owner["apiVersion"], owner["kind"]) = (json!("v1"), json!("Node"));
    for pod in [
        Pod::new("shop/plain").empty_dir(),
        Pod::new("slow"),
        Pod::new("guarded").suffixed("a"),
        Pod::new("done").phase("Succeeded"),
        Pod::new("static").mirror().owned_by(&owner),
    ] {
        inside.add_pod(&pod.on(node));
    }
    inside.add_pod(&Pod::new("bystander").on(other));
    inside.add_daemon_set(&Pod::new("daemon"), &[node]);
    // Each of its pods comes back to the node, cordoned or not.
    inside.add_deployment(&Pod::new("pinned").on(node), 1);
    inside.add_budget("guarded", "guarded", json!({"minAvailable": 1}));
    let hold = |finalizers: Value| {
        let patch = json!({"metadata": {"finalizers": finalizers}});
        inside.patch("/api/v1/namespaces/default/pods/slow", patch);
    };
    hold(json!(["rig.test/stopping"]));
    inside.settle();

    instance.metadata.set(LIFECYCLE, "InService");
    let leaving = instance.start_unit(LEAVING).unwrap();
    instance.metadata.fail_next(3);
    wait_for_polls(&instance);
    assert!(!fixture.is_cordoned(node));

    instance.metadata.set(LIFECYCLE, "Terminated");
    hear_twice(&leaving, "could not evict default/guarded-a");
    assert!(leaving.printed().contains("disruption budget"));
    assert!(fixture.is_cordoned(node) && !fixture.is_cordoned(other));
    let label = "node.kubernetes.io/exclude-from-external-load-balancers";
    assert_eq!(fixture.node(node)["metadata"]["labels"][label], "true");
    eventually("the unguarded pods are evicted", || {
        fixture.apps_on(node) == ["daemon", "done", "guarded", "pinned", "slow", "static"]
    });

    inside.add_pod(&Pod::new("guarded").suffixed("b").on(other));
    eventually("the guarded pod is evicted", || {
        !fixture.apps_on(node).contains(&"guarded".to_owned())
    });
    hear_twice(&leaving, UNDRAINED);
    assert!(fixture.completed().is_empty());

    hold(Value::Null);
    hear_twice(&leaving, DRAINED);
    leaving.kill().never_says("forbidden");
    assert_eq!(fixture.completed(), [node]);
    assert_eq!(
        fixture.apps_on(node),
        ["daemon", "done", "pinned", "static"]
    );
    assert_eq!(fixture.apps_on(other), ["bystander", "guarded"]);
}

fn only_a_spot_termination_drains(fixture: &Fixture, node: &str) {
    let instance = fixture.join(node);
    instance.use_bash();
    let settings = "etc/rancher/rke2/config.yaml.d/50-rancher.yaml";
    instance.write(settings, "{\n  \"data-dir\": \"/data/rke2\"\n}");
    (fixture.inside).install_kubelet(node, &instance.path("data/rke2"));
    fixture.inside.add_pod(&Pod::new("batch").on(node));
    let notify = |action| {
        let notice = format!(r#"{{"action": "{action}", "time": "2030-01-01T08:22:00Z"}}"#);
        instance.metadata.set(SPOT, &notice);
    };

    notify("stop");
    let leaving = instance.start_unit(LEAVING).unwrap();
    wait_for_polls(&instance);
    assert!(!fixture.is_cordoned(node));

    notify("terminate");
    hear_twice(&leaving, DRAINED);
    assert!(fixture.is_cordoned(node) && fixture.apps_on(node).is_empty());
    assert!(!fixture.completed().contains(&node.to_owned()));

    instance.metadata.set(LIFECYCLE, "Terminated");
    eventually("the hook is completed", || {
        fixture.completed().contains(&node.to_owned())
    });
}

fn only_a_host_that_is_seen_to_be_no_node_ends_the_hook_at_once(fixture: &Fixture, id: &str) {
    let instance = fixture.join(id);
    instance.metadata.set(LIFECYCLE, "Terminated");
    let leave = || instance.start_unit(LEAVING).unwrap();
    let completions = || fixture.completed().iter().filter(|it| *it == id).count();

    // RKE2 has not started yet, and AWS fails once.
    let mut faults = vec![AwsFault::Error(400, "Throttling")];
    fixture
        .aws
        .intercept(move |call| faults.pop().or(end_hook(call)));
    let leaving = leave();
    eventually("the hook is completed", || completions() == 1);
    assert!(leaving.printed().contains("answered 400 Throttling"));
    fixture.inside.install_kubelet(id, &instance.path(DATA));
    eventually("the late node is cordoned", || fixture.is_cordoned(id));
    drop(leaving);

    // A node that cannot be seen may still have pods.
    let file = format!("{DATA}/agent/kubelet.kubeconfig");
    let kubeconfig = instance.read(&file);
    let mut expired: Value = serde_json::from_str(&kubeconfig).unwrap();
    expired["users"][0]["user"] = json!({"token": "expired"});
    instance.write(&file, &expired.to_string());
    let leaving = leave();
    hear_twice(&leaving, UNDRAINED);
    assert_eq!(completions(), 1);

    // As after a roll, which removes the node before it terminates the instance.
    fixture.inside.delete(&format!("/api/v1/nodes/{id}"));
    instance.write(&file, &kubeconfig);
    eventually("the hook is completed", || completions() == 2);
}

/// Moto has no hooks.
fn end_hook(call: &AwsCall) -> Option<AwsFault> {
    (call.action == COMPLETE).then(|| AwsFault::Body(String::new()))
}

/// The second time is from a pass that began after this call.
#[track_caller]
fn hear_twice(unit: &Running, text: &str) {
    let times = || unit.printed().matches(text).count();
    let heard = times();
    eventually(&format!("the unit says {text:?}"), || times() >= heard + 2);
}

/// Blocks until the unit has looked at the metadata as it is now, and has looked again.
fn wait_for_polls(instance: &Instance) {
    let polls = || {
        let requests = instance.metadata.requests();
        requests.iter().filter(|it| it.ends_with(SPOT)).count()
    };
    let seen = polls();
    eventually("the unit polls", || polls() >= seen + 3);
}

impl Fixture {
    fn join(&self, id: &str) -> Instance {
        let instance = Instance::launch_in(&self.aws, id);
        instance.boot(&self.script).succeeds();
        self.rig.settle(CLUSTER);
        let path = format!("/api/v1/nodes/{id}");
        eventually("the node exists", || self.inside.find(&path).is_some());
        instance
    }

    fn node(&self, name: &str) -> Value {
        self.inside.get(&format!("/api/v1/nodes/{name}"))
    }

    fn is_cordoned(&self, node: &str) -> bool {
        self.node(node)["spec"]["unschedulable"] == true
    }

    fn apps_on(&self, node: &str) -> Vec<String> {
        // The jobs of RKE2's charts have no such label.
        let path = format!("/api/v1/pods?labelSelector=app&fieldSelector=spec.nodeName%3D{node}");
        let app = |pod: &Value| {
            pod["metadata"]["labels"]["app"]
                .as_str()
                .unwrap()
                .to_owned()
        };
        let mut apps = Vec::from_iter(self.inside.list(&path).iter().map(app));
        apps.sort();
        apps
    }

    /// The instances that have completed the hook.
    fn completed(&self) -> Vec<String> {
        let mut calls = self.aws.calls();
        calls.retain(|call| call.action == COMPLETE);
        for call in &calls {
            assert_eq!(call.parameters["AutoScalingGroupName"], GROUP);
            assert_eq!(call.parameters["LifecycleHookName"], HOOK);
            assert_eq!(call.parameters["LifecycleActionResult"], "CONTINUE");
        }
        calls.iter().map(|call| call.instances().concat()).collect()
    }
}
