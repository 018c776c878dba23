//! The calls that lead up to a plan: validate and read.

use super::notes::Loaded;
use super::planned::Names;
use super::{Reply, Service};
use crate::plugin::proto;
use crate::terraform::{Block, Diagnostic, Diagnostics, Nesting, Path, Value};

pub async fn validate(
    service: &Service,
    request: proto::ConfigRequest,
    diagnostics: &mut Diagnostics,
) -> Reply<proto::Report> {
    let managed = service.resource(&request.type_name)?;
    let config = managed.decode(request.config)?;
    let client = request.client_capabilities.unwrap_or_default();
    if !client.write_only_attributes_allowed {
        let block = &managed.schema.block;
        refuse_write_only(block, &config, &Path::default(), diagnostics);
    }
    managed.resource.validate(&config, diagnostics);
    Ok(proto::Report::default())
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
    let names = |value: &Value| Names::with_id(managed.resource, value);
    let current = match managed.decode_state(request.state, request.private)? {
        Some(prior) => {
            managed.notes.take(&names(&prior.value));
            managed.resource.read(&prior, diagnostics).await?
        }
        None => None,
    };
    let current = current.unwrap_or_default();
    let state = managed.encode(&current.value, diagnostics);
    if !current.value.is_null() {
        managed.notes.load(Loaded {
            names: names(&current.value),
            state: state.clone(),
            private: Some(current.private.clone()),
            ..Loaded::default()
        });
    }
    Ok(proto::ReadResponse {
        state,
        identity: managed.identity(&current.value, diagnostics),
        private: current.private,
        ..Default::default()
    })
}
