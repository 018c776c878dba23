//! Private state: what a resource must remember but not show. It is JSON, and later releases must
//! be able to read it, so members may be added, with a default, but never renamed.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::binding::Binding;
use crate::cluster::commit::Stamp;
use crate::fields::{self, Field, Owned};
use crate::kube::{Marker, Object};
use crate::rancher::Cluster;
use crate::terraform::{Approved, Diagnostic, Value};

/// Which object a resource stands for, which of its values it owns, and whether they have arrived.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tracking {
    /// Empty until the object has been seen.
    pub uid: String,
    /// Set while it is unclear whether a create landed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unconfirmed: Option<Marker>,
    /// `None` from a move or import until the first apply, since neither sees the configuration.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owned: Option<Owned>,
    /// Set while the last apply's change has not been seen to reach the nodes.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub rolling_out: bool,
    /// The [`Stamp`] that the object had when it was last seen.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub awaited: String,
    /// What a restore of Rancher from a backup keeps of the object, while it changes the UID.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub lineage: String,
    /// The downstream cluster that the object is in, once its name is known.
    #[serde(skip_serializing_if = "Binding::is_empty")]
    pub holder: Binding,
}

/// Whether the object that has a resource's name is that resource's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Identity {
    Ours,
    /// Ours was deleted, and this one was created in its place.
    Namesake,
    /// Ours was never created.
    Foreign,
}

impl Tracking {
    /// Whose object this is.
    pub fn identify(&self, object: &Object) -> Identity {
        if self
            .unconfirmed
            .as_ref()
            .is_some_and(|marker| !marker.is_on(object))
        {
            return Identity::Foreign;
        }
        let is_restored = !self.lineage.is_empty() && self.lineage == lineage(object);
        if !self.uid.is_empty() && self.uid != object.uid() && !is_restored {
            return Identity::Namesake;
        }
        Identity::Ours
    }

    /// For an object that is ours. A new stamp is a write that is not known to be rolled out.
    pub fn remember(&mut self, object: &Object) {
        let stamp = Stamp::on(object);
        self.rolling_out |= !self.uid.is_empty() && !stamp.is_empty() && stamp != self.awaited;
        (self.uid, self.unconfirmed) = (object.uid().to_owned(), None);
        (self.awaited, self.lineage) = (stamp.to_owned(), lineage(object).to_owned());
    }

    /// What is known to be owned.
    pub fn owned(&self) -> &Owned {
        self.owned.as_ref().unwrap_or(Owned::nothing())
    }

    /// The configuration of a change as its plan saw it, with `ignore_changes` in force.
    pub fn config_of(&self, table: &[Field], prior: &Value, change: &Approved) -> Value {
        fields::as_planned(
            table,
            prior,
            &change.planned,
            change.outline(),
            self.owned(),
        )
    }

    /// Makes what the change configures the resource's own.
    pub fn take_ownership(&mut self, table: &[Field], prior: &Value, change: &Approved) {
        self.owned = Some(Owned::by(table, &self.config_of(table, prior, change)));
    }
}

/// The marker of its create, or else a cluster's management id.
fn lineage(object: &Object) -> &str {
    Marker::text_on(object).unwrap_or(object.text(Cluster::MANAGEMENT_ID))
}

/// No bytes at all, as in state that was edited by hand, read as the default.
pub fn decode_private<T: DeserializeOwned + Default>(bytes: &[u8]) -> Result<T, Diagnostic> {
    if bytes.is_empty() {
        return Ok(T::default());
    }
    serde_json::from_slice(bytes).map_err(|_| {
        Diagnostic::error(
            "Unreadable private state",
            "This resource's private state was not written by this release of the provider or an \
             earlier one. Upgrade the provider, or remove the resource with `terraform state rm` \
             and import it again.",
        )
    })
}

pub fn encode_private(private: &impl Serialize) -> Vec<u8> {
    // Only maps with keys other than strings can fail, and private state has none.
    serde_json::to_vec(private).unwrap_or_default()
}
