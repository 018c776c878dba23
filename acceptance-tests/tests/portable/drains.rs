//! What a drain does to a pod, under the provider's defaults.

use acceptance_tests::{Kind, Role, Stage, scenarios};
use serde_json::{Value, json};

scenarios![a_drain_gives_a_pod_its_own_grace_period];

const CLUSTER: &str = r#"
variable "name" {}
variable "release" {}
variable "max_pods" { default = 110 }

resource "rke2_cluster_v2" "this" {
  name                 = var.name
  kubernetes_version   = var.release
  generate_kube_config = false

  rke_config {
    machine_global_config = "kubelet-arg: [max-pods=${var.max_pods}]"

    upgrade_strategy {
      worker_drain_options {
        force = true
      }
    }
  }
}"#;

fn a_drain_gives_a_pod_its_own_grace_period(stage: &Stage) {
    stage.needs_nodes(2);
    let (name, [_, release]) = (stage.name("drained"), stage.patch_releases());
    let terraform = stage.terraform();
    terraform.write(CLUSTER).var("name", name.as_str());
    stage.attach_workload(&name);
    terraform.var("release", release).apply().succeeds();
    let pointer = "/spec/rkeConfig/upgradeStrategy/workerDrainOptions/gracePeriod";
    assert_eq!(stage.cluster(&name).pointer(pointer), Some(&json!(-1)));

    // As upstream leaves it.
    let zero = json!({"upgradeStrategy": {"workerDrainOptions": {"gracePeriod": 0}}});
    let zero = json!({"spec": {"rkeConfig": zero}});
    stage.patch(Kind::Cluster, &name, zero);
    stage.start_nodes(&name, &[("s1", &Role::ALL), ("w1", &[Role::Worker])]);
    terraform.assert_empty_plan();

    let pods = stage.inside(&name, "/api/v1/namespaces/default/pods");
    let spec = json!({
        "nodeName": "w1", "terminationGracePeriodSeconds": 300,
        "containers": [{"name": "pause", "image": "registry.k8s.io/pause:3.10"}],
    });
    let created = stage.request(
        "POST",
        &pods,
        json!({"metadata": {"name": "slow"}, "spec": spec}),
    );
    assert_eq!(created.status, 201, "{}", created.body);
    stage.eventually("the pod runs", || {
        let pod = stage.request("GET", &format!("{pods}/slow"), Value::Null);
        pod.json()["status"]["phase"] == "Running"
    });
    let run = terraform.var("max_pods", 150).apply();
    run.succeeds().says("grace_period = 0 -> -1");
    terraform.assert_empty_plan();

    // The pod is gone by now, so only its history tells how long it was given.
    let since = created.json()["metadata"]["resourceVersion"].clone();
    let since = since.as_str().unwrap();
    let watch = format!("{pods}?watch=true&timeoutSeconds=1&resourceVersion={since}");
    let history = stage.request("GET", &watch, Value::Null).body;
    let mut events = serde_json::Deserializer::from_str(&history).into_iter::<Value>();
    let given = events.find_map(|event| {
        event.unwrap()["object"]["metadata"]["deletionGracePeriodSeconds"].as_i64()
    });
    assert_eq!(given, Some(300), "{history}");
}
