//! Registration tokens, the commands that carry them, and the nodes that present them.
//!
//! Follows `pkg/controllers/dashboard/clusterregistrationtoken` and `pkg/capr/configserver`.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::State;
use super::controllers::machines::{self, Node, Role};
use super::http::{Call, Outcome, Reply};
use super::json::{Json, random, rfc3339, sha256_hex};
use super::kind::Kind;
use super::profile::Behaviour;
use super::records::{ManagementCluster, RegistrationToken};
use super::world::Hold;
use crate::harness::lock;

pub(super) const INSTALLER: &str = include_str!("system-agent-install.sh");

const SHORTEST_TTL_MINUTES: i64 = 30;
const GRACE_PERIOD: SignedDuration = SignedDuration::from_hours(3);

/// Whether commands hold the token, as through Steve and Norman, or what is stored.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Secrets {
    FilledIn,
    AsStored,
}

impl RegistrationToken {
    pub fn new(state: &State, name: &str, request: Value) -> Self {
        let expires = expiry(state, &request);
        Self {
            name: name.into(),
            secret: random(54),
            request,
            created: Timestamp::now(),
            expires,
            previous: None,
        }
    }

    pub fn rotate(&mut self, state: &State) {
        let old = std::mem::replace(&mut self.secret, random(54));
        self.previous = Some((old, Timestamp::now() + GRACE_PERIOD));
        self.expires = expiry(state, &self.request);
    }

    fn accepts(&self, secret: &str) -> bool {
        self.secret == secret
            || self
                .previous
                .as_ref()
                .is_some_and(|(old, until)| old == secret && Timestamp::now() < *until)
    }

    pub fn object(&self, state: &State, cluster: &ManagementCluster, secrets: Secrets) -> Value {
        let keeps_ttl = state.profile.has(Behaviour::RegistrationTtl);
        let placeholder = keeps_ttl && secrets == Secrets::AsStored;
        let mut status = commands(
            state,
            cluster,
            if placeholder { "{token}" } else { &self.secret },
        );
        status["token"] = if placeholder { "" } else { &self.secret }.into();
        // A controller fills the status in a moment after the object appears.
        let is_new =
            Timestamp::now().duration_since(self.created).unsigned_abs() < state.timing().reaction;
        if is_new || state.world(&cluster.key, |world| world.holds(Hold::RegistrationToken)) {
            status = status.fields().map(|(field, _)| (field, "")).collect();
        } else {
            if keeps_ttl {
                status["tokenSecretName"] = format!("crt-token-{}", self.name).into();
            }
            if let Some(expires) = self.expires {
                status["expiresAt"] = rfc3339(expires).into();
            }
            if let Some((_, until)) = self.previous {
                status["gracePeriodExpiresAt"] = rfc3339(until).into();
            }
        }
        let mut spec = json!({"clusterName": cluster.id});
        if keeps_ttl && self.request["ttl"].is_i64() {
            spec["ttl"] = self.request["ttl"].clone();
        }
        json!({
            "metadata": {
                "name": self.name, "namespace": cluster.id, "creationTimestamp": rfc3339(self.created),
                "labels": self.request["labels"], "annotations": self.request["annotations"],
            },
            "spec": spec,
            "status": status,
        })
    }
}

fn expiry(state: &State, request: &Value) -> Option<Timestamp> {
    if !state.profile.has(Behaviour::RegistrationRotation) {
        return None;
    }
    let default = state.setting("crt-default-ttl-minutes")?.parse().ok()?;
    let minutes = request["ttl"]
        .as_i64()
        .unwrap_or(default)
        .max(SHORTEST_TTL_MINUTES);
    Timestamp::now()
        .checked_add(SignedDuration::from_secs(minutes.saturating_mul(60)))
        .ok()
}

