//! What becomes of `null` on the way from a cluster to its control plane, which the planner reads.
//!
//! Rancher's first copy keeps nulls. Later ones are JSON merge patches, which cannot add one, and
//! which strip them from any list that they replace.

use serde_json::Value as Json;

/// The pairs of values that the control plane may hold before and after an update. Nothing tells
/// whether a null that was there before has ever reached it.
pub fn copies(before: &Json, after: &Json) -> Vec<[Json; 2]> {
    let mut copies = vec![
        [before.clone(), patched(before, after)],
        [stripped(before), stripped(after)],
    ];
    copies.dedup();
    copies
}

/// The paths of the nulls that this update is the first to lose.
pub fn lost(before: &Json, after: &Json) -> Vec<String> {
    let mut paths = Vec::new();
    collect_lost(Some(before), after, "", &mut paths);
    paths
}

fn collect_lost(before: Option<&Json>, after: &Json, path: &str, paths: &mut Vec<String>) {
    match after {
        _ if before == Some(after) => {}
        Json::Object(members) => {
            for (key, member) in members {
                let path = match path {
                    "" => key.clone(),
                    parent => format!("{parent}.{key}"),
                };
                let before = before.and_then(|before| before.get(key));
                if member.is_null() && before != Some(member) {
                    paths.push(path);
                } else {
                    collect_lost(before, member, &path, paths);
                }
            }
        }
        Json::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                collect_lost(None, item, &format!("{path}[{index}]"), paths);
            }
        }
        _ => {}
    }
}

/// What becomes of a copy that is exactly `before`.
fn patched(before: &Json, after: &Json) -> Json {
    match (before, after) {
        _ if before == after => after.clone(),
        (Json::Object(old), Json::Object(new)) => (new.iter())
            .filter_map(|(key, member)| match old.get(key) {
                Some(old) if old == member || !member.is_null() => {
                    Some((key, patched(old, member)))
                }
                None if !member.is_null() => Some((key, stripped(member))),
                _ => None,
            })
            .collect(),
        _ => stripped(after),
    }
}

fn stripped(value: &Json) -> Json {
    match value {
        Json::Object(members) => (members.iter())
            .filter(|(_, member)| !member.is_null())
            .map(|(key, member)| (key, stripped(member)))
            .collect(),
        Json::Array(items) => items.iter().map(stripped).collect(),
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::kube::strategies::{json, object_of, seeded};

    #[test]
    fn an_old_null_stays_unless_its_list_is_replaced() {
        let before = json!({"old": null, "set": 1, "list": [{"a": null}], "same": [{"a": null}]});
        let after = json!({
            "old": null, "set": null, "list": [{"a": null}, null], "same": [{"a": null}],
            "new": {"a": null},
        });
        assert_eq!(
            patched(&before, &after),
            json!({"old": null, "list": [{}, null], "same": [{"a": null}], "new": {}})
        );
        assert_eq!(lost(&before, &after), ["list[0].a", "new.a", "set"]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_copy_is_exact_unless_a_null_is_lost(before in object_of(json()), after in object_of(json())) {
            prop_assert_eq!(patched(&before, &after) == after, lost(&before, &after).is_empty());
        }
    }
}
