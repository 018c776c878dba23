//! From Rancher's JSON to state.

use serde_json::Value as Json;

use super::items::Keyed;
use super::{Field, Kind, Layout};
use crate::kube::{items, members, text};
use crate::terraform::Value;

/// Which of the blocks, items and keys in Rancher come into state.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    /// Those already in state. A block that state has and the configuration lacks is a diff.
    Tracked,
    All,
}

/// Brings state up to date, keeping its spelling wherever the meaning is the same.
pub fn refresh(fields: &[Field], prior: &Value, live: &Json) -> Value {
    read(fields, prior, live, Reach::Tracked)
}

/// Everything that Rancher holds for a table, as an import or a data source needs it.
pub fn read_all(fields: &[Field], live: &Json) -> Value {
    read(fields, &Value::Null, live, Reach::All)
}

fn read(fields: &[Field], prior: &Value, live: &Json, reach: Reach) -> Value {
    let mut state = prior.clone();
    for field in fields {
        let (prior, live) = (prior.get(field.name), field.within(live));
        let value = match field.kind {
            _ if field.unsent && prior.is_null() => field.unset(),
            _ if field.unsent => continue,
            Kind::Value(_) => match field.read(live) {
                current if !prior.is_null() && field.same(prior, &current) => continue,
                current => current,
            },
            Kind::SharedMap => shared_map(prior, live, reach),
            Kind::Blocks(..) if reach == Reach::Tracked && prior.items().is_empty() => {
                field.unset()
            }
            Kind::Blocks(layout, inner) if layout.is_single() => {
                single(layout, inner, prior, live, reach)
            }
            Kind::Blocks(Layout::List, inner) => {
                let read = |(index, item)| read(inner, prior.at(index), item, Reach::All);
                Value::list(items(live).iter().enumerate().map(read))
            }
            Kind::Blocks(layout, inner) => keyed(layout, inner, prior, live, reach),
        };
        state.set(field.name, value);
    }
    state
}

fn shared_map(prior: &Value, live: &Json, reach: Reach) -> Value {
    let is_tracked = |key: &str| reach == Reach::All || !prior.get(key).is_null();
    let current = members(live).filter(|(key, _)| is_tracked(key));
    let nulls = prior
        .entries()
        .filter(|(_, value)| value.is_null())
        .map(|(key, _)| (key, Value::Null));
    Value::object(nulls.chain(current.map(|(key, value)| (key.as_str(), text(value).into()))))
}

fn single(layout: Layout, fields: &[Field], prior: &Value, live: &Json, reach: Reach) -> Value {
    let mut blocks = prior.items().to_vec();
    match blocks.get_mut(layout.position(prior.items().len())) {
        Some(block) => *block = read(fields, block, live, reach),
        None if holds_anything(fields, live) => blocks.push(read_all(fields, live)),
        None => {}
    }
    Value::List(blocks)
}

fn keyed(layout: Layout, fields: &[Field], prior: &Value, live: &Json, reach: Reach) -> Value {
    let (priors, live) = (Keyed::blocks(layout, prior), Keyed::stored(layout, live));
    let tracked = priors
        .iter()
        .filter_map(|(id, prior)| Some(read(fields, prior, live.get(id)?, reach)));
    let takes_new_items = reach == Reach::All || !matches!(layout, Layout::Shared(_));
    let new = live
        .iter()
        .filter(|(id, _)| takes_new_items && priors.get(id).is_none());
    Value::list(tracked.chain(new.map(|(_, item)| read_all(fields, item))))
}

/// Rancher adds empty structures whenever it saves an object, and those are not blocks.
fn holds_anything(fields: &[Field], live: &Json) -> bool {
    fields.iter().filter(|field| !field.unsent).any(|field| {
        match (field.kind, field.within(live)) {
            (_, Json::Null) => false,
            (_, live) if live == "" => false,
            // Where a missing value does not mean zero, somebody wrote even a zero.
            (Kind::Value(codec), live) => {
                field.fallback.is_some() || field.read(live) != codec.zero()
            }
            (Kind::Blocks(layout, inner), live) if layout.is_single() => {
                holds_anything(inner, live)
            }
            (_, Json::Object(entries)) => !entries.is_empty(),
            (_, live) => !items(live).is_empty(),
        }
    })
}
