//! What every controller is handed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::memory::InMemoryState;
use super::typed;
use crate::rancher::State;
use crate::rancher::http::Outcome;
use crate::rancher::json::Json;
use crate::rancher::kind::{Key, Kind};
use crate::rancher::world::{Timing, World};

/// One run of the controllers for one cluster.
pub(super) struct Pass<'a> {
    pub state: &'a Arc<State>,
    pub key: &'a Key,
    pub cluster: Arc<Value>,
    pub world: World,
    pub timing: Timing,
    pub memory: &'a mut InMemoryState,
    /// Whether something is waiting only for time to go by.
    pub again: bool,
}

impl Pass<'_> {
    pub fn owned(&self, kind: Kind) -> Vec<Arc<Value>> {
        self.state.cache.of_cluster(kind, self.key)
    }

    pub fn control_plane(&self) -> Option<Arc<Value>> {
        self.state.cache.get(Kind::ControlPlane, self.key)
    }

    /// The machines that are not being deleted.
    pub fn members(&self) -> Vec<Arc<Value>> {
        self.owned(Kind::Machine)
            .into_iter()
            .filter(|machine| !machine.is_deleting())
            .collect()
    }

    /// Saves the cluster as Rancher's controllers do: whole, and through its Go types.
    pub async fn save(&mut self, edit: impl FnOnce(&mut Value)) -> Outcome<()> {
        let mut cluster = Value::clone(&self.cluster);
        edit(&mut cluster);
        cluster["spec"] = typed::normalized(&cluster["spec"], self.state.profile);
        self.cluster = self.state.replace(Kind::Cluster, &cluster).await?;
        Ok(())
    }

    /// Whether `timer` has been running on this `subject` for `duration`. A new subject restarts
    /// it.
    pub fn has_waited(&mut self, timer: &'static str, subject: String, duration: Duration) -> bool {
        let started = match self.memory.timers.get(timer) {
            Some((current, started)) if *current == subject => *started,
            _ => Instant::now(),
        };
        self.memory.timers.insert(timer, (subject, started));
        let done = started.elapsed() >= duration;
        self.again |= !done;
        done
    }
}
