//! The tables, held against Rancher's own CRD.

use std::io::Write;

use serde_json::Value as Json;

use super::FIELDS;
use crate::fields::{Codec, Field, Kind, Layout};
use crate::yaml;

const CRD: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../shared/crds/provisioning.cattle.io_clusters.yaml"
);

/// The paths in `fields` that the schema lacks, or has with another type.
fn misfits(fields: &[Field], schema: &Json, parent: &str, map_key: Option<&str>) -> Vec<String> {
    let stored = fields.iter().filter(|field| {
        !field.pointer.is_empty()
            && !field.pointer.starts_with("/metadata")
            && map_key != Some(field.name)
    });
    let mut found = Vec::new();
    for (field, pointer) in stored.flat_map(|field| {
        [Some(field.pointer), field.copied_to]
            .into_iter()
            .flatten()
            .map(move |pointer| (field, pointer))
    }) {
        let schema = pointer.split('/').skip(1).fold(schema, |parent, name| {
            parent["properties"]
                .get(name)
                .unwrap_or(&parent["additionalProperties"])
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
        let actual = if schema["x-kubernetes-int-or-string"] == true {
            Some("int-or-string")
        } else {
            schema["type"].as_str()
        };
        if actual != Some(expected) {
            found.push(format!("{path}: {expected} here, {actual:?} in the CRD"));
        }
        found.extend(match field.kind {
            Kind::Blocks(Layout::Map(key), inner) => {
                misfits(inner, &schema["additionalProperties"], &path, Some(key))
            }
            Kind::Blocks(layout, inner) => misfits(
                inner,
                if layout.is_single() {
                    schema
                } else {
                    &schema["items"]
                },
                &path,
                None,
            ),
            _ => Vec::new(),
        });
    }
    found
}

#[test]
fn every_json_path_is_in_the_crd_with_its_type() {
    let Ok(text) = std::fs::read_to_string(CRD) else {
        assert!(std::env::var_os("CI").is_none(), "CI requires {CRD}");
        // Written past the test harness, which hides what a passing test prints.
        writeln!(
            std::io::stderr(),
            "NOT CHECKED: the JSON paths, for lack of {CRD}"
        )
        .unwrap();
        return;
    };
    let crd = &yaml::parse_documents(&text).unwrap()[0].value;
    let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    assert_eq!(misfits(FIELDS, schema, "", None), [""; 0]);
    assert_eq!(
        misfits(
            &[Field::text("typo", "/spec/kubernetesVersoin", "")],
            schema,
            "",
            None
        )
        .len(),
        1
    );
}
