//! Creating an object. It is recorded in Terraform state as soon as it exists, or may exist.

use async_trait::async_trait;
use serde_json::Value as Json;

use super::applier::{Explain, Mutation};
use super::delete::free_name;
use super::rollouts::{Cause, Rollout};
use super::{StateRecorder, dependent_rollouts};
use crate::cluster::plan::{Addons, ApplyOptions};
use crate::cluster::spec::{Change, ReferencedKind, ReferencedObject};
use crate::cluster::state::ClusterState;
use crate::cluster::wait::RolloutMarker;
use crate::kube::{CreateError, Error, Object, ObjectRef, Written};
use crate::rancher::{Cluster, Rancher, WriteClient};
use crate::terraform::Diagnostic;
use crate::wording::failure;

pub struct CreateCluster<'a> {
    pub reference: &'a ObjectRef,
    pub cluster: &'a Object,
}

#[async_trait]
impl Mutation for CreateCluster<'_> {
    type Checked = Option<RolloutMarker>;

    fn creates(&self) -> Option<&ObjectRef> {
        Some(self.reference)
    }

    fn health_checked(&self) -> Option<&ObjectRef> {
        None
    }

    fn reaches<'a>(&self, _: &'a Self::Checked) -> Vec<&'a Cluster> {
        Vec::new()
    }

    async fn check(
        &self,
        _: &Rancher,
        options: &ApplyOptions,
        _: &mut dyn StateRecorder,
    ) -> Result<Option<RolloutMarker>, Diagnostic> {
        let change = Change::new(Object::default(), self.cluster.clone());
        let state = ClusterState::unseen(Cluster(self.cluster.clone()));
        let rollout = Rollout::new(state, Cause::Creation, Addons::awaited(&change, options));
        let has_addons = rollout.is_awaited(options.wait) && !rollout.addons.is_empty();
        Ok(has_addons.then(|| RolloutMarker::random().naming(&rollout.addons)))
    }

    async fn send(
        &self,
        client: &WriteClient,
        marker: Option<RolloutMarker>,
        recorder: &mut dyn StateRecorder,
    ) -> Result<Vec<Rollout>, Diagnostic> {
        let reference = self.reference;
        let failed = |error: &Error| failure(format!("create cluster {reference}"), error);
        let mut body = self.cluster.clone();
        marker.inspect(|marker| marker.put(&Object::default(), &mut body));
        let created = client.create(reference, body.0).await;
        let written = conclude(
            created,
            "cluster",
            &reference.to_string(),
            &failed,
            recorder,
        )?;
        written
            .verify()
            .map_err(|error| failure(format!("create cluster {reference} as planned"), &error))?;
        let addons = RolloutMarker::addons_of(&written.stored);
        let state = ClusterState::unseen(Cluster(written.stored));
        Ok(vec![Rollout::new(state, Cause::Creation, addons)])
    }
}

pub struct CreateObject<'a> {
    /// A credential's name is not known yet, and its body is the flat form.
    pub object: &'a ReferencedObject,
    pub body: Json,
    /// Members that nobody asked for, and that are left out if an older Rancher lacks them.
    pub defaults: Vec<&'static str>,
    pub import_id: &'a str,
    pub explain: Explain<'a>,
}

#[async_trait]
impl Mutation for CreateObject<'_> {
    type Checked = Vec<Rollout>;

    fn creates(&self) -> Option<&ObjectRef> {
        Some(&self.object.reference).filter(|reference| !reference.name.is_empty())
    }

    fn health_checked(&self) -> Option<&ObjectRef> {
        self.creates()
    }

    fn reaches<'a>(&self, dependents: &'a Vec<Rollout>) -> Vec<&'a Cluster> {
        dependents.iter().map(|one| &one.cluster).collect()
    }

    async fn check(
        &self,
        rancher: &Rancher,
        options: &ApplyOptions,
        recorder: &mut dyn StateRecorder,
    ) -> Result<Vec<Rollout>, Diagnostic> {
        // The other kinds get random names, so no cluster can have been waiting for them.
        if self.object.kind != ReferencedKind::Secret {
            return Ok(Vec::new());
        }
        dependent_rollouts::prepare(rancher, self.object, options, recorder.diagnostics()).await
    }

    async fn send(
        &self,
        client: &WriteClient,
        dependents: Vec<Rollout>,
        recorder: &mut dyn StateRecorder,
    ) -> Result<Vec<Rollout>, Diagnostic> {
        let (object, mut body) = (self.object, self.body.clone());
        let post = async |body| match object.kind {
            ReferencedKind::Credential => client.create_credential(body).await,
            ReferencedKind::Secret | ReferencedKind::MachineConfig => {
                client.create(&object.reference, body).await
            }
        };
        let is_default = |key: &String| self.defaults.contains(&key.as_str());
        let mut created = post(body.clone()).await;
        // Kubernetes validates a body before it looks at the name, so the second try is sound.
        if let Err(failed) = &created
            && matches!(failed.error, Error::AlreadyExists(_))
            && (free_name(client, object).await).map_err(|error| (self.explain)(&error))?
        {
            created = post(body.clone()).await;
        }
        if let Err(failed) = &created
            && let Error::UnknownFields(keys) = &failed.error
            && keys.iter().all(is_default)
            && let Some(members) = body.as_object_mut()
        {
            members.retain(|key, _| !keys.contains(key));
            created = post(body).await;
        }
        // Kubernetes answers for a kind that it lacks as an ingress does for a wrong host.
        if let Err(failed) = &mut created
            && matches!(failed.error, Error::Unreachable(_))
            && object.is_machine_config()
            && client.briefly().serves(object.reference.kind).await == Ok(false)
        {
            failed.error = Error::NotServed(format!(
                "Rancher has no kind {}",
                object.reference.kind.name
            ));
        }
        let noun = object.kind.noun();
        let written = conclude(created, noun, self.import_id, self.explain, recorder)?;
        match written.verify() {
            Err(Error::UnknownFields(keys)) if keys.iter().all(is_default) => {}
            verified => verified.map_err(|error| (self.explain)(&error))?,
        }
        Ok(dependent_rollouts::start(dependents, client, object, &written).await)
    }
}

/// `import_id` is offered when the name is taken.
fn conclude(
    created: Result<Written, CreateError>,
    noun: &str,
    import_id: &str,
    explain: Explain<'_>,
    recorder: &mut dyn StateRecorder,
) -> Result<Written, Diagnostic> {
    let CreateError { error, unconfirmed } = match created {
        Ok(written) => {
            recorder.stored(&written);
            return Ok(written);
        }
        Err(failed) => failed,
    };
    let failed = explain(&error);
    Err(match (unconfirmed, error) {
        (Some(marker), _) => {
            recorder.unconfirmed(marker);
            failed.advise(format!(
                "The {noun} may have been created, so it is kept in state as tainted, and the next \
                 plan shows whether it exists. To keep it, run `terraform untaint`."
            ))
        }
        (None, Error::AlreadyExists(_)) => failed.advise(format!(
            "This resource has not touched the existing {noun}. If it is in state under another \
             address, add a moved block. Otherwise import it with the id {import_id:?}, or choose \
             another name."
        )),
        (None, _) => failed,
    })
}
