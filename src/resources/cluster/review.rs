//! Holding a planned change against the live cluster: refusing it, or saying what it does to nodes.

use super::census::Census;
use super::edit::{Edit, Transition};
use super::impact::Server;
use super::release_check::check_settings;
use super::{Known, guards, impact, triggers};
use crate::common::{Impact, Session, failure, listed};
use crate::kube::{Deadline, Error};
use crate::operations::{self, Allowances, Checked, Operation, Request, restore};
use crate::rancher::{Cluster, Machine, Rancher, ServerVersion};
use crate::spec;
use crate::terraform::{Diagnostic, Diagnostics, Value};

pub struct Review<'a> {
    pub session: &'a Session,
    pub prior: &'a Known,
    pub config: &'a Value,
    pub planned: &'a Value,
    pub edit: &'a Edit<'a>,
}

impl Review<'_> {
    /// Sends no request for a change that reaches no node.
    pub async fn run(
        &self,
        requests: &[Request],
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        let shown = &self.edit.shown;
        guards::check_immutable(shown)?;
        let what = format!("Cluster {}", self.prior.reference());
        if requests.is_empty() && impact::effects(shown).is_empty() {
            diagnostics.extend(self.unknown_warning(&what));
            return Ok(());
        }
        let (live, filter) = tokio::join!(
            self.look(),
            check_settings(self.session, shown, &what, diagnostics)
        );
        let version = version_for(self.session, shown).await.flatten();
        let server = Server { filter, version };
        let (rancher, deadline, cluster, census) = match live {
            Ok(live) => live,
            Err(unreachable) => {
                let summary = format!("{what}: the plan could not be checked against Rancher");
                let warning = Diagnostic::warning(summary, unreachable.detail);
                diagnostics.push(
                    warning.advise("The apply checks it before writing, and may refuse it then."),
                );
                diagnostics.extend(impact::cautions(shown, &what, true));
                diagnostics.extend(self.announce(&what, shown, None, &server, Vec::new()));
                return Ok(());
            }
        };

        let mut announcements = Vec::new();
        let mut after_operations = cluster.0.clone();
        for request in requests
            .iter()
            .filter(|request| !triggers::block(self.planned, request.operation).has_unknown())
        {
            let checked = self
                .check_request(rancher, &cluster, request, &deadline, diagnostics)
                .await?;
            after_operations = checked
                .rewrite
                .map_or(after_operations, |rewrite| rewrite.applied_to(&cluster));
            announcements.push((request.operation.impact(), checked.announcement));
        }
        let change = self.edit.on(&after_operations);
        // A rollback looks like a downgrade until its block is known. The apply checks it then.
        let restore = triggers::block(self.planned, Operation::Restore);
        let mode = restore.get("restore_rke_config");
        if !(restore.has_unknown() && (mode.is_unknown() || restore::rewrites_spec(mode.text()))) {
            guards::check(&change, &self.edit.diffed(), &census, self.allowed())?;
        }

        if self.snapshots_first(&change, requests) && census.may_have_machines() {
            announcements.push((Impact::Reconfigure, "takes a snapshot first".into()));
        }
        let machines = census
            .machines
            .as_ref()
            .ok()
            .map(|machines| machines.iter().collect::<Vec<_>>());
        let announcement =
            self.announce(&what, &change, machines.as_deref(), &server, announcements);
        diagnostics.extend(announcement.map(|warning| match &census.machines {
            Ok(_) => warning,
            Err(reason) => warning.advise(format!(
                "The machines could not be counted, or checked for health: {reason}."
            )),
        }));
        diagnostics.extend(impact::cautions(&change, &what, census.may_have_machines()));
        diagnostics.extend(
            stall_warning(&what, &census)
                .filter(|_| change.changes("/spec") || !requests.is_empty()),
        );
        Ok(())
    }

    pub fn allowed(&self) -> &Value {
        self.planned.get("allow_unsafe_changes")
    }

    /// Whether `snapshot_before_upgrade` calls for a snapshot that no block already takes.
    pub fn snapshots_first(&self, change: &Transition, requests: &[Request]) -> bool {
        self.planned.get("snapshot_before_upgrade").as_bool() == Some(true)
            && change.changes("/spec/kubernetesVersion")
            && requests
                .iter()
                .all(|request| request.operation != Operation::Snapshot)
    }

    /// The checks of one operation. The apply repeats them just before it makes the request.
    pub async fn check_request(
        &self,
        rancher: &Rancher,
        cluster: &Cluster,
        request: &Request,
        deadline: &Deadline,
        diagnostics: &mut Diagnostics,
    ) -> Result<Checked, Diagnostic> {
        // Rotations come after the other changes, and a restore before them.
        let version = match request.operation {
            Operation::RotateCertificates | Operation::RotateKeys => {
                self.planned.get("kubernetes_version").text()
            }
            Operation::Snapshot | Operation::Restore => cluster.kubernetes_version(),
        };
        let allowances = Allowances(self.allowed());
        let at_block = |error: Diagnostic| error.at(triggers::path(request.operation));
        let checked = operations::check(
            rancher,
            (cluster, version),
            request,
            allowances,
            deadline,
            diagnostics,
        )
        .await
        .map_err(at_block)?;
        if let Some(rewrite) = checked
            .rewrite
            .as_ref()
            .filter(|_| !self.config.has_unknown())
        {
            self.require_match(rewrite, cluster).map_err(at_block)?;
        }
        Ok(checked)
    }

    async fn look(&self) -> Result<(&Rancher, Deadline, Cluster, Census), Diagnostic> {
        let (rancher, deadline) = self.session.briefly()?;
        let reference = self.prior.reference();
        let unreadable = |error: Error| failure(format!("read cluster {reference}"), &error);
        let cluster = Cluster(
            rancher
                .client
                .get(&reference, &deadline)
                .await
                .map_err(unreadable)?,
        );
        let census = Census::take(rancher, &cluster, &deadline)
            .await
            .map_err(unreadable)?;
        Ok((rancher, deadline, cluster, census))
    }

    /// Silence would read as "no node is touched". An unknown operation has a warning of its own.
    fn unknown_warning(&self, what: &str) -> Option<Diagnostic> {
        let mut arguments = self.planned.clone();
        for operation in Operation::ALL {
            triggers::set_block(&mut arguments, operation, Value::Null);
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
            .advise("The apply checks it before writing, and may refuse it then.")
        })
    }

    /// The one warning that says what happens to which nodes.
    fn announce(
        &self,
        what: &str,
        change: &Transition,
        machines: Option<&[&Machine]>,
        server: &Server,
        operations: Vec<(Impact, String)>,
    ) -> Option<Diagnostic> {
        let effects = impact::effects_on(change, server);
        let (impacts, mut clauses): (Vec<_>, Vec<_>) = operations.into_iter().unzip();
        let description = impact::describe(&effects, change, machines, server);
        clauses.extend(description.clauses);
        let headline = match impacts.into_iter().fold(description.impact, Impact::max) {
            Impact::None | Impact::Reconfigure => "this change reaches its nodes",
            Impact::Restart => "nodes will restart",
            Impact::Replace => "machines will be deleted",
            Impact::Restore => "the whole cluster will go down",
        };
        let pending = if self.planned.has_unknown() {
            " Some arguments are unknown until apply, so it may do more."
        } else {
            ""
        };
        let named = match description.only.as_slice() {
            [] => String::new(),
            nodes => format!(" The restart is limited to {}.", listed(nodes)),
        };
        (!clauses.is_empty()).then(|| {
            Diagnostic::warning(
                format!("{what}: {headline}"),
                format!("This change {}.{named}{pending}", clauses.join("; ")),
            )
        })
    }
}

/// The change's part of `change_impact`, or `None` if that needs a version that cannot be read.
/// Guessing instead would give another answer when Terraform plans again.
pub async fn planned_impact(session: &Session, change: &Transition) -> Option<Impact> {
    let server = Server {
        version: version_for(session, change).await?,
        ..Server::default()
    };
    Some(impact::impact(&impact::effects_on(change, &server)))
}

/// Rancher's version if it matters to the change; `None` if it does, and cannot be read.
async fn version_for<'a>(
    session: &'a Session,
    change: &Transition,
) -> Option<Option<&'a ServerVersion>> {
    if !impact::depends_on_version(change) {
        return Some(None);
    }
    let (rancher, deadline) = session.briefly().ok()?;
    rancher.version(&deadline).await.ok().map(Some)
}

fn stall_warning(what: &str, census: &Census) -> Option<Diagnostic> {
    let unhealthy: Vec<_> = census
        .listed()
        .iter()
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
