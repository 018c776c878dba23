//! The `timeout` argument that every action has.

use std::time::Duration;

use crate::fields::duration;
use crate::terraform::{Attribute, Diagnostic, Type, Value};

const NAME: &str = "timeout";

pub fn attribute(default: Duration) -> Attribute {
    let minutes = default.as_secs() / 60;
    let description = format!("How long to wait, such as `45m` or `2h`. Defaults to `{minutes}m`.");
    Attribute::optional(NAME, Type::String, &description)
}

pub fn limit(config: &Value, default: Duration) -> Result<Duration, Diagnostic> {
    let given = config.get(NAME).as_str().filter(|text| !text.is_empty());
    given
        .map_or(Ok(default), duration::parse_timeout)
        .map_err(|problem| Diagnostic::error("Invalid timeout", format!("{problem}.")).at(NAME))
}
