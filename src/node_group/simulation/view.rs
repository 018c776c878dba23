//! The world as AWS and Rancher report it.

use jiff::Timestamp;
use serde_json::json;

use super::super::state::NodeGroupReading;
use super::world::{CONTROL_PLANE, ClusterNode, ETCD, Place::*, WORKER, World};
use crate::aws::{Group, History, Instance, Lifecycle, Template};
use crate::rancher::Machine;
use crate::rancher::machine::fixtures;

fn instance_id(host: usize) -> String {
    format!("i-{host:08}")
}

pub fn host_of(name: &str) -> usize {
    name[2..].parse().unwrap()
}

fn time(seconds: i64) -> Timestamp {
    Timestamp::from_second(seconds).unwrap()
}

fn template(version: Option<i64>) -> Template {
    Template {
        id: "lt".into(),
        version,
    }
}

pub fn reading(world: &World, cluster: usize, wanted: i64) -> NodeGroupReading {
    let hosts = world.hosts.iter().enumerate();
    let instances = hosts.filter(|(_, host)| host.is_listed());
    let instances = instances.map(|(id, host)| Instance {
        id: instance_id(id),
        lifecycle: match host.place {
            InService => Lifecycle::InService,
            _ => Lifecycle::Standby,
        },
        template: host.version.map(|version| template(Some(version))),
        weight: 1,
        ..Instance::default()
    });
    NodeGroupReading {
        group: Group {
            arn: "arn".into(),
            desired: world.desired,
            template: Some(template(world.is_pinned.then_some(world.launches))),
            equal_versions: (1..=world.images.len() as i64)
                .filter(|version| world.content(*version) == world.content(wanted))
                .collect(),
            instances: instances.collect(),
            max_size: usize::MAX,
            has_targets: world.has_targets,
            ..Group::default()
        },
        activity: history(world),
        machines: machines(world, cluster),
        is_reachable: world.is_reachable(),
        now: time(world.now),
        ..NodeGroupReading::default()
    }
}

pub fn elsewhere(world: &World, cluster: usize) -> Vec<(String, Machine)> {
    let machines = machines(world, 1 - cluster)
        .into_iter()
        .filter(|_| world.sees_all);
    machines.map(|machine| ("other".into(), machine)).collect()
}

fn history(world: &World) -> History {
    let mut history = History::default();
    for (number, host) in world.hosts.iter().enumerate() {
        let id = instance_id(number);
        if let Some(at) = host.entered_at.filter(|at| *at >= world.remembers_from) {
            history.entered.insert(id.clone(), time(at));
            if host.version.is_none() {
                history.ran_before.insert(id.clone());
            }
        }
        match host.place {
            _ if host.moved_at < world.remembers_from => {}
            Standby { .. } => _ = history.on_standby.insert(id, time(host.moved_at)),
            Detached => _ = history.detached.insert(id),
            Ended => _ = history.terminated.insert(id),
            Outside | InService => {}
        }
    }
    history
}

pub fn machines(world: &World, cluster: usize) -> Vec<Machine> {
    let is_reachable = cluster != world.cluster || world.is_reachable();
    let nodes = world.nodes_in(cluster);
    Vec::from_iter(nodes.map(|member| machine(member, world.now, is_reachable)))
}

fn machine(ClusterNode { id, host, node }: ClusterNode, now: i64, is_reachable: bool) -> Machine {
    let has = |role| host.image.has(role).to_string();
    let ready = match node.silent_from.filter(|from| *from <= now) {
        Some(from) => json!({
            "type": "NodeReady", "status": "Unknown", "lastTransitionTime": time(from).to_string(),
        }),
        None if is_reachable => json!({"type": "NodeReady", "status": "True"}),
        None => json!({"type": "NodeReady", "status": "Unknown", "reason": "ConnectionDown"}),
    };
    let probes = (node.fails_etcd_probe).then(|| {
        json!({"type": "Reconciled", "status": "Unknown", "message": "waiting for probes: etcd"})
    });
    let mut object = json!({
        "metadata": {
            "name": format!("m-{id}"),
            "creationTimestamp": time(node.registered_at).to_string(),
            "labels": {
                "rke.cattle.io/etcd-role": has(ETCD),
                "rke.cattle.io/control-plane-role": has(CONTROL_PLANE),
                "rke.cattle.io/worker-role": has(WORKER),
            },
        },
        "status": {"phase": "Running", "nodeRef": {"name": format!("n-{id}")}},
    });
    object["status"]["conditions"] = [ready].into_iter().chain(probes).collect();
    let metadata = &mut object["metadata"];
    if host.image.is_named {
        metadata["labels"]["terraform-provider-rke2/instance-id"] = instance_id(id).into();
    }
    if let Some(at) = node.marked_at {
        metadata["annotations"]["terraform-provider-rke2/retiring-since"] =
            time(at).to_string().into();
    }
    if node.is_deleting {
        metadata["deletionTimestamp"] = time(now).to_string().into();
    }
    fixtures::parse(object)
}
