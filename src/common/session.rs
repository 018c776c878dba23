//! The connection that a provider's resources share.

use std::sync::OnceLock;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::kube::Deadline;
use crate::rancher::Rancher;
use crate::terraform::Diagnostic;

/// Empty until the provider is configured, and for a whole plan if its settings are unknown.
#[derive(Default)]
pub struct Session {
    rancher: OnceLock<Rancher>,
    stop: CancellationToken,
}

impl Session {
    /// Terraform configures a provider once; a second connection would be ignored.
    pub fn connect(&self, rancher: Rancher) {
        self.rancher.get_or_init(|| rancher);
    }

    pub fn stop(&self) {
        self.stop.cancel();
    }

    pub fn rancher(&self) -> Result<&Rancher, Diagnostic> {
        self.rancher.get().ok_or_else(|| {
            Diagnostic::error(
                "The provider's settings are not known yet",
                "The rke2 provider block depends on values that are only known after apply, so \
                 Rancher cannot be asked. Apply what they come from first, with -target.",
            )
        })
    }

    /// A deadline that Ctrl-C cuts short.
    pub fn deadline(&self, limit: Duration) -> Deadline {
        Deadline::after(limit, self.stop.clone())
    }

    /// The connection, with a deadline that is `limit` away.
    pub fn within(&self, limit: Duration) -> Result<(&Rancher, Deadline), Diagnostic> {
        Ok((self.rancher()?, self.deadline(limit)))
    }

    /// The connection with a deadline of the provider's `timeout`, for work that waits for nothing.
    pub fn briefly(&self) -> Result<(&Rancher, Deadline), Diagnostic> {
        self.within(self.rancher()?.client.patience())
    }
}
