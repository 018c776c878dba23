//! Kubernetes Secrets, whose values are stored as base64.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value as Json;

use super::Cluster;
use crate::kube::{Kind, Object, ObjectRef, text};

pub const SECRET: Kind = Kind {
    group: "",
    version: "v1",
    plural: "secrets",
    name: "Secret",
};

/// A Secret's values as text.
pub type Data = BTreeMap<String, String>;

/// Bytes that are not UTF-8 read as replacement characters, as Terraform has only text.
pub fn data(secret: &Object) -> Data {
    let entries = secret.at("/data").as_object().into_iter().flatten();
    entries
        .map(|(key, encoded)| (key.clone(), decode(encoded)))
        .collect()
}

/// Makes `wanted` all that the Secret holds. A value that already reads the same keeps its bytes.
pub fn set_data(secret: &mut Object, wanted: &Data) {
    if data(secret) == *wanted {
        return;
    }
    let stored = |(key, value): (&String, &String)| match &secret.at("/data")[key] {
        current if current.is_string() && decode(current) == *value => {
            (key.clone(), current.clone())
        }
        _ => (key.clone(), BASE64_STANDARD.encode(value).into()),
    };
    secret.0["data"] = Json::Object(wanted.iter().map(stored).collect());
}

fn decode(encoded: &Json) -> String {
    let bytes = BASE64_STANDARD.decode(text(encoded)).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The nodes to which a cluster's spec hands a Secret's content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Recipients {
    All,
    Etcd,
    Selected,
    /// As a file marked `dynamic`, which alone restarts nothing.
    SelectedLive,
}

impl Cluster {
    /// Empty if the Secret reaches no node. A credential for machines does not.
    pub fn recipients_of(&self, secret: &ObjectRef) -> BTreeSet<Recipients> {
        let config = self.at("/spec/rkeConfig");
        let is_it = |name: &Json| self.namespace() == secret.namespace && *name == secret.name;
        let link = format!("secret://{}:{}", secret.namespace, secret.name);
        let links_to_it = |settings: &Json| settings["cloud-provider-config"] == link;

        let mut registries = config["registries"]["configs"]
            .as_object()
            .into_iter()
            .flatten();
        let is_login = registries.any(|(_, registry)| {
            is_it(&registry["authConfigSecretName"]) || is_it(&registry["tlsSecretName"])
        });
        let mut selectors = items(&config["machineSelectorConfig"]);
        let settings = [
            (
                is_login || links_to_it(&config["machineGlobalConfig"]),
                Recipients::All,
            ),
            (self.stores_snapshots_with(secret), Recipients::Etcd),
            (
                selectors.any(|entry| links_to_it(&entry["config"])),
                Recipients::Selected,
            ),
        ];
        let files = items(&config["machineSelectorFiles"])
            .flat_map(|entry| items(&entry["fileSources"]))
            .filter(|source| is_it(&source["secret"]["name"]))
            .flat_map(|source| items(&source["secret"]["items"]))
            .map(|file| match file["dynamic"].as_bool() {
                Some(true) => Recipients::SelectedLive,
                _ => Recipients::Selected,
            });
        let settings = settings
            .into_iter()
            .filter_map(|(holds, nodes)| holds.then_some(nodes));
        settings.chain(files).collect()
    }
}

fn items(list: &Json) -> impl Iterator<Item = &Json> {
    list.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::kube::strategies::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn reads_back_exactly_what_was_set(
            before in prop::collection::btree_map("[a-c]", ".*", 0..3),
            after in prop::collection::btree_map("[a-c]", ".*", 0..3),
        ) {
            let mut secret = Object(json!({}));
            set_data(&mut secret, &before);
            set_data(&mut secret, &after);
            prop_assert_eq!(data(&secret), after);
        }
    }

    #[test]
    fn binary_content_survives_a_change_beside_it() {
        let mut secret = Object(json!({"data": {"keystore": "/v4A"}}));
        let mut wanted = data(&secret);
        wanted.insert("note".into(), "x".into());
        set_data(&mut secret, &wanted);
        assert_eq!(
            *secret.at("/data"),
            json!({"keystore": "/v4A", "note": "eA=="})
        );
    }

    #[test]
    fn finds_each_way_in_which_a_cluster_uses_a_secret() {
        let registry = |member: &str| json!({"registries": {"configs": {"r.test": {member: "s"}}}});
        let file = |dynamic: bool| {
            let source =
                json!({"secret": {"name": "s", "items": [{"key": "a", "dynamic": dynamic}]}});
            json!({"machineSelectorFiles": [{"fileSources": [source]}]})
        };
        let snapshots = |name: &str| json!({"etcd": {"s3": {"cloudCredentialName": name}}});
        let link = json!({"cloud-provider-config": "secret://ns:s"});
        for (config, nodes) in [
            (registry("authConfigSecretName"), Recipients::All),
            (registry("tlsSecretName"), Recipients::All),
            (json!({"machineGlobalConfig": link}), Recipients::All),
            (
                json!({"machineSelectorConfig": [{"config": link}]}),
                Recipients::Selected,
            ),
            (file(false), Recipients::Selected),
            (file(true), Recipients::SelectedLive),
            (snapshots("s"), Recipients::Etcd),
            (snapshots("ns:s"), Recipients::Etcd),
        ] {
            let cluster = Cluster(Object(
                json!({"metadata": {"namespace": "ns"}, "spec": {"rkeConfig": config}}),
            ));
            let of = |namespace, name| cluster.recipients_of(&SECRET.named(namespace, name));
            assert_eq!(of("ns", "s"), [nodes].into(), "{config}");
            assert!(
                of("other", "s").is_empty() && of("ns", "other").is_empty(),
                "{config}"
            );
        }
    }
}
