//! Comparing two values of a table by what they mean.

use std::iter::zip;
use std::slice::from_ref;

use super::items::Keyed;
use super::{Field, Kind, Layout};
use crate::terraform::Value;

/// Whether both would store the same in Rancher. Spelling and the order of keyed items do not
/// count; anything unknown is a difference.
pub fn equivalent(fields: &[Field], a: &Value, b: &Value) -> bool {
    fields.iter().all(|field| {
        let (a, b) = (a.get(field.name), b.get(field.name));
        match field.kind {
            _ if a.is_unknown() || b.is_unknown() => false,
            Kind::Value(_) | Kind::SharedMap => field.same(a, b),
            Kind::Blocks(_, _) if a.items().is_empty() && b.items().is_empty() => true,
            Kind::Blocks(layout, inner) if layout.is_single() => {
                equivalent(inner, layout.pick(a), layout.pick(b))
            }
            Kind::Blocks(..) if a.items().len() != b.items().len() => false,
            Kind::Blocks(Layout::List, inner) => {
                zip(a.items(), b.items()).all(|(a, b)| equivalent(inner, a, b))
            }
            Kind::Blocks(layout, inner) => {
                let others = Keyed::blocks(layout, b);
                Keyed::blocks(layout, a).iter().all(|(id, item)| {
                    others
                        .get(id)
                        .is_some_and(|other| equivalent(inner, item, other))
                })
            }
        }
    })
}

/// Whether a list of blocks has one that is equivalent to `item`.
pub(super) fn contains(fields: &[Field], list: &Value, item: &Value) -> bool {
    (list.items().iter()).any(|other| equivalent(fields, item, other))
}

/// The arguments and lists in which two values differ, by path and without their values.
pub fn differences(fields: &[Field], a: &Value, b: &Value) -> Vec<String> {
    find(fields, a, b, &|field, a, b| {
        !equivalent(from_ref(field), a, b)
    })
}

/// The keyed lists in which items have changed places, which Terraform compares by position.
///
/// The plan cannot keep the old order: Terraform marks sensitive values by their place in the
/// configuration, and would print the one that stood there before.
pub fn reordered(fields: &[Field], prior: &Value, planned: &Value) -> Vec<String> {
    find(
        fields,
        prior,
        planned,
        &|field, prior, planned| match field.kind {
            Kind::Blocks(layout, _) if let Some(key) = layout.key() => {
                let [before, after] = [prior, planned].map(|side| {
                    let items = side.get(field.name).items().iter();
                    Vec::from_iter(items.filter_map(|item| item.get(key).as_str()))
                });
                let kept = before.iter().filter(|key| after.contains(key));
                kept.ne(after.iter().filter(|key| before.contains(key)))
            }
            _ => false,
        },
    )
}

/// The paths of the fields that `is_found` picks, given the blocks that hold them. Single blocks
/// are looked into, and never picked.
fn find(
    fields: &[Field],
    a: &Value,
    b: &Value,
    is_found: &impl Fn(&Field, &Value, &Value) -> bool,
) -> Vec<String> {
    let in_field = |field: &Field| match field.kind {
        Kind::Blocks(layout, inner) if layout.is_single() => {
            let [a, b] = [a, b].map(|block| layout.pick(block.get(field.name)));
            let paths = find(inner, a, b, is_found).into_iter();
            paths.map(|path| format!("{}.{path}", field.name)).collect()
        }
        _ => Vec::from_iter(is_found(field, a, b).then(|| field.name.to_owned())),
    };
    fields.iter().flat_map(in_field).collect()
}
