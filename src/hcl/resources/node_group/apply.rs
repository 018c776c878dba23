//! Creating and updating a group's resource.

use super::model::{self, Private};
use super::plan::Update;
use super::schema::{self, ARN, COUNTS, IN_SYNC, NAME, TIMEOUTS};
use crate::cluster::apply::Applier;
use crate::cluster::plan::ApplyOptions;
use crate::hcl::change_outputs::AWAITING;
use crate::hcl::cluster_id::managed_cluster_of;
use crate::hcl::private::{Binding, decode_private, state_of};
use crate::hcl::{OrCannot, Session};
use crate::node_group::{
    PausedPlanner, ReplacementLimit, RollContext, RollExecutor, RollPlanner, UnmarkPlanner,
};
use crate::rancher::Cluster;
use crate::terraform::{Diagnostic, Outcome, Result, State, Value};

/// One that fails leaves no state, so the next apply waits again.
pub async fn create(session: &Session, planned: &Value, outcome: &mut Outcome) -> Result {
    let apply = Apply::of(session, planned, "create").await?;
    let private = Private {
        record_id: format!("{:016x}", fastrand::u64(..)),
        ..Private::default()
    };
    let rolled = apply.roll("", private, Work::Wait, outcome).await;
    outcome.state.take_if(|_| rolled.is_err());
    rolled?;
    apply.annotate(outcome).await?;
    let counts = (outcome.state.as_ref()).and_then(|state| schema::counts(&state.value));
    if let Some(counts) = counts.filter(|counts| !counts.is_empty()) {
        let name = planned.get(NAME).text();
        outcome.diagnostics.push(Diagnostic::warning(
            format!("Node group {name} has {}", counts.describe()),
            "Creating the resource replaces no instance. The next plan shows what will happen to \
             these instances.",
        ));
    }
    Ok(())
}

pub async fn update(
    session: &Session,
    prior: &State,
    planned: &Value,
    outcome: &mut Outcome,
) -> Result {
    let model = decode_private::<Private>(&prior.private)?;
    let update = Update::new(&prior.value, planned, &model);
    if !update.is_due() && !update.lacks_annotations() {
        let (value, private) = (planned.clone(), prior.private.clone());
        outcome.state = Some(State { value, private });
        return Ok(());
    }
    let apply = Apply::of(session, planned, "update").await?;
    let work = match (update.is_due(), model.is_bound_to(&apply.cluster)) {
        (false, _) => Work::Tidy,
        (true, true) => Work::Replace(update.group_plan().limit()),
        // What state knows, and so what the plan showed, is of another cluster.
        (true, false) => Work::Replace(ReplacementLimit::default()),
    };
    let private = Private {
        group: model.history_for(&apply.cluster, &prior.value),
        ..model.clone()
    };
    let rolled = apply.roll(update.arn(), private, work, outcome).await;
    if rolled.is_err() && outcome.state.as_ref() == Some(prior) {
        return rolled;
    }
    let key = apply.annotate(outcome).await?;
    let diagnostics = &mut outcome.diagnostics;
    if key != model.annotation(&prior.value).key || !model.is_bound_to(&apply.cluster) {
        let removed = apply.remove_annotation(&model, &prior.value).await;
        diagnostics.extend(removed.err().map(Diagnostic::into_warning));
    }
    rolled?;

    let (deferred, cluster) = (&session.deferred, &apply.cluster.reference());
    let resumed = deferred
        .resume(&apply.applier, cluster, &key, diagnostics)
        .await;
    if let Some(state) = &mut outcome.state {
        state.value.set(AWAITING, resumed.is_err());
    }
    resumed
}

#[derive(Clone, Copy)]
enum Work {
    Wait,
    Replace(ReplacementLimit),
    Tidy,
}

struct Apply<'a> {
    session: &'a Session,
    applier: Applier,
    cluster: Cluster,
    planned: &'a Value,
}

impl<'a> Apply<'a> {
    async fn of(session: &'a Session, planned: &'a Value, step: &str) -> Result<Self> {
        let applier = session.applier(TIMEOUTS.limit(planned, step))?;
        let cluster = managed_cluster_of(&applier, planned).await?;
        Ok(Self {
            session,
            applier,
            cluster,
            planned,
        })
    }

    /// State moves only once the group has been seen, so a wrong name or region is not kept.
    async fn roll(&self, arn: &str, private: Private, work: Work, outcome: &mut Outcome) -> Result {
        let (planned, name) = (self.planned, self.planned.get(NAME).text());
        let reader = model::reader(self.session, &self.cluster, planned, arn).await;
        let reader = reader.or_cannot(format!("read node group {name}"))?;

        let limit = match work {
            Work::Replace(limit) => limit,
            Work::Wait | Work::Tidy => ReplacementLimit::default(),
        };
        let policy = &schema::policy(planned);
        let context = RollContext {
            applier: &self.applier,
            reader: &reader,
            policy,
            options: &ApplyOptions::of(planned),
            pause: limit.pause,
        };
        let mut roll = RollExecutor::new(context, private.group);
        let diagnostics = &mut outcome.diagnostics;
        let wait = |first: &_| Ok(RollPlanner::of_create(first));
        let replace = |first: &_| RollPlanner::set(first, limit);
        let rolled = match work {
            Work::Wait => roll.run(wait, diagnostics).await,
            Work::Replace(_) if policy.is_paused => {
                roll.run(|_| Ok(PausedPlanner::new(limit)), diagnostics)
                    .await
            }
            Work::Replace(_) => roll.run(replace, diagnostics).await,
            Work::Tidy => roll.run(|_| Ok(UnmarkPlanner), diagnostics).await,
        };
        if roll.arn.is_empty() {
            return rolled;
        }
        let mut value = planned.clone();
        value.set(AWAITING, rolled.is_err() && !matches!(work, Work::Tidy));
        value.set(IN_SYNC, rolled.is_ok());
        value.set(ARN, roll.arn);
        schema::set_counts(&mut value, Some(roll.counts));
        // Terraform holds a success to its plan. What has happened since is the next refresh's news.
        for name in COUNTS.into_iter().chain([ARN]) {
            if rolled.is_ok() && !planned.get(name).is_unknown() {
                value.set(name, planned.get(name).clone());
            }
        }
        let private = Private {
            cluster: Binding::to(&self.cluster),
            group: roll.history,
            ..private
        };
        outcome.state = Some(state_of(value, &private));
        rolled
    }

    /// Puts the annotation of the outcome's state on the cluster, and gives its key. A failure is
    /// only a warning, since the next refresh finds it missing.
    async fn annotate(&self, outcome: &mut Outcome) -> Result<String> {
        let Some(state) = &outcome.state else {
            return Ok(String::new());
        };
        let annotation = decode_private::<Private>(&state.private)?.annotation(&state.value);
        if !annotation.is_on(&self.cluster) {
            let applier = self.applier.lasting(self.applier.patience());
            let written = annotation.write(&applier, &self.cluster).await;
            (outcome.diagnostics).extend(written.err().map(Diagnostic::into_warning));
        }
        Ok(annotation.key)
    }

    /// Takes off the annotation of the cluster or the region that the group has left.
    async fn remove_annotation(&self, model: &Private, state: &Value) -> Result {
        let applier = self.applier.lasting(self.applier.patience());
        if let Some(cluster) = &model.cluster(&applier, state).await? {
            model.annotation(state).remove(&applier, cluster).await?;
        }
        Ok(())
    }
}
