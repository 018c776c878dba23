//! The objects in a cluster's manifest. Rancher does not parse it, and one bad document stops all.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::{Value as Json, json};

use crate::kube::{Object, is_cluster_scoped, text};
use crate::yaml;

/// The checks read the old and the new manifest many times, on two threads at once.
const REMEMBERED: usize = 4;

/// What makes two documents the same object. It displays as `Namespace shop`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectId {
    /// Namespaces and CRDs take everything in them along, so they sort first.
    is_ordinary: bool,
    pub kind: String,
    group: String,
    /// Empty for `default` too, and for a kind that has none.
    pub namespace: String,
    pub name: String,
}

/// The groups and kinds whose deletion deletes data, or other objects.
const DATA_KINDS: [(&str, &str); 4] = [
    ("", "Namespace"),
    ("", "PersistentVolumeClaim"),
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
    ("helm.cattle.io", "HelmChart"),
];

impl ObjectId {
    pub fn holds_data(&self) -> bool {
        DATA_KINDS.contains(&(&self.group, &self.kind))
    }

    /// Whether it is a HelmChart or a HelmChartConfig.
    pub fn is_of_a_chart(&self) -> bool {
        self.group == "helm.cattle.io"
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
            let ids = one.keys().filter(|id| !other.contains_key(id));
            ids.cloned().collect()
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

/// Of a text that RKE2 could not apply, the objects of the documents that can be read. Those are
/// likely still in the cluster, from before the text was broken.
pub fn contents(manifest: &str) -> Contents {
    if let Ok(parsed) = read(manifest) {
        return parsed.contents;
    }
    let readable = pieces(manifest).filter_map(|piece| parse(piece).ok());
    let objects = readable.filter_map(|parsed| Arc::into_inner(parsed.contents));
    Arc::new(objects.flatten().collect())
}

pub fn is_readable(manifest: &str) -> bool {
    read(manifest).is_ok()
}

/// Whether a document that cannot be read looks like one that holds data, and is none of `known`.
pub fn hides_data(manifest: &str, known: &Contents) -> bool {
    let hides = |piece: &str, kind: &str| {
        let words = words(piece);
        let is_known = |id: &ObjectId| id.kind == kind && words.contains(&id.name.as_str());
        words.contains(&kind) && !known.keys().any(is_known)
    };
    let mut broken = pieces(manifest).filter(|piece| parse(piece).is_err());
    broken.any(|piece| DATA_KINDS.iter().any(|(_, kind)| hides(piece, kind)))
}

/// The kinds and names that a text may mention.
pub fn words(text: &str) -> Vec<&str> {
    Vec::from_iter(text.split(|c: char| !c.is_alphanumeric() && !"-.".contains(c)))
}

/// Cut before each line that starts a document.
pub fn pieces(manifest: &str) -> impl Iterator<Item = &str> {
    let cuts = manifest.match_indices("\n---").map(|(at, _)| at + 1);
    let starts = [0].into_iter().chain(cuts.clone());
    let spans = starts.zip(cuts.chain([manifest.len()]));
    spans.filter_map(|(start, end)| manifest.get(start..end))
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

/// Whether some objects have no `---` between them, so that the later one hides the earlier.
pub fn has_merged_objects(manifest: &str) -> bool {
    let kinds = manifest.lines().filter(|line| line.starts_with("kind:"));
    read(manifest).is_ok_and(|parsed| kinds.count() > parsed.documents)
}

/// The first object that is there more than once. Only one of them counts.
pub fn repeated(manifest: &str) -> Option<ObjectId> {
    (read(manifest).ok()?.repeated).filter(|twice| !twice.name.is_empty())
}

#[derive(Clone)]
struct Parsed {
    contents: Contents,
    documents: usize,
    repeated: Option<ObjectId>,
}

fn read(manifest: &str) -> Result<Parsed, String> {
    static RECENT: Mutex<VecDeque<(String, Parsed)>> = Mutex::new(VecDeque::new());
    let recent = || RECENT.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, parsed)) = recent().iter().find(|(text, _)| text == manifest) {
        return Ok(parsed.clone());
    }
    let parsed = parse(manifest)?;
    let mut recent = recent();
    recent.truncate(REMEMBERED - 1);
    recent.push_front((manifest.into(), parsed.clone()));
    Ok(parsed)
}

fn parse(manifest: &str) -> Result<Parsed, String> {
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
    Ok(Parsed {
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
    contents(manifest).keys().cloned().map(document).collect()
}

fn identify(object: &Json) -> (ObjectId, Declared) {
    let kind = text(&object["kind"]);
    let group = text(&object["apiVersion"]).rsplit_once('/');
    let group = group.unwrap_or_default().0;
    let namespace = Some(text(&object["metadata"]["namespace"]))
        .filter(|it| *it != "default" && !is_cluster_scoped(group, kind));
    let id = ObjectId {
        is_ordinary: !matches!(kind, "Namespace" | "CustomResourceDefinition"),
        kind: kind.into(),
        group: group.into(),
        namespace: namespace.unwrap_or_default().into(),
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
        let names = |after| Vec::from_iter(removed(before, after).iter().map(ObjectId::to_string));
        assert_eq!(names(newer_version), ["Namespace shop"]);
        assert_eq!(names(""), ["Namespace shop", "App shop/a"]);
    }

    #[test]
    fn an_object_that_another_hides_is_found() {
        let [a, b] = ["a", "b"].map(|name| format!("kind: App\nmetadata: {{name: {name}}}\n"));
        let found = |text: String| (has_merged_objects(&text), repeated(&text).map(|it| it.name));
        assert_eq!(found(format!("{a}---\n{b}")), (false, None));
        assert_eq!(found(format!("{a}{b}")), (true, None));
        assert_eq!(
            found(format!("{a}---\n{b}---\n{a}")),
            (false, Some("a".into()))
        );
    }

    #[test]
    fn only_an_object_that_has_a_namespace_is_another_in_another() {
        for (version, kind, is_another) in [
            ("v1", "Namespace", false),
            ("rbac.authorization.k8s.io/v1", "ClusterRole", false),
            ("apiextensions.k8s.io/v1", "CustomResourceDefinition", false),
            ("rbac.authorization.k8s.io/v1", "Role", true),
            ("longhorn.io/v1beta2", "Node", true),
        ] {
            let text =
                |more| format!("apiVersion: {version}\nkind: {kind}\nmetadata: {{name: a{more}}}");
            let gone = removed(&text(", namespace: shop"), &text(""));
            assert_eq!(!gone.is_empty(), is_another, "{kind}");
        }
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
