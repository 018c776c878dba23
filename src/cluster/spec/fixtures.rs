//! Clusters, changes and machines for unit tests.

use serde_json::{Value as Json, json};

use super::Change;
use crate::kube::Object;
use crate::rancher::machine::fixtures::{machines, parse};
use crate::rancher::{Machine, Machines, Pool};

const POOL_LABEL: &str = "rke.cattle.io/rke-machine-pool-name";

pub fn with_spec(spec: Json) -> Object {
    Object(json!({"spec": spec}))
}

pub fn with_config(rke_config: Json) -> Object {
    with_spec(json!({"rkeConfig": rke_config}))
}

pub fn with_version(version: &str, rke_config: &Json) -> Object {
    with_spec(json!({"kubernetesVersion": version, "rkeConfig": rke_config}))
}

pub fn with_pool(pool: Json) -> Object {
    with_config(json!({"machinePools": [pool]}))
}

pub fn of_specs([before, after]: [Json; 2]) -> Change {
    Change::new(with_spec(before), with_spec(after))
}

pub fn of_configs([before, after]: [Json; 2]) -> Change {
    Change::new(with_config(before), with_config(after))
}

/// Three servers in pool `main`, and two workers in pool `web`.
pub fn cluster() -> Object {
    let config = json!({"kind": "Amazonec2Config", "name": "a"});
    Object(json!({"spec": {
        "kubernetesVersion": "v1.30.5+rke2r1",
        "rkeConfig": {
            "additionalManifest": "kind: Namespace\nmetadata: {name: shop}",
            "machinePools": [
                {"name": "main", "quantity": 3, "etcdRole": true, "controlPlaneRole": true},
                {"name": "web", "quantity": 2, "workerRole": true, "machineConfigRef": config},
            ],
        },
    }}))
}

/// [`cluster`], and the same with values set. Paths start at `rkeConfig` unless they start with
/// `/`.
pub fn change(edits: &[(&str, Json)]) -> Change {
    Change::new(cluster(), edited(cluster(), edits))
}

pub fn edited(mut after: Object, edits: &[(&str, Json)]) -> Object {
    for (path, value) in edits {
        let path = match path.strip_prefix('/') {
            Some(absolute) => absolute.to_owned(),
            None => format!("spec/rkeConfig/{path}"),
        };
        let place = path
            .split('/')
            .fold(&mut after.0, |parent, key| match key.parse::<usize>() {
                Ok(index) => &mut parent[index],
                Err(_) => &mut parent[key],
            });
        *place = value.clone();
    }
    after
}

/// The machines that the cluster's pools ask for, all of them up.
pub fn pool_machines(cluster: &Object) -> Vec<Machine> {
    let of_pool = |pool: Pool| {
        let mut labels: Json = pool
            .roles()
            .iter()
            .map(|role| (role.label(), "true"))
            .collect();
        labels[POOL_LABEL] = pool.name().into();
        let up = json!([{"type": "NodeReady", "status": "True"}]);
        let status = json!({"nodeRef": {"name": "n"}, "conditions": up});
        vec![parse(json!({"metadata": {"labels": labels}, "status": status})); pool.quantity()]
    };
    Pool::all(cluster).into_iter().flat_map(of_pool).collect()
}

pub fn put_in_pool(machine: &mut Machine, pool: &str) {
    machine.edit(|json| json["metadata"]["labels"][POOL_LABEL] = pool.into());
}

pub fn all_machines(codes: &str) -> Machines {
    Machines {
        all: machines(codes),
        may_be_incomplete: false,
    }
}
