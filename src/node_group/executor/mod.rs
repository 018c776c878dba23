//! Running a planner's steps, each from a fresh reading of the group.

mod instances;
mod removal;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;

use super::health::RollHealth;
use super::history::InstanceHistory;
use super::instance::{GroupInstance, RETIRING};
use super::step::{Planner, RollProgress, RollStep};
use super::{InstanceCounts, NodeGroupReader, NodeGroupState, RollPolicy};
use crate::aws::Lifecycle;
use crate::cluster::apply::{Applier, HealthGate, Operate};
use crate::cluster::diagnosis::Diagnosis;
use crate::cluster::health::{Baseline, BaselineOwner};
use crate::cluster::plan::ApplyOptions;
use crate::cluster::spec::Request;
use crate::cluster::state::PauseEffect;
use crate::kube::{
    Deadline, Error, Poller, ReasonKey, Reporter, Stopwatch, WaitCondition, WaitStatus,
};
use crate::rancher::Machine;
use crate::terraform::{Diagnostic, Diagnostics};
use crate::wording::{counted, failure, listed, sentence};

/// How long a standard user's list of a new cluster's machines may stay empty.
const LIST_LAG: Duration = Duration::from_mins(5);

pub struct RollContext<'a> {
    pub applier: &'a Applier,
    pub reader: &'a NodeGroupReader<'a>,
    pub policy: &'a RollPolicy,
    pub options: &'a ApplyOptions,
    /// What the plan has shown.
    pub pause: PauseEffect,
}

pub struct RollExecutor<'a> {
    context: RollContext<'a>,
    reporter: Reporter<'a>,
    /// Each soak of the health check moves it, and each wait for load balancers.
    deadline: Deadline,
    /// This run's writes, which AWS and a standard user's list can be slow to show.
    moved: BTreeMap<String, Lifecycle>,
    marks: HashMap<String, Option<Timestamp>>,
    removed: HashMap<String, Machine>,
    pub history: InstanceHistory,
    pub counts: InstanceCounts,
    pub arn: String,
}

/// Holds once the planner asks for anything but a wait. Gives the state in which it does.
struct NextStep<'a, 'b> {
    executor: &'a mut RollExecutor<'b>,
    planner: &'a dyn Planner,
    progress: &'a mut RollProgress,
    /// How many instances the run set out to deal with.
    total: usize,
    /// A state that was read already.
    unused: Option<NodeGroupState>,
    awaited: Stopwatch<ReasonKey>,
    /// Where the roll stood at the last look.
    position: Option<String>,
}

#[async_trait]
impl WaitCondition for NextStep<'_, '_> {
    type Output = NodeGroupState;

    async fn check(&mut self) -> Result<WaitStatus<NodeGroupState>, Error> {
        let state = match self.unused.take() {
            Some(state) => state,
            None => self.executor.read().await?,
        };
        self.executor.record(&state);
        let grace = self.executor.context.policy.grace();
        let awaited = self.awaited.longer_than(grace);
        let RollStep::Wait(mut reason) = self.planner.decide(&state, self.progress, awaited) else {
            return Ok(WaitStatus::Done(state));
        };
        self.awaited.time(Some(reason.key()));
        let (left, total) = (self.planner.left(&state), self.total);
        self.position = Some(self.executor.position(&state, left));
        if let Some(done) = total.checked_sub(left).filter(|_| total > 0) {
            reason.message = format!("instances {done} of {total}, {reason}");
        }
        Ok(WaitStatus::Pending(reason))
    }
}

impl<'a> RollExecutor<'a> {
    pub fn new(context: RollContext<'a>, history: InstanceHistory) -> Self {
        Self {
            reporter: Reporter::new(format!("node group {}", context.reader.aws.name)),
            deadline: context.applier.deadline.clone(),
            context,
            moved: BTreeMap::new(),
            marks: HashMap::new(),
            removed: HashMap::new(),
            history,
            counts: InstanceCounts::default(),
            arn: String::new(),
        }
    }

