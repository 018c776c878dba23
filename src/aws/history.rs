//! What a group's scaling activities tell of its instances, those that are gone included.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_autoscaling::types::Activity;
use aws_sdk_autoscaling::types::ScalingActivityStatusCode::{Cancelled, Failed};
use jiff::Timestamp;

use crate::kube::redact;

#[derive(Clone, Debug, Default)]
pub struct History {
    /// When each last came into the group, by whatever way.
    pub entered: BTreeMap<String, Timestamp>,
    /// Those that may have run before they entered: attached, or from a warm pool.
    pub ran_before: BTreeSet<String>,
    /// When each last went on standby.
    pub on_standby: BTreeMap<String, Timestamp>,
    pub terminated: BTreeSet<String>,
    /// These may run on, and are no longer the group's.
    pub detached: BTreeSet<String>,
    /// Why the latest launch failed, if it did.
    pub failure: Option<String>,
    has_seen_a_launch: bool,
}

impl History {
    pub(super) fn of(activities: &[Activity]) -> Self {
        let mut history = Self::default();
        history.extend(activities);
        history
    }

    /// Takes them newest first, as AWS lists them.
    pub(super) fn extend(&mut self, activities: &[Activity]) {
        for activity in activities {
            let description = activity.description().unwrap_or_default();
            // Such an instance is not the group's until it is launched from the pool.
            if description.contains(" into warm pool") {
                continue;
            }
            let verb = description.split(' ').next().unwrap_or_default();
            if verb == "Launching" && !std::mem::replace(&mut self.has_seen_a_launch, true) {
                self.failure = matches!(activity.status_code(), Some(Failed | Cancelled))
                    .then(|| redact(activity.status_message().unwrap_or_default()));
            }
            let mut words = description.split([' ', '.', ',']);
            let Some(id) = words.find(|word| word.starts_with("i-")).map(str::to_owned) else {
                continue;
            };
            let started = activity.start_time();
            match (verb, started.map(|at| Timestamp::from_second(at.secs()))) {
                ("Launching" | "Attaching", Some(Ok(at))) => {
                    if !description.starts_with("Launching a new EC2 instance:") {
                        self.ran_before.insert(id.clone());
                    }
                    self.entered.entry(id).or_insert(at);
                }
                ("Moving", Some(Ok(at))) if description.contains(" to Standby") => {
                    self.on_standby.entry(id).or_insert(at);
                }
                ("Terminating", _) => _ = self.terminated.insert(id),
                ("Detaching", _) if !self.has_had(&id) => _ = self.detached.insert(id),
                _ => {}
            }
        }
    }

    /// When the group started it for the first time, if it did.
    pub fn launch(&self, instance: &str) -> Option<Timestamp> {
        let entered = self.entered.get(instance).copied();
        entered.filter(|_| !self.ran_before.contains(instance))
    }

    pub fn has_had(&self, instance: &str) -> bool {
        self.entered.contains_key(instance) || self.terminated.contains(instance)
    }
}

#[cfg(test)]
mod tests {
    use aws_sdk_autoscaling::primitives::DateTime;

    use super::*;

    fn history(newest_first: &[&str]) -> History {
        let activity = |description: &&str| {
            let failed = description.split_once("Status Reason: ");
            Activity::builder()
                .description(*description)
                .start_time(DateTime::from_secs(60))
                .set_status_code(
                    failed.map(|(_, why)| if why == "Gave up" { Cancelled } else { Failed }),
                )
                .set_status_message(failed.map(|(_, reason)| reason.into()))
                .build()
        };
        History::of(&Vec::from_iter(newest_first.iter().map(activity)))
    }

    #[test]
    fn the_latest_word_on_an_instance_or_a_launch_counts() {
        let failed = "Launching a new EC2 instance.  Status Reason: No capacity";
        let history = history(&[
            "Terminating EC2 instance: i-1",
            failed,
            "Attaching an existing EC2 instance: i-3",
            "Detaching EC2 instance: i-3",
            "Detaching EC2 instance: i-2",
            "Launching a new EC2 instance: i-2",
        ]);
        assert!(history.has_had("i-1") && history.has_had("i-3") && !history.has_had("i-4"));
        assert_eq!(history.detached, ["i-2".to_owned()].into());
        assert_eq!(history.failure.as_deref(), Some("No capacity"));
        let recovered = self::history(&["Launching a new EC2 instance: i-1", failed]);
        assert_eq!(recovered.failure, None);
        let cancelled = self::history(&["Launching a new EC2 instance.  Status Reason: Gave up"]);
        assert_eq!(cancelled.failure.as_deref(), Some("Gave up"));
    }

    #[test]
    fn only_a_first_start_is_a_launch() {
        let history = history(&[
            "Moving EC2 instance out of Standby: i-2",
            "Moving EC2 instance to Standby: i-1",
            "Launching a new EC2 instance: i-1",
            "Attaching an existing EC2 instance: i-2",
            "Detaching EC2 instance: i-2",
            "Launching a new EC2 instance: i-2",
            "Launching a new EC2 instance from warm pool: i-3",
            "Launching a new EC2 instance into warm pool: i-4",
        ]);
        assert!(!history.has_had("i-4"));
        let launches = ["i-1", "i-2", "i-3", "i-4"].map(|id| history.launch(id).is_some());
        assert_eq!(launches, [true, false, false, false]);
        assert_eq!(Vec::from_iter(history.on_standby.keys()), ["i-1"]);
    }
}
