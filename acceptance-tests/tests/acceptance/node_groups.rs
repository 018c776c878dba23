//! `rke2_node_group` on moto. The rig asserts quorum and capacity at every step of every apply.
//!
//! The roll that is killed at every step is among the portable tests.

mod accounts;
mod blindness;
mod dead;
mod destroys;
mod images;
mod load_balancers;
mod quotas;
mod rolls;
mod servers;
mod strangers;

use acceptance_tests::Tier::{Servers, Workers};
use acceptance_tests::{Boot, Groups, Plan, Reaction, Stage, Step, Tier};
use serde_json::{Value, json};

/// Groups whose resources are created, which writes only their annotations on the cluster.
fn bound(stage: &Stage, servers: usize, workers: usize) -> Groups<'_> {
    let groups = Groups::labelled(stage, servers, workers);
    groups.apply().succeeds();
    assert_only_records(&groups);
    groups
}

#[track_caller]
fn assert_only_records(groups: &Groups) {
    let is_record = |step: &Step| matches!(step, Step::Other(what) if what.contains("/clusters/") && what.contains("/metadata/annotations"));
    let writes = groups.take_writes();
    assert!(writes.iter().all(is_record), "{writes:?}");
}

/// The groups that the cluster's annotations name.
fn records(stage: &Stage, cluster: &str) -> Vec<String> {
    let annotations = &stage.cluster(cluster)["metadata"]["annotations"];
    let all = annotations.as_object().into_iter().flatten();
    let ours = all.filter(|(key, _)| key.starts_with("terraform-provider-rke2/node-group-"));
    let names = ours.filter_map(|(_, value)| value.as_str()?.split(' ').next());
    let mut names = Vec::from_iter(names.map(str::to_owned));
    names.sort();
    names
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
