//! Declaring a driver's options.

use crate::fields::{Codec, Field, Literal};

pub const fn text(name: &'static str, pointer: &'static str, doc: &'static str) -> Field {
    Field::text(name, pointer, doc).driver_option()
}

/// Text with the default that upstream gives it.
pub const fn preset(
    name: &'static str,
    pointer: &'static str,
    default: &'static str,
    doc: &'static str,
) -> Field {
    text(name, pointer, doc).default(Literal::Text(default))
}

pub const fn flag(name: &'static str, pointer: &'static str, doc: &'static str) -> Field {
    Field::flag(name, pointer, doc).driver_option()
}

pub const fn list(name: &'static str, pointer: &'static str, doc: &'static str) -> Field {
    Field::new(name, pointer, Codec::TextList, doc).driver_option()
}

pub const fn json(name: &'static str, pointer: &'static str, doc: &'static str) -> Field {
    Field::new(name, pointer, Codec::JsonInText, doc).driver_option()
}
