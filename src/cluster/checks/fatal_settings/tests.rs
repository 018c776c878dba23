use serde_json::{Value as Json, json};

use super::*;
use crate::cluster::checks::tests::said;
use crate::cluster::spec::fixtures::with_version;

fn cluster(release: &str, rke_config: &Json) -> Object {
    match release.contains('+') {
        true => with_version(&format!("v1.{release}"), rke_config),
        false => with_version(&format!("v1.{release}+rke2r1"), rke_config),
    }
}

fn between(before: Object, after: Object) -> String {
    said(check, &Change::new(before, after), None)
}

/// `expected` starts with "Warning: " for a warning, and is empty for silence.
#[track_caller]
fn assert_create(release: &str, settings: Json, expected: &str) {
    let config = json!({"machineGlobalConfig": settings});
    let said = between(Object::default(), cluster(release, &config));
    let text = expected.trim_start_matches("Warning: ");
    let context = format!("{settings} on {release}: {said}");
    assert_eq!(said.is_empty(), expected.is_empty(), "{context}");
    assert_eq!(said.starts_with("Warning"), text != expected, "{context}");
    assert!(
        said.contains(text) && !said.contains("Hunter2"),
        "{context}"
    );
}

#[test]
fn flags_are_read_as_rke2_and_the_component_read_them() {
    #[rustfmt::skip]
    let cases = [
        ("kubelet", "--max_pods=150", ""),
        ("kubelet", "max-pods+=150", ""),
        ("kubelet", "fail-swap-on", ""),
        ("kubelet", "log-file=/var/log/kubelet", ""),
        ("kube-apiserver", "basic-auth-file=/a", ""),
        ("etcd", "no-such-key=1", ""),
        ("kube-cloud-controller-manager", "no-such-flag=1", ""),
        ("kubelet", "network-plugin=Hunter2", "flag network-plugin, which Kubernetes removed in 1.24"),
        ("kube-proxy", "log-file=/a", "removed in 1.26"),
        ("kube-apiserver", "audit-log-maxag=90", "Did you mean audit-log-maxage?"),
        ("kube-apiserver", "--audit-log-maxage Hunter2", "flag audit-log-maxage, with no ="),
        ("kube-scheduler", "-v=2", "flag v, with a single dash"),
        ("kube-apiserver", "Hunter2", "item 1, which is no flag"),
        ("kubelet", "image-credential-provider-cfg=a", "mean image-credential-provider-config?"),
        ("kube-apiserver", "emulation-forward-compatible=true", "only from 1.33"),
        ("kubelet", "cloud-provider=aws", "cloud-provider=external"),
        ("etcd", "auto-compaction-retention=1", "Give it a unit"),
        ("etcd", "auto-compaction-retention=1h", ""),
        ("kube-apiserver", "service-account-issuer+=https://kubernetes.default.svc.cluster.local", "twice"),
    ];
    for (component, entry, expected) in cases {
        assert_create(
            "30.3",
            json!({format!("{component}-arg"): [entry]}),
            expected,
        );
    }
    assert_create(
        "30.3",
        json!({"kubelet-arg": "network-plugin=cni"}),
        "removed",
    );
    assert_create(
        "30.3+k3s1",
        json!({"kubelet-arg": ["log-file=/a"]}),
        "Warning: removed",
    );
    assert_create(
        "30.3",
        json!({"kube-proxy-arg": ["nothing=1"], "disable-kube-proxy": true}),
        "",
    );
}

