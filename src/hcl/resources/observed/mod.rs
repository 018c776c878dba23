//! Resources that only hold a value from inside a cluster.
//!
//! They are no data sources because a data source cannot wait, turns unknown whenever the cluster
//! has a pending change, and fails the plan that would mend an outage.

mod load_balancer_address;
mod service_account_keys;

use std::marker::PhantomData;
use std::sync::Arc;

use async_trait::async_trait;

pub use self::load_balancer_address::LoadBalancerAddress;
pub use self::service_account_keys::ServiceAccountKeys;
use crate::hcl::cluster_id::{cluster_id_attribute, managed_cluster_of, validate_cluster_id};
use crate::hcl::private::{Binding, decode_private, state_of};
use crate::hcl::timeouts::{TIMEOUTS, Timeouts};
use crate::hcl::{OrCannot, Session};
use crate::kube::{Error, WaitStatus};
use crate::rancher::workload::Workload;
use crate::rancher::{Cluster, Rancher};
use crate::terraform::{
    Approved, Block, Diagnostic, Diagnostics, Outcome, Plan, Resource, Result, Schema, State, Value,
};
use crate::wording::failure;

#[async_trait]
pub trait Observation: Send + Sync + 'static {
    /// Completes "read …".
    const SUBJECT: &str;
    /// A change of one of these replaces the resource.
    const ARGUMENTS: &[&str];
    const OUTPUT: &str;

    fn block() -> Block;

    fn validate(_config: &Value, _diagnostics: &mut Diagnostics) {}

    /// For a plan that gives it other arguments.
    fn replacement_warning(_prior: &Value) -> Option<Diagnostic> {
        None
    }

    async fn observe(api: &Workload, arguments: &Value) -> Result<WaitStatus<String>, Error>;
}

pub struct Observed<O>(Arc<Session>, PhantomData<O>);

impl<O: Observation> Observed<O> {
    pub fn new(session: Arc<Session>) -> Self {
        Self(session, PhantomData)
    }

    async fn look(
        rancher: &Rancher,
        cluster: &Cluster,
        arguments: &Value,
    ) -> Result<WaitStatus<String>, Error> {
        O::observe(&rancher.workload(cluster).await?, arguments).await
    }
}

#[async_trait]
impl<O: Observation> Resource for Observed<O> {
    fn schema(&self) -> Schema {
        let block = O::block().with_attributes([cluster_id_attribute()]);
        block.with_block(TIMEOUTS.block()).into_schema(0)
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        validate_cluster_id(config, diagnostics);
        Timeouts::validate(config, diagnostics);
        O::validate(config, diagnostics);
    }

    async fn plan(
        &self,
        prior: Option<&State>,
        config: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Result<Plan> {
        let mut plan = Plan::new(config.clone());
        plan.value.set(O::OUTPUT, Value::Unknown);
        let Some(prior) = prior else {
            return Ok(plan);
        };
        let changed = (O::ARGUMENTS.iter()).filter(|it| prior.value.get(it) != config.get(it));
        plan.replace.extend(changed.map(|name| (*name).into()));
        diagnostics
            .extend(O::replacement_warning(&prior.value).filter(|_| !plan.replace.is_empty()));
        decode_private::<Binding>(&prior.private)?.plan(prior, config, &mut plan);
        if plan.replace.is_empty() {
            plan.value.copy_from(&prior.value, [O::OUTPUT]);
        }
        Ok(plan)
    }

    async fn read(&self, prior: &State, diagnostics: &mut Diagnostics) -> Result<Option<State>> {
        let (mut state, action) = (prior.clone(), format!("read {}", O::SUBJECT));
        let Some(rancher) = &self
            .0
            .for_refresh("A value from inside a cluster", diagnostics)
        else {
            return Ok(Some(state));
        };
        let binding: Binding = decode_private(&prior.private)?;
        let Some(cluster) = binding.require(rancher, &prior.value, &action).await? else {
            return Ok(None);
        };
        let error = match Self::look(rancher, &cluster, &prior.value).await {
            Ok(WaitStatus::Done(value)) => {
                state.value.set(O::OUTPUT, value);
                return Ok(Some(state));
            }
            Ok(WaitStatus::Pending(reason)) => Error::NotServed(reason.message),
            Err(error) => error,
        };
        let warning = failure(action, &error).into_warning();
        diagnostics.push(warning.advise("State keeps the value that was last read."));
        Ok(Some(state))
    }

    async fn create(&self, change: &Approved, outcome: &mut Outcome) -> Result {
        let mut value = change.planned.clone();
        let rancher = self.0.applier(TIMEOUTS.limit(&value, "create"))?;
        let cluster = managed_cluster_of(&rancher, &value).await?;
        let subject = format!("{} of cluster {}", O::SUBJECT, cluster.reference());
        let look = || async { Self::look(&rancher.briefly(), &cluster, &value).await };
        let found = rancher.until(&subject, look).await;
        value.set(O::OUTPUT, found.or_cannot(format!("read {subject}"))?);
        outcome.state = Some(state_of(value, &Binding::to(&cluster)));
        Ok(())
    }

    async fn update(&self, prior: &State, change: &Approved, outcome: &mut Outcome) -> Result {
        let (value, private) = (change.planned.clone(), prior.private.clone());
        outcome.state = Some(State { value, private });
        Ok(())
    }

    async fn delete(&self, _: &State, _: &mut Diagnostics) -> Result {
        Ok(())
    }
}
