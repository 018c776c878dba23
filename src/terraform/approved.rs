//! What an apply is given: the plan, and of the configuration only what a plan cannot hold.
//!
//! Terraform applies `ignore_changes` to a plan but not to an apply's configuration, so a value
//! taken from that would be one that nobody approved.

use super::{Block, Nesting, Value};

pub struct Approved {
    pub planned: Value,
    /// The write-only arguments, within the blocks that hold them.
    pub write_only: Value,
    config: Value,
}

impl Approved {
    pub fn new(schema: &Block, config: Value, planned: Value) -> Self {
        Self {
            planned,
            write_only: write_only(schema, &config),
            config,
        }
    }

    pub fn outline(&self) -> Outline<'_> {
        Outline::of(&self.config)
    }
}

fn write_only(block: &Block, config: &Value) -> Value {
    if config.is_null() {
        return Value::Null;
    }
    let attributes = block.attributes.iter().filter(|one| one.write_only);
    let attributes = attributes.map(|one| (one.name, config.get(one.name).clone()));
    let blocks = block.blocks.iter().map(|nested| {
        let (config, inner) = (config.get(nested.name), |item| {
            write_only(&nested.block, item)
        });
        let value = match nested.nesting {
            Nesting::Single => inner(config),
            Nesting::List { .. } => Value::list(config.items().iter().map(inner)),
        };
        (nested.name, value)
    });
    Value::object(attributes.chain(blocks))
}

/// Which arguments a configuration sets. It gives none of their values away.
#[derive(Clone, Copy)]
pub struct Outline<'a>(&'a Value);

impl<'a> Outline<'a> {
    pub fn of(config: &'a Value) -> Self {
        Self(config)
    }

    /// An argument, a list of blocks or a map's entry.
    pub fn get(self, name: &str) -> Self {
        Self(self.0.get(name))
    }

    pub fn at(self, index: usize) -> Self {
        Self(self.0.at(index))
    }

    /// How many blocks or items there are.
    pub fn count(self) -> usize {
        self.0.items().len()
    }

    pub fn matching(self, key: &str, item: &Value) -> Self {
        let mut blocks = self.0.items().iter();
        let found = blocks.find(|block| block.get(key).text() == item.get(key).text());
        Self(found.unwrap_or(&Value::Null))
    }

    pub fn is_set(self) -> bool {
        !self.0.is_null()
    }

    /// Whether it is `""` or `[]`.
    pub fn is_empty(self) -> bool {
        self.0.as_str() == Some("") || *self.0 == Value::List(Vec::new())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::terraform::{Attribute, NestedBlock, Type};

    #[test]
    fn only_write_only_values_come_through() {
        let text = |name| Attribute::optional(name, Type::String, "");
        let flat = Block::new("", [text("plain"), text("hidden").write_only()]);
        let schema = flat.clone().with_block(NestedBlock {
            name: "inner",
            nesting: Nesting::List { min: 0, max: 0 },
            block: flat,
        });
        let config = json!({"plain": "a", "hidden": "b", "inner": [{"plain": "c", "hidden": "d"}]});
        let approved = Approved::new(&schema, (&config).into(), Value::Null);
        let expected = json!({"hidden": "b", "inner": [{"hidden": "d"}]});
        assert_eq!(approved.write_only, (&expected).into());
    }
}
