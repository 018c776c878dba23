//! From a change in state to a change in Rancher's JSON.

use serde_json::{Map, Value as Json};

use super::items::Keyed;
use super::parts::{self, Stream};
use super::{Codec, Field, Kind, Layout, equivalent, read_all};
use crate::kube::{items, text, three_way};
use crate::terraform::Value;

/// Makes the change from `prior` to `wanted` in `live`, and no other. With a null `prior` and an
/// empty `live`, that is the whole of `wanted` as JSON.
pub fn write(fields: &[Field], prior: &Value, wanted: &Value, live: &mut Json) {
    for field in fields.iter().filter(|field| !field.unsent) {
        let (prior, wanted) = (prior.get(field.name), wanted.get(field.name));
        let current = field.within(live);
        if prior == wanted {
            continue;
        }
        let edit = match field.kind {
            Kind::Value(_) | Kind::SharedMap => value(field, prior, wanted, current),
            Kind::Blocks(layout, inner) if layout.is_single() => {
                let (prior, wanted) = (layout.pick(prior), layout.pick(wanted));
                single(field, inner, prior, wanted, current)
            }
            Kind::Blocks(Layout::List, inner) => {
                list(inner, prior.items(), wanted.items(), current)
            }
            Kind::Blocks(layout, inner) => keyed(layout, inner, prior, wanted, current),
        };
        match edit {
            Edit::Keep => {}
            Edit::Remove => field.store(live, None),
            Edit::Set(json) => field.store(live, Some(json)),
        }
    }
}

enum Edit {
    Keep,
    Set(Json),
    Remove,
}

impl Edit {
    fn to(json: Option<Json>) -> Self {
        json.map_or(Self::Remove, Self::Set)
    }

    /// An object that was edited: gone if that emptied it, unless Rancher needs it there.
    fn to_object(
        field: &Field,
        before: Option<&Map<String, Json>>,
        after: Map<String, Json>,
    ) -> Self {
        match before {
            Some(before) if *before == after => Self::Keep,
            _ if !after.is_empty() || field.always_sent => Self::Set(Json::Object(after)),
            Some(_) => Self::Remove,
            None => Self::Keep,
        }
    }
}

fn value(field: &Field, prior: &Value, wanted: &Value, current: &Json) -> Edit {
    if field.same(prior, wanted) {
        return Edit::Keep;
    }
    let members = |value: &Value| match field.stored(value) {
        Some(Json::Object(members)) => members,
        _ => Map::new(),
    };
    let codec = field.codec();
    if matches!(codec, Codec::Lead | Codec::Parts) {
        if field.same(&field.read(current), wanted) {
            return Edit::Keep;
        }
        let mut stream = Stream::split(text(current));
        if codec == Codec::Lead {
            stream.lead = parts::portable(wanted.text());
        } else {
            let mut parts = members(&field.read(current));
            three_way(&members(prior), &members(wanted), &mut parts);
            let parts = parts
                .iter()
                .map(|(name, part)| (name.clone(), text(part).into()));
            stream.parts = parts.collect();
        }
        let joined = stream.join();
        return Edit::to((!joined.is_empty()).then(|| joined.into()));
    }
    if matches!(codec, Codec::Yaml | Codec::TextMap) {
        let mut merged = current.as_object().cloned().unwrap_or_default();
        three_way(&members(prior), &members(wanted), &mut merged);
        return Edit::to_object(field, current.as_object(), merged);
    }
    match field.stored(wanted) {
        None if current.is_null() => Edit::Keep,
        _ if !current.is_null() && field.same(&field.read(current), wanted) => Edit::Keep,
        stored => Edit::to(stored),
    }
}

fn single(field: &Field, fields: &[Field], prior: &Value, wanted: &Value, current: &Json) -> Edit {
    if wanted.is_null() {
        return match prior.is_null() || field.always_sent {
            true => Edit::Keep,
            false => Edit::Remove,
        };
    }
    let is_indivisible = fields.iter().any(|field| field.required);
    let existing = Some(current).filter(|current| current.is_object() || !is_indivisible);
    match edited(fields, prior, wanted, existing) {
        Some(Json::Object(members)) => Edit::to_object(field, current.as_object(), members),
        _ => Edit::Keep,
    }
}

