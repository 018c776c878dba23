//! The health of a cluster's machines, for decisions that must not rest on an old reading.
//!
//! Cluster API stops updating a machine while its cluster is paused, and while the cluster's API is
//! out of reach: for five minutes in `v1beta2`, and for good in `v1beta1`.

use serde_json::{Value as Json, json};

use super::{Cluster, Health, Machine, Machines, Node, Pen, Rancher};
use crate::kube::{Error, Lookup, Object, ObjectRef};

pub struct Survey {
    /// With their health corrected.
    pub machines: Machines,
    pub is_reachable: bool,
    /// A paused cluster deletes no machine.
    pub is_paused: bool,
    /// Rancher's own copies of the nodes, which follow them through a pause. Read only then.
    nodes: Option<Vec<Node>>,
}

impl Survey {
    /// Reads a listed machine by itself, since a standard user's list comes from a cache.
    pub async fn reread(
        &self,
        rancher: &Rancher,
        listed: &Machine,
    ) -> Result<Lookup<Machine>, Error> {
        let kind = rancher.machine_kind().await?;
        let reference = kind.named(listed.namespace(), listed.name());
        let found = rancher.look(&reference).await?;
        Ok(found.map(|fresh| self.corrected(Machine(fresh))))
    }

    /// A machine with its health as it can be known now.
    fn corrected(&self, machine: Machine) -> Machine {
        let unknown = |why| ("Unknown", "ConnectionDown", why);
        let mirrored = self.nodes.as_ref().map(|nodes| {
            let node = nodes
                .iter()
                .find(|node| node.machine_name() == machine.name());
            node.map(Node::readiness)
        });
        let (status, reason, message) = match (machine.health(), mirrored) {
            (Health::NotJoined, _) => return machine,
            (Health::Up, _) if !self.is_reachable => unknown("its cluster is out of reach"),
            (_, Some(Some("True"))) if self.is_reachable => ("True", "", ""),
            (_, Some(Some("False"))) => ("False", "", "its node is not ready"),
            (_, Some(Some("Unknown"))) => ("Unknown", "", "its node has stopped reporting"),
            (Health::Up, Some(_)) => unknown("its cluster is paused, and its node is not listed"),
            _ => return machine,
        };
        let ready =
            json!({"type": "NodeReady", "status": status, "reason": reason, "message": message});
        let others = machine.at("/status/conditions").as_array().into_iter();
        let others = others.flatten().filter(|old| old["type"] != "NodeReady");
        let conditions: Json = others.cloned().chain([ready]).collect();
        let Machine(mut object) = machine;
        object.set(&["status", "conditions"], Some(conditions));
        Machine(object)
    }
}

impl Rancher {
    pub async fn survey(&self, cluster: &Cluster) -> Result<Survey, Error> {
        let (mut machines, is_reachable, capi_cluster) = tokio::try_join!(
            self.machines(cluster),
            self.is_reachable(cluster),
            self.capi_cluster(cluster)
        )?;
        // A machine keeps this condition after the pause, until something wakes it.
        let was_paused = machines.all.iter().any(|machine| machine.is("Paused"));
        let is_paused = match capi_cluster {
            Lookup::Present(found) => is_paused(&found),
            Lookup::Gone | Lookup::Unseen(_) => was_paused,
        };
        let nodes = if is_paused || was_paused {
            Some(self.nodes(cluster.management_id()).await?)
        } else {
            None
        };
        let listed = std::mem::take(&mut machines.all);
        let mut survey = Survey {
            machines,
            is_reachable,
            is_paused,
            nodes,
        };
        let corrected = listed.into_iter().map(|machine| survey.corrected(machine));
        survey.machines.all = corrected.collect();
        Ok(survey)
    }

    async fn is_reachable(&self, cluster: &Cluster) -> Result<bool, Error> {
        match cluster.management_id() {
            "" => Ok(false),
            id => Ok(self.twin(id).await?.is_reachable()),
        }
    }

    async fn capi_cluster(&self, cluster: &Cluster) -> Result<Lookup<Object>, Error> {
        self.look(&self.capi_reference(cluster).await?).await
    }

    async fn capi_reference(&self, cluster: &Cluster) -> Result<ObjectRef, Error> {
        let kind = self.cluster_api("clusters", "Cluster").await?;
        Ok(kind.named(cluster.namespace(), cluster.name()))
    }
}

impl Pen {
    /// Lets Cluster API work on the cluster again.
    pub async fn unpause(&self, cluster: &Cluster) -> Result<(), Error> {
        let unpaused = |live: &Object| {
            let mut target = live.clone();
            if is_paused(live) {
                target.set(&["spec", "paused"], Some(false.into()));
            }
            Ok::<_, Error>(target)
        };
        let reference = self.capi_reference(cluster).await?;
        self.update(&reference, "", unpaused).await.map(drop)
    }
}

fn is_paused(capi_cluster: &Object) -> bool {
    capi_cluster.at("/spec/paused") == true
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The health of a machine that last said `frozen`, with or without a mirrored node.
    fn health(frozen: &str, is_reachable: bool, mirrored: Option<Option<&str>>) -> Health {
        let node = |status| {
            Node(json!({
                "annotations": {"cluster.x-k8s.io/machine": "m"},
                "conditions": [{"type": "Ready", "status": status}],
            }))
        };
        let survey = Survey {
            machines: Machines::default(),
            is_reachable,
            is_paused: mirrored.is_some(),
            nodes: mirrored.map(|status| status.map(node).into_iter().collect()),
        };
        let machine = json!({"metadata": {"name": "m"}, "status": {
            "nodeRef": {"name": "n"}, "conditions": [{"type": "NodeHealthy", "status": frozen}],
        }});
        survey.corrected(Machine(Object(machine))).health()
    }

    #[test]
    fn a_frozen_reading_is_never_taken_for_health() {
        assert_eq!(health("True", true, None), Health::Up);
        assert_eq!(health("True", false, None), Health::Unknown);
        assert_eq!(health("Unknown", false, None), Health::Gone);
        assert_eq!(health("True", true, Some(Some("Unknown"))), Health::Gone);
        assert_eq!(health("True", true, Some(Some("False"))), Health::NotReady);
        assert_eq!(health("True", true, Some(None)), Health::Unknown);
        assert_eq!(health("Unknown", true, Some(Some("True"))), Health::Up);
        assert_eq!(health("Unknown", false, Some(Some("True"))), Health::Gone);
    }
}
