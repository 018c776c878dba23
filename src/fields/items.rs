//! Finding a field's JSON, and telling the items of a list apart.

use std::collections::HashMap;

use serde_json::{Map, Value as Json};

use super::{Field, Layout};
use crate::kube::text;
use crate::terraform::Value;

/// Items in their order, each with an id that is unique in the list.
pub struct Keyed<T>(pub Vec<(String, T)>);

impl<T> Keyed<T> {
    /// The id is the item's key, numbered from its second use on.
    fn new(items: impl IntoIterator<Item = T>, key_of: impl Fn(&T) -> &str) -> Self {
        let mut uses = HashMap::<String, usize>::new();
        let identify = |item: T| {
            let key = key_of(&item).to_owned();
            match *uses
                .entry(key.clone())
                .and_modify(|count| *count += 1)
                .or_insert(1)
            {
                1 => (key, item),
                count => (format!("{key}#{count}"), item),
            }
        };
        Self(items.into_iter().map(identify).collect())
    }

    pub fn get(&self, id: &str) -> Option<&T> {
        self.0
            .iter()
            .find(|(known, _)| known == id)
            .map(|(_, item)| item)
    }
}

impl<'a> Keyed<&'a Value> {
    pub fn blocks(blocks: &'a Value, key: &str) -> Self {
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
        match layout {
            _ if self.0.is_empty() => None,
            Layout::Map(key) => Some(
                self.0
                    .into_iter()
                    .map(|(id, item)| (id, without_key(key, item)))
                    .collect(),
            ),
            _ => Some(self.0.into_iter().map(|(_, item)| item).collect()),
        }
    }
}

pub fn has_unknown_key(blocks: &Value, key: &str) -> bool {
    blocks.is_unknown() || blocks.items().iter().any(|item| item.get(key).is_unknown())
}

impl Field {
    /// This field's JSON within its block's; null if there is none.
    pub(super) fn within<'a>(&self, block: &'a Json) -> &'a Json {
        block.pointer(self.pointer).unwrap_or(&Json::Null)
    }

    /// Sets this field's JSON within its block's, or removes it.
    pub(super) fn store(&self, block: &mut Json, value: Option<Json>) {
        if let Some(copy) = self.copied_to {
            store(block, copy, value.clone());
        }
        store(block, self.pointer, value);
    }
}

/// Makes the objects on the way, and removes those that the removal leaves empty.
fn store(parent: &mut Json, pointer: &str, value: Option<Json>) {
    let path = pointer.trim_start_matches('/');
    if !parent.is_object() && value.is_some() {
        *parent = Json::Object(Map::new());
    }
    let Json::Object(members) = parent else {
        return;
    };
    match (path.split_once('/'), value) {
        (None, Some(value)) => {
            members.insert(path.to_owned(), value);
        }
        (None, None) => {
            members.remove(path);
        }
        (Some((name, rest)), Some(value)) => {
            store(members.entry(name).or_insert(Json::Null), rest, Some(value))
        }
        (Some((name, rest)), None) => {
            if let Some(child) = members.get_mut(name) {
                store(child, rest, None);
                if child.as_object().is_some_and(Map::is_empty) {
                    members.remove(name);
                }
            }
        }
    }
}
