//! The right spellings: of HCL from the provider's schema, and of JSON from the stand-in, which
//! shares no code with the provider.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::Value as Json;

use super::literals::sources;
use crate::provider::Rke2Provider;
use crate::terraform::{Attribute, Provider, Type};

pub struct Vocabulary {
    pub hcl: BTreeSet<String>,
    pub json: BTreeSet<String>,
    outline: Json,
}

impl Vocabulary {
    pub fn of(checkout: &Path) -> Self {
        let rig = checkout.join("acceptance-tests");
        let outline = fs::read_to_string(rig.join("fixtures/cluster-spec.json")).unwrap();
        let stand_in = ["src/rancher", "src/workload"].map(|part| sources(&rig.join(part)));
        let literals = stand_in
            .iter()
            .flatten()
            .flat_map(|(_, source)| &source.literals);
        let texts = literals.map(|literal| &literal.text).chain([&outline]);
        Self {
            hcl: hcl_names(),
            json: texts.flat_map(|text| words(text)).map(Into::into).collect(),
            outline: serde_json::from_str(&outline).unwrap(),
        }
    }

    /// Whether a cluster has this path, as far as it is literal and the outline describes it.
    pub fn cluster_has(&self, pointer: &str) -> bool {
        let mut shape = &self.outline;
        for step in pointer.split('/').skip(1) {
            if step.contains('{') || shape == "object" {
                break;
            }
            let inner = match step.parse::<usize>() {
                Ok(_) => &shape[0],
                Err(_) => shape.get(step).unwrap_or(&shape["*"]),
            };
            let named = inner.as_str().and_then(|name| self.outline.get(name));
            shape = named.unwrap_or(inner);
        }
        !shape.is_null()
    }
}

/// The words of a text, without the placeholders of `format!`.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let pieces = text.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_');
    pieces
        .filter(|piece| !piece.ends_with('}'))
        .map(|piece| piece.trim_end_matches(|c: char| !c.is_alphanumeric()))
        .filter(|word| word.starts_with(char::is_alphabetic))
}

fn hcl_names() -> BTreeSet<String> {
    let provider = Rke2Provider::default();
    let catalog = provider.catalog();
    let resources = catalog.resources.iter();
    let blocks = [("rke2", provider.schema())]
        .into_iter()
        .chain(resources.map(|(n, t)| (*n, t.schema().block)))
        .chain(catalog.data_sources.iter().map(|(n, t)| (*n, t.schema())))
        .chain(catalog.ephemerals.iter().map(|(n, t)| (*n, t.schema())))
        .chain(catalog.actions.iter().map(|(n, t)| (*n, t.schema())))
        .chain(catalog.listers.iter().map(|(n, t)| (*n, t.schema())))
        .map(|(name, block)| (name, block.into_outputs()));
    let functions = catalog.functions.iter().map(|(n, f)| (*n, f.parameters()));
    let mut names = BTreeSet::new();
    for (name, members) in blocks.chain(functions) {
        names.insert(name.to_owned());
        collect(&members, &mut names);
    }
    names
}

fn collect(attributes: &[Attribute], names: &mut BTreeSet<String>) {
    for attribute in attributes {
        names.insert(attribute.name.to_owned());
        let mut ty = &attribute.ty;
        while let Type::List(element) | Type::Set(element) | Type::Map(element) = ty {
            ty = element;
        }
        if let Type::Object(members) = ty {
            collect(members, names);
        } else if *ty == Type::Dynamic {
            // Only its description lists the keys of a dynamic object.
            let lines = attribute.description.lines();
            let keys = lines.filter_map(|line| line.strip_prefix("- ")?.split(':').next());
            names.extend(keys.flat_map(words).map(Into::into));
        }
    }
}
