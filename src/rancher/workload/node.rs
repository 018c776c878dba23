//! A Node, and the labels and taints that a configuration puts on it.

use std::collections::BTreeMap;

use crate::kube::{Kind, Object, ObjectRef, Taint, items, members};
use crate::rancher::{Cluster, Machine};

pub const NODE: Kind = Kind::new("", "v1", "nodes", "Node");

pub fn node_of(cluster: &Cluster, machine: &Machine) -> ObjectRef {
    ObjectRef {
        cluster: cluster.management_id().into(),
        ..NODE.named("", machine.node_name())
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LabelsAndTaints {
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
}

impl LabelsAndTaints {
    /// All that a node has, whoever set them.
    pub fn on(node: &Object) -> Self {
        let labels = members(node.at("/metadata/labels"));
        let taints = items(node.at("/spec/taints"));
        let labels = labels.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.into())));
        Self {
            labels: labels.collect(),
            taints: taints.iter().map(Taint::from_json).collect(),
        }
    }

    /// The node with what differs between `before` and these, and all else as it is.
    pub fn replacing(&self, before: &Self, node: &Object) -> Object {
        let mut target = node.clone();
        for key in before.labels.keys().chain(self.labels.keys()) {
            let wanted = self.labels.get(key);
            if wanted != before.labels.get(key) {
                let value = wanted.cloned().map(Into::into);
                target.set(&["metadata", "labels", key], value);
            }
        }
        let stored = items(node.at("/spec/taints"));
        let (mut taints, live) = (stored.to_vec(), Self::on(node).taints);
        let is_dropped = |old: &&Taint| !self.taints.iter().any(|new| new.displaces(old));
        let dropped = before.taints.iter().filter(is_dropped);
        let added =
            (self.taints.iter()).filter(|new| !before.taints.contains(new) && !live.contains(new));
        for changed in dropped.chain(added.clone()) {
            taints.retain(|taint| !changed.displaces(&Taint::from_json(taint)));
        }
        taints.extend(added.map(Taint::to_json));
        if taints != stored {
            target.set(&["spec", "taints"], Some(taints.into()));
        }
        target
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::btree_map;
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::kube::strategies::seeded;

    fn marks() -> impl Strategy<Value = LabelsAndTaints> {
        let taints = btree_map(("[ab]", "NoSchedule|NoExecute"), "[xy]?", 0..4);
        (btree_map("[abc]", "[xy]?", 0..3), taints).prop_map(|(labels, taints)| {
            let taints =
                taints
                    .into_iter()
                    .map(|((key, effect), value)| Taint { key, value, effect });
            LabelsAndTaints {
                labels,
                taints: taints.collect(),
            }
        })
    }

    fn by_key(marks: &LabelsAndTaints) -> BTreeMap<String, String> {
        let taints = marks.taints.iter();
        let taints = taints.map(|one| (format!("{}:{}", one.key, one.effect), one.value.clone()));
        marks.labels.clone().into_iter().chain(taints).collect()
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn only_keys_that_change_are_written(live in marks(), before in marks(), after in marks()) {
            let taints = Vec::from_iter(live.taints.iter().map(Taint::to_json));
            let node = Object(json!({"metadata": {"labels": live.labels}, "spec": {"taints": taints}}));
            let written = after.replacing(&before, &node);
            prop_assert_eq!(&after.replacing(&before, &written), &written);

            let [live, before, after, written] = [&live, &before, &after, &LabelsAndTaints::on(&written)].map(by_key);
            for key in live.keys().chain(before.keys()).chain(after.keys()) {
                let source = if before.get(key) == after.get(key) { &live } else { &after };
                prop_assert_eq!(written.get(key), source.get(key));
            }
        }
    }
}
