//! What `cargo live` does to a Rancher that others use. The stand-in plays that Rancher here.

use std::panic::{self, AssertUnwindSafe};

use acceptance_tests::{Kind, Rig, Role, Stage, Variables, scratch_directory};
use serde_json::json;

fn variables(rig: &Rig) -> Variables {
    let variables = rig.environment();
    variables.map(|(name, value)| (name.into(), value)).into()
}

fn create_cluster(stage: &Stage, name: &str) {
    let spec = json!({"kubernetesVersion": "v1.31.1+rke2r1", "rkeConfig": {}});
    stage.create(
        Kind::Cluster,
        json!({"metadata": {"name": name}, "spec": spec}),
    );
}

#[test]
fn a_failed_test_removes_what_it_made_and_nothing_else() {
    let rig = Rig::new();
    rig.create_cluster("edge", "v1.31.1+rke2r1");
    rig.seed_machine_config("edge");
    let directory = scratch_directory();
    let log = directory.path().join("calls");
    let mut variables = variables(&rig);
    for name in ["LIVE_JOIN", "LIVE_DROP"] {
        variables.insert(name.into(), format!("echo >>{log:?} {name}"));
    }

    let stage = Stage::live(&variables);
    let name = stage.name("edge");
    let failure = panic::catch_unwind(AssertUnwindSafe(|| {
        let stage = stage;
        create_cluster(&stage, &name);
        stage.create(Kind::Secret, json!({"metadata": {"name": name}}));
        stage.join(&name, "s1", &[Role::Worker]);
        panic::resume_unwind(Box::new("the test fails"));
    }));

    assert!(failure.is_err_and(|cause| cause.downcast_ref() == Some(&"the test fails")));
    assert_eq!(rig.find(Kind::Cluster, &name), None);
    assert_eq!(rig.find(Kind::Secret, &name), None);
    assert!(rig.cluster("edge")["metadata"]["deletionTimestamp"].is_null());
    rig.get(Kind::MachineConfig("Amazonec2Config"), "edge");
    let calls = std::fs::read_to_string(log).unwrap();
    let [join, drop] = calls.lines().collect::<Vec<_>>().try_into().unwrap();
    assert!(join.starts_with(&format!("LIVE_JOIN {name} s1 ")) && join.ends_with(" --worker"));
    assert_eq!(drop, format!("LIVE_DROP {name}"));
}

#[test]
fn a_test_that_lacks_a_command_is_not_run() {
    let rig = Rig::new();
    let reason = |more: &[(&str, &str)], body: fn(&Stage)| {
        let mut variables = variables(&rig);
        variables.extend(
            more.iter()
                .map(|(name, value)| ((*name).into(), (*value).into())),
        );
        Stage::live(&variables).play(body)
    };
    let two_nodes: fn(&Stage) = |stage| stage.needs_nodes(2);
    assert_eq!(reason(&[], two_nodes), Some("needs LIVE_JOIN".into()));
    assert_eq!(reason(&[("LIVE_JOIN", "true")], two_nodes), None);
    assert!(reason(&[("LIVE_JOIN", "true"), ("LIVE_NODES", "1")], two_nodes).is_some());
    let events: fn(&Stage) = |stage| drop(stage.events("edge"));
    assert_eq!(reason(&[], events), Some("needs LIVE_EVENTS".into()));
}
