//! What the first plan and apply may do to a released state whose configuration is as it was.

use std::collections::BTreeMap;

use acceptance_tests::{Plan, Rig, Workspace, shared};
use serde_json::{Value, json};

use super::NAME;
use super::fixture::objects;
use crate::schema::members;

/// The outputs that tell of the latest change, and so are new with every update.
const OF_THE_LATEST_CHANGE: [&str; 3] = ["change_impact", "change_effects", "resource_version"];

/// Every attribute opens with its value. State that lacks what a later release records may plan an
/// update, which changes no value that the state has, and announces no effect on nodes.
pub fn assert_no_attribute_is_lost(workspace: &Workspace) {
    let (plan, state) = (workspace.plan_with(&["-refresh=false"]), workspace.state());
    for resource in state["resources"].as_array().unwrap() {
        let [kind, name] = ["type", "name"].map(|key| resource[key].as_str().unwrap());
        let address = format!("{kind}.{name}");
        let opened = &plan.change(&address)["before"];
        let mut lost = shared::differences(&resource["instances"][0]["attributes"], opened);
        // Later releases may add attributes.
        lost.retain(|line| !line.contains(": expected nothing,"));
        assert_eq!(lost, [""; 0], "{address}");
    }
    assert_only_records(&plan);
}

/// The same holds after a refresh. An apply then changes no object's content and nothing of any
/// node, and the next plan is empty.
pub fn assert_nothing_reaches_nodes(rig: &Rig, workspace: &Workspace) {
    let (before, plan) = (content(rig), workspace.plan());
    if plan.has_changes() {
        assert_only_records(&plan);
        plan.apply().succeeds();
        workspace.assert_empty_plan();
    }
    rig.settle(NAME);
    assert_eq!(shared::differences(&before, &content(rig)), [""; 0]);
}

fn assert_only_records(plan: &Plan) {
    for resource in plan.json()["resource_changes"].as_array().unwrap() {
        let (address, change) = (resource["address"].as_str().unwrap(), &resource["change"]);
        if plan.actions(address) == ["no-op"] {
            continue;
        }
        assert_eq!(plan.actions(address), ["update"], "{address}");
        for (name, before) in members(&change["before"]) {
            if !OF_THE_LATEST_CHANGE.contains(&name.as_str()) {
                let mut changed = shared::differences(before, &change["after"][name]);
                changed.retain(|line| !line.contains(": expected null,"));
                assert_eq!(changed, [""; 0], "{address}.{name}");
            }
        }
        if change["before"].get("change_impact").is_some() {
            assert_eq!(change["after"]["change_impact"], "none", "{address}");
        }
    }
}

fn content(rig: &Rig) -> Value {
    let objects = objects(rig).into_iter().map(|(address, (_, mut object))| {
        let members = object.as_object_mut().unwrap();
        members.retain(|key, _| key != "metadata" && key != "status");
        (address, object)
    });
    json!({
        "objects": BTreeMap::from_iter(objects),
        "machines": rig.machine_uids(NAME),
        "events of nodes": rig.events(NAME).len(),
        "operations": rig.operations(NAME).len(),
    })
}
