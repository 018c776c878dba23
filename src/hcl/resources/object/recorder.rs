//! The journal of a create or an update.

use std::marker::PhantomData;

use async_trait::async_trait;

use super::tracked::Tracked;
use super::{Backing, Verb};
use crate::cluster::commit::Journal;
use crate::hcl::resources::forecast;
use crate::hcl::resources::private::Identity;
use crate::kube::{Check, Error, Marker, Object, Written};
use crate::rancher::Rancher;
use crate::terraform::{Diagnostic, Diagnostics, Outcome};

pub struct Writing<'a, B> {
    /// What state becomes once Rancher has the write.
    pub next: Tracked,
    pub verb: Verb,
    pub outcome: &'a mut Outcome,
    pub backing: PhantomData<B>,
}

impl<B: Backing> Writing<'_, B> {
    pub fn save(&mut self) {
        let Tracked { object, value, .. } = &mut self.next;
        if value.get("id").is_unknown() && !object.reference.name.is_empty() {
            value.set("id", B::id(&object.reference));
        }
        self.outcome.state = Some(self.next.state());
    }

    fn take_in(&mut self, stored: &Object) {
        let Tracked {
            object,
            tracking,
            value,
        } = &mut self.next;
        stored.name().clone_into(&mut object.reference.name);
        stored
            .namespace()
            .clone_into(&mut object.reference.namespace);
        tracking.remember(stored);
        if let Some(version) = value.get_mut("resource_version") {
            *version = stored.resource_version().into();
        }
        self.save();
    }
}

#[async_trait]
impl<B: Backing> Journal for Writing<'_, B> {
    fn diagnostics(&mut self) -> &mut Diagnostics {
        &mut self.outcome.diagnostics
    }

    fn is_ours(&self, object: &Object) -> bool {
        self.next.tracking.identify(object) == Identity::Ours
    }

    fn unconfirmed(&mut self, marker: Marker) {
        self.next.tracking.unconfirmed = Some(marker);
        self.save();
    }

    fn stored(&mut self, written: &Written) {
        self.take_in(&written.stored);
    }

    /// A standard user gets access to a new object only after a while. Until then, Rancher's
    /// webhook would refuse a cluster that names it.
    async fn settle(&mut self, rancher: &Rancher) -> Result<(), Diagnostic> {
        let reference = &self.next.object.reference;
        if self.verb != Verb::Create {
            return Ok(());
        }
        if let Some(warning) = B::unreadable(reference) {
            let is_refused = matches!(rancher.get(reference).await, Err(Error::Forbidden(_)));
            self.diagnostics().extend(is_refused.then_some(warning));
            return Ok(());
        }
        let look = || async { rancher.get(reference).await.map(Check::Done) };
        let object = rancher
            .until("access to the new object", look)
            .await
            .map_err(|error| {
                self.next.failure("read the new", &error).advise(
                "It was created, and is kept in state as tainted. Once Rancher has granted access \
                 to it, `terraform untaint` keeps it.",
            )
            })?;
        self.take_in(&object);
        Ok(())
    }

    fn rolling_out(&mut self, is_under_way: bool) {
        forecast::note(&mut self.next.value, &mut self.next.tracking, is_under_way);
        self.save();
    }
}
