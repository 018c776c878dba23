//! The oldest Rancher replaces a pool's machines where later ones change them in place.

use std::time::Duration;

use acceptance_tests::{Behaviour, Profile, Provider, Rig, shared};
use serde_json::Value;

#[test]
fn the_plan_says_whether_new_labels_replace_a_pools_machines() {
    for profile in Profile::chosen_or(&Profile::BOTH) {
        let rig = Rig::with(profile);
        rig.seed_sample("05");
        let (terraform, sample) = (rig.terraform(), shared::sample("05", Provider::Ours));
        terraform.write(&sample).apply().succeeds();
        let before = rig.machine_uids("pools-from-map");

        let plan = terraform.write(sample.replace("accelerator", "gpu")).plan();
        let impact = &plan.change("rke2_cluster_v2.this")["after"]["change_impact"];
        let replaces = !profile.has(Behaviour::PoolLabelsInPlace);
        assert_eq!(impact == "replace", replaces);
        assert_eq!(
            plan.text().contains("replace every machine of gpu"),
            replaces
        );
        rig.set_timing(|timing| timing.stale = Duration::from_millis(400));
        plan.apply().succeeds();

        // Read at once, since the rig's own ways to list machines let the cluster settle first.
        let path = "/v1/cluster.x-k8s.io.machines";
        let listed = rig
            .request(&rig.admin().token, "GET", path, Value::Null)
            .json();
        let machines = listed["data"].as_array().unwrap();
        let tainted = machines.iter().filter(|machine| {
            let taints = machine["metadata"]["annotations"]["rke.cattle.io/taints"].as_str();
            taints.is_some_and(|taints| taints.contains("example.com/gpu"))
        });
        assert_eq!(tainted.count(), 2);
        assert_eq!(rig.machine_uids("pools-from-map") != before, replaces);
    }
}
