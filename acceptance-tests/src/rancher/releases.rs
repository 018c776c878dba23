//! The lists of Kubernetes releases.

use serde_json::{Value, json};

use super::http::Reply;
use super::json::Json;
use crate::harness::shared;

pub(super) fn rke2() -> Vec<Value> {
    let Some(file) = shared::releases() else {
        let versions = [
            "1.27.5", "1.27.16", "1.28.8", "1.28.9", "1.28.14", "1.29.3", "1.29.9", "1.30.1",
            "1.30.5", "1.31.1",
        ];
        return versions.map(invented).into();
    };
    let list: Value = serde_json::from_slice(&std::fs::read(file).expect("read the release list"))
        .expect("parse the release list");
    list["data"].items().to_vec()
}

fn invented(version: &str) -> Value {
    let typed = |groups: &[(&str, &str)]| -> Value {
        let names = groups
            .iter()
            .flat_map(|(kind, names)| names.split_whitespace().map(move |name| (name, kind)));
        names
            .map(|(name, kind)| (name, json!({"type": kind})))
            .collect()
    };
    let version = format!("v{version}+rke2r1");
    json!({
        "id": version, "type": "release", "version": version,
        "featureVersions": {"encryption-key-rotation": "2.0.0"},
        "serverArgs": typed(&[
            ("string", "cluster-cidr cluster-dns cluster-domain service-cidr service-node-port-range"),
            ("array", "cni disable tls-san etcd-arg kube-apiserver-arg kube-controller-manager-arg kube-scheduler-arg"),
            ("boolean", "disable-kube-proxy etcd-expose-metrics"),
            ("bool", "disable-cloud-controller"),
        ]),
        "agentArgs": typed(&[
            ("enum", "cloud-provider-name profile"),
            ("array", "kubelet-arg kube-proxy-arg kube-apiserver-extra-mount kube-controller-manager-extra-mount"),
            ("boolean", "protect-kernel-defaults"),
            ("bool", "debug selinux"),
        ]),
    })
}

/// K3s releases of the same Kubernetes versions, with the arguments that the two share.
pub(super) fn as_k3s(rke2: &[Value]) -> Vec<Value> {
    let convert = |release: &Value| {
        let version = release["version"].text().replace("+rke2r", "+k3s");
        let mut server = release["serverArgs"].clone();
        server.take_field("cni");
        server["flannel-backend"] = json!({"type": "enum"});
        server["disable-network-policy"] = json!({"type": "boolean"});
        json!({
            "id": version, "type": "release", "version": version, "serverArgs": server,
            "agentArgs": release["agentArgs"], "featureVersions": release["featureVersions"],
        })
    };
    rke2.iter().map(convert).collect()
}

pub(super) fn collection(releases: &[Value]) -> Reply {
    Reply::object(
        200,
        &json!({"type": "collection", "resourceType": "releases", "data": releases}),
    )
}
