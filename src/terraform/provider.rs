//! A provider, and the things other than managed resources that it can offer.

use std::collections::BTreeMap;

use async_trait::async_trait;

use super::{Attribute, Block, Diagnostics, Resource, Result, Type, Value};

pub trait Provider: Send + Sync {
    fn schema(&self) -> Block;

    fn validate(&self, _config: &Value, _diagnostics: &mut Diagnostics) {}

    /// Takes the settings, which may hold unknowns during a plan. Uses no network.
    fn configure(&self, config: &Value) -> Result;

    /// Ends every wait, so that running calls return what they have.
    fn stop(&self);

    fn catalog(&self) -> &Catalog;
}

/// Everything that a provider offers, by the name used in HCL.
#[derive(Default)]
pub struct Catalog {
    pub resources: BTreeMap<&'static str, Box<dyn Resource>>,
    pub data_sources: BTreeMap<&'static str, Box<dyn DataSource>>,
    pub ephemerals: BTreeMap<&'static str, Box<dyn Ephemeral>>,
    pub actions: BTreeMap<&'static str, Box<dyn Action>>,
    pub listers: BTreeMap<&'static str, Box<dyn Lister>>,
    pub functions: BTreeMap<&'static str, Box<dyn Function>>,
}

#[async_trait]
pub trait DataSource: Send + Sync {
    fn schema(&self) -> Block;

    fn validate(&self, _config: &Value, _diagnostics: &mut Diagnostics) {}

    async fn read(&self, config: &Value, diagnostics: &mut Diagnostics) -> Result<Value>;
}

/// A value that lives for one Terraform command and is never stored.
#[async_trait]
pub trait Ephemeral: Send + Sync {
    fn schema(&self) -> Block;

    /// Returns the result, and private bytes that come back to [`Ephemeral::close`].
    async fn open(&self, config: &Value) -> Result<(Value, Vec<u8>)>;

    async fn close(&self, private: &[u8]) -> Result;
}

/// Shows the user one line while an action runs.
pub type SendProgress<'a> = &'a (dyn Fn(&str) + Send + Sync);

/// A one-off operation with no state.
#[async_trait]
pub trait Action: Send + Sync {
    fn schema(&self) -> Block;

    fn validate(&self, _config: &Value, _diagnostics: &mut Diagnostics) {}

    /// Warns or refuses ahead of time. The configuration may hold unknowns.
    async fn plan(&self, config: &Value, diagnostics: &mut Diagnostics) -> Result;

    async fn invoke(
        &self,
        config: &Value,
        progress: SendProgress<'_>,
        diagnostics: &mut Diagnostics,
    ) -> Result;
}

/// Finds objects for `terraform query`. It has the name of the resource that it lists.
#[async_trait]
pub trait Lister: Send + Sync {
    fn schema(&self) -> Block;

    async fn list(&self, config: &Value) -> Result<Vec<Listed>>;
}

#[derive(Clone, Debug)]
pub struct Listed {
    pub display_name: String,
    /// A value of the resource's schema, from which the identity is taken.
    pub value: Value,
}

/// A pure function; it runs on an unconfigured provider, with arguments that are wholly known.
pub trait Function: Send + Sync {
    fn description(&self) -> &'static str;

    fn parameters(&self) -> Vec<Attribute>;

    fn returns(&self) -> Type;

    fn call(&self, arguments: &[Value]) -> Result<Value, FunctionError>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionError {
    /// The position of the argument at fault, from 0.
    pub argument: usize,
    pub message: String,
}
