//! One look at a group and its cluster.

use futures_util::future::BoxFuture;
use jiff::Timestamp;

use crate::aws::{Autoscaling, Group, History};
use crate::cluster::commit::RETIRING;
use crate::cluster::operations;
use crate::kube::{Error, Lookup};
use crate::rancher::{Cluster, Health, Machine, Node, Rancher, Survey};

#[derive(Clone, Debug, Default)]
pub struct Sighting {
    pub group: Group,
    pub history: History,
    /// All of the cluster's, whoever launched them.
    pub machines: Vec<Machine>,
    pub nodes: Vec<Node>,
    pub is_reachable: bool,
    /// A snapshot, restore or rotation that is running, in words.
    pub operation: Option<String>,
    pub now: Timestamp,
}

/// A group and the cluster that it is bound to.
pub struct Watch<'a> {
    pub aws: Autoscaling,
    pub cluster: &'a Cluster,
    /// The group's ARN in state, or nothing.
    pub arn: &'a str,
}

impl Watch<'_> {
    pub fn look<'a>(&'a self, rancher: &'a Rancher) -> BoxFuture<'a, Result<Sighting, Error>> {
        Box::pin(async move {
            // Before the machines, so that an instance which joins in between has its machine.
            let (now, group) = (Timestamp::now(), self.group(rancher).await?);
            let cluster = rancher.reread(self.cluster).await?;
            let (survey, nodes, control_plane) = tokio::try_join!(
                rancher.survey(&cluster),
                rancher.nodes(cluster.management_id()),
                rancher.control_plane(&cluster)
            )?;
            if survey.machines.are_hidden() && cluster.has_been_ready() {
                return Err(Error::Forbidden("it sees none of the machines".into()));
            }
            let is_reachable = survey.is_reachable;
            let machines = with_fresh_marks(rancher, &group, survey).await?;
            let in_doubt = in_doubt(&group, &machines);
            let operation = match control_plane {
                Lookup::Present(plane) => operations::running(&cluster, &plane),
                Lookup::Gone => None,
                Lookup::Unseen(error) => return Err(error),
            };
            Ok(Sighting {
                history: self.aws.history(&in_doubt, &rancher.deadline).await?,
                is_reachable,
                group,
                machines,
                nodes,
                operation,
                now,
            })
        })
    }

    async fn group(&self, rancher: &Rancher) -> Result<Group, Error> {
        let group = self.aws.group(&rancher.deadline).await?;
        if self.arn.is_empty() || Group::place(&group.arn) == Group::place(self.arn) {
            return Ok(group);
        }
        Err(Error::Misconfigured(format!(
            "AWS answered with a group of that name in another account or region: {}, where state \
             has {}. Check the credentials and the region. If the group has really moved, apply \
             with -replace for this resource, which removes no node",
            group.arn, self.arn
        )))
    }
}

/// A standard user's list can be minutes old. Without the mark that a killed apply has left, an
/// instance on standby would be taken for somebody else's.
async fn with_fresh_marks(
    rancher: &Rancher,
    group: &Group,
    mut survey: Survey,
) -> Result<Vec<Machine>, Error> {
    let mut machines = std::mem::take(&mut survey.machines.all);
    let may_lack_mark = |machine: &&mut Machine| {
        let mut set_aside = group.instances.iter().filter(|one| one.is_set_aside());
        survey.machines.may_be_incomplete
            && machine.annotation(RETIRING).is_empty()
            && set_aside.any(|one| machine.instance_id() == Some(&one.id))
    };
    for machine in Vec::from_iter(machines.iter_mut().filter(may_lack_mark)) {
        if let Lookup::Present(fresh) = survey.reread(rancher, machine).await? {
            *machine = fresh;
        }
    }
    Ok(machines)
}

/// The instances whose past matters: those without a node, and those that may have left one behind.
fn in_doubt<'a>(group: &'a Group, machines: &'a [Machine]) -> Vec<&'a str> {
    let has_joined = |id: &&str| {
        let mut its = machines.iter().filter(|one| one.instance_id() == Some(id));
        its.any(|machine| machine.health() != Health::NotJoined)
    };
    let listed = Vec::from_iter(group.instances.iter().map(|one| one.id.as_str()));
    let unwell = machines.iter().filter(|one| one.health() != Health::Up);
    let absent = unwell
        .filter_map(Machine::instance_id)
        .filter(|id| !listed.contains(id));
    let unjoined = listed.iter().copied().filter(|id| !has_joined(id));
    unjoined.chain(absent).collect()
}
