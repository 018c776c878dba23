//! Destroying a group's resource, which removes its nodes before Terraform ends their instances.

use std::collections::BTreeSet;
use std::time::Duration;

use super::model::{self, Private};
use super::other_groups::{OtherGroups, may_join};
use super::schema::{self, ARN, NAME, TIMEOUTS};
use crate::cluster::apply::Applier;
use crate::cluster::checks::is_protected;
use crate::cluster::plan::ApplyOptions;
use crate::hcl::private::Binding;
use crate::hcl::{OrCannot, Session};
use crate::kube::Error;
use crate::node_group::{
    DestroyPlanner, NodeGroupReader, NodeGroupState, RollContext, RollExecutor, check_group_drains,
    holds_etcd, takes_etcd,
};
use crate::rancher::{Cluster, Machine, Rancher};
use crate::terraform::{Diagnostic, Diagnostics, Result, Value};
use crate::wording::{counted, failure, listed};

/// How long the groups of one run may take to start, and so to show that the cluster is going.
const OTHER_GROUPS_DELAY: Duration = Duration::from_secs(3);

type Ids = BTreeSet<String>;

pub struct Destroy<'a> {
    pub session: &'a Session,
    pub other_groups: &'a OtherGroups,
    /// As they were last applied.
    pub arguments: &'a Value,
    pub private: Private,
    pub successor: Option<&'a Value>,
}

