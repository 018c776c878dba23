//! What a test holds: a Rancher of its own, and blocking ways to look at it and meddle with it.

mod accounts;
mod clusters;
mod nodes;
mod objects;
mod pods;
mod requests;
mod workload;

use std::ops::Deref;
use std::sync::Arc;

use serde_json::Value;
use tokio::runtime::Runtime;

pub use self::pods::Pod;
pub use self::workload::Workload;
use crate::harness::lock;
use crate::harness::pki::PKI;
use crate::harness::workspace::{Cli, Workspace};
use crate::rancher::backend::{Backend, new_runtime};
use crate::rancher::profile::Profile;
use crate::rancher::world::Timing;
use crate::rancher::{self, State};

/// An empty Rancher that belongs to one test. All its methods are those of [`Rancher`].
///
/// Drop one before making the next: each that is alive needs a kube-apiserver of its own.
pub struct Rig {
    rancher: Rancher,
    running: Option<(Runtime, Backend)>,
}

impl Rig {
    /// Rancher 2.15.0.
    pub fn new() -> Self {
        Self::with(Profile::default())
    }

    pub fn with(profile: Profile) -> Self {
        let backend = Backend::lease(profile);
        let runtime = new_runtime();
        let state = runtime.block_on(rancher::start(&backend));
        Self {
            rancher: Rancher { state },
            running: Some((runtime, backend)),
        }
    }
}

impl Default for Rig {
    fn default() -> Self {
        Self::new()
    }
}

impl Deref for Rig {
    type Target = Rancher;

    fn deref(&self) -> &Rancher {
        &self.rancher
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        let Some((runtime, backend)) = self.running.take() else {
            return;
        };
        if std::thread::panicking() {
            let requests = self.requests();
            eprintln!(
                "The last requests to Rancher: {:#?}",
                &requests[requests.len().saturating_sub(15)..]
            );
        }
        self.clear_faults();
        let no_more_writes = runtime.block_on(self.state.kube.block_writes());
        runtime.shutdown_timeout(std::time::Duration::from_secs(5));
        backend.release(&self.state.kube);
        drop(no_more_writes);
    }
}

/// A handle on a [`Rig`]'s Rancher, which can be cloned and sent to other threads.
///
/// Objects are named `name`, in `fleet-default`, or `namespace/name`. Methods panic on failure.
/// Apart from [`request`](Self::request) they bypass the front, so they are neither logged nor
/// hit by faults.
#[derive(Clone)]
pub struct Rancher {
    state: Arc<State>,
}

impl Rancher {
    pub fn profile(&self) -> Profile {
        self.state.profile
    }

    /// `https://127.0.0.1:{port}`.
    pub fn url(&self) -> &str {
        &self.state.url
    }

    pub fn ca_pem(&self) -> &'static str {
        &PKI.ca_pem
    }

    /// The `RANCHER_*` variables that log in as the administrator.
    pub fn environment(&self) -> [(&'static str, String); 3] {
        [
            ("RANCHER_URL", self.url().into()),
            ("RANCHER_TOKEN_KEY", self.admin().token),
            ("RANCHER_CA_CERTS", self.ca_pem().into()),
        ]
    }

    /// A new, empty workspace that is logged in as the administrator.
    pub fn workspace(&self, cli: Cli) -> Workspace {
        let workspace = Workspace::offline(cli);
        for (name, value) in self.environment() {
            workspace.env(name, value);
        }
        workspace
    }

    pub fn terraform(&self) -> Workspace {
        self.workspace(Cli::Terraform)
    }

    pub fn tofu(&self) -> Workspace {
        self.workspace(Cli::OpenTofu)
    }

    /// Changes how long things take: `rig.set_timing(|timing| timing.stale = …)`.
    pub fn set_timing(&self, edit: impl FnOnce(&mut Timing)) {
        edit(&mut lock(&self.state.timing));
    }

    /// Changes a setting, such as `cacerts`, `server-url` or `kubeconfig-generate-token`.
    pub fn set_setting(&self, name: &str, value: &str) {
        lock(&self.state.settings).insert(name.into(), value.into());
    }

    /// Changes the list of RKE2 releases, which ends at `v1.34.3+rke2r1`. K3s follows it.
    /// Key rotation fails at once on a version that is not listed with that feature.
    pub fn edit_releases(&self, edit: impl FnOnce(&mut Vec<Value>)) {
        edit(&mut lock(&self.state.releases));
    }

    /// Lists another version, as a copy of the newest release.
    pub fn add_release(&self, version: &str) {
        self.edit_releases(|releases| {
            let mut release = releases.last().cloned().unwrap_or_default();
            release["id"] = version.into();
            release["version"] = version.into();
            releases.retain(|listed| listed["version"] != version);
            releases.push(release);
        });
    }

    fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.state.runtime.block_on(future)
    }
}
