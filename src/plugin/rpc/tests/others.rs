use futures_util::TryStreamExt;
use serde_json::{Value as Json, json};

use super::fake::{SECRET, WIDGET};
use super::{call, identified, received, sent, summaries, widget};
use crate::plugin::proto::{self, action_event::Kind};

fn upgrade(version: i64, stored: &str) -> proto::UpgradeRequest {
    proto::UpgradeRequest {
        type_name: WIDGET.into(),
        version,
        stored: Some(proto::RawState {
            json: stored.into(),
        }),
    }
}

#[tokio::test]
async fn older_state_is_fitted_to_the_schema() {
    let response = call!(
        upgrade_resource_state,
        upgrade(0, r#"{"name": "a", "gone": 1}"#)
    );
    assert_eq!(received(response.value), widget(json!({"name": "a"})));
}

#[tokio::test]
async fn newer_or_damaged_state_is_refused() {
    for (version, stored, summary) in [
        (2, "{}", "The state was written by a newer provider"),
        (1, "[]", "Cannot read the stored state"),
        (1, "", "Cannot read the stored state"),
    ] {
        let response = call!(upgrade_resource_state, upgrade(version, stored));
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
    assert_eq!(parts, [("name", true, false), ("shelf", false, true)]);
}

#[tokio::test]
async fn import_takes_an_id_or_an_identity() {
    let identity = json!({"shelf": "top", "name": "b"});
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
        state: sent(json!({"shelf": "top", "serial": "1", "part": [{"serial": "2"}]})),
    };
    let config = received(call!(generate_resource_config, request).value);
    assert_eq!(config, widget(json!({"shelf": "top", "part": [{}]})));
}

#[tokio::test]
async fn an_action_streams_progress_and_ends_with_a_verdict_even_after_a_panic() {
    let request = proto::ConfigRequest {
        type_name: WIDGET.into(),
        config: sent(json!({"fault": "panic"})),
        client_capabilities: None,
    };
    let events = call!(invoke_action, request).map_ok(|event| event.kind.unwrap());
    let events: Vec<_> = events.try_collect().await.unwrap();
    let [Kind::Progress(progress), Kind::Completed(verdict)] = &events[..] else {
        panic!("unexpected events: {events:?}");
    };
    assert_eq!(progress.message, "started");
    assert_eq!(
        summaries(&verdict.diagnostics),
        ["Bug in the rke2 provider"]
    );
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
        assert!(
            events
                .iter()
                .all(|event| event.resource_object.is_some() == include_resource_object)
        );
        let found: Vec<_> = events
            .into_iter()
            .filter_map(|event| identified(event.identity))
            .collect();
        assert_eq!(found, ["top/a", "top/b"]);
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
