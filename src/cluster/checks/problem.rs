//! Values that cannot work. One that a change brings is refused. One that Rancher holds already is
//! only warned of, so that a broken cluster can still be labelled, moved, repaired and restored.

use std::collections::HashSet;

use super::{Finding, Input};
use crate::cluster::plan::UnsafeChange;
use crate::terraform::{Diagnostic, Path};
use crate::wording::counted;

/// How many one message names.
pub const MOST_PROBLEMS: usize = 20;

#[derive(Clone, Debug)]
pub struct Problem {
    pub path: Path,
    /// Whole sentences, which quote no value that could be a secret.
    pub message: String,
    /// What makes it the same problem before and after a change.
    pub id: String,
}

impl Problem {
    pub fn new(path: impl Into<Path>, message: impl Into<String>) -> Self {
        let (path, message) = (path.into(), message.into());
        let id = message.clone();
        Self { path, message, id }
    }

    /// For a message that varies with the version.
    pub fn with_id(self, id: impl Into<String>) -> Self {
        let id = id.into();
        Self { id, ..self }
    }
}

#[derive(Debug, Default)]
pub struct Problems {
    pub new: Vec<Problem>,
    pub held: Vec<Problem>,
}

impl Problems {
    /// From the problems before and after a change.
    pub fn between(sides: [Vec<Problem>; 2]) -> Self {
        Self::from_iter([sides])
    }

    /// `summary` completes "Cluster a/b …".
    pub fn refuse(self, input: &Input, change: UnsafeChange, summary: &str) -> Vec<Finding> {
        let new = error(input, summary, self.new).map(|error| match input.update() {
            Some(update) if update.restores() => Finding::Warning(error.into_warning()),
            _ => Finding::Refusal(error, Some(change)),
        });
        let held = error(input, summary, self.held).filter(|_| input.update().is_some());
        let remark = "Rancher holds this already, so the change is not refused.";
        let held = held.map(|error| Finding::Warning(error.into_warning().advise(remark)));
        held.into_iter().chain(new).collect()
    }

    /// Of the new ones only, so that later plans stay quiet.
    pub fn warn(self, input: &Input, summary: &str) -> Vec<Finding> {
        Finding::warnings(error(input, summary, self.new).map(Diagnostic::into_warning))
    }
}

/// Each pair may be of another kind of node. A problem is new if it is new to any of them.
impl FromIterator<[Vec<Problem>; 2]> for Problems {
    fn from_iter<I: IntoIterator<Item = [Vec<Problem>; 2]>>(pairs: I) -> Self {
        let mut all = Self::default();
        for [before, after] in pairs {
            let known = HashSet::<_>::from_iter(before.into_iter().map(|problem| problem.id));
            for problem in after {
                match known.contains(&problem.id) {
                    true => all.held.push(problem),
                    false => all.new.push(problem),
                }
            }
        }
        let mut seen = HashSet::new();
        all.new.retain(|problem| seen.insert(problem.id.clone()));
        all.held.retain(|problem| seen.insert(problem.id.clone()));
        all
    }
}

/// What is partly unknown is judged when the apply plans again.
fn error(input: &Input, summary: &str, mut problems: Vec<Problem>) -> Option<Diagnostic> {
    problems.retain(|problem| !problem.path.within(input.planned()).has_unknown());
    let shown = problems.iter().take(MOST_PROBLEMS);
    let mut lines = Vec::from_iter(shown.map(|problem| problem.message.clone()));
    if let more @ 1.. = problems.len() - lines.len() {
        lines.push(format!("This list leaves out {}.", counted(more, "value")));
    }
    let error = Diagnostic::error(format!("{} {summary}", input.what), lines.join("\n"));
    Some(error.at(problems.first()?.path.clone()))
}
