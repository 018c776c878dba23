//! Runs Terraform step by step, and keeps the nodes in line with their hosts meanwhile.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use super::crew::{Crew, Host, Tier};
use super::step::{Reaction, Step, node_name};
use crate::aws::{Aws, AwsCall, AwsFault};
use crate::harness::run::{Run, Running};
use crate::harness::workspace::Workspace;
use crate::rancher::faults::On;
use crate::rancher::json::condition;
use crate::rancher::log::Request;
use crate::stage::{Harm, Stage};

/// Where the hosts are.
pub(super) trait Platform {
    /// Those that run.
    fn hosts(&self, stage: &Stage) -> Vec<Host>;

    fn aws(&self) -> Option<&Aws> {
        None
    }

    fn node_of(&self, host: &str) -> String {
        host.into()
    }
}

enum Sent {
    ToAws(AwsCall),
    ToRancher(Request),
}

/// A request that is held until it is answered, or the answer's sender is dropped.
type HeldRequest = (Sent, Sender<AwsFault>);

/// A cluster's hosts and the workspace that manages their nodes.
///
/// At every step of a run it asserts that etcd has quorum, that servers leave one at a time, that no
/// removal leaves fewer nodes than are wanted, and that no host is ended before its machine is gone.
pub struct Fleet<'a> {
    pub cluster: String,
    pub terraform: Workspace,
    stage: &'a Stage,
    platform: Box<dyn Platform>,
    crew: RefCell<Crew<'a>>,
    writes: RefCell<Vec<Step>>,
    kills: RefCell<BTreeSet<Step>>,
}

impl<'a> Fleet<'a> {
    pub(super) fn new(
        stage: &'a Stage,
        cluster: &str,
        terraform: Workspace,
        platform: impl Platform + 'static,
    ) -> Self {
        Self {
            cluster: cluster.into(),
            terraform,
            stage,
            platform: Box::new(platform),
            crew: Crew::new(stage, cluster).into(),
            writes: RefCell::default(),
            kills: RefCell::default(),
        }
    }

    pub fn apply(&self) -> Run {
        self.apply_with(|_| Reaction::Pass)
    }

    /// Fails at the first write, where a run that goes on could wait long for what that began.
    pub fn apply_without_writes(&self) -> Run {
        self.apply_with(|step| {
            assert!(!step.is_write(), "expected no write: {step:?}");
            Reaction::Pass
        })
    }

    pub fn apply_with(&self, react: impl FnMut(&Step) -> Reaction) -> Run {
        self.drive(|| self.terraform.spawn_apply(), react)
    }

    pub fn destroy(&self) -> Run {
        let start = || self.terraform.spawn(&["destroy", "-auto-approve"]);
        self.drive(start, |_| Reaction::Pass)
    }

    /// Applies again and again, and kills each apply at its first write that none has been killed
    /// at. Gives the first run that ends by itself. `fault` may first make a request to AWS fail.
    pub fn apply_with_kills(&self, mut fault: impl FnMut(&Step) -> Option<AwsFault>) -> Run {
        loop {
            let state = std::fs::read_to_string(self.terraform.state_file());
            let run = self.apply_with(|step| match fault(step) {
                Some(fault) => Reaction::Fail(fault),
                None if step.is_write() && self.kills.borrow_mut().insert(step.clone()) => {
                    Reaction::Kill
                }
                None => Reaction::Pass,
            });
            if run.code.is_some() {
                return run;
            }
            // Terraform rewrites a local state in place, which a kill can catch half-way.
            if let (true, Ok(state)) = (self.terraform.state().is_null(), state) {
                self.terraform.write_file("terraform.tfstate", state);
            }
        }
    }

    /// The steps at which [`apply_with_kills`](Self::apply_with_kills) has killed an apply.
    pub fn kills(&self) -> BTreeSet<Step> {
        self.kills.borrow().clone()
    }

