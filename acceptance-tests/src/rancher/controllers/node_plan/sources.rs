//! The parts of a plan that come from Secrets and ConfigMaps. Errors are the planner's messages.
//!
//! Follows `renderFiles` in Rancher's `pkg/capr/planner/config.go`, with `registry.go`,
//! `defaultplan.go` and `s3args.go`.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::node::Node;
use super::plan::{Config, File};
use super::selector;
use crate::rancher::json::{Json, from_base64, to_base64};
use crate::rancher::kind::{Key, Kind};

/// Names the clusters that may use a Secret or ConfigMap as files. A change wakes their planners.
pub(in crate::rancher::controllers) const AUTHORIZED: &str =
    "rke.cattle.io/object-authorized-for-clusters";

const LOGIN_TYPES: [&str; 3] = [
    "rke.cattle.io/auth-config",
    "kubernetes.io/basic-auth",
    "kubernetes.io/dockerconfigjson",
];

impl Node<'_> {
    fn fetch(&self, kind: Kind, key: &Key) -> Result<Arc<Value>, String> {
        let found = self.pass.state.cache.get(kind, key);
        found.ok_or_else(|| format!("{} {:?} not found", kind.plural(), key.name))
    }

    fn is_authorized(&self, object: &Value, annotation: &str) -> bool {
        let mut clusters = object.annotation(annotation).split(',');
        clusters.any(|name| name == self.pass.key.name)
    }

    pub(super) fn selector_files(&self) -> Result<Vec<File>, String> {
        let mut files = Vec::new();
        for entry in self.spec["machineSelectorFiles"].items() {
            if !selector::matches(&entry["machineLabelSelector"], self.machine)? {
                continue;
            }
            for sources in entry["fileSources"].items() {
                let (secret, map) = (&sources["secret"], &sources["configMap"]);
                match (secret["name"].text(), map["name"].text()) {
                    ("", "") => {}
                    (_, "") => files.extend(self.files_from(Kind::Secret, secret)?),
                    ("", _) => files.extend(self.files_from(Kind::ConfigMap, map)?),
                    (secret, map) => {
                        return Err(format!(
                            "secret {secret} and configmap {map} cannot both be defined"
                        ));
                    }
                }
            }
        }
        Ok(files)
    }

    fn files_from(&self, kind: Kind, source: &Value) -> Result<Vec<File>, String> {
        let (noun, cluster) = (kind.name().to_lowercase(), self.pass.key);
        let key = cluster.sibling(source["name"].text());
        let object = self.fetch(kind, &key).map_err(|cause| {
            format!("error retrieving {noun} {key} while rendering files: {cause}")
        })?;
        if !self.is_authorized(&object, AUTHORIZED) {
            return Err(format!(
                "error rendering files: cluster {cluster} was not authorized to access {noun} {key}"
            ));
        }
        let file = |item: &Value| {
            let stored = object["data"][item["key"].text()].text();
            let bytes = match kind {
                Kind::Secret => BASE64_STANDARD.decode(stored).unwrap_or_default(),
                _ => stored.into(),
            };
            let hash = to_base64(aws_lc_rs::digest::digest(
                &aws_lc_rs::digest::SHA256,
                &bytes,
            ));
            if !["", &hash].contains(&item["hash"].text()) {
                return Err(format!(
                    "{noun} {} does not contain the expected content",
                    key.name
                ));
            }
            Ok(File {
                path: item["path"].text().into(),
                content: to_base64(bytes),
                permissions: first(
                    item["permissions"].text(),
                    source["defaultPermissions"].text(),
                ),
                dynamic: item["dynamic"] == true,
            })
        };
        source["items"].items().iter().map(file).collect()
    }

    /// `reference` is what follows `secret://`.
    pub(super) fn cloud_config(&self, reference: &str) -> Result<String, String> {
        let (namespace, name) = reference
            .split_once(':')
            .ok_or("provided value for cloud-provider-config secret is malformed")?;
        let secret = self.fetch(Kind::Secret, &Key::new(namespace, name))?;
        if !self.is_authorized(&secret, "v2prov-secret-authorized-for-cluster") {
            return Err(format!(
                "the secret 'secret://{reference}' does not belong to cluster"
            ));
        }
        from_base64(secret["data"]["credential"].as_str().ok_or(format!(
            "no config could be found within the secret 'secret://{reference}'"
        ))?)
        .ok_or_else(|| "the cloud-provider-config is not text".into())
    }

    /// The text of `registries.yaml`, and the files that go with it. Even `{}` has a text.
    pub(super) fn registries(&self) -> Result<(String, Vec<File>), String> {
        let registries = &self.spec["registries"];
        if registries.is_null() {
            return Ok(Default::default());
        }
        let (mut configs, mut files) = (json!({}), Vec::new());
        for (host, config) in registries["configs"].fields() {
            let secret = |member: &str, types: &[&str]| match config[member].text() {
                "" => Ok(None),
                name => match self.fetch(Kind::Secret, &self.pass.key.sibling(name))? {
                    secret if types.contains(&secret["type"].text()) => Ok(Some(secret)),
                    _ => Err(format!(
                        "secret [{name}] must be of type [{}]",
                        types.join("] or [")
                    )),
                },
            };
            let client = secret("tlsSecretName", &["kubernetes.io/tls"])?.unwrap_or_default();
            let certificates = [
                ("ca.crt", config["caBundle"].text()),
                ("tls.crt", client["data"]["tls.crt"].text()),
                ("tls.key", client["data"]["tls.key"].text()),
            ];
            for (name, content) in certificates
                .into_iter()
                .filter(|(_, text)| !text.is_empty())
            {
                files.push(File::fixed(
                    format!("tls/registries/{host}/{name}"),
                    content,
                ));
            }
            let login = secret("authConfigSecretName", &LOGIN_TYPES)?.map(|secret| {
                let keys = [
                    "username",
                    "password",
                    "auth",
                    "identityToken",
                    ".dockerconfigjson",
                ];
                keys.map(|key| secret["data"][key].text().to_owned())
            });
            configs[host] =
                json!({"auth": login, "insecure": config["insecureSkipVerify"] == true});
        }
        let text = json!({"mirrors": registries["mirrors"], "configs": configs}).to_string();
        files.push(File::dynamic("/etc/rancher/agent/registries.yaml", &text));
        Ok((text, files))
    }

    /// Sets the S3 arguments, whose gaps the credential fills, and gives the endpoint's CA file.
    pub(super) fn add_s3(&self, config: &mut Config) -> Result<Option<File>, String> {
        let s3 = &self.spec["etcd"]["s3"];
        let switches = [
            "bucket",
            "endpoint",
            "folder",
            "cloudCredentialName",
            "region",
        ];
        if switches.iter().all(|member| s3[member].text().is_empty()) {
            return Ok(None);
        }
        let credential = match s3["cloudCredentialName"].text() {
            "" => Arc::default(),
            name => self
                .fetch(Kind::Secret, &Key::parse_in(&self.pass.key.namespace, name))
                .map_err(|cause| {
                    format!("failed to lookup etcdSnapshotCloudCredentialName: {cause}")
                })?,
        };
        // The driver's name, before the last hyphen, does not count.
        let stored = |name: &str| {
            let mut data = credential["data"].fields();
            let found = data.find(|(key, _)| key.rsplit('-').next() == Some(name));
            found
                .and_then(|(_, value)| from_base64(value.text()))
                .unwrap_or_default()
        };
        let either = |member: &str, default| first(s3[member].text(), &stored(default));
        let mut set = |name: &str, value: Value| config.insert(format!("etcd-s3{name}"), value);
        set("", true.into());
        set("-access-key", stored("accessKey").into());
        set("-secret-key", stored("secretKey").into());
        set("-bucket", either("bucket", "defaultBucket").into());
        set("-region", either("region", "defaultRegion").into());
        set("-folder", either("folder", "defaultFolder").into());
        set("-endpoint", either("endpoint", "defaultEndpoint").into());
        if s3["skipSSLVerify"] == true || stored("defaultSkipSSLVerify") == "true" {
            set("-skip-ssl-verify", true.into());
        }
        if let Some(count) = s3["retention"].as_i64().filter(|count| *count > 0) {
            set("-retention", count.into());
        }
        let authority = either("endpointCA", "defaultEndpointCA");
        let authority = from_base64(&authority).unwrap_or(authority);
        Ok((!authority.is_empty()).then(|| File::fixed("s3-endpoint-ca.crt", authority)))
    }
}

fn first(one: &str, other: &str) -> String {
    if one.is_empty() { other } else { one }.to_owned()
}
