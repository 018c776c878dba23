//! Knowing which Rancher a resource's state is of. Another one says "not found" of everything, and
//! that must not empty state.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Map, Value as Json};

use crate::hcl::private::{decode_private, encode_private};
use crate::hcl::{OrCannot, Session};
use crate::terraform::{
    Approved, Diagnostic, Diagnostics, Import, Outcome, Plan, Resource, Result, Schema, State,
    Stored, Value,
};

/// The member of private state that holds Rancher's installation id. That stays the same when
/// Rancher moves to another address, or is restored from a backup.
const MEMBER: &str = "rancher";
const OVERRIDE: &str = "RKE2_ALLOW_OTHER_RANCHER";

pub struct WithInstallCheck(pub Arc<Session>, pub Box<dyn Resource>);

#[async_trait]
impl Resource for WithInstallCheck {
    fn schema(&self) -> Schema {
        self.1.schema()
    }

    fn identity(&self) -> &'static [&'static str] {
        self.1.identity()
    }

    fn named_by(&self) -> &'static [&'static str] {
        self.1.named_by()
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        self.1.validate(config, diagnostics);
    }

    async fn plan(
        &self,
        prior: Option<&State>,
        config: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Result<Plan> {
        self.1.plan(prior, config, diagnostics).await
    }

    async fn plan_destroy(&self, prior: &State, diagnostics: &mut Diagnostics) -> Result {
        self.1.plan_destroy(prior, diagnostics).await
    }

    async fn plan_replace(
        &self,
        prior: &State,
        config: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Result {
        self.1.plan_replace(prior, config, diagnostics).await
    }

    async fn check_name(
        &self,
        planned: &Value,
        replaced: &[State],
        diagnostics: &mut Diagnostics,
    ) -> Result {
        self.1.check_name(planned, replaced, diagnostics).await
    }

    async fn read(&self, prior: &State, diagnostics: &mut Diagnostics) -> Result<Option<State>> {
        let mut state = self.1.read(prior, diagnostics).await?;
        match &mut state {
            Some(state) => self.record(Some(prior), state).await,
            None => self.require_same(prior).await?,
        }
        Ok(state)
    }

    async fn create(&self, change: &Approved, outcome: &mut Outcome) -> Result {
        let created = self.1.create(change, outcome).await;
        if let Some(state) = &mut outcome.state {
            self.record(None, state).await;
        }
        created
    }

    async fn update(&self, prior: &State, change: &Approved, outcome: &mut Outcome) -> Result {
        let updated = self.1.update(prior, change, outcome).await;
        if let Some(state) = &mut outcome.state {
            self.record(Some(prior), state).await;
        }
        updated
    }

    async fn delete(&self, prior: &State, diagnostics: &mut Diagnostics) -> Result {
        self.require_same(prior).await?;
        self.1.delete(prior, diagnostics).await
    }

    async fn delete_replaced(
        &self,
        prior: &State,
        successor: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Result {
        self.require_same(prior).await?;
        self.1.delete_replaced(prior, successor, diagnostics).await
    }

    async fn import(&self, target: &Import) -> Result<State> {
        self.1.import(target).await
    }

    fn move_from(&self, source: &Stored) -> Result<State> {
        self.1.move_from(source)
    }

    fn generate_config(&self, state: &Value) -> Option<Value> {
        self.1.generate_config(state)
    }
}

impl WithInstallCheck {
    /// If Rancher cannot be asked, the next refresh does it.
    async fn record(&self, prior: Option<&State>, state: &mut State) {
        let id = match (prior.and_then(origin), self.0.briefly()) {
            (Some(id), _) => id,
            (None, Ok(rancher)) => {
                let once = rancher.renewed(Duration::ZERO);
                once.installation().await.unwrap_or_default()
            }
            (None, Err(_)) => return,
        };
        if let Ok(mut private) = decode_private::<Map<String, Json>>(&state.private)
            && !id.is_empty()
        {
            private.insert(MEMBER.into(), id.into());
            state.private = encode_private(&private);
        }
    }

    async fn require_same(&self, prior: &State) -> Result {
        let Some(made_by) = origin(prior) else {
            return Ok(());
        };
        let rancher = self.0.briefly()?;
        let here = rancher.installation().await;
        let here = here.or_cannot("tell which Rancher this is")?;
        if here == made_by || std::env::var(OVERRIDE).is_ok_and(|id| id.trim() == made_by) {
            return Ok(());
        }
        let refusal = Diagnostic::error(
            "This state is of another Rancher",
            format!(
                "{} was made in the Rancher whose install-uuid is {made_by}, and {} is a different \
                 Rancher. The resource stays in state.",
                prior.value.get("id").text(),
                rancher.url().as_str().trim_end_matches('/')
            ),
        );
        Err(refusal.advise(format!(
            "Check api_url (RANCHER_URL). If the original Rancher no longer exists, run with \
             {OVERRIDE}={made_by}."
        )))
    }
}

fn origin(state: &State) -> Option<String> {
    let private: Json = decode_private(&state.private).ok()?;
    private[MEMBER].as_str().map(str::to_owned)
}
