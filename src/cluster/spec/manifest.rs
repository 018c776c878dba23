//! The objects in `additional_manifest`. Rancher does not parse it, and one bad document stops all.

use std::fmt;

use serde_json::Value as Json;

use crate::kube::text;
use crate::yaml;

/// What makes two documents the same object. It displays as `Namespace shop`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectId {
    /// Namespaces and CRDs take everything in them along, so they sort first.
    is_ordinary: bool,
    kind: String,
    group: String,
    namespace: String,
    name: String,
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
    let mut found = Vec::new();
    for document in
        yaml::parse_documents(manifest).map_err(|error| format!("is not valid YAML: {error}"))?
    {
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
    found.sort();
    found.dedup();
    Ok(found)
}

/// The objects that RKE2 deletes when one manifest replaces another.
pub fn removed(before: &str, after: &str) -> Vec<ObjectId> {
    let kept = objects(after).unwrap_or_default();
    let mut gone = objects(before).unwrap_or_default();
    gone.retain(|object| kept.binary_search(object).is_err());
    gone
}

fn identify(object: &Json) -> ObjectId {
    let kind = text(&object["kind"]);
    ObjectId {
        is_ordinary: !matches!(kind, "Namespace" | "CustomResourceDefinition"),
        kind: kind.into(),
        group: text(&object["apiVersion"])
            .rsplit_once('/')
            .map_or("", |(group, _)| group)
            .into(),
        namespace: text(&object["metadata"]["namespace"]).into(),
        name: text(&object["metadata"]["name"]).into(),
    }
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
    fn a_stray_document_is_named_by_line_and_not_quoted() {
        let problem = objects("kind: Secret\n---\nhunter2\n").unwrap_err();
        assert!(
            problem.contains("line") && !problem.contains("hunter2"),
            "{problem}"
        );
    }
}
