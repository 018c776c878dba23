//! One node's plan, as far as the cluster's spec decides it. This follows `pkg/capr/planner` and
//! `pkg/provisioningv2/image` of Rancher 2.7 to 2.15, and the installers' `run.sh`.
//!
//! The content of a Secret or ConfigMap is not known, so its name stands for it.

use std::collections::BTreeMap;
use std::iter::once;

use serde_json::Value as Json;

use super::node_classes::{NodeClass, Selector};
use crate::cluster::spec::node_config::Filter;
use crate::cluster::spec::pointer::{AUTH_ENDPOINT, STACK, TEMPLATE};
use crate::cluster::spec::{ApiServerArgs, DECLARED, agent_env_vars, own_registry};
use crate::fields::{Field, OnChange, Scope};
use crate::kube::{Object, items, text};
use crate::rancher::{Behaviour, Role, ServerVersion};

/// What is known of the Rancher that makes the change. The default stands for any.
#[derive(Clone, Default)]
pub struct RancherInfo {
    pub filter: Filter,
    pub version: Option<ServerVersion>,
}

const REGISTRY: &str = "system-default-registry";
const PRIME: &str = "provisioning.cattle.io/rke2-prime-enabled";

/// What a change does to one node, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NodeEffect {
    None,
    Reconfigure,
    Restart(Drain),
}

/// Whether a restart is one that the upgrade strategy's drain options apply to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Drain {
    No,
    /// Only the address of the server to join changes, which from 2.12 drains nothing.
    OnOldRancher,
    Yes,
}

pub struct PlannerInput<'a> {
    cluster: &'a Object,
    global: Json,
    configs: Vec<(Selector, Json)>,
    files: Vec<(Selector, &'a Json)>,
    /// Where the installer's image comes from. `None` leaves that to Rancher's own setting.
    image_registry: Option<String>,
}

pub struct NodePlan<'a> {
    restart_inputs: RestartInputs<'a>,
    /// Those that the installer hands to the service. It restarts it if they differ.
    service_variables: Vec<(&'a str, &'a str)>,
    /// For each file in the restart stamp, the hash that its content must have.
    pins: Vec<&'a str>,
    in_place_inputs: InPlaceInputs<'a>,
}

/// What goes into the restart stamp and the drain hash.
#[derive(PartialEq)]
struct RestartInputs<'a> {
    /// The values of the fields whose table line says that they restart such a node.
    declared: Vec<Json>,
    image_registry: Option<&'a str>,
    settings: BTreeMap<&'a str, &'a Json>,
    /// The kind and name of the source, the key and the path. Their order counts.
    files: Vec<[&'a str; 4]>,

    /// The stack preference, which decides the address in the authentication webhook's file.
    auth_endpoint: Option<&'a str>,

    /// `None` leaves it to Rancher's own setting.
    prime: Option<bool>,
}

/// What reaches a node without a restart, besides the manifests of servers.
#[derive(PartialEq)]
struct InPlaceInputs<'a> {
    variables: Vec<(&'a str, &'a str)>,
    file_sources: Vec<&'a Json>,
    /// Decides the address of the probes.
    stack: &'a str,
}

