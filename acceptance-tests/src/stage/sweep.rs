//! Removes what a test left on a real Rancher. It runs after a failure too, so it never panics.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::Stage;
use super::api::LOCAL;
use super::live::LIVE_PATIENCE;
use crate::harness::lock;
use crate::rancher::json::Json;
use crate::rancher::kind::{CREDENTIAL_NAMESPACE, DEFAULT_NAMESPACE, Kind};

/// Where an object may hold the name that a test gave it.
const NAMES: [&str; 3] = [
    "/metadata/name",
    "/metadata/annotations/field.cattle.io~1name",
    "/username",
];

const OTHER_COLLECTIONS: [&str; 3] = [
    "/api/v1/namespaces/fleet-default/configmaps",
    "/apis/management.cattle.io/v3/podsecurityadmissionconfigurationtemplates",
    "/apis/management.cattle.io/v3/users",
];

impl Drop for Stage {
    fn drop(&mut self) {
        // A stand-in is wiped whole.
        if self.stand_in.is_none() {
            self.sweep();
        }
    }
}

impl Stage {
    fn sweep(&self) {
        let clusters = Kind::Cluster.collection(self.profile, DEFAULT_NAMESPACE);
        self.delete_own(&clusters);
        // A cluster needs its nodes, credentials and Secrets until it is gone.
        let started = Instant::now();
        while let Some(left) = self.own(&clusters).first() {
            if started.elapsed() > LIVE_PATIENCE {
                eprintln!("The cluster {left} is still being deleted");
                break;
            }
            std::thread::sleep(Duration::from_millis(500));
        }
        for cluster in lock(&self.joined).iter().collect::<BTreeSet<_>>() {
            self.hosts.drop_all(cluster);
        }

        let kinds = Kind::machine_configs().chain([Kind::Secret]);
        kinds
            .map(|kind| kind.collection(self.profile, DEFAULT_NAMESPACE))
            .chain([Kind::Secret.collection(self.profile, CREDENTIAL_NAMESPACE)])
            .chain(OTHER_COLLECTIONS.map(String::from))
            .for_each(|collection| self.delete_own(&collection));
    }

    fn delete_own(&self, collection: &str) {
        for name in self.own(collection) {
            let path = format!("{LOCAL}{collection}/{name}");
            let status = self.api.as_admin("DELETE", &path, None).status;
            if status >= 300 && status != 404 {
                eprintln!("{path} is left behind: Rancher answered {status}");
            }
        }
    }

    /// The names of the objects that carry this stage's suffix.
    fn own(&self, collection: &str) -> Vec<String> {
        let suffix = self.name("");
        let is_own = |object: &&Value| {
            let mut names = NAMES.iter().filter_map(|pointer| object.pointer(pointer));
            names.any(|name| name.text().contains(&suffix))
        };
        let path = format!("{LOCAL}{collection}");
        let list = self.api.as_admin("GET", &path, None).json();
        let objects = list["items"].items().iter().filter(is_own);
        objects.map(|object| object.name().to_owned()).collect()
    }
}
