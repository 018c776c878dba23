//! What the webhook does to `kube-apiserver-arg` on every write of a cluster.
//!
//! Follows `pkg/resources/provisioning.cattle.io/v1/cluster/mutator.go` in rancher/webhook v0.5.12,
//! v0.6.12 and v0.11.0, and `pkg/data/convert/convert.go` in rancher/wrangler.

use serde_json::Value;

use super::review::{Admission, Refusal};
use crate::rancher::json::set_list;
use crate::rancher::profile::Behaviour::{WebhookKeepsArguments, WebhookShufflesArguments};
use crate::rancher::profile::Profile;

const KEY: &str = "kube-apiserver-arg";
const FLAG: &str = "admission-control-config-file";

pub(super) fn rewrite(
    profile: Profile,
    config: &mut Value,
    file: &str,
    has_template: bool,
) -> Admission {
    let own = format!("{FLAG}={file}");
    let mut arguments = read(profile, config)?;
    if !has_template {
        if profile.has(WebhookShufflesArguments) && !arguments.contains(&own) {
            return Ok(());
        }
        arguments.retain(|argument| *argument != own);
    } else if !profile.has(WebhookKeepsArguments) {
        set_flag(&mut arguments, own);
    } else if !arguments.contains(&own) {
        arguments.insert(0, own);
    }
    if profile.has(WebhookShufflesArguments) {
        fastrand::shuffle(&mut arguments);
    }
    if !arguments.is_empty() || config["machineGlobalConfig"].get(KEY).is_some() {
        set_list(&mut config["machineGlobalConfig"], KEY, arguments.into());
    }
    Ok(())
}

pub(super) fn names_file(profile: Profile, config: &Value, file: &str) -> Result<bool, Refusal> {
    Ok(read(profile, config)?.contains(&format!("{FLAG}={file}")))
}

fn read(profile: Profile, config: &Value) -> Result<Vec<String>, Refusal> {
    let keeps = profile.has(WebhookKeepsArguments);
    let items = match config["machineGlobalConfig"].get(KEY) {
        None => return Ok(Vec::new()),
        Some(Value::String(only)) if keeps => return Ok(vec![only.clone()]),
        Some(Value::Array(items)) if !(keeps && items.is_empty()) => items,
        _ if profile.has(WebhookShufflesArguments) => return Ok(Vec::new()),
        _ => return Err(no_slice()),
    };
    let texts = items.iter().map(|item| match item {
        Value::String(text) => text.trim().to_owned(),
        other => other.to_string(),
    });
    if keeps {
        return Ok(texts.collect());
    }
    let mut arguments = Vec::new();
    for argument in texts.filter(|text| text.contains('=')) {
        set_flag(&mut arguments, argument);
    }
    Ok(arguments)
}

/// A flag keeps its first position and takes its last value.
fn set_flag(arguments: &mut Vec<String>, new: String) {
    let has_the_flag = |old: &&mut String| old.split('=').next() == new.split('=').next();
    match arguments.iter_mut().find(has_the_flag) {
        Some(old) => *old = new,
        None => arguments.push(new),
    }
}

fn no_slice() -> Refusal {
    let message = "[provisioning cluster mutator] failed to get the kube-apiserver arguments: \
                   failed to convert input into slice";
    Refusal(500, message.into())
}
