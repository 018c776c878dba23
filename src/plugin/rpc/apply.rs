//! Apply. However it ends, Terraform is told what exists.

use std::sync::Arc;

use super::{Reply, Service};
use crate::plugin::bug::{bug, catch_panic};
use crate::plugin::proto;
use crate::terraform::{Approved, Diagnostics, Outcome, Resource, State};

pub async fn apply(
    service: &Arc<Service>,
    request: proto::ApplyRequest,
    diagnostics: &mut Diagnostics,
) -> Reply<proto::ApplyResponse> {
    let managed = service.resource(&request.type_name)?;
    let prior = managed.decode_state(request.prior, request.private)?;
    let change = Approved::new(
        &managed.schema.block,
        managed.decode(request.config)?,
        managed.decode(request.planned)?,
    );

    let shared = service.clone();
    let write = service.detach(async move {
        let resource = shared.resource(&request.type_name)?.resource;
        Reply::Ok(carry_out(resource, prior, change).await)
    });
    let lost = |_| bug("The apply ended without a result.");
    let outcome = write.await.map_err(lost)??;

    diagnostics.extend(outcome.diagnostics);
    let mut state = outcome.state.unwrap_or_default();
    state.value.null_unknowns();
    Ok(proto::ApplyResponse {
        state: managed.encode(&state.value, diagnostics),
        identity: managed.identity(&state.value, diagnostics),
        private: state.private,
        ..Default::default()
    })
}

async fn carry_out(resource: &dyn Resource, prior: Option<State>, change: Approved) -> Outcome {
    let mut outcome = Outcome {
        state: prior.clone(),
        diagnostics: Diagnostics::new(),
    };
    let result = catch_panic(async {
        match (&prior, change.planned.is_null()) {
            (None, false) => resource.create(&change, &mut outcome).await,
            (Some(prior), false) => resource.update(prior, &change, &mut outcome).await,
            (Some(prior), true) => {
                // With an error, no state makes Terraform keep the object whole. A tainted one is
                // deleted without its private state, so sending `prior` back would erase that.
                outcome.state = None;
                resource.delete(prior, &mut outcome.diagnostics).await
            }
            (None, true) => Ok(()),
        }
    })
    .await;
    outcome.diagnostics.extend(result.err());
    outcome
}
