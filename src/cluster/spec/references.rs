//! The ways in which a cluster's spec can name another object.

use std::collections::BTreeSet;
use std::fmt;
use std::iter::once;

use serde_json::{Value as Json, json};

use super::pointer::{FILES, GLOBAL, SELECTED};
use super::sealed::each_text;
use super::{Change, Impact};
use crate::kube::{ObjectRef, items, text};
use crate::rancher::secret::{AUTHORIZING, SECRET};
use crate::rancher::{Cluster, credential, machine_config};

#[derive(Clone, Debug, PartialEq)]
pub struct ReferencedObject {
    pub kind: ReferencedKind,
    pub reference: ObjectRef,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReferencedKind {
    Secret,
    Credential,
    MachineConfig,
}

impl ReferencedKind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Secret => "Secret",
            Self::Credential => "cloud credential",
            Self::MachineConfig => "machine config",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    /// The login with which Rancher builds machines, for the cluster or for one pool.
    Provisioning(Option<String>),
    /// What this pool's machines are built from.
    Template(String),
    /// A registry's login or a global setting.
    EveryNode,
    Snapshots,
    SelectedNodes,
    /// A file marked `dynamic`.
    LiveFile,
}

impl Use {
    /// What new content in the object does to nodes.
    pub fn impact(&self) -> Impact {
        match self {
            Self::Provisioning(_) => Impact::None,
            Self::LiveFile => Impact::Reconfigure,
            Self::EveryNode | Self::Snapshots | Self::SelectedNodes => Impact::Restart,
            Self::Template(_) => Impact::Replace,
        }
    }
}

/// One place in which a spec names an object.
struct Mention {
    reference: ObjectRef,
    how: Use,
    /// The Secret's annotation that must name the cluster, or Rancher does not read it.
    authorized_by: Option<&'static str>,
}

fn mentions(cluster: &Cluster) -> Vec<Mention> {
    let ([for_files, for_settings], mut found) = (AUTHORIZING, Vec::new());
    let mut note = |reference: ObjectRef, how, authorized_by| {
        found.extend((!reference.name.is_empty()).then_some(Mention {
            reference,
            how,
            authorized_by,
        }));
    };
    let beside = |name: &Json| SECRET.named(cluster.namespace(), text(name));
    let qualified = |id: &str| id.split_once(':').map(|(at, name)| SECRET.named(at, name));
    let login = |id: &Json| qualified(text(id)).unwrap_or_else(|| beside(id));

    let of_cluster = login(cluster.at("/spec/cloudCredentialSecretName"));
    note(of_cluster, Use::Provisioning(None), None);
    let of_snapshots = login(cluster.at("/spec/rkeConfig/etcd/s3/cloudCredentialName"));
    note(of_snapshots, Use::Snapshots, None);
    for pool in cluster.pools() {
        let ((kind, config), name) = (pool.machine_config(), pool.name().to_owned());
        if let Some(kind) = machine_config::KINDS.get(machine_config::position(kind)) {
            let config = kind.named(cluster.namespace(), config);
            note(config, Use::Template(name.clone()), None);
        }
        let of_pool = login(&pool.0["cloudCredentialSecretName"]);
        note(of_pool, Use::Provisioning(Some(name)), None);
    }

    let registries = cluster.at("/spec/rkeConfig/registries/configs").as_object();
    for (_, registry) in registries.into_iter().flatten() {
        for member in ["authConfigSecretName", "tlsSecretName"] {
            note(beside(&registry[member]), Use::EveryNode, None);
        }
    }
    let selected = items(cluster.at(SELECTED)).iter();
    let selected = selected.map(|entry| (&entry["config"], Use::SelectedNodes));
    for (settings, how) in selected.chain([(cluster.at(GLOBAL), Use::EveryNode)]) {
        let link = text(&settings["cloud-provider-config"]).strip_prefix("secret://");
        if let Some(secret) = link.and_then(qualified) {
            note(secret, how, Some(for_settings));
        }
    }
    let entries = items(cluster.at(FILES)).iter();
    for source in entries.flat_map(|entry| items(&entry["fileSources"])) {
        for file in items(&source["secret"]["items"]) {
            let how = match file["dynamic"].as_bool() {
                Some(true) => Use::LiveFile,
                _ => Use::SelectedNodes,
            };
            note(beside(&source["secret"]["name"]), how, Some(for_files));
        }
    }
    found
}

/// Whether Rancher gives its nodes the global login of the default `registry`: it names no registry
/// of its own, and has no entry for that one.
pub fn takes_global_login(cluster: &Cluster, registry: &str) -> bool {
    cluster.is_provisioned_by_rancher()
        && cluster.at("/spec/rkeConfig/registries/configs")[registry].is_null()
        && own_registry(cluster.at(GLOBAL), cluster.at(SELECTED)).is_none()
}

/// A cluster's `system-default-registry`. For this one key, the first config that has it wins.
pub fn own_registry<'a>(global: &'a Json, selected: &'a Json) -> Option<&'a str> {
    let unlabelled = (items(selected).iter()).filter(|it| it["machineLabelSelector"].is_null());
    let mut configs = once(global).chain(unlabelled.map(|entry| &entry["config"]));
    configs.find_map(|config| config["system-default-registry"].as_str())
}

