//! Writes msgpack, the only format that can express an unknown.

use rmp::encode::{self as write, ByteBuf};

use super::shape::Shape;
use crate::terraform::{Attribute, NestedBlock, Type, Value};

/// Extension 0 with one byte of payload.
const UNKNOWN: [u8; 3] = [0xd4, 0, 0];

/// Returns the bytes, and the names of attributes that did not fit their type and became null.
pub fn msgpack(value: &Value, shape: Shape<'_>) -> (Vec<u8>, Vec<&'static str>) {
    let mut writer = Writer::default();
    writer.value("its result", value, shape);
    (writer.bytes.into_vec(), writer.mistyped)
}

/// Writing to memory cannot fail, so the patterns `let Ok(..)` below are irrefutable.
#[derive(Default)]
struct Writer {
    bytes: ByteBuf,
    mistyped: Vec<&'static str>,
}

impl Writer {
    fn value(&mut self, name: &'static str, value: &Value, shape: Shape<'_>) {
        match (shape, value) {
            (_, Value::Unknown) => self.bytes.as_mut_vec().extend(UNKNOWN),
            (Shape::BlockList(_), Value::Null) => self.array(name, &[], shape),
            (_, Value::Null) => self.nil(),
            (Shape::Type(Type::Bool), Value::Bool(flag)) => {
                let Ok(()) = write::write_bool(&mut self.bytes, *flag);
            }
            (Shape::Type(Type::Number), Value::Int(integer)) => {
                let Ok(_) = write::write_sint(&mut self.bytes, *integer);
            }
            (Shape::Type(Type::Number), Value::Decimal(text))
            | (Shape::Type(Type::String), Value::String(text)) => self.text(text),
            (Shape::Type(Type::List(element) | Type::Set(element)), Value::List(items)) => {
                self.array(name, items, Shape::Type(element));
            }
            (Shape::BlockList(block), Value::List(items)) => self.array(name, items, block.into()),
            (Shape::Type(Type::Map(element)), Value::Map(entries)) => {
                self.map_header(entries.len());
                for (key, entry) in entries {
                    self.text(key);
                    self.value(name, entry, Shape::Type(element));
                }
            }
            (Shape::Type(Type::Object(members)), Value::Map(_)) => self.object(value, members, &[]),
            (Shape::Block(block), Value::Map(_)) => {
                self.object(value, &block.attributes, &block.blocks);
            }
            _ => {
                self.mistyped.push(name);
                self.value(name, &Value::Null, shape);
            }
        }
    }

    fn object(&mut self, object: &Value, attributes: &[Attribute], blocks: &[NestedBlock]) {
        self.map_header(attributes.len() + blocks.len());
        for attribute in attributes {
            let name = attribute.name;
            self.text(name);
            if attribute.write_only {
                self.nil();
            } else {
                self.value(name, object.get(name), Shape::Type(&attribute.ty));
            }
        }
        for nested in blocks {
            self.text(nested.name);
            self.value(nested.name, object.get(nested.name), nested.into());
        }
    }

    fn array(&mut self, name: &'static str, items: &[Value], element: Shape<'_>) {
        let Ok(_) = write::write_array_len(&mut self.bytes, items.len() as u32);
        for item in items {
            self.value(name, item, element);
        }
    }

    fn map_header(&mut self, length: usize) {
        let Ok(_) = write::write_map_len(&mut self.bytes, length as u32);
    }

    fn text(&mut self, text: &str) {
        let Ok(()) = write::write_str(&mut self.bytes, text);
    }

    fn nil(&mut self) {
        let Ok(()) = write::write_nil(&mut self.bytes);
    }
}
