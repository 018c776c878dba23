//! Private state: what a resource must remember but not show. It is JSON, and later releases must
//! be able to read it, so members may be added, with a default, but never renamed.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::cluster::apply::is_released;
use crate::cluster::plan::{ApplyOptions, Deferrable};
use crate::cluster::wait::RolloutMarker;
use crate::fields::{self, Field, Owned};
use crate::hcl::OrCannot;
use crate::hcl::cluster_id::cluster_of;
use crate::kube::{CreateId, Error, Lookup, Object, ObjectRef};
use crate::rancher::{CLUSTER, Cluster, ClusterId, Rancher};
use crate::terraform::{Approved, Diagnostic, Path, Plan, Result, State, Value};

/// Which object a resource stands for, which of its values it owns, and whether they have arrived.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tracking {
    /// Empty until the object has been seen.
    pub uid: String,
    /// Set while it is unclear whether a create landed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unconfirmed: Option<CreateId>,
    /// `None` from a move or import until the first apply, since neither sees the configuration.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owned: Option<Owned>,
    /// Set from the import of a machine config until its first update.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub imported: bool,
    /// Set while the last apply's change has not been seen to reach the nodes.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub rolling_out: bool,
    /// What the last refresh found that change to be waiting for.
    #[serde(skip_serializing_if = "Deferrable::is_empty")]
    pub deferrable: Deferrable,
    /// The [`RolloutMarker`] that the object had when it was last seen.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub awaited: String,
    /// What a restore of Rancher from a backup keeps of the object, while it changes the UID.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub lineage: String,
    /// Set while the object has the mark of one that outlived its resource.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub released: bool,
    /// The downstream cluster that the object is in, once its name is known.
    #[serde(skip_serializing_if = "Binding::is_empty")]
    pub holder: Binding,
}

/// Whether the object that has a resource's name is that resource's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectMatch {
    Ours,
    /// Ours was deleted, and this one was created in its place.
    Recreated,
    /// Ours was never created.
    Foreign,
}

impl Tracking {
    pub fn identify(&self, object: &Object) -> ObjectMatch {
        if let Some(marker) = &self.unconfirmed
            && !marker.is_on(object)
        {
            return ObjectMatch::Foreign;
        }
        let is_restored = !self.lineage.is_empty() && self.lineage == lineage(object);
        if !self.uid.is_empty() && self.uid != object.uid() && !is_restored {
            return ObjectMatch::Recreated;
        }
        ObjectMatch::Ours
    }

    /// For an object that is ours. A new marker is a write that is not known to be rolled out.
    pub fn remember(&mut self, object: &Object) {
        let marker = RolloutMarker::on(object);
        self.rolling_out |= !self.uid.is_empty() && !marker.is_empty() && marker != self.awaited;
        (self.uid, self.unconfirmed) = (object.uid().to_owned(), None);
        (self.awaited, self.lineage) = (marker.to_owned(), lineage(object).to_owned());
        self.released = is_released(object);
    }

    /// The options of an update to `planned`, which resumes an unfinished wait.
    pub fn options(&self, planned: &Value) -> ApplyOptions {
        let mut options = ApplyOptions::of(planned).after(self.rolling_out);
        if options.resumes {
            options.deferrable.clone_from(&self.deferrable);
        }
        options
    }

    pub fn owned(&self) -> &Owned {
        self.owned.as_ref().unwrap_or(Owned::nothing())
    }

    /// The configuration of a change as its plan saw it, with `ignore_changes` in force.
    pub fn config_of(&self, table: &[Field], prior: &Value, change: &Approved) -> Value {
        let (planned, outline) = (&change.planned, change.outline());
        fields::as_planned(table, prior, planned, outline, self.owned())
    }

    /// Makes what the change configures the resource's own.
    pub fn take_ownership(&mut self, table: &[Field], prior: &Value, change: &Approved) {
        self.owned = Some(Owned::by(table, &self.config_of(table, prior, change)));
        self.imported = false;
    }
}