/// The `cacerts` setting with a final newline, or nothing if it is empty.
pub(super) fn ca_certificates(state: &State) -> String {
    let pem = state.setting("cacerts").unwrap_or_default();
    if pem.is_empty() || pem.ends_with('\n') {
        pem
    } else {
        pem + "\n"
    }
}

fn commands(state: &State, cluster: &ManagementCluster, token: &str) -> Value {
    let url = state.setting("server-url").unwrap_or_default();
    let provisioning = state
        .cache
        .get(Kind::Cluster, &cluster.key)
        .unwrap_or_default();
    let variables = |prefix: &str, suffix: &str| {
        let set = provisioning["spec"]["agentEnvVars"]
            .items()
            .iter()
            .filter(|variable| !variable["value"].text().is_empty());
        let words = set.map(|variable| {
            format!(
                "{prefix}{}=\"{}\"{suffix}",
                variable["name"].text(),
                variable["value"].text()
            )
        });
        words.collect::<Vec<_>>().join(" ")
    };
    let checksum = |flag: &str| match ca_certificates(state).as_str() {
        "" => String::new(),
        pem => format!(" {flag} {}", sha256_hex(pem)),
    };
    let linux = |curl: &str| {
        let (env, checksum) = (variables("", ""), checksum("--ca-checksum"));
        format!(
            "{env} {curl} -fL {url}/system-agent-install.sh | sudo {env} sh -s - --server {url} \
             --label 'cattle.io/os=linux' --token {token}{checksum}"
        )
    };
    let windows = |curl: &str| {
        let (env, checksum) = (variables("$env:", ";"), checksum("-CaChecksum"));
        format!(
            "{env} {curl} -fL {url}/wins-agent-install.ps1 -o install.ps1; \
             Set-ExecutionPolicy Bypass -Scope Process -Force; ./install.ps1 -Server {url} \
             -Label 'cattle.io/os=windows' -Token {token} -Worker{checksum}"
        )
    };
    let manifest = format!("{url}/v3/import/{token}_{}.yaml", cluster.id);
    let commands = json!({
        "manifestUrl": manifest,
        "command": format!("kubectl apply -f {manifest}"),
        "insecureCommand": format!("curl --insecure -sfL {manifest} | kubectl apply -f -"),
        "nodeCommand": linux("curl"),
        "insecureNodeCommand": linux("curl --insecure"),
        "windowsNodeCommand": windows("curl.exe"),
        "insecureWindowsNodeCommand": windows("curl.exe --insecure"),
    });
    if url.is_empty() {
        commands.fields().map(|(field, _)| (field, "")).collect()
    } else {
        commands
    }
}

/// Registers the node that the installer describes in its headers.
pub(super) async fn connect(state: &Arc<State>, call: &Call) -> Outcome {
    let secret = call.header("authorization").trim_start_matches("Bearer ");
    let cluster = lock(&state.management)
        .values()
        .find(|cluster| cluster.tokens.values().any(|token| token.accepts(secret)))
        .map(|cluster| cluster.key.clone())
        .ok_or_else(|| Reply::text(401, "unauthorized"))?;
    let header = |name: &str| {
        String::from_utf8_lossy(
            call.headers
                .get(format!("x-cattle-{name}"))
                .map_or(&[], |value| value.as_bytes()),
        )
        .into_owned()
    };
    let roles = [
        (Role::Etcd, "role-etcd"),
        (Role::ControlPlane, "role-control-plane"),
        (Role::Worker, "role-worker"),
    ];
    let node = Node {
        id: header("id"),
        roles: roles
            .into_iter()
            .filter(|(_, name)| header(name) == "true")
            .map(|(role, _)| role)
            .collect(),
        name: header("node-name"),
        address: header("address"),
        internal_address: header("internal-address"),
        labels: header("labels"),
        taints: header("taints"),
    };
    let machine = machines::register(state, &cluster, &node).await?;
    Ok(Reply::object(
        200,
        &json!({"namespace": cluster.namespace, "secretName": format!("{machine}-machine-plan")}),
    ))
}
