//! What is checked, and said, before an operation is requested.

use super::restore::{self, Rewrite};
use super::{Operation, Request, known_bad};
use crate::kube::Deadline;
use crate::rancher::{Cluster, Rancher, Version};
use crate::resources::common::{failure, listed};
use crate::terraform::{Diagnostic, Diagnostics, Path, Value};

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

/// The refusals that the user has waived.
#[derive(Clone, Copy, Debug, Default)]
pub struct Allowances {
    pub dead_nodes: bool,
}

impl Allowances {
    /// From an `allow_unsafe_changes` set.
    pub fn from_set(allowed: &Value) -> Self {
        Self {
            dead_nodes: allowed.has_unknown()
                || allowed.items().contains(&restore::WITH_DEAD_NODES.into()),
        }
    }
}

/// A request that can go ahead.
pub struct Checked {
    /// Completes "This change …".
    pub announcement: String,
    pub rewrite: Option<Rewrite>,
}

/// Refuses a request that cannot succeed, and warns of one that may not.
/// `version` is what the cluster will run by then.
pub async fn check(
    rancher: &Rancher,
    (cluster, version): (&Cluster, &str),
    request: &Request,
    allowances: Allowances,
    deadline: &Deadline,
    diagnostics: &mut Diagnostics,
) -> Result<Checked, Diagnostic> {
    let operation = request.operation;
    let said = |announcement: &str| {
        Ok(Checked {
            announcement: announcement.into(),
            rewrite: None,
        })
    };
    if request.is_resumed() {
        return said(&format!(
            "waits for the {operation} that an earlier apply started, without starting another"
        ));
    }
    let version = Version::parse(version);
    for fault in version
        .iter()
        .flat_map(|version| known_bad::faults(operation, version))
    {
        diagnostics.push(Diagnostic::warning(
            format!(
                "The {operation} of {} is on a version with a known fault",
                cluster.reference()
            ),
            fault,
        ));
    }
    match operation {
        Operation::Snapshot => said("takes a snapshot on every etcd node"),
        Operation::RotateCertificates => {
            said("rotates certificates, restarting nodes one at a time without draining")
        }
        Operation::RotateKeys => {
            if let Some(version) = version {
                require_key_rotation(rancher, cluster, &version, deadline, diagnostics).await?;
            }
            said(
                "takes a snapshot, then rotates the encryption keys, restarting every server three times without draining",
            )
        }
        Operation::Restore => restore::check(rancher, cluster, request, allowances, deadline).await,
    }
}

async fn require_key_rotation(
    rancher: &Rancher,
    cluster: &Cluster,
    version: &Version,
    deadline: &Deadline,
    diagnostics: &mut Diagnostics,
) -> Result<(), Diagnostic> {
    let summary = format!(
        "Cannot rotate the encryption keys of {}",
        cluster.reference()
    );
    let advice = "Upgrade to a release that the data source rke2_versions lists with key rotation, and rotate after that.";
    match rancher
        .releases(version.distribution, deadline)
        .await
        .map(|releases| releases.get(version))
    {
        Ok(Some(release)) if release.can_rotate_keys() => {}
        Ok(Some(_)) => {
            let detail = format!(
                "Rancher lists {version} without the encryption-key-rotation feature, so it would fail at once."
            );
            return Err(Diagnostic::error(summary, detail).advise(advice));
        }
        Ok(None) => {
            let detail = format!(
                "Rancher does not list {version}, and then fails a key rotation at once without touching anything."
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
