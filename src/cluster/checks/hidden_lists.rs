//! A selector's list replaces the global one whole, where users expect the two to be joined.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use super::settings::quotable;
use super::{Finding, Input, Problem, Problems};
use crate::cluster::plan::effects::NodeSettings;
use crate::cluster::spec::components::Arguments;
use crate::kube::items;
use crate::wording::{counted, listed};

pub fn check(input: &Input) -> Vec<Finding> {
    if !input.change.changes_configs() || !input.has_known_settings() {
        return Vec::new();
    }
    let nodes = NodeSettings::of(input.change);
    Problems::from_iter(nodes.iter().map(|sides| sides.each_ref().map(hidden)))
        .warn(input, "has a selector that hides a list")
}

fn hidden(node: &NodeSettings) -> Vec<Problem> {
    let problem = |(key, last): (&&str, &&Json)| {
        let lists = node.layers.iter().filter_map(|config| config.get(key));
        let is_of_flags = key.ends_with("-arg");
        let earlier = lists.filter(|list| list.is_array() || is_of_flags);
        let all = BTreeSet::from_iter(earlier.flat_map(|list| entries(list, is_of_flags)));
        let lost = &all - &entries(last, is_of_flags);
        // A bare word in a list of flags may be a stray value, and so a secret.
        let (flags, others): (Vec<_>, Vec<_>) = lost.iter().partition(|(_, is_flag)| *is_flag);
        let flags = flags.iter().map(|(flag, _)| quotable(flag));
        let others = (!others.is_empty()).then(|| counted(others.len(), "item"));
        let named = listed(flags.chain(others));
        let message = format!(
            "A {} in machine_selector_config replaces the earlier list whole, so the nodes that it \
             picks lose {named}. To keep them, repeat them in the selector's list.",
            quotable(key)
        );
        (!lost.is_empty()).then(|| Problem::new(node.path(key), message))
    };
    node.values.iter().filter_map(problem).collect()
}

/// Each with whether it is a flag. One that is given again with another value is replaced on purpose.
fn entries(list: &Json, is_of_flags: bool) -> BTreeSet<(String, bool)> {
    match is_of_flags {
        true => (Arguments::of(list).0.into_iter())
            .map(|it| (it.flag, it.looks_like_a_flag))
            .collect(),
        false => (items(list).iter().chain([list]))
            .filter_map(|item| Some((item.as_str()?.to_owned(), false)))
            .collect(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::checks::tests::said;
    use crate::cluster::spec::fixtures::of_configs;

    #[test]
    fn what_the_picked_nodes_lose_is_named_once() {
        let workers = json!({"matchLabels": {"rke.cattle.io/worker-role": "true", "a": "b"}});
        #[rustfmt::skip]
        let cases = [
            ("kubelet-arg", json!(["a=secret", "b=1"]), json!(["c=1"]), "lose a and b."),
            ("kubelet-arg", json!("a=secret"), json!("c=1"), "lose a."),
            ("kubelet-arg", json!(["--a", "secret"]), json!(["c=1"]), "lose a and 1 item."),
            ("tls-san", json!(["secret", "b"]), json!(["b"]), "lose 1 item."),
            ("kubelet-arg", json!(["a=1"]), json!(["--a=2", "c=1"]), ""),
            ("profile", json!("cis"), json!("etcd"), ""),
        ];
        for (key, global, selected, expected) in cases {
            let config = json!({
                "machineGlobalConfig": {key: global},
                "machineSelectorConfig": [{"machineLabelSelector": workers, "config": {key: selected}}],
            });
            let first = said(check, &of_configs([json!({}), config.clone()]), None);
            assert_eq!(first.is_empty(), expected.is_empty(), "{config}: {first}");
            assert!(
                first.contains(expected) && !first.contains("secret"),
                "{first}"
            );
            let mut later = config.clone();
            later["machineGlobalConfig"]["debug"] = true.into();
            assert_eq!(said(check, &of_configs([config, later]), None), "");
        }
    }
}
