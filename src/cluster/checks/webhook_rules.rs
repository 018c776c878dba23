//! `invalid_value`: what Rancher's webhook refuses, said in the plan and not only in the apply.
//! This follows `pkg/resources/provisioning.cattle.io/v1/cluster/validator.go` in rancher/webhook.

use serde_json::Value as Json;

use super::{Finding, Input, Problem, Problems, Reads};
use crate::cluster::plan::UnsafeChange;
use crate::cluster::spec::pointer::DIRECTORIES;
use crate::cluster::spec::selectors::Requirement;
use crate::cluster::spec::{AGENT_VAR_DIR, Change, agent_env_vars, in_rke_config};
use crate::kube::{Object, items, label, text};
use crate::rancher::{Behaviour, Connection, ServerVersion};
use crate::terraform::Path;

const AGENTS: [(&str, &str); 2] = [
    (
        "cluster_agent_deployment_customization",
        "/spec/clusterAgentDeploymentCustomization",
    ),
    (
        "fleet_agent_deployment_customization",
        "/spec/fleetAgentDeploymentCustomization",
    ),
];
const SCHEDULING_FEATURE: &str = "cluster-agent-scheduling-customization";

/// Each is read only for a change that it could make a refusal of. Unread, it refuses nothing.
#[derive(Default)]
pub struct WebhookFacts {
    version: Option<ServerVersion>,
    is_scheduling_off: bool,
}

impl Reads {
    pub(super) async fn read_for_webhook(&mut self, connection: &Connection, change: &Change) {
        let Ok(rancher) = connection.as_ref().map(|rancher| rancher.briefly()) else {
            return;
        };
        if changes_var_dir(change) || adds_space_to_no_proxy(change) {
            self.webhook.version = rancher.version().await.ok().cloned();
        }
        if !newly_scheduled(change).is_empty() {
            self.webhook.is_scheduling_off = rancher.feature(SCHEDULING_FEATURE).await == Ok(false);
        }
    }
}

pub fn check(input: &Input) -> Vec<Finding> {
    let (change, facts) = (input.change, &input.reads.webhook);
    let mut problems = Problems::between(change.sides().map(of_cluster));
    let has = |behaviour| (facts.version.as_ref()).is_some_and(|version| version.has(behaviour));
    if has(Behaviour::DataDirectories) && changes_var_dir(change) {
        let message = format!(
            "{AGENT_VAR_DIR} can be neither set nor changed. Give a new cluster \
             rke_config.data_directories.system_agent instead."
        );
        problems.new.push(Problem::new("agent_env_vars", message));
    }
    if has(Behaviour::ChecksNoProxy) && adds_space_to_no_proxy(change) {
        let message = "NO_PROXY has a space in it. Separate its entries with commas alone.";
        problems.new.push(Problem::new("agent_env_vars", message));
    }
    if facts.is_scheduling_off {
        let message = format!(
            "scheduling_customization needs Rancher's feature {SCHEDULING_FEATURE}, which is off. \
             Have an administrator switch it on, or take the block out."
        );
        let problem = |path| Problem::new(path, &message);
        problems
            .new
            .extend(newly_scheduled(change).into_iter().map(problem).take(1));
    }
    let summary = "has a value that Rancher's webhook refuses";
    problems.refuse(input, UnsafeChange::InvalidValue, summary)
}

fn variable<'a>(cluster: &'a Object, name: &str) -> &'a str {
    let found = agent_env_vars(cluster).find(|(own, _)| own.eq_ignore_ascii_case(name));
    found.map_or("", |(_, value)| value)
}

/// But for moving its value to `data_directories`.
fn changes_var_dir(change: &Change) -> bool {
    let [before, after] = change.sides().map(|side| variable(side, AGENT_VAR_DIR));
    let is_moved = after.is_empty() && change.after.at(DIRECTORIES)["systemAgent"] == before;
    before != after && !is_moved
}

fn adds_space_to_no_proxy(change: &Change) -> bool {
    change
        .sides()
        .map(|side| variable(side, "NO_PROXY").contains(' '))
        == [false, true]
}

