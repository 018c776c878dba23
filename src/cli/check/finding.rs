//! The lines of the report, and how what Rancher said is graded.

use crate::common::listed;
use crate::kube::Error;
use crate::rancher::Cluster;

const OLDEST_SUPPORTED: [u32; 3] = [2, 7, 0];
const EMPTY_APPLY_FIXED: [u32; 3] = [2, 7, 5];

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
pub struct Finding(pub Grade, pub &'static str, pub String);

impl Finding {
    /// A route that works, or what is lost without it. Only a refusal can be a mere note.
    pub fn route(
        subject: &'static str,
        answer: Result<String, Error>,
        (grade, loss): (Grade, &str),
    ) -> Self {
        match answer {
            Ok(detail) => Self(Grade::Ok, subject, detail),
            Err(error) if error.is_invisible() && grade == Grade::Note => {
                Self(grade, subject, format!("not open to this token: {loss}"))
            }
            Err(error) => Self(Grade::Fail, subject, format!("{loss}: {error}")),
        }
    }
}

/// The numbers of a release such as `v2.7.4` or `v2.12.0-rc1`; `None` for a development build.
fn release_numbers(version: &str) -> Option<[u32; 3]> {
    let numbers = version
        .trim_start_matches('v')
        .split(['-', '+'])
        .next()?
        .split('.');
    numbers
        .map(|number| number.parse().ok())
        .collect::<Option<Vec<_>>>()?
        .try_into()
        .ok()
}

pub fn judge_version(version: &str) -> [Finding; 2] {
    let numbers = release_numbers(version);
    let support = match numbers {
        Some(numbers) if numbers < OLDEST_SUPPORTED => Finding(
            Grade::Fail,
            "Version",
            format!("{version}, and the provider needs 2.7 or later"),
        ),
        _ => Finding(Grade::Ok, "Version", version.to_owned()),
    };
    let (grade, detail) = match numbers {
        None => (
            Grade::Note,
            "unknown, as this is not a numbered release; it was fixed in 2.7.5",
        ),
        Some(numbers) if numbers < EMPTY_APPLY_FIXED => (
            Grade::Note,
            "affected: a write that erases a cluster's finalizers can delete all its machines. \
             This provider never sends one, but rancher2 does. Upgrade to 2.7.5 or later",
        ),
        Some(_) => (
            Grade::Ok,
            "not affected: erased finalizers do not delete machines",
        ),
    };
    [support, Finding(grade, "Empty apply", detail.into())]
}

pub fn judge_agent_tls(distrust: Result<Option<&str>, Error>) -> Finding {
    let (grade, detail) = match distrust {
        Ok(None) => (
            Grade::Ok,
            "no setting keeps new nodes from trusting Rancher".into(),
        ),
        Ok(Some(reason)) => (Grade::Fail, reason.into()),
        Err(error) => (Grade::Note, format!("could not be checked: {error}")),
    };
    Finding(grade, "Agent TLS", detail)
}

pub fn judge_finalizers(clusters: &[Cluster]) -> Vec<Finding> {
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
        (!missing.is_empty()).then_some(Finding(Grade::Fail, "Finalizers", detail))
    };
    let mut findings: Vec<_> = clusters.iter().filter_map(lack).collect();
    if findings.is_empty() {
        findings.push(Finding(
            Grade::Ok,
            "Finalizers",
            "no cluster lacks them".into(),
        ));
    }
    findings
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
            ("v2.7-0a1b2c-head", [Grade::Ok, Grade::Note]),
            ("dev", [Grade::Ok, Grade::Note]),
        ] {
            assert_eq!(
                judge_version(version).map(|Finding(grade, ..)| grade),
                grades,
                "{version}"
            );
        }
    }
}
