//! One thing that the check found.

use strum::{IntoStaticStr, VariantNames};

use crate::terraform::Diagnostic;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PreflightFinding {
    pub id: CheckId,
    /// Whether a drain is sure to wait for ever.
    pub blocks: bool,
    pub subject: String,
    /// Whole sentences, which name the subject.
    pub message: String,
}

impl PreflightFinding {
    /// For one of [`CheckId::Unchecked`], whose subject is the cluster.
    pub fn unchecked_warning(&self) -> Diagnostic {
        let cluster = &self.subject;
        let summary = format!("Cluster {cluster}: the pre-flight check could not run");
        Diagnostic::warning(summary, &self.message)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum CheckId {
    DisruptionBudget,
    UndrainablePod,
    BudgetShortage,
    UnhealthyNode,
    FailingChart,
    NoSnapshot,
    RemovedApi,
    ReleaseHazard,
    /// Some or all of the check could not run.
    Unchecked,
}

impl CheckId {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// A finding that does not block.
    pub(super) fn about(self, subject: impl Into<String>, message: String) -> PreflightFinding {
        PreflightFinding {
            id: self,
            blocks: false,
            subject: subject.into(),
            message,
        }
    }
}
