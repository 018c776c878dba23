//! The connection that a provider's resources share.

use std::sync::OnceLock;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::deferred::DeferredRollouts;
use crate::aws;
use crate::cluster::apply::Applier;
use crate::hcl::OrCannot;
use crate::kube::Endpoint;
use crate::rancher::{Connection, Rancher};
use crate::terraform::{Diagnostic, Diagnostics, Result};

/// Empty until the provider is configured, and for a whole plan if its settings are unknown.
#[derive(Default)]
pub struct Session {
    applier: OnceLock<Applier>,
    stop: CancellationToken,
    pub aws: aws::Connections,
    pub deferred: DeferredRollouts,
}

impl Session {
    /// Terraform configures a provider once; a second connection would be ignored.
    pub fn connect(&self, endpoint: Endpoint) -> Result {
        let applier = Applier::connect(endpoint, self.stop.clone())
            .or_cannot("set up the connection to Rancher")?;
        self.applier.get_or_init(|| applier);
        Ok(())
    }

    pub fn stop(&self) {
        self.stop.cancel();
    }

    /// For an apply, with a deadline that is `limit` away and that Ctrl-C cuts short.
    pub fn applier(&self, limit: Duration) -> Result<Applier> {
        Ok(self.connected()?.lasting(limit))
    }

    /// For work that waits for nothing, with a deadline of the provider's `timeout`.
    pub fn briefly(&self) -> Connection {
        Ok(self.connected()?.briefly())
    }

    /// For a refresh of `what`. `None`, with a warning, means that state must stay as it is.
    pub fn for_refresh(&self, what: &str, diagnostics: &mut Diagnostics) -> Option<Rancher> {
        let rancher = self.briefly().ok();
        if rancher.is_none() {
            diagnostics.push(Diagnostic::warning(
                format!("{what} was not refreshed"),
                "The provider's settings are not known until apply, so this plan is based on the \
                 saved state.",
            ));
        }
        rancher
    }

    fn connected(&self) -> Result<&Applier> {
        self.applier.get().ok_or_else(|| {
            Diagnostic::error(
                "The provider's settings are not known yet",
                "The rke2 provider block depends on values that are only known after apply, so the \
                 provider cannot connect to Rancher. First apply the resources that those values \
                 come from, with -target.",
            )
        })
    }
}
