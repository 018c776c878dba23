//! The lifecycle of every resource that is one Kubernetes object: Secrets, credentials and
//! machine configs.

mod lifecycle;
mod planning;
mod recorder;
mod tracked;

pub use lifecycle::ObjectResource;

use async_trait::async_trait;
use serde_json::Value as Json;

use crate::cluster::checks::ContentChange;
use crate::cluster::plan::UnsafeChange;
use crate::cluster::spec::ReferencedKind;
use crate::fields::{Field, Owned};
use crate::kube::{CreateId, Error, Object, ObjectRef};
use crate::rancher::Rancher;
use crate::terraform::Presence::Optional;
use crate::terraform::{
    Approved, Attribute, Block, Diagnostic, Diagnostics, Import, Plan, Result, Value,
};

const UID: &str = "uid";

/// A value of this type holds what the object's state says of its shape, such as its driver.
#[async_trait]
pub trait ObjectKind: Sized + Send + Sync {
    const KIND: ReferencedKind;
    /// The refusals that an edit can meet.
    const UNSAFE_CHANGES: &[UnsafeChange] = &[UnsafeChange::BlockedDrain];
    /// The type that a `moved` block can come from.
    const UPSTREAM: &str;
    /// See [`Resource::identity`](crate::terraform::Resource::identity).
    const IDENTITY: &[&str];
    /// For an object that gets a random name: the argument that the user knows it by.
    const GENERATED_FROM: Option<&[&str]> = None;

    /// Whether an import plans an update, to record what the configuration sets, even if that
    /// sets all that the object has. Without the record, a block that is taken out would stay.
    const RECORDS_IMPORTS: bool = true;

    fn fields() -> &'static [Field];

    /// What stands in the way of creating the object, and may be gone by the apply.
    async fn creation_warning(&self, _: &Rancher) -> Option<Diagnostic> {
        None
    }

    fn block() -> Block;

    fn validate(config: &Value, diagnostics: &mut Diagnostics);

    /// `prior` is null for a create.
    fn plan(prior: &Value, config: &Value, owned: Option<&Owned>) -> Result<ObjectPlan>;

    /// The names of the clusters that a change takes the right to use the object from.
    fn withdrawn_from(_prior: &Value, _planned: &Value) -> Option<Vec<String>> {
        None
    }

    /// What the diff of an update does not show.
    fn update_warning(&self, _prior: &Value, _planned: &Value) -> Option<Diagnostic> {
        None
    }

    /// From a state, or from a plan at apply.
    fn of(value: &Value) -> Result<Self>;

    /// Its name is empty while Rancher has yet to choose one.
    fn locate(&self, value: &Value) -> ObjectRef;

    fn id(reference: &ObjectRef) -> String;

    fn import_id(reference: &ObjectRef) -> String {
        Self::id(reference)
    }

    /// Where a new object goes. It may complete `planned`.
    async fn place(&self, _: &Rancher, planned: &mut Value) -> Result<ObjectRef> {
        Ok(self.locate(planned))
    }

    fn body(&self, reference: &ObjectRef, change: &Approved) -> Json;

    /// The members of the body that the configuration did not ask for.
    fn defaults(&self, _: &Approved) -> Vec<&'static str> {
        Vec::new()
    }

    /// For an object that Rancher names: the one that has the marker of a create, if any has.
    async fn recover(_: &Rancher, _: &CreateId) -> Result<Option<ObjectRef>> {
        Ok(None)
    }

    fn write(&self, prior: &Value, wanted: &Value, change: &Approved, object: &mut Object);

    /// Whether a change is to what the object holds, as opposed to how it is labelled.
    fn has_new_content(&self, prior: &Value, change: &Approved) -> bool;

    /// Whether a change is to state alone.
    fn is_local(&self, _prior: &Value, _wanted: &Value, _: &Approved) -> bool {
        false
    }

    fn refresh(&self, prior: &Value, object: &Object) -> Value;

    /// Tells a user what an import's id looks like.
    fn id_forms() -> String;

    /// `None` for a malformed id.
    async fn parse(rancher: &Rancher, target: &Import) -> Result<Option<ObjectRef>>;

    fn imported(target: &Import, reference: &ObjectRef, object: &Object) -> Result<Value>;

    /// From upstream's state, in the shape of [`ObjectKind::block`].
    fn moved(upstream: &Value) -> Result<Value>;

    /// See [`Resource::generate_config`](crate::terraform::Resource::generate_config).
    fn config(state: &Value) -> Option<Value>;

    /// The way out of a failed request.
    fn advice(&self, verb: Verb, error: &Error) -> Option<String>;

    /// The warning, if it is usual that the user who creates the object may not read it.
    fn unreadable(_: &ObjectRef) -> Option<Diagnostic> {
        None
    }
}

pub struct ObjectPlan {
    pub plan: Plan,
    pub content_change: Option<ContentChange>,
    pub left_alone: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Create,
    Update,
    Delete,
}

impl Verb {
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
        }
    }
}

/// For an object whose content Rancher hands to nodes.
pub fn wait_attribute() -> Attribute {
    Optional.flag(
        "wait_for_rollout",
        "Whether an edit waits until the nodes that get the content have it. By default it waits \
         for each cluster that has ever been ready. Rancher starts on it at once either way.",
    )
}

/// For a resource that takes exactly one of several blocks, one for each driver. Blocks that are
/// not known yet pass, and are checked at apply.
pub fn require_one_block(names: Vec<&str>, config: &Value, diagnostics: &mut Diagnostics) {
    let mut written = names.clone();
    written.retain(|name| !config.get(name).items().is_empty());
    match written[..] {
        [] if !names.iter().any(|name| config.get(name).is_unknown()) => {
            let detail = format!("Add one of these blocks: {}.", names.join(", "));
            diagnostics.push(Diagnostic::error("Missing driver block", detail));
        }
        [first, second, ..] => {
            let detail =
                format!("{second} conflicts with {first}. Give each a resource of its own.");
            diagnostics.push(Diagnostic::error("Several driver blocks", detail).at(second));
        }
        _ => {}
    }
}
