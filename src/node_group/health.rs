//! The health check of a roll: a baseline before its first replacement, and a wait before each
//! removal of a node that works.

use std::collections::BTreeSet;
use std::time::Duration;

use super::NodeGroupState;
use super::instance::GroupInstance;
use super::step::RollStep;
use crate::cluster::apply::HealthGate;
use crate::cluster::health::{Baseline, NodeChange};
use crate::rancher::Machine;
use crate::terraform::{Diagnostic, Diagnostics};

const OLD_NODE_STAYS: &str = "The old node has not been removed. Apply a working image or repair \
    these workloads, and apply again.";
const ALL_REPLACED: &str = "Every node has been replaced. Apply a working image or repair these \
    workloads, and apply again.";

#[derive(Default)]
pub(super) struct RollHealth {
    pub baseline: Option<Baseline>,
    /// The nodes whose removal has just passed.
    passed: BTreeSet<String>,
}

impl RollHealth {
    /// Does what must come before the step. If anything had to, the step is out of date by now, and
    /// this gives how much of that time was a soak.
    pub async fn prepare(
        &mut self,
        gate: &HealthGate<'_>,
        state: &NodeGroupState,
        step: &RollStep<'_>,
        warnings: &mut Diagnostics,
    ) -> Result<Option<Duration>, Diagnostic> {
        let (passed, leaving) = (std::mem::take(&mut self.passed), gated(state, step));
        if leaving.is_empty() {
            return Ok(None);
        }
        let baseline = match &self.baseline {
            Some(baseline) => baseline,
            None => {
                let joining = nodes(state.instances.iter().filter(|one| one.is_surge));
                let baseline = gate.require_baseline(&joining, warnings).await?;
                self.baseline = Some(baseline);
                return Ok(Some(Duration::ZERO));
            }
        };
        if matches!(step, RollStep::EnterStandby(_)) || passed == leaving || baseline.is_empty() {
            return Ok(None);
        }
        let change = change(state, baseline, &leaving);
        let warning = gate.pass(baseline, &change, OLD_NODE_STAYS).await?;
        warnings.extend(warning.filter(|warning| !warnings.contains(warning)));
        self.passed = leaving;
        Ok(Some(gate.check.soak))
    }

    /// The roll has had to wait since the last check, which therefore no longer counts.
    pub fn expire(&mut self) {
        self.passed.clear();
    }

    /// The last drain has moved pods too. The baseline may also be that of an earlier apply.
    pub async fn finish(
        self,
        gate: &HealthGate<'_>,
        state: &NodeGroupState,
        warnings: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        let baseline = match self.baseline {
            Some(baseline) => baseline,
            None => gate.kept().await?.unwrap_or_default(),
        };
        let change = change(state, &baseline, &BTreeSet::new());
        let warning = gate.pass(&baseline, &change, ALL_REPLACED).await?;
        warnings.extend(warning.filter(|warning| !warnings.contains(warning)));
        gate.close(&baseline).await
    }
}

/// The working nodes that the step sets out to replace. Removing a dead node, or a replacement
/// that is outdated itself, may be the cure.
fn gated(state: &NodeGroupState, step: &RollStep) -> BTreeSet<String> {
    let is_chosen = |one: &&GroupInstance| match step {
        RollStep::EnterStandby(instances) => instances.iter().any(|it| it.id() == one.id()),
        RollStep::Remove(machines, _) | RollStep::RemoveInTurn(machines) => {
            let is_its = |its: &Machine| machines.iter().any(|it| it.name() == its.name());
            one.machine.iter().any(is_its)
        }
        _ => false,
    };
    let works = |machine: &Machine| machine.is_up() && !machine.is_terminating();
    let chosen = state.instances.iter().filter(is_chosen);
    nodes(chosen.filter(|one| !one.is_rejected() && one.machine.iter().any(works)))
}

fn change(state: &NodeGroupState, baseline: &Baseline, removed: &BTreeSet<String>) -> NodeChange {
    let outdated = nodes(state.due());
    let ready = nodes(state.instances.iter().filter(|one| one.is_ready()));
    let is_new = |node: &&String| !baseline.has_node(node);
    // An outdated node that the baseline lacks is from a bad image, which this roll takes back.
    let reverted = outdated.iter().filter(is_new);
    NodeChange {
        joining: ready
            .difference(&outdated)
            .filter(is_new)
            .cloned()
            .collect(),
        leaving: removed.iter().chain(reverted).cloned().collect(),
        peers: outdated,
    }
}

fn nodes<'a>(instances: impl Iterator<Item = &'a GroupInstance>) -> BTreeSet<String> {
    let machines = instances.filter_map(|one| one.machine.as_ref());
    machines.map(|one| one.host_name().to_owned()).collect()
}