#[test]
fn gates_are_judged_by_name_lock_and_spelling() {
    #[rustfmt::skip]
    let cases = [
        ("33.4", "kubelet", " SidecarContainers = True,CustomCPUCFSQuotaPeriod=1,", ""),
        ("33.4", "kubelet", "SidecarContainers=false,SidecarContainers=true", ""),
        ("33.4", "kubelet", "SidecarContainers=false", "locked to true from Kubernetes 1.33"),
        ("32.3", "kubelet", "SidecarContainers=false", "Warning: locked to true from Kubernetes 1.33"),
        ("32.3", "kube-proxy", "ValidatingAdmissionPolicy=true", "removed in 1.32"),
        ("33.4", "kubelet", "sidecarcontainers=true", "Did you mean SidecarContainers?"),
        ("33.4", "kubelet", "SidecarContainers", "no value that is true or false"),
        ("33.4", "kubelet", "SidecarContainers=yes", "no value that is true or false"),
        ("33.4", "kube-apiserver", "kube:SidecarContainers=true", ""),
        ("30.3", "kube-apiserver", "kube:SidecarContainers=true", "prefix kube:"),
        ("33.4", "kubelet", "kube:SidecarContainers=true", "prefix kube:"),
        ("33.4", "kube-apiserver", "kube:SidecarContainers=true,AllAlpha=false", "only some"),
        ("31.4", "kube-apiserver", "OrderedNamespaceDeletion=true", "only from"),
        ("31.9", "kube-apiserver", "OrderedNamespaceDeletion=true", "Warning: if a patch added it"),
    ];
    for (release, component, gates, expected) in cases {
        let settings = json!({format!("{component}-arg"): [format!("feature-gates={gates}")]});
        assert_create(release, settings, expected);
    }
}

#[test]
fn plugins_are_judged_in_both_lists() {
    for (enabled, disabled, expected) in [
        ("NodeRestriction,AlwaysPullImages", "", ""),
        ("PodSecurityPolicy", "", "removed in 1.25"),
        ("", "PodSecurityPolicy", "removed in 1.25"),
        ("AlwaysPullImage", "", "Did you mean AlwaysPullImages?"),
        (
            "NodeRestriction, AlwaysPullImages",
            "",
            "a space or a spare comma",
        ),
        ("NodeRestriction,", "", "a space or a spare comma"),
        ("PodSecurity", "PodSecurity", "both enables and disables"),
        ("PodSecurity", "NodeRestriction", "RKE2 enables"),
    ] {
        let lists = [("enable", enabled), ("disable", disabled)];
        let entries = lists.map(|(verb, list)| format!("{verb}-admission-plugins={list}"));
        assert_create("31.1", json!({"kube-apiserver-arg": entries}), expected);
    }
}

#[test]
fn a_version_outside_the_table_is_warned_of_and_keeps_its_known_removals() {
    let flag = |entry| json!({"kubelet-arg": [entry]});
    assert_create("22.4", flag("nothing=1"), "Warning: not those of 1.22");
    assert_create("60.0", flag("max-pods=1"), "Warning: not those of 1.60");
    assert_create(
        "60.0",
        flag("brand-new=1"),
        "Warning: no earlier kubelet had",
    );
    assert_create("60.0", flag("network-plugin=cni"), "removed in 1.24");
    assert_create("60.0", json!({}), "");
}

#[test]
fn profiles_and_single_values_are_judged() {
    let profile = |name| json!({"profile": name});
    for (release, settings, expected) in [
        ("31.1", profile("cis"), "Warning: vm.overcommit_memory=1"),
        (
            "31.10",
            profile("etcd"),
            "Warning: a user and a group named etcd",
        ),
        ("31.9", profile("etcd"), "does not have. Use cis."),
        ("30.0", profile("cis-1.23"), "does not have. Use cis."),
        ("25.3", profile("cis-1.6"), "Use cis-1.23."),
        ("31.1", profile("Hunter2"), "does not have"),
        (
            "31.1",
            json!({"profile": "cis", "protect-kernel-defaults": false}),
            "Set it to true",
        ),
        (
            "31.1",
            json!({"profile": "", "protect-kernel-defaults": false}),
            "",
        ),
        (
            "31.1",
            json!({"audit-policy-file": "/etc/Hunter2.yaml\n"}),
            "is a path",
        ),
        (
            "31.1",
            json!({"audit-policy-file": "apiVersion: audit.k8s.io/v1"}),
            "",
        ),
        (
            "31.1",
            json!({"cloud-provider-config": "secret://fleet-default:a.b"}),
            "",
        ),
        (
            "31.2",
            json!({"cloud-provider-name": "aws"}),
            "Warning: cloud-provider=external",
        ),
        ("31.3", json!({"cloud-provider-name": "aws"}), ""),
    ] {
        assert_create(release, settings, expected);
    }
}

