//! A managed resource beside its schema: how its state and identity cross the wire.

use std::sync::Arc;

use super::Reply;
use crate::plugin::{codec, proto};
use crate::terraform::{Block, Diagnostics, Resource, Schema, State, Value};

/// Identities are a few names, and their shape has not had to change.
pub const IDENTITY_VERSION: i64 = 0;

pub struct Managed<'a> {
    pub resource: &'a dyn Resource,
    pub schema: Arc<Schema>,
}

impl Managed<'_> {
    pub fn decode(&self, sent: Option<proto::DynamicValue>) -> Reply<Value> {
        codec::decode(sent, &self.schema.block)
    }

    /// `None` when the object does not exist.
    pub fn decode_state(
        &self,
        sent: Option<proto::DynamicValue>,
        private: Vec<u8>,
    ) -> Reply<Option<State>> {
        let value = self.decode(sent)?;
        Ok((!value.is_null()).then_some(State { value, private }))
    }

    pub fn encode(
        &self,
        value: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Option<proto::DynamicValue> {
        Some(codec::encode(value, &self.schema.block, diagnostics))
    }

    /// The part of the schema that identifies an object; empty if the resource has no identity.
    pub fn identity_block(&self) -> Block {
        let names = self.resource.identity();
        let attributes = self.schema.block.attributes.iter();
        Block::new("", attributes.filter(|a| names.contains(&a.name)).cloned())
    }

    /// The identity of an object, once every part of it is known.
    pub fn identity(
        &self,
        object: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Option<proto::Identity> {
        let names = self.resource.identity();
        let is_known = |name: &&str| object.get(name).as_str().is_some();
        (!names.is_empty() && names.iter().all(is_known)).then(|| proto::Identity {
            value: Some(codec::encode(object, &self.identity_block(), diagnostics)),
        })
    }
}
