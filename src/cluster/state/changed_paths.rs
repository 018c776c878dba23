//! What one write changed in a cluster's spec, and whether Rancher's copies of the spec have it.
//!
//! Only what changed is compared, since Rancher edits its copies in ways that come and go.

use serde_json::{Map, Value as Json, json};

use crate::cluster::spec;
use crate::kube::Object;

/// The members that the control plane's spec has beside those of `rkeConfig`.
const TOP_LEVEL: [&str; 3] = [
    "kubernetesVersion",
    "agentEnvVars",
    "localClusterAuthEndpoint",
];

#[derive(Clone, Debug, PartialEq)]
pub enum ChangedPaths {
    /// The paths of the values that differ. A list is one value.
    At(Vec<Vec<String>>),
    /// For a look that follows no write.
    Whole,
}

impl ChangedPaths {
    pub const NONE: Self = Self::At(Vec::new());

    pub fn between(before: &Json, after: &Json) -> Self {
        let mut paths = Vec::new();
        collect(Some(before), Some(after), &mut Vec::new(), &mut paths);
        Self::At(paths)
    }

    /// The arguments of this change that an exact `copy` of the cluster's spec lacks.
    pub fn missing_from_copy(&self, copy: &Json, wanted: &Json) -> Vec<String> {
        spec::differences(copy, &self.made_to(copy, wanted))
    }

    /// Likewise for a control plane's spec, or the one that it has applied.
    pub fn missing_from_control_plane(&self, observed: &Json, wanted: &Json) -> Vec<String> {
        let (observed, wanted) = (unflattened(observed), unflattened(&flattened(wanted)));
        let expected = self.made_to(&observed, &wanted);
        spec::differences(&comparable(observed), &comparable(expected))
    }

    /// The arguments of this change that another writer has overwritten since. Rancher itself edits
    /// within lists, so one counts only if it is back as it was.
    pub fn undone(&self, before: &Json, written: &Json, now: &Json) -> Vec<String> {
        let Self::At(paths) = self else {
            return Vec::new();
        };
        let is_undone = |path: &&Vec<String>| {
            let [before, written, now] = [before, written, now]
                .map(|spec| path.iter().fold(spec, |parent, key| &parent[key]));
            now != written && (now == before || !(written.is_array() || now.is_array()))
        };
        Self::At(paths.iter().filter(is_undone).cloned().collect()).missing_from_copy(now, written)
    }

    /// `observed`, with what `wanted` has wherever this change made a difference.
    fn made_to(&self, observed: &Json, wanted: &Json) -> Json {
        let Self::At(paths) = self else {
            return wanted.clone();
        };
        let mut changed = Object(observed.clone());
        for path in paths {
            let value = path.iter().try_fold(wanted, |parent, key| parent.get(key));
            let path: Vec<_> = path.iter().map(String::as_str).collect();
            changed.set(&path, value.cloned());
        }
        changed.0
    }
}

fn collect(
    before: Option<&Json>,
    after: Option<&Json>,
    path: &mut Vec<String>,
    found: &mut Vec<Vec<String>>,
) {
    let none = Map::new();
    let [old, new] = [before, after].map(|side| side.map_or(Some(&none), Json::as_object));
    match (old, new) {
        _ if before == after => {}
        (Some(old), Some(new)) if !(old.is_empty() && new.is_empty()) => {
            let added = new.keys().filter(|key| !old.contains_key(*key));
            for key in old.keys().chain(added) {
                path.push(key.clone());
                collect(old.get(key), new.get(key), path, found);
                path.pop();
            }
        }
        _ => found.push(path.clone()),
    }
}

/// A cluster's spec in the control plane's shape, where the members of `rkeConfig` are at the top.
fn flattened(cluster_spec: &Json) -> Json {
    let config = cluster_spec["rkeConfig"].as_object();
    let mut members = config.cloned().unwrap_or_default();
    members.retain(|key, _| !key.starts_with("machinePool"));
    members.extend(TOP_LEVEL.map(|key| (key.to_owned(), cluster_spec[key].clone())));
    Json::Object(members)
}

/// The way back, so that the field tables can compare two of them.
fn unflattened(control_plane_spec: &Json) -> Json {
    let mut spec: Json = TOP_LEVEL
        .iter()
        .map(|key| (*key, control_plane_spec[key].clone()))
        .collect();
    spec["rkeConfig"] = json!(control_plane_spec);
    spec
}

/// The planner writes the cluster's id into each chart's values, and a merge patch, by which the
/// control plane gets its spec, cannot store a null.
fn comparable(mut spec: Json) -> Json {
    let charts = spec.pointer_mut("/rkeConfig/chartValues");
    let charts = charts.and_then(Json::as_object_mut);
    for values in charts.into_iter().flat_map(Map::values_mut) {
        if let Some(Json::Object(cattle)) = values.pointer_mut("/global/cattle") {
            cattle.remove("clusterId");
        }
    }
    drop_nulls(&mut spec);
    spec
}

