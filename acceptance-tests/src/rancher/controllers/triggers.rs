//! Which controllers a change of an object wakes.

use std::sync::Arc;

use serde_json::Value;

use super::{access, node_plan};
use crate::rancher::State;
use crate::rancher::cache::cluster_of;
use crate::rancher::json::Json;
use crate::rancher::kind::{Key, Kind};

pub(crate) fn on_change(state: &Arc<State>, kind: Kind, object: &Value) {
    if let Some(cluster) = cluster_of(kind, object) {
        state.wake(&cluster);
    }
    if matches!(kind, Kind::Secret | Kind::ConfigMap) {
        for cluster in object
            .annotation(node_plan::AUTHORIZED)
            .split_terminator(',')
        {
            state.wake(&Key::of(object).sibling(cluster));
        }
    }
    if matches!(kind, Kind::MachineConfig(_) | Kind::Secret) {
        state.wake_blocked();
        access::follow_creator(state, kind, object);
    }
}
