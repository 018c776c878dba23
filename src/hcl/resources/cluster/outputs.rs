//! The node command. It feeds launch templates, so it stays known through an update unless it really
//! changes.

use std::collections::BTreeMap;
use std::time::Duration;

use super::model;
use super::schema::STORE_TOKEN;
use crate::cluster::spec::{Change, agent_env_vars};
use crate::hcl::cluster_view::{self, TOKEN};
use crate::hcl::token_outputs::{self, NODE_COMMANDS};
use crate::kube::{Object, WaitFor, WaitStatus};
use crate::rancher::Rancher;
use crate::terraform::{Result, Value};
use crate::wording::failure;

/// The commands follow the cluster's variables through two controllers.
const COMMAND_LAG: Duration = Duration::from_secs(60);

pub fn stores_token(value: &Value) -> bool {
    !value.get(STORE_TOKEN).is_false()
}

pub fn planned_token(prior: &Value, planned: &Value, change: &Change) -> Value {
    if !stores_token(planned) {
        return Value::List(Vec::new());
    }
    if !stores_token(prior) || planned.get(STORE_TOKEN).is_unknown() {
        return Value::Unknown;
    }
    let mut tokens = prior.get(TOKEN).clone();
    if planned.get("agent_env_vars").has_unknown()
        || variables(&change.before) != variables(&change.after)
    {
        for token in tokens.items_mut() {
            token.set_unknown(NODE_COMMANDS);
        }
    }
    tokens
}

/// The variables that go into the commands, which leave out empty ones.
fn variables(cluster: &Object) -> BTreeMap<&str, &str> {
    agent_env_vars(cluster)
        .filter(|(_, value)| !value.is_empty())
        .collect()
}

/// Fills what is unknown of the planned token, once it carries the cluster's new variables.
pub async fn updated_token(
    rancher: &Rancher,
    planned: &Value,
    written: Option<&Change>,
) -> Result<Value> {
    let (old, new) = written
        .map(|written| (variables(&written.before), variables(&written.after)))
        .unwrap_or_default();
    let is_current = |command: &str| {
        let assigns = |name, value| format!(" {command}").contains(&format!(" {name}=\"{value}\""));
        new.iter().all(|(name, value)| assigns(name, value))
            && old
                .iter()
                .all(|(name, value)| new.get(name) == Some(value) || !assigns(name, value))
    };
    let default = cluster_view::default_token_id(planned.get("cluster_v1_id").text());
    let id = planned.block(TOKEN).get("id").as_str().unwrap_or(&default);
    let rancher = rancher.within(COMMAND_LAG);
    let look = || async {
        Ok(match rancher.check_registration_token(id).await? {
            WaitStatus::Done(token) if !is_current(token.node_command()) => WaitStatus::pending(
                WaitFor::Spec,
                "the node command still has the old agent_env_vars",
            ),
            check => check,
        })
    };
    let token = rancher.until("the new node command", look).await;
    let action = format!("read the new node command of {}", model::reference(planned));
    let advice = "The change is stored, and the next plan reads the new command.";
    let token = token.map_err(|error| failure(action, &error).advise(advice))?;
    let (fresh, mut tokens) = (token_outputs::outputs(&token), planned.get(TOKEN).clone());
    if tokens.is_unknown() {
        return Ok(Value::list([fresh]));
    }
    for token in tokens.items_mut() {
        token.copy_from(&fresh, NODE_COMMANDS);
    }
    Ok(tokens)
}
