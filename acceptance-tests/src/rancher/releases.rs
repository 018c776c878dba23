//! The lists of Kubernetes releases.
//!
//! Follows `pkg/channelserver/channelserver.go`, and `channels-rke2.yaml` in
//! rancher/kontainer-driver-metadata.

use serde_json::{Value, json};

use super::http::Reply;
use super::json::Json;
use crate::harness::shared;

const VERSIONS: &str = "1.27.5 1.27.16 1.28.8 1.28.9 1.28.14 1.29.3 1.29.9 1.30.1 1.30.5 1.31.1";
/// These borrow the arguments of the newest release before them.
const LATER_VERSIONS: &str = "1.32.5 1.32.9 1.33.1 1.33.5 1.34.1 1.34.3";

/// Rancher's own list where it is at hand, and ours otherwise.
pub(super) fn rke2() -> Vec<Value> {
    let mut releases = shared::releases().unwrap_or_else(|| copies(&own_release(), VERSIONS));
    let newest = releases.last().expect("a release");
    releases.extend(copies(newest, LATER_VERSIONS));
    releases
}

fn copies(model: &Value, versions: &str) -> Vec<Value> {
    let copy = |version| {
        let mut release = model.clone();
        release["id"] = format!("v{version}+rke2r1").into();
        release["version"] = release["id"].clone();
        release
    };
    versions.split(' ').map(copy).collect()
}

/// A release without its version, with the settings that the tests and samples use.
pub fn own_release() -> Value {
    let typed = |groups: &[(&str, &str)]| -> Value {
        let names = groups
            .iter()
            .flat_map(|(kind, names)| names.split_whitespace().map(move |name| (name, kind)));
        names
            .map(|(name, kind)| (name, json!({"type": kind})))
            .collect()
    };
    let mut release = json!({
        "type": "release",
        "featureVersions": {"encryption-key-rotation": "2.0.0"},
        "serverArgs": typed(&[
            ("string", "audit-policy-file cluster-cidr cluster-dns cluster-domain service-cidr"),
            ("string", "datastore-endpoint service-node-port-range write-kubeconfig-group"),
            ("array", "cni disable tls-san etcd-arg kube-apiserver-arg kube-controller-manager-arg"),
            ("array", "kube-proxy-arg kube-scheduler-arg"),
            ("boolean", "disable-kube-proxy etcd-expose-metrics"),
            ("bool", "disable-cloud-controller"),
        ]),
        "agentArgs": typed(&[
            ("string", "audit-policy-file cloud-provider-config resolv-conf system-default-registry"),
            ("enum", "cloud-provider-name profile"),
            ("array", "kubelet-arg kube-proxy-arg kube-apiserver-extra-mount kube-controller-manager-extra-mount"),
            ("boolean", "protect-kernel-defaults"),
            ("bool", "debug selinux"),
        ]),
    });
    release["serverArgs"]["disable"]["options"] =
        json!(["rke2-coredns", "rke2-ingress-nginx", "rke2-metrics-server"]);
    release["agentArgs"]["profile"]["options"] = json!(["cis", "cis-1.23"]);
    release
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
