//! The health check of every change that reaches nodes: a baseline before it, and a wait after it.
//!
//! The baseline stays on the control plane until the check passes. A retry that took a new one
//! would count the damage as something that was failing before.

use std::collections::BTreeSet;

use super::Applier;
use crate::cluster::health::{Baseline, BaselineOwner, NodeChange, Workloads};
use crate::cluster::plan::HealthCheck;
use crate::cluster::wait::HealthCondition;
use crate::kube::{Error, Lookup, WaitStatus};
use crate::rancher::{CONTROL_PLANE, Cluster};
use crate::terraform::Diagnostic;
use crate::wording::{failure, sentence};

const MOST_LINES: usize = 10;
const TO_GO_ON: &str = "To go on regardless, set on_failure = \"warn\" in the block health_check.";

pub struct HealthGate<'a> {
    pub applier: &'a Applier,
    pub cluster: &'a Cluster,
    pub owner: BaselineOwner,
    pub check: &'a HealthCheck,
}

impl HealthGate<'_> {
    /// The baseline of an unfinished change, or else a new one without the `joining` nodes.
    pub async fn take_baseline(&self, joining: &BTreeSet<String>) -> Result<Baseline, Error> {
        let kept = self.read_kept().await?;
        if let Some(kept) = &kept
            && (kept.version.is_empty() || kept.version != self.version().await?)
        {
            return Ok(kept.clone());
        }
        let rancher = self.applier.briefly();
        let api = rancher.workload(self.cluster).await?;
        let now = Workloads::read(&api, &self.check.namespaces).await?;
        let mut baseline = Baseline::of(&now, joining);
        if !baseline.is_empty() {
            baseline.version = self.version().await?;
            self.store(Some(&baseline)).await?;
        } else if kept.is_some() {
            self.store(None).await?;
        }
        Ok(baseline)
    }

    /// For a replacement, which removes no node of a cluster that it cannot read. It waits out an
    /// outage. If a failure only warns, so does this, with an empty baseline.
    pub async fn require_baseline(
        &self,
        joining: &BTreeSet<String>,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Baseline, Diagnostic> {
        let look = || async {
            match self.take_baseline(joining).await {
                Err(error) if error.is_transient() => Err(error),
                taken => Ok(WaitStatus::Done(taken)),
            }
        };
        let patient = self.applier.within(self.check.timeout);
        let subject = format!("the workloads of {}", self.cluster.reference());
        match patient.until(&subject, look).await.flatten() {
            Ok(baseline) => Ok(baseline),
            Err(error) if self.check.only_warns && error != Error::Interrupted => {
                warnings.push(self.unchecked(&error));
                Ok(Baseline::default())
            }
            Err(error) => Err(self.failed(&error).advise(TO_GO_ON)),
        }
    }

    /// The baseline that is stored, if there is one.
    pub async fn kept(&self) -> Result<Option<Baseline>, Diagnostic> {
        self.read_kept().await.map_err(|error| self.failed(&error))
    }

    /// Waits until the baseline holds. Gives the failure as a warning, if it only warns. `remedy`
    /// says what has become of the change, and what to do.
    pub async fn pass(
        &self,
        baseline: &Baseline,
        change: &NodeChange,
        remedy: &str,
    ) -> Result<Option<Diagnostic>, Diagnostic> {
        if baseline.is_empty() {
            return Ok(None);
        }
        let condition =
            HealthCondition::new(self.applier, self.cluster, baseline, self.check, change);
        let failed = match condition.wait().await {
            Ok(failures) if failures.is_empty() => return Ok(None),
            Ok(failures) => self.regressed(&failures),
            Err(error @ Error::TimedOut(_)) => self.failed(&error),
            Err(error) => return Err(self.failed(&error)),
        };
        if self.check.only_warns {
            return Ok(Some(failed.into_warning()));
        }
        // Another `rke2_node` may have passed meanwhile, and taken it off.
        self.store(Some(baseline)).await.ok();
        Err(failed.advise(format!("{remedy} {TO_GO_ON}")))
    }

    /// Forgets the baseline, once the whole change has passed.
    pub async fn close(&self, baseline: &Baseline) -> Result<(), Diagnostic> {
        match baseline.is_empty() {
            true => Ok(()),
            false => self.store(None).await.map_err(|error| self.failed(&error)),
        }
    }

    /// For a cluster that could not be read before the change.
    pub fn unchecked(&self, error: &Error) -> Diagnostic {
        let cluster = self.cluster.reference();
        Diagnostic::warning(
            format!("The workloads of cluster {cluster} were not checked"),
            format!(
                "They could not be read before the change: {error}. To see how they are now, run \
                 `terraform-provider-rke2 status {cluster}`."
            ),
        )
    }

    pub fn failed(&self, error: &Error) -> Diagnostic {
        let cluster = self.cluster.reference();
        failure(format!("check the workloads of cluster {cluster}"), error)
    }

    fn regressed(&self, failures: &[String]) -> Diagnostic {
        let mut lines = Vec::from_iter(failures.iter().take(MOST_LINES).map(sentence));
        if failures.len() > MOST_LINES {
            lines.push(format!("There are {} more.", failures.len() - MOST_LINES));
        }
        let cluster = self.cluster.reference();
        let summary = format!("Workloads of cluster {cluster} are no longer healthy");
        Diagnostic::error(summary, lines.join("\n"))
    }

    async fn read_kept(&self) -> Result<Option<Baseline>, Error> {
        Ok(
            match self.applier.briefly().control_plane(self.cluster).await? {
                Lookup::Present(plane) => Baseline::kept_on(&plane, &self.owner),
                // A user who may not read it has stored none.
                Lookup::Gone | Lookup::Unseen(_) => None,
            },
        )
    }

    /// Changes with a write of the owner's content. Empty if that cannot be told.
    async fn version(&self) -> Result<String, Error> {
        let BaselineOwner::Object(reference) = &self.owner else {
            return Ok(String::new());
        };
        Ok(match self.applier.briefly().look(reference).await? {
            Lookup::Present(object) => match object.at("/metadata/generation").as_u64() {
                Some(generation) => generation.to_string(),
                None => object.resource_version().to_owned(),
            },
            Lookup::Gone | Lookup::Unseen(_) => String::new(),
        })
    }

    async fn store(&self, baseline: Option<&Baseline>) -> Result<(), Error> {
        let applier = self.applier.lasting(self.applier.patience());
        let Some(plane) = applier.control_plane(self.cluster).await?.certain()? else {
            return Ok(());
        };
        let reference = CONTROL_PLANE.named(plane.namespace(), plane.name());
        let (key, value) = (self.owner.annotation(), baseline.map(Baseline::packed));
        let annotation = [(key.as_str(), value.as_deref())];
        (applier
            .client
            .annotate(&reference, plane.uid(), &annotation))
        .await
    }
}