/// For a destroy whose state is too old or too bare to tell the object from another of its name.
pub fn unidentified(what: &str) -> Diagnostic {
    Diagnostic::error(
        format!("Cannot tell whether {what} is this resource's"),
        "Another object may have taken its name, so nothing was deleted. Plan again without \
         -refresh=false, so that the provider can check.",
    )
}

/// The marker of its create, or else a cluster's management id.
fn lineage(object: &Object) -> &str {
    CreateId::text_on(object).unwrap_or(object.text(Cluster::MANAGEMENT_ID))
}

/// No bytes at all, as in state that was edited by hand, read as the default.
pub fn decode_private<T: DeserializeOwned + Default>(bytes: &[u8]) -> Result<T> {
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

pub fn state_of(value: Value, private: &impl Serialize) -> State {
    let private = encode_private(private);
    State { value, private }
}

pub fn encode_private(private: &impl Serialize) -> Vec<u8> {
    // Only maps with keys other than strings can fail, and private state has none.
    serde_json::to_vec(private).unwrap_or_default()
}

/// Both names of the cluster that a resource's `cluster_id` named when it was created. Empty after
/// a move, until the first refresh.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Binding {
    namespace: String,
    name: String,
    /// Never used twice, so it also tells the cluster from a later one of the same name.
    pub management_id: String,
}

impl Binding {
    pub fn to(cluster: &Cluster) -> Self {
        Self::new(&cluster.reference(), cluster.management_id())
    }

    pub fn new(cluster: &ObjectRef, management_id: &str) -> Self {
        Self {
            namespace: cluster.namespace.clone(),
            name: cluster.name.clone(),
            management_id: management_id.into(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.name.is_empty()
    }

    fn reference(&self) -> ObjectRef {
        CLUSTER.named(&self.namespace, &self.name)
    }

    /// Gone too if another cluster has its name now.
    async fn cluster(&self, rancher: &Rancher) -> Result<Lookup<Cluster>, Error> {
        let found = rancher.find(&self.reference()).await?.map(Cluster);
        Ok(found.unless_recreated(|cluster| cluster.management_id() == self.management_id))
    }

    /// The cluster of a resource's state; `None` if it is definitely gone. `action` is for errors.
    pub async fn require(
        &self,
        rancher: &Rancher,
        state: &Value,
        action: &str,
    ) -> Result<Option<Cluster>> {
        // Terraform destroys a tainted object without its private state.
        if self.is_empty() {
            return Ok(Some(cluster_of(rancher, state).await?));
        }
        let found = self.cluster(rancher).await;
        found.and_then(Lookup::certain).or_cannot(action)
    }

    /// Whether the cluster is proved to be gone or going, and all that is in it too.
    pub async fn has_ended(&self, rancher: &Rancher) -> bool {
        !self.is_empty()
            && match self.cluster(rancher).await {
                Ok(Lookup::Gone) => true,
                Ok(Lookup::Present(cluster)) => cluster.is_terminating(),
                Ok(Lookup::Unseen(_)) | Err(_) => false,
            }
    }

    pub fn is_named_by(&self, id: &Value) -> bool {
        match ClusterId::parse(id.text()) {
            Some(ClusterId::Named(named)) => named == self.reference(),
            Some(ClusterId::Management(id)) => id == self.management_id,
            None => false,
        }
    }

    /// Plans `cluster_id`. Another name for the same cluster is no change, and any other cluster
    /// replaces the resource.
    pub fn plan(&self, prior: &State, config: &Value, plan: &mut Plan) {
        let (before, wanted) = (prior.value.get("cluster_id"), config.get("cluster_id"));
        if self.is_named_by(wanted) || wanted == before {
            plan.value.set("cluster_id", before.clone());
        } else {
            plan.value.set("cluster_id", wanted.clone());
            plan.replace.push(Path::from("cluster_id"));
        }
    }
}
