//! `data.rke2_cloud_credential`: the id of a credential that is managed elsewhere.

use std::sync::Arc;

use async_trait::async_trait;

use crate::hcl::{OrCannot, Session};
use crate::kube::text;
use crate::terraform::Presence::{Computed, Required};
use crate::terraform::{Block, DataSource, Diagnostic, Diagnostics, Result, Value};
use crate::wording::listed;

pub struct CredentialData(pub Arc<Session>);

#[async_trait]
impl DataSource for CredentialData {
    fn schema(&self) -> Block {
        Block::new(
            "Finds a cloud credential by its name. It reads no secret.",
            [
                Required.text(
                    "name",
                    "The name that Rancher shows. Exactly one credential must have it.",
                ),
                Computed.text(
                    "id",
                    "The id, for a cluster's `cloud_credential_secret_name`.",
                ),
                Computed.text(
                    "description",
                    "The note that Rancher shows beside the name.",
                ),
                Computed.text_map("labels", "All of the credential's labels."),
                Computed.text_map("annotations", "All of the credential's annotations."),
            ],
        )
    }

    async fn read(&self, config: &Value, _: &mut Diagnostics) -> Result<Value> {
        let rancher = &self.0.briefly()?;
        let name = config.get("name").text();
        let mut credentials = rancher
            .credentials()
            .await
            .or_cannot("list the cloud credentials")?;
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
            value.set(map, Value::text_map(&credential[map]));
        }
        Ok(value)
    }
}
