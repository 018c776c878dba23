//! A handler's result, and diagnostics in the protocol's form.

use crate::plugin::proto;
use crate::terraform::{Diagnostic, Diagnostics, Path, Severity, Step};

pub type Reply<T> = Result<T, Diagnostic>;

pub fn report(diagnostics: Diagnostics) -> Vec<proto::Diagnostic> {
    diagnostics.into_iter().map(Into::into).collect()
}

impl From<Diagnostic> for proto::Diagnostic {
    fn from(diagnostic: Diagnostic) -> Self {
        let severity = match diagnostic.severity {
            Severity::Error => proto::Severity::Error,
            Severity::Warning => proto::Severity::Warning,
        };
        Self {
            severity: severity.into(),
            summary: diagnostic.summary,
            detail: diagnostic.detail,
            path: (!diagnostic.path.0.is_empty()).then(|| diagnostic.path.into()),
        }
    }
}

impl From<Path> for proto::Path {
    fn from(path: Path) -> Self {
        use proto::step::Selector;
        let steps = path.0.into_iter().map(|step| proto::Step {
            selector: Some(match step {
                Step::Attribute(name) => Selector::Attribute(name),
                Step::Key(key) => Selector::Key(key),
                Step::Index(index) => Selector::Index(index as i64),
            }),
        });
        Self {
            steps: steps.collect(),
        }
    }
}
