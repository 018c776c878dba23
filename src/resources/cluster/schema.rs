//! The schema: the cluster's arguments, the provider's own options, and the outputs.

use super::guards::Unsafe;
use crate::common::{Impact, Timeouts, registration_token};
use crate::operations::{RESTORE_WITH_DEAD_NODES, ROTATE_WITH_DEAD_NODES};
use crate::terraform::{Attribute, Schema, Type};
use crate::{fields, spec};

pub const TIMEOUTS: Timeouts = Timeouts { minutes: 30 };

pub fn schema() -> Schema {
    let description = "An RKE2 or K3s cluster that Rancher provisions. It takes the configuration \
                       of `rancher2_cluster_v2`, and an update changes only what the plan showed.";
    let block = fields::block(description, spec::FIELDS)
        .with_attributes(options())
        .with_attributes(outputs())
        .with_attributes([Impact::attribute()])
        .with_block(TIMEOUTS.block());
    Schema { version: 0, block }
}

/// What the data source has in common with the resource, all of it read-only.
pub fn mirrored_attributes() -> Vec<Attribute> {
    fields::block("", spec::FIELDS)
        .with_attributes(outputs())
        .into_outputs()
}

/// The entries that `allow_unsafe_changes` takes.
pub fn unsafe_changes() -> Vec<&'static str> {
    Unsafe::ALL
        .iter()
        .map(|change| change.name())
        .chain([RESTORE_WITH_DEAD_NODES, ROTATE_WITH_DEAD_NODES])
        .collect()
}

/// Null means the default, so that upstream's configuration and state need no edit.
fn options() -> [Attribute; 5] {
    let flag = |name, description| Attribute::optional(name, Type::Bool, description);
    [
        flag(
            "deletion_protection",
            "Refuse to destroy or replace the cluster while it has machines. `false` must be \
             applied before it counts. Defaults to `true`.",
        ),
        Attribute::optional(
            "allow_unsafe_changes",
            Type::set(Type::String),
            &format!(
                "Changes to allow that are otherwise refused: `{}`. Take an entry out once it has \
                 served.",
                unsafe_changes().join("`, `")
            ),
        ),
        flag(
            "wait_for_rollout",
            "Whether an apply waits until its change has reached the nodes. By default it does if \
             the cluster was healthy before, or if its unpaused pools have machines of all three \
             roles.",
        ),
        flag(
            "snapshot_before_upgrade",
            "Take a snapshot before a change of `kubernetes_version`, and stop if it fails. \
             Defaults to `false`.",
        ),
        flag(
            "generate_kube_config",
            "Whether to mint `kube_config`. `false` revokes one that exists. Defaults to `true`.",
        ),
    ]
}

fn outputs() -> [Attribute; 5] {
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
            Type::list(Type::Object(registration_token::attributes())),
            "The cluster's default registration token, as a list of one. Rancher 2.15 rotates it \
             every 30 days; `rke2_registration_token` makes one that lasts longer.",
        )
        .sensitive(),
    ]
}
