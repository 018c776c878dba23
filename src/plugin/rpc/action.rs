//! Actions, whose progress is streamed to the user.

use std::sync::Arc;

use futures_util::{Stream, stream};
use tokio::sync::mpsc;

use super::{Reply, Service, report};
use crate::plugin::bug::catch_panic;
use crate::plugin::proto::action_event::Kind;
use crate::plugin::{codec, proto};
use crate::terraform::{Action, Diagnostic, Diagnostics, Value};

pub async fn validate(
    service: &Service,
    request: proto::ConfigRequest,
    diagnostics: &mut Diagnostics,
) -> Reply<proto::Report> {
    let action = service.action(&request.type_name)?;
    action.validate(
        &codec::decode(request.config, &action.schema())?,
        diagnostics,
    );
    Ok(proto::Report::default())
}

pub async fn plan(
    service: &Service,
    request: proto::ConfigRequest,
    diagnostics: &mut Diagnostics,
) -> Reply<proto::Report> {
    let (action, config) = validated(service, request)?;
    action.plan(&config, diagnostics).await?;
    Ok(proto::Report::default())
}

/// Terraform validates an action only before its variables are known, unlike a resource.
fn validated(service: &Service, request: proto::ConfigRequest) -> Reply<(&dyn Action, Value)> {
    let action = service.action(&request.type_name)?;
    let config = codec::decode(request.config, &action.schema())?;
    let mut diagnostics = Diagnostics::new();
    action.validate(&config, &mut diagnostics);
    let error = diagnostics.into_iter().find(Diagnostic::is_error);
    error.map_or(Ok((action, config)), Err)
}

/// Starts the action. Its events are any number of progress lines, then one result.
pub fn invoke(
    service: Arc<Service>,
    request: proto::ConfigRequest,
) -> impl Stream<Item = proto::ActionEvent> {
    let (sender, mut events) = mpsc::unbounded_channel();
    // The action goes on even if nobody is listening any more.
    let send = move |kind| drop(sender.send(proto::ActionEvent { kind: Some(kind) }));

    service.clone().detach(async move {
        let progress = |line: &str| {
            let message = line.to_owned();
            send(Kind::Progress(proto::ActionProgress { message }));
        };
        let mut diagnostics = Diagnostics::new();
        let result = catch_panic(async {
            let (action, config) = validated(&service, request)?;
            action.invoke(&config, &progress, &mut diagnostics).await
        })
        .await;
        diagnostics.extend(result.err());
        let diagnostics = report(diagnostics);
        send(Kind::Completed(proto::Report { diagnostics }));
    });
    stream::poll_fn(move |context| events.poll_recv(context))
}
