//! `data.rke2_secret_v2`: a Secret that is managed elsewhere. It shares the resource's addresses.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value as Json;

use super::{Secret, resolve, schema};
use crate::hcl::Session;
use crate::hcl::resources::object::ObjectKind;
use crate::rancher::secret;
use crate::terraform::Presence::Computed;
use crate::terraform::{Attribute, Block, DataSource, Diagnostics, Presence, Result, Value};
use crate::wording::failure;

const DESCRIPTION: &str = "Reads a Secret, in Rancher's own cluster or another. Its data goes into \
    state. One that is missing, or that the token's user may not read, is an error.";

/// It holds the data too.
const KUBECTL_COPY: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub struct SecretData(pub Arc<Session>);

#[async_trait]
impl DataSource for SecretData {
    fn schema(&self) -> Block {
        let of_resource = schema::block().attributes.into_iter();
        let shared = of_resource.filter_map(|attribute| {
            let presence = match attribute.name {
                "cluster_id" | "name" | "namespace" => attribute.presence,
                "id" | "resource_version" | "type" => Presence::Computed,
                _ => return None,
            };
            Some(Attribute {
                presence,
                ..attribute
            })
        });
        Block::new(DESCRIPTION, shared).with_attributes([
            Computed
                .text_map("data", "All that the Secret holds, as plain text.")
                .sensitive(),
            Computed.text_map("labels", "All of the Secret's labels."),
            Computed.text_map(
                "annotations",
                "All of the Secret's annotations, except kubectl's copy of the object.",
            ),
            Computed.flag("immutable", "Whether its data is frozen."),
        ])
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        schema::validate_address(config, diagnostics);
    }

    async fn read(&self, config: &Value, _: &mut Diagnostics) -> Result<Value> {
        let rancher = &self.0.briefly()?;
        let reference = resolve(rancher, config).await?;
        let found = rancher.get(&reference).await;
        let found = found
            .map_err(|error| failure(format!("read Secret {reference}"), &error).at("name"))?;

        let mut value = config.clone();
        value.set("id", Secret::id(&reference));
        if config.get("namespace").is_null() {
            value.set("namespace", found.namespace());
        }
        value.set("type", found.text("/type"));
        value.set("immutable", found.at("/immutable") == true);
        value.set("resource_version", found.resource_version());
        let data = secret::data(&found).into_iter();
        let data = data.map(|(key, text)| (key, text.into()));
        value.set("data", Value::object(data));
        for name in ["labels", "annotations"] {
            let mut entries = found.at("/metadata")[name]
                .as_object()
                .cloned()
                .unwrap_or_default();
            entries.remove(KUBECTL_COPY);
            value.set(name, &Json::Object(entries));
        }
        Ok(value)
    }
}
