//! The table of behaviours, held against the server: those rows that show without nodes.

use acceptance_tests::{Behaviour, Kind, Stage, condition, scenarios};
use serde_json::{Value, json};

scenarios![the_server_has_the_behaviours_of_its_version];

const LOCAL: &str = "/k8s/clusters/local";

fn the_server_has_the_behaviours_of_its_version(stage: &Stage) {
    let (name, [_, release]) = (stage.name("table"), stage.patch_releases());
    let config = stage.name("nc");
    let check = |behaviour: Behaviour, seen: bool| {
        assert_eq!(stage.profile().has(behaviour), seen, "{behaviour:?}");
    };
    stage.create(
        Kind::MachineConfig("Amazonec2Config"),
        json!({"metadata": {"name": config}}),
    );
    let pool = json!({
        "name": "empty", "quantity": 0, "workerRole": true,
        "machineConfigRef": {"kind": "Amazonec2Config", "name": config},
        "autoscalingMinSize": 0, "autoscalingMaxSize": 1, "userdata": {},
    });
    let spec = json!({
        "kubernetesVersion": release,
        "clusterAgentDeploymentCustomization": {"schedulingCustomization": {}},
        "webhookDeploymentCustomization": {},
        "rkeConfig": {
            "dataDirectories": {"k8sDistro": "/opt/rke2"},
            "etcd": {"s3": {"retention": 1}},
            "machinePools": [pool],
        },
    });
    let created = stage.create(
        Kind::Cluster,
        json!({"metadata": {"name": name}, "spec": spec}),
    );
    for (behaviour, pointer) in [
        (
            Behaviour::AgentCustomization,
            "/clusterAgentDeploymentCustomization",
        ),
        (
            Behaviour::AgentScheduling,
            "/clusterAgentDeploymentCustomization/schedulingCustomization",
        ),
        (
            Behaviour::WebhookCustomization,
            "/webhookDeploymentCustomization",
        ),
        (Behaviour::DataDirectories, "/rkeConfig/dataDirectories"),
        (Behaviour::S3Retention, "/rkeConfig/etcd/s3/retention"),
        (
            Behaviour::PoolAutoscaling,
            "/rkeConfig/machinePools/0/autoscalingMaxSize",
        ),
        (
            Behaviour::PoolUserdata,
            "/rkeConfig/machinePools/0/userdata",
        ),
    ] {
        check(behaviour, created["spec"].pointer(pointer).is_some());
    }

    stage.node_command(&name);
    stage.settle(&name);
    let cluster = stage.cluster(&name);
    let finalizers = cluster["metadata"]["finalizers"]
        .as_array()
        .expect("finalizers");
    let cleanup = json!("auth.cattle.io/capi-resources-cleanup");
    check(Behaviour::CleanupFinalizer, finalizers.contains(&cleanup));
    let annotations = &cluster["metadata"]["annotations"];
    let display_name = &annotations["provisioning.cattle.io/management-cluster-display-name"];
    check(Behaviour::DisplayName, *display_name == name);
    check(
        Behaviour::ReadyFollowsRollout,
        condition(&cluster, "Connected").is_null(),
    );
    let deployments = stage.belonging_to(&name, Kind::MachineDeployment);
    check(Behaviour::KeepsEmptyPools, !deployments.is_empty());

    let get = |path: &str| stage.request("GET", path, Value::Null);
    let machines = get(&format!("{LOCAL}/apis/cluster.x-k8s.io/v1beta2/machines"));
    check(Behaviour::ClusterApiV1Beta2, machines.status == 200);
    let steve = "/v1/provisioning.cattle.io.clusters/fleet-default";
    let unselected = get(&format!("{steve}?labelSelector=nobody%3Dhas-this"));
    check(Behaviour::SqlCache, unselected.body.contains(&name));
    let label = json!({"metadata": {"labels": {"patched": "yes"}}});
    let merged = stage.request("PATCH", &format!("{steve}/{name}"), label);
    check(Behaviour::SteveMergePatch, merged.status == 200);

    let negative =
        json!([{"op": "add", "path": "/spec/rkeConfig/machinePools/0/quantity", "value": -1}]);
    let path =
        format!("{LOCAL}/apis/provisioning.cattle.io/v1/namespaces/fleet-default/clusters/{name}");
    let tried = stage.request("PATCH", &format!("{path}?dryRun=All"), negative);
    check(Behaviour::StaticCrds, tried.status == 422);
}
