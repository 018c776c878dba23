//! What Rancher, its webhook and the autoscaler do to a cluster's arguments. None of it is drift.

use serde_json::{Map, Value as Json, json};

use super::ApiServerArgs;
use super::pointer::{FILES, GLOBAL, SELECTED, TEMPLATE};
use crate::kube::{ANNOTATION_PREFIX, Object, items, text};
use crate::rancher::{CREATOR_ANNOTATION, Pool};

const API_SERVER_ARGS: [&str; 4] = [
    "spec",
    "rkeConfig",
    "machineGlobalConfig",
    ApiServerArgs::KEY,
];
const CLOUD_CONFIG: &str = "cloud-provider-config";

/// Annotations that Rancher overwrites, or removes once it has acted on them.
const RANCHERS_ANNOTATIONS: [&str; 4] = [
    CREATOR_ANNOTATION,
    "provisioning.cattle.io/management-cluster-display-name",
    "provisioning.cattle.io/enable-scheduling-customization",
    "provisioning.cattle.io/enable-fleet-scheduling-customization",
];

/// The live cluster as it would be without those edits. `expected` is what state holds.
pub fn hide(live: &Object, expected: &Object) -> Json {
    let mut shown = live.clone();
    hide_annotations(&mut shown.0, expected);
    hide_api_server_args(&mut shown, expected);
    hide_moved_cloud_configs(&mut shown.0, expected);
    if let Some(spec) = shown.0.get_mut("spec") {
        hide_rounding(spec, expected.spec());
    }
    keep_pod_security_argument(&mut shown, expected);
    hide_pod_security_file(&mut shown, expected);
    keep_autoscaled_quantities(&mut shown, expected);
    if !expected.at(SELECTED).is_null() {
        keep_blank_selectors(&mut shown, expected);
    }
    shown.0
}

/// Gives `cluster` what `source` has for the values that a configuration may mention but cannot
/// change: the quantity of each autoscaled pool, and the webhook's argument and file entry.
pub fn keep_managed_values(cluster: &mut Object, source: &Object) {
    keep_pod_security_argument(cluster, source);
    keep_pod_security_file(cluster, source);
    keep_autoscaled_quantities(cluster, source);
}

fn keep_autoscaled_quantities(cluster: &mut Object, source: &Object) {
    for pool in items_mut(&mut cluster.0, "/spec/rkeConfig/machinePools") {
        let sized = Pool::find(source, Pool(pool).name()).filter(|_| Pool(pool).is_autoscaled());
        if let (Some(sized), Json::Object(pool)) = (sized, pool) {
            replace(pool, "quantity", &sized.0["quantity"]);
        }
    }
}

/// The webhook adds an argument, and older ones have left many lists in another order.
fn hide_api_server_args(shown: &mut Object, expected: &Object) {
    let Some(stored) = ApiServerArgs::within(shown.at(GLOBAL)) else {
        return;
    };
    let in_state = ApiServerArgs::within(expected.at(GLOBAL));
    if in_state.is_some_and(|in_state| in_state.is_like(&stored)) {
        keep_api_server_args(shown, expected);
    } else {
        let args = (!stored.0.is_empty()).then(|| stored.0.into());
        shown.set(&API_SERVER_ARGS, args);
    }
}

/// Whether the arguments of `live` are what an older webhook makes of those in `expected`.
pub fn lacks_only_dropped_args(live: &Object, expected: &Object) -> bool {
    let [stored, wanted] =
        [live, expected].map(|cluster| ApiServerArgs::within(cluster.at(GLOBAL)));
    let has_template = !expected.text(TEMPLATE).is_empty();
    stored
        .zip(wanted)
        .is_some_and(|(stored, wanted)| stored.is_remainder_of(&wanted, has_template))
}

/// Gives `cluster` the very `kube-apiserver-arg` that `source` has.
pub fn keep_api_server_args(cluster: &mut Object, source: &Object) {
    let kept = source.at(GLOBAL);
    let args = kept.get(ApiServerArgs::KEY);
    if cluster.at(GLOBAL).get(ApiServerArgs::KEY) == args {
        return;
    }
    cluster.set(&API_SERVER_ARGS, args.cloned());
    let config = cluster.at(GLOBAL).as_object();
    if kept.is_null() && config.is_some_and(Map::is_empty) {
        cluster.set(&API_SERVER_ARGS[..3], None);
    }
}

/// Users of upstream copy the webhook's argument into their configuration to quieten its plans.
fn keep_pod_security_argument(cluster: &mut Object, source: &Object) {
    let args = |cluster: &Object| ApiServerArgs::within(cluster.at(GLOBAL));
    if args(cluster).is_some() && args(cluster) == args(source) {
        keep_api_server_args(cluster, source);
    }
}

pub fn is_pod_security_file(entry: &Json, cluster: &str) -> bool {
    let secret = text(&entry["fileSources"][0]["secret"]["name"]);
    secret.strip_suffix("-admission-configuration-psact") == Some(cluster)
}