    /// Runs what `start` starts, and asks `react` before each step.
    pub fn drive(
        &self,
        start: impl FnOnce() -> Running,
        mut react: impl FnMut(&Step) -> Reaction,
    ) -> Run {
        let (to_test, held) = mpsc::channel();
        let hook = self.stage.rig().map(|rig| {
            let to_test = to_test.clone();
            rig.watch(On::write(""), move |request| {
                hold(&to_test, Sent::ToRancher(request.clone()));
            })
        });
        if let Some(aws) = self.platform.aws() {
            let to_test = to_test.clone();
            aws.intercept(move |call| hold(&to_test, Sent::ToAws(call.clone())));
        }
        let pause = Duration::from_millis(if self.stage.is_live() { 1000 } else { 100 });
        let mut running = start();
        let run = loop {
            let Ok((sent, answer)) = held.recv_timeout(pause) else {
                self.tend();
                if self.stage.is_live() {
                    self.check();
                }
                if running.is_running() && !running.is_overdue() {
                    continue;
                }
                break running.wait();
            };
            match react(&self.examine(&sent)) {
                Reaction::Pass if running.is_overdue() => break running.wait(),
                Reaction::Pass => {}
                Reaction::Fail(fault) => drop(answer.send(fault)),
                Reaction::Kill => break running.kill(),
            }
        };
        // What a killed run had already sent is carried out too, so it was killed there as well.
        for (sent, _) in held.try_iter() {
            let step = self.examine(&sent);
            self.kills.borrow_mut().insert(step);
        }
        drop(held);
        hook.inspect(|hook| hook.clear());
        self.platform.aws().inspect(|aws| aws.clear_faults());
        self.tend();
        self.check();
        run
    }

    /// The writes of the runs since this was last asked.
    pub fn take_writes(&self) -> Vec<Step> {
        self.writes.take()
    }

    /// The most hosts that ran at once since this was last asked.
    pub fn take_peak(&self, tier: Tier) -> usize {
        self.crew.borrow_mut().take_peak(tier)
    }

    /// Sets how many nodes a removal must leave.
    pub fn want(&self, tier: Tier, nodes: usize) {
        self.crew.borrow_mut().want(tier, nodes);
    }

    /// Ends the assertions, for a cluster that is meant to go.
    pub fn abandon(&self) {
        self.crew.borrow_mut().is_watched = false;
    }

    /// Has the next new host never register, whatever its image.
    pub fn botch_next_boot(&self) {
        self.crew.borrow_mut().botches_next_boot = true;
    }

    /// Harms or mends a node behind its platform's back.
    pub fn harm(&self, node: &str, harm: Harm) {
        self.crew.borrow_mut().harm(node, harm);
    }

    /// The node name of each machine, in order.
    pub fn machine_nodes(&self) -> Vec<String> {
        let machines = self.crew.borrow().machines();
        let mut nodes: Vec<_> = machines.iter().map(|one| node_name(one).into()).collect();
        nodes.sort();
        nodes
    }

    /// The node name of each host that runs, in order.
    pub fn hosts(&self) -> Vec<String> {
        let hosts = self.platform.hosts(self.stage).into_iter();
        let mut nodes: Vec<_> = hosts.map(|host| host.node).collect();
        nodes.sort();
        nodes
    }

    /// Blocks until a node's machine shows that it is not healthy.
    #[track_caller]
    pub fn wait_until_unhealthy(&self, node: &str) {
        self.stage.eventually(&format!("{node} is unhealthy"), || {
            let machine = self.stage.machine_of(&self.cluster, node);
            condition(&machine.unwrap_or_default(), "NodeHealthy")["status"] != "True"
        });
    }

    /// Blocks until every host that can has a ready node, and Rancher has nothing left to do.
    #[track_caller]
    pub fn wait_for_nodes(&self, servers: usize, workers: usize) {
        self.stage.eventually("the nodes have joined", || {
            self.tend();
            self.check();
            let crew = self.crew.borrow();
            let machines = crew.machines();
            Tier::BOTH.map(|tier| crew.working(tier, &machines).len()) == [servers, workers]
        });
        self.stage.settle(&self.cluster);
    }

    pub(super) fn tend(&self) {
        let hosts = self.platform.hosts(self.stage);
        self.crew.borrow_mut().follow(&hosts);
    }

    fn check(&self) {
        self.crew.borrow_mut().check(None);
    }

    fn examine(&self, sent: &Sent) -> Step {
        self.tend();
        let mut crew = self.crew.borrow_mut();
        let step = match sent {
            Sent::ToAws(call) => Step::of_aws(call, |id| self.platform.node_of(id)),
            Sent::ToRancher(request) => Step::of_rancher(request, &crew.machines()),
        };
        match &step {
            Step::Look(_) => return step,
            Step::Delete(node) => crew.check(Some(node)),
            Step::Terminate(node) => crew.assert_removed(node),
            _ => crew.check(None),
        }
        self.writes.borrow_mut().push(step.clone());
        step
    }
}

impl Drop for Fleet<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The last writes: {:#?}", self.writes.take());
        }
    }
}

fn hold(to_test: &Sender<HeldRequest>, sent: Sent) -> Option<AwsFault> {
    let (answer, answered) = mpsc::channel();
    to_test.send((sent, answer)).ok()?;
    answered.recv().ok()
}
