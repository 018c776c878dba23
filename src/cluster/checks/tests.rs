use serde_json::{Value as Json, json};

use super::*;
use crate::cluster::plan::effects::{Effect, PoolChange, effects_of, pool_changes};
use crate::cluster::plan::{AllowedChanges, ApplyOptions, UnsafeChange};
use crate::cluster::spec::Change;
use crate::cluster::spec::fixtures::{of_configs, of_specs, pool_machines, with_spec};
use crate::cluster::state::ClusterState;
use crate::rancher::machine::fixtures;
use crate::rancher::{Cluster, Role};
use crate::terraform::{Diagnostic, Diagnostics};

const SERVER: &[Role] = &[Role::Etcd, Role::ControlPlane];
const WORKER: &[Role] = &[Role::Worker];
const THREE: Pools = &[("a", SERVER, 3)];
const NONE_LEFT: &str = "none of its 3 existing etcd";

type Pools<'a> = &'a [(&'a str, &'a [Role], usize)];

fn between(before: Json, after: Json) -> Change {
    of_specs([before, after])
}

fn of_settings(sides: [Json; 2]) -> Change {
    of_configs(sides.map(|side| json!({"machineGlobalConfig": side})))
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
fn state_of(pools: Pools) -> ClusterState {
    let machines = pool_machines(&with_spec(with_pools(pools)));
    ClusterState::of_machines(Cluster::default(), machines)
}

fn uncounted() -> ClusterState {
    ClusterState::unseen(Cluster::default())
}

/// Runs the list on an input that has just this change and this state. Gives the warnings.
fn run(
    change: &Change,
    state: &ClusterState,
    allowed: &[UnsafeChange],
) -> Result<Diagnostics, Diagnostic> {
    run_with(change, &effects_of(change), state, allowed)
}

fn run_with(
    change: &Change,
    effects: &[Effect],
    state: &ClusterState,
    allowed: &[UnsafeChange],
) -> Result<Diagnostics, Diagnostic> {
    let options = ApplyOptions {
        allowed: AllowedChanges(allowed.into()),
        ..ApplyOptions::default()
    };
    let input = Input {
        phase: Phase::Apply,
        what: "It",
        change,
        effects,
        options: &options,
        subject: Subject::NewContent,
        state: Some(state),
        reads: &Reads::default(),
    };
    let mut warnings = Vec::new();
    let used = list::run(&input, &mut warnings)?;
    // Each allowed change that was needed has a warning.
    assert!(allowed.is_empty() || used.len() == warnings.len());
    Ok(warnings)
}

/// What one check says, a line for each finding, where a warning starts with "Warning: ".
pub(super) fn said(
    check: fn(&Input) -> Vec<Finding>,
    change: &Change,
    state: Option<&ClusterState>,
) -> String {
    said_after(&Reads::default(), check, change, state)
}

pub(super) fn said_after(
    reads: &Reads,
    check: fn(&Input) -> Vec<Finding>,
    change: &Change,
    state: Option<&ClusterState>,
) -> String {
    let input = Input {
        phase: Phase::Plan,
        what: "It",
        change,
        effects: &[],
        options: &ApplyOptions::default(),
        subject: Subject::NewContent,
        state,
        reads,
    };
    let line = |finding| match finding {
        Finding::Warning(warning) => format!("Warning: {}", warning.detail),
        Finding::Refusal(refusal, _) => refusal.detail,
    };
    Vec::from_iter(check(&input).into_iter().map(line)).join("\n")
}

/// An empty `expected` stands for no refusal.
#[track_caller]
fn assert_check(change: &Change, state: &ClusterState, expected: &str) {
    let refusal = run(change, state, &[]).err().map(|error| error.detail);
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
        (THREE, &[], NONE_LEFT),
        (THREE, &[("b", SERVER, 3)], NONE_LEFT),
        (THREE, &[("a", SERVER, 0)], NONE_LEFT),
        (THREE, &[("a", API, 3), ("b", ETCD, 3)], NONE_LEFT),
        (THREE, &[("a", ETCD, 3), ("b", API, 3)], "existing control-plane"),
        (&[("a", ETCD, 3), ("b", API, 2)], &[("a", ETCD, 3)], "existing control-plane"),
        (THREE, &[("a", SERVER, 1)], "removes 2 of its 3"),
        (&[("a", SERVER, 5)], &[("a", SERVER, 2), ("b", SERVER, 3)], "removes 3 of its 5"),
        (&[("a", SERVER, 2), ("b", SERVER, 1)], &[("b", SERVER, 3)], "removes 2 of its 3"),
        (THREE, &[("a", SERVER, 2)], ""),
        (&[("a", SERVER, 5)], THREE, ""),
        (&[("a", SERVER, 3), ("b", SERVER, 3)], &[("b", SERVER, 3)], ""),
        (&[("a", SERVER, 1), ("b", WORKER, 9)], &[("a", SERVER, 1)], ""),
        (&[("a", ETCD, 1), ("b", API, 3)], &[("b", API, 1), ("a", ETCD, 1)], ""),
    ];
    for (before, after, expected) in cases {
        let change = between(with_pools(before), with_pools(after));
        assert_check(&change, &state_of(before), expected);
        assert_check(&change, &uncounted(), expected);
        assert_check(&change, &state_of(&[]), "");
    }
}

