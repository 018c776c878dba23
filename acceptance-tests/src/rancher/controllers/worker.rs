//! At most one task for each cluster, which runs passes until nothing is left to do.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::memory::InMemoryState;
use super::{Pass, sequence};
use crate::harness::{PATIENCE, lock};
use crate::rancher::State;
use crate::rancher::kind::{Key, Kind};

impl State {
    pub fn wake(self: &Arc<Self>, cluster: &Key) {
        let memory = self.queue.slot(cluster, |slot| {
            slot.dirty = true;
            slot.memory.take()
        });
        if let Some(memory) = memory {
            self.runtime
                .spawn(work(self.clone(), cluster.clone(), memory));
        }
    }

    pub(super) fn wake_blocked(self: &Arc<Self>) {
        let blocked = lock(&self.queue.blocked).clone();
        blocked.iter().for_each(|cluster| self.wake(cluster));
    }

    /// Waits until the controllers have seen the cluster as it is now, and have nothing left to do.
    pub async fn settle(self: &Arc<Self>, cluster: &Key) {
        self.refresh(Kind::Cluster, cluster)
            .await
            .expect("read the cluster");
        let started = Instant::now();
        while self.queue.slot(cluster, |slot| slot.memory.is_none()) {
            let error = self.queue.slot(cluster, |slot| slot.last_error.clone());
            assert!(
                started.elapsed() < PATIENCE,
                "the controllers of {cluster} never settle. {error}"
            );
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}

async fn work(state: Arc<State>, key: Key, mut memory: InMemoryState) {
    let queue = &state.queue;
    loop {
        tokio::time::sleep(state.timing().reaction).await;
        let worker = queue.workers.acquire().await;
        queue.slot(&key, |slot| slot.dirty = false);
        let was_blocked = memory.is_blocked();
        let mut pass = Pass {
            state: &state,
            key: &key,
            cluster: state.cache.get(Kind::Cluster, &key).unwrap_or_default(),
            world: state.world(&key, |world| world.clone()),
            timing: state.timing(),
            memory: &mut memory,
            again: false,
        };
        let outcome = sequence::run(&mut pass).await;
        let mut again = pass.again || outcome.is_err();
        drop(worker);
        if let Err(reply) = outcome
            && reply.status != 409
        {
            queue.slot(&key, |slot| {
                slot.last_error = reply.body.chars().take(2000).collect()
            });
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        if memory.is_blocked() {
            lock(&queue.blocked).insert(key.clone());
            // What it lacked may have appeared before it was listed as blocked.
            again |= !was_blocked;
        } else if was_blocked {
            lock(&queue.blocked).remove(&key);
        }

        let mut slots = lock(&queue.slots);
        if let Some(slot) = slots.get_mut(&key).filter(|slot| !slot.dirty && !again) {
            slot.memory = Some(memory);
            return;
        }
    }
}
