//! The plan's look at a proposal: refusing it, or saying what its steps do to nodes.
//!
//! The live cluster only ever refuses or warns, since Terraform plans again at apply and demands
//! the same values.

use std::collections::BTreeSet;

use super::impact::{self, Description, Impact};
use super::operations::{Operation, Request, Rewrite, blocks};
use super::{
    Act, Census, Change, Facts, Precaution, Proposal, Step, check_settings, guards, spec, steps,
};
use crate::rancher::{Cluster, Connection, Machine, Rancher};
use crate::terraform::{Diagnostic, Diagnostics, Value};
use crate::wording::{failure, listed};

const CHECKED_LATER: &str = "The apply checks it before writing, and may refuse it then.";

/// Gives the proposal's `change_impact`, or `None` if that needs a version that cannot be read.
/// Sends no request for a change that reaches no node.
pub async fn review(
    connection: &Connection,
    proposal: &Proposal<'_>,
    diagnostics: &mut Diagnostics,
) -> Result<Option<Impact>, Diagnostic> {
    let Proposal {
        edit,
        requests,
        terms,
        planned,
        ..
    } = proposal;
    let what = format!("Cluster {}", proposal.reference);
    guards::check_immutable(&edit.shown)?;

    let mut facts = Facts {
        has_unknowns: planned.has_unknown(),
        ..Facts::default()
    };
    let mut shown = steps(&edit.shown, requests, terms, &facts);
    let reaches_nodes = shown.iter().any(|step| !step.effects.is_empty());
    let needs_version =
        impact::depends_on_version(&edit.shown) || shown.iter().any(|step| !step.quirks.is_empty());
    if needs_version && let Ok(rancher) = connection {
        facts.server.version = rancher.briefly().version().await.ok().cloned();
        shown = steps(&edit.shown, requests, terms, &facts);
    }
    let is_certain = !needs_version || facts.server.version.is_some();
    let quirks = BTreeSet::from_iter(shown.iter().flat_map(|step| &step.quirks));
    diagnostics.extend(
        quirks
            .iter()
            .filter_map(|quirk| quirk.warning(&what, &facts.server)),
    );

    if reaches_nodes {
        Review {
            proposal,
            what,
            facts,
        }
        .run(connection, diagnostics)
        .await?;
    } else {
        diagnostics.extend(unknown_warning(planned, &what));
    }
    Ok(shown.iter().map(Step::impact).max().filter(|_| is_certain))
}

struct Review<'a> {
    proposal: &'a Proposal<'a>,
    what: String,
    facts: Facts,
}

