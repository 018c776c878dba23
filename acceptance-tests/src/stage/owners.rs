//! Clusters that belong to a standard user.

use serde_json::{Value, json};

use super::Stage;
use super::api::LOCAL;
use crate::rancher::accounts::User;
use crate::rancher::json::CREATOR;
use crate::rancher::kind::{DEFAULT_NAMESPACE, Kind};

impl User {
    /// The `annotations`, as HCL, that give a new cluster or machine config to this user. The
    /// webhook adds the same, but a Rancher without one goes by what it is sent.
    pub fn as_creator(&self) -> Value {
        json!({CREATOR: self.id})
    }
}

impl Stage {
    /// Has a new standard user create a custom cluster, and blocks until it is theirs.
    #[track_caller]
    pub fn owned_cluster(&self, name: &str) -> User {
        let (owner, [_, release]) = (self.standard_user(), self.patch_releases());
        let cluster = json!({
            "apiVersion": "provisioning.cattle.io/v1", "kind": "Cluster",
            "metadata": {"name": name, "annotations": owner.as_creator()},
            "spec": {"kubernetesVersion": release, "rkeConfig": {}},
        });
        let clusters = Kind::Cluster.collection(self.profile, DEFAULT_NAMESPACE);
        let path = format!("{LOCAL}{clusters}");
        let created = self.request_as(&owner.token, "POST", &path, cluster);
        assert_eq!(created.status, 201, "{}", created.body);
        self.node_command(name);
        let management_cluster = format!("/v3/clusters/{}", self.management_id(name));
        for path in [format!("{path}/{name}"), management_cluster] {
            self.eventually("its creator may read the cluster", || {
                self.request_as(&owner.token, "GET", &path, Value::Null)
                    .status
                    == 200
            });
        }
        owner
    }
}
