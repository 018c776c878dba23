//! One view of the ways in which a value's type is described.

use serde_json::{Map, Value as Json, json};

use crate::terraform::{Attribute, Block, NestedBlock, Nesting, Type};

#[derive(Clone, Copy, Debug)]
pub enum Shape<'a> {
    Type(&'a Type),
    Block(&'a Block),
    BlockList(&'a Block),
    /// The type that came with a dynamic value, in the notation of [`type_json`].
    Described(&'a Json),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    String,
    Number,
    Bool,
    Dynamic,
    /// A list, set or tuple.
    Sequence,
    Mapping,
}

impl<'a> Shape<'a> {
    /// `None` for a description that is not a type.
    pub fn kind(self) -> Option<Kind> {
        Some(match self {
            Self::Type(Type::String) => Kind::String,
            Self::Type(Type::Number) => Kind::Number,
            Self::Type(Type::Bool) => Kind::Bool,
            Self::Type(Type::Dynamic) => Kind::Dynamic,
            Self::Type(Type::List(_) | Type::Set(_)) | Self::BlockList(_) => Kind::Sequence,
            Self::Type(Type::Map(_) | Type::Object(_)) | Self::Block(_) => Kind::Mapping,
            Self::Described(ty) => match ty.get(0).unwrap_or(ty).as_str()? {
                "string" => Kind::String,
                "number" => Kind::Number,
                "bool" => Kind::Bool,
                "dynamic" => Kind::Dynamic,
                "list" | "set" | "tuple" => Kind::Sequence,
                "map" | "object" => Kind::Mapping,
                _ => return None,
            },
        })
    }

    pub fn element(self, index: usize) -> Option<Self> {
        match self {
            Self::Type(Type::List(element) | Type::Set(element)) => Some(Self::Type(element)),
            Self::BlockList(block) => Some(Self::Block(block)),
            Self::Described(ty) if ty.get(0)? == "tuple" => {
                ty.get(1)?.get(index).map(Self::Described)
            }
            Self::Described(ty) => ty.get(1).map(Self::Described),
            _ => None,
        }
    }

    /// The shape of one entry of a [`Kind::Mapping`].
    pub fn member(self, name: &str) -> Option<Self> {
        let among = |attributes: &'a [Attribute]| {
            let attribute = attributes.iter().find(|a| a.name == name)?;
            Some(Self::Type(&attribute.ty))
        };
        match self {
            Self::Type(Type::Map(element)) => Some(Self::Type(element)),
            Self::Type(Type::Object(members)) => among(members),
            Self::Block(block) => among(&block.attributes)
                .or_else(|| block.blocks.iter().find(|b| b.name == name).map(Self::from)),
            Self::Described(ty) if ty.get(0)? == "object" => {
                ty.get(1)?.get(name).map(Self::Described)
            }
            Self::Described(ty) => ty.get(1).map(Self::Described),
            _ => None,
        }
    }
}

impl<'a> From<&'a Type> for Shape<'a> {
    fn from(ty: &'a Type) -> Self {
        Self::Type(ty)
    }
}

impl<'a> From<&'a Block> for Shape<'a> {
    fn from(block: &'a Block) -> Self {
        Self::Block(block)
    }
}

impl<'a> From<&'a NestedBlock> for Shape<'a> {
    fn from(nested: &'a NestedBlock) -> Self {
        match nested.nesting {
            Nesting::Single => Self::Block(&nested.block),
            Nesting::List { .. } => Self::BlockList(&nested.block),
        }
    }
}

/// A type in Terraform's JSON notation, such as `["list","string"]`.
pub fn type_json(ty: &Type) -> Json {
    match ty {
        Type::String => json!("string"),
        Type::Number => json!("number"),
        Type::Bool => json!("bool"),
        Type::Dynamic => json!("dynamic"),
        Type::List(element) => json!(["list", type_json(element)]),
        Type::Set(element) => json!(["set", type_json(element)]),
        Type::Map(element) => json!(["map", type_json(element)]),
        Type::Object(members) => {
            let members = members
                .iter()
                .map(|member| (member.name.to_owned(), type_json(&member.ty)));
            json!(["object", members.collect::<Map<_, _>>()])
        }
    }
}
