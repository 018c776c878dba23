//! Waiting for a new node, with the health check. Under `create_before_destroy`, Terraform destroys
//! the old node only once this has passed.

use std::collections::BTreeSet;

use super::model::NodeModel;
use crate::cluster::apply::{Applier, HealthGate};
use crate::cluster::health::{BaselineOwner, NodeChange};
use crate::cluster::plan::HealthCheck;
use crate::cluster::state::ClusterState;
use crate::rancher::{Cluster, Machine};
use crate::terraform::{Diagnostics, Result};

const REMEDY: &str = "The node has joined, but its resource was not created, so a node that it \
    replaces under create_before_destroy stays. Replace the host or repair these workloads, and \
    apply again.";

pub async fn await_healthy_node(
    applier: &Applier,
    cluster: &Cluster,
    name: &str,
    check: &HealthCheck,
    warnings: &mut Diagnostics,
) -> Result<NodeModel> {
    if !cluster.has_been_ready() {
        return NodeModel::awaited(applier, cluster, name).await;
    }
    let gate = HealthGate {
        applier,
        cluster,
        owner: BaselineOwner::Nodes,
        check,
    };
    let joining = BTreeSet::from([name.to_owned()]);
    // The new node may be what brings the cluster back within reach.
    let early = gate.take_baseline(&joining).await;
    let node = NodeModel::awaited(applier, cluster, name).await?;
    let baseline = match early {
        Ok(baseline) => baseline,
        Err(_) => gate.require_baseline(&joining, warnings).await?,
    };
    let state = ClusterState::read_whole(&applier.briefly(), cluster.clone()).await;
    let state = state.map_err(|error| gate.failed(&error))?;
    let nodes = |is_chosen: &dyn Fn(&Machine) -> bool| {
        let chosen = state.listed().filter(|one| is_chosen(one));
        chosen.map(|one| one.host_name().to_owned()).collect()
    };
    let change = NodeChange {
        joining,
        peers: nodes(&|one| one.roles() == node.machine.roles()),
        // Removing a dead node may be the cure, and that comes after this.
        leaving: nodes(&|one| one.is_terminating() || (one.is_held() && one.is_dead())),
    };
    warnings.extend(gate.pass(&baseline, &change, REMEDY).await?);
    gate.close(&baseline).await?;
    Ok(node)
}
