//! What a plan says of a roll.

use super::history::{InstanceHistory, Living};
use super::instance::InstancePhase;
use super::{InstanceCounts, NodeGroupState, ReplacementLimit, RollPolicy};
use crate::cluster::checks::preflight::check_drains;
use crate::cluster::checks::rejoin_warning;
use crate::cluster::plan::effects::{Effect, Nodes};
use crate::cluster::plan::{ApplyOptions, DrainPlan};
use crate::cluster::spec::Operation;
use crate::cluster::state::PauseEffect;
use crate::rancher::{Cluster, Machine, Rancher};
use crate::terraform::{Diagnostic, Diagnostics};
use crate::wording::{counted, listed};

/// From state and configuration alone, so that the plan made at apply says the same.
pub struct NodeGroupPlan<'a> {
    pub name: &'a str,
    pub policy: &'a RollPolicy,
    pub history: &'a InstanceHistory,
    pub counts: InstanceCounts,
    pub change: TemplateChange,
}

/// What a plan can tell of the launch template.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TemplateChange {
    None,
    /// Another `launch_template_hash`.
    Content,
    /// Another number, whose content only the apply sees.
    Version,
}

impl NodeGroupPlan<'_> {
    pub fn may_roll(&self) -> bool {
        self.policy.rolls_servers || !self.history.has_servers
    }

    /// How many outdated instances there are, or how many of those are replaced anyway.
    fn outdated(&self, rolls: bool) -> usize {
        let due = self.living().filter(|one| one.is_due(rolls));
        match (self.change, rolls) {
            (TemplateChange::None, true) => self.counts.outdated,
            (TemplateChange::None, false) => due.count().min(self.counts.outdated),
            _ => due.count(),
        }
    }

    /// As they will be held against the planned template. What cannot be told counts as outdated.
    fn living(&self) -> impl Iterator<Item = Living> {
        self.history.living.iter().map(|one| Living {
            is_outdated: match self.change {
                TemplateChange::None => one.is_outdated,
                TemplateChange::Content => one.hash != self.policy.hash,
                TemplateChange::Version => one.version != Some(self.policy.version),
            },
            ..one.clone()
        })
    }

    /// All that the plan says comes from this, and the apply keeps within it.
    pub fn limit(&self) -> ReplacementLimit {
        let shown = match self.policy.is_paused {
            true => InstanceCounts {
                dead: (self.history.orphaned.map_or(0, usize::from)).min(self.counts.dead),
                ..InstanceCounts::default()
            },
            false => InstanceCounts {
                outdated: self.outdated(self.may_roll()),
                ..self.counts
            },
        };
        ReplacementLimit {
            shown,
            has_servers: self.history.has_servers,
            pause: if shown.is_empty() {
                PauseEffect::Nothing
            } else {
                self.history.pause
            },
        }
    }

    pub fn has_work(&self) -> bool {
        !self.limit().shown.is_empty()
    }

    pub fn effects(&self) -> Vec<Effect> {
        let group = || self.name.to_owned();
        let replace = |which| Effect::ReplaceInstances {
            group: group(),
            which,
        };
        let limit = self.limit();
        let mut effects = Vec::new();
        if !limit.pause.is_nothing() {
            effects.push(Effect::Unpause(limit.pause));
        }
        if limit.shown.dead > 0 {
            effects.push(Effect::RemoveDeadInstances { group: group() });
        }
        if limit.shown.never_joined > 0 {
            effects.push(replace("never-joined"));
        }
        if limit.shown.outdated > 0 {
            let snapshot = Effect::Operation(Operation::Snapshot);
            effects.extend(limit.has_servers.then_some(snapshot));
            effects.push(replace("outdated"));
        }
        if limit.has_servers && limit.removes_nodes() {
            effects.push(Effect::Restart(Nodes::All));
        }
        effects
    }

    pub fn warnings(&self) -> Diagnostics {
        let mut warnings = Diagnostics::from_iter(self.has_work().then(|| self.announcement()));
        let (name, shown) = (self.name, self.limit().shown);
        let kept = InstanceCounts {
            outdated: self.outdated(true).saturating_sub(shown.outdated),
            dead: self.counts.dead.saturating_sub(shown.dead),
            never_joined: self.counts.never_joined.saturating_sub(shown.never_joined),
        };
        warnings.extend(match self.policy.is_paused {
            _ if kept.is_empty() => None,
            true => Some(Diagnostic::warning(
                format!("Node group {name} is paused, and keeps {}", kept.describe()),
                "Instances that are launched from now on still get launch_template_version, and \
                 one that is on standby stays there. Take paused out to continue the roll.",
            )),
            false => Some(Diagnostic::warning(
                format!("Node group {name} keeps its outdated servers"),
                "Only instances that are launched from now on get launch_template_version. Take \
                 roll_servers = false out to replace the others, one at a time, after a snapshot.",
            )),
        });
        warnings
    }

    fn announcement(&self) -> Diagnostic {
        let limit = self.limit();
        let how = match limit.has_servers {
            true => "Servers go one at a time. A dead server is removed before its replacement \
                     joins. A working server is removed after a snapshot, once its replacement is \
                     ready. Removing a server restarts every node that joined through it, so a \
                     node can restart once for each server."
                .into(),
            false if limit.shown.outdated == 0 => {
                "A dead instance that still runs stays until a new one has joined, and is then \
                 removed and terminated. If the instance is already terminated, only its machine \
                 is removed."
                    .into()
            }
            false => format!(
                "Each instance stays until its replacement is ready, and is then drained, removed \
                 and terminated. The first is replaced alone, and the rest {} at a time.",
                self.policy
                    .surge(self.living().filter(|one| !one.is_on_standby).count())
            ),
        };
        let mut detail = vec![how];
        let mut remark = |holds: bool, text: &str| detail.extend(holds.then(|| text.to_owned()));
        remark(
            limit.removes_nodes(),
            "If an instance is terminated meanwhile, its machine is removed too.",
        );
        remark(
            self.change == TemplateChange::Version && limit.shown.outdated > 0,
            "An instance stays if its version has the same content as the new one, apart from \
             tags. Set launch_template_hash, and the plan can tell that too.",
        );
        let returning = self
            .living()
            .filter(|one| one.is_on_standby && !one.is_outdated);
        let returning = returning.count().min(limit.shown.outdated);
        remark(
            returning > 0,
            "An instance on standby that is up to date returns to service, unless AWS has launched \
             a working replacement for it. For that, the group's minimum size may be lowered for a \
             moment.",
        );
        remark(
            limit.shown.outdated > 0 && !self.may_roll(),
            "An earlier roll has left a server on standby. That server is replaced even with \
             roll_servers = false.",
        );
        remark(
            self.policy.may_lose_roles,
            "A replacement may have fewer roles, since allow_unsafe_changes has \"role_loss\".",
        );
        detail.extend(limit.pause.announcement());
        let detail = detail.join(" ");
        let going = InstanceCounts {
            outdated: limit.shown.outdated - returning,
            ..limit.shown
        };
        // A dead instance may be terminated already, and then nothing is launched for it.
        let verb = match going.outdated + going.never_joined {
            0 => "removes",
            _ if self.policy.version == 0 && self.change == TemplateChange::Version => {
                "may replace"
            }
            _ => "replaces",
        };
        let work = [
            (!going.is_empty()).then(|| format!("{verb} {}", going.describe())),
            (returning > 0)
                .then(|| format!("takes {} off standby", counted(returning, "instance"))),
        ];
        let (name, work) = (self.name, Vec::from_iter(work.into_iter().flatten()));
        Diagnostic::warning(
            format!("Node group {name}: this {}", work.join(", and ")),
            detail,
        )
    }
}

