//! The connection for subcommands that talk to the Rancher named by `RANCHER_*`.

use super::Outcome;
use crate::hcl::Session;
use crate::provider;
use crate::terraform::Diagnostic;

/// Connects, and runs `work` to its end.
pub fn with_session<T>(work: impl AsyncFnOnce(&Session) -> Result<T, Diagnostic>) -> Outcome<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let result = runtime.block_on(async {
        let session = Session::default();
        session.connect(provider::endpoint_from_environment()?)?;
        work(&session).await
    });
    Ok(result.map_err(|error| format!("{}. {}", error.summary, error.detail))?)
}
