//! What the front and the controllers share.
//!
//! The settings follow `pkg/settings/setting.go`.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::runtime::Handle;

use super::accounts::Accounts;
use super::cache::Cache;
use super::controllers::queue::Queue;
use super::faults::Rule;
use super::kind::Key;
use super::kube::Kube;
use super::log::Request;
use super::profile::{Behaviour, Profile};
use super::records::Management;
use super::releases;
use super::webhook::Webhook;
use super::world::{Timing, World};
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
    /// Its controllers will run on the current runtime.
    pub(super) fn new(profile: Profile, url: String, kube: Kube, webhook: Arc<Webhook>) -> Self {
        Self {
            profile,
            runtime: Handle::current(),
            kube,
            webhook,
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
        }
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
    let installation = format!("{:032x}", fastrand::u128(..));
    let mut settings = vec![
        ("install-uuid", installation.as_str()),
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