    /// `plan` makes the planner from the first state, or says why there can be none.
    pub async fn run<P: Planner>(
        &mut self,
        plan: impl FnOnce(&NodeGroupState) -> Result<P, String>,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        let first = (self.read_first().await).map_err(|error| self.failed(&error))?;
        self.record(&first);
        let planner = plan(&first).map_err(|reason| self.stopped(&reason))?;
        let (total, mut health) = (planner.left(&first), RollHealth::default());
        let size = first.reading.machines.len();
        let (mut unused, mut progress) = (Some(first), RollProgress::default());
        loop {
            let applier = &self.applier();
            let poller = Poller::new(&applier.deadline, self.reporter.clone());
            let poller = (poller.slowly(size)).with_stall_limit(self.context.policy.stall_limit());
            let mut condition = NextStep {
                executor: self,
                planner: &planner,
                progress: &mut progress,
                total,
                unused: unused.take(),
                awaited: Stopwatch::default(),
                position: None,
            };
            let (state, position) = (poller.run(&mut condition).await, condition.position);
            position.iter().for_each(|_| health.expire());
            let state = match state {
                Ok(state) => state,
                Err(error) => {
                    let failed = position
                        .into_iter()
                        .fold(self.failed(&error), Diagnostic::advise);
                    let cluster = self.context.reader.cluster;
                    return Err(Diagnosis::explain(applier, cluster, failed, &error).await);
                }
            };
            let (left, gate) = (planner.left(&state), &self.health_gate(applier));
            // A planner sends nothing, so it gives the same step again.
            let step = match planner.next(&state, &progress) {
                RollStep::Done if planner.replaces() => {
                    return health.finish(gate, &state, diagnostics).await;
                }
                RollStep::Done => return Ok(()),
                RollStep::Stop(reason) => {
                    return Err(self.stopped(&reason).advise(self.position(&state, left)));
                }
                step => step,
            };
            if self.deadline.has_passed() {
                let error = Error::TimedOut(format!("{} still to go", counted(left, "instance")));
                let failed = self.failed(&error).advise(self.position(&state, left));
                return Err(failed.advise("Apply again to continue."));
            }
            if planner.replaces() {
                let prepared = health.prepare(gate, &state, &step, diagnostics).await;
                if let Some(soak) = prepared.map_err(|it| it.advise(self.position(&state, left)))? {
                    self.deadline = self.deadline.extended(soak);
                    continue;
                }
            }
            progress.note(&step);
            let (to_go, baseline) = (counted(left, "instance"), health.baseline.as_ref());
            let taken = (self.take(&state, step, &to_go, baseline, diagnostics)).await;
            taken.map_err(|error| {
                (error.advise(self.position(&state, left))).advise("Apply again to continue.")
            })?;
        }
    }

    fn applier(&self) -> Applier {
        self.context.applier.lasting(self.deadline.remaining())
    }

