//! Data sources and ephemeral resources: a configuration in, a value out.

use super::{Reply, Service};
use crate::plugin::{codec, proto};
use crate::terraform::Diagnostics;

pub async fn validate_data_source(
    service: &Service,
    request: proto::ConfigRequest,
    diagnostics: &mut Diagnostics,
) -> Reply<proto::Verdict> {
    let (source, block) = service.data_source(&request.type_name)?;
    source.validate(&codec::decode(request.config, &*block)?, diagnostics);
    Ok(proto::Verdict::default())
}

pub async fn read_data_source(
    service: &Service,
    request: proto::ConfigRequest,
    diagnostics: &mut Diagnostics,
) -> Reply<proto::ValueResponse> {
    let (source, block) = service.data_source(&request.type_name)?;
    let config = codec::decode(request.config, &*block)?;
    let value = source.read(&config, diagnostics).await?;
    Ok(proto::ValueResponse {
        value: Some(codec::encode(&value, &*block, diagnostics)),
        ..Default::default()
    })
}

pub async fn open_ephemeral(
    service: &Service,
    request: proto::ConfigRequest,
    diagnostics: &mut Diagnostics,
) -> Reply<proto::OpenResponse> {
    let (ephemeral, block) = service.ephemeral(&request.type_name)?;
    let config = codec::decode(request.config, &*block)?;
    let (result, private) = ephemeral.open(&config).await?;
    let opened = (request.type_name, private.clone());
    service.open_ephemerals.lock().await.push(opened);
    Ok(proto::OpenResponse {
        result: Some(codec::encode(&result, &*block, diagnostics)),
        private,
        ..Default::default()
    })
}

pub async fn close_ephemeral(
    service: &Service,
    request: proto::CloseRequest,
    _: &mut Diagnostics,
) -> Reply<proto::Verdict> {
    let (ephemeral, _) = service.ephemeral(&request.type_name)?;
    ephemeral.close(&request.private).await?;
    let closed = (request.type_name, request.private);
    let mut open = service.open_ephemerals.lock().await;
    open.retain(|opened| *opened != closed);
    Ok(proto::Verdict::default())
}
