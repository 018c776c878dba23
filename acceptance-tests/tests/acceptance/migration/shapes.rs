//! Configurations that teams have and the samples lack. Each is a file in `shapes`.

use std::fs;

use acceptance_tests::{Cli, Kind, Rig, shared};
use serde_json::json;

use super::{Fleet, written_since};

fn shapes() -> Fleet {
    let directory = shared::checkout().join("acceptance-tests/tests/acceptance/migration/shapes");
    let files = fs::read_dir(directory).unwrap();
    let module = |file: std::io::Result<fs::DirEntry>| {
        let path = file.unwrap().path();
        let name = path.file_stem().unwrap().display().to_string();
        (name, fs::read_to_string(path).unwrap())
    };
    Fleet(files.map(module).collect())
}

#[test]
fn other_configurations_switch_without_a_write() {
    let (rig, mut fleet) = (Rig::new(), shapes());
    rig.enable_agent_scheduling();
    rig.seed_credential("cc-shared");
    rig.seed_machine_config("nc-servers");
    rig.seed_machine_config("nc-web");
    let upstream = fleet.with_upstream(&rig);
    upstream.apply().succeeds();
    let web = "/spec/rkeConfig/machinePools/1/quantity";
    let scale = json!([{"op": "replace", "path": web, "value": 3}]);
    rig.patch(Kind::Cluster, "autoscaled", scale);
    upstream
        .run(&["apply", "-refresh-only", "-auto-approve"])
        .succeeds();
    let (state, mark) = (upstream.state(), rig.mark());

    let workspaces = [
        fleet.moving(&rig, Cli::Terraform, &state),
        fleet.importing(&rig, Cli::OpenTofu, &state),
    ];
    for workspace in &workspaces {
        let plan = workspace.plan();
        fleet.assert_no_impact(&plan, &[]);
        // Terraform shows a block that the configuration has and state lacks, whatever it holds. The
        // last has registries in an order that upstream's state does not keep.
        let changes = fleet.changes(&plan);
        assert!(
            changes
                .keys()
                .eq(&["blank-selector", "copied-file", "empty-blocks", "k3s"]),
            "{changes:#?}"
        );
        plan.apply().succeeds();
        assert_eq!(written_since(&rig, mark), [""; 0]);
        workspace.assert_empty_plan();
    }

    // The first real change leaves the rest as it is, and so does dropping the workarounds.
    let specs = |fleet: &Fleet| -> Vec<_> {
        let clusters = fleet.0.keys();
        clusters
            .map(|name| rig.cluster(name)["spec"].take())
            .collect()
    };
    let before = specs(&fleet);
    fleet.replace(
        "copied-file",
        "machine_selector_files {",
        "dynamic \"machine_selector_files\" {\nfor_each = []\ncontent {",
    );
    *fleet.0.get_mut("copied-file").unwrap() += "}\n";
    let argument =
        r#", "admission-control-config-file=/etc/rancher/rke2/config/rancher-psact.yaml""#;
    fleet.replace("copied-argument", argument, "");
    for name in ["agents", "autoscaled", "copied-argument", "k3s"] {
        fleet.replace(
            name,
            "  kubernetes_version",
            "  labels = { a = 1 }\n  kubernetes_version",
        );
    }
    let [moved, _] = &workspaces;
    fleet.write_renamed(moved, "");
    let plan = moved.plan();
    fleet.assert_no_impact(&plan, &[]);
    plan.apply().succeeds();
    assert_eq!(
        written_since(&rig, mark),
        ["agents", "autoscaled", "copied-argument", "k3s"]
    );
    assert_eq!(specs(&fleet), before);
    moved.assert_empty_plan();
}
