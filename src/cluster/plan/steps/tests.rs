use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::cluster::spec::{Impact, Trigger};
use crate::kube::Object;
use crate::kube::strategies::seeded;
use crate::rancher::ServerVersion;
use crate::terraform::Value;
use Operation::{Restore, RotateCertificates, RotateKeys, Snapshot};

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

fn healthy(is_healthy: bool) -> PlanContext {
    PlanContext {
        is_healthy,
        ..PlanContext::default()
    }
}

fn on(version: &str) -> PlanContext {
    let mut context = PlanContext::default();
    context.rancher_info.version = Some(ServerVersion(version.into()));
    context
}

fn outline(steps: &[Step]) -> String {
    let word = |step: &Step| match &step.kind {
        StepKind::Operate(request) => request.operation.to_string(),
        StepKind::Prepare(before_upgrade) => format!("{before_upgrade:?}"),
        StepKind::Edit { .. } => "edit".into(),
        StepKind::Resume => "resume".into(),
    };
    Vec::from_iter(steps.iter().map(word)).join(", ")
}

fn impact(change: &Change, requests: &[Request], context: &PlanContext) -> Impact {
    worst(&steps(change, requests, &ApplyOptions::default(), context))
}

fn worst(steps: &[Step]) -> Impact {
    effects::worst(&all_effects(steps))
}

#[test]
fn a_snapshot_precedes_a_restore_only_on_a_healthy_cluster() {
    let requests = Operation::ALL.map(new);
    let (change, options) = (change(json!({})), ApplyOptions::default());
    let order = |context| outline(&steps(&change, &requests, &options, &context));
    let rest = "edit, certificate rotation, key rotation";
    assert_eq!(order(healthy(true)), format!("snapshot, restore, {rest}"));
    assert_eq!(order(healthy(false)), format!("restore, snapshot, {rest}"));
}

#[test]
fn an_upgrade_is_prepared_for_as_the_options_say() {
    let order = |requests: &[Request], snapshot_before_upgrade, wait| {
        let options = ApplyOptions {
            wait,
            snapshot_before_upgrade,
            ..ApplyOptions::default()
        };
        outline(&steps(&upgrade(), requests, &options, &healthy(true)))
    };
    assert_eq!(order(&[], None, None), "Snapshot, edit");
    assert_eq!(order(&[], Some(false), None), "AwaitIdle, edit");
    assert_eq!(order(&[], Some(false), Some(false)), "edit");
    assert_eq!(order(&[], Some(true), Some(false)), "Snapshot, edit");
    assert_eq!(
        order(&[new(Snapshot)], None, None),
        "snapshot, AwaitIdle, edit"
    );
    assert_eq!(
        order(&[resumed(RotateKeys), new(RotateCertificates)], None, None),
        "key rotation, Snapshot, edit, certificate rotation"
    );
}

#[test]
fn only_a_later_minor_version_gets_a_snapshot_unasked() {
    let snapshots = |version: &str| {
        ApplyOptions::default().snapshots_before(&change(json!({"kubernetesVersion": version})))
    };
    let versions = ["v1.33.1+rke2r1", "v1.32.9+rke2r1", "v1.31.9+rke2r1"];
    assert_eq!(versions.map(snapshots), [true, false, false]);
}

#[test]
fn an_unfinished_rollout_is_awaited_after_what_could_mend_it() {
    let (change, requests) = (change(json!({})), [new(Restore), new(RotateKeys)]);
    let order = |wait| {
        let options = ApplyOptions {
            wait,
            ..ApplyOptions::default()
        };
        outline(&steps(
            &change,
            &requests,
            &options.after(true),
            &healthy(false),
        ))
    };
    assert_eq!(order(None), "restore, edit, resume, key rotation");
    assert_eq!(order(Some(false)), "restore, edit, key rotation");
}

#[test]
fn the_impact_is_that_of_the_worst_step() {
    let (unchanged, context) = (change(json!({})), PlanContext::default());
    for (change, requests, expected) in [
        (&unchanged, vec![], Impact::None),
        (&unchanged, vec![new(Snapshot)], Impact::Reconfigure),
        (&upgrade(), vec![new(Snapshot)], Impact::Restart),
        (&upgrade(), vec![new(Restore)], Impact::Restore),
    ] {
        assert_eq!(impact(change, &requests, &context), expected);
    }
}

#[test]
fn an_older_rancher_adds_its_side_effects() {
    let pool = json!({"name": "a", "workerRole": true, "drainBeforeDelete": true});
    let draining = change(json!({"rkeConfig": {"machinePools": [pool]}}));

    let Change { after, .. } = change(json!({
        "defaultPodSecurityAdmissionConfigurationTemplateName": "rancher-restricted",
        "rkeConfig": {"machineGlobalConfig": {"kube-apiserver-arg": ["v=2"]}},
    }));
    let shuffled = Change::none(&after);
    for (change, requests, version, expected) in [
        (&draining, vec![], "v2.7.4", Impact::Replace),
        (&draining, vec![], "v2.9.0", Impact::Reconfigure),
        (&shuffled, vec![], "v2.9.0", Impact::None),
        (&shuffled, vec![new(Snapshot)], "v2.9.0", Impact::Restart),
        (
            &shuffled,
            vec![new(Snapshot)],
            "v2.12.3",
            Impact::Reconfigure,
        ),
    ] {
        assert_eq!(impact(change, &requests, &on(version)), expected);
    }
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
        let options = ApplyOptions { wait, snapshot_before_upgrade: Some(snapshot_before_upgrade), ..ApplyOptions::default() };
        let all = steps(&change, &requests, &options, &healthy(is_healthy));
        let places = |wanted: &dyn Fn(&StepKind) -> bool| {
            Vec::from_iter((0..all.len()).filter(|place| wanted(&all[*place].kind)))
        };
        let [edit] = places(&|kind| matches!(kind, StepKind::Edit { .. }))[..] else {
            panic!("not one edit: {}", outline(&all));
        };
        let precedes_rotation = edit + 1 < all.len();
        prop_assert_eq!(&all[edit].kind, &StepKind::Edit { precedes_rotation });

        let resumptions = requests.iter().filter(|request| request.is_resumed()).count();
        for request in &requests {
            let is_it = |kind: &StepKind| matches!(kind, StepKind::Operate(it) if it.operation == request.operation);
            let [place] = places(&is_it)[..] else {
                panic!("not one {}: {}", request.operation, outline(&all));
            };
            prop_assert_eq!(place < resumptions, request.is_resumed());
            let is_late = matches!(request.operation, RotateCertificates | RotateKeys);
            prop_assert_eq!(place > edit, is_late && !request.is_resumed());
        }

        let fallbacks = places(&|kind| match kind {
            StepKind::Operate(request) => request.is_fallback,
            other => *other == StepKind::Prepare(BeforeUpgrade::Snapshot),
        });
        let is_wanted = snapshot_before_upgrade && change.changes(VERSION);
        prop_assert_eq!(fallbacks.len(), usize::from(is_wanted));
        prop_assert!(fallbacks.iter().all(|place| *place < edit));

        // Terraform plans again at apply, and demands the same impact.
        let otherwise = steps(&change, &requests, &options, &healthy(!is_healthy));
        prop_assert_eq!(worst(&all), worst(&otherwise));
        prop_assert_eq!(worst(&all) == Impact::None, change.is_empty() && requests.is_empty());
    }
}
