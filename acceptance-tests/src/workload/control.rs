//! The loop that runs the stand-ins, many times faster than RKE2 runs the real ones.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::cluster::{Cluster, Controller, Hosts};
use super::deploy::Deploy;
use super::drain::Drains;
use super::nodes::{self, Node};
use super::servers::Servers;
use super::{helm, kubelet};
use crate::harness::lock;
use crate::rancher::http::Outcome;

const TICK: Duration = Duration::from_millis(100);
/// A pass lists a dozen kinds, so one is made only this often while nothing changes.
const IDLE_TICK: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Controllers {
    mirrored: Vec<Node>,
    deploy: Deploy,
    drains: Drains,
}

/// Keeps the servers for as long as it runs, and calls `wake` when a drain has news.
pub(crate) async fn run(cluster: Arc<Cluster>, _servers: Servers, wake: impl Fn()) {
    let mut controllers = Controllers::default();
    loop {
        let revision_before = revision(&cluster).await;
        let hosts = lock(&cluster.hosts).clone();
        match controllers.tick(&cluster, &hosts).await {
            Ok(()) => {
                let progress = controllers.drains.progress();
                let mut followed = lock(&cluster.followed);
                let has_news = followed.1 != progress;
                *followed = (hosts, progress);
                drop(followed);
                if has_news {
                    wake();
                }
            }
            Err(reply) => *lock(&cluster.last_error) = reply.body,
        }
        let written = async {
            for ticks in 1.. {
                tokio::time::sleep(TICK * ticks).await;
                if revision(&cluster).await != revision_before {
                    return;
                }
            }
        };
        tokio::select! {
            () = cluster.changed.notified() => {}
            () = written => {}
            () = tokio::time::sleep(IDLE_TICK) => {}
        }
    }
}

/// etcd's revision, which any write raises.
async fn revision(cluster: &Cluster) -> Option<Value> {
    let list = cluster.kube.get("/api/v1/podtemplates").await.ok()?;
    Some(list["metadata"]["resourceVersion"].clone())
}

impl Controllers {
    async fn tick(&mut self, cluster: &Cluster, hosts: &Hosts) -> Outcome<()> {
        if !hosts.is_up {
            return Ok(());
        }
        let kube = &cluster.kube;
        nodes::mirror(kube, &self.mirrored, &hosts.nodes).await?;
        self.mirrored.clone_from(&hosts.nodes);
        let paused = lock(&cluster.paused).clone();
        if !paused.contains(&Controller::Helm) {
            helm::reconcile(kube, hosts.disk.helm).await?;
        }
        if !paused.contains(&Controller::Deploy) {
            self.deploy.reconcile(kube, &hosts.disk).await?;
        }
        kubelet::reconcile(kube, &hosts.nodes, &cluster.scripts).await?;
        let nodes = hosts.nodes.iter();
        let drains = nodes.filter_map(|node| Some((node.name.as_str(), node.drain.as_ref()?)));
        self.drains.reconcile(kube, drains.collect()).await
    }
}
