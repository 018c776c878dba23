use serde_json::{Value as Json, json};

use super::*;
use crate::cluster::impact::pool_changes;
use crate::cluster::{Census, Change, Waiver, Waivers};
use crate::kube::{Lookup, Object};
use crate::rancher::{Cluster, ControlPlane, Machine, Machines, Role};

const SERVER: &[Role] = &[Role::Etcd, Role::ControlPlane];
const WORKER: &[Role] = &[Role::Worker];

/// A pool's name, roles and quantity.
type Pools<'a> = &'a [(&'a str, &'a [Role], usize)];

fn between(before: Json, after: Json) -> Change {
    let cluster = |spec| Object(json!({"metadata": {"name": "demo"}, "spec": spec}));
    Change {
        before: cluster(before),
        after: cluster(after),
    }
}

fn with_pools(pools: Pools) -> Json {
    let pools = pools.iter().map(|(name, roles, quantity)| {
        json!({
            "name": name,
            "quantity": quantity,
            "etcdRole": roles.contains(&Role::Etcd),
            "controlPlaneRole": roles.contains(&Role::ControlPlane),
            "workerRole": roles.contains(&Role::Worker),
        })
    });
    json!({"rkeConfig": {"machinePools": Vec::from_iter(pools)}})
}

/// The machines of these pools. Those of a pool without a name are custom nodes.
fn census_of(pools: Pools) -> Census {
    let machines = pools.iter().flat_map(|(name, roles, quantity)| {
        let mut labels: Json = roles.iter().map(|role| (role.label(), "true")).collect();
        labels["rke.cattle.io/rke-machine-pool-name"] = json!(name);
        let machine = json!({"metadata": {"labels": labels}, "status": {"nodeRef": {"name": "n"}}});
        vec![Machine(Object(machine)); *quantity]
    });
    counted(machines)
}

fn counted(machines: impl Iterator<Item = Machine>) -> Census {
    let all = machines.collect();
    Census {
        machines: Ok(Machines {
            all,
            may_be_incomplete: false,
        }),
        ..uncounted()
    }
}

fn uncounted() -> Census {
    Census::unseen(Cluster::default())
}

fn refusal(change: &Change, census: &Census) -> Option<String> {
    let refused = check(change, &pool_changes(change), census, &Waivers::default()).err();
    refused.map(|refused| refused.detail)
}

/// An empty `expected` stands for no refusal.
#[track_caller]
fn assert_verdict(change: &Change, census: &Census, expected: &str) {
    let refusal = refusal(change, census);
    let agrees = match &refusal {
        Some(detail) => !expected.is_empty() && detail.contains(expected),
        None => expected.is_empty(),
    };
    let (before, after) = (change.before.spec(), change.after.spec());
    assert!(
        agrees,
        "expected {expected:?}, got {refusal:?}\nfrom {before}\nto {after}"
    );
}

#[test]
fn etcd_loss_counts_only_the_machines_that_stay() {
    const ETCD: &[Role] = &[Role::Etcd];
    const API: &[Role] = &[Role::ControlPlane];
    #[rustfmt::skip]
    let cases: &[(Pools, Pools, &str)] = &[
        (&[("a", SERVER, 3)], &[], "none of its 3 existing etcd"),
        (&[("a", SERVER, 3)], &[("b", SERVER, 3)], "none of its 3 existing etcd"),
        (&[("a", SERVER, 3)], &[("a", SERVER, 0)], "none of its 3 existing etcd"),
        (&[("a", SERVER, 3)], &[("a", API, 3), ("b", ETCD, 3)], "none of its 3 existing etcd"),
        (&[("a", SERVER, 3)], &[("a", ETCD, 3), ("b", API, 3)], "existing control-plane"),
        (&[("a", ETCD, 3), ("b", API, 2)], &[("a", ETCD, 3)], "existing control-plane"),
        (&[("a", SERVER, 3)], &[("a", SERVER, 1)], "removes 2 of its 3"),
        (&[("a", SERVER, 5)], &[("a", SERVER, 2), ("b", SERVER, 3)], "removes 3 of its 5"),
        (&[("a", SERVER, 2), ("b", SERVER, 1)], &[("b", SERVER, 3)], "removes 2 of its 3"),
        (&[("a", SERVER, 3)], &[("a", SERVER, 2)], ""),
        (&[("a", SERVER, 5)], &[("a", SERVER, 3)], ""),
        (&[("a", SERVER, 3), ("b", SERVER, 3)], &[("b", SERVER, 3)], ""),
        (&[("a", SERVER, 1), ("b", WORKER, 9)], &[("a", SERVER, 1)], ""),
        (&[("a", ETCD, 1), ("b", API, 3)], &[("b", API, 1), ("a", ETCD, 1)], ""),
    ];
    for (before, after, expected) in cases {
        let change = between(with_pools(before), with_pools(after));
        assert_verdict(&change, &census_of(before), expected);
        assert_verdict(&change, &uncounted(), expected);
        assert_verdict(&change, &census_of(&[]), "");
    }
}

