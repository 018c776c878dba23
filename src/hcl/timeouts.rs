//! The `timeouts` block, as upstream's resources have it.

use std::time::Duration;

use crate::fields::duration;
use crate::terraform::{
    Attribute, Block, Diagnostic, Diagnostics, NestedBlock, Nesting, Path, Type, Value,
};

const BLOCK: &str = "timeouts";

/// A resource's default limit for each of create, update and delete.
#[derive(Clone, Copy, Debug)]
pub struct Timeouts {
    pub minutes: u64,
}

impl Timeouts {
    pub fn block(self) -> NestedBlock {
        let limit = |name| {
            let description = format!(
                "How long to allow for {name}, such as `45m` or `1h30m`. Defaults to `{}m`.",
                self.minutes
            );
            Attribute::optional(name, Type::String, &description)
        };
        let block = Block::new(
            "Limits on how long an apply waits.",
            ["create", "update", "delete"].map(limit),
        );
        NestedBlock {
            name: BLOCK,
            nesting: Nesting::Single,
            block,
        }
    }

    pub fn validate(config: &Value, diagnostics: &mut Diagnostics) {
        for (name, limit) in config.get(BLOCK).entries() {
            if limit
                .as_str()
                .is_some_and(|text| !text.is_empty() && duration::parse(text).is_none())
            {
                let detail = format!(
                    "timeouts.{name} must be a duration with its unit, such as 90s, 45m or 1h30m."
                );
                diagnostics.push(
                    Diagnostic::error("Invalid timeout", detail)
                        .at(Path::from(BLOCK).attribute(name)),
                );
            }
        }
    }

    /// The limit for `create`, `update` or `delete`, if the block sets one.
    pub fn configured(value: &Value, step: &str) -> Option<Duration> {
        duration::parse(value.get(BLOCK).get(step).text())
    }

    pub fn limit(self, value: &Value, step: &str) -> Duration {
        Self::configured(value, step).unwrap_or(Duration::from_secs(self.minutes * 60))
    }
}
