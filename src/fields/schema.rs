//! From a table to a schema, whose descriptions become the manual.

use super::{Codec, Field, Kind, Layout, Literal, Rule};
use crate::terraform::{Attribute, Block, NestedBlock, Nesting, Presence};

pub fn block(description: &str, fields: &[Field]) -> Block {
    let mut built = Block::new(description, []);
    for field in fields {
        match field.kind {
            Kind::Value(codec) => built.attributes.push(attribute(field, codec)),
            Kind::SharedMap => built.attributes.push(attribute(field, Codec::TextMap)),
            Kind::Blocks(layout, inner) => built.blocks.push(NestedBlock {
                name: field.name,
                nesting: Nesting::List {
                    min: field.required.into(),
                    max: (layout == Layout::One).into(),
                },
                block: Block {
                    deprecated: field.deprecated,
                    ..block(&describe(field), inner)
                },
            }),
        }
    }
    built
}

/// For an action or a data source, whose arguments the provider never fills in.
pub fn arguments(description: &str, fields: &[Field]) -> Block {
    let mut built = block(description, fields);
    for attribute in built
        .attributes
        .iter_mut()
        .filter(|attribute| attribute.presence != Presence::Required)
    {
        attribute.presence = Presence::Optional;
    }
    built
}

fn attribute(field: &Field, codec: Codec) -> Attribute {
    let presence = if field.required {
        Presence::Required
    } else {
        Presence::OptionalComputed
    };
    Attribute {
        sensitive: field.sensitive,
        deprecated: field.deprecated,
        ..Attribute::new(field.name, codec.ty(), presence, &describe(field))
    }
}

fn describe(field: &Field) -> String {
    let rule = match field.rule {
        Rule::OneOf(options) => Some(format!("One of `{}`.", options.join("`, `"))),
        Rule::Between(least, most) if most < i32::MAX.into() => {
            Some(format!("From {least} to {most}."))
        }
        _ => None,
    };
    let default = field.default.and_then(|default| match default {
        Literal::Null => None,
        Literal::Bool(flag) => Some(flag.to_string()),
        Literal::Int(number) => Some(number.to_string()),
        Literal::Text(text) => Some(text.to_owned()),
    });
    let notes = [
        field.on_change.sentence().map(str::to_owned),
        rule,
        default.map(|default| format!("Defaults to `{default}`.")),
        field
            .sticky
            .then(|| "Taking the argument out keeps its value.".to_owned()),
        field
            .forces_replacement
            .then(|| "A change replaces the resource.".to_owned()),
        matches!(field.kind, Kind::Blocks(Layout::First, _))
            .then(|| "Only the first block is used.".to_owned()),
        matches!(field.kind, Kind::Blocks(Layout::Last, _))
            .then(|| "Only the last block is used.".to_owned()),
    ];
    notes
        .into_iter()
        .flatten()
        .fold(field.doc.to_owned(), |description, note| {
            format!("{description} {note}")
        })
}
