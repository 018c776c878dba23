//! The executor's writes to instances, and the marks on their machines.

use jiff::Timestamp;

use super::RollExecutor;
use crate::aws::{Group, Lifecycle};
use crate::kube::Error;
use crate::node_group::NodeGroupState;
use crate::node_group::instance::{GroupInstance, RETIRING};
use crate::rancher::Machine;
use crate::terraform::Diagnostic;
use crate::wording::{failure, listed};

impl RollExecutor<'_> {
    async fn mark(&mut self, machine: &Machine, since: Option<Timestamp>) -> Result<(), Error> {
        let value = since.map(|since| since.to_string());
        self.marks.insert(machine.uid().into(), since);
        let applier = self.applier();
        (applier.annotate_machine(machine, RETIRING, value.as_deref())).await
    }

    pub(super) async fn unmark(
        &mut self,
        state: &NodeGroupState,
        machine: &Machine,
    ) -> Result<(), Error> {
        if state.reading.is_reachable {
            let (applier, cluster) = (self.applier(), self.context.reader.cluster);
            applier.readmit_to_load_balancers(cluster, machine).await?;
        }
        self.mark(machine, None).await
    }

    /// Has AWS launch the instance's replacement. Its node goes on working.
    pub(super) async fn enter_standby(&mut self, instance: &GroupInstance) -> Result<(), Error> {
        let (applier, reader) = (&self.applier(), self.context.reader);
        if let Some(machine) = &instance.machine {
            self.mark(machine, Some(Timestamp::now())).await?;
        }
        let entered = reader.aws.enter_standby(applier, instance.id()).await;
        // AWS has refused for certain. If this fails too, the next plan finds the mark.
        if let (Err(Error::Misconfigured(_)), Some(machine)) = (&entered, &instance.machine) {
            self.mark(machine, None).await.ok();
        }
        self.moved
            .insert(instance.id().into(), Lifecycle::EnteringStandby);
        entered
    }

    /// Terminating the replacement lowers the desired capacity, and leaving Standby raises it again.
    /// If a kill leaves the minimum lowered, the AWS provider puts it back, which ends no instance.
    pub(super) async fn exit_standby(
        &mut self,
        group: &Group,
        id: &str,
        replacement: Option<&GroupInstance>,
    ) -> Result<(), Diagnostic> {
        let (applier, aws) = (&self.applier(), &self.context.reader.aws);
        let failed = |error| failure(format!("take instance {id} off standby"), &error);
        let smaller = replacement.map(|one| group.desired.saturating_sub(one.aws.weight));
        let lowered = smaller.filter(|size| *size < group.min_size);
        self.check_unregistered(replacement.as_slice()).await?;
        if let Some(size) = lowered {
            aws.set_min_size(applier, size).await.map_err(failed)?;
        }
        let exited = async {
            if let Some(replacement) = replacement {
                self.terminate(replacement.id(), true).await?;
            }
            aws.exit_standby(applier, id).await.map_err(failed)
        };
        let exited = exited.await;
        self.moved.insert(id.into(), Lifecycle::InService);
        if lowered.is_some() {
            let restored = aws.set_min_size(&applier.briefly(), group.min_size).await;
            return exited.and(restored.map_err(failed));
        }
        exited
    }

    /// Refuses an instance that has registered since the planner chose it.
    pub(super) async fn check_unregistered(
        &self,
        instances: &[&GroupInstance],
    ) -> Result<(), Diagnostic> {
        let ids = Vec::from_iter(instances.iter().map(|one| one.id()));
        let (applier, cluster) = (self.applier(), self.context.reader.cluster);
        let failed = |error| failure(format!("terminate instance {}", listed(&ids)), &error);
        let machines = applier.machines(cluster).await.map_err(failed)?.all;
        let machines = machines.iter().filter(|one| !self.has_removed(one));
        let mut named = machines.filter_map(|one| one.instance_id().zip(Some(one)));
        named
            .find(|(id, _)| ids.contains(id))
            .map_or(Ok(()), |(id, machine)| {
                Err(Diagnostic::error(
                    format!("Refusing to terminate instance {id}"),
                    format!("It has registered as machine {}.", machine.name()),
                ))
            })
    }

    pub(super) async fn terminate(&mut self, id: &str, shrinks: bool) -> Result<(), Diagnostic> {
        let (applier, aws) = (self.applier(), &self.context.reader.aws);
        let terminated = aws.terminate(&applier, id, shrinks).await;
        terminated.map_err(|error| failure(format!("terminate instance {id}"), &error))?;
        self.moved.insert(id.into(), Lifecycle::Terminating);
        Ok(())
    }
}
