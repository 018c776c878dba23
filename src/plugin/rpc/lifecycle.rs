//! The calls that lead up to an apply: validate, read and plan.

use super::{Reply, Service};
use crate::plugin::proto;
use crate::terraform::{Block, Diagnostic, Diagnostics, Nesting, Path, Plan, Value};

pub async fn validate(
    service: &Service,
    request: proto::ConfigRequest,
    diagnostics: &mut Diagnostics,
) -> Reply<proto::Verdict> {
    let managed = service.resource(&request.type_name)?;
    let config = managed.decode(request.config)?;
    let client = request.client_capabilities.unwrap_or_default();
    if !client.write_only_attributes_allowed {
        let block = &managed.schema.block;
        refuse_write_only(block, &config, &Path::default(), diagnostics);
    }
    managed.resource.validate(&config, diagnostics);
    Ok(proto::Verdict::default())
}

/// A client that does not know write-only arguments would save them in its plan files.
fn refuse_write_only(block: &Block, config: &Value, path: &Path, diagnostics: &mut Diagnostics) {
    for attribute in block.attributes.iter().filter(|a| a.write_only) {
        // An unknown may yet turn out null, and is validated again once it is known.
        if !matches!(config.get(attribute.name), Value::Null | Value::Unknown) {
            let detail = format!(
                "{} needs Terraform or OpenTofu 1.11 or later. Upgrade, or leave it out.",
                attribute.name
            );
            let error = Diagnostic::error("Write-only arguments are not supported", detail);
            diagnostics.push(error.at(path.attribute(attribute.name)));
        }
    }
    for nested in &block.blocks {
        let (config, path) = (config.get(nested.name), path.attribute(nested.name));
        match nested.nesting {
            Nesting::Single => refuse_write_only(&nested.block, config, &path, diagnostics),
            Nesting::List { .. } => {
                for (index, item) in config.items().iter().enumerate() {
                    refuse_write_only(&nested.block, item, &path.index(index), diagnostics);
                }
            }
        }
    }
}

pub async fn read(
    service: &Service,
    request: proto::ReadRequest,
    diagnostics: &mut Diagnostics,
) -> Reply<proto::ReadResponse> {
    let managed = service.resource(&request.type_name)?;
    let current = match managed.decode_state(request.state, request.private)? {
        Some(prior) => managed.resource.read(&prior, diagnostics).await?,
        None => None,
    };
    let current = current.unwrap_or_default();
    Ok(proto::ReadResponse {
        state: managed.encode(&current.value, diagnostics),
        identity: managed.identity(&current.value, diagnostics),
        private: current.private,
        ..Default::default()
    })
}

pub async fn plan(
    service: &Service,
    request: proto::PlanRequest,
    diagnostics: &mut Diagnostics,
) -> Reply<proto::PlanResponse> {
    let managed = service.resource(&request.type_name)?;
    let resource = managed.resource;
    let prior = managed.decode_state(request.prior, request.private.clone())?;
    let config = managed.decode(request.config)?;

    let mut plan = Plan::default();
    if !config.is_null() {
        plan = resource.plan(prior.as_ref(), &config, diagnostics).await?;
    } else if let Some(prior) = &prior {
        resource.plan_destroy(prior, diagnostics).await?;
    }
    if prior.is_none() {
        plan.replace.clear();
    }
    Ok(proto::PlanResponse {
        planned: managed.encode(&plan.value, diagnostics),
        identity: managed.identity(&plan.value, diagnostics),
        requires_replace: plan.replace.into_iter().map(Into::into).collect(),
        // Echoed even with no prior: a replacement is planned as a create, and its delete gets
        // this.
        private: request.private,
        ..Default::default()
    })
}
