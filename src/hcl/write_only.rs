//! A secret that is given either as an ordinary argument or as a write-only one with a version.

use crate::terraform::Presence::Optional;
use crate::terraform::{Attribute, Diagnostic, Diagnostics, Path, Type, Value};

/// The names of the three arguments. The methods take the block that holds them.
#[derive(Clone, Copy, Debug)]
pub struct SecretArgument {
    pub plain: &'static str,
    pub write_only: &'static str,
    pub version: &'static str,
}

/// The [`SecretArgument`] of this name, with the endings that are usual in Terraform.
macro_rules! secret_argument {
    ($name:literal) => {
        $crate::hcl::write_only::SecretArgument {
            plain: $name,
            write_only: concat!($name, "_wo"),
            version: concat!($name, "_wo_version"),
        }
    };
}
pub(crate) use secret_argument;

impl SecretArgument {
    pub fn attributes(self, ty: Type, doc: &str) -> [Attribute; 3] {
        let Self {
            plain,
            write_only,
            version,
        } = self;
        let plain_doc = format!("{doc} Set this or `{write_only}`.");
        let write_only_doc = format!(
            "`{plain}`, kept out of plans and state. It is sent at create and when `{version}` \
             changes, and a change made in Rancher goes unnoticed. Needs Terraform or OpenTofu \
             1.11."
        );
        [
            Attribute::optional(plain, ty.clone(), &plain_doc).sensitive(),
            Attribute::optional(write_only, ty, &write_only_doc)
                .sensitive()
                .write_only(),
            Optional.number(
                version,
                &format!("Change this number to send `{write_only}` again."),
            ),
        ]
    }

    /// Exactly one form must be set.
    pub fn validate(self, config: &Value, path: &Path, diagnostics: &mut Diagnostics) {
        let Self {
            plain,
            write_only,
            version,
        } = self;
        let is_set = |name| !matches!(config.get(name), Value::Null | Value::Unknown);
        let (at, detail) = if is_set(plain) && is_set(write_only) {
            let detail = format!("Set only one of {plain} and {write_only}.");
            (write_only, detail)
        } else if self.given(config).1.is_null() {
            let detail = format!("Set {plain}, or {write_only} to keep the value out of state.");
            (plain, detail)
        } else if is_set(version) && config.get(write_only).is_null() {
            let detail = format!(
                "{version} has no effect without {write_only}. Remove it, or set {write_only} in \
                 place of {plain}."
            );
            (version, detail)
        } else {
            return;
        };
        diagnostics.push(Diagnostic::invalid(at, detail).at(path.attribute(at)));
    }

    /// The name and value of whichever form the configuration uses.
    pub fn given(self, config: &Value) -> (&'static str, &Value) {
        match config.get(self.write_only) {
            Value::Null => (self.plain, config.get(self.plain)),
            value => (self.write_only, value),
        }
    }

    /// Takes the write-only value out of a copy of the configuration.
    pub fn hide(self, planned: &mut Value) {
        if let Some(value) = planned.get_mut(self.write_only) {
            *value = Value::Null;
        }
    }

    /// The argument whose change calls for a write, if there is one.
    pub fn changed(self, prior: &Value, planned: &Value) -> Option<&'static str> {
        [self.plain, self.version]
            .into_iter()
            .find(|name| prior.get(name) != planned.get(name))
    }

    /// The value that a plan calls for writing, if any.
    pub fn to_send<'a>(
        self,
        prior: &Value,
        planned: &'a Value,
        write_only: &'a Value,
    ) -> Option<&'a Value> {
        let value = match planned.get(self.plain) {
            Value::Null => write_only.get(self.write_only),
            plain if plain == prior.get(self.plain) => return None,
            plain => plain,
        };
        let is_due = prior.is_null() || self.changed(prior, planned).is_some();
        (is_due && !value.is_null()).then_some(value)
    }

    /// Whether state has the value, and so may be refreshed with what Rancher holds.
    pub fn is_in_state(self, state: &Value) -> bool {
        !state.get(self.plain).is_null()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_plan_changes_is_sent() {
        let plain = |text: &str| Value::object([("token", text.into())]);
        let versioned = |version| Value::object([("token_wo_version", Value::Int(version))]);
        let hidden = Value::object([("token_wo", "hidden".into())]);
        for (prior, planned, config, sent) in [
            (Value::Null, plain("a"), plain("a"), Some("a")),
            (Value::Null, versioned(1), hidden.clone(), Some("hidden")),
            (plain("a"), plain("b"), plain("b"), Some("b")),
            (plain("a"), versioned(1), hidden.clone(), Some("hidden")),
            (versioned(1), versioned(2), hidden.clone(), Some("hidden")),
            (versioned(1), versioned(1), hidden.clone(), None),
            // In the rest, the ordinary argument's changes are ignored.
            (plain("rotated"), plain("rotated"), plain("a"), None),
            (plain("rotated"), plain("rotated"), hidden, None),
            (versioned(1), Value::Null, plain("a"), None),
        ] {
            let value = secret_argument!("token").to_send(&prior, &planned, &config);
            assert_eq!(value.map(Value::text), sent, "{prior:?} to {planned:?}");
        }
    }

    #[test]
    fn exactly_one_form_is_needed() {
        let errors = |arguments: &[(&str, Value)]| {
            let mut diagnostics = Diagnostics::new();
            let config = Value::object(arguments.iter().cloned());
            secret_argument!("token").validate(&config, &Path::default(), &mut diagnostics);
            Vec::from_iter(diagnostics.iter().map(|error| error.path.to_string()))
        };
        let (plain, write_only) = (("token", Value::from("a")), ("token_wo", Value::from("a")));
        let version = ("token_wo_version", Value::Int(1));
        assert_eq!(errors(&[]), ["token"]);
        assert_eq!(errors(&[plain.clone(), write_only.clone()]), ["token_wo"]);
        assert_eq!(
            errors(&[plain.clone(), version.clone()]),
            ["token_wo_version"]
        );
        assert!(errors(&[write_only, version]).is_empty());
        assert!(errors(&[plain, ("token_wo", Value::Unknown)]).is_empty());
    }
}
