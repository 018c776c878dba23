//! Creating. From the moment that an object exists, or may exist, the journal has it.

use async_trait::async_trait;
use serde_json::Value as Json;

use super::claims::Claim;
use super::handover::Handover;
use super::write::{Explain, Write};
use super::{Cause, Journal, Rollout, Stamp};
use crate::cluster::addons::Addons;
use crate::cluster::dependents::{Dependency, Sort};
use crate::cluster::{Census, Change, Terms};
use crate::kube::{CreateError, Error, Object, ObjectRef, Written};
use crate::rancher::{Cluster, Pen, Rancher};
use crate::terraform::Diagnostic;
use crate::wording::failure;

pub struct CreateCluster<'a> {
    pub reference: &'a ObjectRef,
    pub cluster: &'a Object,
}

#[async_trait]
impl Write for CreateCluster<'_> {
    type Cleared = Option<Stamp>;

    fn claim(&self) -> Option<Claim> {
        Some(Claim::Create(self.reference.clone()))
    }

    async fn guard(
        &self,
        _: &Rancher,
        terms: &Terms,
        _: &mut dyn Journal,
    ) -> Result<Option<Stamp>, Diagnostic> {
        let change = Change {
            before: Object::default(),
            after: self.cluster.clone(),
        };
        let rollout = creation(self.cluster.clone(), Addons::awaited(&change, terms));
        let has_addons = rollout.is_awaited(terms.wait) && !rollout.addons.is_empty();
        Ok(has_addons.then(|| Stamp::random().naming(&rollout.addons)))
    }

    async fn send(
        &self,
        pen: &Pen,
        stamp: Option<Stamp>,
        journal: &mut dyn Journal,
    ) -> Result<Vec<Rollout>, Diagnostic> {
        let reference = self.reference;
        let failed = |error: &Error| failure(format!("create cluster {reference}"), error);
        let mut body = self.cluster.clone();
        stamp.inspect(|stamp| stamp.put(&Object::default(), &mut body));
        let created = pen.create(reference, body.0).await;
        let written = conclude(
            created,
            ("cluster", &reference.to_string()),
            &failed,
            journal,
        )?;
        let verdict = written.verify();
        verdict
            .map_err(|error| failure(format!("create cluster {reference} as planned"), &error))?;
        let addons = Stamp::addons_of(&written.stored);
        Ok(vec![creation(written.stored, addons)])
    }
}

fn creation(cluster: Object, addons: Addons) -> Rollout {
    let cluster = Cluster(cluster);
    Rollout {
        before: Census::unseen(cluster.clone()),
        cluster,
        cause: Cause::Creation,
        addons,
    }
}

pub struct CreateObject<'a> {
    /// A credential's name is not known yet, and its body is the flat form.
    pub object: &'a Dependency,
    pub body: Json,
    /// Members that nobody asked for, and that are left out if an older Rancher lacks them.
    pub defaults: Vec<&'static str>,
    pub import_id: &'a str,
    pub explain: Explain<'a>,
}

#[async_trait]
impl Write for CreateObject<'_> {
    type Cleared = Handover;

    fn claim(&self) -> Option<Claim> {
        let reference = &self.object.reference;
        (!reference.name.is_empty()).then(|| Claim::Create(reference.clone()))
    }

    async fn guard(
        &self,
        rancher: &Rancher,
        terms: &Terms,
        journal: &mut dyn Journal,
    ) -> Result<Handover, Diagnostic> {
        match self.object.sort {
            Sort::Secret => {
                Handover::prepare(rancher, self.object, terms, journal.diagnostics()).await
            }
            // These get random names, so no cluster can have been waiting for them.
            Sort::Credential | Sort::MachineConfig => Ok(Handover::default()),
        }
    }

    async fn send(
        &self,
        pen: &Pen,
        handover: Handover,
        journal: &mut dyn Journal,
    ) -> Result<Vec<Rollout>, Diagnostic> {
        let (object, mut body) = (self.object, self.body.clone());
        let post = async |body| match object.sort {
            Sort::Credential => pen.create_credential(body).await,
            Sort::Secret | Sort::MachineConfig => pen.create(&object.reference, body).await,
        };
        let are_defaults = |error: &Error| {
            let is_default = |key: &String| self.defaults.contains(&key.as_str());
            matches!(error, Error::UnknownFields(keys) if keys.iter().all(is_default))
        };
        let mut created = post(body.clone()).await;
        if let Err(CreateError {
            error: error @ Error::UnknownFields(keys),
            ..
        }) = &created
            && let Some(members) = body.as_object_mut().filter(|_| are_defaults(error))
        {
            members.retain(|key, _| !keys.contains(key));
            created = post(body).await;
        }
        let written = conclude(
            created,
            (object.sort.noun(), self.import_id),
            self.explain,
            journal,
        )?;
        if let Some(error) = written.verify().err().filter(|error| !are_defaults(error)) {
            return Err((self.explain)(&error));
        }
        Ok(handover
            .start(pen, object, &written, journal.diagnostics())
            .await)
    }
}

/// `import_id` is offered when the name is taken.
fn conclude(
    created: Result<Written, CreateError>,
    (noun, import_id): (&str, &str),
    explain: Explain<'_>,
    journal: &mut dyn Journal,
) -> Result<Written, Diagnostic> {
    let CreateError { error, unconfirmed } = match created {
        Ok(written) => {
            journal.stored(&written);
            return Ok(written);
        }
        Err(failed) => failed,
    };
    let failed = explain(&error);
    Err(match (unconfirmed, error) {
        (Some(marker), _) => {
            journal.unconfirmed(marker);
            failed.advise(format!(
                "The {noun} may have been created, so it is kept in state as tainted, and the \
                 next plan finds out. If it exists, `terraform untaint` keeps it."
            ))
        }
        (None, Error::AlreadyExists(_)) => failed.advise(format!(
            "The existing {noun} was not touched. Choose another name, or import it with the id \
             {import_id:?}."
        )),
        (None, _) => failed,
    })
}
