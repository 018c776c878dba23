//! Steve, at `/v1`: Kubernetes objects with ids and links, and lists cut down to what the caller
//! may see.
//!
//! Follows `pkg/stores/{proxy,sqlproxy}/proxy_store.go` and
//! `pkg/stores/sqlpartition/listprocessor/processor.go` in rancher/steve.

use std::sync::Arc;

use serde_json::{Value, json};

use super::State;
use super::accounts::is_standard_user;
use super::http::{Call, Outcome, Reply};
use super::json::Json;
use super::kind::{Key, Kind};
use super::kube::{JSON, JSON_PATCH, MERGE_PATCH};
use super::management;
use super::profile::Behaviour;
use super::registration::Secrets;
use crate::harness::lock;

pub(super) async fn handle(
    state: &Arc<State>,
    call: &Call,
    user: &str,
    segments: &[&str],
) -> Outcome {
    let base = format!(
        "{}{}",
        state.url,
        &call.path[..call.path.find("/v1").unwrap_or_default() + 3]
    );
    let (collection, id) = match segments {
        [] | ["schemas"] => return Ok(schemas(&base, Kind::all().map(schema_id))),
        [collection, id @ ..] => (collection.to_lowercase(), id),
    };
    let singular = collection.strip_suffix('s').unwrap_or(&collection);
    let steve = Steve {
        state,
        call,
        user,
        schema: singular,
        base: &base,
    };
    if let Some(kind) = singular.strip_prefix("management.cattle.io.") {
        return steve.management(kind, id);
    }
    let kind = Kind::all()
        .find(|kind| schema_id(*kind) == singular)
        .ok_or_else(|| Reply::empty(404))?;
    steve.check_schema(kind)?;
    match (call.method.as_str(), id) {
        ("GET", []) => Ok(steve.list(kind, None)),
        ("GET", [namespace]) => Ok(steve.list(kind, Some(namespace))),
        ("POST", [] | [_]) => steve.create(kind, id.first().copied()).await,
        (_, [namespace, name]) => {
            steve
                .forward(kind, &kind.path(state.profile, &Key::new(namespace, name)))
                .await
        }
        _ => Err(not_supported(call)),
    }
}

fn schema_id(kind: Kind) -> String {
    format!("{}.{}", kind.group(), kind.name().to_lowercase())
        .trim_start_matches('.')
        .to_owned()
}

/// The discovery document that Rancher's Go client starts from. Norman's has the same form.
pub(super) fn schemas(base: &str, ids: impl Iterator<Item = String>) -> Reply {
    let schema = |id: String| {
        json!({
            "id": id, "type": "schema", "links": {"collection": format!("{base}/{id}s")},
            "collectionMethods": ["GET", "POST"], "resourceMethods": ["GET", "PUT", "PATCH", "DELETE"],
        })
    };
    let data: Vec<_> = ids.map(schema).collect();
    Reply::object(200, &json!({"type": "collection", "data": data}))
        .with_header("x-api-schemas", format!("{base}/schemas"))
}

fn not_supported(call: &Call) -> Reply {
    Reply::rancher_error(
        403,
        "Forbidden",
        &format!("Method {} not supported", call.method),
    )
}

struct Steve<'a> {
    state: &'a Arc<State>,
    call: &'a Call,
    user: &'a str,
    schema: &'a str,
    base: &'a str,
}

