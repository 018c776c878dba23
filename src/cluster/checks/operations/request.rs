//! What is checked, and said, before an operation is requested.

use futures_util::future::BoxFuture;

use super::{Operation, Request, Rewrite, known_bad, restore, stalls};
use crate::cluster::{Waiver, Waivers};
use crate::kube::Lookup;
use crate::rancher::{Behaviour, Cluster, ControlPlane, Machines, Rancher, Version};
use crate::terraform::{Diagnostic, Diagnostics, Path, Value};
use crate::wording::{failure, listed};

const SERVICES: [&str; 13] = [
    "admin",
    "api-server",
    "auth-proxy",
    "cloud-controller",
    "controller-manager",
    "etcd",
    "k3s-controller",
    "k3s-server",
    "kube-proxy",
    "kubelet",
    "rke2-controller",
    "rke2-server",
    "scheduler",
];

/// A request that can go ahead.
pub struct Checked {
    /// Completes "This change …".
    pub announcement: String,
    pub rewrite: Option<Rewrite>,
    pub waived: Option<Waiver>,
}

/// Refuses a request that cannot succeed, and warns of one that may not.
/// `version` is what the cluster will run by then.
pub fn check<'a>(
    rancher: &'a Rancher,
    (cluster, version): (&'a Cluster, &'a str),
    request: &'a Request,
    waivers: &'a Waivers,
    diagnostics: &'a mut Diagnostics,
) -> BoxFuture<'a, Result<Checked, Diagnostic>> {
    Box::pin(async move {
        let operation = request.operation;
        let said = |announcement: &str| {
            Ok(Checked {
                announcement: announcement.into(),
                rewrite: None,
                waived: None,
            })
        };
        if request.was_made(cluster) {
            diagnostics.extend(other_arguments_warning(cluster, request));
            return said(&format!(
                "waits for the {operation} that an earlier apply started, without starting another"
            ));
        }
        let control_plane = running_control_plane(rancher, cluster, operation).await?;
        let unchecked = |error| {
            failure(
                format!("check the {operation} of cluster {}", cluster.reference()),
                &error,
            )
        };
        let machines = rancher.survey(cluster).await.map_err(unchecked)?.machines;
        let drains = drains(rancher, cluster, operation, &machines).await;
        let manner = drains.unwrap_or(" without draining");
        let mut checked = match operation {
            Operation::Snapshot => said(&format!(
                "takes a snapshot on every etcd node{}",
                drains.unwrap_or_default()
            )),
            Operation::RotateCertificates => said(&format!(
                "rotates certificates, restarting nodes one at a time{manner}"
            )),
            Operation::RotateKeys => {
                if let Some(version) = Version::parse(version) {
                    require_key_rotation(rancher, cluster, &version, diagnostics).await?;
                }
                said(&format!(
                    "takes a snapshot, then rotates the encryption keys, restarting every server \
                     three times{manner}"
                ))
            }
            Operation::Restore => {
                diagnostics.extend(restore::superseding_warning(cluster, &control_plane));
                let (announcement, rewrite) =
                    restore::check(rancher, cluster, request, &machines).await?;
                Ok(Checked {
                    announcement,
                    rewrite,
                    waived: None,
                })
            }
        }?;
        if let Some(waived) =
            stalls::check(operation, (cluster, &control_plane), &machines, waivers)?
        {
            checked.waived = Some(waived.waiver);
            diagnostics.push(waived.warning);
        }
        // A rollback runs on the snapshot's version.
        let version = Version::parse(checked.rewrite.as_ref().map_or(version, Rewrite::version));
        let faults = version.map(|version| known_bad::faults(operation, &version));
        if let Some(faults) = faults.filter(|faults| !faults.is_empty()) {
            diagnostics.push(Diagnostic::warning(
                format!(
                    "The {operation} of {} is on a version with a known fault",
                    cluster.reference()
                ),
                faults.join(" "),
            ));
        }
        Ok(checked)
    })
}

