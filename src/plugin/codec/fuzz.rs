//! The codec's fuzz target.

use super::shape::Shape;
use super::{decode, encode};
use crate::terraform::Type;

pub const SEEDS: &[&[u8]] = &[
    b"\x82\xa1a\x93\x01\xcb\x3f\xf8\0\0\0\0\0\0\xd4\0\0\xa1b\x92\xc0\xa41e99",
    b"\x92\xc4\x23[\"object\",{\"a\":[\"tuple\",[\"bool\"]]}]\x81\xa1a\x91\xc3",
    br#"{"a": [1, 2.5, 18446744073709551615, null]}"#,
    br#"{"type": ["list", "string"], "value": ["a"]}"#,
];

/// Bytes are refused, or give a value that fits its type and survives a round trip.
pub fn check(bytes: &[u8]) {
    // A dynamic value is only ever read.
    let _ = decode::msgpack(bytes, Shape::Type(&Type::Dynamic));
    let _ = decode::json(bytes, Shape::Type(&Type::Dynamic));

    let scalars = [Type::String, Type::Number, Type::Bool];
    let nested = scalars.clone().map(|scalar| Type::map(Type::list(scalar)));
    for shape in scalars.iter().chain(&nested).map(Shape::Type) {
        let values = [decode::msgpack(bytes, shape), decode::json(bytes, shape)];
        for value in values.into_iter().flatten() {
            let (written, mistyped) = encode::msgpack(&value, shape);
            assert_eq!(mistyped, [""; 0]);
            assert_eq!(decode::msgpack(&written, shape), Ok(value));
        }
    }
}
