//! Kubernetes objects as raw JSON with typed accessors.
//!
//! Serialising a struct back would drop the fields that it does not know, so there are none.

use std::fmt;

use serde_json::{Value as Json, json};

/// The management id of Rancher's own cluster.
pub const LOCAL: &str = "local";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    /// Empty for the core group.
    pub group: &'static str,
    pub version: &'static str,
    pub plural: &'static str,
    pub name: &'static str,
}

impl Kind {
    pub const fn new(
        group: &'static str,
        version: &'static str,
        plural: &'static str,
        name: &'static str,
    ) -> Self {
        Self {
            group,
            version,
            plural,
            name,
        }
    }

    /// An object in Rancher's own cluster, where everything about provisioning lives.
    pub fn named(self, namespace: &str, name: &str) -> ObjectRef {
        ObjectRef {
            kind: self,
            cluster: LOCAL.into(),
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    pub fn api_version(&self) -> String {
        match self.group {
            "" => self.version.to_owned(),
            group => format!("{group}/{}", self.version),
        }
    }

    pub fn v1_name(&self) -> String {
        match self.group {
            "" => self.plural.to_owned(),
            group => format!("{group}.{}", self.plural),
        }
    }

    /// The path of the collection behind Rancher's proxy; of all namespaces if none is given.
    pub fn path<'a>(&self, cluster: &'a str, namespace: Option<&'a str>) -> Vec<&'a str> {
        let mut path = vec!["k8s", "clusters", cluster];
        match self.group {
            "" => path.extend(["api", self.version]),
            group => path.extend(["apis", group, self.version]),
        }
        if let Some(namespace) = namespace {
            path.extend(["namespaces", namespace]);
        }
        path.push(self.plural);
        path
    }
}

/// The address of one object. It displays as `namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectRef {
    pub kind: Kind,
    /// The management id of the cluster that holds the object.
    pub cluster: String,
    /// Empty for a kind that has none.
    pub namespace: String,
    pub name: String,
}

impl ObjectRef {
    /// The least that the API takes as this object.
    pub fn skeleton(&self) -> Json {
        json!({
            "apiVersion": self.kind.api_version(),
            "kind": self.kind.name,
            "metadata": {"namespace": self.namespace, "name": self.name},
        })
    }

    pub fn collection_path(&self) -> Vec<&str> {
        let namespace = Some(self.namespace.as_str()).filter(|namespace| !namespace.is_empty());
        self.kind.path(&self.cluster, namespace)
    }

