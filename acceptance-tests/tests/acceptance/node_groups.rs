//! `rke2_node_group` on moto. The rig asserts quorum and capacity at every step of every apply.
//!
//! The roll that is killed at every step is among the portable tests.

mod blindness;
mod dead;
mod images;
mod rolls;
mod servers;

use acceptance_tests::Tier::{Servers, Workers};
use acceptance_tests::{Boot, Groups, Plan, Reaction, Stage, Step, Tier};
use serde_json::{Value, json};

/// Groups whose resources are created, which writes nothing.
fn bound(stage: &Stage, servers: usize, workers: usize) -> Groups<'_> {
    let groups = Groups::labelled(stage, servers, workers);
    groups.apply().succeeds();
    assert_eq!(groups.take_writes(), []);
    groups
}

/// The outdated, dead and never-joined instances that the plan's refresh found.
fn counts(plan: &Plan, tier: Tier) -> Value {
    let before = &plan.change(&Groups::address(tier))["before"];
    let kinds = ["outdated", "dead", "never_joined"];
    json!(kinds.map(|kind| &before[format!("{kind}_instances")]))
}

fn impact<'a>(plan: &'a Plan, tier: Tier) -> &'a Value {
    &plan.change(&Groups::address(tier))["after"]["change_impact"]
}

/// The steps since this was last asked that add or take a node.
fn moves(groups: &Groups) -> Vec<Step> {
    let mut writes = groups.take_writes();
    writes.retain(|step| !matches!(step, Step::Mark(..) | Step::Other(_)));
    writes.dedup();
    writes
}

#[track_caller]
fn assert_finished(groups: &Groups, tier: Tier, size: usize, version: u64) {
    groups.assert_group(tier, size, version);
    groups.assert_nothing_is_left_over();
    groups.terraform.assert_empty_plan();
}