/// The entries of `machineSelectorFiles` that are the webhook's, and the others.
fn split_files(cluster: &Object, name: &str) -> (Vec<Json>, Vec<Json>) {
    let entries = items(cluster.at(FILES)).iter().cloned();
    entries.partition(|entry| is_pod_security_file(entry, name))
}

fn set_files(cluster: &mut Object, entries: Vec<Json>) {
    if entries != items(cluster.at(FILES))
        && let Some(Json::Object(rke_config)) = cluster.0.pointer_mut("/spec/rkeConfig")
    {
        let entries = Some(entries).filter(|entries| !entries.is_empty());
        replace(rke_config, "machineSelectorFiles", &entries.into());
    }
}

/// Shows the webhook's entry only if state has a copy of it, and then in that copy's place.
fn hide_pod_security_file(shown: &mut Object, expected: &Object) {
    let (_, mut entries) = split_files(shown, shown.name());
    for (position, entry) in items(expected.at(FILES)).iter().enumerate() {
        if is_pod_security_file(entry, shown.name()) {
            entries.insert(position.min(entries.len()), entry.clone());
        }
    }
    set_files(shown, entries);
}

/// Gives `cluster` the webhook's entry as `source` has it, at the end of a list that changes.
fn keep_pod_security_file(cluster: &mut Object, source: &Object) {
    let (_, entries) = split_files(cluster, cluster.name());
    let (webhooks, earlier) = split_files(source, cluster.name());
    match entries == earlier {
        true => set_files(cluster, items(source.at(FILES)).to_vec()),
        false => end_files_with(cluster, entries, webhooks),
    }
}

/// For a new cluster, whose configuration may have a copy of the webhook's entry.
pub fn put_pod_security_file_last(cluster: &mut Object) {
    let (webhooks, entries) = split_files(cluster, cluster.name());
    end_files_with(cluster, entries, webhooks);
}

/// Writes the list as the webhook leaves it: with its entry last, and only under a template. Its
/// patch for any other list leads through the `secret` and the `configMap` of each entry that
/// moves, and fails the write if one has only the other.
fn end_files_with(cluster: &mut Object, mut entries: Vec<Json>, webhooks: Vec<Json>) {
    if !cluster.text(TEMPLATE).is_empty() {
        entries.extend(webhooks);
    }
    set_files(cluster, entries);
}

/// Gives `cluster` the selectors of `source`, if they differ only in those that set nothing.
/// Upstream does not store such a one, and no node can tell whether it is there.
pub fn keep_blank_selectors(cluster: &mut Object, source: &Object) {
    fn effective(cluster: &Object) -> impl Iterator<Item = &Json> {
        let is_blank =
            |member: &Json| member.is_null() || member.as_object().is_some_and(Map::is_empty);
        let entries = items(cluster.at(SELECTED)).iter();
        entries.filter(move |entry| {
            !entry
                .as_object()
                .is_some_and(|entry| entry.values().all(is_blank))
        })
    }
    if effective(cluster).eq(effective(source))
        && let Some(Json::Object(rke_config)) = cluster.0.pointer_mut("/spec/rkeConfig")
    {
        replace(rke_config, "machineSelectorConfig", source.at(SELECTED));
    }
}

/// For Harvester, Rancher moves an inline cloud config into a Secret and leaves a reference.
fn hide_moved_cloud_configs(cluster: &mut Json, expected: &Object) {
    let is_reference = |value: &Json| text(value).starts_with("secret://");
    for (index, entry) in items_mut(cluster, SELECTED).iter_mut().enumerate() {
        let inline = &expected.at(SELECTED)[index]["config"][CLOUD_CONFIG];
        let was_moved = entry["config"]["cloud-provider-name"] == "harvester"
            && inline.is_string()
            && !is_reference(inline);
        if let Some(stored) = entry
            .pointer_mut("/config/cloud-provider-config")
            .filter(|stored| was_moved && is_reference(stored))
        {
            *stored = inline.clone();
        }
    }
}

/// Puts back the references that `live` has in place of the cloud configs in `expected`.
pub fn keep_moved_cloud_configs(cluster: &mut Object, live: &Object, expected: &Object) {
    let mut shown = json!({"spec": {"rkeConfig": {"machineSelectorConfig": live.at(SELECTED)}}});
    hide_moved_cloud_configs(&mut shown, expected);
    let config = |entry: &Json| entry["config"][CLOUD_CONFIG].clone();
    let pairs = items_mut(&mut shown, SELECTED)
        .iter()
        .zip(items(live.at(SELECTED)));
    for (inline, reference) in pairs.map(|(shown, live)| (config(shown), config(live))) {
        let entries = items_mut(&mut cluster.0, SELECTED).iter_mut();
        let configs =
            entries.filter_map(|entry| entry.pointer_mut("/config/cloud-provider-config"));
        for config in configs.filter(|config| **config == inline) {
            config.clone_from(&reference);
        }
    }
}

