//! One object as state knows it.

use crate::cluster::dependents::Dependency;
use crate::cluster::rollout;
use crate::hcl::resources::forecast::AWAITING;
use crate::hcl::resources::private::{Identity, Tracking, encode_private};
use crate::kube::{Error, Lookup, Object};
use crate::rancher::Rancher;
use crate::terraform::{Diagnostic, Diagnostics, State, Value};
use crate::wording::failure;

#[derive(Clone)]
pub struct Tracked {
    pub object: Dependency,
    pub tracking: Tracking,
    pub value: Value,
}

impl Tracked {
    /// Gone too if another object has its name, which a warning then says.
    pub async fn find(
        &mut self,
        rancher: &Rancher,
        diagnostics: &mut Diagnostics,
    ) -> Result<Lookup<Object>, Error> {
        let Dependency { sort, reference } = &self.object;
        let found = match rancher.find(reference).await? {
            Lookup::Present(found) => found,
            other => return Ok(other),
        };
        let history = match self.tracking.identify(&found) {
            Identity::Ours => {
                self.tracking.remember(&found);
                return Ok(Lookup::Present(found));
            }
            Identity::Namesake => "was deleted",
            Identity::Foreign => "was never created",
        };
        let noun = sort.noun();
        diagnostics.push(Diagnostic::warning(
            format!("Another {noun} is named {reference}"),
            format!(
                "This resource's {noun} {history}. The one that has its name now is left alone; \
                 import it to manage it."
            ),
        ));
        Ok(Lookup::Gone)
    }

    /// Warns until the rollouts that an apply left unfinished are done.
    pub async fn remind(&mut self, rancher: &Rancher, diagnostics: &mut Diagnostics) {
        if self.tracking.rolling_out
            && let Ok(warnings) = rollout::reminders(rancher, &self.object).await
        {
            self.tracking.rolling_out = !warnings.is_empty();
            diagnostics.extend(warnings);
        }
        self.value.set(AWAITING, self.tracking.rolling_out);
    }

    /// `verb` completes "Cannot … machine config a/b".
    pub fn failure(&self, verb: &str, error: &Error) -> Diagnostic {
        let what = match self.object.reference.name.as_str() {
            "" => format!(
                "{} {}",
                self.object.sort.noun(),
                self.value.get("name").text()
            ),
            _ => self.object.to_string(),
        };
        failure(format!("{verb} {what}"), error)
    }

    pub fn state(&self) -> State {
        State {
            value: self.value.clone(),
            private: encode_private(&self.tracking),
        }
    }
}
