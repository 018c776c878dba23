//! The problems inside a cluster, which Rancher does not see.

use std::collections::{BTreeMap, BTreeSet};

use super::evidence::{Evidence, Inside};
use super::problem::{Cause, Problem, age};
use crate::cluster::health::{Failure, PodHealth};
use crate::kube::{Object, redact};
use crate::wording::{counted, listed_up_to, sentence};

const MOST_PODS: usize = 3;
/// By then the kubelet's back-off has lasted over two minutes.
const LASTING_CRASHES: u64 = 5;

pub fn problems(seen: &Evidence) -> Vec<Problem> {
    let Some(inside) = seen.inside() else {
        return Vec::new();
    };
    let mut by_workload = BTreeMap::<_, Vec<Failure>>::new();
    for failure in inside.workloads.failures() {
        by_workload
            .entry(failure.workload.clone())
            .or_default()
            .push(failure);
    }
    let failing = by_workload.values().filter_map(|all| workload(seen, all));
    failing.chain(certificates(seen, inside)).collect()
}

fn workload(seen: &Evidence, failures: &[Failure]) -> Option<Problem> {
    let id = &failures.first()?.workload;
    let pods = || failures.iter().filter_map(|one| one.pod.as_ref());
    let age = age(seen.now, failures.iter().filter_map(|one| one.since).min());
    let next_step = format!(
        "Run `kubectl -n {} describe` and `logs` on its pods. If a change caused this, revert it.",
        id.namespace
    );
    let more = failures
        .len()
        .checked_sub(MOST_PODS)
        .filter(|more| *more > 0);
    let more = more.map(|more| format!("It has {} more like these.", counted(more, "failure")));
    // Each crash restarts the clock of the pod's readiness.
    let keeps_crashing = |pod: &PodHealth| pod.is_crashing && pod.restarts >= LASTING_CRASHES;
    Some(
        Problem::new(
            Cause::WorkloadFailing,
            age,
            format!("{id} is not healthy."),
            next_step,
        )
        .stuck_if(pods().any(keeps_crashing))
        .with_details(failures.iter().take(MOST_PODS).map(sentence).chain(more)),
    )
}

fn certificates(seen: &Evidence, inside: &Inside) -> Option<Problem> {
    let events = &inside.certificate_warnings;
    let newest = events.iter().max_by_key(|one| one.text("/lastTimestamp"))?;
    let nodes = BTreeSet::from_iter(events.iter().map(|one| one.text("/involvedObject/name")));
    let message = format!("Certificates expire soon on {}.", listed_up_to(5, nodes));
    let since = events
        .iter()
        .map(|one: &Object| one.text("/firstTimestamp"))
        .min();
    let next_step = "Rotate the cluster's certificates. A restart of RKE2 renews most of them too.";
    let problem = Problem::new(
        Cause::CertificatesExpiring,
        seen.age(since),
        message,
        next_step,
    );
    Some(problem.with_details([sentence(redact(newest.text("/message")))]))
}