    pub(super) fn path(&self) -> Vec<&str> {
        let mut path = self.collection_path();
        path.push(&self.name);
        path
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Object(pub Json);

impl Object {
    /// The value at a JSON pointer; null if there is none.
    pub fn at(&self, pointer: &str) -> &Json {
        self.0.pointer(pointer).unwrap_or(&Json::Null)
    }

    /// The string at a JSON pointer; empty if there is none.
    pub fn text(&self, pointer: &str) -> &str {
        text(self.at(pointer))
    }

    pub fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    pub fn namespace(&self) -> &str {
        self.text("/metadata/namespace")
    }

    pub fn uid(&self) -> &str {
        self.text("/metadata/uid")
    }

    pub fn resource_version(&self) -> &str {
        self.text("/metadata/resourceVersion")
    }

    pub fn label(&self, key: &str) -> &str {
        text(&self.at("/metadata/labels")[key])
    }

    pub fn annotation(&self, key: &str) -> &str {
        text(&self.at("/metadata/annotations")[key])
    }

    pub fn set_annotation(&mut self, key: &str, value: &str) {
        self.set(&["metadata", "annotations", key], Some(value.into()));
    }

    /// Sets or removes the member at a path, making the objects on the way.
    pub fn set(&mut self, path: &[&str], value: Option<Json>) {
        set_member(&mut self.0, path, value);
    }

    pub fn spec(&self) -> &Json {
        self.at("/spec")
    }

    pub fn finalizers(&self) -> impl Iterator<Item = &str> {
        items(self.at("/metadata/finalizers")).iter().map(text)
    }

    pub fn is_terminating(&self) -> bool {
        !self.at("/metadata/deletionTimestamp").is_null()
    }

    /// Whether its controller says that it has yet to see the latest spec.
    pub fn is_behind(&self) -> bool {
        let observed = self.at("/status/observedGeneration").as_i64();
        observed.is_some() && observed < self.at("/metadata/generation").as_i64()
    }

    /// When its content was last written, by its API server's clock. Times in this form sort as text.
    pub fn written_at(&self) -> &str {
        let writes = items(self.at("/metadata/managedFields")).iter();
        let has = |write: &Json, part: &str| !write["fieldsV1"][part].is_null();
        let of_content = writes.filter(|write| has(write, "f:spec") || has(write, "f:data"));
        let times = of_content.map(|write| text(&write["time"]));
        times.max().unwrap_or_default()
    }

    pub fn condition(&self, kind: &str) -> Option<Condition<'_>> {
        let mut conditions = items(self.at("/status/conditions")).iter();
        conditions.find(|one| one["type"] == kind).map(Condition)
    }

    /// The first message among those of these conditions that are not true.
    pub fn unmet_message(&self, kinds: &[&str]) -> Option<String> {
        let conditions = kinds.iter().filter_map(|kind| self.condition(kind));
        let unmet = conditions.filter(|condition| !condition.is_true());
        unmet.map(|one| one.message()).find(|it| !it.is_empty())
    }

    pub fn is(&self, condition: &str) -> bool {
        self.condition(condition)
            .is_some_and(|condition| condition.is_true())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Condition<'a>(&'a Json);

impl<'a> Condition<'a> {
    pub fn reason(&self) -> &'a str {
        text(&self.0["reason"])
    }

    /// The time of its last change, as the server wrote it.
    pub fn since(&self) -> &'a str {
        // Cluster API keeps the first, and Rancher the second.
        let transition = self.0["lastTransitionTime"].as_str();
        transition.unwrap_or(text(&self.0["lastUpdateTime"]))
    }

    pub fn is_true(&self) -> bool {
        self.0["status"] == "True"
    }

    pub fn is_false(&self) -> bool {
        self.0["status"] == "False"
    }

    /// The message, redacted: controllers put errors here, and those can quote the spec.
    pub fn message(&self) -> String {
        super::redact(text(&self.0["message"]))
    }
}

/// See [`Object::set`].
pub fn set_member(parent: &mut Json, path: &[&str], value: Option<Json>) {
    if value.is_some() && !parent.is_object() {
        *parent = json!({});
    }
    let Json::Object(members) = parent else {
        return;
    };
    match (path, value) {
        ([], _) => {}
        ([name], Some(value)) => drop(members.insert((*name).to_owned(), value)),
        ([name], None) => drop(members.remove(*name)),
        ([name, ..], None) if !members.contains_key(*name) => {}
        ([name, rest @ ..], value) => {
            set_member(members.entry(*name).or_insert(Json::Null), rest, value)
        }
    }
}

/// The string, or `""` for anything else.
pub fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

/// Empty for anything but a list.
pub fn items(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

/// Empty for anything but an object.
pub fn members(json: &Json) -> impl Iterator<Item = (&String, &Json)> {
    json.as_object().into_iter().flatten()
}

/// Whether Rancher's Go types would treat this the same as no value at all.
pub fn is_blank(json: &Json) -> bool {
    match json {
        Json::Null => true,
        Json::Bool(flag) => !flag,
        Json::Number(number) => number.as_i64() == Some(0),
        Json::String(text) => text.is_empty(),
        Json::Array(items) => items.is_empty(),
        Json::Object(entries) => entries.values().all(is_blank),
    }
}
