//! The reference pages in `docs/`, made from the schemas and `examples/`.
//!
//! This is compiled only as a test, which fails when a page is out of date. `cargo manual` runs it
//! with `REWRITE_MANUAL` set, so that it writes the pages instead.

mod pages;
mod reference;

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::provider::Rke2Provider;
use pages::{KINDS, Manual, slug};

#[test]
fn the_manual_is_complete_and_current() {
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR"));
    let manual = Manual::of(&Rke2Provider::default(), checkout);
    if env::var_os("REWRITE_MANUAL").is_some() {
        rewrite(&manual, checkout);
    }
    let mut faults = manual.faults.clone();
    for page in stale(&manual, checkout).chain(orphans(&manual, checkout)) {
        faults.push(format!(
            "{} is out of date: run `cargo manual`",
            page.display()
        ));
    }
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}

fn rewrite(manual: &Manual, checkout: &Path) {
    for orphan in orphans(manual, checkout) {
        fs::remove_file(checkout.join(orphan)).unwrap();
    }
    for (page, markdown) in &manual.pages {
        let file = checkout.join(page);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, markdown).unwrap();
    }
}

fn stale(manual: &Manual, checkout: &Path) -> impl Iterator<Item = PathBuf> {
    let stored = |page| fs::read_to_string(checkout.join(page)).unwrap_or_default();
    let pages = manual.pages.iter();
    pages
        .filter(move |&(page, markdown)| stored(page) != *markdown)
        .map(|(page, _)| page.clone())
}

/// Pages in the generated directories that describe nothing the provider offers.
fn orphans(manual: &Manual, checkout: &Path) -> Vec<PathBuf> {
    let mut pages = Vec::new();
    for kind in KINDS {
        let directory = Path::new("docs").join(slug(kind) + "s");
        let files = fs::read_dir(checkout.join(&directory))
            .into_iter()
            .flatten();
        pages.extend(files.map(|file| directory.join(file.unwrap().file_name())));
    }
    pages
        .retain(|page| page.extension() == Some("md".as_ref()) && !manual.pages.contains_key(page));
    pages
}

#[test]
fn missing_examples_and_stale_or_orphaned_pages_are_noticed() {
    let checkout = tempfile::tempdir().unwrap();
    let checkout = checkout.path();
    let manual = Manual::of(&Rke2Provider::default(), checkout);
    let missing = "examples/provider/provider.tf is missing".to_owned();
    assert!(manual.faults.contains(&missing));

    let [index, orphan] = ["docs/index.md", "docs/resources/gone.md"].map(Path::new);
    rewrite(&manual, checkout);
    fs::create_dir_all(checkout.join("docs/resources")).unwrap();
    for page in [index, orphan] {
        fs::write(checkout.join(page), "Edited by hand.").unwrap();
    }
    assert_eq!(Vec::from_iter(stale(&manual, checkout)), [index]);
    assert_eq!(orphans(&manual, checkout), [orphan]);

    rewrite(&manual, checkout);
    assert_eq!(stale(&manual, checkout).count(), 0);
    assert!(orphans(&manual, checkout).is_empty());
}