impl Destroy<'_> {
    pub async fn plan(&self, diagnostics: &mut Diagnostics) -> Result {
        let Some(rancher) = &self.session.briefly().ok().filter(|_| self.removes()) else {
            return Ok(());
        };
        let Some(cluster) = &self.cluster(rancher).await? else {
            return Ok(());
        };
        self.other_groups.note_destroy(self.arguments)?;
        let (own, machines) = self.announce(rancher, cluster).await?;
        let ends = self.ends_soon(cluster, &machines).await;
        self.protect_etcd(cluster, &own, &machines)?;
        if ends {
            diagnostics.extend(self.ending_warning(cluster, &machines));
            return Ok(());
        }
        let look = async {
            let (reader, policy) = (self.reader(cluster).await?, schema::policy(self.arguments));
            reader.state(rancher, &policy, &self.private.group).await
        };
        match look.await {
            Ok(state) => {
                self.check_removal(rancher, cluster, &state, diagnostics)
                    .await
            }
            Err(error) => {
                let unseen = failure(format!("count the nodes of group {}", self.name()), &error);
                let outlook = "Destroying the group drains and removes its nodes, and fails if \
                               they cannot be read.";
                diagnostics.push(unseen.into_warning().advise(outlook));
                Ok(())
            }
        }
    }

    pub async fn apply(&self, diagnostics: &mut Diagnostics) -> Result {
        let limit = TIMEOUTS.limit(self.arguments, "delete");
        let applier = &self.session.applier(limit)?;
        let Some(cluster) = &self.cluster(applier).await? else {
            return Ok(());
        };
        let annotation = self.private.annotation(self.arguments);
        if self.removes() {
            let (own, machines) = self.announce(applier, cluster).await?;
            let ends = self.ends_soon(cluster, &machines).await;
            self.protect_etcd(cluster, &own, &machines)?;
            if !ends {
                // The sign can come late, when Terraform has more to do than it has slots.
                tokio::select! {
                    removed = self.remove_nodes(applier, cluster, diagnostics) => {
                        removed.map_err(|error| error.advise(refusal_advice(cluster)))?;
                    }
                    () = self.end(cluster, &machines) => self.protect_etcd(cluster, &own, &machines)?,
                }
            }
            if !self.is_ending(cluster, &machines) {
                let (deferred, reference) = (&self.session.deferred, cluster.reference());
                deferred
                    .resume(applier, &reference, &annotation.key, diagnostics)
                    .await?;
            }
        }
        if annotation.is_on(cluster) {
            let applier = applier.lasting(applier.patience());
            let removed = annotation.remove(&applier, cluster).await;
            diagnostics.extend(removed.err().map(Diagnostic::into_warning));
        }
        Ok(())
    }

    fn name(&self) -> &str {
        self.arguments.get(NAME).text()
    }

    /// Not if the group stays, and only its resource is replaced.
    fn removes(&self) -> bool {
        let keeps_group = |new: &Value| new.get(NAME) == self.arguments.get(NAME);
        let is_wanted = !self.arguments.get("remove_on_destroy").is_false();
        is_wanted && !self.successor.is_some_and(keeps_group)
    }

    /// As is what `create_before_destroy` has left over in a run that was cut short.
    fn is_superseded(&self, cluster: &Cluster) -> bool {
        !self.private.cluster.is_empty()
            && self
                .private
                .annotation(self.arguments)
                .is_superseded(cluster)
    }

    /// `None` if there is nothing to do in it.
    async fn cluster(&self, rancher: &Rancher) -> Result<Option<Cluster>> {
        let cluster = self.private.cluster(rancher, self.arguments).await?;
        Ok(cluster.filter(|cluster| !cluster.is_terminating() && !self.is_superseded(cluster)))
    }

    async fn reader<'a>(&'a self, cluster: &'a Cluster) -> Result<NodeGroupReader<'a>, Error> {
        let arn = self.arguments.get(ARN).text();
        let reader = model::reader(self.session, cluster, self.arguments, arn).await?;
        Ok(NodeGroupReader {
            may_be_gone: true,
            ..reader
        })
    }

    /// Whether a new group of the same cluster may take its place.
    fn is_replaced_within(&self, cluster: &Cluster) -> bool {
        (self.successor).is_some_and(|new| may_join(new, &Binding::to(cluster)))
    }

    /// Tells the other groups which instances go, and gives those and the cluster's machines.
    async fn announce(&self, rancher: &Rancher, cluster: &Cluster) -> Result<(Ids, Vec<Machine>)> {
        let mut own = Ids::new();
        if !self.is_replaced_within(cluster) {
            let history = &self.private.group;
            own.extend(history.instances.keys().cloned());
            self.other_groups.note_leaving(&own);
            // State lacks those that came after the last refresh, or after AWS last answered.
            if history.has_servers || self.private.cluster.is_empty() {
                let look = async {
                    let reader = self.reader(cluster).await?;
                    reader.aws.group(rancher).await
                };
                let instances = look.await.map(|group| group.instances).unwrap_or_default();
                own.extend(instances.into_iter().map(|one| one.id));
                self.other_groups.note_leaving(&own);
            }
        }
        let machines = rancher.machines(cluster).await;
        let action = format!("list the machines of cluster {}", cluster.reference());
        Ok((own, machines.or_cannot(action)?.all))
    }

    /// A rename looks like the end of the cluster, whose own protection is checked only later.
    fn protect_etcd(&self, cluster: &Cluster, own: &Ids, machines: &[Machine]) -> Result {
        let (name, cluster) = (self.name(), cluster.reference());
        let is_guarded = holds_etcd(machines, own) && is_protected(&cluster, self.arguments);
        if !is_guarded || !takes_etcd(machines, &self.other_groups.leaving(), true) {
            return Ok(());
        }
        let summary = format!("Node group {name} is protected from deletion");
        let detail = format!(
            "Destroying it takes the last etcd members of cluster {cluster}, whose data is lost \
             when their instances are terminated. If the resource was only renamed, add moved \
             blocks for it and its autoscaling group. To destroy the cluster, first apply \
             deletion_protection = false on this group, or run with RKE2_ALLOW_DESTROY={cluster}."
        );
        Err(Diagnostic::error(summary, detail))
    }

    /// Whether the whole cluster is going. A drain would then have nowhere to move pods to.
    fn is_ending(&self, cluster: &Cluster, machines: &[Machine]) -> bool {
        let is_doomed = !is_protected(&cluster.reference(), &Value::Null);
        let stays =
            self.is_replaced_within(cluster) || self.other_groups.adds_to(&Binding::to(cluster));
        // A dead member that stays may come back, so the cluster does not end without it.
        is_doomed || (!stays && takes_etcd(machines, &self.other_groups.leaving(), true))
    }

    async fn end(&self, cluster: &Cluster, machines: &[Machine]) {
        let is_ending = || self.is_ending(cluster, machines);
        self.other_groups.until(is_ending).await;
    }

    async fn ends_soon(&self, cluster: &Cluster, machines: &[Machine]) -> bool {
        (tokio::time::timeout(OTHER_GROUPS_DELAY, self.end(cluster, machines)).await).is_ok()
    }

    fn ending_warning(&self, cluster: &Cluster, machines: &[Machine]) -> Option<Diagnostic> {
        let is_own = |one: &&Machine| {
            (one.instance_id()).is_some_and(|id| self.private.group.instances.contains_key(id))
        };
        let own = machines.iter().filter(is_own).count();
        let (name, nodes) = (self.name(), counted(own, "node"));
        let summary = format!("Node group {name}: this leaves {nodes} undrained");
        let detail = format!(
            "Cluster {} is treated as being destroyed, since this run destroys the groups of all \
             its etcd members or RKE2_ALLOW_DESTROY names it. Its data is lost when the etcd \
             instances are terminated.",
            cluster.reference()
        );
        (own > 0).then(|| Diagnostic::warning(summary, detail))
    }

    fn destroy_planner(&self, cluster: &Cluster, state: &NodeGroupState) -> DestroyPlanner {
        let expects_nodes = self.other_groups.adds_to(&Binding::to(cluster));
        DestroyPlanner::new(state, self.other_groups.leaving(), expects_nodes)
    }

    async fn check_removal(
        &self,
        rancher: &Rancher,
        cluster: &Cluster,
        state: &NodeGroupState,
        diagnostics: &mut Diagnostics,
    ) -> Result {
        let (name, own) = (self.name(), state.machines());
        if own.is_empty() {
            return Ok(());
        }
        let instances = state.history.instances.keys().cloned().collect();
        if self.successor.is_some() && takes_etcd(&state.reading.machines, &instances, false) {
            return Err(Diagnostic::error(
                format!(
                    "Node group {name} has every etcd member of cluster {}",
                    cluster.reference()
                ),
                "This plan replaces its autoscaling group, which would destroy the cluster's data. \
                 If the autoscaling group is tainted, run `terraform untaint`, and plan without \
                 -replace. To move the servers, add a second group in one apply, and remove this \
                 one in the next. To replace the whole cluster, name it in RKE2_ALLOW_DESTROY.",
            ));
        }
        let options = ApplyOptions::of(self.arguments);
        let checked = check_group_drains(rancher, cluster, name, &own, &options, diagnostics);
        checked
            .await
            .map_err(|refusal| refusal.advise(refusal_advice(cluster)))?;

        let restarts = state.history.has_servers.then_some(
            "A snapshot is taken before servers are removed, and every node that joined through \
             one restarts."
                .into(),
        );
        let what = format!(
            "{} and any node that joins meanwhile are removed one at a time. Their instances are \
             left running.",
            listed(own.iter().map(|one| one.host_name()))
        );
        let sentences = [what]
            .into_iter()
            .chain(restarts)
            .chain(self.private.group.pause.announcement());
        let nodes = counted(own.len(), "node");
        diagnostics.push(Diagnostic::warning(
            format!("Node group {name}: this drains and removes {nodes}"),
            Vec::from_iter(sentences).join(" "),
        ));
        // Only a warning: the same apply may bring the nodes that make it safe.
        if let Some(shortfall) = self.destroy_planner(cluster, state).shortfall(state) {
            let summary = format!("Destroying node group {name} would currently be refused");
            let warning = Diagnostic::warning(summary, format!("Without it, {shortfall}."));
            diagnostics.push(warning.advise(refusal_advice(cluster)));
        }
        Ok(())
    }

    async fn remove_nodes(
        &self,
        applier: &Applier,
        cluster: &Cluster,
        diagnostics: &mut Diagnostics,
    ) -> Result {
        let reader = self.reader(cluster).await;
        let reader = reader.or_cannot(format!("read node group {}", self.name()))?;
        let history = &self.private.group;
        let context = RollContext {
            applier,
            reader: &reader,
            policy: &schema::policy(self.arguments),
            options: &ApplyOptions::of(self.arguments),
            pause: history.pause,
        };
        let mut roll = RollExecutor::new(context, history.clone());
        let planner = |first: &NodeGroupState| Ok(self.destroy_planner(cluster, first));
        roll.run(planner, diagnostics).await
    }
}

fn refusal_advice(cluster: &Cluster) -> String {
    format!(
        "A destroy uses the arguments that were last applied. To leave the nodes as they are, \
         apply remove_on_destroy = false first. To destroy the whole cluster, run with \
         RKE2_ALLOW_DESTROY={}.",
        cluster.reference()
    )
}
