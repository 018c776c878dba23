//! What the calls of one process share: the provider, its schemas, and what is still running.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use futures_util::future::join_all;
use tokio::sync::{Mutex, watch};
use tokio::task::JoinHandle;

use super::Reply;
use super::notes::Notes;
use crate::plugin::{codec, proto};
use crate::terraform::{
    Action, Block, DataSource, Diagnostic, Diagnostics, Ephemeral, Provider, Resource, Schema,
    State, Value,
};

pub type ByName<T> = BTreeMap<&'static str, Box<T>>;

pub struct Service {
    pub(super) provider: Arc<dyn Provider>,
    /// Terraform starts several processes for one command and most use few types, so the larger
    /// schemas are built when they are first needed.
    resources: ByName<(OnceLock<Schema>, Notes)>,
    data_sources: ByName<OnceLock<Block>>,
    /// Each running write holds a receiver, so the channel is closed when there is none.
    writes: watch::Sender<()>,
    /// The type and private bytes of each ephemeral resource that has not been closed.
    pub(super) open_ephemerals: Mutex<Vec<(String, Vec<u8>)>>,
}

impl Service {
    pub fn new(provider: Arc<dyn Provider>) -> Self {
        let catalog = provider.catalog();
        Self {
            resources: blank(&catalog.resources),
            data_sources: blank(&catalog.data_sources),
            provider,
            writes: watch::Sender::new(()),
            open_ephemerals: Mutex::default(),
        }
    }

    /// Ends the provider's waits, so that running calls return.
    pub fn stop(&self) {
        self.provider.stop();
    }

    /// Completes when no apply or action is running.
    pub async fn writes_finished(&self) {
        self.writes.closed().await;
    }

    /// Closes the ephemeral resources that Terraform left open, as it does when interrupted.
    pub async fn close_leftovers(&self) {
        let left = std::mem::take(&mut *self.open_ephemerals.lock().await);
        let close =
            async |(name, private): (String, Vec<u8>)| self.ephemeral(&name)?.close(&private).await;
        for result in join_all(left.into_iter().map(close)).await {
            if let Err(error) = result {
                log::warn!("{}: {}", error.summary, error.detail);
            }
        }
    }

    /// Runs a write in a task of its own, since tonic drops a call's future if the caller hangs up.
    pub(super) fn detach<T: Send + 'static>(
        &self,
        write: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<T> {
        let running = self.writes.subscribe();
        tokio::spawn(async move {
            let _running = running;
            write.await
        })
    }

    pub(super) fn resource(&self, name: &str) -> Reply<Managed<'_>> {
        let resource = find(&self.provider.catalog().resources, "resource", name)?;
        let (schema, notes) = find(&self.resources, "resource", name)?;
        Ok(Managed {
            resource,
            schema: schema.get_or_init(|| resource.schema()),
            notes,
        })
    }

    pub(super) fn data_source(&self, name: &str) -> Reply<(&dyn DataSource, &Block)> {
        let source = find(&self.provider.catalog().data_sources, "data source", name)?;
        let block = find(&self.data_sources, "data source", name)?;
        Ok((source, block.get_or_init(|| source.schema())))
    }

    pub(super) fn ephemeral(&self, name: &str) -> Reply<&dyn Ephemeral> {
        let ephemerals = &self.provider.catalog().ephemerals;
        find(ephemerals, "ephemeral resource", name)
    }

    pub(super) fn action(&self, name: &str) -> Reply<&dyn Action> {
        find(&self.provider.catalog().actions, "action", name)
    }
}

/// Identities are a few names, and their shape has not had to change.
pub const IDENTITY_VERSION: i64 = 0;

/// A managed resource beside its schema.
pub struct Managed<'a> {
    pub resource: &'a dyn Resource,
    pub schema: &'a Schema,
    pub notes: &'a Notes,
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

pub async fn configure(
    service: &Service,
    request: proto::ConfigureRequest,
    diagnostics: &mut Diagnostics,
) -> Reply<proto::Report> {
    let config = codec::decode(request.config, &service.provider.schema())?;
    service.provider.validate(&config, diagnostics);
    if !diagnostics.iter().any(Diagnostic::is_error) {
        service.provider.configure(&config)?;
    }
    Ok(proto::Report::default())
}

fn blank<T: ?Sized, U: Default>(offered: &ByName<T>) -> ByName<U> {
    offered.keys().map(|name| (*name, Box::default())).collect()
}

pub fn find<'a, T: ?Sized>(offered: &'a ByName<T>, kind: &str, name: &str) -> Reply<&'a T> {
    offered.get(name).map(Box::as_ref).ok_or_else(|| {
        Diagnostic::error(
            format!("Unknown {kind}"),
            format!("This release of the provider has no {kind} named {name}."),
        )
    })
}
