//! As much of the AWS cloud controller as gives a Service its balancer. It follows
//! `ensureLoadBalancerv2` in kubernetes/cloud-provider-aws, which reads the scheme and the subnets
//! only as it creates one.

use serde_json::{Value, json};

use crate::aws::{Aws, element};
use crate::rancher::json::Json;
use crate::rancher::kind::Kind;
use crate::stage::Stage;

pub fn reconcile(stage: &Stage, aws: &Aws, cluster: &str) {
    let cluster = stage.find(Kind::Cluster, cluster).unwrap_or_default();
    if cluster["status"]["ready"] != true {
        return;
    }
    let id = cluster["status"]["clusterName"].text();
    let services = format!("/k8s/clusters/{id}/api/v1/namespaces/kube-system/services");
    for service in stage.request("GET", &services, Value::Null).json()["items"].items() {
        let has_one = !service["status"]["loadBalancer"]["ingress"].is_null();
        if service["spec"]["type"] != "LoadBalancer" || has_one {
            continue;
        }
        let annotations = &service["metadata"]["annotations"];
        let setting = |name| {
            annotations[format!("service.beta.kubernetes.io/aws-load-balancer-{name}")].text()
        };
        let name = format!(
            "a{:.31}",
            service["metadata"]["uid"].text().replace('-', "")
        );
        let scheme = match setting("internal") {
            "" | "false" => "internet-facing",
            _ => "internal",
        };
        let parameters = [
            ("Name", name.as_str()),
            ("Type", "network"),
            ("Scheme", scheme),
            ("Subnets.member.1", setting("subnets")),
        ];
        let created = aws.call("elasticloadbalancing", "CreateLoadBalancer", &parameters);
        let mut service = service.clone();
        service["status"]["loadBalancer"]["ingress"] =
            json!([{"hostname": element(&created, "DNSName")}]);
        let status = format!("{services}/{}/status", service.name());
        stage.request("PUT", &status, service);
    }
}
