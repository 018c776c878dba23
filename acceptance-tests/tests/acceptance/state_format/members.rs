//! The fixtures really hold what the other tests take them to hold.

use acceptance_tests::Rig;
use serde_json::Value;

use super::fixture::{Fixture, INSTANCE_LABEL};
use super::histories::{
    AUTOSCALED, AWAITING_ADDONS, BROKEN_MANIFEST, DEFERRABLE, DUE, GROUPS, HASHED_GROUPS, IMPORTED,
    MANIFESTS, MOVED, NODES, OPERATIONS, RENEWED, ROLLING_OUT, SEALED, SETTLED, UNCONFIRMED,
    UNTRACKED,
};
use super::{CLUSTER, MACHINE_CONFIG, MARKER, OBJECTS, RECORD, SECRET, private};

#[test]
fn the_fixtures_hold_every_member_of_private_state() {
    let mut present = vec![
        (
            UNTRACKED,
            CLUSTER,
            "/untracked/spec/localClusterAuthEndpoint",
        ),
        (ROLLING_OUT, CLUSTER, "/rolling_out"),
        (ROLLING_OUT, MACHINE_CONFIG, "/rolling_out"),
        (SETTLED, CLUSTER, "/operations/applied/etcd_snapshot_create"),
        (RENEWED, "rke2_registration_token.this", "/read_at"),
        (RENEWED, "rke2_registration_token.this", "/retired"),
        (SEALED, CLUSTER, "/untracked/spec/agentEnvVars"),
        (AWAITING_ADDONS, CLUSTER, "/awaited"),
        (AWAITING_ADDONS, CLUSTER, "/lineage"),
        (AWAITING_ADDONS, CLUSTER, "/rancher"),
        (NODES, "rke2_node.server", "/most_members"),
        (NODES, "rke2_node.worker", "/cluster/management_id"),
        (NODES, "rke2_secret_v2.inside", "/holder/management_id"),
        (GROUPS, "rke2_node_group.servers", "/group/has_servers"),
    ];
    let of_a_group = [
        "/cluster/management_id",
        "/group/proven",
        "/group/instances/instance-of-worker-1/since",
        "/group/instances/instance-of-worker-1/has_joined",
    ];
    present.extend(of_a_group.map(|pointer| (GROUPS, "rke2_node_group.workers", pointer)));
    let of_operations = [
        "/operations/record/etcd_snapshot_create/seen",
        "/operations/record/etcd_snapshot_create/highest",
        "/operations/record/etcd_snapshot_create/once",
        "/operations/record/rotate_encryption_keys/request",
        "/operations/endings/etcd_snapshot_create/request",
        "/operations/endings/etcd_snapshot_create/failed",
        "/operations/endings/rotate_certificates/superseded",
    ];
    present.extend(of_operations.map(|pointer| (OPERATIONS, CLUSTER, pointer)));
    let mut absent = vec![(
        OPERATIONS,
        CLUSTER,
        "/operations/endings/rotate_encryption_keys",
    )];
    for address in OBJECTS {
        present.extend([
            (SETTLED, address, "/uid"),
            (SETTLED, address, "/owned"),
            (UNCONFIRMED, address, "/unconfirmed"),
            (IMPORTED, address, "/uid"),
        ]);
        absent.extend([
            (IMPORTED, address, "/owned"),
            (MOVED, address, "/owned"),
            (MOVED, address, "/uid"),
        ]);
    }
    for pointer in ["/namespace", "/name", "/management_id"] {
        present.push((SETTLED, "rke2_registration_token.this", pointer));
        present.push((SETTLED, "rke2_cluster_sync.this", pointer));
        absent.push((MOVED, "rke2_cluster_sync.this", pointer));
    }

    for (members, expected) in [(present, true), (absent, false)] {
        for (history, address, pointer) in members {
            let path = format!("/{address}{pointer}");
            for fixture in Fixture::all_after(history) {
                let is_present = private::paths(&fixture.state).contains(&path);
                assert_eq!(is_present, expected, "{}: {path}", history.name);
            }
        }
    }
}

/// No release has pinned these histories yet.
#[test]
fn the_other_histories_write_the_newer_members() {
    let due = [
        (CLUSTER, "renews_kube_config"),
        ("rke2_cluster_sync.this", "renews_kube_config"),
        (SECRET, "released"),
    ];
    let of_a_group = [
        "group/orphaned",
        "group/instances/instance-of-worker-1/hash",
    ]
    .map(|member| ("rke2_node_group.workers", member));
    for (history, members) in [
        (DUE, &due[..]),
        (DEFERRABLE, &[(CLUSTER, "deferrable")]),
        (
            AUTOSCALED,
            &[
                (CLUSTER, "autoscaled_sizes"),
                (CLUSTER, "refreshed_version"),
            ],
        ),
        (HASHED_GROUPS, &of_a_group),
        (IMPORTED, &[(MACHINE_CONFIG, "imported")]),
        (BROKEN_MANIFEST, &[(CLUSTER, "readable_manifest")]),
    ] {
        let rig = Rig::new();
        let terraform = rig.terraform();
        history.play(&rig, &terraform);
        let written = private::paths(&Fixture::capture(&rig, &terraform).state);
        for (address, member) in members {
            let path = format!("/{address}/{member}");
            assert!(written.contains(&path), "{}: {path}", history.name);
        }
    }
}

#[test]
fn the_fixtures_hold_the_marks_of_machines() {
    for (history, node, key) in [
        (NODES, "server-1", "terraform-provider-rke2/held"),
        (NODES, "worker-1", "terraform-provider-rke2/held"),
        (GROUPS, "worker-1", "terraform-provider-rke2/retiring-since"),
        (
            GROUPS,
            "worker-1",
            "terraform-provider-rke2/removal-claimed-at",
        ),
        (GROUPS, "worker-1", INSTANCE_LABEL),
    ] {
        for fixture in Fixture::all_after(history) {
            assert!(fixture.names().contains(&format!("/{node}@{key}")), "{key}");
        }
    }
}

#[test]
fn the_fixtures_hold_digests_headings_and_awaited_addons() {
    for fixture in Fixture::all_after(SEALED) {
        let private = private::by_address(&fixture.state);
        let variable = &private[CLUSTER]["untracked"]["spec"]["agentEnvVars"][0];
        assert!(variable["value"].as_str().unwrap().starts_with("sealed:"));
        assert!(
            fixture
                .state
                .to_string()
                .contains(r#""secret_key":"sealed:"#)
        );
    }
    for fixture in Fixture::all_after(MANIFESTS) {
        let heading = "\n---\n# terraform-provider-rke2/manifests: ";
        assert_eq!(fixture.manifest.unwrap().matches(heading).count(), 2);
    }
    for fixture in Fixture::all_after(AWAITING_ADDONS) {
        let awaited = &fixture.annotations[CLUSTER]["terraform-provider-rke2/awaited"];
        assert!(awaited.ends_with(" manifest kube-system/rke2-ingress-nginx"));
    }
}

#[test]
fn the_fixtures_hold_the_annotations() {
    for fixture in Fixture::all_after(UNCONFIRMED) {
        let private = private::by_address(&fixture.state);
        for address in OBJECTS {
            let marker = &fixture.annotations[address][MARKER];
            assert_eq!(private[address]["unconfirmed"], *marker);
        }
    }
    for fixture in Fixture::all_after(OPERATIONS) {
        let record: Value = serde_json::from_str(&fixture.annotations[CLUSTER][RECORD]).unwrap();
        let private = private::by_address(&fixture.state);
        assert_eq!(private[CLUSTER]["operations"]["record"], record);
    }
}
