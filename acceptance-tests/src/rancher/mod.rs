//! The stand-in for Rancher: a TLS front with Rancher's three routes, its admission webhook, and
//! its controllers, all around a real kube-apiserver. It shares no code with the provider.
//!
//! Paths in the headers are those of rancher/rancher, unless they name another repository. The
//! settings follow `pkg/settings/setting.go`.

pub(crate) mod accounts;
pub(crate) mod backend;
mod cache;
pub(crate) mod controllers;
mod crds;
mod downstream;
mod drivers;
pub(crate) mod faults;
mod front;
pub(crate) mod http;
pub(crate) mod json;
pub(crate) mod kind;
pub(crate) mod kube;
pub(crate) mod log;
pub(crate) mod management;
mod norman;
pub(crate) mod outline;
pub(crate) mod profile;
mod proxy;
pub(crate) mod registration;
pub(crate) mod releases;
mod steve;
mod webhook;
pub(crate) mod world;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::runtime::Handle;

use self::accounts::Accounts;
use self::backend::Backend;
use self::cache::Cache;
use self::controllers::queue::Queue;
use self::faults::Rule;
use self::kind::Key;
use self::kube::Kube;
use self::log::Request;
use self::management::Management;
use self::profile::{Behaviour, Profile};
use self::webhook::Webhook;
use self::world::{Timing, World};
use crate::harness::lock;
use crate::harness::pki::PKI;

/// Everything one Rancher knows. Management objects live here, the others in kube-apiserver.
pub(crate) struct State {
    pub profile: Profile,
    pub url: String,
    pub runtime: Handle,
    pub kube: Kube,
    pub webhook: Arc<Webhook>,
    pub cache: Cache,
    pub queue: Queue,
    pub accounts: Mutex<Accounts>,
    pub management: Mutex<Management>,
    pub settings: Mutex<BTreeMap<String, String>>,
    pub releases: Mutex<Vec<Value>>,
    pub log: Mutex<Vec<Request>>,
    pub rules: Mutex<Vec<Arc<Rule>>>,
    pub timing: Mutex<Timing>,
    worlds: Mutex<HashMap<Key, World>>,
}

impl State {
    /// Starts the front and the controllers on the current runtime.
    pub async fn start(backend: &Backend) -> Arc<Self> {
        let (listener, url) = http::listen().await;
        let profile = backend.profile;
        let state = Arc::new(Self {
            profile,
            runtime: Handle::current(),
            kube: backend.connect(),
            webhook: backend.webhook.clone(),
            cache: Cache::default(),
            queue: Queue::default(),
            accounts: Mutex::new(Accounts::new()),
            management: Mutex::default(),
            settings: Mutex::new(default_settings(profile, &url)),
            releases: Mutex::new(releases::rke2()),
            log: Mutex::default(),
            rules: Mutex::default(),
            timing: Mutex::default(),
            worlds: Mutex::default(),
            url,
        });
        cache::start_watches(&state).await;
        let served = state.clone();
        tokio::spawn(http::serve(listener, move |call| {
            front::handle(served.clone(), call)
        }));
        state
    }

    pub fn timing(&self) -> Timing {
        *lock(&self.timing)
    }

    pub fn setting(&self, name: &str) -> Option<String> {
        lock(&self.settings).get(name).cloned()
    }

    /// Reads or edits the conditions that a test has set for a cluster.
    pub fn world<T>(&self, cluster: &Key, access: impl FnOnce(&mut World) -> T) -> T {
        access(lock(&self.worlds).entry(cluster.clone()).or_default())
    }
}

fn default_settings(profile: Profile, url: &str) -> BTreeMap<String, String> {
    let mut settings = vec![
        ("server-url", url),
        ("server-version", profile.version()),
        ("cacerts", PKI.ca_pem.trim_end()),
        ("k8s-version", "v1.25.9-rancher2-1"),
        ("kubeconfig-generate-token", "true"),
    ];
    let lifetimes = if profile.has(Behaviour::TokensExpire) {
        ["43200", "129600"]
    } else {
        ["0", "0"]
    };
    settings.extend(
        [
            "kubeconfig-default-token-ttl-minutes",
            "auth-token-max-ttl-minutes",
        ]
        .into_iter()
        .zip(lifetimes),
    );
    if profile.has(Behaviour::RegistrationTtl) {
        settings.push(("crt-default-ttl-minutes", "43200"));
    }
    if profile.has(Behaviour::StrictAgentTls) {
        settings.push(("agent-tls-mode", "strict"));
    }
    settings
        .into_iter()
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}