    fn health_gate<'b>(&self, applier: &'b Applier) -> HealthGate<'b>
    where
        'a: 'b,
    {
        let RollContext {
            reader, options, ..
        } = self.context;
        HealthGate {
            applier,
            cluster: reader.cluster,
            owner: BaselineOwner::NodeGroup(reader.aws.name.clone()),
            check: &options.health_check,
        }
    }

    /// Waits out a 403, as later looks do. An outage fails it at once, since nothing has begun.
    async fn read_first(&self) -> Result<NodeGroupState, Error> {
        let look = || async {
            match self.read().await {
                Err(error @ Error::Forbidden(_)) => Err(error),
                read => Ok(WaitStatus::Done(read)),
            }
        };
        let poller = Poller::new(&self.deadline, self.reporter.clone()).slowly(0);
        poller.with_stall_limit(LIST_LAG).until(look).await?
    }

    async fn read(&self) -> Result<NodeGroupState, Error> {
        let (reader, policy) = (self.context.reader, self.context.policy);
        let rancher = &self.context.applier.briefly();
        let mut reading = reader.look(rancher, policy).await?;
        for instance in &mut reading.group.instances {
            match (self.moved.get(&instance.id), instance.lifecycle) {
                (Some(Lifecycle::Terminating), _) => instance.lifecycle = Lifecycle::Terminating,
                (Some(Lifecycle::InService), Lifecycle::Standby) => {
                    instance.lifecycle = Lifecycle::Pending;
                }
                (Some(moved), Lifecycle::InService) => instance.lifecycle = *moved,
                _ => {}
            }
        }
        reading
            .machines
            .retain(|machine| !self.has_removed(machine));
        for machine in &mut reading.machines {
            if let Some(mark) = self.marks.get(machine.uid()) {
                machine.set_annotation(RETIRING, mark.map(|at| at.to_string()));
            }
        }
        let state = NodeGroupState::of(reading, policy, &self.history);
        let worked_here =
            |one: &GroupInstance| self.removed.get(one.id()).is_some_and(Machine::is_up);
        (reader.with_other_clusters(rancher, state, worked_here)).await
    }

    /// A standard user's list may still have a machine that has just gone.
    fn has_removed(&self, machine: &Machine) -> bool {
        let removed = self.removed.get(machine.instance_id().unwrap_or_default());
        removed.is_some_and(|gone| gone.uid() == machine.uid())
    }

    fn record(&mut self, state: &NodeGroupState) {
        (self.history, self.counts) = (state.history.clone(), state.counts());
        self.arn = state.arn().into();
    }

    async fn take(
        &mut self,
        state: &NodeGroupState,
        step: RollStep<'_>,
        left: &str,
        baseline: Option<&Baseline>,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        let (applier, options) = (&self.applier(), self.context.options);
        match step {
            RollStep::Snapshot => {
                self.reporter
                    .report("Taking a snapshot of etcd before the first server");
                let snapshot = Operate {
                    cluster: &self.context.reader.cluster.reference(),
                    request: &Request::fallback_snapshot(),
                    update: None,
                    reporter: &self.reporter,
                };
                applier.apply(snapshot, options, diagnostics).await?;
            }
            RollStep::EnterStandby(instances) => {
                for instance in instances {
                    let id = instance.id();
                    self.reporter.report(&format!(
                        "Launching a replacement for instance {id}; {left} to go"
                    ));
                    let entered = self.enter_standby(instance).await;
                    entered.map_err(|error| {
                        failure(format!("put instance {id} on standby"), &error)
                    })?;
                }
            }
            RollStep::ExitStandby(instance, replacement) => {
                let id = instance.id();
                self.reporter
                    .report(&format!("Taking instance {id} off standby; {left} to go"));
                self.exit_standby(&state.reading.group, id, replacement)
                    .await?;
            }
            RollStep::Unmark(machine) => match self.unmark(state, machine).await {
                Ok(()) | Err(Error::NotFound(_)) => {}
                Err(error) => {
                    let action = format!("update machine {}", machine.name());
                    return Err(failure(action, &error));
                }
            },
            RollStep::Remove(machines, min_etcd_nodes) => {
                self.remove_at_once(state, &machines, min_etcd_nodes)
                    .await?;
            }
            RollStep::RemoveInTurn(machines) => {
                self.remove_in_turn(state, &machines, baseline).await?;
            }
            RollStep::Terminate(instances) => {
                self.check_unregistered(&instances).await?;
                for id in instances.into_iter().map(GroupInstance::id) {
                    self.reporter
                        .report(&format!("Terminating instance {id}; {left} to go"));
                    self.terminate(id, false).await?;
                }
            }
            RollStep::Wait(_) | RollStep::Stop(_) | RollStep::Done => {}
        }
        Ok(())
    }

    /// Where the roll stands, for the error that ends it.
    fn position(&self, state: &NodeGroupState, left: usize) -> String {
        let left = counted(left, "instance");
        let on_standby = match listed(state.on_standby().map(GroupInstance::id)) {
            ids if ids.is_empty() => ids,
            ids => format!(" On standby: {ids}."),
        };
        format!(
            "This apply has removed {} of node group {}, and stops with {left} to go.{on_standby}",
            counted(self.removed.len(), "node"),
            self.context.reader.aws.name
        )
    }

    fn action(&self) -> String {
        let reader = self.context.reader;
        match reader.may_be_gone {
            true => format!("remove the nodes of node group {}", reader.aws.name),
            false => format!("finish node group {}", reader.aws.name),
        }
    }

    fn failed(&self, error: &Error) -> Diagnostic {
        failure(self.action(), error)
    }

    fn stopped(&self, reason: &str) -> Diagnostic {
        Diagnostic::error(format!("Cannot {}", self.action()), sentence(reason))
    }
}
