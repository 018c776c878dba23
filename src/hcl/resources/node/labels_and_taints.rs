//! `labels` and `taints`, between HCL and the Node.

use crate::kube::{Taint, label};
use crate::rancher::workload::LabelsAndTaints;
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
            true => Some(
                "Rancher and RKE2 manage that label, and a role is fixed when a node registers",
            ),
            false => label::check(key, value.text()).err(),
        };
        if let Some(rule) = broken {
            let detail = format!("Label {key:?} cannot be set: {rule}.");
            let path = Path::from("labels").key(key);
            diagnostics.push(Diagnostic::error("Invalid label", detail).at(path));
        }
    }
    let taints = config.get("taints").items().iter();
    if let Err(problem) = Taint::parse_all(taints.filter_map(Value::as_str)) {
        let detail = format!("The {problem}.");
        diagnostics.push(Diagnostic::error("Invalid taint", detail).at("taints"));
    }
}

/// Those that are known.
pub fn of(value: &Value) -> LabelsAndTaints {
    let labels = value.get("labels").entries();
    let labels = labels.filter_map(|(key, value)| Some((key.into(), value.as_str()?.into())));
    let taints = value.get("taints").items().iter();
    LabelsAndTaints {
        labels: labels.collect(),
        taints: taints
            .filter_map(|taint| Taint::parse(taint.text()).ok())
            .collect(),
    }
}

/// Gives each key in state the node's value, and drops those that the node lacks.
pub fn refresh(state: &mut Value, live: &LabelsAndTaints) {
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
