//! The lines of the report, and how Rancher's replies are graded.

use crate::kube::Error;
use crate::rancher::{Behaviour, Cluster, ServerVersion};
use crate::wording::listed;

/// Without these, deleting a cluster skips the clean-up of its machines.
const FINALIZERS: [&str; 2] = [
    "wrangler.cattle.io/provisioning-cluster-remove",
    "wrangler.cattle.io/rke-cluster-remove",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grade {
    Ok,
    /// The provider works, with a limit or a risk.
    Note,
    Fail,
}

impl Grade {
    pub fn label(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Note => "note",
            Self::Fail => "FAIL",
        }
    }
}

/// One line of the report: a grade, its subject and what was found.
pub struct ReportLine(pub Grade, pub &'static str, pub String);

impl ReportLine {
    pub fn ok(subject: &'static str, detail: impl Into<String>) -> Self {
        Self(Grade::Ok, subject, detail.into())
    }

    pub fn note(subject: &'static str, detail: impl Into<String>) -> Self {
        Self(Grade::Note, subject, detail.into())
    }

    pub fn fail(subject: &'static str, detail: impl Into<String>) -> Self {
        Self(Grade::Fail, subject, detail.into())
    }

    /// A route that works, or what is lost without it.
    pub fn required(subject: &'static str, answer: Result<String, Error>, loss: &str) -> Self {
        match answer {
            Ok(detail) => Self::ok(subject, detail),
            Err(error) => Self::fail(subject, format!("{loss}: {error}")),
        }
    }

    /// A route that the provider can do without. Only a refusal is a mere note.
    pub fn optional(subject: &'static str, answer: Result<String, Error>, loss: &str) -> Self {
        match answer {
            Err(error) if error.is_invisible() => {
                Self::note(subject, format!("this token has no access: {loss}"))
            }
            answer => Self::required(subject, answer, loss),
        }
    }
}

pub fn agent_tls_line(distrust: Result<Option<&str>, Error>) -> ReportLine {
    const SUBJECT: &str = "Agent TLS";
    match distrust {
        Ok(None) => ReportLine::ok(SUBJECT, "no setting keeps new nodes from trusting Rancher"),
        Ok(Some(reason)) => ReportLine::fail(SUBJECT, reason),
        Err(error) => ReportLine::note(SUBJECT, format!("could not be checked: {error}")),
    }
}

pub fn finalizer_lines(clusters: &[Cluster]) -> Vec<ReportLine> {
    let lack = |cluster: &Cluster| {
        let missing: Vec<_> = FINALIZERS
            .into_iter()
            .filter(|wanted| !cluster.finalizers().any(|held| held == *wanted))
            .collect();
        let detail = format!(
            "{} lacks {}. Rancher adds them within moments; if it does not, see its log, and do \
             not delete the cluster",
            cluster.reference(),
            listed(&missing)
        );
        (!missing.is_empty()).then_some(ReportLine::fail("Finalizers", detail))
    };
    let mut findings: Vec<_> = clusters.iter().filter_map(lack).collect();
    if findings.is_empty() {
        findings.push(ReportLine::ok("Finalizers", "no cluster lacks them"));
    }
    findings
}

const OLDEST_SUPPORTED: [u32; 3] = [2, 7, 0];

/// A behaviour, its subject, its grade where the server has it, and what it means.
#[rustfmt::skip]
const LINES: [(Behaviour, &str, Grade, &str); 19] = [
    (Behaviour::ShufflesArguments, "Shuffles arguments", Grade::Note, "with a pod security template and kube-apiserver-arg, any write may restart the servers"),
    (Behaviour::DropsArguments, "Drops arguments", Grade::Note, "kube-apiserver-arg loses repeated flags and those without a value"),
    (Behaviour::FailsOnNoArguments, "Refuses empty list", Grade::Ok, "the provider leaves out an empty kube-apiserver-arg"),
    (Behaviour::FreezesHealth, "Freezes health", Grade::Note, "machines keep their last health while their cluster is out of reach"),
    (Behaviour::OperationsDrain, "Operations drain", Grade::Note, "snapshots and rotations drain nodes, if draining is enabled"),
    (Behaviour::ListsSnapshotsLate, "Late snapshots", Grade::Ok, "no new snapshot is listed while a rollout waits"),
    (Behaviour::ChecksRestores, "Checks restores", Grade::Ok, "the webhook refuses to take a spec from a snapshot without one"),
    (Behaviour::PoolLabelsReplace, "Pool labels replace", Grade::Note, "new labels, taints or roles of a pool replace its machines"),
    (Behaviour::RejoinsWorkers, "Rejoins workers", Grade::Note, "a new control-plane machine can restart every worker"),
    (Behaviour::DualStackByDefault, "Dual stack default", Grade::Ok, "no stack_preference means dual, and not ipv4"),
    (Behaviour::KeepsEmptyPools, "Keeps empty pools", Grade::Ok, "a pool of quantity 0 keeps its MachineDeployment"),
    (Behaviour::LimitsValues, "Limits values", Grade::Ok, "the cluster's CRD refuses values that are too long or out of range"),
    (Behaviour::AgentScheduling, "Agent scheduling", Grade::Ok, "scheduling_customization can be set, once its feature is on"),
    (Behaviour::PoolAutoscaling, "Pool autoscaling", Grade::Ok, "autoscaling_min_size and autoscaling_max_size can be set"),
    (Behaviour::S3Retention, "S3 retention", Grade::Ok, "retention can be set in s3_config"),
    (Behaviour::TokenLifetimes, "Token lifetimes", Grade::Ok, "a registration token keeps its ttl"),
    (Behaviour::RotatesTokens, "Rotates tokens", Grade::Ok, "registration tokens expire by default"),
    (Behaviour::HidesExtensionKeys, "Hides ext/ keys", Grade::Ok, "an API key that starts with ext/ cannot use /v3/tokens"),
    (Behaviour::SqlCache, "SQL cache", Grade::Ok, "/v1 ignores label selectors by default, so the provider filters"),
];

pub fn version_lines(version: &ServerVersion) -> Vec<ReportLine> {
    let name = &version.0;
    let support = match version.numbers() {
        None => ReportLine::note(
            "Version",
            format!("{name}, not a numbered release, so it is treated as the newest"),
        ),
        Some(numbers) if numbers < OLDEST_SUPPORTED => ReportLine::fail(
            "Version",
            format!("{name}, and the provider needs 2.7 or later"),
        ),
        Some(_) => ReportLine::ok("Version", name),
    };
    let empty_apply = if version.has(Behaviour::EmptyApply) {
        ReportLine::note(
            "Empty apply",
            "affected: a write that erases a cluster's finalizers can delete all its machines. \
             This provider never sends one, but rancher2 does. Upgrade to 2.7.5 or later",
        )
    } else {
        ReportLine::ok(
            "Empty apply",
            "not affected: erased finalizers do not delete machines",
        )
    };
    let others = LINES.map(|(behaviour, subject, grade, meaning)| {
        if version.has(behaviour) {
            ReportLine(grade, subject, format!("yes: {meaning}"))
        } else {
            ReportLine::ok(subject, "no")
        }
    });
    [support, empty_apply].into_iter().chain(others).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grades_support_and_the_empty_apply_by_version() {
        for (version, grades) in [
            ("v2.6.14", [Grade::Fail, Grade::Note]),
            ("v2.7.0", [Grade::Ok, Grade::Note]),
            ("v2.7.4", [Grade::Ok, Grade::Note]),
            ("v2.7.5", [Grade::Ok, Grade::Ok]),
            ("v2.10.0-rc1", [Grade::Ok, Grade::Ok]),
            ("v2.7-0a1b2c-head", [Grade::Ok, Grade::Ok]),
            ("dev", [Grade::Note, Grade::Ok]),
        ] {
            let findings = version_lines(&ServerVersion(version.into()));
            assert_eq!([findings[0].0, findings[1].0], grades, "{version}");
        }
    }
}
