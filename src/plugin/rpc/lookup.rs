//! Finds what a call names, with its schema.
//!
//! Terraform starts several processes for one command and most use few types, so a schema is built
//! when it is first needed.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::Reply;
use crate::terraform::{Block, Diagnostic, Schema};

#[derive(Default)]
pub struct Schemas {
    pub resources: Cache<Schema>,
    pub data_sources: Cache<Block>,
    pub ephemerals: Cache<Block>,
    pub actions: Cache<Block>,
}

pub struct Cache<T>(Mutex<BTreeMap<String, Arc<T>>>);

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Cache<T> {
    pub fn get(&self, name: &str, build: impl FnOnce() -> T) -> Arc<T> {
        let mut built = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = built.entry(name.to_owned());
        entry.or_insert_with(|| Arc::new(build())).clone()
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
