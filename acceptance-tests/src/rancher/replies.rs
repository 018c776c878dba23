//! kube-apiserver's replies to reads of Rancher's kinds, kept until such an object is written.
//!
//! A provider that waits asks the same questions many times, and they are a third of the server's
//! work. Every write of these kinds goes through here, so a kept reply is the one it would give.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::http::Reply;
use crate::harness::lock;

/// The server's view of who may read lags behind a write of a role.
const LONGEST: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Replies(Mutex<HashMap<String, Resource>>);

#[derive(Default)]
struct Resource {
    writes_in_flight: usize,
    writes_ended: u64,
    replies: HashMap<String, (Instant, Reply)>,
}

/// Nothing is kept of its resource while this lives.
pub(super) struct Writing<'a>(&'a Replies, String);

impl Replies {
    pub async fn read(&self, user: &str, path: &str, ask: impl Future<Output = Reply>) -> Reply {
        let Some(name) = resource_of(path) else {
            return ask.await;
        };
        let question = format!("{user} {path}");
        let (kept, writes_before) = self.with(&name, |resource| {
            let kept = resource.replies.get(&question);
            let kept = kept.filter(|(since, _)| since.elapsed() < LONGEST);
            (kept.map(|(_, reply)| reply.clone()), resource.writes_ended)
        });
        if let Some(reply) = kept {
            return reply;
        }
        let reply = ask.await;
        self.with(&name, |resource| {
            let is_current =
                (resource.writes_in_flight, resource.writes_ended) == (0, writes_before);
            if is_current && reply.status == 200 {
                (resource.replies).insert(question, (Instant::now(), reply.clone()));
            }
        });
        reply
    }

    pub fn write(&self, path: &str) -> Option<Writing<'_>> {
        if path.starts_with("/apis/rbac.") {
            (lock(&self.0).values_mut()).for_each(|resource| resource.replies.clear());
        }
        let name = resource_of(path)?;
        self.with(&name, |resource| {
            resource.writes_in_flight += 1;
            resource.replies.clear();
        });
        Some(Writing(self, name))
    }

    fn with<T>(&self, name: &str, access: impl FnOnce(&mut Resource) -> T) -> T {
        access(lock(&self.0).entry(name.into()).or_default())
    }
}

impl Drop for Writing<'_> {
    fn drop(&mut self) {
        self.0.with(&self.1, |resource| {
            resource.writes_in_flight -= 1;
            resource.writes_ended += 1;
        });
    }
}

/// The plural and group of a namespaced path, if only the stand-in writes that kind.
fn resource_of(path: &str) -> Option<String> {
    const GROUPS: [&str; 3] = [
        "provisioning.cattle.io",
        "rke.cattle.io",
        "cluster.x-k8s.io",
    ];
    match Vec::from_iter(path.split(['/', '?']))[..] {
        ["", "apis", group, _, "namespaces", _, plural, ..] if GROUPS.contains(&group) => {
            Some(format!("{plural}.{group}"))
        }
        _ => None,
    }
}