impl Steve<'_> {
    /// A user's schemas hold only the kinds and verbs that they have on some object.
    fn check_schema(&self, kind: Kind) -> Outcome<()> {
        if !is_standard_user(self.user)
            || !lock(&self.state.accounts)
                .granted(self.user, kind)
                .is_empty()
        {
            return Ok(());
        }
        match kind {
            Kind::Cluster | Kind::Secret | Kind::MachineConfig(_) if self.call.method == "POST" => {
                Ok(())
            }
            Kind::Cluster | Kind::Secret | Kind::MachineConfig(_) => Err(not_supported(self.call)),
            _ => Err(Reply::empty(404)),
        }
    }

    fn list(&self, kind: Kind, namespace: Option<&str>) -> Reply {
        let granted = is_standard_user(self.user)
            .then(|| lock(&self.state.accounts).granted(self.user, kind));
        let selector = self.call.parameter("labelSelector");
        let selector = selector.filter(|_| !self.state.profile.has(Behaviour::SqlCache));
        let selector = selector.unwrap_or_default();
        let wanted: Vec<_> = selector
            .split(',')
            .filter_map(|term| term.split_once('='))
            .collect();
        let mut objects = self.state.cache.list(kind);
        objects.retain(|object| {
            let key = Key::of(object);
            namespace.is_none_or(|namespace| key.namespace == namespace)
                && granted
                    .as_ref()
                    .is_none_or(|granted| granted.contains(&key))
                && wanted
                    .iter()
                    .all(|(label, value)| object.label(label) == value.trim_start_matches('='))
        });
        self.page(&objects)
    }

    fn page(&self, objects: &[Arc<Value>]) -> Reply {
        let number = |name| {
            self.call
                .parameter(name)
                .and_then(|text| text.parse::<usize>().ok())
        };
        let size = |name| number(name).filter(|size| *size > 0);
        let by_page =
            size("pagesize").map(|size| (size * (number("page").unwrap_or(1).max(1) - 1), size));
        // The SQL cache ignores `limit` and `continue`, although its own link to the next page has them.
        let has_sql = self.state.profile.has(Behaviour::SqlCache);
        let [resumed, limit] = ["continue", "limit"].map(|name| size(name).filter(|_| !has_sql));
        let (start, limit) = by_page.unwrap_or((resumed.unwrap_or(0), limit.unwrap_or(100_000)));
        let data: Vec<_> = objects
            .iter()
            .skip(start)
            .take(limit)
            .map(|object| self.decorate(Value::clone(object)))
            .collect();
        let next = start + data.len();
        let mut page = json!({"type": "collection", "resourceType": self.schema, "count": objects.len(), "data": data});
        if next < objects.len() && (has_sql || by_page.is_none()) {
            let url = format!(
                "{}{}?limit={limit}&continue={next}",
                self.state.url, self.call.path
            );
            page["continue"] = next.to_string().into();
            page["pagination"] = json!({"limit": limit, "partial": true, "next": url});
        }
        Reply::object(200, &page)
    }

    async fn create(&self, kind: Kind, namespace: Option<&str>) -> Outcome {
        let body = self.call.json();
        let namespace = body["metadata"]["namespace"].as_str().or(namespace);
        let namespace = namespace.ok_or_else(|| {
            Reply::rancher_error(422, "InvalidBodyContent", "metadata.namespace is required")
        })?;
        let reply = self
            .forward(kind, &kind.collection(self.state.profile, namespace))
            .await?;
        if kind == Kind::Cluster && self.state.timing().settle_steve_creates {
            self.state.settle(&Key::of(&reply.json())).await;
        }
        Ok(reply)
    }

    async fn forward(&self, kind: Kind, path: &str) -> Outcome {
        let Call { method, body, .. } = self.call;
        let (content_type, body) = match (method.as_str(), self.call.header("content-type")) {
            ("POST" | "PUT", _) => (JSON, self.undecorated(kind).to_string().into()),
            ("PATCH", JSON_PATCH) => (JSON_PATCH, body.clone()),
            ("PATCH", MERGE_PATCH) if self.state.profile.has(Behaviour::SteveMergePatch) => {
                (MERGE_PATCH, body.clone())
            }
            ("PATCH", _) => ("application/strategic-merge-patch+json", body.clone()),
            _ => (JSON, Default::default()),
        };
        // Steve drops the option on PUT, which then really writes.
        let dry_run = method != "PUT" && self.call.parameter("dryRun").is_some();
        let target = format!("{path}{}", if dry_run { "?dryRun=All" } else { "" });
        let reply = self
            .state
            .kube
            .acting_as(self.user)
            .send(method, &target, content_type, body)
            .await;
        let status = reply.status;
        let object = reply.into_json().map_err(Reply::reworded)?;
        Ok(if object["kind"] == "Status" {
            Reply::empty(204)
        } else {
            Reply::object(status, &self.decorate(object))
        })
    }

    fn management(&self, kind: &str, id: &[&str]) -> Outcome {
        if self.call.method != "GET" {
            return Err(not_supported(self.call));
        }
        let (namespace, name) = match (kind, id) {
            ("cluster" | "setting", name) => ("", name.first().copied()),
            (_, [namespace, name @ ..]) => (*namespace, name.first().copied()),
            (_, []) => ("", None),
        };
        let objects = management::objects(
            self.state,
            self.user,
            &format!("{kind}s"),
            namespace,
            name,
            Secrets::FilledIn,
        );
        let mut objects = objects.ok_or_else(|| Reply::empty(404))?;
        match (name, kind) {
            (None, _) => Ok(self.page(&objects.into_iter().map(Arc::new).collect::<Vec<_>>())),
            (Some(name), _) => {
                let missing = || management::hidden(self.user, &format!("{kind}s"), name);
                Ok(Reply::object(
                    200,
                    &self.decorate(objects.pop().ok_or_else(missing)?),
                ))
            }
        }
    }

    fn decorate(&self, mut object: Value) -> Value {
        let id = Key::of(&object)
            .to_string()
            .trim_start_matches('/')
            .to_owned();
        let link = format!("{}/{}s/{id}", self.base, self.schema);
        if let Some(own_type) = object.take_field("type") {
            object["_type"] = own_type;
        }
        let state = if object.is_deleting() {
            "removing"
        } else {
            "active"
        };
        object["metadata"]["state"] =
            json!({"name": state, "error": false, "transitioning": false, "message": ""});
        object["metadata"]["relationships"] = Value::Null;
        object["links"] = json!({"self": link, "update": link, "remove": link});
        object["type"] = self.schema.into();
        object["id"] = id.into();
        object
    }

    fn undecorated(&self, kind: Kind) -> Value {
        let mut object = self.call.json();
        for added in ["id", "type", "links", "actions"] {
            object.take_field(added);
        }
        if let Some(own_type) = object.take_field("_type") {
            object["type"] = own_type;
        }
        object["apiVersion"] = kind.api_version(self.state.profile).into();
        object["kind"] = kind.name().into();
        object
    }
}
