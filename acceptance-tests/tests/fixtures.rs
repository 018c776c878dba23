//! What a fresh clone uses in place of Rancher's own files, held against those files.

use acceptance_tests::{Behaviour, Stage, not_run, scenarios, shared};
use serde_json::Value;

scenarios![
    the_outline_of_a_cluster_fits_ranchers_crd,
    our_release_fits_ranchers_list,
];

fn main() -> std::process::ExitCode {
    acceptance_tests::run_suite(&[SCENARIOS])
}

const CRD: &str = "/k8s/clusters/local/apis/apiextensions.k8s.io/v1/customresourcedefinitions/\
                   clusters.provisioning.cattle.io";

/// The paths of `ours` that `theirs` lacks, or has with another type.
fn mismatches(path: &str, ours: &Value, theirs: &Value) -> Vec<String> {
    let keywords = ["type", "x-kubernetes-int-or-string"];
    if keywords
        .iter()
        .any(|keyword| ours[keyword] != theirs[keyword])
    {
        return vec![path.into()];
    }
    let mut found = Vec::new();
    for (name, property) in ours["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}/{name}");
        found.extend(mismatches(&path, property, &theirs["properties"][name]));
    }
    for each in ["items", "additionalProperties"] {
        if let Some(ours) = ours.get(each) {
            found.extend(mismatches(&format!("{path}/*"), ours, &theirs[each]));
        }
    }
    found
}

fn the_outline_of_a_cluster_fits_ranchers_crd(stage: &Stage) {
    if !stage.is_live() && shared::crds().is_none() {
        not_run("needs Rancher's CRDs in ../shared/crds");
    }
    if !stage.profile().has(Behaviour::PoolUserdata) {
        not_run("the outline is that of a newer Rancher");
    }
    let definition = stage.request("GET", CRD, Value::Null).json();
    let theirs = &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    assert_eq!(
        mismatches("", &shared::own_cluster_schema(), theirs),
        [""; 0]
    );
}

fn our_release_fits_ranchers_list(_: &Stage) {
    let Some(newest) = shared::releases().and_then(|mut releases| releases.pop()) else {
        not_run("needs Rancher's release list in ../shared/reference");
    };
    let ours = shared::own_release();
    assert_eq!(ours["featureVersions"], newest["featureVersions"]);
    for side in ["serverArgs", "agentArgs"] {
        for (name, setting) in ours[side].as_object().expect("settings") {
            assert_eq!(setting["type"], newest[side][name]["type"], "{name}");
        }
    }
}
