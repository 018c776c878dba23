//! Data sources, ephemeral resources, lists and functions: a configuration in, values out.

use super::service::find;
use super::{Reply, Service, report};
use crate::plugin::bug::catch_panic;
use crate::plugin::{codec, proto};
use crate::terraform::Diagnostics;

pub async fn validate_data_source(
    service: &Service,
    request: proto::ConfigRequest,
    diagnostics: &mut Diagnostics,
) -> Reply<proto::Report> {
    let (source, block) = service.data_source(&request.type_name)?;
    source.validate(&codec::decode(request.config, block)?, diagnostics);
    Ok(proto::Report::default())
}

pub async fn read_data_source(
    service: &Service,
    request: proto::ConfigRequest,
    diagnostics: &mut Diagnostics,
) -> Reply<proto::ValueResponse> {
    let (source, block) = service.data_source(&request.type_name)?;
    let config = codec::decode(request.config, block)?;
    let value = source.read(&config, diagnostics).await?;
    Ok(proto::ValueResponse {
        value: Some(codec::encode(&value, block, diagnostics)),
        ..Default::default()
    })
}

pub async fn open_ephemeral(
    service: &Service,
    request: proto::ConfigRequest,
    diagnostics: &mut Diagnostics,
) -> Reply<proto::OpenResponse> {
    let ephemeral = service.ephemeral(&request.type_name)?;
    let block = &ephemeral.schema();
    let config = codec::decode(request.config, block)?;
    let (result, private) = ephemeral.open(&config).await?;
    let opened = (request.type_name, private.clone());
    service.open_ephemerals.lock().await.push(opened);
    Ok(proto::OpenResponse {
        result: Some(codec::encode(&result, block, diagnostics)),
        private,
        ..Default::default()
    })
}

pub async fn close_ephemeral(
    service: &Service,
    request: proto::CloseRequest,
    _: &mut Diagnostics,
) -> Reply<proto::Report> {
    let ephemeral = service.ephemeral(&request.type_name)?;
    ephemeral.close(&request.private).await?;
    let closed = (request.type_name, request.private);
    let mut open = service.open_ephemerals.lock().await;
    open.retain(|opened| *opened != closed);
    Ok(proto::Report::default())
}

/// Answers `terraform query`. One event for each object found, or a single one with the error.
pub async fn list(service: &Service, request: proto::ListRequest) -> Vec<proto::ListEvent> {
    let found = catch_panic(search(service, request)).await;
    found.unwrap_or_else(|error| {
        vec![proto::ListEvent {
            diagnostics: vec![error.into()],
            ..Default::default()
        }]
    })
}

async fn search(service: &Service, request: proto::ListRequest) -> Reply<Vec<proto::ListEvent>> {
    let listers = &service.provider.catalog().listers;
    let lister = find(listers, "list resource", &request.type_name)?;
    let managed = service.resource(&request.type_name)?;
    let config = codec::decode(request.config, &lister.schema())?;

    let mut found = lister.list(&config).await?;
    if let Ok(limit @ 1..) = usize::try_from(request.limit) {
        found.truncate(limit);
    }
    let events = found.into_iter().map(|listed| {
        let mut diagnostics = Diagnostics::new();
        let object = request.include_resource_object.then_some(&listed.value);
        proto::ListEvent {
            identity: managed.identity(&listed.value, &mut diagnostics),
            resource_object: object.and_then(|object| managed.encode(object, &mut diagnostics)),
            display_name: listed.display_name,
            diagnostics: report(diagnostics),
        }
    });
    Ok(events.collect())
}

/// A function has one error in place of diagnostics.
pub async fn call(service: &Service, request: proto::CallRequest) -> proto::CallResponse {
    let evaluated = catch_panic(async { evaluate(service, request) }).await;
    evaluated.unwrap_or_else(|error| failure(format!("{}: {}", error.summary, error.detail), None))
}

fn evaluate(service: &Service, request: proto::CallRequest) -> Reply<proto::CallResponse> {
    let functions = &service.provider.catalog().functions;
    let function = find(functions, "function", &request.name)?;
    let mut sent = request.arguments.into_iter();
    let mut arguments = Vec::new();
    for parameter in function.parameters() {
        arguments.push(codec::decode(sent.next(), &parameter.ty)?);
    }

    let value = match function.call(&arguments) {
        Ok(value) => value,
        Err(error) => return Ok(failure(error.message, Some(error.argument as i64))),
    };
    let mut mistyped = Diagnostics::new();
    let result = codec::encode(&value, &function.returns(), &mut mistyped);
    match mistyped.pop() {
        Some(error) => Err(error),
        None => Ok(proto::CallResponse {
            result: Some(result),
            error: None,
        }),
    }
}

fn failure(text: String, argument: Option<i64>) -> proto::CallResponse {
    proto::CallResponse {
        result: None,
        error: Some(proto::FunctionError { text, argument }),
    }
}
