//! A cluster as HCL sees it, for both the resource and the data source.

use super::token_outputs;
use crate::cluster::impact::Impact;
use crate::cluster::operations::blocks;
use crate::cluster::spec::{self, injected};
use crate::fields;
use crate::kube::{Error, Object};
use crate::rancher::{Cluster, Rancher, registration};
use crate::terraform::{Attribute, Type, Value};

pub const TOKEN: &str = "cluster_registration_token";

/// What the data source has in common with the resource, all of it read-only.
pub fn mirrored_attributes() -> Vec<Attribute> {
    fields::block("", spec::FIELDS)
        .with_attributes(outputs())
        .into_outputs()
}

pub fn outputs() -> [Attribute; 5] {
    let text = |name, description| Attribute::computed(name, Type::String, description);
    [
        text("id", "The cluster as `namespace/name`."),
        text(
            "cluster_v1_id",
            "The `c-m-…` id by which the rest of Rancher knows the cluster.",
        ),
        text(
            "resource_version",
            "The object's version when it was last written or imported. Status updates do not \
             move it.",
        ),
        text(
            "kube_config",
            "A kubeconfig with the rights of the provider's user. It is minted once, renewed when \
             its token lapses, and revoked on destroy.",
        )
        .sensitive(),
        Attribute::computed(
            "cluster_registration_token",
            Type::list(Type::Object(token_outputs::attributes())),
            "The cluster's default registration token, as a list of one. Rancher 2.15 rotates it \
             every 30 days; `rke2_registration_token` makes one that lasts longer.",
        )
        .sensitive(),
    ]
}

/// Everything in the cluster that a configuration could have set.
pub fn arguments(cluster: &Cluster) -> Value {
    let configurable = injected::hide(cluster, &Object::default());
    let mut value = fields::read_all(spec::FIELDS, &configurable);
    blocks::adopt(&mut value, cluster);
    value.set("id", cluster.reference().to_string());
    value.set(Impact::ATTRIBUTE, Impact::None);
    // An `rke_config` made only to hold an operation's block lacks its other arguments.
    fields::refresh(spec::FIELDS, &value, &configurable)
}

/// The cluster's arguments and outputs, for the data source. It mints nothing.
pub async fn observed(rancher: &Rancher, cluster: &Cluster) -> Result<Value, Error> {
    let mut value = arguments(cluster);
    value.set("cluster_v1_id", cluster.management_id());
    value.set("resource_version", cluster.resource_version());
    let token = match read_token(rancher, &value).await {
        // Cluster members may read the cluster but not its token.
        Err(error) if error.is_invisible() => None,
        token => token?,
    };
    value.set(TOKEN, Value::list(token));
    Ok(value)
}

/// The token's outputs; `None` to keep those in state, which are better than blank ones.
pub async fn read_token(rancher: &Rancher, state: &Value) -> Result<Option<Value>, Error> {
    // Upstream falls back on other tokens, and a move must not change the command.
    let id = match (
        state.block(TOKEN).get("id").text(),
        state.get("cluster_v1_id").text(),
    ) {
        (_, "") => return Ok(None),
        ("", management_id) => default_token_id(management_id),
        (id, _) => id.to_owned(),
    };
    Ok(rancher
        .refresh_registration_token(&id)
        .await?
        .as_ref()
        .map(token_outputs::outputs))
}

pub fn default_token_id(management_id: &str) -> String {
    registration::id(management_id, registration::DEFAULT_NAME)
}
