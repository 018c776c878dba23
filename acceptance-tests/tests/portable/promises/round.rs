//! One round's applies and plans, each held against the promises.

use acceptance_tests::{Plan, Stage, Workspace};
use fastrand::Rng;

use super::apply::{Applied, ApplyMonitor, FLAGS, Interrupt, ReportedRollouts};
use super::faults::{Faults, Stalls};
use super::hcl;
use super::losses::{self, Announced};
use super::model::{ResourceType, Site, in_parallel};
use super::shown::{self, Change};
use super::snapshot::Snapshot;
use super::state::State;
use super::stats::Stats;
use super::writes::Writes;

/// A round whose configuration is written: a saved plan and its apply, and a retry if need be.
pub struct Round<'a> {
    pub number: usize,
    pub stage: &'a Stage,
    pub terraform: &'a Workspace,
    pub sites: &'a [Site],
    pub stats: &'a mut Stats,
    /// Rancher just before the first apply.
    pub start: Snapshot,
    pub announced: Announced,
    pub stalls: Stalls,
    pub broken: Vec<String>,
}

/// What stands in the way of an apply.
#[derive(Default)]
struct Trouble {
    faults: Faults,
    interrupt: Option<Interrupt>,
    /// The addresses at which another writer changed an argument after the plan.
    stale: Vec<String>,
}

impl<'a> Round<'a> {
    /// Gives the promises that were broken. `stale` is as in [`Trouble`].
    pub fn play(
        mut self,
        plan: &Plan,
        seen: &Snapshot,
        stale: Vec<String>,
        rng: &mut Rng,
    ) -> Vec<String> {
        let changes = shown::changes(plan, self.sites);
        let trouble = self.draw_trouble(&changes, stale, rng);
        self.see_through(plan, &changes, seen, &trouble);
        self.broken
    }

    fn draw_trouble(&mut self, changes: &[Change], stale: Vec<String>, rng: &mut Rng) -> Trouble {
        let interrupt = match rng.usize(..6) {
            0 => Some(Interrupt::CtrlC(rng.usize(..=changes.len()))),
            1 => Some(Interrupt::Kill),
            _ => None,
        };
        let mut faults = Faults::default();
        if let Some(rig) = self.stage.rig() {
            for site in self.sites.iter().filter(|_| rng.usize(..3) == 0) {
                self.stalls.hold(rig, &site.cluster);
            }
            faults = Faults::draw(rig, changes, rng);
        }
        Trouble {
            faults,
            interrupt,
            stale,
        }
    }

    fn see_through(&mut self, plan: &Plan, changes: &[Change], seen: &Snapshot, trouble: &Trouble) {
        let mut claims = ReportedRollouts::default();
        let applied = self.apply(
            plan,
            changes,
            [seen, &self.start.clone()],
            trouble,
            &mut claims,
        );

        let now = Snapshot::take(self.stage, self.sites);
        let (retry, rest) = self.plan();
        let has_failed = applied.run.code != Some(0);
        self.expect_none(rest.iter().filter(|change| {
            let address = &change.resource.address;
            // A sync is due again whenever its cluster is not ready.
            let is_open =
                !applied.done.contains(address) || change.resource.ty == ResourceType::Sync;
            !(trouble.stale.contains(address) || (has_failed && is_open))
        }));
        if !rest.is_empty() {
            for change in &rest {
                claims.close(self.stage, &change.site.cluster);
            }
            self.apply(
                &retry,
                &rest,
                [&now, &now],
                &Trouble::default(),
                &mut claims,
            );
            let (_, rest) = self.plan();
            self.expect_none(&rest);
        }

        for site in self.sites {
            claims.make(self.stage, &site.cluster);
        }
        if let Some(rig) = self.stage.rig() {
            self.stalls.release(rig, self.stats);
        }
        in_parallel(self.sites, |cluster| self.stage.settle(cluster));
        self.broken.extend(claims.broken(self.stage));
        self.take_stock();
    }

    fn plan(&self) -> (Plan<'a>, Vec<Change<'a>>) {
        let hcl = hcl::configuration(self.sites, self.number, &State::of(self.terraform));
        let plan = self.terraform.write(hcl).plan_with(&FLAGS);
        let changes = shown::changes(&plan, self.sites);
        (plan, changes)
    }

    fn apply(
        &mut self,
        plan: &Plan,
        changes: &[Change],
        [when_planned, before]: [&Snapshot; 2],
        trouble: &Trouble,
        claims: &mut ReportedRollouts,
    ) -> Applied {
        let (stage, before) = (self.stage, &mut before.clone());
        let watch = ApplyMonitor {
            terraform: self.terraform,
            stage,
            changes,
            interrupt: trouble.interrupt,
            stalls: &mut self.stalls,
            claims,
            stats: self.stats,
        };
        let applied = watch.apply(plan);
        if let Some(rig) = stage.rig() {
            trouble.faults.end(rig, before, self.stats);
        }
        let after = &Snapshot::take(stage, self.sites);
        self.stats.meet("applies", 1);
        self.stats.meet("resources changed", applied.done.len());
        self.check_ending(&applied, trouble);
        if applied.run.code == Some(0) {
            for site in self.sites {
                claims.make(stage, &site.cluster);
            }
        }

        let (done, state) = (&applied.done, &State::of(self.terraform));
        let writes = Writes {
            changes,
            done,
            state,
            when_planned,
            before,
            after,
        };
        self.broken.extend(writes.broken());
        self.announced.add(changes);
        self.broken
            .extend(self.announced.broken(&self.start, after));
        for (key, is_announced) in losses::objects_in_use(changes, before, after) {
            self.stats.meet("objects deleted while in use", 1);
            self.broken
                .extend((!is_announced).then(|| format!("unannounced loss: {key} was in use")));
        }
        applied
    }

    /// An apply may fail only by an interrupt, by Rancher's refusal, or for a plan that is stale.
    fn check_ending(&mut self, applied: &Applied, trouble: &Trouble) {
        if applied.was_interrupted || applied.run.code == Some(0) {
            return;
        }
        let errors = shown::diagnostics(&applied.run.stdout, "error");
        assert!(!errors.is_empty(), "{}", applied.run);
        for (address, error) in errors {
            // The error of a destroy has no address.
            let was_refused = (trouble.faults.refused.iter())
                .any(|refused| *refused == address || address.is_empty());
            if was_refused && error.contains("Forbidden") {
                self.stats.meet("writes that Rancher refused", 1);
            } else if trouble.stale.contains(&address) && error.contains("plan") {
                self.stats.meet("stale plans that the provider refused", 1);
            } else {
                self.broken.push(format!("{address} failed: {error}"));
            }
        }
    }

    fn expect_none<'b>(&mut self, changes: impl IntoIterator<Item = &'b Change<'b>>) {
        self.broken.extend(changes.into_iter().map(|change| {
            let (address, arguments) = (&change.resource.address, change.differences());
            format!(
                "the next plan is not empty: {address} has {:?} for {arguments:?}",
                change.actions
            )
        }));
    }

    /// Once all is quiet: the machines that went, and any object that state does not have.
    fn take_stock(&mut self) {
        let end = Snapshot::take(self.stage, self.sites);
        self.broken.extend(self.announced.broken(&self.start, &end));
        let lost = losses::lost_machines(&self.start, &end);
        self.stats.meet("machines deleted", lost.values().sum());

        let state = State::of(self.terraform);
        let strays = end.objects.keys().filter(|key| !state.has_object(key));
        self.broken
            .extend(strays.map(|key| format!("unplanned write: {key} is left behind")));
    }
}
