//! The lifecycle of a managed resource.
//!
//! A method returns the error that stopped it. Warnings, and errors that did not stop it, go in
//! its `Diagnostics`. Attributes left out of a returned object are null, and blocks empty.

use async_trait::async_trait;
use serde_json::Value as Json;

use super::{Approved, Diagnostic, Diagnostics, Path, Result, Schema, Value};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    pub value: Value,
    /// Stored beside the object and never shown. Not encrypted, so no place for secrets.
    pub private: Vec<u8>,
}

/// State as it was written, possibly by another release or another provider.
#[derive(Clone, Debug)]
pub struct Stored {
    pub type_name: String,
    pub version: i64,
    pub json: Json,
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub value: Value,
    /// Attributes whose change means destroying the object and creating another.
    pub replace: Vec<Path>,
}

impl Plan {
    /// A plan that replaces nothing.
    pub fn new(value: Value) -> Self {
        Self {
            value,
            replace: Vec::new(),
        }
    }
}

/// What an apply has achieved so far.
///
/// A failed write may still have changed Rancher, so `state` is saved however the apply ends:
/// success, error, interrupt or panic. Unknowns left in it become null.
#[derive(Debug, Default)]
pub struct Outcome {
    /// Starts as the prior state, or `None` for a create.
    pub state: Option<State>,
    pub diagnostics: Diagnostics,
}

#[derive(Clone, Debug)]
pub enum Import {
    Id(String),
    /// An object with the attributes of [`Resource::identity`].
    Identity(Value),
}

#[async_trait]
pub trait Resource: Send + Sync {
    fn schema(&self) -> Schema;

    /// The string attributes of the schema that identify an object; none if it has no identity.
    /// Those that the schema gives a default are optional for an import.
    fn identity(&self) -> &'static [&'static str] {
        &[]
    }

    /// The string arguments that say which real thing an object stands for. A replacement is told
    /// from a create by them where Terraform gives no other sign.
    fn named_by(&self) -> &'static [&'static str] {
        self.identity()
    }

    /// Checks a configuration that may hold unknowns, without the network.
    fn validate(&self, _config: &Value, _diagnostics: &mut Diagnostics) {}

    /// Runs at plan and again at apply, and must then keep every value that was known.
    async fn plan(
        &self,
        prior: Option<&State>,
        config: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Result<Plan>;

    /// The chance to refuse a destroy before anything that depends on the object is destroyed.
    async fn plan_destroy(&self, _prior: &State, _diagnostics: &mut Diagnostics) -> Result {
        Ok(())
    }

    /// Stands in for [`Resource::plan_destroy`] in a replacement, whatever its cause, and runs once.
    /// `config` is what replaces the object. For `-replace` and `replace_triggered_by`, Terraform
    /// shows its warnings only beside an error.
    async fn plan_replace(
        &self,
        prior: &State,
        _config: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Result {
        self.plan_destroy(prior, diagnostics).await
    }

    /// Refuses the plan of a create whose name is taken, unless by an object that it replaces.
    async fn check_name(
        &self,
        _planned: &Value,
        _replaced: &[State],
        _diagnostics: &mut Diagnostics,
    ) -> Result {
        Ok(())
    }

    /// `None` makes Terraform forget the object, so it is only for a definite "not found".
    async fn read(&self, prior: &State, diagnostics: &mut Diagnostics) -> Result<Option<State>>;

    async fn create(&self, change: &Approved, outcome: &mut Outcome) -> Result;

    async fn update(&self, prior: &State, change: &Approved, outcome: &mut Outcome) -> Result;

    /// On an error the prior state is kept.
    async fn delete(&self, prior: &State, diagnostics: &mut Diagnostics) -> Result;

    /// Stands in for [`Resource::delete`] in a replacement. `successor` has the new object's
    /// [`Resource::named_by`], unknown where the plan did not know them.
    ///
    /// With `create_before_destroy`, that is only if this run has created an object of the same
    /// names. A tainted object has no private state here if its plan did not refresh it.
    async fn delete_replaced(
        &self,
        prior: &State,
        _successor: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Result {
        self.delete(prior, diagnostics).await
    }

    /// Finds an existing object. [`Resource::read`] follows.
    async fn import(&self, _target: &Import) -> Result<State> {
        Err(Diagnostic::error(
            "This resource cannot be imported",
            "Declare it and apply to create a new one.",
        ))
    }

    /// Takes over the state of a `moved` block's source, without the network.
    fn move_from(&self, source: &Stored) -> Result<State> {
        Err(source.unmovable())
    }

    /// The arguments that `-generate-config-out` should write for an object; `None` leaves the
    /// choice to the default, which is every argument.
    fn generate_config(&self, _state: &Value) -> Option<Value> {
        None
    }
}

impl Stored {
    /// Refuses state of another type, or of a schema version after `latest`.
    pub fn require(&self, type_name: &str, latest: i64) -> Result {
        if self.type_name != type_name {
            return Err(self.unmovable());
        }
        if self.version > latest {
            return Err(Diagnostic::error(
                format!(
                    "Cannot move from schema version {} of {type_name}",
                    self.version
                ),
                "That state is newer than this provider knows. Upgrade this provider, or use a \
                 removed block and an import instead.",
            ));
        }
        Ok(())
    }

    /// The error for a `moved` block between types that have nothing in common.
    pub fn unmovable(&self) -> Diagnostic {
        Diagnostic::error(
            format!("Cannot move from {}", self.type_name),
            "A moved block can only come from the rancher2 resource of the same name, such as \
             rancher2_cluster_v2 for rke2_cluster_v2. Check its from and to addresses.",
        )
    }
}
