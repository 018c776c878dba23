//! Between state and its neighbours: upstream's state, and generated configuration.

use super::{Field, Kind};
use crate::terraform::Value;

/// Upstream's state in our form. Whether it stores null or zero for an argument depends on
/// history, and it stores empty blocks that nobody wrote, each of which would be a diff.
pub fn from_upstream(fields: &[Field], upstream: &Value) -> Value {
    let mut state = upstream.clone();
    for field in fields {
        let value = upstream.get(field.name);
        match field.kind {
            Kind::Blocks(layout, inner) => {
                let is_written = |block: &&Value| !layout.is_single() || !is_empty(inner, block);
                let written = value.items().iter().filter(is_written);
                let blocks = written.map(|block| from_upstream(inner, block));
                state.set(field.name, Value::list(blocks));
            }
            _ if value.is_null() => state.set(field.name, field.unset()),
            _ => {}
        }
    }
    state
}

fn is_empty(fields: &[Field], block: &Value) -> bool {
    fields
        .iter()
        .all(|field| match (field.kind, block.get(field.name)) {
            (_, Value::Null) => true,
            (Kind::Value(codec), value) => *value == codec.zero() || field.stored(value).is_none(),
            (Kind::SharedMap, value) => value.entries().next().is_none(),
            (Kind::Blocks(layout, inner), value) => value
                .items()
                .iter()
                .all(|block| layout.is_single() && is_empty(inner, block)),
        })
}

/// The shortest configuration that plans no change to `state`.
pub fn to_config(fields: &[Field], state: &Value) -> Value {
    Value::object(fields.iter().map(|field| {
        let value = state.get(field.name);
        let argument = match field.kind {
            Kind::Blocks(_, inner) => {
                Value::list(value.items().iter().map(|block| to_config(inner, block)))
            }
            _ if !field.required && *value == field.omitted() => Value::Null,
            _ => value.clone(),
        };
        (field.name, argument)
    }))
}
