//! A cluster as HCL sees it, for both the resource and the data source.

use super::token_outputs;
use crate::cluster::spec::operations::blocks;
use crate::cluster::spec::{self, Impact, injected};
use crate::fields;
use crate::kube::{Error, Object};
use crate::rancher::{Cluster, Rancher, registration};
use crate::terraform::Presence::Computed;
use crate::terraform::{Attribute, Type, Value};

pub const TOKEN: &str = "cluster_registration_token";

pub fn outputs() -> [Attribute; 5] {
    [
        Computed.text("id", "The cluster as `namespace/name`."),
        Computed.text(
            "cluster_v1_id",
            "The `c-m-…` id by which the rest of Rancher knows the cluster.",
        ),
        Computed.text(
            "resource_version",
            "The object's version when it was last written or imported. Status updates do not \
             change it.",
        ),
        Computed.text(
            "kube_config",
            "A kubeconfig with the rights of the provider's user, in this cluster alone. Once its \
             token has expired or been deleted, the next apply renews it. A destroy revokes it.",
        )
        .sensitive(),
        Attribute::computed(TOKEN,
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

pub fn set_ids(value: &mut Value, cluster: &Cluster) {
    value.set("cluster_v1_id", cluster.management_id());
    value.set("resource_version", cluster.resource_version());
}

/// The token's outputs; `None` to keep those in state, which are better than blank ones.
pub async fn read_token(rancher: &Rancher, state: &Value) -> Result<Option<Value>, Error> {
    // Upstream falls back on other tokens, and a move must not change the command.
    let stored_id = state.block(TOKEN).get("id").text();
    let id = match (stored_id, state.get("cluster_v1_id").text()) {
        (_, "") => return Ok(None),
        ("", management_id) => default_token_id(management_id),
        (id, _) => id.to_owned(),
    };
    let token = rancher.refresh_registration_token(&id).await?;
    Ok(token.as_ref().map(token_outputs::outputs))
}

pub fn default_token_id(management_id: &str) -> String {
    registration::id(management_id, registration::DEFAULT_NAME)
}
