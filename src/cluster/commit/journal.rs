//! How a commit keeps state up to date, so that no timeout, interrupt or panic loses a write.

use async_trait::async_trait;

use crate::kube::{Marker, Object, Written};
use crate::rancher::Rancher;
use crate::terraform::{Diagnostic, Diagnostics};

#[async_trait]
pub trait Journal: Send + Sync {
    fn diagnostics(&mut self) -> &mut Diagnostics;

    /// Whether the object that has the wanted name is the one in state.
    fn is_ours(&self, _object: &Object) -> bool {
        true
    }

    /// A create may have landed. If so, its object has this marker.
    fn unconfirmed(&mut self, _marker: Marker) {}

    /// Rancher has the write.
    fn stored(&mut self, _written: &Written) {}

    /// Comes between a write that went well and the wait, for outputs that need no nodes.
    async fn settle(&mut self, _rancher: &Rancher) -> Result<(), Diagnostic> {
        Ok(())
    }

    /// Told as a wait starts, and once every rollout is seen to have finished.
    fn rolling_out(&mut self, _is_under_way: bool) {}
}

/// For a write that leaves nothing in state.
impl Journal for Diagnostics {
    fn diagnostics(&mut self) -> &mut Diagnostics {
        self
    }
}
