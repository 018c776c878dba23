//! Tears a cluster down.
//!
//! Follows Rancher's `pkg/controllers/provisioningv2/cluster/remove.go`.

use super::{Pass, access, finalizers, management_cluster};
use crate::rancher::http::Outcome;
use crate::rancher::json::{ConditionStatus, Json, condition, set_condition};
use crate::rancher::kind::Kind;
use crate::rancher::world::Hold;

pub(super) async fn finalize(pass: &mut Pass<'_>) -> Outcome<()> {
    let announced = !condition(&pass.cluster, "Removed").is_null();
    if announced && !pass.world.holds(Hold::Deletion) {
        remove_nodes(pass).await?;
        return finalizers::remove(pass).await;
    }
    let mut status = pass.cluster["status"].clone();
    // Rancher forces these to true, so that only the timestamp tells of the deletion.
    for kind in ["Provisioned", "Updated", "Waiting", "Pending"] {
        set_condition(&mut status, kind, ConditionStatus::TRUE);
    }
    let message = match pass.owned(Kind::Machine).first() {
        Some(machine) => format!("waiting for machine [{}] to delete", machine.name()),
        None => format!(
            "waiting for cluster-api cluster [{}] to delete",
            pass.key.name
        ),
    };
    set_condition(&mut status, "Removed", ConditionStatus::waiting(&message));
    pass.state
        .set_status(Kind::Cluster, &pass.cluster, status)
        .await?;
    access::reconcile(pass).await
}

async fn remove_nodes(pass: &Pass<'_>) -> Outcome<()> {
    purge(
        pass,
        &[
            Kind::MachineDeployment,
            Kind::Machine,
            Kind::Bootstrap,
            Kind::ControlPlane,
            Kind::CapiCluster,
        ],
    )
    .await?;
    management_cluster::remove(pass);
    Ok(())
}

/// Removes what a vanished cluster owned, as Kubernetes' garbage collector would, and says whether
/// that is done. The owner's role goes last: they see 404 for a moment, and then 403.
pub(super) async fn collect_garbage(pass: &mut Pass<'_>) -> Outcome<bool> {
    remove_nodes(pass).await?;
    let dependents: Vec<_> = Kind::machine_configs().chain([Kind::Snapshot]).collect();
    purge(pass, &dependents).await?;
    let lingers =
        pass.cluster.is_null() && !pass.has_waited("garbage", String::new(), pass.timing.reaction);
    if !lingers {
        access::revoke(pass.state, &access::owner_role(pass.key)).await?;
    }
    Ok(!lingers)
}

async fn purge(pass: &Pass<'_>, kinds: &[Kind]) -> Outcome<()> {
    for kind in kinds {
        for object in pass.owned(*kind) {
            pass.state.purge(*kind, &object).await?;
        }
    }
    Ok(())
}
