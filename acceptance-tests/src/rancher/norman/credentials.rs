//! `/v3/cloudcredentials`: secrets whose keys are `{driver}credentialConfig-{field}`.
//!
//! Follows `pkg/api/norman/customization/cred/store.go` and
//! `pkg/controllers/management/cloudcredential`.

use serde_json::{Value, json};

use super::{Norman, flatten, not_found};
use crate::harness::lock;
use crate::rancher::controllers::access;
use crate::rancher::http::{Outcome, Reply};
use crate::rancher::json::{CREATOR, Json, from_base64, to_base64};
use crate::rancher::kind::{CREDENTIAL_NAMESPACE, Key, Kind};

const PASSWORD_FIELDS: [&str; 7] = [
    "accessToken",
    "authEncodedJson",
    "clientSecret",
    "kubeconfigContent",
    "password",
    "secretKey",
    "token",
];
const ANNOTATED_FIELDS: [(&str, &str); 3] = [
    ("name", "field.cattle.io/name"),
    ("description", "field.cattle.io/description"),
    ("creatorId", CREATOR),
];

impl Norman<'_> {
    pub(super) async fn credentials(&self, id: Option<&str>) -> Outcome {
        let Some(id) = id else {
            return match self.call.method.as_str() {
                "GET" => Ok(self.list_credentials()),
                "POST" => self.create_credential().await,
                _ => Err(self.method_not_allowed()),
            };
        };
        let key = Key::parse_in(CREDENTIAL_NAMESPACE, id);
        if self.call.method == "DELETE" {
            self.refuse_if_in_use(id)?;
        }
        let path = Kind::Secret.path(self.state.profile, &key);
        let mut secret = self
            .state
            .kube
            .acting_as(self.user)
            .get(&path)
            .await
            .map_err(Reply::reworded)?;
        match self.call.method.as_str() {
            "GET" => {}
            "PUT" => {
                merge(&mut secret, &self.input());
                secret = Value::clone(
                    &*self
                        .state
                        .replace(Kind::Secret, &secret)
                        .await
                        .map_err(Reply::reworded)?,
                );
            }
            "DELETE" => {
                self.state
                    .delete(Kind::Secret, &key)
                    .await
                    .map_err(Reply::reworded)?;
                return Ok(Reply::empty(204));
            }
            _ => return Err(self.method_not_allowed()),
        }
        Ok(Reply::object(
            200,
            &self
                .credential(&secret)
                .ok_or_else(|| not_found("not found"))?,
        ))
    }

    fn list_credentials(&self) -> Reply {
        let mut secrets = self.state.cache.list(Kind::Secret);
        secrets.retain(|secret| {
            let key = Key::of(secret);
            key.namespace == CREDENTIAL_NAMESPACE
                && lock(&self.state.accounts).may_read(self.user, Kind::Secret, &key)
        });
        self.list(secrets.iter().filter_map(|secret| self.credential(secret)))
    }

    async fn create_credential(&self) -> Outcome {
        let mut secret = json!({"type": "Opaque", "metadata": {"generateName": "cc-", "annotations": {CREATOR: self.user}}});
        merge(&mut secret, &self.input());
        if secret["data"].is_null() {
            return Err(Reply::rancher_error(
                422,
                "MissingRequired",
                "a Config field must be set",
            ));
        }
        let secret = self
            .state
            .create(Kind::Secret, CREDENTIAL_NAMESPACE, secret)
            .await
            .map_err(Reply::reworded)?;
        access::grant_to_creator(self.state, Kind::Secret, &secret).await?;
        Ok(Reply::object(
            201,
            &self.credential(&secret).unwrap_or_default(),
        ))
    }

    fn refuse_if_in_use(&self, id: &str) -> Outcome<()> {
        for cluster in self.state.cache.list(Kind::Cluster) {
            let mut users = cluster["spec"]["rkeConfig"]["machinePools"]
                .items()
                .iter()
                .chain([&cluster["spec"]]);
            if users.any(|user| user["cloudCredentialSecretName"] == id) {
                let message = format!(
                    "Cloud credential is currently referenced by provisioning cluster {}",
                    cluster.name()
                );
                return Err(Reply::rancher_error(422, "InvalidAction", &message));
            }
        }
        Ok(())
    }

    /// The secret as a credential, if it is one.
    fn credential(&self, secret: &Value) -> Option<Value> {
        let mut flat = flatten(secret);
        let mut has_config = false;
        for (key, value) in secret["data"].fields() {
            let Some((config, field)) = key
                .split_once('-')
                .filter(|(config, _)| config.ends_with("Config"))
            else {
                continue;
            };
            if flat[config].is_null() {
                flat[config] = json!({});
            }
            if !PASSWORD_FIELDS.contains(&field) {
                flat[config][field] = from_base64(value.text()).into();
            }
            has_config = true;
        }
        for (field, annotation) in ANNOTATED_FIELDS {
            if let Some(value) = flat["annotations"].take_field(annotation) {
                flat[field] = value;
            }
        }
        flat["uuid"] = secret["metadata"]["uid"].clone();
        has_config.then(|| {
            self.resource(
                "cloudCredential",
                &format!("{CREDENTIAL_NAMESPACE}:{}", secret.name()),
                flat,
            )
        })
    }
}

/// Applies a create or an update. What the request leaves out stays, as do Rancher's own keys.
fn merge(secret: &mut Value, request: &Value) {
    let metadata = &mut secret["metadata"];
    for map in ["labels", "annotations"]
        .into_iter()
        .filter(|map| request[map].is_object())
    {
        let ranchers = metadata[map]
            .fields()
            .filter(|(key, _)| key.contains("cattle.io/"));
        metadata[map] = ranchers
            .chain(request[map].fields())
            .map(|(key, value)| (key, value.clone()))
            .collect();
    }
    metadata["labels"]["cattle.io/creator"] = "norman".into();
    for (field, annotation) in ANNOTATED_FIELDS {
        if annotation != CREATOR && request[field].is_string() {
            metadata["annotations"][annotation] = request[field].clone();
        }
    }
    for (config, fields) in request
        .fields()
        .filter(|(key, _)| key.ends_with("credentialConfig"))
    {
        for (field, value) in fields.fields().filter(|(_, value)| !value.is_null()) {
            let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
            secret["data"][format!("{config}-{field}")] = to_base64(text).into();
        }
    }
}