impl ReferencedObject {
    /// Each object that the cluster's spec names, once. A credential is a Secret too.
    pub fn all_of(cluster: &Cluster) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for Mention { reference, how, .. } in mentions(cluster) {
            let kind = match how {
                Use::Template(_) => ReferencedKind::MachineConfig,
                _ => ReferencedKind::Secret,
            };
            if all.iter().all(|one| one.reference != reference) {
                all.push(Self { kind, reference });
            }
        }
        all
    }

    pub fn is_machine_config(&self) -> bool {
        self.kind == ReferencedKind::MachineConfig
    }

    pub fn uses_in(&self, cluster: &Cluster) -> BTreeSet<Use> {
        self.mentions_in(cluster).map(|one| one.how).collect()
    }

    /// The Secret's annotations that must name the cluster, for it to use the Secret as it does.
    pub fn authorizations(&self, cluster: &Cluster) -> Vec<&'static str> {
        let all = self.mentions_in(cluster);
        all.filter_map(|one| one.authorized_by).collect()
    }

    fn mentions_in(&self, cluster: &Cluster) -> impl Iterator<Item = Mention> {
        let all = mentions(cluster).into_iter();
        all.filter(|one| one.reference == self.reference)
    }

    /// A change of spec that does to nodes what new content in the object does: naming another.
    pub fn as_change_to(&self, cluster: &Cluster) -> Change {
        let mut rename = |text: &mut String| {
            if text.rsplit(':').next() == Some(&self.reference.name) {
                text.push_str("-new");
            }
        };
        let mut change = Change::none(cluster);
        let (registries, etcd) = ("/spec/rkeConfig/registries", "/spec/rkeConfig/etcd");
        for pointer in [GLOBAL, SELECTED, FILES, registries, etcd] {
            if let Some(part) = change.after.0.pointer_mut(pointer) {
                each_text(part, &mut rename);
            }
        }
        // A global pull secret, which no spec names, acts as a registry's login does.
        if self.mentions_in(cluster).next().is_none() {
            let path = ["spec", "rkeConfig", "registries", "configs", "default"];
            let login = json!({"authConfigSecretName": self.reference.name});
            change.after.set(&path, Some(login));
        }
        change
    }

    /// Its name at the start of a sentence.
    pub fn title(&self) -> String {
        let mut title = self.to_string();
        if let Some(first) = title.get_mut(..1) {
            first.make_ascii_uppercase();
        }
        title
    }
}

impl fmt::Display for ReferencedObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = self.kind.noun();
        match self.kind {
            ReferencedKind::Credential => write!(f, "{noun} {}", credential::id(&self.reference)),
            ReferencedKind::Secret | ReferencedKind::MachineConfig => {
                write!(f, "{noun} {}", self.reference)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kube::Object;

    #[test]
    fn only_a_cluster_on_the_default_registry_takes_its_global_login() {
        let own = json!({"system-default-registry": ""});
        for (config, expected) in [
            (json!({}), true),
            (json!({"registries": {"configs": {"other.test": {}}}}), true),
            (
                json!({"machineSelectorConfig": [{"config": own, "machineLabelSelector": {}}]}),
                true,
            ),
            (json!({"registries": {"configs": {"r.test": {}}}}), false),
            (json!({"machineGlobalConfig": own}), false),
            (json!({"machineSelectorConfig": [{"config": own}]}), false),
            (Json::Null, false),
        ] {
            let cluster = Cluster(Object(json!({"spec": {"rkeConfig": config}})));
            assert_eq!(takes_global_login(&cluster, "r.test"), expected, "{config}");
        }
    }

    #[test]
    fn finds_each_way_in_which_a_cluster_uses_an_object() {
        let config = |config: Json| json!({"rkeConfig": config});
        let registry =
            |member: &str| config(json!({"registries": {"configs": {"r.test": {member: "s"}}}}));
        let file = |dynamic: bool| {
            let source =
                json!({"secret": {"name": "s", "items": [{"key": "a", "dynamic": dynamic}]}});
            config(json!({"machineSelectorFiles": [{"fileSources": [source]}]}))
        };
        let snapshots = |name: &str| config(json!({"etcd": {"s3": {"cloudCredentialName": name}}}));
        let pool =
            |member: &str, value| config(json!({"machinePools": [{"name": "p", member: value}]}));
        let link = json!({"cloud-provider-config": "secret://ns:s"});
        let selected = config(json!({"machineSelectorConfig": [{"config": link}]}));
        let cluster_login = json!({"cloudCredentialSecretName": "ns:s"});
        let pool_login = pool("cloudCredentialSecretName", json!("s"));
        let template = json!({"kind": "Amazonec2Config", "name": "s"});
        for (spec, how) in [
            (registry("authConfigSecretName"), Use::EveryNode),
            (registry("tlsSecretName"), Use::EveryNode),
            (config(json!({"machineGlobalConfig": link})), Use::EveryNode),
            (selected, Use::SelectedNodes),
            (file(false), Use::SelectedNodes),
            (file(true), Use::LiveFile),
            (snapshots("s"), Use::Snapshots),
            (snapshots("ns:s"), Use::Snapshots),
            (cluster_login, Use::Provisioning(None)),
            (pool_login, Use::Provisioning(Some("p".into()))),
            (
                pool("machineConfigRef", template),
                Use::Template("p".into()),
            ),
        ] {
            let (kind, api_kind) = match how {
                Use::Template(_) => (ReferencedKind::MachineConfig, machine_config::KINDS[0]),
                _ => (ReferencedKind::Secret, SECRET),
            };
            let cluster = Cluster(Object(
                json!({"metadata": {"namespace": "ns"}, "spec": spec}),
            ));
            let of = |namespace, name| {
                let reference = api_kind.named(namespace, name);
                ReferencedObject { kind, reference }.uses_in(&cluster)
            };
            assert_eq!(of("ns", "s"), [how].into(), "{spec}");
            let [only] = ReferencedObject::all_of(&cluster).try_into().unwrap();
            assert_eq!(
                (only.kind, only.reference),
                (kind, api_kind.named("ns", "s"))
            );
            assert!(
                of("other", "s").is_empty() && of("ns", "other").is_empty(),
                "{spec}"
            );
        }
    }
}
