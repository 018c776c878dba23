//! The plan's checks of the live group, which only warn or refuse.

use super::model;
use super::plan::Update;
use super::schema::{self, ACCOUNT, NAME, PROTECTION, VERSION};
use crate::aws::Group;
use crate::cluster::checks::is_protected;
use crate::cluster::plan::ApplyOptions;
use crate::cluster::state::ClusterState;
use crate::hcl::Session;
use crate::hcl::cluster_id::cluster_of;
use crate::kube::{Error, Lookup};
use crate::node_group::{InstanceHistory, NodeGroupState, check_group_drains};
use crate::rancher::{Cluster, ClusterId, Rancher, Role};
use crate::terraform::{Diagnostic, Diagnostics, Result, Value};
use crate::wording::{counted, failure};

pub async fn create(session: &Session, config: &Value) -> Diagnostics {
    let live = preview(session, config, "", |_| InstanceHistory::default()).await;
    let warnings = live.map(|(.., state)| state.warnings(config.get(NAME).text()));
    warnings.unwrap_or_default()
}

pub async fn update(
    session: &Session,
    update: &Update<'_>,
    diagnostics: &mut Diagnostics,
) -> Result {
    let is_unseen = schema::counts(update.before).is_none();
    if is_unseen || update.before.get(ACCOUNT) != update.after.get(ACCOUNT) {
        account(session, update.after, update.arn(), diagnostics).await?;
    }
    let group_plan = update.group_plan();
    diagnostics.extend(group_plan.warnings());
    if !group_plan.has_work() && !update.has_other_cluster() {
        return Ok(());
    }
    let history = |cluster: &Cluster| update.private.history_for(cluster, update.before);
    let Some((rancher, cluster, state)) =
        preview(session, update.after, update.arn(), history).await
    else {
        return Ok(());
    };
    if !update.private.is_bound_to(&cluster) {
        diagnostics.extend(state.warnings(group_plan.name));
        return Ok(());
    }
    let (name, shown) = (group_plan.name, group_plan.limit().shown);
    // While the version is unknown every instance looks outdated, also where the hash tells better.
    if shown.outdated == 0 && update.after.get(VERSION).is_unknown() {
        return Ok(());
    }
    diagnostics.extend(state.obstacle_warnings(name));
    let (options, machines) = (ApplyOptions::of(update.after), state.due_machines());
    check_group_drains(&rancher, &cluster, name, &machines, &options, diagnostics).await
}

/// Fails if the credentials are not for `account_id`, or else for the account of `arn`. Otherwise a
/// first apply would fail only once all else is created.
pub async fn account(
    session: &Session,
    arguments: &Value,
    arn: &str,
    diagnostics: &mut Diagnostics,
) -> Result {
    let given = arguments.get(ACCOUNT).non_empty();
    let expected = given.or_else(|| Group::place(arn).get(4).copied());
    let (Some(expected), Ok(rancher)) = (expected, session.briefly()) else {
        return Ok(());
    };
    let found = async {
        let connection = session.aws.to(schema::region(arguments)).await?;
        connection.account(&rancher).await.map(str::to_owned)
    };
    let unknown = |error| failure("find out the AWS account of the node groups", &error);
    match found.await {
        Ok(found) if found != expected => Err(Diagnostic::error(
            "The rke2 provider is in the wrong AWS account",
            format!(
                "Its credentials are for account {found}, and this node group is in {expected}. It \
                 does not read the aws provider's block, so give its own block aws the same \
                 profile or assume_role. If the group has really moved, take this resource out of \
                 state with `terraform state rm`, which removes no node."
            ),
        )),
        // A refresh has told of any failure, and a region that is unknown may be the cause.
        Err(_) if given.is_none() || arguments.get("region").is_unknown() => Ok(()),
        Err(error @ Error::Misconfigured(_)) => Err(unknown(error).at(ACCOUNT)),
        found => {
            diagnostics.extend(found.err().map(|error| unknown(error).into_warning()));
            Ok(())
        }
    }
}

/// The group may not exist yet, and a refresh has told of any outage.
async fn preview(
    session: &Session,
    arguments: &Value,
    arn: &str,
    history: impl Fn(&Cluster) -> InstanceHistory,
) -> Option<(Rancher, Cluster, NodeGroupState)> {
    let is_known = |name| !arguments.get(name).is_unknown();
    let rancher = (session.briefly().ok())
        .filter(|_| ["cluster_id", NAME, "region"].into_iter().all(is_known))?;
    let cluster = cluster_of(&rancher, arguments).await.ok()?;
    let reader = model::reader(session, &cluster, arguments, arn)
        .await
        .ok()?;
    let (policy, history) = (schema::policy(arguments), history(&cluster));
    let state = reader.state(&rancher, &policy, &history).await.ok()?;
    Some((rancher, cluster, state))
}

pub const DESTROYS: &str = "This plan destroys the servers' rke2_node_group. Terraform also does so \
                        before it destroys their autoscaling group, or anything that the \
                        autoscaling group depends on. Check any -target, and add a moved block if \
                        the resource was only renamed.";
pub const CREATES_ANEW: &str = "This plan gives the servers a new autoscaling group, which may \
                            replace the existing one. If the autoscaling group is tainted, as \
                            after a failed or interrupted apply, keep it with `terraform untaint` \
                            and its address. If you are adding a second group of servers, leave \
                            its deletion_protection unset until it has been created. Otherwise \
                            plan without the -replace or the change that causes the replacement.";

/// `deletion_protection = true`, for the group that holds a cluster's etcd.
///
/// The autoscaling group is another provider's, and takes its instances' disks along. So this goes
/// by what its loss does to this resource, and needs nothing from AWS.
pub async fn protection(session: &Session, arguments: &Value, cause: &str) -> Result {
    let id = ClusterId::parse(arguments.get("cluster_id").text());
    let Some(id) = id.filter(|_| arguments.get(PROTECTION).is_true()) else {
        return Ok(());
    };
    let rancher = &session.briefly()?;
    let refusal = |cluster: &dyn std::fmt::Display, members: String| {
        Diagnostic::error(
            format!("The servers' group of cluster {cluster} is protected from deletion"),
            format!("{members}, and etcd's data is lost when their instances are terminated."),
        )
        .advise(cause)
    };
    let uncounted = |reason: String| format!("Its etcd members could not be counted ({reason})");
    let cluster_state = match rancher.find_cluster(&id).await {
        Ok(Lookup::Gone | Lookup::Unseen(Error::NotFound(_))) => return Ok(()),
        Ok(Lookup::Present(cluster)) => ClusterState::read(rancher, cluster).await,
        Ok(Lookup::Unseen(error)) | Err(error) => Err(error),
    };
    let cluster_state =
        cluster_state.map_err(|error| refusal(&id, uncounted(error.to_string())))?;
    let cluster = cluster_state.cluster.reference();
    if cluster_state.cluster.is_terminating() || !is_protected(&cluster, arguments) {
        return Ok(());
    }
    // A member that has stopped reporting counts, since a stopped instance still has its disk.
    let count = cluster_state.counted().map(|machines| {
        let members = machines.iter().filter(|one| one.roles().has(Role::Etcd));
        members.count()
    });
    let members = match count {
        Ok(0) => return Ok(()),
        Ok(count) => format!("The cluster has {}", counted(count, "etcd member")),
        Err(reason) => uncounted(reason),
    };
    Err(refusal(&cluster, members).advise(format!(
        "To do it on purpose, set deletion_protection = false and apply that first. If you cannot \
         apply that change, run with RKE2_ALLOW_DESTROY={cluster}."
    )))
}
