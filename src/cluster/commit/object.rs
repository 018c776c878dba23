//! Changing a Secret, a credential or a machine config.

use async_trait::async_trait;

use super::Journal;
use super::handover::Handover;
use super::waiting::Rollout;
use super::write::{Explain, Write};
use crate::cluster::Terms;
use crate::cluster::dependents::Dependency;
use crate::kube::{Error, Object};
use crate::rancher::{Pen, Rancher};
use crate::terraform::Diagnostic;

pub struct EditObject<'a> {
    pub object: &'a Dependency,
    /// What to make of the live object. It runs again after a conflict.
    pub edit: &'a (dyn Fn(&Object) -> Object + Sync),
    /// Whether the plan changes what it holds, as opposed to how it is labelled.
    pub has_new_content: bool,
    pub explain: Explain<'a>,
}

#[async_trait]
impl Write for EditObject<'_> {
    type Cleared = Handover;

    async fn guard(
        &self,
        rancher: &Rancher,
        terms: &Terms,
        journal: &mut dyn Journal,
    ) -> Result<Handover, Diagnostic> {
        if !self.has_new_content {
            return Ok(Handover::default());
        }
        Handover::prepare(rancher, self.object, terms, journal.diagnostics()).await
    }

    async fn send(
        &self,
        pen: &Pen,
        handover: Handover,
        journal: &mut dyn Journal,
    ) -> Result<Vec<Rollout>, Diagnostic> {
        let attempt = |live: &Object| match journal.is_ours(live) {
            true => Ok((self.edit)(live)),
            false => Err(Error::Replaced),
        };
        let written = pen.update(&self.object.reference, "", attempt).await;
        let written = written.and_then(|written| written.verify().map(|()| written));
        let written = written.map_err(|error| (self.explain)(&error))?;
        journal.stored(&written);
        Ok(handover
            .start(pen, self.object, &written, journal.diagnostics())
            .await)
    }
}
