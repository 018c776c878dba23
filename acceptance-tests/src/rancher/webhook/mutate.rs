//! What the webhook changes in a write.
//!
//! Follows `pkg/resources/provisioning.cattle.io/v1/cluster/mutator.go` and
//! `pkg/resources/common/mutation.go` in rancher/webhook.

use serde_json::Value;

use super::review::{Refusal, Review};
use super::{patch, psact};
use crate::rancher::controllers::typed;
use crate::rancher::json::{CREATOR, Json};
use crate::rancher::profile::Behaviour;

/// The mutations as JSON Patch operations. A dry run gets none, although it is validated in full.
///
/// They are worked out between two copies that went through Go's types. kube-apiserver applies them
/// to the request as it came, and fails the write if that lacks a member which they lead through.
pub(super) async fn patch(review: &Review<'_>) -> Result<Vec<Value>, Refusal> {
    if review.dry_run {
        return Ok(Vec::new());
    }
    let mut before = review.new.clone();
    if review.is_cluster && review.has(Behaviour::WebhookPatchesTypedCopy) {
        before["spec"] = typed::normalized(&before["spec"], review.kube.profile);
    }
    let mut object = before.clone();
    if review.is_create && !review.has_no_creator() {
        object["metadata"]["annotations"][CREATOR] = review.user.into();
    }
    if review.is_cluster && object["spec"]["rkeConfig"].is_object() {
        psact::apply(review, &mut object).await?;
        if review.has(Behaviour::WebhookGuardsPools)
            && object.annotation("provisioning.cattle.io/allow-dynamic-schema-drop") != "true"
        {
            restore_dynamic_schemas(review.old, &mut object);
        }
    }
    Ok(patch::between(&before, &object))
}

fn restore_dynamic_schemas(old: &Value, cluster: &mut Value) {
    let old_pools = old["spec"]["rkeConfig"]["machinePools"].items();
    let pools = cluster
        .pointer_mut("/spec/rkeConfig/machinePools")
        .and_then(Value::as_array_mut);
    for pool in pools
        .into_iter()
        .flatten()
        .filter(|pool| pool["dynamicSchemaSpec"].text().is_empty())
    {
        let before = old_pools.iter().find(|old| old["name"] == pool["name"]);
        if let Some(schema) = before.and_then(|old| old.get("dynamicSchemaSpec")) {
            pool["dynamicSchemaSpec"] = schema.clone();
        }
    }
}
