//! `labels` and `taints`, between HCL and the Node.

use crate::kube::{Taint, label};
use crate::rancher::workload::NodeMarks;
use crate::terraform::{Diagnostic, Diagnostics, Path, Value};
use crate::wording::listed;

/// Rancher and RKE2 know a node's machine and roles by these.
const RESERVED: [&str; 4] = [
    "rke.cattle.io/",
    "node-role.kubernetes.io/etcd",
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
];

pub fn validate(config: &Value, diagnostics: &mut Diagnostics) {
    for (key, value) in config.get("labels").entries() {
        let is_reserved =
            |name: &&str| key == *name || (name.ends_with('/') && key.starts_with(name));
        let broken = match RESERVED.iter().any(is_reserved) {
            true => Some("Rancher and RKE2 keep it, and a role is fixed when a node registers"),
            false => label::check(key, value.text()).err(),
        };
        diagnostics.extend(broken.map(|rule| {
            Diagnostic::error(
                "Invalid label",
                format!("Label {key:?} cannot be set: {rule}."),
            )
            .at(Path::from("labels").key(key))
        }));
    }
    let taints = Taint::parse_all(
        config
            .get("taints")
            .items()
            .iter()
            .filter_map(Value::as_str),
    );
    diagnostics.extend(
        taints.err().map(|problem| {
            Diagnostic::error("Invalid taint", format!("The {problem}.")).at("taints")
        }),
    );
}

/// Those that are known.
pub fn of(value: &Value) -> NodeMarks {
    let labels = value.get("labels").entries();
    let labels = labels.filter_map(|(key, value)| Some((key.into(), value.as_str()?.into())));
    let taints = value.get("taints").items().iter();
    NodeMarks {
        labels: labels.collect(),
        taints: taints
            .filter_map(|taint| Taint::parse(taint.text()).ok())
            .collect(),
    }
}

/// Gives each key in state the node's value, and drops those that the node lacks.
pub fn refresh(state: &mut Value, live: &NodeMarks) {
    if let Some(Value::Map(labels)) = state.get_mut("labels") {
        labels.retain(|key, value| value.is_null() || live.labels.contains_key(key));
        for (key, value) in labels.iter_mut().filter(|(_, value)| !value.is_null()) {
            *value = live.labels.get(key).cloned().into();
        }
    }
    if let Some(Value::List(taints)) = state.get_mut("taints") {
        let current = |spelt: Value| match Taint::parse(spelt.text()) {
            Ok(ours) if !live.taints.contains(&ours) => {
                let other = live.taints.iter().find(|taint| taint.displaces(&ours));
                other.map(|taint| taint.to_string().into())
            }
            _ => Some(spelt),
        };
        *taints = taints.drain(..).filter_map(current).collect();
    }
}

pub fn eviction_warning(before: &Value, after: &Value) -> Option<Diagnostic> {
    let (old, mut added) = (of(before).taints, of(after).taints);
    added.retain(|taint| taint.effect == "NoExecute" && !old.contains(taint));
    (!added.is_empty()).then(|| {
        let detail = format!(
            "Every pod on it that does not tolerate {} is deleted, whatever its disruption budget.",
            listed(added)
        );
        Diagnostic::warning("A NoExecute taint evicts the node's pods", detail).at("taints")
    })
}
