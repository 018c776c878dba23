//! The one value that every read takes: the connection, and when to give up.

use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use serde_json::Value as Json;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::shared_list::SharedList;
use super::{Releases, ServerVersion};
use crate::kube::{
    Api, Client, Deadline, Endpoint, Error, Object, ObjectRef, Poller, Reporter, Request, Retry,
    WaitStatus,
};
use crate::terraform::Diagnostic;

/// What a plan has, since the provider's settings may be unknown until apply.
pub type Connection = Result<Rancher, Diagnostic>;

/// One Rancher server, as one user, until a deadline. It cannot change an object.
#[derive(Clone)]
pub struct Rancher {
    pub(super) client: Arc<Client>,
    pub(super) cache: Arc<Cache>,
    pub deadline: Deadline,
}

/// What does not change during one Terraform command.
#[derive(Default)]
pub(super) struct Cache {
    pub version: OnceCell<ServerVersion>,
    pub installation: OnceCell<String>,
    pub user_id: OnceCell<String>,
    pub cluster_api_version: OnceCell<&'static str>,
    pub rke2_releases: OnceCell<Result<Releases, Error>>,
    pub k3s_releases: OnceCell<Result<Releases, Error>>,
    pub clusters: SharedList,
    pub registration_tokens: SharedList,
    pub api_tokens: SharedList,
    pub key_manages_tokens: OnceCell<bool>,
}

impl Rancher {
    pub(super) fn new(endpoint: Endpoint, stop: CancellationToken) -> Result<Self, Error> {
        Ok(Self {
            deadline: Deadline::after(endpoint.patience, stop),
            client: Arc::new(Client::new(endpoint)?),
            cache: Arc::default(),
        })
    }

    /// With this deadline, or `limit` from now if that is sooner.
    pub fn within(&self, limit: Duration) -> Self {
        self.ending(self.deadline.within(limit))
    }

    /// With a fresh `limit`, even if this deadline has passed.
    pub fn renewed(&self, limit: Duration) -> Self {
        self.ending(self.deadline.renewed(limit))
    }

    /// With a fresh deadline of the provider's `timeout`, for work that waits for nothing.
    pub fn briefly(&self) -> Self {
        self.renewed(self.patience())
    }

    pub fn ending(&self, deadline: Deadline) -> Self {
        Self {
            deadline,
            ..self.clone()
        }
    }

    /// How long a request is retried through an outage.
    pub fn patience(&self) -> Duration {
        self.client.patience
    }

    pub fn retry(&self) -> Retry<'_> {
        Retry::new(self.api())
    }

    pub fn url(&self) -> &Url {
        &self.client.url
    }

    pub fn poller<'a>(&'a self, reporter: Reporter<'a>) -> Poller<'a> {
        Poller::new(&self.deadline, reporter)
    }

    /// Polls until `look` is done. `subject` names what is waited for, in the progress report.
    pub async fn until<T: Send, L>(
        &self,
        subject: &str,
        look: impl FnMut() -> L + Send,
    ) -> Result<T, Error>
    where
        L: Future<Output = Result<WaitStatus<T>, Error>> + Send,
    {
        self.poller(Reporter::new(subject)).until(look).await
    }

    pub async fn get(&self, reference: &ObjectRef) -> Result<Object, Error> {
        self.api().get(reference).await
    }

    pub(super) async fn send(&self, request: &Request) -> Result<Json, Error> {
        self.api().send(request).await
    }

    pub(super) fn api(&self) -> Api<'_> {
        let (client, deadline) = (&self.client, &self.deadline);
        Api { client, deadline }
    }
}

#[cfg(test)]
impl Rancher {
    /// For a test that sends nothing.
    pub fn unconnected() -> Self {
        let endpoint = Endpoint {
            url: "https://127.0.0.1:1".parse().unwrap(),
            token: String::new(),
            trust: crate::kube::Trust::Anyone,
            patience: Duration::ZERO,
        };
        Self::new(endpoint, CancellationToken::new()).unwrap()
    }
}
