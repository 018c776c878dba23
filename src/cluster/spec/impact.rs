//! The `change_impact` output: the worst that a change does to nodes.

use strum::IntoStaticStr;

use crate::terraform::{Attribute, Type, Value};

/// Ordered from harmless to drastic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Impact {
    #[default]
    None,
    Reconfigure,
    Restart,
    Replace,
    Restore,
}

impl Impact {
    pub const ATTRIBUTE: &str = "change_impact";

    pub fn attribute() -> Attribute {
        Attribute::computed(
            Self::ATTRIBUTE,
            Type::String,
            "What the latest change does to nodes: `none`, `reconfigure` (no restart), `restart`, \
             `replace` (machines are deleted or rebuilt) or `restore`. It is known at plan time \
             unless an argument is not, and is `none` for a create.",
        )
    }
}

impl From<Impact> for Value {
    fn from(impact: Impact) -> Self {
        <&str>::from(impact).into()
    }
}
