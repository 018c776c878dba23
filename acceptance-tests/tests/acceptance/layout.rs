//! The source can be read from the bottom up: no two files import each other.

mod imports;

use std::fs;
use std::path::Path;

use acceptance_tests::shared::checkout;
use imports::{Imports, Items, imports_under};

#[test]
fn no_two_files_of_the_rig_import_each_other() {
    let imports = imports_under(&checkout().join("acceptance-tests/src"));
    assert_none(&circles(&imports));
}

#[test]
fn a_circle_is_found_through_re_exports_inline_paths_and_macros() {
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
        "a.rs takes b from b/inner.rs\n  b/inner.rs takes A from a.rs",
        "bin/tool/main.rs takes run from bin/tool/part.rs\n  bin/tool/part.rs takes main from bin/tool/main.rs",
        "c/child.rs takes Parent from c.rs\n  c.rs takes One, Two from c/child.rs",
    ];
    assert_eq!(circles(&imports), expected);
}

#[test]
fn declarations_re_exports_and_tests_make_no_circle() {
    let imports = imports_of(&[
        (
            "lib.rs",
            "mod a; pub use a::A; struct Root; #[cfg(test)] use a::B;",
        ),
        ("a.rs", "use crate::Root; pub struct A; pub struct B;"),
    ]);
    assert_eq!(imports[Path::new("a.rs")].len(), 1);
    assert_none(&circles(&imports));
}

/// Each pair of files that import each other, with what each takes.
fn circles(imports: &Imports) -> Vec<String> {
    let mut circles = Vec::new();
    for (one, imported) in imports {
        for (other, taken) in imported.iter().filter(|(other, _)| one < *other) {
            if let Some(given) = imports[other].get(one) {
                let (there, back) = (describe(one, taken, other), describe(other, given, one));
                circles.push(format!("{there}\n  {back}"));
            }
        }
    }
    circles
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
