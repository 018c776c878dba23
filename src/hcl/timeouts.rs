//! The `timeouts` block, as upstream's resources have it, and the `timeout` of an action.

use std::time::Duration;

use crate::fields::duration;
use crate::terraform::Presence::Optional;
use crate::terraform::{
    Attribute, Block, Diagnostic, Diagnostics, NestedBlock, Nesting, Path, Result, Value,
};

const BLOCK: &str = "timeouts";
const ACTION_ARGUMENT: &str = "timeout";

/// A resource's default limit for each of create, update and delete.
#[derive(Clone, Copy, Debug)]
pub struct Timeouts {
    pub minutes: u64,
}

/// Those of every resource but a node group.
pub const TIMEOUTS: Timeouts = Timeouts { minutes: 30 };

impl Timeouts {
    pub fn block(self) -> NestedBlock {
        let limit = |name| {
            let description = format!(
                "How long to allow for {name}, such as `45m` or `1h30m`. Defaults to `{}m`.",
                self.minutes
            );
            Optional.text(name, &description)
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
            if let Some(text) = limit.non_empty()
                && duration::parse(text).is_none()
            {
                let detail = format!(
                    "timeouts.{name} must be a duration with its unit, such as 90s, 45m or 1h30m."
                );
                let path = Path::from(BLOCK).attribute(name);
                diagnostics.push(Diagnostic::error("Invalid timeout", detail).at(path));
            }
        }
    }

    /// The limit for `create`, `update` or `delete`, if the block sets one.
    pub fn configured(value: &Value, step: &str) -> Option<Duration> {
        duration::parse(value.get(BLOCK).get(step).text())
    }

    pub fn limit(self, value: &Value, step: &str) -> Duration {
        Self::configured(value, step).unwrap_or(Duration::from_mins(self.minutes))
    }
}

pub fn action_attribute(default: Duration) -> Attribute {
    let minutes = default.as_secs() / 60;
    let description = format!("How long to wait, such as `45m` or `2h`. Defaults to `{minutes}m`.");
    Optional.text(ACTION_ARGUMENT, &description)
}

pub fn action_limit(config: &Value, default: Duration) -> Result<Duration> {
    let given = config.get(ACTION_ARGUMENT).non_empty();
    given
        .map_or(Ok(default), duration::parse_timeout)
        .map_err(|problem| Diagnostic::invalid(ACTION_ARGUMENT, format!("{problem}.")))
}
