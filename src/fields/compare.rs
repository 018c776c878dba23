//! Comparing two values of a table by what they mean.

use super::items::Keyed;
use super::{Codec, Field, Kind};
use crate::terraform::Value;

/// Whether both would store the same in Rancher. Spelling and the order of keyed items do not
/// count; anything unknown is a difference.
pub fn equivalent(fields: &[Field], a: &Value, b: &Value) -> bool {
    fields.iter().all(|field| {
        let (a, b) = (a.get(field.name), b.get(field.name));
        match field.kind {
            _ if a.is_unknown() || b.is_unknown() => false,
            Kind::Value(codec) => codec.same(field, a, b),
            Kind::SharedMap => Codec::TextMap.same(field, a, b),
            Kind::Blocks(_, _) if a.items().is_empty() && b.items().is_empty() => true,
            Kind::Blocks(layout, inner) if layout.is_single() => {
                equivalent(inner, layout.pick(a), layout.pick(b))
            }
            Kind::Blocks(..) if a.items().len() != b.items().len() => false,
            Kind::Blocks(layout, inner) => match layout.key() {
                None => a
                    .items()
                    .iter()
                    .zip(b.items())
                    .all(|(a, b)| equivalent(inner, a, b)),
                Some(key) => {
                    let others = Keyed::blocks(b, key);
                    Keyed::blocks(a, key).0.iter().all(|(id, item)| {
                        others
                            .get(id)
                            .is_some_and(|other| equivalent(inner, item, other))
                    })
                }
            },
        }
    })
}

/// The arguments and lists in which two values differ, by path and without their values.
pub fn differences(fields: &[Field], a: &Value, b: &Value) -> Vec<String> {
    let differing = fields
        .iter()
        .filter(|field| !equivalent(std::slice::from_ref(field), a, b));
    let paths = differing.flat_map(|field| match field.kind {
        Kind::Blocks(layout, inner) if layout.is_single() => {
            let paths = differences(
                inner,
                layout.pick(a.get(field.name)),
                layout.pick(b.get(field.name)),
            );
            paths
                .iter()
                .map(|path| format!("{}.{path}", field.name))
                .collect()
        }
        _ => vec![field.name.to_owned()],
    });
    paths.collect()
}
