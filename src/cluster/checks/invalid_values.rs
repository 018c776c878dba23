//! `invalid_value`: values that Rancher stores without complaint, and that it drops or that fail
//! later on a node or in Cluster API.

use std::collections::HashSet;

use serde_json::Value as Json;

use super::settings::quotable;
use super::{Finding, Input, Problem, Problems};
use crate::cluster::plan::UnsafeChange;
use crate::cluster::spec::pointer::{CHARTS, GLOBAL};
use crate::cluster::spec::{ApiServerArgs, agent_env_vars, cron, in_rke_config, is_variable_name};
use crate::kube::{Object, items, label, text};
use crate::rancher::Pool;
use crate::terraform::{Path, Value};

pub fn check(input: &Input) -> Vec<Finding> {
    let of = |find: fn(&Object, &Value) -> Vec<Problem>| {
        Problems::between(input.change.sides().map(|side| find(side, input.planned())))
    };
    let summary = "has a pool whose nodes do not start";
    let mut findings = of(fatal).refuse(input, UnsafeChange::FatalSetting, summary);
    let summary = "has a value that cannot work";
    findings.extend(of(invalid).refuse(input, UnsafeChange::InvalidValue, summary));
    findings.extend(of(doubtful).warn(input, "has a value that may not work"));
    findings
}

fn fatal(cluster: &Object, planned: &Value) -> Vec<Problem> {
    let mut problems = of_pools(cluster, planned, "taints", |pool| {
        of_taints(items(&pool["taints"]))
    });
    problems.extend(of_pools(cluster, planned, "machine_labels", |pool| {
        let keys = pool["labels"]
            .as_object()
            .into_iter()
            .flat_map(|it| it.keys());
        let problems = keys.filter_map(|key| label::check_for_kubelet(key).err());
        problems
            .map(|problem| format!("cannot start a node: {problem}"))
            .collect()
    }));
    problems
}

/// None quotes a variable's or a chart's value.
fn invalid(cluster: &Object, planned: &Value) -> Vec<Problem> {
    let mut problems = of_pools(cluster, planned, "rolling_update", |pool| {
        Vec::from_iter(of_pace(&pool["rollingUpdate"]))
    });
    if Pool::all(cluster).is_empty() {
        problems.extend(agent_env_vars(cluster).filter_map(of_variables_name));
    }
    let etcd = cluster.at("/spec/rkeConfig/etcd");
    let schedule = text(&etcd["snapshotScheduleCron"]);
    if !schedule.is_empty() && !cron::is_schedule(schedule) && etcd["disableSnapshots"] != true {
        let path = in_rke_config("etcd")
            .index(0)
            .attribute("snapshot_schedule_cron");
        let message = format!(
            "{schedule:?} is not a valid cron schedule, so no snapshot is taken. Give five fields, \
             as in \"0 */6 * * *\", or @daily."
        );
        problems.push(Problem::new(path, message));
    }
    let charts = cluster.at(CHARTS).as_object().into_iter().flatten();
    let flat = charts.filter(|(name, values)| {
        name.starts_with(char::is_whitespace) || !(values.is_object() || values.is_null())
    });
    problems.extend(flat.map(|(name, _)| {
        let message = format!(
            "{} stands at the top level of chart_values, where Rancher keeps only a mapping under \
             a chart's name. Indent it under its chart, with ordinary spaces.",
            quotable(name.trim())
        );
        Problem::new(in_rke_config("chart_values"), message)
    }));
    problems
}

fn doubtful(cluster: &Object, _: &Value) -> Vec<Problem> {
    let mut problems = Vec::from_iter(agent_env_vars(cluster).filter_map(of_variables_value));
    // The machines of pools join without the node command.
    if !Pool::all(cluster).is_empty() {
        problems.extend(agent_env_vars(cluster).filter_map(of_variables_name));
    }
    if cluster.at(GLOBAL)[ApiServerArgs::KEY].is_string() {
        let message = "kube-apiserver-arg is a string, which the webhook of Rancher before 2.11.7 \
                       and 2.12.3 drops or fails on. A list works on every version.";
        problems.push(Problem::new(
            in_rke_config("machine_global_config"),
            message,
        ));
    }
    problems
}

