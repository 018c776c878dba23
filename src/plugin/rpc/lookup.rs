//! Finds what a call names, with its schema.
//!
//! Terraform starts several processes for one command and most use few types, so a schema is built
//! when it is first needed.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::managed::Managed;
use super::{Reply, Service};
use crate::terraform::{Action, Block, DataSource, Diagnostic, Ephemeral, Schema};

#[derive(Default)]
pub struct Schemas {
    resources: Cache<Schema>,
    data_sources: Cache<Block>,
    ephemerals: Cache<Block>,
    actions: Cache<Block>,
}

struct Cache<T>(Mutex<BTreeMap<String, Arc<T>>>);

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Cache<T> {
    fn get(&self, name: &str, build: impl FnOnce() -> T) -> Arc<T> {
        let mut built = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = built.entry(name.to_owned());
        entry.or_insert_with(|| Arc::new(build())).clone()
    }
}

impl Service {
    pub(super) fn resource(&self, name: &str) -> Reply<Managed<'_>> {
        let resource = find(&self.provider.catalog().resources, "resource", name)?;
        let schema = self.schemas.resources.get(name, || resource.schema());
        Ok(Managed { resource, schema })
    }

    pub(super) fn data_source(&self, name: &str) -> Reply<(&dyn DataSource, Arc<Block>)> {
        let source = find(&self.provider.catalog().data_sources, "data source", name)?;
        let block = self.schemas.data_sources.get(name, || source.schema());
        Ok((source, block))
    }

    pub(super) fn ephemeral(&self, name: &str) -> Reply<(&dyn Ephemeral, Arc<Block>)> {
        let ephemerals = &self.provider.catalog().ephemerals;
        let ephemeral = find(ephemerals, "ephemeral resource", name)?;
        let block = self.schemas.ephemerals.get(name, || ephemeral.schema());
        Ok((ephemeral, block))
    }

    pub(super) fn action(&self, name: &str) -> Reply<(&dyn Action, Arc<Block>)> {
        let action = find(&self.provider.catalog().actions, "action", name)?;
        Ok((action, self.schemas.actions.get(name, || action.schema())))
    }
}

pub fn find<'a, T: ?Sized>(
    offered: &'a BTreeMap<&'static str, Box<T>>,
    kind: &str,
    name: &str,
) -> Reply<&'a T> {
    offered.get(name).map(Box::as_ref).ok_or_else(|| {
        Diagnostic::error(
            format!("Unknown {kind}"),
            format!("This release of the provider has no {kind} named {name}."),
        )
    })
}
