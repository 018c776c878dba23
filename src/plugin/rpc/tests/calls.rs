use std::sync::Arc;

use futures_util::FutureExt;
use serde_json::{Value as Json, json};
use tokio::sync::Notify;

use super::fake::{FakeProvider, SECRET, WIDGET};
use super::{Service, call, identified, received, sent, summaries, widget};
use crate::plugin::proto::{self, provider_server::Provider};
use crate::terraform::{Path, Value};

const BUG: &str = "Bug in the rke2 provider";

fn plan(prior: Json, config: Json) -> proto::PlanRequest {
    proto::PlanRequest {
        type_name: WIDGET.into(),
        prior: sent(prior),
        config: sent(config),
        private: b"stored".into(),
    }
}

fn apply(prior: Json, config: Json) -> proto::ApplyRequest {
    proto::ApplyRequest {
        type_name: WIDGET.into(),
        prior: sent(prior),
        planned: sent(config.clone()),
        config: sent(config),
        private: b"stored".into(),
    }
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
    let request = proto::ReadRequest {
        type_name: WIDGET.into(),
        state: sent(json!({"shelf": "top", "name": "a"})),
        private: Vec::new(),
    };
    let response = call!(read_resource, request);
    assert_eq!(received(response.state), Value::Null);
    assert_eq!(response.identity, None);
}

#[tokio::test]
async fn only_an_existing_object_is_replaced() {
    let create = call!(plan_resource_change, plan(Json::Null, json!({"name": "b"})));
    assert_eq!(create.requires_replace, []);
    assert_eq!(create.private, b"stored");
    assert_eq!(create.identity, None, "the shelf is not known");

    let config = json!({"shelf": "top", "name": "b"});
    let update = call!(plan_resource_change, plan(json!({"name": "a"}), config));
    assert_eq!(update.requires_replace, [Path::from("name").into()]);
    assert_eq!(identified(update.identity).unwrap(), "top/b");
}

#[tokio::test]
async fn a_destroy_is_planned_and_can_be_refused() {
    let allowed = call!(plan_resource_change, plan(json!({"name": "a"}), Json::Null));
    assert_eq!(received(allowed.planned), Value::Null);
    assert_eq!(allowed.private, b"stored");

    let refused = call!(
        plan_resource_change,
        plan(json!({"fault": "error"}), Json::Null)
    );
    assert_eq!(summaries(&refused.diagnostics), ["Refused"]);
}

#[tokio::test]
async fn a_panic_is_reported_without_its_message() {
    let response = call!(
        plan_resource_change,
        plan(Json::Null, json!({"fault": "panic"}))
    );
    assert_eq!(summaries(&response.diagnostics), [BUG]);
    assert!(!format!("{response:?}").contains(SECRET));
}

#[tokio::test]
async fn a_create_that_fails_after_the_object_exists_returns_its_state() {
    for (fault, summary) in [("error", "Refused"), ("panic", BUG)] {
        let config = json!({"shelf": "top", "name": "a", "fault": fault});
        let response = call!(apply_resource_change, apply(Json::Null, config.clone()));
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
    let response = call!(apply_resource_change, apply(prior.clone(), config));
    assert_eq!(response.diagnostics.len(), 1);
    assert_eq!(received(response.state), widget(prior.clone()));
    assert_eq!(response.private, b"stored");

    let response = call!(apply_resource_change, apply(prior, Json::Null));
    assert_eq!(response.diagnostics.len(), 1);
    assert_eq!(received(response.state), Value::Null);
}

#[tokio::test]
async fn a_delete_leaves_no_state() {
    let response = call!(
        apply_resource_change,
        apply(json!({"name": "a"}), Json::Null)
    );
    assert_eq!(response.diagnostics, []);
    assert_eq!(received(response.state), Value::Null);
}

#[tokio::test]
async fn a_write_outlives_a_dropped_call() {
    let resume = Arc::new(Notify::new());
    let service = Arc::new(Service::new(Arc::new(FakeProvider::new(resume.clone()))));
    let request = tonic::Request::new(apply(Json::Null, json!({"fault": "stall"})));

    assert!(
        service
            .clone()
            .apply_resource_change(request)
            .now_or_never()
            .is_none()
    );
    tokio::task::yield_now().await;
    assert!(service.writes_finished().now_or_never().is_none());

    resume.notify_one();
    service.writes_finished().await;
    assert!(
        resume.notified().now_or_never().is_none(),
        "the write took the permit"
    );
}
