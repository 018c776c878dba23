//! All that a check may look at. It is read beforehand, since the checks run again after a conflict.

use super::Finding;
use super::preflight::Preflight;
use super::webhook_rules::WebhookFacts;
use crate::cluster::plan::effects::{Effect, RancherInfo};
use crate::cluster::plan::{ApplyOptions, ChartId, ClusterUpdate, UnsafeChange};
use crate::cluster::spec::Change;
use crate::cluster::state::ClusterState;
use crate::rancher::Releases;
use crate::terraform::{Diagnostic, Path, Value};

/// When the checks run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Plan,
    /// Terraform has just planned again, and shown the warnings. So only what can refuse is read
    /// and run.
    Apply,
}

pub struct Input<'a> {
    pub phase: Phase,
    /// Starts a summary, as in "Cluster fleet-default/prod".
    pub what: &'a str,
    /// As it would be made to the live cluster, if that was read.
    pub change: &'a Change,
    pub effects: &'a [Effect],
    pub options: &'a ApplyOptions,
    pub subject: Subject<'a>,
    /// `None` for a new cluster, for a change that reaches no node, and for a plan that cannot ask.
    pub state: Option<&'a ClusterState>,
    pub reads: &'a Reads,
}

#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Create(&'a Value),
    Update(&'a ClusterUpdate<'a>),
    /// The spec stays, and an object that it names gets new content.
    NewContent,
}

/// What was read besides the cluster's state, where the change called for it.
#[derive(Default)]
pub struct Reads {
    pub rancher_info: RancherInfo,
    pub releases: Option<Result<Releases, Diagnostic>>,
    pub preflight: Option<Preflight>,
    /// The charts that get new values, and that the cluster lacks.
    pub absent_charts: Vec<ChartId>,
    pub webhook: WebhookFacts,
}

impl<'a> Input<'a> {
    pub fn update(&self) -> Option<&'a ClusterUpdate<'a>> {
        match self.subject {
            Subject::Update(update) => Some(update),
            Subject::Create(_) | Subject::NewContent => None,
        }
    }

    /// The cluster's planned arguments, which may be unknown.
    pub fn planned(&self) -> &'a Value {
        match self.subject {
            Subject::Create(planned) => planned,
            Subject::Update(update) => update.planned,
            Subject::NewContent => &Value::Null,
        }
    }

    /// Whether the version and both kinds of config are known. Each can undo what another says.
    pub fn has_known_settings(&self) -> bool {
        let config = self.planned().block("rke_config");
        let arguments = [
            self.planned().get("kubernetes_version"),
            config.get("machine_global_config"),
            config.get("machine_selector_config"),
        ];
        !arguments.into_iter().any(Value::has_unknown)
    }

    /// The state of a cluster that may have machines to lose.
    pub fn running(&self) -> Option<&'a ClusterState> {
        self.state.filter(|state| state.may_have_machines())
    }

    /// Refuses a loss, unless it is allowed. `loss` completes "The cluster would …".
    pub fn unsafe_change(
        &self,
        change: UnsafeChange,
        loss: &str,
        danger: Option<String>,
        path: Path,
    ) -> Vec<Finding> {
        let Some(danger) = danger.filter(|_| self.running().is_some()) else {
            return Vec::new();
        };
        let refusal = Diagnostic::error(format!("{} would {loss}", self.what), danger);
        vec![Finding::Refusal(refusal.at(path), Some(change))]
    }
}
