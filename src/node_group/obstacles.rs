//! Settings of an autoscaling group under which its instances cannot be replaced safely. A plan
//! only warns of them, since the same apply may change the group first.

use super::NodeGroupState;
use super::instance::InstancePhase::Terminating;
use super::step::RollStep;
use crate::kube::WaitFor;
use crate::terraform::{Diagnostic, Diagnostics};
use crate::wording::{counted, listed_if_any, sentence};

impl NodeGroupState {
    pub(super) fn warm_pool_obstacle(&self) -> Option<String> {
        self.reading.group.has_warm_pool.then(|| {
            "the group has a warm pool, whose instances join the cluster and are then stopped. \
             Delete the warm pool, and remove those nodes with `terraform-provider-rke2 \
             remove-node`"
                .into()
        })
    }

    /// For a step that is of use only if AWS can then launch an instance.
    pub(super) fn launch_obstacle_to(&self, step: &RollStep) -> Option<String> {
        let needs_a_launch = match step {
            RollStep::Snapshot | RollStep::EnterStandby(_) | RollStep::ExitStandby(..) => true,
            RollStep::Wait(reason) => reason.kind == WaitFor::Launch,
            _ => false,
        };
        self.launch_obstacle().filter(|_| needs_a_launch)
    }

    fn launch_obstacle(&self) -> Option<String> {
        let group = &self.reading.group;
        if group.is_being_deleted {
            return Some("AWS is deleting the group, so it launches no instance".into());
        }
        let is_needed = |process: &&String| {
            *process == "Launch" || (*process == "AddToLoadBalancer" && group.has_targets)
        };
        let processes = listed_if_any(group.suspended.iter().filter(is_needed))?;
        Some(format!(
            "the group has {processes} suspended, so no instance can take another's place. AWS \
             suspends Launch by itself after a day of failed launches. Resume it with `aws \
             autoscaling resume-processes`"
        ))
    }

    pub(super) fn target_obstacle(&self) -> Option<String> {
        let others = self.instances.iter().filter(|one| !one.is(Terminating));
        (self.spare_targets() == 0 && others.count() == 1).then(|| {
            "Standby would take the group's only instance out of its load balancers before another \
             serves. Raise min_size to 2 for the roll. To accept an outage instead, add \
             \"target_loss\" to allow_unsafe_changes"
                .into()
        })
    }

    /// For a plan that has instances to replace.
    pub fn obstacle_warnings(&self, name: &str) -> Diagnostics {
        if self.due().next().is_none() {
            return Diagnostics::new();
        }
        let replaces_a_target = self.due().any(|one| one.is_ready());
        let of_targets = self.target_obstacle().filter(|_| replaces_a_target);
        if let Some(obstacle) = self.launch_obstacle().or(of_targets) {
            let summary = format!("Rolling node group {name} would currently be refused");
            return vec![Diagnostic::warning(summary, sentence(obstacle))];
        }
        let serving = self.instances.iter().filter(|one| one.is_in_service());
        let at_once = if self.history.has_servers {
            1
        } else {
            self.surge()
        };
        let left = serving
            .count()
            .saturating_sub(at_once.min(self.spare_targets()));
        let warning = Diagnostic::warning(
            format!(
                "Node group {name} keeps {} during the roll",
                counted(left, "target")
            ),
            "An instance leaves the group's load balancers before its replacement is launched.",
        );
        Vec::from_iter((self.reading.group.has_targets && replaces_a_target).then_some(warning))
    }

    /// What no roll does, whether or not one is due.
    pub(super) fn limit_warnings(&self, name: &str) -> Diagnostics {
        let group = &self.reading.group;
        let retained = group.instances.iter().filter(|one| one.is_retained);
        let warnings = [
            (self.warm_pool_obstacle()).map(|cause| ("replaces no instance", sentence(cause))),
            listed_if_any(retained.map(|one| &one.id)).map(|ids| {
                let detail = format!(
                    "AWS has given up terminating {ids}, because a lifecycle hook was abandoned. \
                     Remove the node of each, and then terminate the instance yourself."
                );
                ("leaves retained instances alone", detail)
            }),
            listed_if_any(group.unfollowed_templates()).map(|ids| {
                let detail = format!(
                    "An override names {ids} by $Latest or $Default, so its instances never count \
                     as outdated. Give the override the number of a version."
                );
                ("does not follow an override's template", detail)
            }),
            group.uncompared.as_ref().map(|refusal| {
                let detail = format!(
                    "{} Every other version therefore counts as outdated, even one with the same \
                     content. The provider needs ec2:DescribeLaunchTemplateVersions.",
                    sentence(refusal)
                );
                ("cannot compare the versions of its template", detail)
            }),
        ];
        let warning =
            |(what, detail)| Diagnostic::warning(format!("Node group {name} {what}"), detail);
        warnings.into_iter().flatten().map(warning).collect()
    }
}
