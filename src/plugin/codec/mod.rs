//! Values to and from the wire. Both formats need the schema: a number may arrive as a string,
//! and an object must be sent with every attribute.

mod decode;
mod encode;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod shape;
#[cfg(test)]
mod tests;

use super::bug::bug;
use super::proto::DynamicValue;
use crate::terraform::{Diagnostic, Diagnostics, Value};

pub use shape::{Shape, type_json};

/// Reads a value that Terraform sent. One that was left out is null.
pub fn decode<'a>(
    sent: Option<DynamicValue>,
    shape: impl Into<Shape<'a>>,
) -> Result<Value, Diagnostic> {
    let decoded = match sent {
        Some(sent) if !sent.msgpack.is_empty() => decode::msgpack(&sent.msgpack, shape.into()),
        Some(sent) if !sent.json.is_empty() => decode::json(&sent.json, shape.into()),
        _ => Ok(Value::Null),
    };
    decoded.map_err(|cause| bug(format!("Cannot read a value from Terraform: {cause}.")))
}

/// Writes a value for Terraform: missing and write-only attributes as null, missing lists of
/// blocks as empty, and nothing that the schema lacks.
///
/// A part of the wrong type is reported and sent as null. Failing instead could lose the state of
/// an object that already exists.
pub fn encode<'a>(
    value: &Value,
    shape: impl Into<Shape<'a>>,
    diagnostics: &mut Diagnostics,
) -> DynamicValue {
    let (msgpack, mistyped) = encode::msgpack(value, shape.into());
    for name in mistyped {
        diagnostics.push(bug(format!("The provider gave {name} the wrong type.")));
    }
    DynamicValue {
        msgpack: msgpack.into(),
        ..DynamicValue::default()
    }
}
