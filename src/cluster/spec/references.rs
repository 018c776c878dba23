//! The ways in which a cluster's spec can name another object.

use std::collections::BTreeSet;
use std::fmt;

use serde_json::Value as Json;

use crate::cluster::Change;
use crate::cluster::impact::Impact;
use crate::cluster::spec::pointer::{FILES, GLOBAL, SELECTED};
use crate::kube::{ObjectRef, items, text};
use crate::rancher::{Cluster, Pool, credential};

/// An object that clusters may use.
#[derive(Clone, Debug)]
pub struct Dependency {
    pub sort: Sort,
    pub reference: ObjectRef,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    Secret,
    Credential,
    MachineConfig,
}

impl Sort {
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

impl Dependency {
    pub fn uses_in(&self, cluster: &Cluster) -> BTreeSet<Use> {
        match self.sort {
            Sort::MachineConfig => self.templates_in(cluster),
            // A credential is a Secret, and either can be named as the other.
            Sort::Secret | Sort::Credential => &self.logins_in(cluster) | &self.content_in(cluster),
        }
    }

    /// A change of spec that does to nodes what new content in the object does: naming another.
    pub fn as_change_to(&self, cluster: &Cluster) -> Change {
        fn rename(json: &mut Json, name: &str) {
            match json {
                Json::String(text) if text.rsplit(':').next() == Some(name) => {
                    text.push_str("-new")
                }
                Json::Array(items) => items.iter_mut().for_each(|item| rename(item, name)),
                Json::Object(members) => members.values_mut().for_each(|one| rename(one, name)),
                _ => {}
            }
        }
        let (before, mut after) = (cluster.0.clone(), cluster.0.clone());
        for pointer in [
            GLOBAL,
            SELECTED,
            FILES,
            "/spec/rkeConfig/registries",
            "/spec/rkeConfig/etcd",
        ] {
            if let Some(part) = after.0.pointer_mut(pointer) {
                rename(part, &self.reference.name);
            }
        }
        Change { before, after }
    }

    fn templates_in(&self, cluster: &Cluster) -> BTreeSet<Use> {
        let ObjectRef {
            kind,
            namespace,
            name,
            ..
        } = &self.reference;
        let uses_it = |pool: &Pool| {
            cluster.namespace() == namespace && pool.machine_config() == (kind.name, name.as_str())
        };
        let pools = cluster.pools().into_iter().filter(uses_it);
        pools
            .map(|pool| Use::Template(pool.name().to_owned()))
            .collect()
    }

    fn logins_in(&self, cluster: &Cluster) -> BTreeSet<Use> {
        let of_pools = cluster.pools().into_iter().map(|pool| {
            let pool_name = Some(pool.name().to_owned());
            (
                &pool.0["cloudCredentialSecretName"],
                Use::Provisioning(pool_name),
            )
        });
        let of_cluster = [
            ("/spec/cloudCredentialSecretName", Use::Provisioning(None)),
            (
                "/spec/rkeConfig/etcd/s3/cloudCredentialName",
                Use::Snapshots,
            ),
        ];
        let of_cluster = of_cluster.map(|(pointer, how)| (cluster.at(pointer), how));
        let is_it = |id: &Json| {
            let (namespace, name) = text(id)
                .split_once(':')
                .unwrap_or((cluster.namespace(), text(id)));
            namespace == self.reference.namespace && name == self.reference.name
        };
        let all = of_cluster.into_iter().chain(of_pools);
        all.filter_map(|(id, how)| is_it(id).then_some(how))
            .collect()
    }

    fn content_in(&self, cluster: &Cluster) -> BTreeSet<Use> {
        let ObjectRef {
            namespace, name, ..
        } = &self.reference;
        let is_it = |other: &Json| cluster.namespace() == namespace && other == name;
        let link = format!("secret://{namespace}:{name}");
        let links_to_it = |settings: &Json| settings["cloud-provider-config"] == link;

        let registries = cluster.at("/spec/rkeConfig/registries/configs").as_object();
        let is_login = registries.into_iter().flatten().any(|(_, registry)| {
            is_it(&registry["authConfigSecretName"]) || is_it(&registry["tlsSecretName"])
        });
        let is_global = is_login || links_to_it(cluster.at(GLOBAL));
        let selected = items(cluster.at(SELECTED)).iter();
        let selected = selected.filter(|entry| links_to_it(&entry["config"]));
        let files = (items(cluster.at(FILES)).iter())
            .flat_map(|entry| items(&entry["fileSources"]))
            .filter(|source| is_it(&source["secret"]["name"]))
            .flat_map(|source| items(&source["secret"]["items"]))
            .map(|file| match file["dynamic"].as_bool() {
                Some(true) => Use::LiveFile,
                _ => Use::SelectedNodes,
            });
        (is_global.then_some(Use::EveryNode).into_iter())
            .chain(selected.map(|_| Use::SelectedNodes))
            .chain(files)
            .collect()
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

impl fmt::Display for Dependency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = self.sort.noun();
        match self.sort {
            Sort::Credential => write!(f, "{noun} {}", credential::id(&self.reference)),
            Sort::Secret | Sort::MachineConfig => write!(f, "{noun} {}", self.reference),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::kube::{Kind, Object};
    use crate::rancher::secret::SECRET;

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
        for (spec, how) in [
            (registry("authConfigSecretName"), Use::EveryNode),
            (registry("tlsSecretName"), Use::EveryNode),
            (config(json!({"machineGlobalConfig": link})), Use::EveryNode),
            (
                config(json!({"machineSelectorConfig": [{"config": link}]})),
                Use::SelectedNodes,
            ),
            (file(false), Use::SelectedNodes),
            (file(true), Use::LiveFile),
            (snapshots("s"), Use::Snapshots),
            (snapshots("ns:s"), Use::Snapshots),
            (
                json!({"cloudCredentialSecretName": "ns:s"}),
                Use::Provisioning(None),
            ),
            (
                pool("cloudCredentialSecretName", json!("s")),
                Use::Provisioning(Some("p".into())),
            ),
            (
                pool("machineConfigRef", json!({"kind": "AConfig", "name": "s"})),
                Use::Template("p".into()),
            ),
        ] {
            let (sort, kind) = match how {
                Use::Template(_) => (
                    Sort::MachineConfig,
                    Kind {
                        name: "AConfig",
                        ..SECRET
                    },
                ),
                _ => (Sort::Secret, SECRET),
            };
            let cluster = Cluster(Object(
                json!({"metadata": {"namespace": "ns"}, "spec": spec}),
            ));
            let of = |namespace, name| {
                let reference = kind.named(namespace, name);
                Dependency { sort, reference }.uses_in(&cluster)
            };
            assert_eq!(of("ns", "s"), [how].into(), "{spec}");
            assert!(
                of("other", "s").is_empty() && of("ns", "other").is_empty(),
                "{spec}"
            );
        }
    }
}
