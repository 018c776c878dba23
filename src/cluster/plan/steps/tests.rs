use Operation::{Restore, RotateCertificates, RotateKeys, Snapshot};
use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::cluster::impact::Impact;
use crate::cluster::operations::{Operation, Request, Trigger};
use crate::cluster::spec::pointer::VERSION;
use crate::cluster::{Change, Terms};
use crate::kube::Object;
use crate::kube::strategies::seeded;
use crate::rancher::ServerVersion;
use crate::terraform::Value;

/// A cluster with one pool, and the same with the members of `edit` in its spec.
fn change(edit: serde_json::Value) -> Change {
    let spec = json!({
        "kubernetesVersion": "v1.32.5+rke2r1",
        "rkeConfig": {"machinePools": [{"name": "a", "workerRole": true}]},
    });
    let before = Object(json!({"spec": spec}));
    let mut after = before.clone();
    json_patch::merge(&mut after.0["spec"], &edit);
    Change { before, after }
}

fn upgrade() -> Change {
    change(json!({"kubernetesVersion": "v1.33.1+rke2r1"}))
}

fn new(operation: Operation) -> Request {
    Request::new(operation, Trigger::Raised(1), &Value::Null)
}

fn resumed(operation: Operation) -> Request {
    Request::new(operation, Trigger::Resume { request: 1 }, &Value::Null)
}

fn healthy(is_healthy: bool) -> Facts {
    Facts {
        is_healthy,
        ..Facts::default()
    }
}

fn on(version: &str) -> Facts {
    let mut facts = Facts::default();
    facts.server.version = Some(ServerVersion(version.into()));
    facts
}

fn outline(steps: &[Step]) -> String {
    let word = |step: &Step| match &step.act {
        Act::Operate(request) => request.operation.to_string(),
        Act::Prepare(precaution) => format!("{precaution:?}"),
        Act::Edit { .. } => "edit".into(),
        Act::Resume => "resume".into(),
    };
    Vec::from_iter(steps.iter().map(word)).join(", ")
}

fn worst(steps: &[Step]) -> Impact {
    steps.iter().map(Step::impact).max().unwrap()
}

#[test]
fn a_snapshot_precedes_a_restore_only_on_a_healthy_cluster() {
    let requests = Operation::ALL.map(new);
    let order = |facts| {
        outline(&steps(
            &change(json!({})),
            &requests,
            &Terms::default(),
            &facts,
        ))
    };
    let rest = "edit, certificate rotation, key rotation";
    assert_eq!(order(healthy(true)), format!("snapshot, restore, {rest}"));
    assert_eq!(order(healthy(false)), format!("restore, snapshot, {rest}"));
}

#[test]
fn an_upgrade_is_prepared_for_as_the_terms_say() {
    let order = |requests: &[Request], snapshot_before_upgrade, wait| {
        let terms = Terms {
            wait,
            snapshot_before_upgrade,
            ..Terms::default()
        };
        outline(&steps(&upgrade(), requests, &terms, &healthy(true)))
    };
    assert_eq!(order(&[], false, None), "AwaitIdle, edit");
    assert_eq!(order(&[], false, Some(false)), "edit");
    assert_eq!(order(&[], true, Some(false)), "Snapshot, edit");
    assert_eq!(
        order(&[new(Snapshot)], true, None),
        "snapshot, AwaitIdle, edit"
    );
    assert_eq!(
        order(&[resumed(RotateKeys), new(RotateCertificates)], true, None),
        "key rotation, Snapshot, edit, certificate rotation"
    );
}

#[test]
fn an_unfinished_rollout_is_awaited_after_what_could_mend_it() {
    let order = |wait| {
        let terms = Terms {
            wait,
            ..Terms::default()
        }
        .after(true);
        let requests = [new(Restore), new(RotateKeys)];
        outline(&steps(
            &change(json!({})),
            &requests,
            &terms,
            &healthy(false),
        ))
    };
    assert_eq!(order(None), "restore, edit, resume, key rotation");
    assert_eq!(order(Some(false)), "restore, edit, key rotation");
}

#[test]
fn the_impact_is_that_of_the_worst_step() {
    let impact = |change: &Change, requests: &[Request]| {
        worst(&steps(
            change,
            requests,
            &Terms::default(),
            &Facts::default(),
        ))
    };
    assert_eq!(impact(&change(json!({})), &[]), Impact::None);
    assert_eq!(
        impact(&change(json!({})), &[new(Snapshot)]),
        Impact::Reconfigure
    );
    assert_eq!(impact(&upgrade(), &[new(Snapshot)]), Impact::Restart);
    assert_eq!(impact(&upgrade(), &[new(Restore)]), Impact::Restore);
}

