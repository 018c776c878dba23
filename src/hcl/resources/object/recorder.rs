//! Records an object's create or update in Terraform state.

use std::marker::PhantomData;

use async_trait::async_trait;

use super::tracked::Tracked;
use super::{ObjectKind, UID, Verb};
use crate::cluster::apply::StateRecorder;
use crate::hcl::change_outputs;
use crate::hcl::private::ObjectMatch;
use crate::kube::{CreateId, Error, Object, WaitStatus, Written};
use crate::rancher::Rancher;
use crate::terraform::{Diagnostics, Outcome, Result};

pub struct Recorder<'a, B> {
    /// What state becomes once Rancher has the write.
    pub next: Tracked,
    pub verb: Verb,
    pub outcome: &'a mut Outcome,
    pub kind: PhantomData<B>,
}

impl<B: ObjectKind> Recorder<'_, B> {
    pub fn save(&mut self) {
        let Tracked { object, value, .. } = &mut self.next;
        if value.get("id").is_unknown() && !object.reference.name.is_empty() {
            value.set("id", B::id(&object.reference));
        }
        self.outcome.state = Some(self.next.state());
    }

    fn note_stored(&mut self, stored: &Object) {
        let (reference, value) = (&mut self.next.object.reference, &mut self.next.value);
        reference.name = stored.name().to_owned();
        reference.namespace = stored.namespace().to_owned();
        self.next.tracking.remember(stored);
        if self.verb == Verb::Create {
            value.set(UID, stored.uid());
        }
        if let Some(version) = value.get_mut("resource_version") {
            *version = stored.resource_version().into();
        }
        self.save();
    }
}

#[async_trait]
impl<B: ObjectKind> StateRecorder for Recorder<'_, B> {
    fn diagnostics(&mut self) -> &mut Diagnostics {
        &mut self.outcome.diagnostics
    }

    fn is_ours(&self, object: &Object) -> bool {
        self.next.tracking.identify(object) == ObjectMatch::Ours
    }

    fn unconfirmed(&mut self, marker: CreateId) {
        self.next.tracking.unconfirmed = Some(marker);
        self.save();
    }

    fn stored(&mut self, written: &Written) {
        self.note_stored(&written.stored);
    }

    /// A standard user gets access to a new object only after a while. Until then, Rancher's
    /// webhook would refuse a cluster that names it.
    async fn settle(&mut self, rancher: &Rancher) -> Result {
        let reference = &self.next.object.reference;
        if self.verb != Verb::Create {
            return Ok(());
        }
        if let Some(warning) = B::unreadable(reference) {
            let is_refused = matches!(rancher.get(reference).await, Err(Error::Forbidden(_)));
            self.diagnostics().extend(is_refused.then_some(warning));
            return Ok(());
        }
        let look = || async { rancher.get(reference).await.map(WaitStatus::Done) };
        let object = rancher.until("access to the new object", look).await;
        let object = object.map_err(|error| {
            self.next.failure("read the new", &error).advise(
                "It was created, and is kept in state as tainted. Once Rancher has granted access \
                 to it, `terraform untaint` keeps it.",
            )
        })?;
        self.note_stored(&object);
        Ok(())
    }

    fn rolling_out(&mut self, is_under_way: bool) {
        change_outputs::note(&mut self.next.value, &mut self.next.tracking, is_under_way);
        self.save();
    }
}
