//! Finding a field's JSON, and telling the items of a list apart.

use std::collections::HashMap;

use serde_json::{Map, Value as Json};

use super::{Field, Layout};
use crate::kube::{set_member, text};
use crate::terraform::Value;

/// Items in their order, each with an id that is unique in the list.
pub struct Keyed<T>(pub Vec<(String, T)>);

impl<T> Keyed<T> {
    /// The id is the item's key, numbered from its second use on.
    fn new(items: impl IntoIterator<Item = T>, key_of: impl Fn(&T) -> &str) -> Self {
        let mut uses = HashMap::<String, usize>::new();
        let identify = |item: T| {
            let key = key_of(&item).to_owned();
            let count = uses.entry(key.clone()).or_default();
            *count += 1;
            match *count {
                1 => (key, item),
                count => (format!("{key}#{count}"), item),
            }
        };
        Self(items.into_iter().map(identify).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = &(String, T)> {
        self.0.iter()
    }

    pub fn get(&self, id: &str) -> Option<&T> {
        let (_, item) = self.iter().find(|(known, _)| known == id)?;
        Some(item)
    }
}

impl<'a> Keyed<&'a Value> {
    pub fn blocks(layout: Layout, blocks: &'a Value) -> Self {
        let key = layout.key().unwrap_or_default();
        Self::new(blocks.items(), |item| item.get(key).text())
    }

    /// The block with this id, or null.
    pub fn block(&self, id: &str) -> &'a Value {
        self.get(id).copied().unwrap_or(&Value::Null)
    }
}

impl Keyed<Json> {
    /// The stored items of a keyed layout. Those of a map get their key as a member.
    pub fn stored(layout: Layout, stored: &Json) -> Self {
        let key = layout.key().unwrap_or_default();
        let with_key = |(name, item): (&String, &Json)| {
            let mut item = item.as_object().cloned().unwrap_or_default();
            item.insert(key.to_owned(), name.as_str().into());
            Json::Object(item)
        };
        let items = match stored {
            Json::Object(entries) => entries.iter().map(with_key).collect(),
            other => other.as_array().cloned().unwrap_or_default(),
        };
        Self::new(items, |item| text(&item[key]))
    }

    /// The inverse of [`Keyed::stored`]; `None` when there are no items.
    pub fn into_stored(self, layout: Layout) -> Option<Json> {
        let without_key = |key: &str, mut item: Json| {
            item.as_object_mut().and_then(|item| item.remove(key));
            item
        };
        let items = self.0.into_iter();
        (items.len() > 0).then(|| match layout {
            Layout::Map(key) => {
                Json::from_iter(items.map(|(id, item)| (id, without_key(key, item))))
            }
            _ => items.map(|(_, item)| item).collect(),
        })
    }
}

impl Field {
    /// This field's JSON within its block's; null if there is none.
    pub(super) fn within<'a>(&self, block: &'a Json) -> &'a Json {
        block.pointer(self.pointer).unwrap_or(&Json::Null)
    }

    /// Sets this field's JSON within its block's, or removes it.
    pub(super) fn store(&self, block: &mut Json, value: Option<Json>) {
        for pointer in self.copied_to.into_iter().chain([self.pointer]) {
            let path = Vec::from_iter(pointer.trim_start_matches('/').split('/'));
            match value.clone() {
                None => remove(block, &path),
                value => set_member(block, &path, value),
            }
        }
    }
}

/// Also removes the objects on the way that this leaves empty.
fn remove(parent: &mut Json, path: &[&str]) {
    let (Json::Object(members), [name, rest @ ..]) = (parent, path) else {
        return;
    };
    if let Some(child) = members.get_mut(*name) {
        remove(child, rest);
        if rest.is_empty() || child.as_object().is_some_and(Map::is_empty) {
            members.remove(*name);
        }
    }
}