/// Before 2.12, the way back from an operation's plan counts as a restart, and so drains.
async fn drains(
    rancher: &Rancher,
    cluster: &Cluster,
    operation: Operation,
    machines: &Machines,
) -> Option<&'static str> {
    let is_on = |tier: &str| cluster.at("/spec/rkeConfig/upgradeStrategy")[tier]["enabled"] == true;
    let (is_enabled, clause) = match operation {
        Operation::Snapshot => (
            is_on("controlPlaneDrainOptions"),
            ", after which this Rancher drains a server",
        ),
        Operation::RotateKeys => (
            is_on("controlPlaneDrainOptions"),
            ", after which this Rancher drains each in turn",
        ),
        Operation::RotateCertificates => (
            is_on("controlPlaneDrainOptions") || is_on("workerDrainOptions"),
            ", after which this Rancher drains each in turn where upgrade_strategy says so",
        ),
        Operation::Restore => return None,
    };
    if !is_enabled || (machines.all.len() == 1 && !machines.may_be_incomplete) {
        return None;
    }
    let version = rancher.version().await.ok();
    let does = version.is_none_or(|version| version.has(Behaviour::OperationsDrain));
    does.then_some(clause)
}

/// A request that cannot be followed to its end is not made. Waiting for the first nodes could
/// deadlock, since they may come later in the same apply.
async fn running_control_plane(
    rancher: &Rancher,
    cluster: &Cluster,
    operation: Operation,
) -> Result<ControlPlane, Diagnostic> {
    let action = format!("start a {operation} of cluster {}", cluster.reference());
    match rancher
        .control_plane(cluster)
        .await
        .and_then(Lookup::certain)
    {
        Ok(Some(found)) if found.has_come_up() || cluster.has_been_ready() => Ok(found),
        Ok(_) => Err(Diagnostic::error(
            format!("Cannot {action}"),
            "The cluster has no running nodes yet. Ask for it once they have joined.",
        )),
        Err(error) if error.is_invisible() => Err(failure(action, &error).advise(
            "Only the cluster's control plane tells how an operation went, and it takes a cluster \
             owner to read that.",
        )),
        Err(error) => Err(failure(action, &error)),
    }
}

fn other_arguments_warning(cluster: &Cluster, request: &Request) -> Option<Diagnostic> {
    let operation = request.operation;
    (!request.has_arguments_of(cluster)).then(|| {
        Diagnostic::warning(
            format!(
                "The {operation} of {} was started with other arguments",
                cluster.reference()
            ),
            "The new ones have no effect until the generation rises.",
        )
    })
}

async fn require_key_rotation(
    rancher: &Rancher,
    cluster: &Cluster,
    version: &Version,
    diagnostics: &mut Diagnostics,
) -> Result<(), Diagnostic> {
    let summary = format!(
        "Cannot rotate the encryption keys of {}",
        cluster.reference()
    );
    let advice = "Upgrade to a release that the data source rke2_versions lists with key \
                  rotation, and rotate after that.";
    match rancher
        .releases(version.distribution)
        .await
        .map(|releases| releases.get(version))
    {
        Ok(Some(release)) if release.can_rotate_keys() => {}
        Ok(Some(_)) => {
            let detail = format!(
                "Rancher lists {version} without the encryption-key-rotation feature, so it would \
                 fail at once."
            );
            return Err(Diagnostic::error(summary, detail).advise(advice));
        }
        Ok(None) => {
            let detail = format!(
                "Rancher does not list {version}, and then fails a key rotation at once without \
                 touching anything."
            );
            diagnostics.push(
                Diagnostic::warning(
                    format!(
                        "Key rotation may not be available on {}",
                        cluster.reference()
                    ),
                    detail,
                )
                .advise(advice),
            );
        }
        Err(error) => diagnostics.push(
            failure(format!("check that {version} can rotate its keys"), &error).into_warning(),
        ),
    }
    Ok(())
}

impl Operation {
    /// Checks the operation's arguments in `block`, which is at `path`, without the network.
    pub fn validate(self, block: &Value, path: &Path, diagnostics: &mut Diagnostics) {
        let named = block
            .get("services")
            .items()
            .iter()
            .filter_map(Value::as_str);
        let unknown: Vec<_> = named
            .filter(|service| !SERVICES.contains(service))
            .collect();
        if self == Self::RotateCertificates && !unknown.is_empty() {
            let detail = format!(
                "Rancher would report success without rotating {}. The services are {}.",
                listed(unknown),
                SERVICES.join(", ")
            );
            diagnostics
                .push(Diagnostic::error("Unknown service", detail).at(path.attribute("services")));
        }
    }
}
