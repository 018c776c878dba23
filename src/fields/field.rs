//! The declaration of one argument or block.

use super::Codec;
use crate::terraform::Value;

#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// The name in HCL.
    pub name: &'static str,
    /// A JSON pointer, relative to the enclosing block.
    pub pointer: &'static str,
    pub kind: Kind,
    pub doc: &'static str,
    pub required: bool,
    /// Counts as configured when the argument is left out.
    pub default: Option<Literal>,
    /// What Rancher takes a missing value to mean, if not `""`, `0` or `false`.
    pub fallback: Option<Literal>,
    pub rule: Rule,
    /// Sent even when empty, because Rancher tells empty from missing.
    pub always_sent: bool,
    /// A key of a YAML mapping that counts as left out while it is null or an empty list.
    pub never_empty: Option<&'static str>,
    /// Lives in state only: neither written to Rancher nor read from it.
    pub unsent: bool,
    /// Taking it out of the configuration keeps its value, as upstream does.
    pub sticky: bool,
    /// What the resource plans for it when the configuration leaves it out. That value is no other
    /// writer's, and goes with its block.
    pub filled_in: Option<Literal>,
    /// A node driver's option: Rancher fills in a missing one, and any write rebuilds machines. So
    /// `""` and `[]` count as left out, and `default` is only for a new object or a removed argument.
    pub driver_option: bool,
    /// A second place that gets the same value, and is never read.
    pub copied_to: Option<&'static str>,
    pub on_change: OnChange,
    /// Part of a pool's machine template, so that an older Cluster API replaces machines for it.
    pub in_template: bool,
    pub forces_replacement: bool,
    pub sensitive: bool,
    pub deprecated: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Value(Codec),
    /// A map of strings that other writers share, so it is owned key by key.
    SharedMap,
    Blocks(Layout, &'static [Field]),
}

