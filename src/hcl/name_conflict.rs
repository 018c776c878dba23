//! Refusing the plan of a create whose name is taken. The same plan may destroy that object under
//! another address or another provider, and only a plan that fails stops that.

use std::time::Duration;

use crate::hcl::Session;
use crate::kube::{Lookup, Object, ObjectRef};
use crate::terraform::{Diagnostic, Diagnostics, Result};
use crate::wording::failure;

pub struct Name<'a> {
    pub noun: &'a str,
    /// The type that a `moved` block can come from.
    pub upstream: &'a str,
    pub reference: &'a ObjectRef,
    pub import_id: String,
}

impl Name<'_> {
    /// `is_replaceable` says whether the create can cope with the object that has the name.
    pub async fn require_free(
        &self,
        session: &Session,
        is_replaceable: fn(&Object) -> bool,
        diagnostics: &mut Diagnostics,
    ) -> Result {
        let (Ok(rancher), Ok(applier)) = (session.briefly(), session.applier(Duration::ZERO))
        else {
            diagnostics.push(self.unchecked("The provider's settings are not known yet"));
            return Ok(());
        };
        let check = async {
            match rancher.find_name(self.reference).await {
                Ok(Lookup::Gone) => Ok(()),
                Ok(Lookup::Present(Some(found))) if is_replaceable(&found) => Ok(()),
                Ok(Lookup::Present(_)) => Err(self.refusal()),
                // The right may come in this apply. Without it, this token deletes nothing either.
                Ok(Lookup::Unseen(error)) => {
                    let reason = format!("The request to Rancher failed: {error}");
                    diagnostics.push(self.unchecked(&reason));
                    Ok(())
                }
                Err(error) => Err(failure(self.question(), &error)),
            }
        };
        applier.before_create(self.reference, check).await
    }

    /// Completes "Cannot …".
    pub fn question(&self) -> String {
        format!("tell whether {} {} exists", self.noun, self.reference)
    }

    pub fn refusal(&self) -> Diagnostic {
        let (noun, upstream, reference) = (self.noun, self.upstream, self.reference);
        let import_id = &self.import_id;
        let ours = upstream.replacen("rancher2", "rke2", 1);
        Diagnostic::error(
            format!("The {noun} {reference} already exists"),
            format!(
                "This resource would create it. If it is in state under another address, as after \
                 a change of the resource's type or name, the same apply would delete it. Keep it \
                 with a moved block, whose addresses must be spelled exactly:\n\n  \
                 moved {{\n    from = {upstream}.OLD_NAME # or {ours}.OLD_NAME\n    \
                 to   = {ours}.NAME\n  }}"
            ),
        )
        .advise(format!(
            "If Terraform does not manage it yet, import it with the id {import_id:?}. For a \
             second {noun}, as with create_before_destroy, choose another name. To recreate it, \
             first destroy it in a separate apply."
        ))
        .at("name")
    }

    fn unchecked(&self, reason: &str) -> Diagnostic {
        let summary = format!("Cannot {}", self.question());
        Diagnostic::warning(summary, format!("{}.", reason.trim_end_matches('.')))
            .advise(check_the_plan(self.noun))
    }
}

/// For a name that could not be checked.
pub fn check_the_plan(noun: &str) -> String {
    format!(
        "If this plan also destroys a {noun} that this resource is meant to keep, add a moved block \
         before you apply."
    )
}
