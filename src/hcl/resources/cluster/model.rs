//! A cluster as state knows it.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::cluster::operations::Memory;
use crate::cluster::{Edit, Proposal, Terms, spec};
use crate::fields::{self, Owned};
use crate::hcl::resources::forecast;
use crate::hcl::resources::private::{Identity, Tracking, decode_private, encode_private};
use crate::kube::{Object, ObjectRef};
use crate::rancher::{CLUSTER, Cluster, DEFAULT_NAMESPACE};
use crate::terraform::{Diagnostic, State, Value};

#[derive(Clone, Debug, Default)]
pub struct Known {
    pub value: Value,
    pub private: Private,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Private {
    #[serde(flatten)]
    pub tracking: Tracking,
    pub operations: Memory,
    /// The blocks that were last seen in Rancher and are not in state, in Rancher's form, sealed.
    #[serde(skip_serializing_if = "Json::is_null")]
    pub untracked: Json,
}

impl Known {
    pub fn open(state: &State) -> Result<Self, Diagnostic> {
        Ok(Self {
            value: state.value.clone(),
            private: decode_private(&state.private)?,
        })
    }

    pub fn state(&self) -> State {
        State {
            value: self.value.clone(),
            private: encode_private(&self.private),
        }
    }

    pub fn reference(&self) -> ObjectRef {
        reference(&self.value)
    }

    /// What going from this state to `planned` asks for. `configured` has the values that the
    /// configuration sets.
    pub fn proposal<'a>(&'a self, planned: &'a Value, configured: &'a Value) -> Proposal<'a> {
        let Private {
            tracking,
            operations,
            untracked,
        } = &self.private;
        let owned = [tracking.owned(), &Owned::by(spec::FIELDS, configured)];
        Proposal {
            reference: self.reference(),
            planned,
            configured,
            edit: Edit::new((&self.value, untracked), planned, owned),
            requests: operations.due(&self.value, planned),
            terms: Terms::of(planned).after(tracking.rolling_out),
        }
    }

    pub fn set_awaiting(&mut self, is_awaiting: bool) {
        forecast::note(&mut self.value, &mut self.private.tracking, is_awaiting);
    }

    pub fn note_untracked(&mut self, live: &Json) {
        self.private.untracked = match fields::untracked::find(spec::FIELDS, &self.value, live) {
            Value::Null => Json::Null,
            blocks => spec::encode(&blocks).0,
        };
        spec::sealed::seal(&mut self.private.untracked, self.value.get("name").text());
    }

    /// Whose cluster this is.
    pub fn identify(&self, cluster: &Object) -> Identity {
        // State moved from upstream has no UID, but the management id is as unique.
        let ids = [
            self.value.get("cluster_v1_id").text(),
            cluster.text(Cluster::MANAGEMENT_ID),
        ];
        if self.private.tracking.uid.is_empty() && !ids.contains(&"") && ids[0] != ids[1] {
            return Identity::Namesake;
        }
        self.private.tracking.identify(cluster)
    }
}

pub fn reference(value: &Value) -> ObjectRef {
    match value.get("fleet_namespace").text() {
        "" => CLUSTER.named(DEFAULT_NAMESPACE, value.get("name").text()),
        namespace => CLUSTER.named(namespace, value.get("name").text()),
    }
}
