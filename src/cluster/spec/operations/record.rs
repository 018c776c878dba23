//! The record, on the cluster itself, of which generations have been acted on.
//!
//! It is written in the patch that fires, so no killed runner or lost state can fire twice.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Operation;
use crate::kube::Object;

const ANNOTATION: &str = "terraform-provider-rke2/operations";

/// Why a request is made, which decides how a repeat of it is recognised.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trigger {
    /// A block's generation rose.
    Raised(i64),
    /// The request that a block's generation led to has failed, and is made again.
    Retry { generation: i64, failed: i64 },
    /// That request is still running, and is only waited for.
    Resume { request: i64 },
    /// An action, or a snapshot taken before another step, with a random id.
    Once(String),
}

impl Trigger {
    pub fn once() -> Self {
        Self::Once(format!("{:016x}", fastrand::u64(..)))
    }
}

/// Entries by block name. Released providers read this format, so it may only gain members.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record(BTreeMap<String, Entry>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
struct Entry {
    /// The highest generation that has been configured.
    seen: i64,
    /// The number that Rancher was sent for that generation; 0 if it ran nothing.
    request: i64,
    /// The highest number known to have been sent. Nodes skip the work for one that they have seen.
    highest: i64,
    /// The id and number of the last request that came from no block.
    #[serde(skip_serializing_if = "Option::is_none")]
    once: Option<(String, i64)>,
}

impl Record {
    /// The cluster's record. One that has none, or a mangled one, takes its live counters.
    pub fn of(cluster: &Object) -> Self {
        serde_json::from_str(cluster.annotation(ANNOTATION))
            .unwrap_or_else(|_| Self::starting_at(|operation| operation.counter(cluster)))
    }

    /// A record in which these generations count as seen, and none has run.
    pub fn starting_at(generation: impl Fn(Operation) -> i64) -> Self {
        let mut record = Self::default();
        for operation in Operation::ALL
            .into_iter()
            .filter(|one| generation(*one) > 0)
        {
            record.remember(operation, 0).seen = generation(operation);
        }
        record
    }

    pub fn write_to(&self, cluster: &mut Object) {
        cluster.set_annotation(ANNOTATION, &serde_json::to_string(self).unwrap_or_default());
    }

    pub fn seen(&self, operation: Operation) -> i64 {
        self.entry(operation).seen
    }

    /// The number of the request that the highest generation led to, if it led to one.
    pub fn request(&self, operation: Operation) -> Option<i64> {
        Some(self.entry(operation).request).filter(|request| *request > 0)
    }

    /// The number of the last request that came from no block.
    pub fn last_once(&self, operation: Operation) -> Option<i64> {
        self.entry(operation).once.map(|(_, request)| request)
    }

    pub fn highest(&self, operation: Operation) -> i64 {
        self.entry(operation).highest
    }

    /// If the trigger has already been acted on, the number of its request; 0 if it has none.
    pub fn answer_to(&self, operation: Operation, trigger: &Trigger) -> Option<i64> {
        let entry = self.entry(operation);
        match *trigger {
            Trigger::Raised(generation) if generation > entry.seen => None,
            Trigger::Retry { generation, failed }
                if (generation, failed) == (entry.seen, entry.request) =>
            {
                None
            }
            Trigger::Raised(generation) | Trigger::Retry { generation, .. } => {
                let is_latest = generation == entry.seen;
                Some(if is_latest { entry.request } else { 0 })
            }
            Trigger::Resume { request } => Some(request),
            Trigger::Once(ref id) => entry
                .once
                .filter(|(known, _)| known == id)
                .map(|(_, request)| request),
        }
    }

    pub fn note(&mut self, operation: Operation, trigger: &Trigger, request: i64) {
        let entry = self.remember(operation, request);
        match trigger {
            Trigger::Raised(generation) | Trigger::Retry { generation, .. } => {
                (entry.seen, entry.request) = (*generation, request)
            }
            Trigger::Once(id) => entry.once = Some((id.clone(), request)),
            Trigger::Resume { .. } => {}
        }
    }

    /// Keeps a number from being used again after its request has left the spec.
    pub fn retire(&mut self, operation: Operation, number: i64) {
        self.remember(operation, number);
    }

    fn remember(&mut self, operation: Operation, number: i64) -> &mut Entry {
        let entry = self.0.entry(operation.block().name.to_owned()).or_default();
        entry.highest = entry.highest.max(number);
        entry
    }

    fn entry(&self, operation: Operation) -> Entry {
        let entry = self.0.get(operation.block().name);
        entry.cloned().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::cluster::spec::fixtures::with_config;
    use crate::kube::strategies::seeded;

    #[test]
    fn a_cluster_without_a_readable_record_takes_its_live_counters() {
        let mut cluster = with_config(json!({"etcdSnapshotRestore": {"generation": 4}}));
        assert_eq!(Record::of(&cluster).seen(Operation::Restore), 4);
        cluster.set_annotation(ANNOTATION, "mangled");
        assert_eq!(Record::of(&cluster).seen(Operation::Restore), 4);
        Record::default().write_to(&mut cluster);
        assert_eq!(Record::of(&cluster).seen(Operation::Restore), 0);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn only_a_new_highest_generation_fires(generations in prop::collection::vec(0..8_i64, 0..20)) {
            let (mut cluster, mut highest) = (Object(json!({})), 0);
            for (request, generation) in (1..).zip(generations) {
                let (mut record, trigger) = (Record::of(&cluster), Trigger::Raised(generation));
                let fires = record.answer_to(Operation::Restore, &trigger).is_none();
                prop_assert_eq!(fires, generation > highest);
                if fires {
                    record.note(Operation::Restore, &trigger, request);
                    record.write_to(&mut cluster);
                    prop_assert_eq!(Record::of(&cluster).answer_to(Operation::Restore, &trigger), Some(request));
                    highest = generation;
                }
            }
        }
    }
}
