//! The planned values of `rke2_node_group`, which rest on state and the configuration alone.

use super::model::Private;
use super::schema::{self, ARN, COUNTS, HASH, IN_SYNC, NAME, VERSION};
use crate::cluster::plan::effects::{self, Effect};
use crate::cluster::plan::output;
use crate::cluster::spec::Impact;
use crate::hcl::change_outputs::{self, AWAITING, EFFECTS};
use crate::node_group::{
    InstanceCounts, InstanceHistory, NodeGroupPlan, RollPolicy, TemplateChange,
};
use crate::terraform::Value;

pub fn create(config: &Value) -> Value {
    let mut planned = config.clone();
    planned.set("id", config.get(NAME).clone());
    planned.set_unknown(COUNTS);
    planned.set(ARN, Value::Unknown);
    planned.set(IN_SYNC, true);
    planned.set(Impact::ATTRIBUTE, Impact::None);
    change_outputs::plan(&mut planned, Some(Vec::new()));
    planned
}

/// The plan and the apply each make one, and so agree on what may be done.
pub struct Update<'a> {
    pub before: &'a Value,
    pub after: &'a Value,
    pub private: &'a Private,
    policy: RollPolicy,
    /// What state knows of the cluster that the group leaves says nothing of the next.
    blank: InstanceHistory,
}

impl<'a> Update<'a> {
    pub fn new(before: &'a Value, after: &'a Value, private: &'a Private) -> Self {
        Self {
            before,
            after,
            private,
            policy: schema::policy(after),
            blank: InstanceHistory::default(),
        }
    }

    pub fn has_other_cluster(&self) -> bool {
        let wanted = self.after.get("cluster_id");
        self.changes("cluster_id") && !self.private.cluster.is_named_by(wanted)
    }

    /// The ARN whose account and region the group must have; none if the user has named another.
    pub fn arn(&self) -> &'a str {
        match self.changes("region") {
            true => "",
            false => self.before.get(ARN).text(),
        }
    }

    pub fn group_plan(&self) -> NodeGroupPlan<'_> {
        let moves = self.has_other_cluster() && !self.after.get("cluster_id").is_unknown();
        NodeGroupPlan {
            name: self.before.get(NAME).text(),
            policy: &self.policy,
            history: if moves {
                &self.blank
            } else {
                &self.private.group
            },
            counts: (schema::counts(self.before).filter(|_| !moves)).unwrap_or_default(),
            change: match self.has_hashes() {
                true if self.changes(HASH) => TemplateChange::Content,
                false if self.changes(VERSION) => TemplateChange::Version,
                _ => TemplateChange::None,
            },
        }
    }

    /// With both, the plan says the same before and after AWS has numbered the version.
    fn has_hashes(&self) -> bool {
        ![self.before, self.after]
            .iter()
            .any(|side| side.get(HASH).text().is_empty())
    }

    /// Whether the plan that is made at apply will show the same effects.
    fn is_known(&self) -> bool {
        // That plan keeps the effects in state if it turns out empty.
        let keeps_none = self.before.get(EFFECTS).items().is_empty();
        let is_foreseen = self.has_hashes() && (self.changes(HASH) || keeps_none);
        let mut arguments = self.after.entries();
        arguments.all(|(name, value)| !value.has_unknown() || (name == VERSION && is_foreseen))
    }

    pub fn lacks_annotations(&self) -> bool {
        !self.before.get(IN_SYNC).is_true()
    }

    /// Whether the apply has instances to replace, to count or to wait for.
    pub fn is_due(&self) -> bool {
        self.group_plan().has_work()
            || self.changes(VERSION)
            || self.changes("region")
            || self.has_other_cluster()
            || change_outputs::is_due(self.before)
            || schema::counts(self.before).is_none()
    }

    pub fn planned(&self) -> Value {
        let mut planned = self.after.clone();
        planned.copy_from(self.before, COUNTS);
        planned.copy_from(
            self.before,
            ["id", ARN, Impact::ATTRIBUTE, EFFECTS, AWAITING],
        );
        planned.set(IN_SYNC, true);
        if !self.has_other_cluster() {
            planned.set("cluster_id", self.before.get("cluster_id").clone());
        }
        if planned == *self.before && !self.is_due() {
            return planned;
        }
        let (group_plan, is_known) = (self.group_plan(), self.is_known());
        if self.is_due() || !is_known {
            schema::set_counts(&mut planned, Some(InstanceCounts::default()));
            if !is_known || self.policy.is_paused {
                planned.set_unknown(COUNTS);
            } else if !group_plan.may_roll() {
                planned.set("outdated_instances", Value::Unknown);
            }
        }
        if self.changes("region") {
            planned.set(ARN, Value::Unknown);
        }
        let mut effects = group_plan.effects();
        effects.extend(change_outputs::is_due(self.before).then_some(Effect::Await));
        let impact = is_known.then(|| effects::worst(&effects).into());
        planned.set(Impact::ATTRIBUTE, impact.unwrap_or(Value::Unknown));
        let mut rows = output::rows(&effects, None);
        let allowed = output::of_allowed_changes(self.before, self.after, group_plan.has_work());
        rows.extend(allowed);
        change_outputs::plan(&mut planned, is_known.then_some(rows));
        planned
    }

    fn changes(&self, name: &str) -> bool {
        self.before.get(name) != self.after.get(name)
    }
}
