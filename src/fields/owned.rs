//! The record of what a configuration set.
//!
//! A refresh makes state equal to Rancher, so state alone cannot tell whose value it holds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::items::Keyed;
use super::{Field, Kind, Layout};
use crate::terraform::Value;

/// A tree of argument names, block names, item keys and map keys. It is stored in private state.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owned(BTreeMap<String, Owned>);

static NOTHING: Owned = Owned(BTreeMap::new());

impl Owned {
    pub fn nothing() -> &'static Self {
        &NOTHING
    }

    /// What this configuration sets, defaults included.
    pub fn by(fields: &[Field], config: &Value) -> Self {
        let owned = |field: &Field| {
            let value = config.get(field.name);
            let children = match field.kind {
                Kind::Value(_) if !field.is_set_by(value) => return None,
                Kind::Blocks(..) if value.items().is_empty() && !value.is_unknown() => return None,
                Kind::Value(_) | Kind::Blocks(Layout::List, _) => Self::default(),
                Kind::SharedMap => {
                    let keys = value.entries().filter(|(_, value)| !value.is_null());
                    Self(keys.map(|(key, _)| (key.into(), Self::default())).collect())
                }
                Kind::Blocks(layout, inner) if !layout.is_single() => {
                    let items = Keyed::blocks(layout, value).0.into_iter();
                    Self(items.map(|(id, it)| (id, Self::by(inner, it))).collect())
                }
                Kind::Blocks(layout, inner) => Self::by(inner, layout.pick(value)),
            };
            Some((field.name.to_owned(), children))
        };
        Self(fields.iter().filter_map(owned).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn under(&self, name: &str) -> &Self {
        self.0.get(name).unwrap_or(&NOTHING)
    }

    /// The paths at which `value` holds something that is not in this record.
    pub fn others_in(&self, fields: &[Field], value: &Value) -> Vec<String> {
        let mut paths = Vec::new();
        for field in fields.iter().filter(|field| !field.unsent) {
            let (name, value, under) = (field.name, value.get(field.name), self.under(field.name));
            match field.kind {
                Kind::Value(_) => {
                    let is_set =
                        !value.has_unknown() && !field.is_filled_in(value) && field.holds(value);
                    paths.extend((is_set && !self.has(name)).then(|| name.to_owned()));
                }
                Kind::SharedMap => {
                    let others = value
                        .entries()
                        .filter(|(key, value)| !under.has(key) && !value.is_null());
                    paths.extend(others.map(|(key, _)| format!("{name}[{key:?}]")));
                }
                Kind::Blocks(layout, inner) if layout.is_single() => {
                    let found = under.others_in(inner, layout.pick(value));
                    paths.extend(found.iter().map(|path| format!("{name}.{path}")));
                }
                Kind::Blocks(Layout::List, _) => {
                    let is_others = !self.has(name) && !value.items().is_empty();
                    paths.extend(is_others.then(|| name.to_owned()));
                }
                Kind::Blocks(layout, inner) => {
                    for (id, item) in Keyed::blocks(layout, value).0 {
                        let path = format!("{name}[{id:?}]");
                        if under.has(&id) {
                            let found = under.under(&id).others_in(inner, item);
                            paths.extend(found.iter().map(|inner| format!("{path}.{inner}")));
                        } else {
                            paths.push(path);
                        }
                    }
                }
            }
        }
        paths
    }
}
