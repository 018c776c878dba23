//! The orders of calls by which Terraform replaces an object.

use serde_json::{Value as Json, json};

use super::{Process, summaries};
use crate::plugin::proto;

const NOTHING: [&str; 0] = [];

fn widget(name: &str) -> Json {
    json!({"zone": "top", "name": name, "serial": "1"})
}

/// What the delete is told, in the new process of the apply.
async fn deleted(prior: &Json, plan: &proto::PlanResponse) -> Vec<String> {
    let applied = Process::start().delete(prior, plan).await;
    Vec::from_iter(applied.diagnostics.into_iter().map(|one| one.summary))
}

#[tokio::test]
async fn a_forced_replacement_is_checked_in_its_second_call() {
    let (process, old) = (Process::start(), widget("taken"));
    let first = process.plan(&old, &old, b"uid").await;
    // Another resource, whose private state is the same, is planned in between.
    process.plan(&widget("b"), &widget("b"), b"uid").await;
    let second = process.plan_again(&old, &first).await;
    assert_eq!(summaries(&first.diagnostics), NOTHING);
    assert_eq!(
        summaries(&second.diagnostics),
        ["taken replaces taken (uid)"]
    );
    assert_eq!(deleted(&old, &second).await, ["taken replaces taken (uid)"]);

    let protected = json!({"zone": "top", "name": "a", "fault": "error"});
    let first = process.plan(&protected, &widget("a"), b"").await;
    let second = process.plan_again(&widget("a"), &first).await;
    assert_eq!(
        summaries(&second.diagnostics),
        ["a replaces a ()", "Refused"]
    );
}

#[tokio::test]
async fn a_changed_argument_is_checked_once_and_its_new_name_must_be_free() {
    let (process, old) = (Process::start(), widget("a"));
    let first = process.plan(&old, &widget("b"), b"uid").await;
    let second = process.plan_again(&widget("b"), &first).await;
    assert_eq!(summaries(&first.diagnostics), ["b replaces a (uid)"]);
    assert_eq!(summaries(&second.diagnostics), NOTHING);
    assert_eq!(deleted(&old, &second).await, ["b replaces a (uid)"]);

    let first = process.plan(&old, &widget("taken"), b"uid").await;
    let second = process.plan_again(&widget("taken"), &first).await;
    assert_eq!(summaries(&second.diagnostics), ["Taken"]);
}

#[tokio::test]
async fn an_update_saves_only_the_resources_own_private_state() {
    let (process, old) = (Process::start(), widget("a"));
    let plan = process.plan(&old, &old, b"u\nid").await;
    assert_eq!(
        process.apply(&old, &old, &plan.private).await.private,
        b"u\nid"
    );
}

#[tokio::test]
async fn a_tainted_object_is_checked_and_its_delete_gets_its_private_state() {
    let (process, old) = (Process::start(), widget("taken"));
    process.refresh(&old, "uid").await;
    let plan = process.plan_create(&old).await;
    assert_eq!(summaries(&plan.diagnostics), ["taken replaces taken (uid)"]);
    assert_eq!(deleted(&old, &plan).await, ["taken replaces taken (uid)"]);

    let unrefreshed = Process::start();
    unrefreshed.upgrade(&old).await;
    let plan = unrefreshed.plan_create(&old).await;
    assert_eq!(summaries(&plan.diagnostics), ["taken replaces taken ()"]);
}

#[tokio::test]
async fn a_tainted_object_is_checked_once_if_its_name_changes_too() {
    let (process, old, config) = (Process::start(), widget("a"), widget("b"));
    process.refresh(&old, "uid").await;
    let (one, other) = tokio::join!(process.plan_create(&config), process.plan_create(&config));
    let said = [&one, &other].map(|plan| summaries(&plan.diagnostics));
    assert_eq!(said.concat(), ["b replaces a (uid)"]);
    for plan in [one, other] {
        assert_eq!(deleted(&old, &plan).await, ["b replaces a (uid)"]);
    }
}

#[tokio::test]
async fn an_object_that_is_planned_or_gone_or_only_loaded_by_an_apply_is_not_tainted() {
    let process = Process::start();
    process.refresh(&widget("a"), "").await;
    process.plan(&widget("a"), &widget("a"), b"").await;
    process
        .refresh(&json!({"zone": "top", "name": "b"}), "")
        .await;
    process.upgrade(&widget("c")).await;
    for name in ["a", "b"] {
        let plan = process.plan_create(&widget(name)).await;
        assert_eq!((plan.diagnostics, plan.private), (vec![], vec![]));
    }
}

#[tokio::test]
async fn a_rename_without_a_move_is_refused_in_whichever_order_it_is_planned() {
    let (process, old) = (Process::start(), widget("taken"));
    process.refresh(&old, "").await;
    let (create, destroy) = tokio::join!(
        process.plan_create(&old),
        process.plan(&old, &Json::Null, b"")
    );
    assert_eq!(summaries(&create.diagnostics), ["Taken"]);
    assert_eq!(summaries(&destroy.diagnostics), NOTHING);

    process.refresh(&old, "").await;
    process.plan_create(&old).await;
    let late = process.plan(&old, &Json::Null, b"").await;
    assert_eq!(summaries(&late.diagnostics), ["Taken"]);
}

#[tokio::test]
async fn a_delete_after_a_create_of_the_same_name_is_part_of_a_replacement() {
    let process = Process::start();
    process.apply(&Json::Null, &widget("a"), b"").await;
    let failing = json!({"zone": "top", "name": "b", "fault": "error"});
    process.apply(&Json::Null, &failing, b"").await;
    for (name, expected) in [("a", &["a replaces a (uid)"][..]), ("b", &[])] {
        let plan = process.plan(&widget(name), &Json::Null, b"uid").await;
        let applied = process.delete(&widget(name), &plan).await;
        assert_eq!(summaries(&plan.diagnostics), expected);
        assert_eq!(summaries(&applied.diagnostics), expected);
    }
}
