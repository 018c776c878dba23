//! When a snapshot counts as taken, and what it does to nodes.

use std::time::Duration;

use acceptance_tests::Operation::Snapshot;
use acceptance_tests::{Behaviour, Health, Profile, Rig};

use super::*;

#[test]
fn an_upgrade_starts_only_once_its_snapshot_is_listed() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    let [_, dead, _] = create(&rig, terraform.var("snapshot_before_upgrade", true));

    // Beside a dead worker the planner never lets go of the Beacon.
    rig.set_health(CLUSTER, &dead, Health::Dead);
    terraform.var("kubernetes", NEXT_VERSION);
    for block in [Value::Null, json!(1)] {
        let run = terraform.var("snapshot", block).apply();
        run.fails_with("cannot be restored until Rancher lists it")
            .fails_with(&dead);
        assert_eq!(rig.cluster(CLUSTER)["spec"]["kubernetesVersion"], VERSION);
    }
    let plain = terraform
        .var("kubernetes", VERSION)
        .var("snapshot", 2)
        .apply();
    plain
        .succeeds()
        .warns("cannot be restored until Rancher lists it");
    assert_eq!(rig.operations(CLUSTER), [Snapshot; 3]);
    assert_eq!(rig.snapshots(CLUSTER).len(), 0);

    rig.set_health(CLUSTER, &dead, Health::Healthy);
    let earlier = rig.snapshots(CLUSTER).len();
    rig.set_timing(|timing| timing.listing = Duration::from_secs(2));
    let (sender, listed) = std::sync::mpsc::channel();
    rig.before(On::patch("/clusters/demo"), move |rancher| {
        sender.send(rancher.snapshots(CLUSTER).len()).unwrap();
    });
    terraform.var("kubernetes", NEXT_VERSION);
    terraform.apply().succeeds();
    assert_eq!(listed.try_iter().last(), Some(earlier + 1));
}

#[test]
fn the_plan_says_whether_an_operation_drains_on_this_rancher() {
    for profile in Profile::chosen_or(&[Profile::V2_11, Profile::V2_15]) {
        let rig = Rig::with(profile);
        let terraform = rig.terraform();
        create(&rig, &terraform);
        let drain = json!({"enabled": true});
        let strategy = json!({"controlPlaneDrainOptions": drain, "workerDrainOptions": drain});
        in_dashboard(&rig, json!({"upgradeStrategy": strategy}));

        for (block, nodes) in [("snapshot", 1), ("certificates", 3)] {
            let earlier = rig.drained(CLUSTER).len();
            let run = terraform.var(block, 1).apply();
            let is_announced = run.succeeds().text().contains("this Rancher drains");
            assert_eq!(is_announced, !profile.has(Behaviour::DrainHash));
            if block == "snapshot" {
                assert_eq!(run.text().contains("no grace period"), is_announced);
            }
            let drained = rig.drained(CLUSTER).len() - earlier;
            assert_eq!(drained, if is_announced { nodes } else { 0 }, "{block}");
        }
    }
}
