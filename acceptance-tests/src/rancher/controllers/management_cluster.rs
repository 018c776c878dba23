//! Gives each cluster its management cluster and a default registration token.
//!
//! Follows Rancher's `pkg/controllers/provisioningv2/cluster/controller.go`.

use serde_json::Value;

use super::Pass;
use crate::harness::lock;
use crate::rancher::json::random;
use crate::rancher::records::{ManagementCluster, RegistrationToken};

const DEFAULT_TOKEN: &str = "default-token";

pub(super) fn create(pass: &mut Pass) {
    if !pass.memory.management_id.is_empty() {
        return;
    }
    let id = format!("c-m-{}", random(8));
    let token = RegistrationToken::new(pass.state, DEFAULT_TOKEN, Value::Null);
    let cluster = ManagementCluster {
        id: id.clone(),
        key: pass.key.clone(),
        tokens: [(DEFAULT_TOKEN.into(), token)].into(),
    };
    lock(&pass.state.management).insert(id.clone(), cluster);
    pass.memory.management_id = id;
}

pub(super) fn remove(pass: &Pass) {
    lock(&pass.state.management).remove(&pass.memory.management_id);
}