impl<'a> PlannerInput<'a> {
    /// `global` and `entries` are the control plane's copies of the two kinds of config, and
    /// `selectors` has one for each entry.
    pub fn new(
        cluster: &'a Object,
        global: &Json,
        entries: &Json,
        selectors: &[Selector],
        files: Vec<(Selector, &'a Json)>,
    ) -> Self {
        let configs = items(entries).iter().map(|entry| entry["config"].clone());
        Self {
            cluster,
            image_registry: own_registry(global, entries).map(str::to_owned),
            global: with_pod_security_argument(cluster, global),
            configs: selectors.iter().copied().zip(configs).collect(),
            files,
        }
    }

    pub fn plan(&self, class: &NodeClass, rancher_info: &RancherInfo) -> NodePlan<'_> {
        let cluster = self.cluster;
        let is_server = class.roles.is_server();
        let configs = once(&self.global).chain(picked(&self.configs, class));
        let mut settings = rancher_info.filter.render(configs, is_server);
        if is_server && !text(&self.global[REGISTRY]).is_empty() {
            settings.remove(REGISTRY);
        }

        let file_sources = Vec::from_iter(picked(&self.files, class).copied().flat_map(items));
        let (files, pins) = file_sources.iter().copied().flat_map(fixed_files).unzip();

        let declared = DECLARED.iter().filter(|one| restarts(one.field, class));
        let stack = match (cluster.text(STACK), &rancher_info.version) {
            ("", Some(version)) if version.has(Behaviour::DualStackByDefault) => "dual",
            ("", Some(_)) => "ipv4",
            (stack, _) => stack,
        };
        let has_endpoint = is_server && cluster.at(AUTH_ENDPOINT) == true;
        let prime = Some(cluster.annotation(PRIME)).filter(|prime| is_server && !prime.is_empty());
        let variables: Vec<_> = agent_env_vars(cluster)
            .filter(|(_, value)| !value.is_empty())
            .collect();

        NodePlan {
            restart_inputs: RestartInputs {
                declared: declared.map(|one| one.value_in(cluster)).collect(),
                image_registry: self.image_registry.as_deref(),
                settings,
                files,

                auth_endpoint: has_endpoint.then_some(stack),

                prime: prime.map(|prime| prime.eq_ignore_ascii_case("true")),
            },
            service_variables: (variables.iter().copied())
                .filter(|(name, _)| reaches_the_service(name))
                .collect(),
            pins,
            in_place_inputs: InPlaceInputs {
                variables,
                file_sources,
                stack,
            },
        }
    }
}

impl NodePlan<'_> {
    pub fn node_effect(&self, next: &Self) -> NodeEffect {
        // Rancher holds new content back while it fails the old hash, so changing or dropping a
        // hash may be what lets it through. A first hash holds nothing back.
        let mut pins = self.pins.iter().zip(&next.pins);
        if self.restart_inputs != next.restart_inputs
            || pins.any(|(old, new)| !old.is_empty() && old != new)
        {
            NodeEffect::Restart(Drain::Yes)
        } else if self.service_variables != next.service_variables {
            NodeEffect::Restart(Drain::No)
        } else if self.in_place_inputs != next.in_place_inputs {
            NodeEffect::Reconfigure
        } else {
            NodeEffect::None
        }
    }
}

fn restarts(field: &Field, class: &NodeClass) -> bool {
    match field.on_change {
        OnChange::Restarts(Scope::All) => true,
        OnChange::Restarts(Scope::Servers) => class.roles.is_server(),
        OnChange::Restarts(Scope::Etcd) => class.roles.has(Role::Etcd),
        OnChange::Restarts(Scope::ControlPlane) => class.roles.has(Role::ControlPlane),
        _ => false,
    }
}

fn picked<'a, T>(entries: &'a [(Selector, T)], class: &NodeClass) -> impl Iterator<Item = &'a T> {
    let entries = entries.iter();
    entries.filter_map(|(selector, entry)| class.is_picked_by(*selector).then_some(entry))
}

/// The files of one source that are not dynamic, each with its hash.
fn fixed_files(source: &Json) -> impl Iterator<Item = ([&str; 4], &str)> {
    ["secret", "configMap"].into_iter().flat_map(|kind| {
        let name = text(&source[kind]["name"]);
        let files = items(&source[kind]["items"]).iter();
        files
            .filter(move |file| !name.is_empty() && file["dynamic"] != true)
            .map(move |file| {
                let [key, path, hash] = ["key", "path", "hash"].map(|member| text(&file[member]));
                ([kind, name, key, path], hash)
            })
    })
}

/// For a template, the webhook adds an argument that state does not show.
fn with_pod_security_argument(cluster: &Object, global: &Json) -> Json {
    let mut settings = global.as_object().cloned().unwrap_or_default();
    if !cluster.text(TEMPLATE).is_empty() {
        let mut arguments = items(&global[ApiServerArgs::KEY]).to_vec();
        arguments.push("admission-control-config-file".into());
        settings.insert(ApiServerArgs::KEY.into(), arguments.into());
    }
    settings.into()
}

fn reaches_the_service(variable: &str) -> bool {
    const PREFIXES: [&str; 6] = [
        "CONTAINERD_",
        "INSTALL_K3S_",
        "INSTALL_RKE2_",
        "K3S_",
        "RESTART_STAMP",
        "RKE2_",
    ];
    const PROXIES: [&str; 3] = ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"];
    let upper = variable.to_uppercase();
    PREFIXES.iter().any(|prefix| variable.starts_with(prefix))
        || PROXIES.iter().any(|proxy| upper.starts_with(proxy))
}