#[test]
fn etcd_loss_sees_a_rebuild_and_an_autoscalers_limit() {
    let pools: Pools = &[("a", SERVER, 3)];
    let with = |members: Json| {
        let mut spec = with_pools(pools);
        json_patch::merge(&mut spec["rkeConfig"]["machinePools"][0], &members);
        spec
    };
    let rebuilt = |most| json!({"machineConfigRef": {"name": "b"}, "rollingUpdate": {"maxUnavailable": most}});
    let paused = json!({"paused": true});
    let limits = |least, most| json!({"autoscalingMinSize": least, "autoscalingMaxSize": most});
    for (before, after, expected) in [
        (
            json!({}),
            rebuilt(json!("100%")),
            "none of its 3 existing etcd",
        ),
        (json!({}), rebuilt(json!(2)), "removes 2 of its 3"),
        (json!({}), rebuilt(json!("50%")), ""),
        (json!({}), rebuilt(Json::Null), ""),
        (
            json!({}),
            json!({"rollingUpdate": {"maxUnavailable": 3}}),
            "",
        ),
        (
            paused,
            json!({"rollingUpdate": {"maxUnavailable": 3}}),
            "none of its 3",
        ),
        (limits(3, 5), limits(1, 1), "removes 2 of its 3"),
        (limits(3, 5), limits(3, 3), ""),
    ] {
        assert_verdict(
            &between(with(before), with(after)),
            &census_of(pools),
            expected,
        );
    }

    let mut census = census_of(pools);
    census.cluster.0.0 = json!({"spec": with(rebuilt(json!(2)))});
    assert!(check_rebuild(&census, &["a"], &Waivers::default()).is_err());
    assert!(check_rebuild(&census, &["other"], &Waivers::default()).is_ok());
}

#[test]
fn a_cluster_that_cannot_be_stored_is_refused_and_one_that_may_not_arrive_is_warned_of() {
    let verdict = |kibibytes: usize| {
        let manifest = json!({"rkeConfig": {"additionalManifest": "a".repeat(kibibytes << 10)}});
        check_size(&between(json!({}), manifest), "It")
            .map(|warning| warning.is_some())
            .ok()
    };
    assert_eq!(
        [1000, 1100, 1600].map(verdict),
        [Some(false), Some(true), None]
    );
}

#[test]
fn multus_can_join_the_plugin_that_runs() {
    let cni = |cni| json!({"rkeConfig": {"machineGlobalConfig": {"cni": cni}}});
    for (before, after, expected) in [
        ("canal", "multus,canal", ""),
        ("canal", "multus,calico", "cni would change"),
        ("multus,canal", "canal", "cni would change"),
    ] {
        assert_verdict(&between(cni(before), cni(after)), &uncounted(), expected);
    }
}

#[test]
fn a_pool_that_has_grown_since_the_plan_is_not_removed() {
    let removal = |size| between(with_pools(&[("x", WORKER, size)]), with_pools(&[]));
    let verdict = |live| {
        check(
            &removal(live),
            &pool_changes(&removal(2)),
            &uncounted(),
            &Waivers::default(),
        )
    };
    assert!(verdict(1).is_ok() && verdict(2).is_ok() && verdict(20).is_err());
}