#[test]
fn upgrades_refuse_each_setting_of_issue_993_at_the_minor_that_drops_it() {
    for (key, value, from, to) in [
        ("kubelet-arg", "network-plugin=cni", "23.6", "24.3"),
        ("kubelet-arg", "cni-bin-dir=/a", "23.6", "24.3"),
        ("kubelet-arg", "cni-conf-dir=/a", "23.6", "24.3"),
        ("kube-scheduler-arg", "port=0", "23.6", "24.3"),
        (
            "kube-apiserver-arg",
            "enable-admission-plugins=PodSecurityPolicy",
            "24.3",
            "25.3",
        ),
        ("profile", "cis-1.6", "24.3", "25.3"),
        (
            "kube-controller-manager-arg",
            "pod-eviction-timeout=1m",
            "26.3",
            "27.1",
        ),
        ("kubelet-arg", "pod-infra-container-image=a", "34.3", "35.0"),
    ] {
        let config = json!({"machineGlobalConfig": {key: value}});
        let [old, new] = [from, to].map(|release| cluster(release, &config));
        let refusal = between(old.clone(), new.clone());
        assert!(refusal.starts_with(key), "{value}: {refusal}");
        assert_eq!(between(old.clone(), old), "");
        assert_eq!(
            between(new.clone(), new),
            "",
            "a broken cluster can be changed"
        );
    }
}

#[test]
fn only_what_some_kind_of_node_gets_counts() {
    let (bad, good) = (json!(["nothing=1"]), json!(["v=2"]));
    let role = |role| json!({"matchLabels": {format!("rke.cattle.io/{role}-role"): "true"}});
    let config = |key: &str, global: &Json, selector: &Json, selected: &Json| {
        let entry = json!({"machineLabelSelector": selector, "config": {key: selected}});
        cluster(
            "31.1",
            &json!({"machineGlobalConfig": {key: global}, "machineSelectorConfig": [entry]}),
        )
    };
    let is_refused = |after| !between(Object::default(), after).is_empty();
    assert!(is_refused(config(
        "kubelet-arg",
        &good,
        &role("worker"),
        &bad
    )));
    assert!(is_refused(config(
        "kubelet-arg",
        &bad,
        &role("worker"),
        &good
    )));
    assert!(!is_refused(config("kubelet-arg", &bad, &Json::Null, &good)));
    assert!(!is_refused(config(
        "kube-scheduler-arg",
        &bad,
        &role("control-plane"),
        &good
    )));

    let on_workers = config("kubelet-arg", &good, &role("worker"), &bad);
    let everywhere = config("kubelet-arg", &bad, &role("worker"), &bad);
    assert_ne!(between(on_workers.clone(), everywhere.clone()), "");
    assert_eq!(between(everywhere, on_workers), "");
}

#[test]
fn what_state_has_sealed_is_not_judged() {
    let sealed = crate::seal::seal("demo", "max-pods=150");
    assert_create(
        "31.1",
        json!({"kubelet-arg": [sealed], "profile": sealed}),
        "",
    );
}

#[test]
fn a_long_list_of_faults_is_cut_short() {
    let entries = Vec::from_iter((0..5000).map(|number| format!("no-flag-{number}=1")));
    assert_create(
        "31.1",
        json!({"kubelet-arg": entries}),
        "leaves out 4980 values",
    );
}
