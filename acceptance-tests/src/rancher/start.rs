//! Brings one Rancher up.

use std::sync::Arc;

use super::backend::Backend;
use super::{State, front, http, watches};

/// Starts the front and the controllers on the current runtime.
pub(crate) async fn start(backend: &Backend) -> Arc<State> {
    let (listener, url) = http::listen().await;
    let (kube, webhook) = (backend.connect(), backend.webhook.clone());
    let state = Arc::new(State::new(backend.profile, url, kube, webhook));
    watches::start(&state).await;
    let served = state.clone();
    tokio::spawn(http::serve(listener, move |call| {
        front::handle(served.clone(), call)
    }));
    state
}