#[test]
fn etcd_loss_relies_only_on_machines_that_have_joined() {
    let both = with_pools(&[("old", SERVER, 3), ("new", SERVER, 3)]);
    let change = between(both, with_pools(&[("new", SERVER, 3)]));
    let not_built = census_of(&[("old", SERVER, 3)]);
    let mut not_joined = census_of(&[("old", SERVER, 3), ("new", SERVER, 3)]);
    for machine in &mut not_joined.machines.as_mut().unwrap().all[3..] {
        machine.0.0["status"] = json!({});
    }
    for mut census in [not_built, not_joined] {
        assert_verdict(&change, &census, "none of its 3 existing etcd");
        census.machines.as_mut().unwrap().may_be_incomplete = true;
        assert_verdict(&change, &census, "none of its 3 existing etcd");
    }
    let beside_custom_nodes = census_of(&[("old", SERVER, 3), ("", SERVER, 3)]);
    assert_verdict(&change, &beside_custom_nodes, "");
}

#[test]
fn network_settings_are_compared_by_their_effect() {
    let services = json!({"service-cidr": "10.9.0.0/16"});
    let defaults = json!({
        "cni": "calico", "cluster-cidr": "10.42.0.0/16", "service-cidr": "10.43.0.0/16",
        "cluster-dns": "10.43.0.10", "cluster-domain": "cluster.local",
    });
    #[rustfmt::skip]
    let cases = [
        (json!({}), json!({"cni": "cilium"}), "cni would change from calico to cilium"),
        (json!({}), json!({"cni": null}), "cni would change from calico to canal"),
        (json!({}), json!({"cni": ["multus", "canal"]}), "cni would"),
        (json!({}), json!({"cluster-cidr": "10.42.0.0/16,fd00::/56"}), "cluster-cidr would"),
        (json!({}), services.clone(), "service-cidr would"),
        (json!({}), json!({"cluster-dns": "10.43.0.53"}), "cluster-dns would"),
        (json!({}), json!({"cluster-domain": "corp.test"}), "cluster-domain would"),
        (json!({}), defaults, ""),
        (json!({}), json!({"cluster-cidr": "", "tls-san": ["a"]}), ""),
        (json!({"cni": "multus, canal"}), json!({"cni": ["multus", "canal"]}), ""),
        (services, json!({"service-cidr": "10.9.0.0/16", "cluster-dns": "10.9.0.10"}), ""),
    ];
    let spec = |settings: &Json| json!({"rkeConfig": {"machineGlobalConfig": settings}});
    let census = census_of(&[("", SERVER, 1)]);
    for (before, after, expected) in &cases {
        assert_verdict(&between(spec(before), spec(after)), &census, expected);
        let undone = refusal(&between(spec(after), spec(before)), &uncounted());
        assert_eq!(undone.is_none(), expected.is_empty(), "{after}");
    }
}

#[test]
fn a_selector_can_change_the_network_too() {
    let global = json!({"rkeConfig": {"machineGlobalConfig": {"cni": "cilium"}}});
    let selected = |selector: Json| {
        let entry = json!({"machineLabelSelector": selector, "config": {"cni": "cilium"}});
        json!({"rkeConfig": {"machineSelectorConfig": [entry]}})
    };
    let for_all = between(global.clone(), selected(Json::Null));
    assert_verdict(&for_all, &uncounted(), "");
    let for_some = between(global, selected(json!({"matchLabels": {"a": "b"}})));
    assert_verdict(&for_some, &uncounted(), "from cilium to calico or cilium");
}

