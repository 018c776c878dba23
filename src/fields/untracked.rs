//! Blocks that Rancher has and state lacks, since the configuration does not write them.
//!
//! A plan that adds such a block changes values that exist. Only these tell it which.

use serde_json::Value as Json;

use super::items::Keyed;
use super::{Field, Kind, Layout, Owned, read_all};
use crate::terraform::Value;

/// The blocks in `live` that `state` lacks, within those that lead to them; null if there are none.
pub fn find(fields: &[Field], state: &Value, live: &Json) -> Value {
    let mut found = Value::Null;
    for (field, layout, inner) in blocks(fields) {
        let (tracked, stored) = (state.get(field.name), field.within(live));
        let others = if tracked.items().is_empty() {
            let all = read_all(std::slice::from_ref(field), live);
            all.get(field.name).items().to_vec()
        } else if let Some(key) = layout.key() {
            let tracked = Keyed::blocks(layout, tracked);
            let in_item = |(id, item): (String, Json)| {
                let Some(block) = tracked.get(&id) else {
                    return Some(read_all(inner, &item));
                };
                let mut nested = non_null(find(inner, block, &item))?;
                nested.set(key, block.get(key).clone());
                Some(nested)
            };
            let items = Keyed::stored(layout, stored).0.into_iter();
            items.filter_map(in_item).collect()
        } else if layout.is_single() {
            Vec::from_iter(non_null(find(inner, layout.pick(tracked), stored)))
        } else {
            Vec::new()
        };
        if !others.is_empty() {
            found.set(field.name, Value::List(others));
        }
    }
    found
}

/// `state` together with what [`find`] found.
pub fn join(fields: &[Field], state: &Value, found: &Value) -> Value {
    let mut whole = state.clone();
    for (field, layout, inner) in blocks(fields) {
        let (tracked, others) = (state.get(field.name), found.get(field.name));
        let joined = match layout.key() {
            _ if others.items().is_empty() => continue,
            _ if tracked.items().is_empty() => others.clone(),
            Some(_) => {
                let (tracked, others) = (
                    Keyed::blocks(layout, tracked),
                    Keyed::blocks(layout, others),
                );
                let ours = tracked
                    .iter()
                    .map(|(id, item)| join(inner, item, others.block(id)));
                let theirs = others.iter().filter(|(id, _)| tracked.get(id).is_none());
                Value::list(ours.chain(theirs.map(|(_, item)| (*item).clone())))
            }
            None if layout.is_single() => {
                Value::list([join(inner, layout.pick(tracked), others.at(0))])
            }
            None => continue,
        };
        whole.set(field.name, joined);
    }
    whole
}

/// `prior` with the values of `whole` that a new block replaces, where a write must see them: it
/// takes `false` and `0` for "not set", and would put a taint beside the one of the same key.
///
/// Terraform's diff hides an empty string, so that waits for the next plan, which shows it.
pub fn reveal_replaced(
    fields: &[Field],
    prior: &Value,
    planned: &Value,
    whole: &Value,
    configured: &Owned,
) -> Value {
    let mut revealed = prior.clone();
    let is_configured = |field: &&Field| !field.unsent && configured.has(field.name);
    for field in fields.iter().filter(is_configured) {
        let [prior, planned, whole] = [prior, planned, whole].map(|value| value.get(field.name));
        let under = configured.under(field.name);
        let value = match field.kind {
            Kind::Value(_)
                if prior.is_null() && matches!(planned, Value::Bool(false) | Value::Int(0)) =>
            {
                whole.clone()
            }
            Kind::Blocks(layout, inner) if layout.is_single() => {
                let [prior, planned, whole] = [prior, planned, whole].map(|it| layout.pick(it));
                let block = reveal_replaced(inner, prior, planned, whole, under);
                Value::list(non_null(block))
            }
            Kind::Blocks(Layout::List, _) if prior.items().is_empty() => {
                let keys: Vec<_> = planned.items().iter().map(|item| item.get("key")).collect();
                let is_replaced =
                    |item: &&Value| !item.get("key").is_null() && keys.contains(&item.get("key"));
                Value::list(whole.items().iter().filter(is_replaced).cloned())
            }
            Kind::Blocks(layout, inner) if let Some(key) = layout.key() => {
                let [priors, planned, whole] =
                    [prior, planned, whole].map(|blocks| Keyed::blocks(layout, blocks));
                let reveal = |id: &str| {
                    let [prior, planned, whole] =
                        [&priors, &planned, &whole].map(|list| list.block(id));
                    reveal_replaced(inner, prior, planned, whole, under.under(id))
                };
                let new = planned.iter().filter(|(id, _)| priors.get(id).is_none());
                let new = new.filter_map(|(id, item)| {
                    let mut revealed = non_null(reveal(id))?;
                    revealed.set(key, item.get(key).clone());
                    Some(revealed)
                });
                Value::list(priors.iter().map(|(id, _)| reveal(id)).chain(new))
            }
            _ => continue,
        };
        if !value.is_null() && value != field.unset() {
            revealed.set(field.name, value);
        }
    }
    revealed
}

fn blocks(fields: &[Field]) -> impl Iterator<Item = (&Field, Layout, &'static [Field])> {
    fields.iter().filter_map(|field| match field.kind {
        Kind::Blocks(layout, inner) if !field.unsent => Some((field, layout, inner)),
        _ => None,
    })
}

fn non_null(value: Value) -> Option<Value> {
    (!value.is_null()).then_some(value)
}