#[test]
fn etcd_loss_sees_a_rebuild_and_an_autoscalers_limit() {
    let with = |members: Json| {
        let mut spec = with_pools(THREE);
        json_patch::merge(&mut spec["rkeConfig"]["machinePools"][0], &members);
        spec
    };
    let rebuilt = |most| json!({"machineConfigRef": {"name": "b"}, "rollingUpdate": {"maxUnavailable": most}});
    let paused = json!({"paused": true});
    let limits = |least, most| json!({"autoscalingMinSize": least, "autoscalingMaxSize": most});
    let all_at_once = json!({"rollingUpdate": {"maxUnavailable": 3}});
    for (before, after, expected) in [
        (json!({}), rebuilt(json!("100%")), NONE_LEFT),
        (json!({}), rebuilt(json!(2)), "removes 2 of its 3"),
        (json!({}), rebuilt(json!("50%")), ""),
        (json!({}), rebuilt(Json::Null), ""),
        (json!({}), all_at_once.clone(), ""),
        (paused, all_at_once, "none of its 3"),
        (limits(3, 5), limits(1, 1), "removes 2 of its 3"),
        (limits(3, 5), limits(3, 3), ""),
    ] {
        let change = between(with(before), with(after));
        assert_check(&change, &state_of(THREE), expected);
    }

    let unchanged = between(with(rebuilt(json!(2))), with(rebuilt(json!(2))));
    let is_refused = |pool: &str| {
        let effects = [Effect::Pool(pool.into(), PoolChange::Rebuilt)];
        run_with(&unchanged, &effects, &state_of(THREE), &[]).is_err()
    };
    assert_eq!(["a", "other"].map(is_refused), [true, false]);
}

#[test]
fn a_cluster_that_cannot_be_stored_is_refused_and_one_that_may_not_arrive_is_warned_of() {
    let outcome = |kibibytes: usize| {
        let manifest = json!({"rkeConfig": {"additionalManifest": "a".repeat(kibibytes << 10)}});
        let passed = run_with(&between(json!({}), manifest), &[], &uncounted(), &[]);
        passed.ok().map(|warnings| !warnings.is_empty())
    };
    assert_eq!(
        [1000, 1100, 1600].map(outcome),
        [Some(false), Some(true), None]
    );
}

#[test]
fn etcd_loss_relies_only_on_machines_that_have_joined() {
    let both = with_pools(&[("old", SERVER, 3), ("new", SERVER, 3)]);
    let change = between(both, with_pools(&[("new", SERVER, 3)]));
    let not_built = state_of(&[("old", SERVER, 3)]);
    let mut not_joined = state_of(&[("old", SERVER, 3), ("new", SERVER, 3)]);
    for machine in &mut not_joined.machines.as_mut().unwrap().all[3..] {
        machine.edit(|json| json["status"] = json!({}));
    }
    for mut state in [not_built, not_joined] {
        assert_check(&change, &state, NONE_LEFT);
        state.machines.as_mut().unwrap().may_be_incomplete = true;
        assert_check(&change, &state, NONE_LEFT);
    }
    let beside_custom_nodes = state_of(&[("old", SERVER, 3), ("", SERVER, 3)]);
    assert_check(&change, &beside_custom_nodes, "");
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
    let state = state_of(&[("", SERVER, 1)]);
    for (before, after, expected) in cases {
        let change = of_settings([before, after]);
        assert_check(&change, &state, expected);
        let undone = run(&Change::new(change.after, change.before), &uncounted(), &[]);
        assert_eq!(undone.is_ok(), expected.is_empty(), "{expected}");
    }
}

