//! Norman, at `/v3`: flat objects, and paths that ignore letter case.
//!
//! Follows `pkg/api/norman/server/managementstored/setup.go` and `parse/builder/builder.go` of
//! rancher/norman.

mod clusters;
mod credentials;
pub(super) mod kubeconfigs;
mod registration_tokens;
pub(super) mod tokens;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::{Value, json};

use super::accounts::is_standard_user;
use super::http::{Call, Outcome, Reply};
use super::json::Json;
use super::profile::Behaviour;
use super::webhook::SCHEDULING_FEATURE;
use super::{State, management, steve};
use crate::harness::lock;

const SCHEMAS: [&str; 10] = [
    "cloudCredential",
    "cluster",
    "clusterRegistrationToken",
    "kontainerDriver",
    "node",
    "nodeDriver",
    "project",
    "setting",
    "token",
    "user",
];

/// One authenticated call.
struct Norman<'a> {
    state: &'a Arc<State>,
    call: &'a Call,
    user: &'a str,
}

pub(super) async fn handle(
    state: &Arc<State>,
    call: &Call,
    user: &str,
    segments: &[&str],
) -> Outcome {
    let (collection, id) = match segments {
        [] | ["schemas"] => {
            return Ok(steve::schemas(
                &format!("{}/v3", state.url),
                SCHEMAS.into_iter().map(Into::into),
            ));
        }
        [collection] => (collection.to_lowercase(), None),
        [collection, id] => (collection.to_lowercase(), Some(*id)),
        _ => return Err(not_found("failed to find schema")),
    };
    let norman = Norman { state, call, user };
    match (
        collection.strip_suffix('s').unwrap_or(&collection),
        call.method.as_str(),
        id,
    ) {
        ("setting", "GET", Some(name)) => setting(state, name),
        ("setting", "GET", None) => Ok(norman.list(
            lock(&state.settings)
                .iter()
                .map(|(name, value)| setting_object(name, value)),
        )),
        ("feature", "GET", Some(SCHEDULING_FEATURE))
            if state.profile.has(Behaviour::AgentScheduling) =>
        {
            let value = state.webhook.is_scheduling_on.load(SeqCst).then_some(true);
            let status = json!({"default": false, "lockedValue": null});
            Ok(Reply::object(
                200,
                &json!({"id": id, "value": value, "status": status}),
            ))
        }
        ("user", "GET", None) => Ok(norman.list([norman.me()])),
        ("nodedriver" | "kontainerdriver", "GET", Some(id)) => Ok(Reply::object(
            200,
            &json!({"id": id, "state": "active", "active": true}),
        )),
        ("cluster", ..) => norman.clusters(id),
        ("node", "GET", None) => Ok(norman.nodes()),
        ("project", "GET", None) => Ok(norman.projects()),
        ("clusterregistrationtoken", ..) => norman.registration_tokens(id),
        ("token", ..) => norman.tokens(id),
        ("cloudcredential", ..) => norman.credentials(id).await,
        _ => Err(not_found(&format!("failed to find schema {collection}"))),
    }
}

pub(super) fn setting(state: &State, name: &str) -> Outcome {
    let value = state
        .setting(name)
        .ok_or_else(|| management::hidden("", "settings", name))?;
    Ok(Reply::object(200, &setting_object(name, &value)))
}

fn setting_object(name: &str, value: &str) -> Value {
    json!({"id": name, "name": name, "type": "setting", "value": value, "default": ""})
}

fn not_found(message: &str) -> Reply {
    Reply::rancher_error(404, "NotFound", message)
}

impl Norman<'_> {
    fn me(&self) -> Value {
        let username = if is_standard_user(self.user) {
            self.user
        } else {
            "admin"
        };
        json!({"id": self.user, "type": "user", "username": username, "me": true, "enabled": true})
    }

    /// Adds the id, type and links of a resource.
    fn resource(&self, kind: &str, id: &str, mut object: Value) -> Value {
        let link = format!("{}/v3/{kind}s/{id}", self.state.url);
        object["links"] = json!({"self": link, "update": link, "remove": link});
        object["type"] = kind.into();
        object["id"] = id.into();
        object
    }

    /// A collection, filtered by the query parameters that name text fields.
    fn list(&self, objects: impl IntoIterator<Item = Value>) -> Reply {
        let filters: Vec<_> = self.call.parameters().collect();
        let fits = |object: &Value| {
            filters
                .iter()
                .all(|(field, value)| object[field].as_str().is_none_or(|text| text == value))
        };
        let mut data: Vec<_> = objects.into_iter().filter(fits).collect();
        let mut pagination = json!({"total": data.len()});
        // The store of API tokens has no pages.
        let limit = self
            .call
            .parameter("limit")
            .filter(|_| self.call.path != "/v3/tokens");
        if let Some(limit) = limit.and_then(|limit| limit.parse::<usize>().ok()) {
            let marker = self.call.parameter("marker").unwrap_or_default();
            data.sort_by(|a, b| a["id"].as_str().cmp(&b["id"].as_str()));
            data.retain(|object| object["id"].as_str() >= Some(&*marker));
            if let Some(next) = data.get(limit).and_then(|next| next["id"].as_str()) {
                let (url, path) = (&self.state.url, &self.call.path);
                pagination["next"] = format!("{url}{path}?limit={limit}&marker={next}").into();
                pagination["partial"] = true.into();
            }
            data.truncate(limit);
        }
        Reply::object(
            200,
            &json!({"type": "collection", "pagination": pagination, "data": data}),
        )
    }

    /// The request's body as a store gets it, with every text trimmed.
    fn input(&self) -> Value {
        trimmed(self.call.json())
    }

    fn method_not_allowed(&self) -> Reply {
        Reply::rancher_error(
            405,
            "MethodNotAllow",
            &format!("Method {} not supported", self.call.method),
        )
    }
}

fn trimmed(value: Value) -> Value {
    match value {
        Value::String(text) => text.trim().into(),
        Value::Array(items) => items.into_iter().map(trimmed).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .map(|(key, value)| (key, trimmed(value)))
            .collect(),
        other => other,
    }
}

/// Lifts a Kubernetes object's metadata, spec and status to the top level.
fn flatten(object: &Value) -> Value {
    let metadata = &object["metadata"];
    let mut flat = json!({"name": metadata["name"], "created": metadata["creationTimestamp"], "state": "active"});
    let maps = metadata.fields().filter(|(field, map)| {
        map.is_object() && ["labels", "annotations"].contains(&field.as_str())
    });
    for (field, value) in maps
        .chain(object["spec"].fields())
        .chain(object["status"].fields())
    {
        flat[field] = value.clone();
    }
    flat
}