/// One object after the change. If another writer has removed it, it comes back whole when the
/// plan changes it, and stays away when not.
fn edited(fields: &[Field], prior: &Value, wanted: &Value, current: Option<&Json>) -> Option<Json> {
    let members = current.and_then(Json::as_object).cloned();
    let mut object = Json::Object(members.unwrap_or_default());
    match current {
        Some(_) => write(fields, prior, wanted, &mut object),
        None if !prior.is_null() && equivalent(fields, prior, wanted) => return None,
        None => write(fields, &Value::Null, wanted, &mut object),
    }
    Some(object)
}

/// Items are matched by key, never by position, and keep Rancher's order.
fn keyed(layout: Layout, fields: &[Field], prior: &Value, wanted: &Value, current: &Json) -> Edit {
    let (priors, wanted) = (Keyed::blocks(layout, prior), Keyed::blocks(layout, wanted));
    let before = Keyed::stored(layout, current);
    let existing = before.iter().map(|(id, item)| (id, Some(item)));
    let missing = wanted.iter().filter(|(id, _)| before.get(id).is_none());
    let all = existing.chain(missing.map(|(id, _)| (id, None)));
    let after = all.filter_map(|(id, current)| {
        let item = match wanted.get(id) {
            Some(wanted) => edited(fields, priors.block(id), wanted, current),
            None => current.filter(|_| priors.get(id).is_none()).cloned(),
        };
        Some((id.clone(), item?))
    });
    let after = Keyed(after.collect());
    if after.0 == before.0 {
        Edit::Keep
    } else {
        Edit::to(after.into_stored(layout))
    }
}

/// Items have no identity, so they are matched by content.
fn list(fields: &[Field], prior: &[Value], wanted: &[Value], current: &Json) -> Edit {
    let is_same = |a: &Value, b: &Value| equivalent(fields, a, b);
    if prior.len() == wanted.len() && prior.iter().zip(wanted).all(|(a, b)| is_same(a, b)) {
        return Edit::Keep;
    }
    let before = items(current);
    let read = |item| Some((read_all(fields, item), item));
    let mut unclaimed = Vec::from_iter(before.iter().map(read));
    let is_live = |item| unclaimed.iter().flatten().any(|(it, _)| is_same(item, it));
    let none_was_edited = prior.iter().all(is_live);

    let mut claim = |item: &Value| {
        unclaimed
            .iter_mut()
            .find_map(|slot| slot.take_if(|(live, _)| is_same(item, live)))
    };
    let unchanged: Vec<_> = wanted
        .iter()
        .map(|item| claim(item).map(|(_, json)| json.clone()))
        .collect();
    let mut after = Vec::new();
    for (index, (item, unchanged)) in wanted.iter().zip(unchanged).enumerate() {
        // An item that changes in place keeps the members that the table does not know.
        let mut in_place = || {
            let was_ours = |(live, _): &mut (Value, &Json)| {
                prior.get(index).is_some_and(|prior| is_same(prior, live))
            };
            let slot = unclaimed.get_mut(index);
            match slot.and_then(|slot| slot.take_if(was_ours)) {
                Some((live, json)) => edited(fields, &live, item, Some(json)),
                None => edited(fields, &Value::Null, item, None),
            }
        };
        after.extend(unchanged.or_else(&mut in_place));
    }
    // What the plan did not know of is another writer's addition, unless it is an edit of ours.
    if none_was_edited {
        let added = unclaimed
            .into_iter()
            .flatten()
            .filter(|(live, _)| !prior.iter().any(|item| is_same(item, live)));
        after.extend(added.map(|(_, json)| json.clone()));
    }
    if after == before {
        Edit::Keep
    } else {
        Edit::to((!after.is_empty()).then(|| after.into()))
    }
}
