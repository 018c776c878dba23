//! The provider's block `aws`, whose names are those of the AWS provider.

use crate::aws::{AssumeRole, Settings};
use crate::kube::label;
use crate::terraform::Presence::Optional;
use crate::terraform::{Block, Diagnostic, Diagnostics, NestedBlock, Nesting, Path, Value};

const BLOCK: &str = "aws";
const ROLE: &str = "assume_role";

pub fn block() -> NestedBlock {
    let role = Block::new(
        "A role to assume with those credentials.",
        [
            Optional.text(
                "role_arn",
                "The role's ARN. Without it, no role is assumed.",
            ),
            Optional.text("session_name", "Defaults to `terraform-provider-rke2`."),
            Optional.text("external_id", "The external id that the role asks for."),
        ],
    );
    let aws = Block::new(
        "How `rke2_node_group` reaches AWS. Give it what the `aws` provider has, and use one alias \
         of this provider for each account. What is left out comes from the environment.",
        [
            Optional.text(
                "profile",
                "A profile of the shared configuration. It wins over keys in the environment.",
            ),
            Optional.text("region", "The region of groups that name none."),
        ],
    );
    let single = |name, block| NestedBlock {
        name,
        nesting: Nesting::Single,
        block,
    };
    single(BLOCK, aws.with_block(single(ROLE, role)))
}

pub fn validate(config: &Value, diagnostics: &mut Diagnostics) {
    let Settings { region, role, .. } = settings(config);
    let block = Path::from(BLOCK);
    if region.is_some_and(|region| !label::is_dns_label(&region)) {
        let error = Diagnostic::invalid("region", "Give a region's code, such as eu-west-1.");
        diagnostics.push(error.at(block.attribute("region")));
    }
    if role.is_some_and(|role| !role.arn.starts_with("arn:") || !role.arn.contains(":role/")) {
        let advice = "Give a role's ARN, such as arn:aws:iam::123456789012:role/terraform.";
        let path = block.attribute(ROLE).attribute("role_arn");
        diagnostics.push(Diagnostic::invalid("role_arn", advice).at(path));
    }
}

pub fn settings(config: &Value) -> Settings {
    let (block, role) = (config.get(BLOCK), config.get(BLOCK).get(ROLE));
    let text = |block: &Value, name| super::settings::tidy(block.get(name).text());
    Settings {
        profile: text(block, "profile"),
        region: text(block, "region"),
        role: text(role, "role_arn").map(|arn| AssumeRole {
            arn,
            session_name: text(role, "session_name"),
            external_id: text(role, "external_id"),
        }),
    }
}
