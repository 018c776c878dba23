//! The one function that writes.

use std::ops::Deref;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::write::Write;
use super::{Journal, waiting};
use crate::cluster::Terms;
use crate::kube::{Endpoint, Error};
use crate::rancher::{Pen, Rancher};
use crate::terraform::Diagnostic;

/// The connection, with the right to write through [`Committer::commit`].
pub struct Committer(Pen);

/// A commit that did not end well.
pub struct Stopped {
    pub stage: Stage,
    pub error: Diagnostic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Nothing was written.
    Guarding,
    Sending,
    /// The write is stored.
    Settling,
    Waiting,
}

impl From<Stopped> for Diagnostic {
    fn from(stopped: Stopped) -> Self {
        stopped.error
    }
}

impl Deref for Committer {
    type Target = Rancher;

    fn deref(&self) -> &Rancher {
        &self.0
    }
}

impl Committer {
    /// Sends nothing.
    pub fn connect(endpoint: Endpoint, stop: CancellationToken) -> Result<Self, Error> {
        Pen::connect(endpoint, stop).map(Self)
    }

    /// With a deadline that is `limit` away.
    pub fn lasting(&self, limit: Duration) -> Self {
        Self(self.0.ending(self.deadline.renewed(limit)))
    }

    /// Guards the write, sends it, and waits for each rollout that can be waited for.
    pub async fn commit(
        &self,
        write: impl Write,
        terms: &Terms,
        journal: &mut dyn Journal,
    ) -> Result<(), Stopped> {
        let at = |stage| move |error| Stopped { stage, error };
        let cleared = write
            .guard(self, terms, journal)
            .await
            .map_err(at(Stage::Guarding))?;
        let started = write
            .send(&self.0, cleared, journal)
            .await
            .map_err(at(Stage::Sending))?;
        journal.settle(self).await.map_err(at(Stage::Settling))?;
        waiting::see_through(self, &started, terms.wait, journal)
            .await
            .map_err(at(Stage::Waiting))
    }
}
