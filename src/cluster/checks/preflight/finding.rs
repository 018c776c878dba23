//! One thing that the check found.

use crate::terraform::Diagnostic;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub topic: Topic,
    /// Whether a drain is sure to wait for ever.
    pub blocks: bool,
    pub subject: String,
    /// Whole sentences, which name the subject.
    pub message: String,
}

impl Finding {
    /// For one of [`Topic::Unchecked`], whose subject is the cluster.
    pub fn unchecked_warning(&self) -> Diagnostic {
        let summary = format!(
            "Cluster {}: the pre-flight check could not run",
            self.subject
        );
        Diagnostic::warning(summary, &self.message)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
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

impl Topic {
    pub const ALL: [Self; 9] = [
        Self::DisruptionBudget,
        Self::UndrainablePod,
        Self::BudgetShortage,
        Self::UnhealthyNode,
        Self::FailingChart,
        Self::NoSnapshot,
        Self::RemovedApi,
        Self::ReleaseHazard,
        Self::Unchecked,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::DisruptionBudget => "disruption_budget",
            Self::UndrainablePod => "undrainable_pod",
            Self::BudgetShortage => "budget_shortage",
            Self::UnhealthyNode => "unhealthy_node",
            Self::FailingChart => "failing_chart",
            Self::NoSnapshot => "no_snapshot",
            Self::RemovedApi => "removed_api",
            Self::ReleaseHazard => "release_hazard",
            Self::Unchecked => "unchecked",
        }
    }

    /// A finding that does not block.
    pub(super) fn about(self, subject: impl Into<String>, message: String) -> Finding {
        Finding {
            topic: self,
            blocks: false,
            subject: subject.into(),
            message,
        }
    }
}
