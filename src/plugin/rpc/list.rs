//! List resources, which answer `terraform query`.

use super::lookup::find;
use super::{Reply, Service, report};
use crate::plugin::bug::catch_panic;
use crate::plugin::{codec, proto};
use crate::terraform::Diagnostics;

/// One event for each object found, or a single one with the error.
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
