//! A workspace with several sites, which edits and another writer move on from round to round.

use std::time::Duration;

use acceptance_tests::{Role, Stage, Workspace};
use fastrand::Rng;

use super::apply::FLAGS;
use super::faults::Stalls;
use super::losses::Announced;
use super::model::{Site, in_parallel};
use super::round::Round;
use super::snapshot::Snapshot;
use super::state::State;
use super::stats::Stats;
use super::writer::{When, Writer};
use super::{edits, hcl, shown, sites};

const NODES: [(&str, &[Role]); 2] = [("s1", &Role::SERVER), ("w1", &[Role::Worker])];

pub struct World<'a> {
    stage: &'a Stage,
    terraform: Workspace,
    sites: Vec<Site>,
    writer: Writer<'a>,
    pub stats: Stats,
}

impl<'a> World<'a> {
    pub fn start(stage: &'a Stage) -> Self {
        let pools: &[bool] = match stage.rig() {
            Some(_) => &[false, true, true],
            None => &[false, false],
        };
        let site = |(number, has_pools): (usize, &bool)| sites::site(stage, number, *has_pools);
        let sites: Vec<_> = pools.iter().enumerate().map(site).collect();
        let custom = || sites.iter().filter(|site| !site.has_pools);
        stage.needs_nodes(NODES.len() * custom().count());

        let terraform = stage.terraform();
        terraform.write(hcl::configuration(&sites, 0, &State::of(&terraform)));
        terraform
            .run(&["apply", "-auto-approve", FLAGS[1]])
            .succeeds();
        in_parallel(custom(), |cluster| stage.start_nodes(cluster, &NODES));
        if let Some(rig) = stage.rig() {
            // Slow enough for an early return to be seen.
            rig.set_timing(|timing| timing.plan = Duration::from_millis(150));
        }
        Self {
            writer: Writer::new(stage, &sites),
            stats: Stats::default(),
            stage,
            terraform,
            sites,
        }
    }

    /// Gives the promises that the round broke.
    pub fn play(&mut self, number: usize, rng: &mut Rng) -> Vec<String> {
        let Self {
            stage,
            terraform,
            sites,
            writer,
            stats,
        } = self;
        stats.latest.clear();
        let mut flags = FLAGS.map(String::from).to_vec();
        for site in sites.iter_mut() {
            flags.extend(edits::draw(site, rng, stats));
        }
        let (sites, state) = (&*sites, &State::of(terraform));
        terraform.write(hcl::configuration(sites, number, state));
        let mut meddle = |when, rng: &mut Rng| {
            let write = |site| writer.write(site, state, when, rng, stats);
            let drifted: Vec<_> = sites.iter().flat_map(write).collect();
            in_parallel(sites, |cluster| stage.wait_until_ready(cluster));
            (drifted, Snapshot::take(stage, sites))
        };

        let (_, when_planned) = meddle(When::BeforeThePlan, rng);
        let plan = terraform.plan_with(&Vec::from_iter(flags.iter().map(String::as_str)));
        if plan.code != Some(0) {
            let errors = shown::diagnostics(&plan.stdout, "error");
            return vec![format!("the plan failed: {errors:#?}")];
        }
        let (stale, start) = match rng.bool() {
            true => meddle(When::AfterThePlan, rng),
            false => (Vec::new(), when_planned.clone()),
        };

        let round = Round {
            number,
            stage,
            terraform,
            sites,
            stats,
            start,
            announced: Announced::default(),
            stalls: Stalls::default(),
            broken: Vec::new(),
        };
        round.play(&plan, &when_planned, stale, rng)
    }
}
