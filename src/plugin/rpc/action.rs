//! Actions, whose progress is streamed to the user.

use std::sync::Arc;

use futures_util::{Stream, stream};
use tokio::sync::mpsc;

use super::{Reply, Service, report};
use crate::plugin::bug::catch_panic;
use crate::plugin::proto::action_event::Kind;
use crate::plugin::{codec, proto};
use crate::terraform::Diagnostics;

pub async fn validate(
    service: &Service,
    request: proto::ConfigRequest,
    diagnostics: &mut Diagnostics,
) -> Reply<proto::Verdict> {
    let (action, block) = service.action(&request.type_name)?;
    action.validate(&codec::decode(request.config, &*block)?, diagnostics);
    Ok(proto::Verdict::default())
}

pub async fn plan(
    service: &Service,
    request: proto::ConfigRequest,
    diagnostics: &mut Diagnostics,
) -> Reply<proto::Verdict> {
    let (action, block) = service.action(&request.type_name)?;
    let config = codec::decode(request.config, &*block)?;
    action.plan(&config, diagnostics).await?;
    Ok(proto::Verdict::default())
}

/// Starts the action. Its events are any number of progress lines, then one verdict.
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
            let (action, block) = service.action(&request.type_name)?;
            let config = codec::decode(request.config, &*block)?;
            action.invoke(&config, &progress, &mut diagnostics).await
        })
        .await;
        diagnostics.extend(result.err());
        let diagnostics = report(diagnostics);
        send(Kind::Completed(proto::Verdict { diagnostics }));
    });
    stream::poll_fn(move |context| events.poll_recv(context))
}
