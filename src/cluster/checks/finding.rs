//! What a check finds, and what becomes of that under the user's options.

use crate::cluster::plan::{ApplyOptions, UnsafeChange};
use crate::terraform::{Diagnostic, Diagnostics};

#[derive(Debug)]
pub enum Finding {
    Warning(Diagnostic),
    /// With the entry of `allow_unsafe_changes` that makes a warning of it, if there is one.
    Refusal(Diagnostic, Option<UnsafeChange>),
}

impl Finding {
    pub fn warnings(warnings: impl IntoIterator<Item = Diagnostic>) -> Vec<Self> {
        warnings.into_iter().map(Self::Warning).collect()
    }

    /// A refusal that nothing overrides.
    pub fn refusal(error: Option<Diagnostic>) -> Vec<Self> {
        Vec::from_iter(error.map(|error| Self::Refusal(error, None)))
    }

    /// Fails at the first refusal that is not allowed. Gives the allowed changes that it took.
    pub fn resolve(
        findings: impl IntoIterator<Item = Self>,
        options: &ApplyOptions,
        warnings: &mut Diagnostics,
    ) -> Result<Vec<UnsafeChange>, Diagnostic> {
        let mut used = Vec::new();
        for finding in findings {
            match finding {
                Self::Warning(warning) => warnings.push(warning),
                Self::Refusal(refusal, None) => return Err(refusal),
                Self::Refusal(refusal, Some(change)) if options.allowed.has(change) => {
                    let name = change.name();
                    let remark = format!(
                        "This is allowed only because allow_unsafe_changes has \"{name}\"."
                    );
                    warnings.push(refusal.into_warning().advise(remark));
                    used.push(change);
                }
                Self::Refusal(refusal, Some(change)) => {
                    let how = options.syntax.allow(change);
                    return Err(refusal.advise(format!("To proceed anyway, {how}.")));
                }
            }
        }
        Ok(used)
    }
}
