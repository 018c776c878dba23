//! The lines of the report, and how what Rancher said is graded.

use crate::kube::Error;
use crate::rancher::Cluster;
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