#[test]
fn an_older_rancher_adds_its_quirks() {
    let impact = |change: &Change, requests: &[Request], version| {
        worst(&steps(change, requests, &Terms::default(), &on(version)))
    };
    let pool = json!({"name": "a", "workerRole": true, "drainBeforeDelete": true});
    let draining = change(json!({"rkeConfig": {"machinePools": [pool]}}));
    assert_eq!(impact(&draining, &[], "v2.7.4"), Impact::Replace);
    assert_eq!(impact(&draining, &[], "v2.9.0"), Impact::Reconfigure);

    let Change { after, .. } = change(json!({
        "defaultPodSecurityAdmissionConfigurationTemplateName": "rancher-restricted",
        "rkeConfig": {"machineGlobalConfig": {"kube-apiserver-arg": ["v=2"]}},
    }));
    let shuffled = Change {
        before: after.clone(),
        after,
    };
    assert_eq!(impact(&shuffled, &[], "v2.9.0"), Impact::None);
    assert_eq!(
        impact(&shuffled, &[new(Snapshot)], "v2.9.0"),
        Impact::Restart
    );
    assert_eq!(
        impact(&shuffled, &[new(Snapshot)], "v2.12.3"),
        Impact::Reconfigure
    );
}

fn requests() -> impl Strategy<Value = Vec<Request>> {
    any::<[Option<bool>; 4]>().prop_map(|due| {
        let request = |(operation, is_resumed): (Operation, Option<bool>)| {
            Some(if is_resumed? {
                resumed(operation)
            } else {
                new(operation)
            })
        };
        Operation::ALL
            .into_iter()
            .zip(due)
            .filter_map(request)
            .collect()
    })
}

fn changes() -> impl Strategy<Value = Change> {
    let edits = vec![
        json!({}),
        json!({"kubernetesVersion": "v1.33.1+rke2r1"}),
        json!({"enableNetworkPolicy": true}),
        json!({"rkeConfig": {"machinePools": []}}),
    ];
    prop::sample::select(edits).prop_map(change)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_request_and_one_edit_come_in_a_safe_order(
        change in changes(),
        requests in requests(),
        (wait, snapshot_before_upgrade, is_healthy) in any::<(Option<bool>, bool, bool)>(),
    ) {
        let terms = Terms { wait, snapshot_before_upgrade, ..Terms::default() };
        let all = steps(&change, &requests, &terms, &healthy(is_healthy));
        let places = |wanted: &dyn Fn(&Act) -> bool| {
            Vec::from_iter((0..all.len()).filter(|place| wanted(&all[*place].act)))
        };
        let [edit] = places(&|act| matches!(act, Act::Edit { .. }))[..] else {
            panic!("not one edit: {}", outline(&all));
        };
        let precedes_rotation = edit + 1 < all.len();
        prop_assert_eq!(&all[edit].act, &Act::Edit { precedes_rotation });

        let resumptions = requests.iter().filter(|request| request.is_resumed()).count();
        for request in &requests {
            let is_it = |act: &Act| matches!(act, Act::Operate(it) if it.operation == request.operation);
            let [place] = places(&is_it)[..] else {
                panic!("not one {}: {}", request.operation, outline(&all));
            };
            prop_assert_eq!(place < resumptions, request.is_resumed());
            let is_late = matches!(request.operation, RotateCertificates | RotateKeys);
            prop_assert_eq!(place > edit, is_late && !request.is_resumed());
        }

        let fallbacks = places(&|act| match act {
            Act::Operate(request) => request.is_fallback,
            other => *other == Act::Prepare(Precaution::Snapshot),
        });
        let is_wanted = snapshot_before_upgrade && change.changes(VERSION);
        prop_assert_eq!(fallbacks.len(), usize::from(is_wanted));
        prop_assert!(fallbacks.iter().all(|place| *place < edit));

        // Terraform plans again at apply, and demands the same impact.
        let otherwise = steps(&change, &requests, &terms, &healthy(!is_healthy));
        prop_assert_eq!(worst(&all), worst(&otherwise));
        prop_assert_eq!(worst(&all) == Impact::None, change.is_empty() && requests.is_empty());
    }
}
