//! A pool of API servers that are set up like Rancher's. Starting one costs seconds, so each is
//! wiped after a test and lent to the next.

use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use futures_util::future::{join_all, try_join_all};
use serde_json::json;
use tokio::runtime::Runtime;

use super::accounts::ADMIN;
use super::controllers::access;
use super::crds;
use super::http::Outcome;
use super::json::Json;
use super::kind::{CREDENTIAL_NAMESPACE, DEFAULT_NAMESPACE, Kind};
use super::kube::Kube;
use super::profile::Profile;
use super::webhook::Webhook;
use crate::harness::api_server::ApiServer;
use crate::harness::{PATIENCE, lock, test_threads};

/// The longest unused comes first.
static IDLE: Mutex<Vec<Backend>> = Mutex::new(Vec::new());

/// Runs the webhooks, which outlive any one test.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(new_runtime);

/// Each holds some hundred megabytes, and nearly every version needs CRDs of its own. This keeps
/// one for each test thread, and one for each other version.
fn most_idle() -> usize {
    test_threads() + Profile::ALL.len() - 1
}

pub(crate) fn new_runtime() -> Runtime {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder
        .worker_threads(2)
        .enable_all()
        .build()
        .expect("start a runtime")
}

pub(crate) struct Backend {
    pub profile: Profile,
    pub(super) webhook: Arc<Webhook>,
    kube: Kube,
    server: ApiServer,
}

impl Backend {
    pub fn lease(profile: Profile) -> Self {
        let mut idle = lock(&IDLE);
        idle.retain_mut(|backend| backend.server.is_running());
        if let Some(index) = idle.iter().rposition(|backend| backend.profile == profile) {
            let mut backend = idle.remove(index);
            backend.server.set_paused(false);
            return backend;
        }
        drop(idle);
        RUNTIME
            .block_on(Self::start(profile))
            .expect("set up kube-apiserver")
    }

    /// Wipes it for the next test, or stops it if that fails.
    pub fn release(mut self, used: &Kube) {
        self.webhook.set_outage(false);
        self.webhook.fail_next(0);
        // The webhook writes Secrets of its own.
        let may_exist = |kind: &Kind| *kind == Kind::Secret || used.has_created(*kind);
        let kinds = Vec::from_iter(Kind::all().filter(may_exist));
        if RUNTIME.block_on(self.wipe(&kinds)).is_ok() {
            self.server.set_paused(true);
            let mut idle = lock(&IDLE);
            idle.push(self);
            let oldest = (idle.len() > most_idle()).then(|| idle.remove(0));
            drop(idle);
            drop(oldest);
        }
    }

    /// A new client. Its connections belong to the runtime that first uses it.
    pub fn connect(&self) -> Kube {
        Kube::new(&self.server, self.profile)
    }

    async fn start(profile: Profile) -> Outcome<Self> {
        let server = ApiServer::start(&[]).await;
        let kube = Kube::new(&server, profile);
        for name in [DEFAULT_NAMESPACE, "fleet-local", CREDENTIAL_NAMESPACE] {
            kube.write(
                "POST",
                "/api/v1/namespaces",
                &json!({"metadata": {"name": name}}),
            )
            .await?;
        }
        access::install_global_roles(&kube).await?;
        let webhook = Webhook::install(&kube).await?;
        crds::install(&kube).await?;
        let backend = Self {
            profile,
            webhook,
            kube,
            server,
        };
        backend.wait_for_admission().await;
        Ok(backend)
    }

    /// Waits until every kind is served and a user's request gets as far as the validator.
    async fn wait_for_admission(&self) {
        let started = Instant::now();
        let admin = self.kube.acting_as(ADMIN);
        let probe = json!({
            "apiVersion": "provisioning.cattle.io/v1", "kind": "Cluster",
            "metadata": {"name": "local"}, "spec": {},
        });
        let path = Kind::Cluster.collection(self.profile, DEFAULT_NAMESPACE) + "?dryRun=All";
        loop {
            let refusal = admin.write("POST", &path, &probe).await;
            let validated = refusal
                .as_ref()
                .is_err_and(|reply| reply.body.contains("denied the request"));
            if validated && self.wipe(&Vec::from_iter(Kind::all())).await.is_ok() {
                return;
            }
            assert!(
                started.elapsed() < PATIENCE,
                "the webhook is not called: {refusal:?}"
            );
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    async fn wipe(&self, kinds: &[Kind]) -> Outcome<()> {
        // The webhook writes secrets on updates, so repeat until nothing is found.
        while try_join_all(kinds.iter().map(|kind| self.wipe_kind(*kind)))
            .await?
            .contains(&true)
        {}
        access::remove_all_grants(&self.kube).await
    }

    async fn wipe_kind(&self, kind: Kind) -> Outcome<bool> {
        let list = self.kube.get(&kind.collection(self.profile, "")).await?;
        // kube-apiserver puts its own ConfigMaps back.
        let mut objects = list["items"].items().to_vec();
        objects.retain(|object| object["metadata"]["namespace"] != "kube-system");
        for batch in objects.chunks(16) {
            let results = join_all(batch.iter().map(|object| self.kube.purge(kind, object))).await;
            results.into_iter().collect::<Outcome<()>>()?;
        }
        Ok(!objects.is_empty())
    }
}
