//! Compares the tables with an outline of Rancher's CRD, which the rig compares with the real one.

use std::sync::LazyLock;

use serde_json::Value as Json;

use super::FIELDS;
use crate::fields::{Codec, Field, Kind, Layout};

/// A string names a type or another entry, a list holds its items' shape, and `*` is any key.
static OUTLINE: LazyLock<Json> = LazyLock::new(|| {
    let text = include_str!("../../../acceptance-tests/fixtures/cluster-spec.json");
    serde_json::from_str(text).unwrap()
});

fn resolved(shape: &Json) -> &Json {
    let entry = shape.as_str().and_then(|name| OUTLINE.get(name));
    entry.unwrap_or(shape)
}

/// The paths in `fields` that the schema lacks, or has with another type.
fn mismatches(fields: &[Field], schema: &Json, parent: &str, map_key: Option<&str>) -> Vec<String> {
    let stored = fields.iter().filter(|field| {
        !field.pointer.is_empty()
            && !field.pointer.starts_with("/metadata")
            && !field.unsent
            && map_key != Some(field.name)
    });
    let mut found = Vec::new();
    let places = stored.flat_map(|field| {
        let pointers = [field.pointer].into_iter().chain(field.copied_to);
        pointers.map(move |pointer| (field, pointer))
    });
    for (field, pointer) in places {
        let schema = pointer.split('/').skip(1).fold(schema, |parent, name| {
            resolved(parent.get(name).unwrap_or(&parent["*"]))
        });
        let path = format!("{parent}{pointer}");
        let expected = match field.kind {
            Kind::Value(Codec::IntOrText | Codec::Quantity) => "int-or-string",
            Kind::Value(Codec::Int) => "integer",
            Kind::Value(Codec::Bool) => "boolean",
            Kind::Value(Codec::TextList | Codec::TextSet)
            | Kind::Blocks(Layout::List | Layout::Keyed(_) | Layout::Shared(_), _) => "array",
            Kind::Value(Codec::Yaml | Codec::JsonText | Codec::TextMap)
            | Kind::SharedMap
            | Kind::Blocks(..) => "object",
            Kind::Value(_) => "string",
        };
        let actual = match schema {
            Json::Array(_) => Some("array"),
            Json::Object(_) => Some("object"),
            other => other.as_str(),
        };
        if actual != Some(expected) {
            found.push(format!("{path}: {expected} here, {actual:?} in the CRD"));
        }
        found.extend(match field.kind {
            Kind::Blocks(Layout::Map(key), inner) => {
                mismatches(inner, resolved(&schema["*"]), &path, Some(key))
            }
            Kind::Blocks(layout, inner) if layout.is_single() => {
                mismatches(inner, schema, &path, None)
            }
            Kind::Blocks(_, inner) => mismatches(inner, resolved(&schema[0]), &path, None),
            _ => Vec::new(),
        });
    }
    found
}

#[test]
fn every_json_path_is_in_the_crd_with_its_type() {
    assert_eq!(mismatches(FIELDS, &OUTLINE, "", None), [""; 0]);
    let wrong = [
        Field::text("typo", "/spec/kubernetesVersoin", ""),
        Field::flag("type", "/spec/kubernetesVersion", ""),
    ];
    assert_eq!(mismatches(&wrong, &OUTLINE, "", None).len(), 2);
}
