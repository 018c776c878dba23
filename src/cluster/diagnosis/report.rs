//! The diagnosis, as text and as JSON.

use std::fmt;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::{Value as Json, json};
use strum::Display;

use super::evidence::Evidence;
use super::node_rows::{NodeRow, folded};
use super::problem::{Cause, Problem};
use super::{of_cluster, of_machines, of_workloads};
use crate::cluster::state::Progress;
use crate::kube::{Deadline, Error};
use crate::rancher::{Cluster, Rancher};
use crate::terraform::Diagnostic;
use crate::wording::length_of_time;

/// After a timeout or Ctrl-C, somebody is waiting for the run to end.
const AFTER_A_WAIT: Duration = Duration::from_secs(8);
const MOST_PROBLEMS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Healthy,
    Moving,
    Stuck,
    Unreadable,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnosis {
    cluster: String,
    progress: Option<Progress>,
    /// What is stuck comes first.
    pub problems: Vec<Problem>,
    pub(super) nodes: Vec<NodeRow>,
}

impl Diagnosis {
    /// Fails only on an interrupt. What cannot be read is a problem of its own.
    pub async fn read(rancher: &Rancher, cluster: Cluster) -> Result<Self, Error> {
        Ok(Self::of(&Evidence::read(rancher, cluster).await?))
    }

    /// For a cluster that could not be read at all.
    pub fn unreadable(cluster: &str, message: String, next_step: &str) -> Self {
        Self {
            cluster: cluster.into(),
            progress: None,
            problems: vec![Problem::new(Cause::Unreadable, None, message, next_step)],
            nodes: Vec::new(),
        }
    }

    /// Adds the diagnosis to the error of a wait that has timed out or was interrupted.
    pub fn explain<'a>(
        rancher: &'a Rancher,
        cluster: &'a Cluster,
        failed: Diagnostic,
        error: &'a Error,
    ) -> BoxFuture<'a, Diagnostic> {
        Box::pin(async move {
            if !matches!(error, Error::TimedOut(_) | Error::Interrupted) {
                return failed;
            }
            let rancher = &rancher.ending(Deadline::unstoppable(AFTER_A_WAIT));
            let read = async {
                let fresh = rancher.get(&cluster.reference()).await?;
                Self::read(rancher, Cluster(fresh)).await
            };
            match tokio::time::timeout(AFTER_A_WAIT, read).await {
                Ok(Ok(diagnosis)) => failed.advise(diagnosis.to_string().trim_end()),
                Ok(Err(_)) | Err(_) => failed.advise(format!(
                    "The cluster could not be diagnosed just now. Run `terraform-provider-rke2 \
                     status {}`.",
                    cluster.reference()
                )),
            }
        })
    }

    pub(super) fn of(seen: &Evidence) -> Self {
        let mut problems = of_cluster::problems(seen);
        problems.extend(of_machines::problems(seen));
        if problems.iter().all(|one| one.cause == Cause::Unreadable) {
            problems.extend(of_cluster::unexplained(seen));
        }
        problems.extend(of_workloads::problems(seen));
        problems.sort_by_key(|one| (!one.is_stuck, one.cause));
        Self {
            cluster: seen.state.cluster.reference().to_string(),
            progress: seen.state.progress(),
            problems,
            nodes: seen
                .state
                .listed()
                .map(|one| NodeRow::of(seen, one))
                .collect(),
        }
    }

    pub fn verdict(&self) -> Verdict {
        let has = |is_it: fn(&Problem) -> bool| self.problems.iter().any(is_it);
        if has(|one| one.is_stuck) {
            Verdict::Stuck
        } else if has(|one| !matches!(one.cause, Cause::Unreadable | Cause::CertificatesExpiring)) {
            Verdict::Moving
        } else if has(|one| one.cause == Cause::Unreadable) {
            Verdict::Unreadable
        } else {
            Verdict::Healthy
        }
    }

    /// Whether the two differ only in how long their problems have lasted.
    pub fn is_like(&self, other: &Self) -> bool {
        let [one, other] = [self.clone(), other.clone()].map(|mut it| {
            it.problems
                .iter_mut()
                .for_each(|problem| problem.age = None);
            it
        });
        one == other
    }

    /// Scripts read this, so members may be added and never renamed.
    pub fn to_json(&self) -> Json {
        let problem = |one: &Problem| {
            json!({
                "cause": one.cause.name(),
                "stuck": one.is_stuck,
                "seconds": one.age.map(|age| age.as_secs()),
                "message": one.message,
                "details": one.details,
                "next_step": one.next_step,
            })
        };
        let progress = |Progress { role, done, total }| json!({"role": role.name(), "done": done, "total": total});
        json!({
            "cluster": self.cluster,
            "state": self.verdict().to_string(),
            "progress": self.progress.map(progress),
            "problems": Vec::from_iter(self.problems.iter().map(problem)),
            "nodes": self.nodes,
        })
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Cluster {} is {}", self.cluster, self.verdict())?;
        match self.progress {
            Some(progress) => writeln!(f, ", with {progress} done.")?,
            None => writeln!(f, ".")?,
        }
        for problem in self.problems.iter().take(MOST_PROBLEMS) {
            write!(f, "\n{problem}")?;
        }
        if self.problems.len() > MOST_PROBLEMS {
            let more = self.problems.len() - MOST_PROBLEMS;
            writeln!(f, "\n`status --json` lists {more} more.")?;
        }
        if !self.nodes.is_empty() {
            writeln!(f, "\nNodes:\n{}", folded(&self.nodes).join("\n"))?;
        }
        Ok(())
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}] {}", self.cause.name(), self.message)?;
        match self.age {
            Some(age) => writeln!(f, " This has lasted {}.", length_of_time(age))?,
            None => writeln!(f)?,
        }
        for line in &self.details {
            writeln!(f, "{line}")?;
        }
        let when = match self.cause {
            Cause::Unreadable | Cause::CertificatesExpiring => "Next step",
            _ if self.is_stuck => "Next step",
            _ => "That is normal for a while. If it lasts",
        };
        writeln!(f, "{when}: {}", self.next_step)
    }
}
