//! The shape of a configuration and of its state.

use serde_json::Value as Json;

use super::Value;

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    String,
    Number,
    Bool,
    /// Any type; for function parameters only.
    Dynamic,
    List(Box<Type>),
    Set(Box<Type>),
    Map(Box<Type>),
    /// Terraform is told the members' names and types, and in a list which are sensitive.
    Object(Vec<Attribute>),
}

impl Type {
    pub fn list(element: Type) -> Self {
        Self::List(Box::new(element))
    }

    pub fn set(element: Type) -> Self {
        Self::Set(Box::new(element))
    }

    pub fn map(element: Type) -> Self {
        Self::Map(Box::new(element))
    }

    /// Reads stored JSON as this type. What does not fit becomes null.
    fn conform(&self, stored: &Json) -> Value {
        match (self, stored) {
            (Self::String, Json::String(_))
            | (Self::Number, Json::Number(_))
            | (Self::Bool, Json::Bool(_))
            | (Self::Dynamic, _) => stored.into(),
            (Self::List(element) | Self::Set(element), Json::Array(items)) => {
                Value::list(items.iter().map(|item| element.conform(item)))
            }
            (Self::Map(element), Json::Object(entries)) => {
                Value::object(entries.iter().map(|(k, v)| (k, element.conform(v))))
            }
            (Self::Object(members), Json::Object(_)) => conform_attributes(members, stored),
            _ => Value::Null,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Required,
    Optional,
    /// Optional, and filled in by the provider when left out.
    OptionalComputed,
    Computed,
}

/// Attributes of the usual types, as in `Optional.text(name, description)`.
impl Presence {
    pub fn text(self, name: &'static str, description: &str) -> Attribute {
        Attribute::new(name, Type::String, self, description)
    }

    pub fn flag(self, name: &'static str, description: &str) -> Attribute {
        Attribute::new(name, Type::Bool, self, description)
    }

    pub fn number(self, name: &'static str, description: &str) -> Attribute {
        Attribute::new(name, Type::Number, self, description)
    }

    pub fn text_list(self, name: &'static str, description: &str) -> Attribute {
        Attribute::new(name, Type::list(Type::String), self, description)
    }

    pub fn text_map(self, name: &'static str, description: &str) -> Attribute {
        Attribute::new(name, Type::map(Type::String), self, description)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Attribute {
    pub name: &'static str,
    pub ty: Type,
    pub presence: Presence,
    /// Markdown, shown in editors and in the manual.
    pub description: String,
    pub sensitive: bool,
    pub write_only: bool,
    pub deprecated: bool,
}

impl Attribute {
    pub fn new(name: &'static str, ty: Type, presence: Presence, description: &str) -> Self {
        Self {
            name,
            ty,
            presence,
            description: description.to_owned(),
            sensitive: false,
            write_only: false,
            deprecated: false,
        }
    }

    pub fn required(name: &'static str, ty: Type, description: &str) -> Self {
        Self::new(name, ty, Presence::Required, description)
    }

    pub fn optional(name: &'static str, ty: Type, description: &str) -> Self {
        Self::new(name, ty, Presence::Optional, description)
    }

    pub fn computed(name: &'static str, ty: Type, description: &str) -> Self {
        Self::new(name, ty, Presence::Computed, description)
    }

    pub fn sensitive(mut self) -> Self {
        self.sensitive = true;
        self
    }

    pub fn deprecated(mut self) -> Self {
        self.deprecated = true;
        self
    }

    pub fn write_only(mut self) -> Self {
        self.write_only = true;
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nesting {
    /// An object, or null when the block is not written.
    Single,
    /// A list of objects, never null. A `max` of 0 means no limit.
    List { min: usize, max: usize },
}

#[derive(Clone, Debug, PartialEq)]
pub struct NestedBlock {
    pub name: &'static str,
    pub nesting: Nesting,
    pub block: Block,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Block {
    pub description: String,
    pub attributes: Vec<Attribute>,
    pub blocks: Vec<NestedBlock>,
    pub deprecated: bool,
}

impl Block {
    pub fn new(description: &str, attributes: impl IntoIterator<Item = Attribute>) -> Self {
        Self {
            description: description.to_owned(),
            attributes: attributes.into_iter().collect(),
            ..Self::default()
        }
    }

    pub fn with_attributes(mut self, attributes: impl IntoIterator<Item = Attribute>) -> Self {
        self.attributes.extend(attributes);
        self
    }

    pub fn with_block(mut self, block: NestedBlock) -> Self {
        self.blocks.push(block);
        self
    }

    pub fn into_schema(self, version: i64) -> Schema {
        Schema {
            version,
            block: self,
        }
    }

    /// Reads stored JSON as this block: extra attributes are dropped, and missing ones are null.
    pub fn conform(&self, stored: &Json) -> Value {
        let mut value = conform_attributes(&self.attributes, stored);
        for nested in &self.blocks {
            let stored = &stored[nested.name];
            let conformed = match nested.nesting {
                Nesting::Single if stored.is_object() => nested.block.conform(stored),
                Nesting::Single => Value::Null,
                Nesting::List { .. } => {
                    let items = stored.as_array().into_iter().flatten();
                    Value::list(items.map(|item| nested.block.conform(item)))
                }
            };
            value.set(nested.name, conformed);
        }
        value
    }

    /// The same shape as read-only attributes, which is how a data source mirrors a resource.
    pub fn into_outputs(self) -> Vec<Attribute> {
        let attributes = self.attributes.into_iter().map(|attribute| Attribute {
            presence: Presence::Computed,
            ..attribute
        });
        let blocks = self.blocks.into_iter().map(|nested| {
            let description = nested.block.description.clone();
            let object = Type::Object(nested.block.into_outputs());
            let ty = match nested.nesting {
                Nesting::Single => object,
                Nesting::List { .. } => Type::list(object),
            };
            Attribute::computed(nested.name, ty, &description)
        });
        attributes.chain(blocks).collect()
    }
}

fn conform_attributes(attributes: &[Attribute], stored: &Json) -> Value {
    Value::object(
        attributes
            .iter()
            .map(|a| (a.name, a.ty.conform(&stored[a.name]))),
    )
}

/// A resource's block, with the version of the state that it writes.
#[derive(Clone, Debug, PartialEq)]
pub struct Schema {
    pub version: i64,
    pub block: Block,
}
