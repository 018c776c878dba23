//! From a table to a schema, whose descriptions become the manual.

use super::{Field, Kind, Layout, Literal, OnChange, Rule, Scope};
use crate::terraform::{Attribute, Block, NestedBlock, Nesting, Presence};

pub fn block(description: &str, fields: &[Field]) -> Block {
    let mut built = Block::new(description, []);
    for field in fields {
        match field.kind {
            Kind::Value(_) | Kind::SharedMap => built.attributes.push(attribute(field)),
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
    for attribute in &mut built.attributes {
        if attribute.presence != Presence::Required {
            attribute.presence = Presence::Optional;
        }
    }
    built
}

fn attribute(field: &Field) -> Attribute {
    let presence = if field.required {
        Presence::Required
    } else {
        Presence::OptionalComputed
    };
    Attribute {
        sensitive: field.sensitive,
        deprecated: field.deprecated,
        ..Attribute::new(field.name, field.codec().ty(), presence, &describe(field))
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
    let default = default.map(|default| format!("Defaults to `{default}`."));
    let used = match field.kind {
        Kind::Blocks(Layout::First, _) => Some("Only the first block is used."),
        Kind::Blocks(Layout::Last, _) => Some("Only the last block is used."),
        _ => None,
    };
    let sentences = [
        Some(field.doc),
        effect(field.on_change),
        rule.as_deref(),
        default.as_deref(),
        (field.sticky).then_some("If you remove the argument, Rancher keeps its value."),
        (field.forces_replacement).then_some("A change replaces the resource."),
        used,
    ];
    Vec::from_iter(sentences.into_iter().flatten()).join(" ")
}

/// Where one sentence says it all.
fn effect(on_change: OnChange) -> Option<&'static str> {
    Some(match on_change {
        OnChange::Reconfigures | OnChange::Rendered => return None,
        OnChange::Restarts(Scope::All) => "A change restarts every node.",
        OnChange::Restarts(Scope::Servers) => "A change restarts the servers.",
        OnChange::Restarts(Scope::Etcd) => "A change restarts the etcd nodes.",
        OnChange::Restarts(Scope::ControlPlane) => "A change restarts the control-plane nodes.",
        OnChange::Restarts(Scope::Pool) => "A change restarts the pool's nodes.",
        OnChange::Rebuilds => "A change rebuilds the pool's machines.",
        OnChange::Refused(..) => "It cannot change once the cluster exists.",
    })
}
