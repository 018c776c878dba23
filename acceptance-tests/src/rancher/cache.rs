//! A copy of what kube-apiserver holds, kept current by watches and by the stand-in's own writes.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::json::Json;
use super::kind::{Key, Kind};
use crate::harness::lock;

#[derive(Default)]
pub(crate) struct Cache(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    objects: BTreeMap<Kind, BTreeMap<Key, Arc<Value>>>,
    by_cluster: BTreeMap<(Kind, Key), BTreeSet<Key>>,
    /// Keeps a late event from bringing a deleted object back.
    deleted_uids: HashSet<String>,
}

impl Cache {
    pub fn get(&self, kind: Kind, key: &Key) -> Option<Arc<Value>> {
        lock(&self.0).objects.get(&kind)?.get(key).cloned()
    }

    pub fn list(&self, kind: Kind) -> Vec<Arc<Value>> {
        lock(&self.0)
            .objects
            .get(&kind)
            .into_iter()
            .flat_map(BTreeMap::values)
            .cloned()
            .collect()
    }

    /// The objects of a kind that belong to a cluster, in order of name.
    pub fn of_cluster(&self, kind: Kind, cluster: &Key) -> Vec<Arc<Value>> {
        let contents = lock(&self.0);
        let keys = contents
            .by_cluster
            .get(&(kind, cluster.clone()))
            .into_iter()
            .flatten();
        keys.filter_map(|key| contents.objects.get(&kind)?.get(key))
            .filter(|object| cluster_of(kind, object).as_ref() == Some(cluster))
            .cloned()
            .collect()
    }

    /// Stores an object unless a later version is known, and says whether it was news.
    pub(super) fn store(&self, kind: Kind, object: &Arc<Value>) -> bool {
        let version = |object: &Value| {
            object["metadata"]["resourceVersion"]
                .text()
                .parse::<u64>()
                .ok()
        };
        let key = Key::of(object);
        let mut contents = lock(&self.0);
        if contents
            .deleted_uids
            .contains(object["metadata"]["uid"].text())
        {
            return false;
        }
        let objects = contents.objects.entry(kind).or_default();
        if objects
            .get(&key)
            .is_some_and(|known| version(known) >= version(object))
        {
            return false;
        }
        objects.insert(key.clone(), object.clone());
        if let Some(cluster) = cluster_of(kind, object) {
            contents
                .by_cluster
                .entry((kind, cluster))
                .or_default()
                .insert(key);
        }
        true
    }

    pub(super) fn forget(&self, kind: Kind, object: &Value) -> bool {
        let (key, uid) = (Key::of(object), &object["metadata"]["uid"]);
        let mut contents = lock(&self.0);
        let objects = contents.objects.entry(kind).or_default();
        if objects
            .get(&key)
            .is_some_and(|known| known["metadata"]["uid"] == *uid)
        {
            objects.remove(&key);
        }
        contents.deleted_uids.insert(uid.text().to_owned())
    }
}

pub(super) fn cluster_of(kind: Kind, object: &Value) -> Option<Key> {
    let name = match kind {
        Kind::Cluster | Kind::CapiCluster | Kind::ControlPlane => object.name(),
        Kind::Machine | Kind::Bootstrap | Kind::MachineDeployment | Kind::Snapshot => {
            object["spec"]["clusterName"].as_str()?
        }
        Kind::MachineConfig(_) => object["metadata"]["ownerReferences"][0]["name"].as_str()?,
        Kind::Secret | Kind::ConfigMap => return None,
    };
    Some(Key::of(object).sibling(name))
}
