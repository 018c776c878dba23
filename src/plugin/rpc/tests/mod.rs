mod calls;
mod fake;
mod replacement;

use std::sync::Arc;

use serde_json::Value as Json;

use super::Service;
use crate::plugin::{codec, proto};
use crate::terraform::{Block, Value};
use fake::{FakeProvider, WIDGET, widget_block};

/// Makes one call through the routes of a process, or of a new one, and gives the response.
macro_rules! call {
    ($method:ident, $request:expr) => {
        call!(Process::start(), $method, $request)
    };
    ($process:expr, $method:ident, $request:expr) => {{
        use $crate::plugin::proto::provider_server::Provider;
        let answer = $process.0.clone().$method(tonic::Request::new($request));
        answer.await.unwrap().into_inner()
    }};
}
use call;

struct Process(Arc<Service>);

impl Process {
    fn start() -> Self {
        let provider = FakeProvider::new(Arc::default());
        Self(Arc::new(Service::new(Arc::new(provider))))
    }

    async fn upgrade_from(&self, version: i64, stored: &str) -> proto::ValueResponse {
        let json = stored.into();
        let request = proto::UpgradeRequest {
            type_name: WIDGET.into(),
            version,
            stored: Some(proto::RawState { json }),
        };
        call!(self, upgrade_resource_state, request)
    }

    async fn upgrade(&self, state: &Json) {
        let upgraded = self.upgrade_from(1, &state.to_string()).await;
        assert_eq!(upgraded.diagnostics, []);
    }

    async fn refresh(&self, state: &Json, private: &str) -> proto::ReadResponse {
        self.upgrade(state).await;
        let request = proto::ReadRequest {
            type_name: WIDGET.into(),
            state: sent(state.clone()),
            private: private.into(),
        };
        let read = call!(self, read_resource, request);
        assert_eq!(read.diagnostics, []);
        read
    }

    async fn plan(&self, prior: &Json, config: &Json, private: &[u8]) -> proto::PlanResponse {
        let request = proto::PlanRequest {
            type_name: WIDGET.into(),
            prior: sent(prior.clone()),
            config: sent(config.clone()),
            private: private.into(),
        };
        call!(self, plan_resource_change, request)
    }

    async fn plan_create(&self, config: &Json) -> proto::PlanResponse {
        self.plan(&Json::Null, config, b"").await
    }

    /// The second call of a replacement.
    async fn plan_again(&self, config: &Json, first: &proto::PlanResponse) -> proto::PlanResponse {
        self.plan(&Json::Null, config, &first.private).await
    }

    async fn apply(&self, prior: &Json, planned: &Json, private: &[u8]) -> proto::ApplyResponse {
        let request = proto::ApplyRequest {
            type_name: WIDGET.into(),
            prior: sent(prior.clone()),
            planned: sent(planned.clone()),
            config: sent(planned.clone()),
            private: private.into(),
        };
        call!(self, apply_resource_change, request)
    }

    async fn delete(&self, prior: &Json, plan: &proto::PlanResponse) -> proto::ApplyResponse {
        self.apply(prior, &Json::Null, &plan.private).await
    }
}

/// Sent as JSON, which unlike our encoder keeps write-only values.
fn sent(value: Json) -> Option<proto::DynamicValue> {
    Some(proto::DynamicValue {
        json: value.to_string().into(),
        ..Default::default()
    })
}

fn received(value: Option<proto::DynamicValue>) -> Value {
    assert!(value.is_some(), "the response has no value");
    codec::decode(value, &widget_block()).unwrap()
}

fn widget(json: Json) -> Value {
    widget_block().conform(&json)
}

/// The two parts of an identity, joined by a slash.
fn identified(identity: Option<proto::Identity>) -> Option<String> {
    let block = Block::new("", widget_block().attributes.into_iter().take(2));
    let parts = codec::decode(identity?.value, &block).unwrap();
    Some([parts.get("zone").text(), parts.get("name").text()].join("/"))
}

fn summaries(diagnostics: &[proto::Diagnostic]) -> Vec<&str> {
    diagnostics.iter().map(|d| d.summary.as_str()).collect()
}
