//! The table's file. Its first lines say how to read it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::build::COMPONENTS;

const HEADER: &str = "\
# Written by `cargo component-table`. A row has one mark for each version of the first row:
# + is taken, . is unknown, and T or F is a gate that is locked to true or to false.";

pub const ABSENT: char = '.';
/// Stands for the five components where they agree.
const ALL: &str = "all";

/// The kind, the name and the component.
pub type Key = (String, String, String);

#[derive(Default)]
pub struct Table {
    versions: BTreeMap<u32, String>,
    /// By minor.
    rows: BTreeMap<Key, BTreeMap<u32, char>>,
}

impl Table {
    pub fn parse(text: &str) -> Self {
        let mut table = Self::default();
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            match Vec::from_iter(line.split(' ')).as_slice() {
                ["versions", versions @ ..] => {
                    let minor = |version: &str| version.split('.').nth(1)?.parse().ok();
                    let column = |it: &&str| (minor(it).expect("a minor"), (*it).to_owned());
                    table.versions = versions.iter().map(column).collect();
                }
                [marks, kind, owner, name] => {
                    for component in COMPONENTS.iter().filter(|it| [ALL, it].contains(owner)) {
                        let marks = table.versions.keys().copied().zip(marks.chars());
                        let key = ((*kind).into(), (*name).into(), (*component).into());
                        table.rows.insert(key, marks.collect());
                    }
                }
                _ => panic!("cannot read the row {line:?}"),
            }
        }
        table
    }

    pub fn names(&self, kind: &str, component: &str) -> BTreeSet<String> {
        let keys = self.rows.keys();
        let matching = keys.filter(|key| key.0 == kind && key.2 == component);
        matching.map(|key| key.1.clone()).collect()
    }

    pub fn set_column(&mut self, minor: u32, version: &str, marks: Vec<(Key, char)>) {
        self.versions.insert(minor, version.to_owned());
        for row in self.rows.values_mut() {
            row.remove(&minor);
        }
        for (key, mark) in marks {
            self.rows.entry(key).or_default().insert(minor, mark);
        }
    }

    fn marks(&self, key: &Key) -> String {
        let mark = |minor| self.rows.get(key)?.get(minor).copied();
        let minors = self.versions.keys();
        minors.map(|minor| mark(minor).unwrap_or(ABSENT)).collect()
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let versions = Vec::from_iter(self.versions.values().cloned()).join(" ");
        writeln!(f, "{HEADER}\nversions {versions}")?;
        for (kind, name) in BTreeSet::from_iter(self.rows.keys().map(|key| (&key.0, &key.1))) {
            let marks = COMPONENTS.map(|it| self.marks(&(kind.clone(), name.clone(), it.into())));
            let owners = match marks.iter().all(|one| *one == marks[0]) {
                true => &[ALL][..],
                false => &COMPONENTS,
            };
            for (owner, marks) in owners.iter().zip(marks) {
                if marks.chars().any(|mark| mark != ABSENT) {
                    writeln!(f, "{marks} {kind} {owner} {name}")?;
                }
            }
        }
        Ok(())
    }
}
