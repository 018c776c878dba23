//! The ways in which an existing object comes under this release: upgrade, import and move.

use serde_json::Value as Json;

use super::notes::Loaded;
use super::planned::Names;
use super::service::IDENTITY_VERSION;
use super::{Reply, Service};
use crate::plugin::{codec, proto};
use crate::terraform::{Block, Diagnostic, Diagnostics, Import, Nesting, Presence, Stored, Value};

pub async fn upgrade_state(
    service: &Service,
    request: proto::UpgradeRequest,
    diagnostics: &mut Diagnostics,
) -> Reply<proto::ValueResponse> {
    let managed = service.resource(&request.type_name)?;
    let state = upgrade(request, &managed.schema.block, managed.schema.version)?;
    let value = managed.encode(&state, diagnostics);
    managed.notes.load(Loaded {
        names: Names::with_id(managed.resource, &state),
        state: value.clone(),
        ..Loaded::default()
    });
    Ok(proto::ValueResponse {
        value,
        ..Default::default()
    })
}

pub async fn upgrade_identity(
    service: &Service,
    request: proto::UpgradeRequest,
    diagnostics: &mut Diagnostics,
) -> Reply<proto::IdentityResponse> {
    let block = service.resource(&request.type_name)?.identity_block();
    let identity = upgrade(request, &block, IDENTITY_VERSION)?;
    let value = Some(codec::encode(&identity, &block, diagnostics));
    Ok(proto::IdentityResponse {
        identity: Some(proto::Identity { value }),
        ..Default::default()
    })
}

fn upgrade(request: proto::UpgradeRequest, block: &Block, supported: i64) -> Reply<Value> {
    if request.version > supported {
        return Err(Diagnostic::error(
            "The state was written by a newer provider",
            format!(
                "This {} is stored in version {} of its schema, and this release reads up to \
                 version {supported}. Upgrade the provider.",
                request.type_name, request.version
            ),
        ));
    }
    Ok(block.conform(&parse(request.stored)?))
}

fn parse(stored: Option<proto::RawState>) -> Reply<Json> {
    let json = serde_json::from_slice(&stored.unwrap_or_default().json);
    json.ok().filter(Json::is_object).ok_or_else(|| {
        Diagnostic::error(
            "Cannot read the stored state",
            "The resource's attributes are not a JSON object. Restore the state from a backup, or \
             remove the resource from the state and import it again.",
        )
    })
}

pub async fn import(
    service: &Service,
    request: proto::ImportRequest,
    diagnostics: &mut Diagnostics,
) -> Reply<proto::ImportResponse> {
    let managed = service.resource(&request.type_name)?;
    let identity = request.identity.and_then(|identity| identity.value);
    let target = match codec::decode(identity, &managed.identity_block())? {
        Value::Null => Import::Id(request.id),
        identity => Import::Identity(identity),
    };
    let state = managed.resource.import(&target).await?;
    Ok(proto::ImportResponse {
        imported: vec![proto::Imported {
            type_name: request.type_name,
            state: managed.encode(&state.value, diagnostics),
            identity: managed.identity(&state.value, diagnostics),
            private: state.private,
        }],
        ..Default::default()
    })
}

pub async fn move_state(
    service: &Service,
    request: proto::MoveRequest,
    diagnostics: &mut Diagnostics,
) -> Reply<proto::MoveResponse> {
    let managed = service.resource(&request.target_type_name)?;
    let state = managed.resource.move_from(&Stored {
        type_name: request.source_type_name,
        version: request.source_version,
        json: parse(request.source)?,
    })?;
    Ok(proto::MoveResponse {
        state: managed.encode(&state.value, diagnostics),
        identity: managed.identity(&state.value, diagnostics),
        private: state.private,
        ..Default::default()
    })
}

pub async fn generate_config(
    service: &Service,
    request: proto::GenerateConfigRequest,
    diagnostics: &mut Diagnostics,
) -> Reply<proto::ValueResponse> {
    let managed = service.resource(&request.type_name)?;
    let state = managed.decode(request.state)?;
    let mut config = managed.resource.generate_config(&state).unwrap_or(state);
    clear_outputs(&managed.schema.block, &mut config);
    Ok(proto::ValueResponse {
        value: managed.encode(&config, diagnostics),
        ..Default::default()
    })
}

/// Nulls the attributes that no configuration may set.
fn clear_outputs(block: &Block, object: &mut Value) {
    let attributes = block.attributes.iter();
    for output in attributes.filter(|a| a.presence == Presence::Computed) {
        if let Some(value) = object.get_mut(output.name) {
            *value = Value::Null;
        }
    }
    for nested in &block.blocks {
        let items = match (nested.nesting, object.get_mut(nested.name)) {
            (Nesting::Single, Some(item)) => std::slice::from_mut(item),
            (Nesting::List { .. }, Some(list)) => list.items_mut(),
            (_, None) => continue,
        };
        for item in items {
            clear_outputs(&nested.block, item);
        }
    }
}
