//! Reading, changing and deleting the one Kubernetes object that a resource stands for.

use super::{Identity, Tracking, decode_private, encode_private, failure};
use crate::fields::{Field, Owned};
use crate::kube::{Check, Deadline, Error, Object, ObjectRef, Written, until};
use crate::rancher::Rancher;
use crate::terraform::{Change, Diagnostic, Diagnostics, State, Value};

pub struct Tracked<'a> {
    pub rancher: &'a Rancher,
    pub deadline: Deadline,
    /// What the user calls it, such as "machine config".
    pub what: &'static str,
    pub reference: ObjectRef,
    pub tracking: Tracking,
}

impl<'a> Tracked<'a> {
    /// `private` is empty for an object that is not in state yet.
    pub fn new(
        (rancher, deadline): (&'a Rancher, Deadline),
        what: &'static str,
        reference: ObjectRef,
        private: &[u8],
    ) -> Result<Self, Diagnostic> {
        let tracking = decode_private(private)?;
        Ok(Self {
            rancher,
            deadline,
            what,
            reference,
            tracking,
        })
    }

    /// `None` if it is definitely gone, even though another object may have its name.
    pub async fn find(&mut self, diagnostics: &mut Diagnostics) -> Result<Option<Object>, Error> {
        let Some(object) = self.rancher.find(&self.reference, &self.deadline).await? else {
            return Ok(None);
        };
        let (what, reference) = (self.what, &self.reference);
        let history = match self.tracking.identify(&object) {
            Identity::Ours => return Ok(Some(object)),
            Identity::Namesake => "was deleted",
            Identity::Foreign => "was never created",
        };
        diagnostics.push(Diagnostic::warning(
            format!("Another {what} is named {reference}"),
            format!(
                "This resource's {what} {history}. The one that has its name now is left alone; \
                 import it to manage it."
            ),
        ));
        Ok(None)
    }

    /// Finds the object that an import names. `forms` tells the user what an id looks like.
    pub async fn find_to_import(&mut self, forms: &str) -> Result<Object, Diagnostic> {
        let found = self.find(&mut Diagnostics::new()).await;
        found
            .map_err(|error| self.failure("import", &error))?
            .ok_or_else(|| import_miss(self.what, &self.reference.to_string(), forms))
    }

    /// Waits until the object can be read: a standard user gets access to it only after a while.
    pub async fn await_access(&mut self) -> Result<Object, Diagnostic> {
        let look = || async {
            self.rancher
                .client
                .get(&self.reference, &self.deadline)
                .await
                .map(Check::Done)
        };
        let object = until("access to the new object", &self.deadline, look)
            .await
            .map_err(|error| {
                self.failure("read the new", &error).advise(
                "It was created, and is kept in state as tainted. Once Rancher has granted access \
                 to it, `terraform untaint` keeps it.",
            )
            })?;
        self.tracking.identify(&object);
        Ok(object)
    }

    /// Sends the difference that `edit` makes to the live object, if there is any.
    pub async fn update(&mut self, edit: impl Fn(&Object) -> Object) -> Result<Written, Error> {
        let edit = |live: &Object| match self.tracking.clone().identify(live) {
            Identity::Ours => Ok(edit(live)),
            Identity::Namesake | Identity::Foreign => Err(Error::Replaced),
        };
        let written = self
            .rancher
            .client
            .update(&self.reference, &self.tracking.uid, &self.deadline, edit)
            .await?;
        self.tracking.identify(&written.stored);
        Ok(written)
    }

    /// Deletes the object that [`Tracked::find`] found, and waits until it is gone.
    pub async fn delete(&self) -> Result<(), Error> {
        match self
            .rancher
            .client
            .delete(&self.reference, &self.tracking.uid, &self.deadline)
            .await
        {
            Ok(()) | Err(Error::Replaced) => self.await_removal().await,
            // A standard user's access goes with the object, which somebody else may have deleted
            // first.
            Err(Error::Forbidden(_))
                if self.rancher.find(&self.reference, &self.deadline).await == Ok(None) =>
            {
                Ok(())
            }
            Err(error) => Err(error),
        }
    }

    pub async fn await_removal(&self) -> Result<(), Error> {
        let look = || async {
            Ok(
                match self.rancher.find(&self.reference, &self.deadline).await? {
                    Some(object) if object.uid() == self.tracking.uid => Check::Pending(format!(
                        "it is held by the finalizers {:?}",
                        Vec::from_iter(object.finalizers())
                    )),
                    _ => Check::Done(()),
                },
            )
        };
        until(
            &format!("the deletion of {}", self.reference),
            &self.deadline,
            look,
        )
        .await
    }

    /// `verb` completes "Cannot … machine config a/b".
    pub fn failure(&self, verb: &str, error: &Error) -> Diagnostic {
        failure(format!("{verb} {} {}", self.what, self.reference), error)
    }

    pub fn state(&self, value: Value) -> State {
        State {
            value,
            private: encode_private(&self.tracking),
        }
    }

    /// After a write, makes what the change configures the resource's own.
    pub fn take_ownership(&mut self, fields: &[Field], prior: &Value, change: &Change) {
        let config = self.tracking.config_of(fields, prior, change);
        self.tracking.owned = Some(Owned::by(fields, &config));
    }
}

/// The error for an import whose id is malformed or names nothing.
pub fn import_miss(what: &str, id: &str, forms: &str) -> Diagnostic {
    Diagnostic::error(
        format!("Cannot import {what}"),
        format!("The {what} {id:?} was not found."),
    )
    .advise(forms)
}

/// Drops the labels and annotations that tools keep for themselves, from moved or imported state.
pub fn drop_bookkeeping(state: &mut Value) {
    const PREFIXES: [&str; 8] = [
        crate::kube::ANNOTATION_PREFIX,
        crate::rancher::CREATOR_ANNOTATION,
        "ownerBindingsCreated",
        "cattle.io/creator",
        "lifecycle.cattle.io/",
        "management.cattle.io/",
        "objectset.rio.cattle.io/",
        // Holds a copy of the object, so of a Secret's data.
        "kubectl.kubernetes.io/last-applied-configuration",
    ];
    for map in ["labels", "annotations"] {
        if let Some(Value::Map(entries)) = state.get_mut(map) {
            entries.retain(|key, _| !PREFIXES.iter().any(|prefix| key.starts_with(prefix)));
        }
    }
}
