//! The source can be read from the bottom up: no import runs upward.

mod imports;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use acceptance_tests::shared::checkout;
use imports::{Imports, Items, imports_under};

/// The provider's folders. Each may import those of its own layer and of later ones.
const LAYERS: &[&[&str]] = &[
    &["lib", "main", "cli", "manual", "fuzz"],
    &["plugin"],
    &["provider"],
    &["hcl"],
    &["node_group"],
    &["aws"],
    &["cluster/mod", "cluster/apply"],
    &["cluster/wait"],
    &["cluster/diagnosis"],
    &["cluster/health"],
    &["cluster/checks"],
    &["cluster/plan"],
    &["cluster/state"],
    &["cluster/spec"],
    &["rancher"],
    &["fields"],
    &["wording"],
    &["kube"],
    &["terraform"],
    &["seal", "yaml"],
];

#[test]
fn the_provider_keeps_to_its_layers() {
    assert_none(&breaches_of_layers(&imports_under(&checkout().join("src"))));
}

#[test]
fn an_import_is_found_through_re_exports_inline_paths_and_macros() {
    let imports = imports_of(&[
        ("lib.rs", "mod a; mod b; mod c; pub use a::A; pub use b::b;"),
        ("a.rs", "use crate::{b as other}; pub struct A;"),
        ("b/mod.rs", "mod inner; pub use inner::*;"),
        ("b/inner.rs", "pub fn b() { json!({1: super::super::A}); }"),
        ("c.rs", "mod child; struct Parent(child::One, child::Two);"),
        (
            "c/child.rs",
            "use super::*; struct One; struct Two([u8; size!(Parent)]);",
        ),
        ("bin/tool/main.rs", "mod part; fn main() { part::run() }"),
        ("bin/tool/part.rs", "pub fn run() { crate::main() }"),
    ]);
    let expected = [
        "a.rs takes b from b/inner.rs",
        "b/inner.rs takes A from a.rs",
        "bin/tool/main.rs takes run from bin/tool/part.rs",
        "bin/tool/part.rs takes main from bin/tool/main.rs",
        "c/child.rs takes Parent from c.rs",
        "c.rs takes One, Two from c/child.rs",
    ];
    assert_eq!(all(&imports), expected);
}

#[test]
fn declarations_re_exports_and_tests_are_no_imports() {
    let imports = imports_of(&[
        (
            "lib.rs",
            "mod a; pub use a::A; struct Root; #[cfg(test)] use a::B;",
        ),
        ("a.rs", "use crate::Root; pub struct A; pub struct B;"),
    ]);
    assert_eq!(all(&imports), ["a.rs takes Root from lib.rs"]);
}

#[test]
fn only_the_applier_can_write_and_a_plan_sends_nothing() {
    let imports = imports_under(&checkout().join("src"));
    let users_of = |file: &str| {
        let users = imports
            .iter()
            .filter(|(_, imported)| imported.contains_key(Path::new(file)));
        Vec::from_iter(users.map(|(user, _)| user))
    };
    let writers = users_of("rancher/write_client.rs");
    let may_write =
        |file: &&PathBuf| file.starts_with("rancher") || file.starts_with("cluster/apply");
    assert!(
        !writers.is_empty() && writers.iter().all(may_write),
        "{writers:?}"
    );

    let readers = users_of("rancher/connection.rs");
    let is_pure =
        |file: &&PathBuf| file.starts_with("cluster/spec") || file.starts_with("cluster/plan");
    assert!(
        !readers.is_empty() && !readers.iter().any(is_pure),
        "{readers:?}"
    );
}

#[test]
fn each_breach_of_the_layers_is_found() {
    let imports = imports_of(&[
        ("lib.rs", "mod extra; mod hcl; mod kube;"),
        ("extra.rs", ""),
        ("hcl.rs", "mod common; mod data_sources; mod resources;"),
        ("hcl/common/mod.rs", ""),
        ("hcl/data_sources.rs", "use super::resources::Secret;"),
        ("hcl/resources.rs", "struct Secret(crate::kube::Client);"),
        ("kube.rs", "struct Client(crate::hcl::resources::Secret);"),
    ]);
    let expected = [
        "extra.rs is in no layer",
        "hcl/common/mod.rs needs the name of its subject, not `common`",
        "hcl/data_sources.rs takes Secret from hcl/resources.rs",
        "kube.rs takes Secret from hcl/resources.rs",
    ];
    assert_eq!(breaches_of_layers(&imports), expected);
}

fn all(imports: &Imports) -> Vec<String> {
    let of_file = |(file, imported): (&PathBuf, &BTreeMap<PathBuf, Items>)| {
        Vec::from_iter(
            imported
                .iter()
                .map(|(source, items)| describe(file, items, source)),
        )
    };
    imports.iter().flat_map(of_file).collect()
}

fn breaches_of_layers(imports: &Imports) -> Vec<String> {
    let is_in = |file: &Path, module: &str| file.with_extension("").starts_with(module);
    let layer_of = |file: &Path| {
        let holds_it = |layer: &&[&str]| layer.iter().any(|module| is_in(file, module));
        LAYERS.iter().position(holds_it)
    };
    let mut breaches = Vec::new();
    for (file, imported) in imports {
        let name = file.display();
        if file.with_extension("").iter().any(|part| part == "common") {
            breaches.push(format!(
                "{name} needs the name of its subject, not `common`"
            ));
        }
        let Some(layer) = layer_of(file) else {
            breaches.push(format!("{name} is in no layer"));
            continue;
        };
        for (source, items) in imported {
            let runs_upward = layer_of(source).is_some_and(|other| other < layer);
            if runs_upward || is_in(file, "hcl/data_sources") && is_in(source, "hcl/resources") {
                breaches.push(describe(file, items, source));
            }
        }
    }
    breaches
}

fn describe(importer: &Path, items: &Items, source: &Path) -> String {
    let items = Vec::from_iter(items.clone()).join(", ");
    format!(
        "{} takes {items} from {}",
        importer.display(),
        source.display()
    )
}

#[track_caller]
fn assert_none(faults: &[String]) {
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}

fn imports_of(files: &[(&str, &str)]) -> Imports {
    let tree = tempfile::tempdir().unwrap();
    for (name, source) in files {
        let file = tree.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, source).unwrap();
    }
    imports_under(tree.path())
}
