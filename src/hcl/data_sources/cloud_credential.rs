//! `data.rke2_cloud_credential`: the id of a credential that is managed elsewhere.

use std::sync::Arc;

use async_trait::async_trait;

use crate::hcl::Session;
use crate::kube::text;
use crate::terraform::{Attribute, Block, DataSource, Diagnostic, Diagnostics, Type, Value};
use crate::wording::{failure, listed};

pub struct CloudCredential(pub Arc<Session>);

#[async_trait]
impl DataSource for CloudCredential {
    fn schema(&self) -> Block {
        Block::new(
            "Finds a cloud credential by its name. It reads no secret.",
            [
                Attribute::required(
                    "name",
                    Type::String,
                    "The name that Rancher shows. Exactly one credential must have it.",
                ),
                Attribute::computed(
                    "id",
                    Type::String,
                    "The id, for a cluster's `cloud_credential_secret_name`.",
                ),
                Attribute::computed(
                    "description",
                    Type::String,
                    "The note that Rancher shows beside the name.",
                ),
                Attribute::computed(
                    "labels",
                    Type::map(Type::String),
                    "All of the credential's labels.",
                ),
                Attribute::computed(
                    "annotations",
                    Type::map(Type::String),
                    "All of the credential's annotations.",
                ),
            ],
        )
    }

    async fn read(&self, config: &Value, _: &mut Diagnostics) -> Result<Value, Diagnostic> {
        let rancher = &self.0.briefly()?;
        let name = config.get("name").text();
        let mut credentials = rancher
            .credentials()
            .await
            .map_err(|error| failure("list the cloud credentials", &error))?;
        credentials.retain(|credential| credential["name"] == name);
        let credential = match &credentials[..] {
            [credential] => credential,
            [] => {
                let detail =
                    format!("No cloud credential that the token's user can see is named {name:?}.");
                return Err(Diagnostic::error("Cloud credential not found", detail).at("name"));
            }
            several => {
                let ids = listed(several.iter().map(|credential| text(&credential["id"])));
                let detail = format!(
                    "{ids} have the same name, {name:?}. Use one of these ids directly, or rename \
                     the others."
                );
                return Err(Diagnostic::error("Several cloud credentials match", detail).at("name"));
            }
        };
        let mut value = config.clone();
        for member in ["id", "description"] {
            value.set(member, text(&credential[member]));
        }
        for map in ["labels", "annotations"] {
            let entries = credential[map].as_object().into_iter().flatten();
            value.set(
                map,
                Value::object(entries.map(|(key, value)| (key, text(value).into()))),
            );
        }
        Ok(value)
    }
}
