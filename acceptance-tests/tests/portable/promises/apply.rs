//! An apply that is watched, for the promise that success means rolled out.
//!
//! The slowest resource of an apply would hide that another had returned early. So each cluster is
//! looked at in the moment when Terraform reports the last change that could reach it as done.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use acceptance_tests::{Plan, Run, Running, Stage, Workspace, condition, eventually};
use serde_json::Value;

use super::faults::Stalls;
use super::model::ResourceType;
use super::shown::{Change, messages};
use super::stats::Stats;

pub const FLAGS: [&str; 2] = ["-json", "-parallelism=64"];
/// How long stalled rollouts stay so, after the last that Terraform said.
const STALL: Duration = Duration::from_millis(1500);
/// After this much silence the apply is waiting for something.
const LULL: Duration = Duration::from_millis(700);

#[derive(Clone, Copy, Debug)]
pub enum Interrupt {
    /// Once so many of Terraform's operations have started, or when it waits.
    CtrlC(usize),
    Kill,
}

pub struct Applied {
    pub run: Run,
    pub was_interrupted: bool,
    /// The addresses that were reported as done before any interrupt.
    pub done: BTreeSet<String>,
}

/// The clusters that an apply has reported as rolled out, and what became of those claims.
#[derive(Default)]
pub struct ReportedRollouts {
    /// How many events each had by then.
    seen: BTreeMap<String, usize>,
    broken: Vec<String>,
}

impl ReportedRollouts {
    pub fn make(&mut self, stage: &Stage, cluster: &str) {
        if self.seen.contains_key(cluster) {
            return;
        }
        self.seen
            .insert(cluster.into(), stage.events(cluster).len());
        let is_rolled_out = match stage.rig() {
            Some(rig) => rig.is_rolled_out(cluster),
            None => condition(&stage.control_plane(cluster), "Ready")["status"] == "True",
        };
        if !is_rolled_out {
            self.broken
                .push(format!("not rolled out: {cluster} was still changing"));
        }
    }

    /// Ends a claim, before the cluster is changed again. Its nodes must not have acted since.
    pub fn close(&mut self, stage: &Stage, cluster: &str) {
        let Some(seen) = self.seen.remove(cluster) else {
            return;
        };
        let late = stage.events(cluster).split_off(seen);
        if !late.is_empty() {
            self.broken.push(format!(
                "not rolled out: nodes of {cluster} went on to {late:?}"
            ));
        }
    }

    /// To be asked once the clusters have settled.
    pub fn broken(mut self, stage: &Stage) -> Vec<String> {
        for cluster in self.seen.clone().keys() {
            self.close(stage, cluster);
        }
        self.broken
    }
}

pub struct ApplyMonitor<'a> {
    pub stage: &'a Stage,
    pub terraform: &'a Workspace,
    pub changes: &'a [Change<'a>],
    pub interrupt: Option<Interrupt>,
    pub stalls: &'a mut Stalls,
    pub claims: &'a mut ReportedRollouts,
    pub stats: &'a mut Stats,
}

impl ApplyMonitor<'_> {
    pub fn apply(mut self, plan: &Plan) -> Applied {
        let mut running = plan.spawn_apply(&FLAGS);
        let (mut read, mut heard) = (0, Instant::now());
        let (mut begun, mut finished, mut done) = (Vec::new(), Vec::new(), BTreeSet::new());
        loop {
            let (has_ended, printed) = (!running.is_running(), running.printed());
            let end = printed.rfind("}\n").map_or(0, |at| at + 2);
            for message in messages(&printed[read..end]) {
                let address = message["hook"]["resource"]["addr"].clone();
                match message["type"].as_str() {
                    Some("apply_start") => begun.push(address),
                    Some("apply_complete") => finished.push(address),
                    _ => continue,
                }
                heard = Instant::now();
            }
            read = end;
            for change in self.changes {
                let address = &change.resource.address;
                let due = self
                    .changes
                    .iter()
                    .filter(|other| other.resource.address == *address);
                let count = finished.iter().filter(|one| *one == address).count();
                if count == due.map(|change| change.actions.len()).sum::<usize>() {
                    done.insert(address.clone());
                }
            }
            self.claim(&done);

            let started = begun.len();
            let silence = if started > 0 {
                heard.elapsed()
            } else {
                Duration::ZERO
            };
            // A killed provider cannot save the id of what it creates.
            let is_creating = (self.changes.iter()).any(|change| {
                let address = &change.resource.address;
                change.does("create")
                    && begun.iter().any(|one| one == address)
                    && !done.contains(address)
            });
            let (run, was_interrupted) = match self.interrupt {
                _ if has_ended => (running.wait(), false),
                Some(Interrupt::CtrlC(after)) if started > after || silence > LULL => {
                    self.stats
                        .step("Ctrl-C", format!("after {started} operations"));
                    (running.interrupt(), true)
                }
                Some(Interrupt::Kill) if silence > LULL && !is_creating => {
                    self.stats
                        .step("kill", format!("after {started} operations"));
                    (kill(running, self.terraform), true)
                }
                _ => {
                    if let Some(rig) = self.stage.rig().filter(|_| silence > STALL) {
                        self.stalls.release(rig, self.stats);
                    }
                    std::thread::sleep(Duration::from_millis(40));
                    continue;
                }
            };
            return Applied {
                run,
                was_interrupted,
                done,
            };
        }
    }

    fn claim(&mut self, done: &BTreeSet<String>) {
        let reaching = |change: &&Change| change.resource.ty.kind().is_some();
        for change in self
            .changes
            .iter()
            .filter(|change| change.resource.ty != ResourceType::Token)
        {
            let cluster = &change.site.cluster;
            let mut others = self.changes.iter().filter(reaching);
            let is_last = others.all(|other| {
                other.site.cluster != *cluster || done.contains(&other.resource.address)
            });
            if is_last && done.contains(&change.resource.address) {
                self.claims.make(self.stage, cluster);
            }
        }
    }
}

/// Terraform rewrites local state in place, so a kill can empty it. A real backend would keep the
/// last whole one.
fn kill(running: Running, terraform: &Workspace) -> Run {
    let mut whole = Value::Null;
    eventually("the state is whole", || {
        whole = terraform.state();
        !whole.is_null()
    });
    let run = running.kill();
    if terraform.state().is_null() {
        terraform.write_file("terraform.tfstate", whole.to_string());
    }
    run
}
