mod fake;
mod lifecycle;
mod others;

use std::sync::Arc;

use serde_json::Value as Json;

use super::Service;
use crate::plugin::{codec, proto};
use crate::terraform::{Block, Value};
use fake::{FakeProvider, widget_block};

fn service() -> Arc<Service> {
    Arc::new(Service::new(Arc::new(FakeProvider::new(Arc::default()))))
}

/// Makes one call through the service's routes, and gives the response.
macro_rules! call {
    ($method:ident, $request:expr) => {
        $crate::plugin::proto::provider_server::Provider::$method(
            $crate::plugin::rpc::tests::service(),
            tonic::Request::new($request),
        )
        .await
        .unwrap()
        .into_inner()
    };
}
use call;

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

/// An identity as `shelf/name`.
fn identified(identity: Option<proto::Identity>) -> Option<String> {
    let block = Block::new("", widget_block().attributes.into_iter().take(2));
    let parts = codec::decode(identity?.value, &block).unwrap();
    Some([parts.get("shelf").text(), parts.get("name").text()].join("/"))
}

fn summaries(diagnostics: &[proto::Diagnostic]) -> Vec<&str> {
    diagnostics.iter().map(|d| d.summary.as_str()).collect()
}
