//! Steps that are the same for every resource that is one Kubernetes object.

use serde_json::Value as Json;

use super::{Tracking, failure};
use crate::kube::{CreateError, Deadline, Error, ObjectRef, Written};
use crate::rancher::Rancher;
use crate::terraform::Diagnostic;

/// Creates an object, and calls `save` as soon as it exists or may exist, so that state has it.
/// `what` names it for the user, and `import_id` is offered when its name is taken.
pub async fn create_object(
    rancher: &Rancher,
    reference: &ObjectRef,
    object: Json,
    names: (&str, &str),
    deadline: &Deadline,
    save: impl FnOnce(Tracking),
) -> Result<Written, Diagnostic> {
    let created = rancher.client.create(reference, object, deadline).await;
    conclude_create(created, reference, names, save)
}

/// The second half of [`create_object`], for a resource that sends the request itself.
pub fn conclude_create(
    created: Result<Written, CreateError>,
    reference: &ObjectRef,
    (what, import_id): (&str, &str),
    save: impl FnOnce(Tracking),
) -> Result<Written, Diagnostic> {
    let failed = match created {
        Ok(written) => {
            save(Tracking {
                uid: written.stored.uid().to_owned(),
                ..Tracking::default()
            });
            return Ok(written);
        }
        Err(failed) => failed,
    };
    let diagnostic = failure(format!("create {what} {reference}"), &failed.error);
    Err(match (failed.unconfirmed, failed.error) {
        (Some(marker), _) => {
            save(Tracking {
                unconfirmed: Some(marker),
                ..Tracking::default()
            });
            diagnostic.advise(format!(
                "The {what} may have been created, so it is kept in state as tainted, and the \
                 next plan finds out. If it exists, `terraform untaint` keeps it."
            ))
        }
        (None, Error::AlreadyExists(_)) => diagnostic.advise(format!(
            "The existing {what} was not touched. Choose another name, or import it with the id \
             {import_id:?}."
        )),
        (None, _) => diagnostic,
    })
}

/// Tells the user of values that the plan may show as removed, or not at all, but that stay.
pub fn left_alone_warning(what: &str, paths: &[String]) -> Option<Diagnostic> {
    (!paths.is_empty()).then(|| {
        Diagnostic::warning(
            format!("{what} has values that the configuration does not set"),
            format!(
                "These are left alone in Rancher, even where the plan shows them going, because \
                 this resource is not known to have set them: {}.",
                paths.join(", ")
            ),
        )
        .advise(
            "To manage one, add it to the configuration. After the next apply that changes the \
             resource, taking it out removes it.",
        )
    })
}

/// For a refresh that cannot run, and so keeps state as it is.
pub fn unconfigured_warning(what: &str) -> Diagnostic {
    Diagnostic::warning(
        format!("{what} was not refreshed"),
        "The provider's settings are not known until apply, so this plan is based on the saved \
         state.",
    )
}