#[test]
fn skew_is_measured_from_the_oldest_and_the_newest_node() {
    const SKIPS: &str = "would skip a minor";
    const GOES_BACK: &str = "To go back a minor";
    // The versions of: the spec, the control plane's last rollout, the kubelets, the change.
    #[rustfmt::skip]
    let cases: &[(&str, &str, &[&str], &str, &str)] = &[
        ("30.5", "30.5", &["30.5"], "31.1", ""),
        ("30.5", "30.5", &["30.5"], "30.1", ""),
        ("30.5", "30.5", &["30.5"], "32.0", SKIPS),
        ("30.5", "30.5", &["30.5"], "29.9", GOES_BACK),
        ("31.1", "30.5", &["31.1", "30.5"], "32.0", SKIPS),
        ("31.1", "30.5", &["31.1", "30.5"], "30.5", GOES_BACK),
        ("31.1", "30.5", &["31.1", "30.5"], "31.2", ""),
        ("31.1", "30.5", &["30.5"], "30.5", ""),
        ("31.1", "30.5", &[""], "32.0", SKIPS),
        ("30.5", "", &[""], "32.0", SKIPS),
        ("32.0", "30.5", &["30.5"], "32.0", ""),
        ("33.7", "33.7", &["33.7"], "34.1", "Upgrade to v1.33.7+rke2r2"),
        ("33.8", "33.8", &["33.8", "33.6"], "34.1", "Upgrade to v1.33.7+rke2r2"),
        ("33.8", "33.8", &["33.8"], "34.1", ""),
        ("33.5", "33.5", &["33.5"], "33.6", ""),
    ];
    let version = |short: &str| format!("v1.{short}+rke2r1");
    for (in_spec, applied, kubelets, wanted, expected) in cases {
        let spec = |short| json!({"kubernetesVersion": version(short)});
        let machines = kubelets.iter().map(|short| {
            let status = json!({"nodeInfo": {"kubeletVersion": version(short)}});
            Machine(Object(json!({"status": status})))
        });
        let plane = ControlPlane(Object(json!({"status": {"appliedSpec": spec(applied)}})));
        let census = Census {
            control_plane: Lookup::Present(plane),
            ..counted(machines)
        };
        assert_verdict(&between(spec(in_spec), spec(wanted)), &census, expected);
    }
}

#[test]
fn a_waiver_lifts_its_own_guard_and_no_other() {
    let mut before = with_pools(&[("a", SERVER, 1)]);
    before["kubernetesVersion"] = "v1.30.5+rke2r1".into();
    let after = json!({
        "kubernetesVersion": "v1.32.0+rke2r1",
        "rkeConfig": {"machineGlobalConfig": {"cni": "none"}},
    });
    let change = between(before, after);
    let all_but = |kept: Option<Waiver>| {
        let waived = Waiver::ALL.into_iter().filter(|guard| Some(*guard) != kept);
        check(
            &change,
            &pool_changes(&change),
            &uncounted(),
            &Waivers(waived.collect()),
        )
    };
    for guard in [Waiver::EtcdLoss, Waiver::NetworkChange, Waiver::VersionSkew] {
        let refused = all_but(Some(guard)).unwrap_err();
        assert!(refused.detail.contains(guard.name()), "{refused:?}");
    }
    let warnings = Vec::from_iter(
        all_but(None)
            .unwrap()
            .into_iter()
            .map(|waived| waived.warning),
    );
    assert_eq!(warnings.len(), 3);
    assert!(warnings[0].detail.contains("none of its 1 existing etcd") && !warnings[0].is_error());
}

#[test]
fn the_distribution_and_the_data_directories_never_change() {
    let version = |version| json!({"kubernetesVersion": version});
    let directories = |paths| json!({"rkeConfig": {"dataDirectories": paths}});
    let (unset, data) = (json!({"k8sDistro": ""}), json!({"k8sDistro": "/data"}));
    #[rustfmt::skip]
    let cases = [
        (version("v1.30.5+rke2r1"), version("v1.30.5+k3s1"), "Create a new cluster"),
        (version("v1.30.5+k3s1"), version("v1.30.5+rke2r1"), "Create a new cluster"),
        (json!({}), directories(&data), "empty directories"),
        (directories(&data), directories(&unset), "empty directories"),
        (json!({}), directories(&unset), ""),
    ];
    for (before, after, expected) in cases {
        assert_verdict(&between(before, after), &census_of(&[]), expected);
    }
}

#[test]
fn no_machine_is_deleted_beyond_what_the_plan_showed() {
    let resize = |from, to| {
        let pool = |quantity| with_pools(&[("web", WORKER, quantity)]);
        between(pool(from), pool(to))
    };
    for (shown, live, is_refused) in [
        (resize(2, 3), resize(5, 3), true),
        (resize(3, 2), resize(9, 2), true),
        (resize(5, 2), resize(4, 2), false),
        (resize(3, 2), resize(1, 2), false),
    ] {
        let verdict = check(
            &live,
            &pool_changes(&shown),
            &uncounted(),
            &Waivers::default(),
        );
        assert_eq!(verdict.is_err(), is_refused, "{verdict:?}");
    }
}