/// And the maps that are then empty.
fn drop_nulls(value: &mut Json) {
    match value {
        Json::Array(items) => items.iter_mut().for_each(drop_nulls),
        Json::Object(members) => members.retain(|_, member| {
            drop_nulls(member);
            !member.is_null() && !member.as_object().is_some_and(Map::is_empty)
        }),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::kube::strategies::{json, object_of, seeded};

    /// What a write from one `rkeConfig` to another still waits for, given an applied spec.
    fn missing(before: Json, after: Json, applied: Json) -> Vec<String> {
        let [before, after] = [before, after].map(|config| json!({"rkeConfig": config}));
        ChangedPaths::between(&before, &after).missing_from_control_plane(&applied, &after)
    }

    fn charts(values: Json) -> Json {
        json!({"chartValues": values})
    }

    #[test]
    fn a_value_that_was_added_changed_or_removed_is_named_until_it_is_applied() {
        let with = |value: Json| json!({"machineGlobalConfig": {"debug": value}});
        let without = json!({"machineGlobalConfig": {}});
        for (before, after) in [
            (without.clone(), with(false.into())),
            (with(false.into()), with(true.into())),
            (with(true.into()), without.clone()),
            (with(true.into()), with(Json::Null)),
        ] {
            let lag = missing(before.clone(), after.clone(), before.clone());
            assert_eq!(lag, ["rke_config.machine_global_config"], "{after}");
            assert_eq!(missing(before, after.clone(), after), [""; 0]);
        }
    }

    #[test]
    fn the_cluster_id_and_lost_nulls_are_no_lag() {
        let id = json!({"cattle": {"clusterId": "c-m-1"}});
        let wanted = charts(json!({
            "a": {}, "b": {"global": {"cattle": {"clusterId": "mine"}}},
            "c": {"resources": null, "only": {"null": null}, "list": [{"x": null}]},
        }));
        let applied = charts(json!({
            "a": {"global": id}, "b": {"global": id}, "c": {"global": id, "only": {}, "list": [{}]},
        }));
        assert_eq!(missing(json!({}), wanted.clone(), applied.clone()), [""; 0]);
        let whole =
            ChangedPaths::Whole.missing_from_control_plane(&applied, &json!({"rkeConfig": wanted}));
        assert_eq!(whole, [""; 0]);
    }

    #[test]
    fn a_surprise_beside_the_change_is_no_lag() {
        let [before, after] = [1, 2].map(|replicas| charts(json!({"a": {"replicas": replicas}})));
        let mut applied = charts(json!({"a": {"replicas": 2, "injected": true}, "b": {"x": 1}}));
        applied["additionalManifest"] = "somebody else's".into();
        assert_eq!(missing(before, after, applied), [""; 0]);
    }

    #[test]
    fn what_rancher_adds_when_it_saves_is_no_lag() {
        let saved = json!({"chartValues": null, "clusterName": "demo", "dataDirectories": {},
            "upgradeStrategy": {"workerDrainOptions": {"enabled": false, "ignoreDaemonSets": null, "timeout": 0}}});
        let wanted = json!({"rkeConfig": {"machinePools": [{"name": "a"}]}});
        assert_eq!(
            ChangedPaths::Whole.missing_from_control_plane(&saved, &wanted),
            [""; 0]
        );
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_change_turns_before_into_after(before in object_of(json()), after in object_of(json())) {
            let mut made = ChangedPaths::between(&before, &after).made_to(&before, &after);
            let mut after = after;
            drop_nulls(&mut made);
            drop_nulls(&mut after);
            prop_assert_eq!(made, after);
        }

        #[test]
        fn a_spec_never_lags_behind_itself(before in object_of(json()), after in object_of(json())) {
            prop_assert!(missing(charts(before), charts(after.clone()), charts(after)).is_empty());
        }
    }

    #[test]
    fn only_an_overwritten_value_or_a_list_that_is_back_as_it_was_is_undone() {
        let spec = |version: &str, pools: &[u8]| {
            let pool = |size| json!({"name": "a", "quantity": size});
            let pools = Vec::from_iter(pools.iter().map(pool));
            json!({"kubernetesVersion": version, "rkeConfig": {"machinePools": pools}})
        };
        let (before, written) = (spec("1", &[]), spec("2", &[1]));
        let undone = |now| ChangedPaths::between(&before, &written).undone(&before, &written, &now);
        assert_eq!(undone(spec("2", &[5])), [""; 0]);
        assert_eq!(undone(spec("3", &[1])), ["kubernetes_version"]);
        assert_eq!(undone(spec("2", &[])), ["rke_config.machine_pools"]);
    }
}