/// How a list of blocks in HCL corresponds to JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// At most one block, and an object.
    One,
    /// An object. Upstream's schema allows several blocks, and uses the first.
    First,
    /// Likewise, but the last.
    Last,
    /// A list in which order matters, owned whole.
    List,
    /// A list whose items are told apart by the named field, owned whole.
    Keyed(&'static str),
    /// An object with a member for each block, under the named field's value. Owned whole.
    Map(&'static str),
    /// A keyed list that other writers share, so it is owned item by item.
    Shared(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Literal {
    Null,
    Bool(bool),
    Int(i64),
    Text(&'static str),
}

/// What a value must be. An optional argument may always be `""` or `0`, which mean "not set".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Any,
    NotEmpty,
    /// For a text that only older Ranchers take empty. It holds the warning's detail.
    WarnIfEmpty(&'static str),
    OneOf(&'static [&'static str]),
    Between(i64, i64),
    Labels,
    Annotations,
}

impl Rule {
    /// Rancher stores most counts in 32 bits.
    pub const COUNT: Self = Self::Between(0, i32::MAX as i64);
}

/// What a change of a field does to nodes. The effects and the manual both read it from here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnChange {
    /// No node restarts.
    Reconfigures,
    Restarts(Scope),
    /// It depends on the values, so the nodes' plans are worked out before and after.
    Rendered,
    /// Its pool's machines are replaced.
    Rebuilds,
    /// No cluster survives it. This holds the refusal's summary and its detail.
    Refused(&'static str, &'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    All,
    Servers,
    Etcd,
    ControlPlane,
    Pool,
}

impl Field {
    const fn of(name: &'static str, pointer: &'static str, kind: Kind, doc: &'static str) -> Self {
        Self {
            name,
            pointer,
            kind,
            doc,
            required: false,
            default: None,
            fallback: None,
            rule: Rule::Any,
            always_sent: false,
            never_empty: None,
            unsent: false,
            sticky: false,
            filled_in: None,
            driver_option: false,
            copied_to: None,
            on_change: OnChange::Reconfigures,
            in_template: false,
            forces_replacement: false,
            sensitive: false,
            deprecated: false,
        }
    }

    pub const fn new(
        name: &'static str,
        pointer: &'static str,
        codec: Codec,
        doc: &'static str,
    ) -> Self {
        Self::of(name, pointer, Kind::Value(codec), doc)
    }

    pub const fn text(name: &'static str, pointer: &'static str, doc: &'static str) -> Self {
        Self::new(name, pointer, Codec::Text, doc)
    }

    pub const fn flag(name: &'static str, pointer: &'static str, doc: &'static str) -> Self {
        Self::new(name, pointer, Codec::Bool, doc)
    }

    /// A whole number that is not negative, unless another rule is given.
    pub const fn count(name: &'static str, pointer: &'static str, doc: &'static str) -> Self {
        Self::new(name, pointer, Codec::Int, doc).rule(Rule::COUNT)
    }

    pub const fn blocks(
        name: &'static str,
        pointer: &'static str,
        layout: Layout,
        fields: &'static [Field],
        doc: &'static str,
    ) -> Self {
        Self::of(name, pointer, Kind::Blocks(layout, fields), doc)
    }

    pub const fn block(
        name: &'static str,
        pointer: &'static str,
        fields: &'static [Field],
        doc: &'static str,
    ) -> Self {
        Self::blocks(name, pointer, Layout::One, fields, doc)
    }

    pub const fn labels(pointer: &'static str) -> Self {
        let doc = "Labels. Keys that others set are left alone, and a key that you remove from the \
                   configuration is removed in Rancher.";
        Self::of("labels", pointer, Kind::SharedMap, doc).rule(Rule::Labels)
    }

    pub const fn annotations(pointer: &'static str) -> Self {
        let doc = "Annotations. As with `labels`, keys that others set are left alone.";
        Self::of("annotations", pointer, Kind::SharedMap, doc).rule(Rule::Annotations)
    }

    pub const fn required(mut self) -> Self {
        self.required = true;
        self
    }

    /// A required string that may not be empty.
    pub const fn identifying(self) -> Self {
        self.required().rule(Rule::NotEmpty)
    }

    pub const fn default(mut self, default: Literal) -> Self {
        self.default = Some(default);
        self
    }

    /// A default that Rancher also assumes when the value is missing.
    pub const fn assumed(self, default: Literal) -> Self {
        Self {
            fallback: Some(default),
            ..self.default(default)
        }
    }

    /// Makes null, rather than zero, the way to say "not set".
    pub const fn nullable(mut self) -> Self {
        self.fallback = Some(Literal::Null);
        self
    }

    pub const fn rule(self, rule: Rule) -> Self {
        Self { rule, ..self }
    }

    pub const fn always_sent(mut self) -> Self {
        self.always_sent = true;
        self
    }

    pub const fn never_empty(mut self, key: &'static str) -> Self {
        self.never_empty = Some(key);
        self
    }

    pub const fn unsent(mut self) -> Self {
        self.unsent = true;
        self
    }

    pub const fn sticky(mut self) -> Self {
        self.sticky = true;
        self
    }

    pub const fn filled_in(mut self, value: Literal) -> Self {
        self.filled_in = Some(value);
        self
    }

    pub const fn driver_option(mut self) -> Self {
        self.driver_option = true;
        self
    }

    pub const fn copied_to(mut self, pointer: &'static str) -> Self {
        self.copied_to = Some(pointer);
        self
    }

    pub const fn on_change(self, on_change: OnChange) -> Self {
        Self { on_change, ..self }
    }

    pub const fn restarts(self, scope: Scope) -> Self {
        self.on_change(OnChange::Restarts(scope))
    }

    pub const fn rendered(self) -> Self {
        self.on_change(OnChange::Rendered)
    }

    pub const fn in_template(mut self) -> Self {
        self.in_template = true;
        self
    }

    pub const fn forces_replacement(mut self) -> Self {
        self.forces_replacement = true;
        self
    }

    pub const fn sensitive(mut self) -> Self {
        self.sensitive = true;
        self
    }

    pub const fn deprecated(mut self) -> Self {
        self.deprecated = true;
        self
    }

    /// Whether a configuration with this value, or with null, has a say in the field.
    pub(super) fn is_set_by(&self, config: &Value) -> bool {
        match config {
            Value::Null => self.default.is_some() && !self.driver_option,
            Value::String(text) if self.driver_option => !text.is_empty(),
            Value::List(items) if self.driver_option => !items.is_empty(),
            _ => true,
        }
    }

    /// Whether this is neither the value for none, nor the one for leaving the argument out.
    pub(super) fn holds(&self, value: &Value) -> bool {
        !value.is_null() && !self.same(value, &self.unset()) && !self.same(value, &self.omitted())
    }

    /// The value in state when Rancher has none.
    pub(super) fn unset(&self) -> Value {
        (self.fallback).map_or_else(|| self.codec().zero(), Value::from)
    }

    pub(super) fn is_filled_in(&self, value: &Value) -> bool {
        self.filled_in.is_some_and(|own| Value::from(own) == *value)
    }

    /// The value that a configuration gets by leaving the argument out.
    pub(super) fn omitted(&self) -> Value {
        self.default.map_or_else(|| self.unset(), Value::from)
    }
}

impl Layout {
    /// The field that tells items apart, if there is one.
    pub fn key(self) -> Option<&'static str> {
        match self {
            Self::Keyed(key) | Self::Map(key) | Self::Shared(key) => Some(key),
            Self::One | Self::First | Self::Last | Self::List => None,
        }
    }

    pub fn is_single(self) -> bool {
        matches!(self, Self::One | Self::First | Self::Last)
    }

    /// Of the blocks of a single layout, the position of the one that counts.
    pub(super) fn position(self, count: usize) -> usize {
        match self {
            Self::Last => count.saturating_sub(1),
            _ => 0,
        }
    }

    pub(super) fn pick(self, blocks: &Value) -> &Value {
        blocks.at(self.position(blocks.items().len()))
    }
}

impl From<Literal> for Value {
    fn from(literal: Literal) -> Self {
        match literal {
            Literal::Null => Self::Null,
            Literal::Bool(flag) => flag.into(),
            Literal::Int(number) => number.into(),
            Literal::Text(text) => text.into(),
        }
    }
}
