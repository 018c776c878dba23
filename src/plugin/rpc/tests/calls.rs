//! Each call by itself.

use futures_util::{FutureExt, TryStreamExt};
use serde_json::json;
use tokio::sync::Notify;

use super::fake::SECRET;
use super::*;
use crate::plugin::proto::action_event::Kind;
use crate::terraform::Path;

const BUG: &str = "Bug in the rke2 provider";

async fn plan(prior: Json, config: Json) -> proto::PlanResponse {
    Process::start().plan(&prior, &config, b"stored").await
}

async fn apply(prior: Json, config: Json) -> proto::ApplyResponse {
    Process::start().apply(&prior, &config, b"stored").await
}

#[tokio::test]
async fn write_only_values_need_a_client_that_knows_them() {
    let request = |write_only_attributes_allowed| proto::ConfigRequest {
        type_name: WIDGET.into(),
        config: sent(json!({"part": [{}, {"password": SECRET}]})),
        client_capabilities: Some(proto::ClientCapabilities {
            write_only_attributes_allowed,
        }),
    };
    assert_eq!(
        call!(validate_resource_config, request(true)).diagnostics,
        []
    );

    let refusals = call!(validate_resource_config, request(false)).diagnostics;
    let paths: Vec<_> = refusals.into_iter().map(|refusal| refusal.path).collect();
    let password = Path::from("part").index(1).attribute("password");
    assert_eq!(paths, [Some(password.into())]);
}

#[tokio::test]
async fn an_object_that_is_gone_reads_as_null() {
    let state = json!({"zone": "top", "name": "a"});
    let response = Process::start().refresh(&state, "").await;
    assert_eq!(received(response.state), Value::Null);
    assert_eq!(response.identity, None);
}

#[tokio::test]
async fn only_an_existing_object_is_replaced() {
    let create = plan(Json::Null, json!({"name": "b"})).await;
    assert_eq!(create.requires_replace, []);
    assert_eq!(create.private, b"stored");
    assert_eq!(create.identity, None, "the zone is not known");

    let config = json!({"zone": "top", "name": "b"});
    let update = plan(json!({"name": "a"}), config).await;
    assert_eq!(update.requires_replace, [Path::from("name").into()]);
    assert_eq!(identified(update.identity).unwrap(), "top/b");
}

#[tokio::test]
async fn a_destroy_is_planned_and_can_be_refused() {
    let allowed = plan(json!({"name": "a"}), Json::Null).await;
    assert_eq!(received(allowed.planned), Value::Null);
    assert_eq!(allowed.private, b"stored");

    let refused = plan(json!({"fault": "error"}), Json::Null).await;
    assert_eq!(summaries(&refused.diagnostics), ["Refused"]);
}

#[tokio::test]
async fn a_panic_is_reported_without_its_message() {
    let response = plan(Json::Null, json!({"fault": "panic"})).await;
    assert_eq!(summaries(&response.diagnostics), [BUG]);
    assert!(!format!("{response:?}").contains(SECRET));
}

#[tokio::test]
async fn a_create_that_fails_after_the_object_exists_returns_its_state() {
    for (fault, summary) in [("error", "Refused"), ("panic", BUG)] {
        let config = json!({"zone": "top", "name": "a", "fault": fault});
        let response = apply(Json::Null, config.clone()).await;
        assert_eq!(summaries(&response.diagnostics), [summary]);
        assert_eq!(received(response.state), widget(config));
        assert_eq!(response.private, b"uid");
        assert_eq!(identified(response.identity).unwrap(), "top/a");
    }
}

#[tokio::test]
async fn a_failed_update_keeps_the_prior_state_and_a_failed_delete_leaves_that_to_terraform() {
    let prior = json!({"name": "a", "fault": "panic"});
    let config = json!({"name": "b", "fault": "error"});
    let response = apply(prior.clone(), config).await;
    assert_eq!(response.diagnostics.len(), 1);
    assert_eq!(received(response.state), widget(prior.clone()));
    assert_eq!(response.private, b"stored");

    let response = apply(prior, Json::Null).await;
    assert_eq!(response.diagnostics.len(), 1);
    assert_eq!(received(response.state), Value::Null);
}

#[tokio::test]
async fn a_delete_leaves_no_state() {
    let response = apply(json!({"name": "a"}), Json::Null).await;
    assert_eq!(response.diagnostics, []);
    assert_eq!(received(response.state), Value::Null);
}

