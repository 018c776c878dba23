//! What the webhook refuses in the customization of an agent.
//!
//! Follows `pkg/resources/common/deployment_customization.go`, and `validatePodDisruptionBudget` and
//! `validatePriorityClass` in `pkg/resources/provisioning.cattle.io/v1/cluster/validator.go`, of
//! rancher/webhook. In an affinity it checks only keys.

use serde_json::Value;

use super::review::{Admission, Review, require};
use crate::rancher::json::Json;

pub(crate) const SCHEDULING_FEATURE: &str = "cluster-agent-scheduling-customization";
const AGENTS: [&str; 2] = [
    "clusterAgentDeploymentCustomization",
    "fleetAgentDeploymentCustomization",
];

pub(super) fn placement(review: &Review) -> Admission {
    for agent in AGENTS {
        let customization = &review.new["spec"][agent];
        for (index, toleration) in customization["appendTolerations"]
            .items()
            .iter()
            .enumerate()
        {
            label_name(
                &format!("{agent}.appendTolerations[{index}]"),
                toleration["key"].text(),
            )?;
        }
        keys_within(
            &format!("{agent}.overrideAffinity"),
            &customization["overrideAffinity"],
        )?;
    }
    Ok(())
}

fn keys_within(path: &str, affinity: &Value) -> Admission {
    for (name, member) in affinity.fields() {
        match name.as_str() {
            "key" => label_name(path, member.text())?,
            _ => keys_within(path, member)?,
        }
    }
    (affinity.items().iter()).try_for_each(|item| keys_within(path, item))
}

/// The empty key, with which a toleration tolerates every taint, is refused too.
fn label_name(path: &str, key: &str) -> Admission {
    let name = key.split_once('/').map_or(key, |(_, name)| name);
    let is_inner = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let is_name = (1..=63).contains(&name.len())
        && name.chars().all(is_inner)
        && name.trim_matches(['-', '_', '.']) == name;
    let rule = match name {
        "" => "be non-empty",
        _ => "consist of alphanumeric characters",
    };
    let message = format!("* spec.{path}: Invalid value: {key:?}: name part must {rule}");
    require(is_name, 422, message)
}

pub(super) fn scheduling(review: &Review) -> Admission {
    for agent in AGENTS {
        let [old, new] =
            [review.old, review.new].map(|it| &it["spec"][agent]["schedulingCustomization"]);
        if !review.is_scheduling_on {
            let is_kept = |part| new[part].is_null() || new[part] == old[part];
            let message = format!("the '{SCHEDULING_FEATURE}' feature must be enabled");
            require(
                is_kept("podDisruptionBudget") && is_kept("priorityClass"),
                400,
                message,
            )?;
        } else if let budget @ Value::Object(_) = &new["podDisruptionBudget"] {
            let is_valid = match (
                budget["minAvailable"].text(),
                budget["maxUnavailable"].text(),
            ) {
                ("", "") | ("0", "0") => false,
                (min, max) => ["", "0"].contains(&min) || ["", "0"].contains(&max),
            };
            let message = "both minAvailable and maxUnavailable cannot be set to a non zero value";
            require(is_valid, 400, message)?;
        }
    }
    Ok(())
}
