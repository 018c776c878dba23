//! The work queue: which clusters need a pass, and which are in one.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use tokio::sync::Semaphore;

use super::memory::InMemoryState;
use crate::harness::lock;
use crate::rancher::kind::Key;

const WORKERS: usize = 8;

pub(crate) struct Queue {
    pub(super) slots: Mutex<HashMap<Key, Slot>>,
    /// Clusters that lack a machine config or a secret, and wait for one to appear.
    pub(super) blocked: Mutex<HashSet<Key>>,
    pub(super) workers: Semaphore,
}

impl Default for Queue {
    fn default() -> Self {
        Self {
            slots: Mutex::default(),
            blocked: Mutex::default(),
            workers: Semaphore::new(WORKERS),
        }
    }
}

pub(super) struct Slot {
    pub dirty: bool,
    /// Taken by the cluster's task while that runs.
    pub memory: Option<InMemoryState>,
    pub last_error: String,
}

impl Queue {
    pub(super) fn slot<T>(&self, cluster: &Key, access: impl FnOnce(&mut Slot) -> T) -> T {
        let idle = || Slot {
            dirty: false,
            memory: Some(InMemoryState::default()),
            last_error: String::new(),
        };
        access(
            lock(&self.slots)
                .entry(cluster.clone())
                .or_insert_with(idle),
        )
    }
}