#[test]
fn multus_can_join_the_plugin_that_runs() {
    for (before, after, expected) in [
        ("canal", "multus,canal", ""),
        ("canal", "multus,calico", "cni would change"),
        ("multus,canal", "canal", "cni would change"),
    ] {
        let change = of_settings([before, after].map(|cni| json!({"cni": cni})));
        assert_check(&change, &uncounted(), expected);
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
    assert_check(&for_all, &uncounted(), "");
    let for_some = between(global, selected(json!({"matchLabels": {"a": "b"}})));
    assert_check(&for_some, &uncounted(), "from cilium to calico or cilium");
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
            fixtures::parse(json!({"status": status}))
        });
        let state = ClusterState::of_machines(Cluster::default(), machines.collect())
            .with_plane(json!({"status": {"appliedSpec": spec(applied)}}));
        assert_check(&between(spec(in_spec), spec(wanted)), &state, expected);
    }
}

#[test]
fn an_allowed_change_lifts_its_own_check_and_no_other() {
    let mut before = with_pools(&[("a", SERVER, 1)]);
    before["kubernetesVersion"] = "v1.30.5+rke2r1".into();
    let after = json!({
        "kubernetesVersion": "v1.32.0+rke2r1",
        "rkeConfig": {"machineGlobalConfig": {"cni": "none"}},
    });
    let change = between(before, after);
    for check in [
        UnsafeChange::EtcdLoss,
        UnsafeChange::NetworkChange,
        UnsafeChange::VersionSkew,
    ] {
        let mut others = UnsafeChange::ALL.to_vec();
        others.retain(|other| *other != check);
        let refused = run(&change, &uncounted(), &others).unwrap_err();
        assert!(refused.detail.contains(check.name()), "{refused:?}");
    }
    let warnings = run(&change, &uncounted(), &UnsafeChange::ALL).unwrap();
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
        assert_check(&between(before, after), &state_of(&[]), expected);
    }
}

#[test]
fn no_machine_is_deleted_beyond_what_the_plan_showed() {
    let resize = |from, to| {
        let pool = |quantity| with_pools(&[("web", WORKER, quantity)]);
        between(pool(from), pool(to))
    };
    let removal = |size| between(with_pools(&[("x", WORKER, size)]), with_pools(&[]));
    for (shown, live, is_refused) in [
        (removal(2), removal(1), false),
        (removal(2), removal(2), false),
        (removal(2), removal(20), true),
        (resize(2, 3), resize(5, 3), true),
        (resize(3, 2), resize(9, 2), true),
        (resize(5, 2), resize(4, 2), false),
        (resize(3, 2), resize(1, 2), false),
    ] {
        let refusal = unshown_loss::refusal(&effects_of(&live), &pool_changes(&shown));
        assert_eq!(refusal.is_some(), is_refused, "{refusal:?}");
    }
}

#[test]
fn a_bundled_chart_is_refused_by_what_it_carries() {
    let disabling = |names: &[&str]| of_settings([&[], names].map(|all| json!({"disable": all})));
    for (chart, unsafe_change) in [
        ("rke2-calico", UnsafeChange::NetworkChange),
        ("rke2-coredns", UnsafeChange::NetworkChange),
        ("rke2-snapshot-controller-crd", UnsafeChange::DataLoss),
    ] {
        let change = disabling(&[chart, "rke2-metrics-server"]);
        for named in [chart, "rke2-metrics-server", unsafe_change.name()] {
            assert_check(&change, &uncounted(), named);
        }
        assert_check(&change, &state_of(&[]), "");
        let warnings = run(&change, &uncounted(), &[unsafe_change]).unwrap();
        assert_eq!(warnings.len(), 1);
    }
    assert_check(&disabling(&["rke2-ingress-nginx"]), &uncounted(), "");
}

#[test]
fn an_object_with_two_owners_blocks_only_a_change_to_it() {
    const CONFIG: &str = "kind: HelmChartConfig\nmetadata: {name: a, namespace: kube-system}\n";
    let with = |manifest: &str, values| json!({"rkeConfig": {"additionalManifest": manifest, "chartValues": values}});
    let held = || with(CONFIG, json!({"a": {}}));
    let (edited, longer) = (
        format!("{CONFIG}spec: {{}}"),
        format!("{CONFIG}---\nkind: B"),
    );
    for (before, after, is_refused) in [
        (Json::Null, held(), true),
        (with("", json!({"a": {}})), held(), true),
        (with(CONFIG, json!({})), held(), true),
        (held(), with(CONFIG, json!({"a": {"mtu": 1}})), true),
        (held(), with(&edited, json!({"a": {}})), true),
        (held(), held(), false),
        (held(), with(&longer, json!({"a": {}, "b": {}})), false),
        (held(), with(CONFIG, json!({})), false),
        (held(), with("", json!({"a": {"mtu": 1}})), false),
    ] {
        let change = between(before, after);
        let checked = run(&change, &uncounted(), &[]);
        assert_eq!(checked.is_err(), is_refused, "{change:?}");
    }
}
