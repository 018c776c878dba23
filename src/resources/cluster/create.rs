//! Creating a cluster. From the moment that it exists, every way out returns its state.

use super::schema::TIMEOUTS;
use super::{Known, Private, outputs, reference, triggers, waiting};
use crate::common::{Session, Tracking, create_object, failure, kube_config, registration_token};
use crate::fields::Owned;
use crate::kube::{Deadline, Error, Object, until};
use crate::rancher::{Cluster, Rancher};
use crate::terraform::{Change, Diagnostic, Outcome, Value};
use crate::{rollout, spec};

const UNTAINT: &str = "The cluster exists and is in state, marked as tainted, so the next apply \
    would replace it. To keep it, run `terraform untaint` with this resource's address.";

pub async fn create(
    session: &Session,
    change: &Change,
    outcome: &mut Outcome,
) -> Result<(), Diagnostic> {
    let (rancher, deadline) = session.within(TIMEOUTS.limit(&change.planned, "create"))?;
    let reference = reference(&change.planned);

    let mut object = spec::encode(&change.planned);
    object.set(&["apiVersion"], Some(reference.kind.api_version().into()));
    object.set(&["kind"], Some(reference.kind.name.into()));
    triggers::initial_record(&change.planned).write_to(&mut object);

    let mut known = Known {
        value: change.planned.clone(),
        private: Private::default(),
    };
    known.value.set("id", reference.to_string());
    let save = |tracking| {
        known.private.tracking = Tracking {
            owned: Some(Owned::by(spec::FIELDS, &change.config)),
            ..tracking
        };
        outcome.state = Some(known.state());
    };
    let written = create_object(
        rancher,
        &reference,
        object.0,
        ("cluster", &reference.to_string()),
        &deadline,
        save,
    )
    .await?;

    let finished = async {
        written
            .verify()
            .map_err(|error| failure(format!("create cluster {reference} as planned"), &error))?;
        finish(rancher, written.stored, &mut known, &deadline, outcome).await
    };
    finished.await.map_err(|error| error.advise(UNTAINT))
}

async fn finish(
    rancher: &Rancher,
    created: Object,
    known: &mut Known,
    deadline: &Deadline,
    outcome: &mut Outcome,
) -> Result<(), Diagnostic> {
    let reference = known.reference();
    let unfinished = |error: Error| {
        failure(
            format!("get the registration token of cluster {reference}"),
            &error,
        )
    };
    let cluster = rancher
        .with_management_id(&Cluster(created), deadline)
        .await
        .map_err(unfinished)?;
    known.value.set("cluster_v1_id", cluster.management_id());
    known
        .value
        .set("resource_version", cluster.resource_version());
    known
        .private
        .operations
        .refresh(rancher, &cluster, deadline)
        .await
        .map_err(unfinished)?;
    outcome.state = Some(known.state());

    let token_id = outputs::default_token_id(cluster.management_id());
    let look = || rancher.check_registration_token(&token_id, deadline);
    let token = until(
        &format!("the registration token of {reference}"),
        deadline,
        look,
    )
    .await
    .map_err(unfinished)?;
    known.value.set(
        outputs::TOKEN,
        Value::list([registration_token::outputs(&token)]),
    );
    outcome.state = Some(known.state());

    if outputs::wants_kube_config(&known.value) {
        known.value.set(
            "kube_config",
            kube_config::mint(
                rancher,
                cluster.management_id(),
                deadline,
                &mut outcome.diagnostics,
            )
            .await,
        );
        outcome.state = Some(known.state());
    }
    if waiting::should_wait(&known.value, false, &cluster) {
        rollout::wait(rancher, &cluster, deadline).await?;
    }
    Ok(())
}
