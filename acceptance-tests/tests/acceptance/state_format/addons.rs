//! Released manifests, and the wait for add-ons that a release left unfinished.

use acceptance_tests::{Hold, On};

use super::{CLUSTER, NAME, for_each_release, histories, unchanged};

#[test]
fn a_released_manifest_is_split_at_its_headings() {
    for_each_release(histories::MANIFESTS, |rig, workspace| {
        unchanged::assert_no_attribute_is_lost(workspace);
        unchanged::assert_nothing_reaches_nodes(rig, workspace);

        // An import has only Rancher's text to go by.
        let released = workspace.resource(CLUSTER);
        std::fs::remove_file(workspace.state_file()).unwrap();
        workspace.import(CLUSTER, "fleet-default/pinned").succeeds();
        let imported = workspace.resource(CLUSTER);
        for argument in ["additional_manifest", "manifests"] {
            let [released, imported] = [&released, &imported].map(|of| &of["rke_config"][0]);
            assert_eq!(imported[argument], released[argument], "{argument}");
        }
    });
}

#[test]
fn the_awaited_addons_are_waited_for_again() {
    for_each_release(histories::AWAITING_ADDONS, |rig, workspace| {
        let plan = workspace.plan();
        assert_eq!(plan.actions(CLUSTER), ["update"]);
        rig.release(NAME, Hold::Rollout);
        rig.settle(NAME);
        let inside = rig.attach_workload(NAME);
        inside.settle();

        let (mark, spec) = (rig.mark(), rig.cluster(NAME)["spec"].clone());
        plan.apply().succeeds();
        for read in ["/addons/addons", "rke2-ingress-nginx"] {
            let reads = rig.matching_since(mark, &On::get(read));
            assert!(!reads.is_empty(), "it never read {read}");
        }
        assert_eq!(rig.cluster(NAME)["spec"], spec);
        workspace.assert_empty_plan();
    });
}
