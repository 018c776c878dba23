//! The provider's gRPC service: each call is decoded, handed to the provider and encoded again.
//!
//! A handler returns the error that stopped it. [`routes`] adds that, or a panic, to the
//! response's diagnostics, because Terraform shows a gRPC error with no context and saves nothing.

mod action;
mod adopt;
mod apply;
mod function;
mod lifecycle;
mod list;
mod lookup;
mod managed;
mod routes;
mod schema;
#[cfg(test)]
mod tests;
mod values;

use std::sync::Arc;

use futures_util::future::join_all;
use tokio::sync::{Mutex, watch};
use tokio::task::JoinHandle;

use super::{codec, proto};
use crate::terraform::{Diagnostic, Diagnostics, Path, Provider, Severity, Step};
use lookup::Schemas;

type Reply<T> = Result<T, Diagnostic>;

pub struct Service {
    provider: Arc<dyn Provider>,
    schemas: Schemas,
    /// Each running write holds a receiver, so the channel is closed when there is none.
    writes: watch::Sender<()>,
    /// The type and private bytes of each ephemeral resource that has not been closed.
    open_ephemerals: Mutex<Vec<(String, Vec<u8>)>>,
}

impl Service {
    pub fn new(provider: Arc<dyn Provider>) -> Self {
        Self {
            provider,
            schemas: Schemas::default(),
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
        let close = async |(name, private): (String, Vec<u8>)| {
            self.ephemeral(&name)?.0.close(&private).await
        };
        for result in join_all(left.into_iter().map(close)).await {
            if let Err(error) = result {
                log::warn!("{}: {}", error.summary, error.detail);
            }
        }
    }

    /// Runs a write in a task of its own, since tonic drops a call's future if the caller hangs up.
    fn detach<T: Send + 'static>(
        &self,
        write: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<T> {
        let running = self.writes.subscribe();
        tokio::spawn(async move {
            let _running = running;
            write.await
        })
    }
}

async fn configure(
    service: &Service,
    request: proto::ConfigureRequest,
    _: &mut Diagnostics,
) -> Reply<proto::Verdict> {
    let config = codec::decode(request.config, &service.provider.schema())?;
    service.provider.configure(&config)?;
    Ok(proto::Verdict::default())
}

fn report(diagnostics: Diagnostics) -> Vec<proto::Diagnostic> {
    diagnostics.into_iter().map(Into::into).collect()
}

impl From<Diagnostic> for proto::Diagnostic {
    fn from(diagnostic: Diagnostic) -> Self {
        let severity = match diagnostic.severity {
            Severity::Error => proto::Severity::Error,
            Severity::Warning => proto::Severity::Warning,
        };
        Self {
            severity: severity.into(),
            summary: diagnostic.summary,
            detail: diagnostic.detail,
            path: (!diagnostic.path.0.is_empty()).then(|| diagnostic.path.into()),
        }
    }
}

impl From<Path> for proto::Path {
    fn from(path: Path) -> Self {
        use proto::step::Selector;
        let steps = path.0.into_iter().map(|step| proto::Step {
            selector: Some(match step {
                Step::Attribute(name) => Selector::Attribute(name),
                Step::Key(key) => Selector::Key(key),
                Step::Index(index) => Selector::Index(index as i64),
            }),
        });
        Self {
            steps: steps.collect(),
        }
    }
}
