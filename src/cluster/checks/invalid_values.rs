//! Values that Rancher stores without complaint, and that fail later on a node or in Cluster API.

use std::collections::HashSet;

use serde_json::Value as Json;

use super::{Finding, Input};
use crate::cluster::spec::pointer::GLOBAL;
use crate::cluster::spec::{ApiServerArgs, Change, in_rke_config};
use crate::kube::{Object, items, label, text};
use crate::rancher::Pool;
use crate::terraform::{Diagnostic, Path};

pub fn check(input: &Input) -> Vec<Finding> {
    Finding::warnings(warnings(input.change, input.what))
}

/// A warning for each that the change brings. None quotes a variable's value.
fn warnings(change: &Change, what: &str) -> Vec<Diagnostic> {
    let known = find(&change.before);
    let mut new = find(&change.after);
    new.retain(|problem| !known.contains(problem));
    let summary = format!("{what} has a value that will not work");
    (new.into_iter())
        .map(|(path, problem)| Diagnostic::warning(&summary, format!("{problem}.")).at(path))
        .collect()
}

fn find(cluster: &Object) -> Vec<(Path, String)> {
    let variables = items(cluster.at("/spec/agentEnvVars"))
        .iter()
        .filter_map(of_variable);
    let pools = Pool::all(cluster).into_iter().flat_map(|pool| {
        let problems = of_taints(items(&pool.0["taints"]))
            .into_iter()
            .chain(of_pace(&pool.0["rollingUpdate"]));
        problems.map(move |problem| format!("Pool {} {problem}", pool.name()))
    });
    let cron = of_schedule(cluster.text("/spec/rkeConfig/etcd/snapshotScheduleCron"));
    let arguments = cluster.at(GLOBAL)[ApiServerArgs::KEY].is_string().then(|| {
        "kube-apiserver-arg is a string, which the webhook of Rancher before 2.11.7 and 2.12.3 \
         drops or fails on. A list works on every version"
            .to_owned()
    });
    (variables.map(|problem| (Path::from("agent_env_vars"), problem)))
        .chain(pools.map(|problem| (in_rke_config("machine_pools"), problem)))
        .chain(cron.map(|problem| (in_rke_config("etcd"), problem)))
        .chain(arguments.map(|problem| (in_rke_config("machine_global_config"), problem)))
        .collect()
}

/// Rancher pastes each into the node command as `NAME="value"`, unescaped.
fn of_variable(variable: &Json) -> Option<String> {
    let name = text(&variable["name"]);
    let is_name = !name.starts_with(|c: char| c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_name {
        Some(format!(
            "{name:?} is not a valid name for a shell variable, so the node command fails. Use \
             letters, digits and '_'"
        ))
    } else {
        text(&variable["value"]).contains(['"', '$', '`', '\\', '\n']).then(|| {
            format!(
                "The value of {name} has a quote, a dollar sign, a backslash or a newline, which \
                 the shell would interpret in the node command. In a URL, percent-encode it"
            )
        })
    }
}

fn of_taints(taints: &[Json]) -> Vec<String> {
    let mut seen = HashSet::new();
    let problem = |taint: &Json| {
        let [key, value, effect] =
            ["key", "value", "effect"].map(|part| text(&taint[part]).to_owned());
        let rule = if !label::is_key(&key) {
            label::KEY_RULE
        } else if !label::is_value(&value) {
            label::VALUE_RULE
        } else if !seen.insert((key.clone(), effect)) {
            "a node can have only one of each key and effect"
        } else {
            return None;
        };
        Some(format!(
            "has the taint {key:?}, with which no node can register: {rule}"
        ))
    };
    taints.iter().filter_map(problem).collect()
}

fn of_pace(rolling_update: &Json) -> Option<String> {
    let amount = |limit: &Json| {
        limit
            .as_u64()
            .or_else(|| text(limit).strip_suffix('%')?.parse().ok())
    };
    let (surge, unavailable) = (
        &rolling_update["maxSurge"],
        &rolling_update["maxUnavailable"],
    );
    let is_invalid = |limit: &Json| !limit.is_null() && amount(limit).is_none();
    if is_invalid(surge) || is_invalid(unavailable) {
        Some("needs a whole number or a percentage for max_surge and max_unavailable".into())
    } else if amount(surge) == Some(0) && amount(unavailable).unwrap_or_default() == 0 {
        Some("has 0 for both max_surge and max_unavailable, so no machine could be rebuilt".into())
    } else {
        None
    }
}

fn of_schedule(cron: &str) -> Option<String> {
    let parts = cron
        .split_whitespace()
        .skip_while(|part| part.contains("TZ="));
    let parts = Vec::from_iter(parts);
    let is_schedule = parts.len() == 5 || parts.first().is_none_or(|first| first.starts_with('@'));
    (!is_schedule).then(|| {
        format!(
            "{cron:?} is not a valid cron schedule, so no snapshot is taken. Give five fields, as \
             in \"0 */6 * * *\", or @daily"
        )
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::spec::fixtures::{details, with_spec};

    #[test]
    fn each_is_named_once_and_no_variable_is_quoted() {
        let variable = |name, value| json!({"agentEnvVars": [{"name": name, "value": value}]});
        let pool = |member: &str, value| json!({"rkeConfig": {"machinePools": [{"name": "p", member: value}]}});
        let cron = |text| json!({"rkeConfig": {"etcd": {"snapshotScheduleCron": text}}});
        let arguments =
            |args| json!({"rkeConfig": {"machineGlobalConfig": {"kube-apiserver-arg": args}}});
        let taint = |key| json!({"key": key, "effect": "NoSchedule"});
        let taints =
            |keys: &[&'static str]| pool("taints", keys.iter().copied().map(taint).collect());
        let pace = |limits| pool("rollingUpdate", limits);
        for (spec, expected) in [
            (variable("HTTP_PROXY", "http://a:b@proxy.test"), ""),
            (variable("my-var", "secret"), "not a valid name"),
            (variable("A", "$(secret)"), "the shell would interpret"),
            (taints(&["a", "b"]), ""),
            (taints(&["a b"]), "no node can register"),
            (taints(&["a", "a"]), "only one of each"),
            (pace(json!({"maxSurge": 0, "maxUnavailable": "25%"})), ""),
            (pace(json!({"maxSurge": "lots"})), "a whole number"),
            (pace(json!({"maxSurge": "0%"})), "has 0 for both"),
            (cron("CRON_TZ=UTC 0 */6 * * *"), ""),
            (cron("@every 6h"), ""),
            (cron("daily"), "cron schedule"),
            (arguments(json!(["v=2"])), ""),
            (arguments(json!("v=2")), "is a string"),
        ] {
            let after = with_spec(spec.clone());
            let said = |before| details(warnings(&Change::new(before, after.clone()), "It"));
            let first = said(Object::default());
            assert_eq!(first.is_empty(), expected.is_empty(), "{spec}: {first}");
            assert!(
                first.contains(expected) && !first.contains("secret"),
                "{first}"
            );
            assert_eq!(said(after.clone()), "");
        }
    }
}
