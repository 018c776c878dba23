//! Running the checks on each cluster that uses an object which gets new content.

use futures_util::future::try_join_all;

use super::preflight::Preflight;
use super::{Input, Phase, Reads, Subject, list};
use crate::cluster::plan::effects::{self, Effect, PoolChange, effects_of};
use crate::cluster::plan::{ApplyOptions, DrainPlan};
use crate::cluster::spec::{Change, Impact, ReferencedObject, Use};
use crate::cluster::state::{ClusterState, ReferencingCluster, referencing};
use crate::rancher::Rancher;
use crate::terraform::{Diagnostic, Diagnostics, Path};

pub async fn check_new_content(
    rancher: &Rancher,
    object: &ReferencedObject,
    users: &[&ClusterState],
    options: &ApplyOptions,
    phase: Phase,
) -> Result<Diagnostics, Diagnostic> {
    let checks = Vec::from_iter(
        users
            .iter()
            .map(|state| check(rancher, object, state, options, phase)),
    );
    let warnings = try_join_all(checks).await.map_err(without_path)?;
    Ok(warnings.into_iter().flatten().map(without_path).collect())
}

/// For the plan. A user that cannot be read has had a warning already.
pub async fn plan_new_content(
    rancher: &Rancher,
    object: &ReferencedObject,
    options: &ApplyOptions,
) -> Result<Diagnostics, Diagnostic> {
    let users = referencing::reached(rancher, object).await;
    let read = |user: ReferencingCluster| ClusterState::read(rancher, user.cluster);
    let reads = Vec::from_iter(users.into_iter().flatten().map(read));
    let states = try_join_all(reads).await.unwrap_or_default();
    let states = Vec::from_iter(&states);
    check_new_content(rancher, object, &states, options, Phase::Plan).await
}

async fn check(
    rancher: &Rancher,
    object: &ReferencedObject,
    state: &ClusterState,
    options: &ApplyOptions,
    phase: Phase,
) -> Result<Diagnostics, Diagnostic> {
    let cluster = &state.cluster;
    let unchanged = Change::none(cluster);
    let uses = object.uses_in(cluster).into_iter();
    let rebuilt = uses.filter_map(|how| match how {
        Use::Template(pool) => Some(Effect::Pool(pool, PoolChange::Rebuilt)),
        _ => None,
    });
    let equivalent = object.as_change_to(cluster);
    let (equivalent, effects) = match object.is_machine_config() {
        true => (&unchanged, rebuilt.collect()),
        false => (&equivalent, effects_of(&equivalent)),
    };
    let mut reads = Reads::default();
    if state.may_have_machines() && effects::worst(&effects) >= Impact::Restart {
        let drain_plan = DrainPlan::of_edit(equivalent, &effects, state, &reads.rancher_info);
        reads.preflight = Some(Preflight::read(rancher, drain_plan, options, phase).await);
    }
    let input = Input {
        phase,
        what: &format!("Cluster {}", cluster.reference()),
        change: &unchanged,
        effects: &effects,
        options,
        subject: Subject::NewContent,
        state: Some(state),
        reads: &reads,
    };
    let mut warnings = Vec::new();
    list::run(&input, &mut warnings).map(|_| warnings)
}

/// The checks point at a cluster's arguments, which this resource does not have.
fn without_path(diagnostic: Diagnostic) -> Diagnostic {
    diagnostic.at(Path::default())
}