impl NodeGroupState {
    /// The instances that no apply touches.
    pub fn warnings(&self, name: &str) -> Diagnostics {
        let on_standby = Vec::from_iter(self.in_phase(InstancePhase::StandbyByOthers));
        let on_standby = (!on_standby.is_empty()).then(|| {
            let ids = listed(on_standby.iter().map(|one| one.id()));
            Diagnostic::warning(
                format!("Node group {name} leaves instances on standby alone"),
                format!("The provider did not put these on standby: {ids}."),
            )
        });
        let candidates = self.in_phase(InstancePhase::Foreign).chain(self.unused());
        let doubts = candidates.filter_map(|one| Some((one.id(), self.doubt(one)?)));
        let (ids, doubts): (Vec<_>, Vec<_>) = doubts.unzip();
        let doubtful = doubts.first().map(|doubt| {
            Diagnostic::warning(
                format!("Node group {name} will not terminate {}", listed(ids)),
                format!("An apply that has to replace instances fails, because {doubt}."),
            )
        });
        let warnings = [on_standby, doubtful, self.spare_servers(name)];
        (warnings
            .into_iter()
            .flatten()
            .chain(self.limit_warnings(name)))
        .collect()
    }

    /// AWS leaves servers that are protected from scale-in, and a roll removes none for a count.
    fn spare_servers(&self, name: &str) -> Option<Diagnostic> {
        let working = self.in_phase(InstancePhase::Working);
        let in_service = working.filter(|one| one.is_in_service());
        let size: usize = in_service.map(|one| one.aws.weight).sum();
        let desired = self.reading.group.desired;
        (self.history.has_servers && size > desired).then(|| {
            Diagnostic::warning(
                format!(
                    "Node group {name} has {size} servers, and its desired capacity is {desired}"
                ),
                "Remove each spare server with `terraform-provider-rke2 remove-node`, which checks \
                 etcd's quorum. The next apply terminates its instance.",
            )
        })
    }

    pub fn due_machines(&self) -> Vec<&Machine> {
        self.due().filter_map(|one| one.machine.as_ref()).collect()
    }
}

/// The pre-flight check of removing these machines of a group.
pub async fn check_group_drains(
    rancher: &Rancher,
    cluster: &Cluster,
    group: &str,
    machines: &[&Machine],
    options: &ApplyOptions,
    diagnostics: &mut Diagnostics,
) -> Result<(), Diagnostic> {
    if !machines.iter().any(|machine| machine.has_joined()) {
        return Ok(());
    }
    diagnostics.extend(rejoin_warning(rancher, cluster, machines).await);
    let mut drain_plan = DrainPlan::of_removal(cluster, machines.iter().copied());
    drain_plan.group = Some(group.into());
    let checked = check_drains(rancher, drain_plan, options, diagnostics).await;
    checked.map_err(|refusal| {
        refusal.advise(format!(
            "These nodes belong to node group {group}, so set these arguments on that \
             rke2_node_group, and not on the cluster. In modules/ec2, set \
             ignored_disruption_budgets or node_replacement.allow_unsafe_changes."
        ))
    })
}
