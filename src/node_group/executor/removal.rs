//! The executor's removals. Each node leaves the cluster's load balancers before it is drained.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;

use super::RollExecutor;
use crate::cluster::checks::Removal;
use crate::cluster::health::Baseline;
use crate::cluster::state::running_operation;
use crate::kube::Error;
use crate::node_group::{NodeGroupState, check_group_drains};
use crate::rancher::Machine;
use crate::terraform::Diagnostic;
use crate::wording::{failure, length_of_time, listed};

const REMOVALS_AT_ONCE: usize = 8;
/// How many of the replacements are read again for each removal in a row.
const COVER: usize = 3;

impl RollExecutor<'_> {
    pub(super) async fn remove_at_once(
        &mut self,
        state: &NodeGroupState,
        machines: &[&Machine],
        min_etcd_nodes: usize,
    ) -> Result<(), Diagnostic> {
        let removed = async {
            self.deregister(state, machines).await?;
            let this = &*self;
            let remove = |machine| async move {
                this.remove(&this.removal(machine, min_etcd_nodes).await?)
                    .await
            };
            let removals = Vec::from_iter(machines.iter().copied().map(remove));
            let removals = stream::iter(removals).buffer_unordered(REMOVALS_AT_ONCE);
            removals.try_collect::<()>().await?;
            machines.iter().for_each(|one| self.note_removed(one));
            Ok(())
        };
        let removed = removed.await;
        self.readmit_unless(removed, machines).await
    }

    /// Each removal reads only a few machines. So it stops at any doubt, and leaves the rest to a
    /// whole look and the health check.
    pub(super) async fn remove_in_turn(
        &mut self,
        state: &NodeGroupState,
        machines: &[&Machine],
        baseline: Option<&Baseline>,
    ) -> Result<(), Diagnostic> {
        let serving = state.instances.iter().filter(|one| one.is_in_service());
        let ready = serving.filter(|one| one.is_ready());
        let mut ready = Vec::from_iter(ready.filter_map(|one| one.machine.as_ref()));
        ready.sort_by_cached_key(|one| std::cmp::Reverse(one.registered_at()));
        let (reader, options) = (self.context.reader, self.context.options);
        let (applier, name) = (self.applier(), &reader.aws.name);
        check_group_drains(
            &applier,
            reader.cluster,
            name,
            machines,
            options,
            &mut Vec::new(),
        )
        .await?;

        let removed = async {
            let has_waited = self.deregister(state, machines).await?;
            for (turn, machine) in machines.iter().enumerate() {
                let cover = ready.iter().cycle().skip(turn).take(COVER);
                let cover = Vec::from_iter(cover.copied());
                let removal = self.removal(machine, 0).await?;
                let removal = removal.covered_by(&cover, &state.reading.machines);
                let is_fresh = turn == 0 && !has_waited;
                if !is_fresh && self.is_well(&removal, &cover, baseline).await != Ok(true) {
                    break;
                }
                self.remove(&removal).await?;
                self.note_removed(machine);
            }
            Ok(())
        };
        let removed = removed.await;
        self.readmit_unless(removed, machines).await
    }

    async fn is_well(
        &self,
        removal: &Removal,
        cover: &[&Machine],
        baseline: Option<&Baseline>,
    ) -> Result<bool, Error> {
        let rancher = self.applier().briefly();
        let state = removal.read_state(&rancher).await?;
        let is_ready = |name| state.seen().any(|one| one.name() == name && one.is_ready());
        let is_quiet = running_operation(&state.cluster, &state.known_control_plane()?).is_none()
            && !state.is_paused()
            && !state.seen().any(Machine::is_being_configured)
            && !self.deadline.has_passed();
        if !is_quiet || !cover.iter().all(|one| is_ready(one.name())) {
            return Ok(false);
        }
        match baseline.filter(|baseline| !baseline.is_empty()) {
            Some(baseline) => {
                let api = rancher.workload(&state.cluster).await?;
                baseline.has_all_pods_ready(&api).await
            }
            None => Ok(true),
        }
    }

    /// Waits until load balancers have stopped sending to the nodes that work, and have begun
    /// sending to their replacements. Gives whether that took any time.
    async fn deregister(
        &mut self,
        state: &NodeGroupState,
        machines: &[&Machine],
    ) -> Result<bool, Diagnostic> {
        let (applier, cluster) = (&self.applier(), self.context.reader.cluster);
        let works = |one: &&&Machine| one.is_up() && !one.is_terminating();
        let working = Vec::from_iter(machines.iter().filter(works));
        let names = listed(working.iter().map(|one| one.node_name()));
        let failed = |error| failure(format!("take {names} out of load balancers"), &error);
        let has_service = async { applier.workload(cluster).await?.has_load_balancer().await };
        let delay = self.context.policy.deregistration_delay;
        if working.is_empty()
            || delay.is_zero()
            || !(state.reading.group.has_targets || has_service.await != Ok(false))
        {
            return Ok(false);
        }
        let mut latest = None;
        for machine in working {
            let excluded = applier.exclude_from_load_balancers(cluster, machine).await;
            latest = latest.max(excluded.map_err(failed)?);
        }
        let passed = latest.map(|at| Timestamp::now().duration_since(at).try_into());
        let left = passed.map_or(Duration::ZERO, |it| {
            delay.saturating_sub(it.unwrap_or_default())
        });
        if !left.is_zero() {
            let time = length_of_time(delay);
            (self.reporter).report(&format!(
                "Waiting {time} for load balancers to let go of {names}"
            ));
            self.deadline = self.deadline.extended(left);
            self.deadline.pause(left).await.map_err(failed)?;
        }
        Ok(!left.is_zero())
    }

    /// A node whose removal has not begun must go on serving.
    async fn readmit_unless(
        &self,
        removed: Result<(), Diagnostic>,
        machines: &[&Machine],
    ) -> Result<(), Diagnostic> {
        let applier = self.applier().lasting(Duration::from_secs(10));
        let cluster = self.context.reader.cluster;
        let listed = Vec::from_iter(
            machines
                .iter()
                .copied()
                .filter(|_| removed.is_err())
                .cloned(),
        );
        let left = applier.machines_again(cluster, &listed).await;
        for machine in left.unwrap_or_default().staying() {
            applier
                .readmit_to_load_balancers(cluster, machine)
                .await
                .ok();
        }
        removed
    }

    async fn removal(
        &self,
        machine: &Machine,
        min_etcd_nodes: usize,
    ) -> Result<Removal, Diagnostic> {
        let (applier, cluster) = (self.applier(), self.context.reader.cluster);
        let removal = Removal::routine(&applier, cluster, machine, min_etcd_nodes).await?;
        Ok(removal.within(self.context.pause))
    }

    async fn remove(&self, removal: &Removal) -> Result<(), Diagnostic> {
        let (policy, options) = (self.context.policy, self.context.options);
        // A server's deletion also waits for the nodes that joined through it.
        let applier = self
            .applier()
            .within(match removal.machine.roles().is_server() {
                true => policy.stall_limit(),
                false => policy.drain_timeout,
            });
        applier.remove_node(removal, options, &self.reporter).await
    }

    fn note_removed(&mut self, machine: &Machine) {
        let id = machine.instance_id().unwrap_or_default();
        self.removed.insert(id.into(), machine.clone());
    }
}