/// With the feature off, a priority class or a budget may stay or go.
fn newly_scheduled(change: &Change) -> Vec<Path> {
    let is_new = |pointer: &str, part| {
        let [old, new] = change
            .sides()
            .map(|it| &it.at(pointer)["schedulingCustomization"][part]);
        !new.is_null() && old != new
    };
    let new = AGENTS.into_iter().filter(|(_, pointer)| {
        is_new(pointer, "priorityClass") || is_new(pointer, "podDisruptionBudget")
    });
    new.map(|(name, _)| within(name, "scheduling_customization"))
        .collect()
}

fn within(agent: &str, argument: &str) -> Path {
    Path::from(agent).index(0).attribute(argument)
}

fn of_cluster(cluster: &Object) -> Vec<Problem> {
    let mut problems = of_directories(cluster.at(DIRECTORIES));
    for (name, pointer) in AGENTS {
        let agent = cluster.at(pointer);
        let budget = &agent["schedulingCustomization"]["podDisruptionBudget"];
        if !budget.is_null() && !is_budget(budget) {
            let message = format!(
                "The pod_disruption_budget of {name} needs either min_available or \
                 max_unavailable, as a whole number or a percentage up to 100%."
            );
            problems.push(Problem::new(
                within(name, "scheduling_customization"),
                message,
            ));
        }
        if has_invalid_selector(&agent["overrideAffinity"]) {
            let message = format!(
                "The override_affinity of {name} has a selector that is not valid. Check its \
                 operators and their values, and that {}.",
                label::KEY_RULE
            );
            problems.push(Problem::new(within(name, "override_affinity"), message));
        }
    }
    let endpoint = cluster.at("/spec/localClusterAuthEndpoint");
    let has = |member| !text(&endpoint[member]).is_empty();
    if endpoint["enabled"] == true && has("caCerts") && !has("fqdn") {
        let message = "local_auth_endpoint has CA certificates and no fqdn. Set fqdn too.";
        problems.push(Problem::new("local_auth_endpoint", message));
    }
    problems
}

fn of_directories(directories: &Json) -> Vec<Problem> {
    let all = [
        ("k8s_distro", "k8sDistro"),
        ("provisioning", "provisioning"),
        ("system_agent", "systemAgent"),
    ];
    let all = all.map(|(name, member)| (name, text(&directories[member])));
    let given = all.iter().filter(|(_, path)| !path.is_empty());
    let problem = |(name, path): &(&str, &str)| {
        // The webhook looks only one level down.
        let holds = |(other, outer): &&(&str, &str)| {
            let parent = path.rsplit_once('/').unwrap_or_default().0;
            other != name && [path, &parent].contains(&outer)
        };
        let mut parts = path.split('/').skip(1).filter(|_| *path != "/");
        let fault = if !path.starts_with('/') {
            "is not an absolute path. Start it with /".to_owned()
        } else if path.contains(|c| "\"'`*?#~=%$|&;<>{}[]()".contains(c)) {
            "has a character that the shell interprets. Choose a plain path".to_owned()
        } else if parts.any(|part| ["", ".", ".."].contains(&part)) {
            "has //, . or .. in it, or ends in /. Take that out".to_owned()
        } else {
            let (other, _) = given.clone().find(holds)?;
            format!("is the same as {other}, or inside it. Choose separate directories")
        };
        let message = format!("The data directory {name} {fault}.");
        Some(Problem::new(in_rke_config("data_directories"), message))
    };
    given.clone().filter_map(problem).collect()
}

fn is_budget(budget: &Json) -> bool {
    let limits = ["minAvailable", "maxUnavailable"].map(|member| text(&budget[member]));
    let is_valid = |limit: &&str| match limit.strip_suffix('%') {
        Some(percent) => percent.parse::<u8>().is_ok_and(|percent| percent <= 100),
        None => limit.is_empty() || limit.parse::<u64>().is_ok(),
    };
    let are_both_set = limits.iter().all(|limit| !["", "0"].contains(limit));
    limits.iter().all(is_valid) && !are_both_set && limits != [""; 2] && limits != ["0"; 2]
}

