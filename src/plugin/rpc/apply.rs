//! Apply. However it ends, Terraform is told what exists.

use std::sync::Arc;

use super::planned::{Names, PlannedPrivate};
use super::{Reply, Service};
use crate::plugin::bug::{bug, catch_panic};
use crate::plugin::proto;
use crate::terraform::{Approved, Diagnostic, Diagnostics, Outcome, Resource, State, Value};

pub async fn apply(
    service: &Arc<Service>,
    request: proto::ApplyRequest,
    diagnostics: &mut Diagnostics,
) -> Reply<proto::ApplyResponse> {
    let managed = service.resource(&request.type_name)?;
    let private = PlannedPrivate::decode(request.private);
    let mut prior = managed.decode_state(request.prior, Vec::new())?;
    let mut successor = private.successor.as_ref().map(Names::to_value);
    if let Some(prior) = &mut prior {
        let names = Names::with_id(managed.resource, &prior.value);
        managed.notes.take(&names);
        prior.private = private.private_of(&names);
        let created = managed.notes.created(&names);
        successor = successor.or(created.map(|new| Names::of(managed.resource, &new).to_value()));
    }
    let is_create = prior.is_none();
    let change = Approved::new(
        &managed.schema.block,
        managed.decode(request.config)?,
        managed.decode(request.planned)?,
    );

    let shared = service.clone();
    let write = service.detach(async move {
        let resource = shared.resource(&request.type_name)?.resource;
        Reply::Ok(perform(resource, prior, change, successor).await)
    });
    let lost = |_| bug("The apply ended without a result.");
    let outcome = write.await.map_err(lost)??;

    diagnostics.extend(outcome.diagnostics);
    let mut state = outcome.state.unwrap_or_default();
    state.value.null_unknowns();
    if is_create && !diagnostics.iter().any(Diagnostic::is_error) {
        let names = Names::of(managed.resource, &state.value);
        managed.notes.note_created(names, state.value.clone());
    }
    Ok(proto::ApplyResponse {
        state: managed.encode(&state.value, diagnostics),
        identity: managed.identity(&state.value, diagnostics),
        private: state.private,
        ..Default::default()
    })
}

async fn perform(
    resource: &dyn Resource,
    prior: Option<State>,
    change: Approved,
    successor: Option<Value>,
) -> Outcome {
    let mut outcome = Outcome {
        state: prior.clone(),
        diagnostics: Diagnostics::new(),
    };
    let result = catch_panic(async {
        match (&prior, change.planned.is_null()) {
            (None, false) => resource.create(&change, &mut outcome).await,
            (Some(prior), false) => resource.update(prior, &change, &mut outcome).await,
            (Some(prior), true) => {
                // With an error, no state makes Terraform keep the object whole. A tainted one may
                // come without its private state, so sending `prior` back would erase that.
                outcome.state = None;
                let diagnostics = &mut outcome.diagnostics;
                match &successor {
                    Some(new) => resource.delete_replaced(prior, new, diagnostics).await,
                    None => resource.delete(prior, diagnostics).await,
                }
            }
            (None, true) => Ok(()),
        }
    })
    .await;
    outcome.diagnostics.extend(result.err());
    outcome
}