#[tokio::test]
async fn a_write_outlives_a_dropped_call() {
    let resume = Arc::new(Notify::new());
    let service = Arc::new(Service::new(Arc::new(FakeProvider::new(resume.clone()))));
    let (process, config) = (Process(service.clone()), json!({"fault": "stall"}));

    let dropped = process
        .apply(&Json::Null, &config, b"stored")
        .now_or_never();
    assert!(dropped.is_none());
    tokio::task::yield_now().await;
    assert!(service.writes_finished().now_or_never().is_none());

    resume.notify_one();
    service.writes_finished().await;
    assert!(
        resume.notified().now_or_never().is_none(),
        "the write took the permit"
    );
}

#[tokio::test]
async fn older_state_is_fitted_to_the_schema() {
    let stored = r#"{"name": "a", "gone": 1}"#;
    let response = Process::start().upgrade_from(0, stored).await;
    assert_eq!(received(response.value), widget(json!({"name": "a"})));
}

#[tokio::test]
async fn newer_or_damaged_state_is_refused() {
    for (version, stored, summary) in [
        (2, "{}", "The state was written by a newer provider"),
        (1, "[]", "Cannot read the stored state"),
        (1, "", "Cannot read the stored state"),
    ] {
        let response = Process::start().upgrade_from(version, stored).await;
        assert_eq!(summaries(&response.diagnostics), [summary]);
        assert_eq!(response.value, None);
    }
}

#[tokio::test]
async fn parts_of_an_identity_that_have_defaults_are_optional() {
    let response = call!(get_resource_identity_schemas, proto::Empty {});
    let parts = response.schemas[WIDGET].attributes.iter();
    let parts: Vec<_> = parts
        .map(|p| (&*p.name, p.required_for_import, p.optional_for_import))
        .collect();
    assert_eq!(parts, [("name", true, false), ("zone", false, true)]);
}

#[tokio::test]
async fn import_takes_an_id_or_an_identity() {
    let identity = json!({"zone": "top", "name": "b"});
    let by_identity = Some(proto::Identity {
        value: sent(identity.clone()),
    });
    for (id, identity, expected) in [
        ("a", None, json!({"name": "a"})),
        ("", by_identity, identity),
    ] {
        let request = proto::ImportRequest {
            type_name: WIDGET.into(),
            id: id.into(),
            identity,
        };
        let imported = call!(import_resource_state, request).imported.remove(0);
        assert_eq!(received(imported.state), widget(expected));
    }
}

#[tokio::test]
async fn generated_configuration_has_no_outputs() {
    let request = proto::GenerateConfigRequest {
        type_name: WIDGET.into(),
        state: sent(json!({"zone": "top", "serial": "1", "part": [{"serial": "2"}]})),
    };
    let config = received(call!(generate_resource_config, request).value);
    assert_eq!(config, widget(json!({"zone": "top", "part": [{}]})));
}

#[tokio::test]
async fn an_action_streams_progress_and_ends_with_a_result_even_after_a_panic() {
    let request = proto::ConfigRequest {
        type_name: WIDGET.into(),
        config: sent(json!({"fault": "panic"})),
        client_capabilities: None,
    };
    let events = call!(invoke_action, request).map_ok(|event| event.kind.unwrap());
    let events: Vec<_> = events.try_collect().await.unwrap();
    let [Kind::Progress(progress), Kind::Completed(result)] = &events[..] else {
        panic!("unexpected events: {events:?}");
    };
    assert_eq!(progress.message, "started");
    assert_eq!(summaries(&result.diagnostics), [BUG]);
}

#[tokio::test]
async fn a_list_stops_at_its_limit_and_sends_objects_only_when_asked() {
    for include_resource_object in [false, true] {
        let request = proto::ListRequest {
            type_name: WIDGET.into(),
            config: None,
            include_resource_object,
            limit: 2,
        };
        let events: Vec<_> = call!(list_resource, request).try_collect().await.unwrap();
        for event in &events {
            assert_eq!(event.resource_object.is_some(), include_resource_object);
        }
        let found = events.into_iter().filter_map(|it| identified(it.identity));
        assert_eq!(Vec::from_iter(found), ["top/a", "top/b"]);
    }
}

#[tokio::test]
async fn a_function_gives_a_result_or_one_error() {
    let double = |argument: Json| proto::CallRequest {
        name: "double".into(),
        arguments: Vec::from_iter(sent(argument)),
    };
    let result = call!(call_function, double(json!(21))).result.unwrap();
    assert_eq!(result.msgpack, [42].as_slice());

    let error = call!(call_function, double(json!(0.5))).error.unwrap();
    assert_eq!((&*error.text, error.argument), ("not whole", Some(0)));

    let panic = call!(call_function, double(json!(i64::MAX))).error.unwrap();
    assert!(panic.text.starts_with("Bug in") && !panic.text.contains(SECRET));
}