/// Of a node's selector, only the keys count.
fn has_invalid_selector(affinity: &Json) -> bool {
    let is_invalid = |(name, value): (&String, &Json)| match name.as_str() {
        "labelSelector" | "namespaceSelector" => Requirement::all(value).is_none(),
        "matchExpressions" | "matchFields" => {
            (items(value).iter()).any(|one| !label::is_key(text(&one["key"])))
        }
        _ => has_invalid_selector(value),
    };
    affinity.as_object().into_iter().flatten().any(is_invalid)
        || items(affinity).iter().any(has_invalid_selector)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::checks::tests::said_after;
    use crate::cluster::spec::fixtures::of_specs;

    fn said(version: &str, is_scheduling_off: bool, specs: [Json; 2]) -> String {
        let version = Some(ServerVersion(version.into()));
        let webhook = WebhookFacts {
            version,
            is_scheduling_off,
        };
        said_after(
            &Reads {
                webhook,
                ..Reads::default()
            },
            check,
            &of_specs(specs),
            None,
        )
    }

    fn agent(member: &str, value: Json) -> Json {
        json!({"fleetAgentDeploymentCustomization": {member: value}})
    }

    fn budget(limits: Json) -> Json {
        agent(
            "schedulingCustomization",
            json!({"podDisruptionBudget": limits}),
        )
    }

    fn variable(name: &str, value: &str) -> Json {
        json!({"agentEnvVars": [{"name": name, "value": value}]})
    }

    #[test]
    fn a_new_value_is_refused_and_a_held_one_is_not() {
        let directories = |[distro, agent]: [&str; 2]| json!({"rkeConfig": {"dataDirectories": {"k8sDistro": distro, "systemAgent": agent}}});
        let of_nodes = |key| {
            let term =
                json!({"matchExpressions": [{"key": key, "operator": "Gt", "values": ["1"]}]});
            let required = json!({"nodeSelectorTerms": [term]});
            agent(
                "overrideAffinity",
                json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}),
            )
        };
        let of_pods = |operator| {
            let term = json!({"labelSelector": {"matchExpressions": [{"key": "a", "operator": operator}]}});
            agent(
                "overrideAffinity",
                json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}),
            )
        };
        for (spec, expected) in [
            (directories(["/data/rke2", "/data/rke2-agent"]), ""),
            (directories(["data", ""]), "not an absolute path"),
            (directories(["/data/$HOME", ""]), "the shell interprets"),
            (directories(["/data/", ""]), "ends in /"),
            (directories(["/data", "/data"]), "the same as"),
            (
                directories(["/data", "/data/agent"]),
                "system_agent is the same as k8s_distro, or inside",
            ),
            (
                budget(json!({"minAvailable": "0", "maxUnavailable": "50%"})),
                "",
            ),
            (
                budget(json!({"minAvailable": "1", "maxUnavailable": "1"})),
                "needs either",
            ),
            (budget(json!({})), "needs either"),
            (budget(json!({"minAvailable": "101%"})), "needs either"),
            (of_nodes("example.com/cores"), ""),
            (of_nodes("no key"), "not valid"),
            (of_pods("Exists"), ""),
            (of_pods("In"), "not valid"),
            (variable(AGENT_VAR_DIR, "/data"), "neither set nor changed"),
            (variable("no_proxy", "a, b"), "has a space"),
            (
                json!({"localClusterAuthEndpoint": {"enabled": true, "caCerts": "a"}}),
                "no fqdn",
            ),
        ] {
            let first = said("v2.15.0", false, [json!({}), spec.clone()]);
            assert_eq!(first.is_empty(), expected.is_empty(), "{spec}: {first}");
            assert!(first.contains(expected), "{first}");
            assert_eq!(said("v2.15.0", false, [spec.clone(), spec]), "");
        }
    }

    #[test]
    fn a_rule_holds_only_where_the_server_has_it() {
        assert_eq!(
            said(
                "v2.8.5",
                false,
                [json!({}), variable(AGENT_VAR_DIR, "/data")]
            ),
            ""
        );
        let scheduled = budget(json!({"minAvailable": "1"}));
        assert!(said("v2.15.0", true, [json!({}), scheduled.clone()]).contains("which is off"));
        assert_eq!(
            said("v2.15.0", true, [scheduled.clone(), scheduled.clone()]),
            ""
        );
        assert_eq!(said("v2.15.0", true, [scheduled, json!({})]), "");
    }
}
