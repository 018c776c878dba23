//! What a group's earlier readings have shown, as private state. AWS forgets after six weeks.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};

use crate::cluster::state::PauseEffect;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct InstanceHistory {
    /// Those that the group has, or that still have a machine.
    pub instances: BTreeMap<String, Seen>,
    /// The group's ARN, once one of its instances is seen to be a machine of the cluster.
    pub proven: String,
    /// The launch of the earliest such instance. Until then the group may have served another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serves_since: Option<i64>,
    pub has_servers: bool,
    /// From these, a plan counts what another version outdates.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub living: Vec<Living>,
    #[serde(skip_serializing_if = "PauseEffect::is_nothing")]
    pub pause: PauseEffect,
    /// How many machines have outlived their instances.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub orphaned: Option<NonZeroUsize>,
}

/// Times are in seconds since 1970.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Seen {
    /// The first sign of it.
    pub since: i64,
    /// `None` unless the group is known to have started it, and not merely taken it in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launched_at: Option<i64>,
    pub has_joined: bool,
    /// Another cluster whose node it is or was.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub other_cluster: String,
    /// The `launch_template_hash` under which it was last up to date.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub hash: String,
}

/// An instance that is replaced only if it is outdated or on standby.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Living {
    /// Of the group's own template.
    pub version: Option<i64>,
    pub is_outdated: bool,
    #[serde(rename = "is_set_aside")]
    pub is_on_standby: bool,
    /// Whether it came after another was put on standby.
    pub is_surge: bool,
    /// As in [`Seen`].
    #[serde(skip_serializing_if = "String::is_empty")]
    pub hash: String,
}

impl InstanceHistory {
    /// What still holds once the group is bound to another cluster than `old`.
    pub fn leaving(&self, old: &str) -> Self {
        let mut instances = self.instances.clone();
        for seen in instances.values_mut().filter(|seen| seen.has_joined) {
            (seen.has_joined, seen.other_cluster) = (false, old.into());
        }
        Self {
            instances,
            ..Self::default()
        }
    }
}

impl Living {
    /// What a roll has begun is finished, even if it may begin no more.
    pub fn is_due(&self, rolls: bool) -> bool {
        self.is_on_standby || (self.is_outdated && (rolls || self.is_surge))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_member_keeps_its_stored_name() {
        let seen = json!({
            "since": 1, "launched_at": 1, "has_joined": true, "other_cluster": "a/b", "hash": "a",
        });
        let living = json!({
            "version": 2, "is_outdated": true, "is_set_aside": true, "is_surge": true, "hash": "a",
        });
        let stored = json!({
            "instances": {"i-1": seen}, "proven": "arn", "serves_since": 1, "has_servers": true,
            "living": [living], "pause": "withdraw_rotation", "orphaned": 1,
        });
        let history: InstanceHistory = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(json!(history), stored);
    }
}