impl Review<'_> {
    async fn run(
        mut self,
        connection: &Connection,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        let Proposal {
            edit,
            requests,
            terms,
            planned,
            ..
        } = self.proposal;
        let what = &self.what;
        let (live, filter) = tokio::join!(
            self.look(connection),
            check_settings(connection, &edit.shown, what, diagnostics)
        );
        self.facts.server.filter = filter;
        let (rancher, census) = match live {
            Ok(live) => live,
            Err(unreachable) => {
                let summary = format!("{what}: the plan could not be checked against Rancher");
                diagnostics
                    .push(Diagnostic::warning(summary, unreachable.detail).advise(CHECKED_LATER));
                diagnostics.extend(impact::cautions(&edit.shown, what, true));
                diagnostics.extend(self.announce(&edit.shown, None, &[]));
                return Ok(());
            }
        };
        self.facts.is_healthy = census.is_healthy();

        let (mut operations, mut restored) = (Vec::new(), census.cluster.0.clone());
        let is_known = |request: &&Request| !blocks::of(planned, request.operation).has_unknown();
        for request in requests.iter().filter(is_known) {
            let checked = (self.proposal)
                .check_request(&rancher, &census.cluster, request, diagnostics)
                .await?;
            if let Some(rewrite) = checked.rewrite {
                restored = rewrite.applied_to(&census.cluster);
            }
            operations.push((request.operation, checked.announcement));
        }
        let change = edit.on(&restored);
        // A rollback looks like a downgrade until its block is known. The apply checks it then.
        let restore = blocks::of(planned, Operation::Restore);
        let mode = restore.get("restore_rke_config");
        if !(restore.has_unknown() && (mode.is_unknown() || Rewrite::is_made_by(mode.text()))) {
            guards::check(&change, &edit.pools_in_diff(), &census, &terms.waivers)?;
        }

        diagnostics.extend(self.announce(&change, Some(&census), &operations));
        diagnostics.extend(impact::cautions(&change, what, census.may_have_machines()));
        if change.changes("/spec") || !requests.is_empty() {
            diagnostics.extend(stall_warning(what, &census));
        }
        Ok(())
    }

    async fn look(&self, connection: &Connection) -> Result<(Rancher, Census), Diagnostic> {
        let (rancher, reference) = (connection.clone()?.briefly(), &self.proposal.reference);
        let unreadable = |error| failure(format!("read cluster {reference}"), &error);
        let cluster = rancher.get(reference).await.map_err(unreadable)?;
        let census = Census::take(&rancher, Cluster(cluster))
            .await
            .map_err(unreadable)?;
        Ok((rancher, census))
    }

    /// The one warning that says, step by step, what happens to which nodes. `operations` has the
    /// words for those that were checked.
    fn announce(
        &self,
        change: &Change,
        census: Option<&Census>,
        operations: &[(Operation, String)],
    ) -> Option<Diagnostic> {
        let Proposal {
            requests,
            terms,
            planned,
            ..
        } = self.proposal;
        let counted = census.map(Census::counted);
        let machines = counted.as_ref().and_then(|counted| counted.as_deref().ok());
        let mut said = Description::default();
        for Step { act, effects, .. } in steps(change, requests, terms, &self.facts) {
            let clause = match act {
                Act::Operate(request) => (operations.iter())
                    .find(|(operation, _)| *operation == request.operation)
                    .map(|(_, words)| words.as_str()),
                Act::Prepare(Precaution::Snapshot) => census
                    .is_some_and(Census::may_have_machines)
                    .then_some("takes a snapshot first"),
                Act::Prepare(Precaution::AwaitIdle) => None,
                Act::Edit { .. } => {
                    said.append(impact::describe(
                        &effects,
                        change,
                        machines,
                        &self.facts.server,
                    ));
                    None
                }
            };
            if let Some(clause) = clause {
                said.clauses.push(clause.into());
                said.impact = said.impact.max(impact::worst(&effects));
            }
        }
        let warning = said.into_warning(&self.what, planned.has_unknown())?;
        Some(match counted {
            Some(Err(reason)) => warning.advise(format!(
                "The machines could not be counted, or checked for health: {reason}."
            )),
            _ => warning,
        })
    }
}

/// Silence would read as "no node is touched". An unknown operation has a warning of its own.
fn unknown_warning(planned: &Value, what: &str) -> Option<Diagnostic> {
    let mut arguments = planned.clone();
    for operation in Operation::ALL {
        blocks::set(&mut arguments, operation, Value::Null);
    }
    let in_spec = spec::FIELDS
        .iter()
        .filter(|field| field.pointer.starts_with("/spec"));
    let unknown: Vec<_> = in_spec
        .map(|field| field.name)
        .filter(|name| arguments.get(name).has_unknown())
        .collect();
    (!unknown.is_empty()).then(|| {
        Diagnostic::warning(
            format!("{what}: this change may reach its nodes"),
            format!(
                "What it does cannot be told yet, since part of {} is unknown until apply.",
                listed(unknown)
            ),
        )
        .advise(CHECKED_LATER)
    })
}

fn stall_warning(what: &str, census: &Census) -> Option<Diagnostic> {
    let unhealthy: Vec<_> = census
        .seen()
        .filter(|machine| !machine.is_ready())
        .collect();
    (!unhealthy.is_empty()).then(|| {
        Diagnostic::warning(
            format!("{what} has unhealthy machines, which can stall the rollout"),
            format!(
                "Rancher waits for every machine in turn, and these are not ready: {}.",
                Machine::describe(unhealthy)
            ),
        )
        .advise("Repair them, or remove those whose host is gone with rke2_remove_node.")
    })
}
