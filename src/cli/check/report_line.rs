//! The lines of the report that follow from Rancher's version.

use super::finding::{Finding, Grade};
use crate::rancher::{Behaviour, ServerVersion};

const OLDEST_SUPPORTED: [u32; 3] = [2, 7, 0];

/// A behaviour, its subject, its grade where the server has it, and what it means.
#[rustfmt::skip]
const LINES: [(Behaviour, &str, Grade, &str); 19] = [
    (Behaviour::ShufflesArguments, "Shuffles arguments", Grade::Note, "with a pod security template and kube-apiserver-arg, any write may restart the servers"),
    (Behaviour::DropsArguments, "Drops arguments", Grade::Note, "kube-apiserver-arg loses repeated flags and those without a value"),
    (Behaviour::FailsOnNoArguments, "Refuses empty list", Grade::Ok, "the provider leaves out an empty kube-apiserver-arg"),
    (Behaviour::FreezesHealth, "Freezes health", Grade::Note, "machines keep their last health while their cluster is out of reach"),
    (Behaviour::OperationsDrain, "Operations drain", Grade::Note, "snapshots and rotations drain nodes, if draining is enabled"),
    (Behaviour::ListsSnapshotsLate, "Late snapshots", Grade::Ok, "no new snapshot is listed while a rollout waits"),
    (Behaviour::ChecksRestores, "Checks restores", Grade::Ok, "the webhook refuses to take a spec from a snapshot without one"),
    (Behaviour::PoolLabelsReplace, "Pool labels replace", Grade::Note, "new labels, taints or roles of a pool replace its machines"),
    (Behaviour::RejoinsWorkers, "Rejoins workers", Grade::Note, "a new control-plane machine can restart every worker"),
    (Behaviour::DualStackByDefault, "Dual stack default", Grade::Ok, "no stack_preference means dual, and not ipv4"),
    (Behaviour::KeepsEmptyPools, "Keeps empty pools", Grade::Ok, "a pool of quantity 0 keeps its MachineDeployment"),
    (Behaviour::LimitsValues, "Limits values", Grade::Ok, "the cluster's CRD refuses values that are too long or out of range"),
    (Behaviour::AgentScheduling, "Agent scheduling", Grade::Ok, "scheduling_customization can be set, once its feature is on"),
    (Behaviour::PoolAutoscaling, "Pool autoscaling", Grade::Ok, "autoscaling_min_size and autoscaling_max_size can be set"),
    (Behaviour::S3Retention, "S3 retention", Grade::Ok, "retention can be set in s3_config"),
    (Behaviour::TokenLifetimes, "Token lifetimes", Grade::Ok, "a registration token keeps its ttl"),
    (Behaviour::RotatesTokens, "Rotates tokens", Grade::Ok, "registration tokens expire by default"),
    (Behaviour::HidesExtensionKeys, "Hides ext/ keys", Grade::Ok, "an API key that starts with ext/ cannot use /v3/tokens"),
    (Behaviour::SqlCache, "SQL cache", Grade::Ok, "/v1 ignores label selectors by default, so the provider filters"),
];

pub fn judge_version(version: &ServerVersion) -> Vec<Finding> {
    let (grade, remark) = match version.numbers() {
        None => (
            Grade::Note,
            ", not a numbered release, so taken for the newest",
        ),
        Some(numbers) if numbers < OLDEST_SUPPORTED => {
            (Grade::Fail, ", and the provider needs 2.7 or later")
        }
        Some(_) => (Grade::Ok, ""),
    };
    let support = Finding(grade, "Version", format!("{}{remark}", version.0));
    let (grade, detail) = if version.has(Behaviour::EmptyApply) {
        (
            Grade::Note,
            "affected: a write that erases a cluster's finalizers can delete all its machines. \
             This provider never sends one, but rancher2 does. Upgrade to 2.7.5 or later",
        )
    } else {
        (
            Grade::Ok,
            "not affected: erased finalizers do not delete machines",
        )
    };
    let others = LINES.map(|(behaviour, subject, grade, meaning)| {
        if version.has(behaviour) {
            Finding(grade, subject, format!("yes: {meaning}"))
        } else {
            Finding(Grade::Ok, subject, "no".into())
        }
    });
    let first = [support, Finding(grade, "Empty apply", detail.into())];
    first.into_iter().chain(others).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grades_support_and_the_empty_apply_by_version() {
        for (version, grades) in [
            ("v2.6.14", [Grade::Fail, Grade::Note]),
            ("v2.7.0", [Grade::Ok, Grade::Note]),
            ("v2.7.4", [Grade::Ok, Grade::Note]),
            ("v2.7.5", [Grade::Ok, Grade::Ok]),
            ("v2.10.0-rc1", [Grade::Ok, Grade::Ok]),
            ("v2.7-0a1b2c-head", [Grade::Ok, Grade::Ok]),
            ("dev", [Grade::Note, Grade::Ok]),
        ] {
            let findings = judge_version(&ServerVersion(version.into()));
            assert_eq!([findings[0].0, findings[1].0], grades, "{version}");
        }
    }
}
