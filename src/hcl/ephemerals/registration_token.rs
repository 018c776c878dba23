//! The ephemeral `rke2_registration_token`: a token's secret, read for one Terraform command.

use std::sync::Arc;

use async_trait::async_trait;

use crate::hcl::cluster_id::{cluster_id_attribute, managed_cluster_of};
use crate::hcl::{Session, token_outputs};
use crate::rancher::registration;
use crate::terraform::Presence::OptionalComputed;
use crate::terraform::{Attribute, Block, Ephemeral, Result, Value};
use crate::wording::failure;

const DESCRIPTION: &str = "Reads a registration token without putting it in a plan file or in \
    state, to feed a write-only argument such as `value_wo` of `aws_ssm_parameter`. It creates and \
    revokes nothing. Take that argument's version from `secret_version` of the \
    `rke2_registration_token` resource.\n\n\
    Needs Terraform 1.10 or OpenTofu 1.11, and write-only arguments need 1.11.";

pub struct EphemeralRegistrationToken(pub Arc<Session>);

#[async_trait]
impl Ephemeral for EphemeralRegistrationToken {
    fn schema(&self) -> Block {
        let name = OptionalComputed.text(
            "name",
            "The token's name. Defaults to the cluster's own, `default-token`.",
        );
        Block::new(DESCRIPTION, [cluster_id_attribute(), name]).with_attributes(outputs())
    }

    async fn open(&self, config: &Value) -> Result<(Value, Vec<u8>)> {
        let rancher = &self.0.briefly()?;
        let found = managed_cluster_of(rancher, config).await;
        let cluster = found.map_err(|missing| missing.at("cluster_id"))?;
        let name = config.get("name").as_str();
        let name = name.unwrap_or(registration::DEFAULT_NAME);
        let id = registration::id(cluster.management_id(), name);
        let read = rancher.existing_registration_token(&id).await;
        let token = read
            .map_err(|error| failure(format!("read registration token {id}"), &error).at("name"))?;

        let (mut result, all) = (config.clone(), token_outputs::standalone_outputs(&token));
        result.set("name", name);
        result.copy_from(&all, outputs().map(|output| output.name));
        Ok((result, Vec::new()))
    }

    async fn close(&self, _: &[u8]) -> Result {
        Ok(())
    }
}

fn outputs() -> impl Iterator<Item = Attribute> {
    token_outputs::standalone_attributes().filter(|output| output.name != "name")
}
