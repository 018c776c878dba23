//! What older webhooks do to `kube-apiserver-arg`. Rancher's version is read only for a list that
//! one of them would change.

use serde_json::Value as Json;

use crate::cluster::spec::{self, ApiServerArgs, injected, pointer};
use crate::kube::{Error, Object};
use crate::rancher::{Behaviour, Cluster, Connection, Rancher};
use crate::terraform::{Diagnostic, Value};
use crate::wording::{failure, listed_if_any};
use crate::yaml;

const GLOBAL: &str = "machine_global_config";
const TEMPLATE: &str = "default_pod_security_admission_configuration_template_name";

/// What this Rancher does to the list on each write of a cluster.
#[derive(Clone, Copy, PartialEq, Eq)]
enum WebhookArgHandling {
    None,
    Drops,
    DropsAndShuffles,
}

impl WebhookArgHandling {
    async fn find(connection: &Connection, has_template: bool) -> Result<Self, Diagnostic> {
        let rancher = connection.clone()?.briefly();
        let version = rancher.version().await;
        let version = version.map_err(|error| failure("read Rancher's version", &error))?;
        Ok(if version.has(Behaviour::DropsArguments) {
            Self::Drops
        } else if has_template && version.has(Behaviour::ShufflesArguments) {
            Self::DropsAndShuffles
        } else {
            Self::None
        })
    }
}

fn has_template(value: &Value) -> bool {
    !value.get(TEMPLATE).text().is_empty()
}

/// The arguments of a state, a plan or a configuration, and its other global settings.
fn split(value: &Value) -> Option<(ApiServerArgs, Json)> {
    let text = value.block("rke_config").get(GLOBAL).as_str()?;
    let mut config = Json::Object(yaml::parse_mapping(text).ok()?);
    let args = ApiServerArgs::within(&config)?;
    config.as_object_mut()?.remove(ApiServerArgs::KEY);
    Some((args, config))
}

/// Shows `live` with the arguments in `state`, if it lacks just those that this Rancher always
/// drops. No write could bring them back, and [`warn_of_loss`] names them in every plan.
pub async fn hide_loss(
    connection: &Connection,
    state: &Value,
    live: &mut Json,
) -> Result<(), Diagnostic> {
    let stored = live.pointer(pointer::GLOBAL).unwrap_or(&Json::Null);
    let (Some(stored), Some((expected, _))) = (ApiServerArgs::within(stored), split(state)) else {
        return Ok(());
    };
    let has_template = has_template(state);
    if stored.is_remainder_of(&expected, has_template)
        && WebhookArgHandling::find(connection, has_template).await? != WebhookArgHandling::None
    {
        let mut cluster = Object(live.take());
        injected::keep_api_server_args(&mut cluster, &spec::encode(state));
        *live = cluster.0;
    }
    Ok(())
}

/// Puts the state's `machine_global_config` in `config` if Rancher would store the same for both.
///
/// A refresh hides the webhook's edits by comparing with state. A move or an import brings them
/// into state, where only the configuration can tell them from a real change.
pub async fn keep_stored_config(
    connection: &Connection,
    state: &Value,
    config: &mut Value,
) -> Result<(), Diagnostic> {
    let stored = state.block("rke_config").get(GLOBAL);
    if stored == config.block("rke_config").get(GLOBAL) {
        return Ok(());
    }
    let (Some((before, others)), Some((after, new_others))) = (split(state), split(config)) else {
        return Ok(());
    };
    // A template that is going away frees the arguments.
    let has_template = has_template(state) && config.get(TEMPLATE).as_str() != Some("");
    let kept = [&before, &after].map(|args| args.through_a_map(has_template));
    let is_same = others == new_others
        && (before == after
            || kept[0].is_like(&kept[1])
                && match WebhookArgHandling::find(connection, has_template).await? {
                    WebhookArgHandling::None => false,
                    WebhookArgHandling::Drops => kept[0] == kept[1],
                    WebhookArgHandling::DropsAndShuffles => true,
                });
    if let Some(rke_config) = config.block_mut("rke_config").filter(|_| is_same) {
        rke_config.set(GLOBAL, stored.clone());
    }
    Ok(())
}

/// Names the configured arguments that never reach the API server.
pub async fn warn_of_loss(
    connection: &Connection,
    config: &Value,
    planned: &Value,
    what: &str,
) -> Option<Diagnostic> {
    let ((args, _), has_template) = (split(config)?, has_template(planned));
    let lost = listed_if_any(args.lost_flags(has_template))?;
    let verb = match WebhookArgHandling::find(connection, has_template).await {
        Ok(WebhookArgHandling::None) => return None,
        Ok(_) => "drops",
        Err(_) => "may drop",
    };
    let warning = Diagnostic::warning(
        format!("{what}: Rancher {verb} part of kube-apiserver-arg"),
        format!(
            "The webhook of an older Rancher keeps one value for each flag: the last, or its own \
             under a pod security template. It drops a flag without \"=\". That affects {lost}."
        ),
    );
    Some(warning.advise(
        "Give each flag once, as flag=value, or upgrade Rancher to 2.11.7, 2.12.3 or later.",
    ))
}

/// Whether any write of this cluster would change its arguments, and so restart its servers.
pub async fn rewrites_arguments(rancher: &Rancher, cluster: &Cluster) -> Result<bool, Error> {
    let args = ApiServerArgs::within(cluster.at(pointer::GLOBAL));
    let Some(args) = args.filter(|args| !args.0.is_empty()) else {
        return Ok(false);
    };
    let version = rancher.version().await?;
    let has_template = !cluster.text(pointer::TEMPLATE).is_empty();
    let shuffles = has_template && version.has(Behaviour::ShufflesArguments);
    let drops = version.has(Behaviour::DropsArguments) && args.through_a_map(has_template) != args;
    Ok(shuffles || drops)
}