/// `find` gives clauses that complete "Pool a …".
fn of_pools(
    cluster: &Object,
    planned: &Value,
    argument: &str,
    find: impl Fn(&Json) -> Vec<String>,
) -> Vec<Problem> {
    let configured = planned.block("rke_config").get("machine_pools").items();
    let mut problems = Vec::new();
    for pool in Pool::all(cluster) {
        let (name, all) = (pool.name(), in_rke_config("machine_pools"));
        let index = configured
            .iter()
            .position(|it| it.get("name").text() == name);
        let path: Path = index.map_or(all.clone(), |it| all.index(it).attribute(argument));
        let problem = |clause| Problem::new(path.clone(), format!("Pool {name} {clause}."));
        problems.extend(find(pool.0).into_iter().map(problem));
    }
    problems
}

/// Rancher pastes each into the node command as `NAME="value"`, unescaped.
fn of_variables_name((name, _): (&str, &str)) -> Option<Problem> {
    let is_name = name.is_empty() || is_variable_name(name);
    let message = format!(
        "{} is not a valid name for a shell variable, so the node command fails. Use letters, \
         digits and '_'.",
        quotable(name)
    );
    (!is_name).then(|| Problem::new("agent_env_vars", message))
}

fn of_variables_value((name, value): (&str, &str)) -> Option<Problem> {
    let message = format!(
        "The value of {} has a quote, a dollar sign, a backslash or a newline, which the shell \
         would interpret in the node command. In a URL, percent-encode it.",
        quotable(name)
    );
    (value.contains(['"', '$', '`', '\\', '\n'])).then(|| Problem::new("agent_env_vars", message))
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::checks::tests::said;
    use crate::cluster::spec::Change;
    use crate::cluster::spec::fixtures::with_spec;

    #[test]
    fn each_is_named_once_and_no_variable_is_quoted() {
        let variable = |name, value| json!({"agentEnvVars": [{"name": name, "value": value}]});
        let pool = |member: &str, value| json!({"rkeConfig": {"machinePools": [{"name": "p", member: value}]}});
        let cron = |text| json!({"rkeConfig": {"etcd": {"snapshotScheduleCron": text}}});
        let arguments =
            |args| json!({"rkeConfig": {"machineGlobalConfig": {"kube-apiserver-arg": args}}});
        let values = |values| json!({"rkeConfig": {"chartValues": values}});
        let taint = |key| json!({"key": key, "effect": "NoSchedule"});
        let taints =
            |keys: &[&'static str]| pool("taints", keys.iter().copied().map(taint).collect());
        let pace = |limits| pool("rollingUpdate", limits);
        for (spec, expected) in [
            (variable("HTTP_PROXY", "http://a:b@proxy.test"), ""),
            (variable("my-var", "secret"), "not a valid name"),
            (variable("A", "$(secret)"), "Warning: The value of A"),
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
            (
                arguments(json!("v=2")),
                "Warning: kube-apiserver-arg is a string",
            ),
            (pool("labels", json!({"node.kubernetes.io/a": "b"})), ""),
            (
                pool("labels", json!({"node-role.kubernetes.io/storage": ""})),
                "cannot start a node",
            ),
            (values(json!({"a": {"b": 1}, "c": null})), ""),
            (
                values(json!({"replicaCount": 3})),
                "replicaCount stands at the top",
            ),
            (
                values(json!({"\u{a0}\u{a0}image": {"b": 1}})),
                "image stands",
            ),
            (values(json!({"token:secret next": "a"})), "token… stands"),
        ] {
            let after = with_spec(spec.clone());
            let said = |before| said(check, &Change::new(before, after.clone()), None);
            let first = said(Object::default());
            assert_eq!(first.is_empty(), expected.is_empty(), "{spec}: {first}");
            assert!(
                first.contains(expected) && !first.contains("secret"),
                "{first}"
            );
            assert_eq!(
                first.starts_with("Warning"),
                expected.starts_with("Warning")
            );
            assert_eq!(said(after.clone()), "");
        }
    }
}
