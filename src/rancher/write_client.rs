//! `WriteClient`, the connection that can change objects.

use std::ops::Deref;
use std::time::Duration;

use serde_json::Value as Json;
use tokio_util::sync::CancellationToken;

use super::Rancher;
use crate::kube::{CreateError, Deadline, Endpoint, Error, Object, ObjectRef, Written};

/// A [`Rancher`] that can write. Only connecting makes one, and `cluster::apply` keeps that.
#[derive(Clone)]
pub struct WriteClient(Rancher);

impl Deref for WriteClient {
    type Target = Rancher;

    fn deref(&self) -> &Rancher {
        &self.0
    }
}

impl WriteClient {
    /// Sends nothing.
    pub fn connect(endpoint: Endpoint, stop: CancellationToken) -> Result<Self, Error> {
        Rancher::new(endpoint, stop).map(Self)
    }

    pub fn within(&self, limit: Duration) -> Self {
        Self(self.0.within(limit))
    }

    pub fn ending(&self, deadline: Deadline) -> Self {
        Self(self.0.ending(deadline))
    }

    pub async fn create(
        &self,
        reference: &ObjectRef,
        object: Json,
    ) -> Result<Written, CreateError> {
        self.api().create(reference, object).await
    }

    /// See [`Api::update`](crate::kube::Api::update).
    pub async fn update<E: From<Error>>(
        &self,
        reference: &ObjectRef,
        uid: &str,
        edit: impl FnMut(&Object) -> Result<Object, E>,
    ) -> Result<Written, E> {
        self.api().update(reference, uid, edit).await
    }

    pub async fn annotate(
        &self,
        reference: &ObjectRef,
        uid: &str,
        annotations: &[(&str, Option<&str>)],
    ) -> Result<(), Error> {
        self.api().annotate(reference, uid, annotations).await
    }

    /// Starts deleting the object if it still has this UID. One that is already gone is no error.
    pub async fn delete(&self, reference: &ObjectRef, uid: &str) -> Result<(), Error> {
        self.api().delete(reference, uid).await
    }
}
