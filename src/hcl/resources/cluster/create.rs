//! Creating a cluster. From the moment that it exists, every way out returns its state.

use async_trait::async_trait;

use super::model::{self, ClusterModel};
use super::outputs::stores_token;
use crate::cluster::apply::{CreateCluster, StateRecorder};
use crate::cluster::plan::ApplyOptions;
use crate::cluster::spec;
use crate::cluster::spec::operations::blocks;
use crate::hcl::cluster_view::{self, TOKEN};
use crate::hcl::name_conflict::{Name, check_the_plan};
use crate::hcl::timeouts::TIMEOUTS;
use crate::hcl::{OrCannot, Session, kube_config, token_outputs};
use crate::kube::{CreateId, Error, Object, ObjectRef, Written};
use crate::rancher::{Cluster, Rancher};
use crate::terraform::{Approved, Diagnostic, Diagnostics, Outcome, Result, State, Value};

const UNTAINT: &str = "The cluster exists and is in state, marked as tainted, so the next apply \
                       would replace it. To keep the cluster, run `terraform untaint` with this \
                       resource's address.";

pub async fn create(session: &Session, change: &Approved, outcome: &mut Outcome) -> Result {
    let planned = &change.planned;
    let applier = session.applier(TIMEOUTS.limit(planned, "create"))?;
    let reference = &model::reference(planned);

    let mut cluster = spec::encode(planned);
    spec::injected::put_pod_security_file_last(&mut cluster);
    cluster.set(&["apiVersion"], Some(reference.kind.api_version().into()));
    cluster.set(&["kind"], Some(reference.kind.name.into()));
    blocks::initial_record(planned).write_to(&mut cluster);

    let mut model = ClusterModel::new(planned.clone());
    model.value.set("id", reference.to_string());
    model.set_awaiting(false);
    let tracking = &mut model.private.tracking;
    tracking.take_ownership(spec::FIELDS, &Value::Null, change);
    let mut creation = Creation {
        model,
        created: None,
        outcome,
    };
    let write = CreateCluster {
        reference,
        cluster: &cluster,
    };
    let applied = applier
        .apply(write, &ApplyOptions::of(planned), &mut creation)
        .await;
    applied.map_err(|failed| match creation.created {
        Some(_) => failed.error.advise(UNTAINT),
        None => failed.error,
    })
}

struct Creation<'a> {
    model: ClusterModel,
    created: Option<Cluster>,
    outcome: &'a mut Outcome,
}

impl Creation<'_> {
    fn save(&mut self) {
        self.outcome.state = Some(self.model.state());
    }

    /// Gives the management id, which the outputs hang off.
    async fn read_outputs(
        &mut self,
        rancher: &Rancher,
        created: &Cluster,
    ) -> Result<String, Error> {
        let cluster = rancher.with_management_id(created).await?;
        let ClusterModel { value, private } = &mut self.model;
        cluster_view::set_ids(value, &cluster);
        private.operations.refresh(rancher, &cluster).await?;
        self.save();

        let id = cluster_view::default_token_id(cluster.management_id());
        let what = format!("the registration token of {}", cluster.reference());
        let token = rancher
            .until(&what, || rancher.check_registration_token(&id))
            .await?;
        let stored = stores_token(&self.model.value).then(|| token_outputs::outputs(&token));
        self.model.value.set(TOKEN, Value::list(stored));
        self.save();
        Ok(cluster.management_id().to_owned())
    }
}

#[async_trait]
impl StateRecorder for Creation<'_> {
    fn diagnostics(&mut self) -> &mut Diagnostics {
        &mut self.outcome.diagnostics
    }

    fn unconfirmed(&mut self, marker: CreateId) {
        self.model.private.tracking.unconfirmed = Some(marker);
        self.save();
    }

    fn stored(&mut self, written: &Written) {
        self.model.private.tracking.remember(&written.stored);
        self.created = Some(Cluster(written.stored.clone()));
        self.save();
    }

    async fn settle(&mut self, rancher: &Rancher) -> Result {
        let created = self.created.clone().unwrap_or_default();
        let reference = created.reference();
        let id = self.read_outputs(rancher, &created).await;
        let id = id.or_cannot(format!("get the registration token of cluster {reference}"))?;
        let (state, diagnostics) = (&mut self.model.value, &mut self.outcome.diagnostics);
        let planned = state.clone();
        kube_config::settle(rancher, &id, state, &planned, diagnostics).await;
        self.save();
        Ok(())
    }

    fn rolling_out(&mut self, is_under_way: bool) {
        self.model.set_awaiting(is_under_way);
        self.save();
    }
}

pub async fn check_name(
    session: &Session,
    planned: &Value,
    replaced: &[State],
    diagnostics: &mut Diagnostics,
) -> Result {
    let is_replaced = |reference: &ObjectRef| {
        (replaced.iter()).any(|old| model::reference(&old.value) == *reference)
    };
    let (name, namespace) = (planned.get("name"), planned.get("fleet_namespace"));
    if !name.is_unknown() && !namespace.is_unknown() {
        let reference = model::reference(planned);
        if is_replaced(&reference) {
            return Ok(());
        }

        let wanted = named(&reference);
        return (wanted.require_free(session, Object::is_terminating, diagnostics)).await;
    }

    let Ok(rancher) = session.briefly() else {
        return Ok(());
    };
    let clusters = rancher.clusters(namespace.as_str()).await;
    let mut clusters = clusters.or_cannot("list the clusters")?;
    clusters.retain(|one| !one.is_terminating() && !is_replaced(&one.reference()));
    if let Some(found) = clusters.iter().find(|one| one.name() == name.text()) {
        return Err(named(&found.reference()).refusal().advise(
            "fleet_namespace is not known until apply, so it may be the existing cluster's \
             namespace. If it is a different one, first apply the resource that it comes from, \
             with -target.",
        ));
    }
    // One that this provider created needs no move, and its destroy is refused while it has machines.
    let is_anothers = (clusters.iter())
        .any(|one| one.is_provisioned_by_rancher() && CreateId::text_on(one).is_none());
    if name.is_unknown() && is_anothers {
        let warning = Diagnostic::warning(
            "Cannot tell whether the new cluster exists",
            "Its name is not known until apply.",
        );
        diagnostics.push(warning.advise(check_the_plan("cluster")).at("name"));
    }
    Ok(())
}

fn named(reference: &ObjectRef) -> Name<'_> {
    Name {
        noun: "cluster",
        upstream: "rancher2_cluster_v2",
        reference,
        import_id: reference.to_string(),
    }
}