/// Rancher saves YAML documents through 64-bit floats, which round integers beyond 2^53.
pub fn hide_rounding(stored: &mut Json, expected: &Json) {
    match (stored, expected) {
        (Json::Number(stored), Json::Number(expected)) if stored.as_f64() == expected.as_f64() => {
            stored.clone_from(expected)
        }
        (Json::Array(items), Json::Array(expected)) => items
            .iter_mut()
            .zip(expected)
            .for_each(|(item, expected)| hide_rounding(item, expected)),
        (Json::Object(members), Json::Object(_)) => members
            .iter_mut()
            .for_each(|(key, member)| hide_rounding(member, &expected[key])),
        _ => {}
    }
}

fn hide_annotations(cluster: &mut Json, expected: &Object) {
    if let Some(Json::Object(annotations)) = cluster.pointer_mut("/metadata/annotations") {
        annotations.retain(|key, _| !key.starts_with(ANNOTATION_PREFIX));
        for key in RANCHERS_ANNOTATIONS {
            replace(annotations, key, &expected.at("/metadata/annotations")[key]);
        }
    }
}

fn replace(members: &mut Map<String, Json>, key: &str, value: &Json) {
    match value {
        Json::Null => members.remove(key),
        value => members.insert(key.to_owned(), value.clone()),
    };
}

fn items_mut<'a>(json: &'a mut Json, pointer: &str) -> &'a mut [Json] {
    json.pointer_mut(pointer)
        .and_then(Json::as_array_mut)
        .map_or(&mut [], Vec::as_mut_slice)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::spec::fixtures::with_config;

    const WEBHOOKS: &str =
        "admission-control-config-file=/etc/rancher/rke2/config/rancher-psact.yaml";

    #[test]
    fn the_webhooks_edits_of_api_server_arguments_are_hidden_and_real_drift_is_not() {
        // Words, with `p` for the webhook's argument.
        let cluster = |words: &str| {
            let args = words
                .split(' ')
                .map(|arg| if arg == "p" { WEBHOOKS } else { arg });
            let args = (!words.is_empty()).then(|| Vec::from_iter(args));
            with_config(json!({"machineGlobalConfig": {ApiServerArgs::KEY: args}}))
        };
        let args = |cluster: Object| cluster.at(GLOBAL)[ApiServerArgs::KEY].clone();
        let configured = "b=1 a=1 a=2 bare";
        for (stored, in_state, expected) in [
            ("p b=1 a=1 a=2 bare", configured, configured),
            ("bare a=1 a=2 p b=1", configured, configured),
            ("p", "", ""),
            ("p a=1 v=9", "a=1", "a=1 v=9"),
            ("a=2 a=1", "a=1 a=2", "a=2 a=1"),
            ("p", "a=1", ""),
            ("a=2", "a=1 a=2 b", "a=2"),
        ] {
            let shown = Object(hide(&cluster(stored), &cluster(in_state)));
            assert_eq!(args(shown), args(cluster(expected)), "{stored}");
        }
    }

    #[test]
    fn the_webhooks_file_is_sent_last_and_shown_where_state_has_it() {
        // One entry for each letter, with `p` for the webhook's.
        let cluster = |letters: &str| {
            let entry = |letter| match letter {
                'p' => json!({"secret": {"name": "demo-admission-configuration-psact"}}),
                _ => json!({"configMap": {"name": letter}}),
            };
            let entries = letters
                .chars()
                .map(|letter| json!({"fileSources": [entry(letter)]}));
            let config = json!({"machineSelectorFiles": Vec::from_iter(entries)});
            let spec = json!({"rkeConfig": config, "defaultPodSecurityAdmissionConfigurationTemplateName": "t"});
            Object(json!({"metadata": {"name": "demo"}, "spec": spec}))
        };
        for (source, edited, sent) in [
            ("p", "a", "ap"),
            ("p", "pa", "ap"),
            ("ap", "bac", "bacp"),
            ("abp", "b", "bp"),
            ("pa", "ap", "pa"),
            ("a", "pb", "b"),
        ] {
            let mut target = cluster(edited);
            keep_managed_values(&mut target, &cluster(source));
            assert_eq!(target, cluster(sent), "{source} to {edited}");
        }
        for state in ["ab", "pab", "apb", "abp"] {
            assert_eq!(hide(&cluster("abp"), &cluster(state)), cluster(state).0);
        }
        let mut new = cluster("apb");
        put_pod_security_file_last(&mut new);
        assert_eq!(new, cluster("abp"));

        let mut freed = cluster("b");
        *freed.0.pointer_mut(TEMPLATE).unwrap() = Json::Null;
        keep_managed_values(&mut freed, &cluster("ap"));
        assert_eq!(freed.at(FILES), cluster("b").at(FILES));
    }

    #[test]
    fn an_integer_that_rancher_rounded_is_no_drift() {
        let sent = json!({"ids": [9_007_199_254_740_993_u64, 7]});
        let mut stored = json!({"ids": [9_007_199_254_740_992_u64, 8]});
        hide_rounding(&mut stored, &sent);
        assert_eq!(stored, json!({"ids": [9_007_199_254_740_993_u64, 8]}));
    }
}
