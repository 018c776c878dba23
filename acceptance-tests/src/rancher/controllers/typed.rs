//! What a round trip through Rancher's Go types does to a cluster's spec.
//!
//! Follows the JSON tags in `pkg/apis/{provisioning,rke}.cattle.io/v1`.

use jiff::SignedDuration;
use serde_json::{Map, Value, json};

use crate::rancher::json::Json;
use crate::rancher::profile::{Behaviour, Profile};

/// Held as free-form JSON, or as pointers that keep a zero.
const VERBATIM: [&str; 14] = [
    "autoscalingMaxSize",
    "autoscalingMinSize",
    "chartValues",
    "config",
    "enableNetworkPolicy",
    "ignoreDaemonSets",
    "machineGlobalConfig",
    "maxUnhealthy",
    "overrideAffinity",
    "quantity",
    "replicaCount",
    "rollingUpdate",
    "tolerationSeconds",
    "unhealthyRange",
];
const STRING_MAPS: [&str; 5] = [
    "labels",
    "machineDeploymentAnnotations",
    "machineDeploymentLabels",
    "matchLabels",
    "rewrite",
];
const DURATIONS: [&str; 3] = [
    "drainBeforeDeleteTimeout",
    "nodeStartupTimeout",
    "unhealthyNodeTimeout",
];

pub(crate) fn normalized(spec: &Value, profile: Profile) -> Value {
    let mut spec = omit_empty(spec);
    fill(&mut spec, json!({"localClusterAuthEndpoint": {}}));
    let Some(config) = spec.get_mut("rkeConfig") else {
        return spec;
    };
    fill(
        config,
        json!({"upgradeStrategy": {}, "chartValues": null, "machineGlobalConfig": null}),
    );
    if profile.has(Behaviour::AgentCustomization) {
        fill(config, json!({"machinePoolDefaults": {}}));
    }
    if profile.has(Behaviour::DataDirectories) {
        fill(config, json!({"dataDirectories": {}}));
    }
    for tier in ["controlPlaneDrainOptions", "workerDrainOptions"] {
        let options = &mut config["upgradeStrategy"][tier];
        let zeros = json!({
            "enabled": false, "force": false, "deleteEmptyDirData": false, "disableEviction": false,
            "gracePeriod": 0, "timeout": 0, "skipWaitForDeleteTimeoutSeconds": 0,
        });
        fill(options, zeros);
        if !profile.has(Behaviour::StaticCrds) {
            fill(
                options,
                json!({"ignoreDaemonSets": null, "ignoreErrors": false, "preDrainHooks": null, "postDrainHooks": null}),
            );
        }
    }
    for selector in each(config, "machineSelectorConfig") {
        fill(selector, json!({"config": null}));
    }
    for source in each(config, "machineSelectorFiles").flat_map(|entry| each(entry, "fileSources"))
    {
        fill(&mut source["secret"], json!({"name": ""}));
        fill(&mut source["configMap"], json!({"name": ""}));
    }
    spec
}

fn each<'a>(parent: &'a mut Value, list: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    parent
        .get_mut(list)
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
}

/// Adds the fields that Go writes even when they are zero.
fn fill(object: &mut Value, zeros: Value) {
    for (field, zero) in zeros.fields() {
        if object.get(field).is_none() {
            object[field] = zero.clone();
        }
    }
}

fn omit_empty(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(omit_empty).collect(),
        Value::Object(fields) => {
            let kept = fields
                .iter()
                .filter_map(|(name, field)| Some((name.clone(), typed_field(name, field)?)));
            Value::Object(kept.collect::<Map<_, _>>())
        }
        scalar => scalar.clone(),
    }
}

fn typed_field(name: &str, value: &Value) -> Option<Value> {
    let unless_empty = |map: Value| (map != json!({})).then_some(map);
    match name {
        _ if value.is_null() => None,
        _ if VERBATIM.contains(&name) => Some(value.clone()),
        _ if STRING_MAPS.contains(&name) => unless_empty(value.clone()),
        _ if DURATIONS.contains(&name) => {
            Some(duration(value.text()).map_or_else(|| value.clone(), Into::into))
        }
        "limits" | "requests" => unless_empty(
            value
                .fields()
                .map(|(resource, amount)| (resource, quantity(amount)))
                .collect(),
        ),
        "mirrors" | "configs" => unless_empty(
            value
                .fields()
                .map(|(host, entry)| (host, omit_empty(entry)))
                .collect(),
        ),
        _ if *value == false || *value == 0 || *value == "" || *value == json!([]) => None,
        _ => Some(omit_empty(value)),
    }
}

/// Go's spelling: `300s` becomes `5m0s`.
fn duration(text: &str) -> Option<String> {
    let duration = text
        .parse::<SignedDuration>()
        .ok()
        .filter(|duration| duration.subsec_nanos() == 0)?;
    let total = u64::try_from(duration.as_secs()).ok()?;
    Some(match (total / 3600, total / 60 % 60, total % 60) {
        (0, 0, seconds) => format!("{seconds}s"),
        (0, minutes, seconds) => format!("{minutes}m{seconds}s"),
        (hours, minutes, seconds) => format!("{hours}h{minutes}m{seconds}s"),
    })
}

/// Kubernetes' canonical spelling: `0.5` becomes `500m`, and `1024Mi` becomes `1Gi`.
fn quantity(amount: &Value) -> String {
    const DECIMAL: [&str; 6] = ["m", "", "k", "M", "G", "T"];
    const BINARY: [&str; 5] = ["", "Ki", "Mi", "Gi", "Ti"];
    let text = amount
        .as_str()
        .map_or_else(|| amount.to_string(), Into::into);
    let (number, suffix) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let (base, suffixes) = if suffix.ends_with('i') {
        (1024.0, &BINARY[..])
    } else {
        (1000.0, &DECIMAL[..])
    };
    let (Ok(number), Some(power)) = (
        number.parse::<f64>(),
        suffixes.iter().position(|known| *known == suffix),
    ) else {
        return text;
    };
    let canonical = (0..suffixes.len()).rev().find_map(|candidate| {
        let scaled: f64 = number * f64::powi(base, power as i32 - candidate as i32);
        (scaled > 0.5 && (scaled - scaled.round()).abs() < 1e-9)
            .then(|| format!("{}{}", scaled.round(), suffixes[candidate]))
    });
    canonical.unwrap_or(text)
}
