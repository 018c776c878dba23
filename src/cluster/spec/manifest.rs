//! The objects in a cluster's manifest. Rancher does not parse it, and one bad document stops all.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::{Value as Json, json};

use crate::kube::{Object, text};
use crate::yaml;

/// A review asks many things of a manifest and its successor, and two threads review at a time.
const REMEMBERED: usize = 4;

/// What makes two documents the same object. It displays as `Namespace shop`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectId {
    /// Namespaces and CRDs take everything in them along, so they sort first.
    is_ordinary: bool,
    pub kind: String,
    group: String,
    /// Empty for `default` too.
    pub namespace: String,
    pub name: String,
}

/// The groups and kinds whose deletion deletes data, or other objects.
const HOLDERS: [(&str, &str); 4] = [
    ("", "Namespace"),
    ("", "PersistentVolumeClaim"),
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
    ("helm.cattle.io", "HelmChart"),
];

impl ObjectId {
    pub fn holds_data(&self) -> bool {
        HOLDERS.contains(&(&self.group, &self.kind))
    }
}

/// What becomes of the objects when one manifest replaces another.
pub struct Difference {
    pub added: Vec<ObjectId>,
    pub changed: Vec<ObjectId>,
    pub deleted: Vec<ObjectId>,
}

impl Difference {
    pub fn between(before: &Contents, after: &Contents) -> Self {
        let only_in = |one: &Contents, other: &Contents| {
            one.keys()
                .filter(|id| !other.contains_key(id))
                .cloned()
                .collect()
        };
        let changed = after
            .iter()
            .filter(|(id, new)| before.get(id).is_some_and(|old| old != *new));
        Self {
            added: only_in(after, before),
            changed: changed.map(|(id, _)| id.clone()).collect(),
            deleted: only_in(before, after),
        }
    }
}

pub type Contents = Arc<BTreeMap<ObjectId, Declared>>;

/// An object as compact JSON, which takes a tenth of the memory of its tree.
#[derive(PartialEq)]
pub struct Declared(Box<str>);

impl Declared {
    pub fn object(&self) -> Object {
        Object(serde_json::from_str(&self.0).unwrap_or_default())
    }
}

/// Nothing for a text that RKE2 could not apply.
pub fn contents(manifest: &str) -> Contents {
    let reading = read(manifest).ok();
    reading.map(|reading| reading.contents).unwrap_or_default()
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{} {}", self.kind, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.kind, self.name),
        }
    }
}

/// The objects in a manifest, sorted. An error completes "additional_manifest …" and quotes
/// nothing.
pub fn objects(manifest: &str) -> Result<Vec<ObjectId>, String> {
    Ok(read(manifest)?.contents.keys().cloned().collect())
}

/// Why the cluster will lack something that the manifest's text has. It completes
/// "additional_manifest …".
pub fn hidden(manifest: &str) -> Option<String> {
    let reading = read(manifest).ok()?;
    if manifest
        .lines()
        .filter(|line| line.starts_with("kind:"))
        .count()
        > reading.documents
    {
        return Some(
            "has objects with no --- between them, and the later one hides the earlier".into(),
        );
    }
    let twice = reading.repeated?;
    (!twice.name.is_empty()).then(|| format!("has {twice} twice, and only one of them counts"))
}

#[derive(Clone)]
struct Reading {
    contents: Contents,
    documents: usize,
    /// The first object that is there more than once.
    repeated: Option<ObjectId>,
}

fn read(manifest: &str) -> Result<Reading, String> {
    static RECENT: Mutex<VecDeque<(String, Reading)>> = Mutex::new(VecDeque::new());
    let recent = || RECENT.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, reading)) = recent().iter().find(|(text, _)| text == manifest) {
        return Ok(reading.clone());
    }
    let reading = parse(manifest)?;
    let mut recent = recent();
    recent.truncate(REMEMBERED - 1);
    recent.push_front((manifest.into(), reading.clone()));
    Ok(reading)
}

fn parse(manifest: &str) -> Result<Reading, String> {
    let documents =
        yaml::parse_documents(manifest).map_err(|error| format!("is not valid YAML: {error}"))?;
    let mut found = Vec::new();
    for document in &documents {
        if text(&document.value["kind"]).is_empty() {
            return Err(format!(
                "has a document at line {} that is not a Kubernetes object, which would keep the \
                 whole manifest from being applied; give it a kind, and check its indentation",
                document.line
            ));
        }
        match &document.value["items"] {
            Json::Array(items) => found.extend(items.iter().map(identify)),
            _ => found.push(identify(&document.value)),
        }
    }
    found.sort_by(|a, b| a.0.cmp(&b.0));
    let repeated = found.windows(2).find(|pair| pair[0].0 == pair[1].0);
    Ok(Reading {
        repeated: repeated.map(|pair| pair[0].0.clone()),
        contents: Arc::new(found.into_iter().collect()),
        documents: documents.len(),
    })
}

/// The objects that RKE2 deletes when one manifest replaces another.
pub fn removed(before: &str, after: &str) -> Vec<ObjectId> {
    Difference::between(&contents(before), &contents(after)).deleted
}

/// A manifest of the same objects, with nothing in them.
pub fn outline(manifest: &str) -> String {
    let document = |object: ObjectId| {
        let metadata = json!({"namespace": object.namespace, "name": object.name});
        let version = format!("{}/", object.group);
        let object = json!({"apiVersion": version, "kind": object.kind, "metadata": metadata});
        format!("---\n{object}\n")
    };
    objects(manifest)
        .into_iter()
        .flatten()
        .map(document)
        .collect()
}

fn identify(object: &Json) -> (ObjectId, Declared) {
    let kind = text(&object["kind"]);
    let namespace = text(&object["metadata"]["namespace"]);
    let id = ObjectId {
        is_ordinary: !matches!(kind, "Namespace" | "CustomResourceDefinition"),
        kind: kind.into(),
        group: text(&object["apiVersion"])
            .rsplit_once('/')
            .map_or("", |(group, _)| group)
            .into(),
        namespace: if namespace == "default" {
            ""
        } else {
            namespace
        }
        .into(),
        name: text(&object["metadata"]["name"]).into(),
    };
    (id, Declared(object.to_string().into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_is_removed_only_when_it_leaves_the_text() {
        let before = "apiVersion: x/v1beta1\nkind: App\nmetadata: {name: a, namespace: shop}\n---\n\
                      kind: List\nitems:\n- {apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n";
        let newer_version =
            "apiVersion: x/v1\nkind: App\nmetadata: {name: a, namespace: shop}\nspec: {}\n";
        let names = |after| {
            removed(before, after)
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<_>>()
        };
        assert_eq!(names(newer_version), ["Namespace shop"]);
        assert_eq!(names(""), ["Namespace shop", "App shop/a"]);
    }

    #[test]
    fn an_object_that_another_hides_is_found() {
        let [a, b] = ["a", "b"].map(|name| format!("kind: App\nmetadata: {{name: {name}}}\n"));
        assert_eq!(hidden(&format!("{a}---\n{b}")), None);
        assert!(
            hidden(&format!("{a}{b}"))
                .unwrap()
                .contains("no --- between")
        );
        assert!(
            hidden(&format!("{a}---\n{b}---\n{a}"))
                .unwrap()
                .contains("App a twice")
        );
    }

    #[test]
    fn a_stray_document_is_named_by_line_and_not_quoted() {
        let problem = objects("kind: Secret\n---\nhunter2\n").unwrap_err();
        assert!(
            problem.contains("line") && !problem.contains("hunter2"),
            "{problem}"
        );
    }
}
