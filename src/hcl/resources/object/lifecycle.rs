//! Plan, read, create, update, delete, import and move, for any [`ObjectKind`].

use std::marker::PhantomData;
use std::sync::Arc;

use async_trait::async_trait;

use super::recorder::Recorder;
use super::tracked::{DownstreamStatus, Tracked};
use super::{ObjectKind, UID, Verb, planning};
use crate::cluster::apply::{Applier, ApplyError, CreateObject, EditObject, Stage};
use crate::cluster::checks::in_use_warning;
use crate::cluster::plan::{ApplyOptions, HealthCheck, IgnoredBudgets, UnsafeChange};
use crate::fields;
use crate::hcl::private::{decode_private, unidentified};
use crate::hcl::timeouts::{TIMEOUTS, Timeouts};
use crate::hcl::{Session, change_outputs};
use crate::kube::{ANNOTATION_PREFIX, Error};
use crate::rancher::{CREATOR_ANNOTATION, Rancher};
use crate::terraform::Presence::Computed;
use crate::terraform::{
    Approved, Diagnostic, Diagnostics, Import, Outcome, Path, Plan, Resource, Result, Schema,
    State, Stored, Value,
};
use crate::wording::listed;

pub struct ObjectResource<B>(Arc<Session>, PhantomData<B>);

#[async_trait]
impl<B: ObjectKind> Resource for ObjectResource<B> {
    fn schema(&self) -> Schema {
        let uid = "The object's UID, which distinguishes it from a later object of the same name.";
        B::block()
            .with_attributes([
                UnsafeChange::attribute(B::UNSAFE_CHANGES),
                IgnoredBudgets::attribute(),
            ])
            .with_attributes(change_outputs::attributes())
            .with_attributes([Computed.text(UID, uid)])
            .with_block(HealthCheck::block())
            .with_block(TIMEOUTS.block())
            .into_schema(0)
    }

    fn identity(&self) -> &'static [&'static str] {
        B::IDENTITY
    }

    fn named_by(&self) -> &'static [&'static str] {
        B::GENERATED_FROM.unwrap_or(B::IDENTITY)
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        fields::validate(B::fields(), config, &Path::default(), diagnostics);
        B::validate(config, diagnostics);
        UnsafeChange::validate(B::UNSAFE_CHANGES, config, diagnostics);
        IgnoredBudgets::validate(config, diagnostics);
        HealthCheck::validate(config, diagnostics);
        Timeouts::validate(config, diagnostics);
    }

    async fn plan(
        &self,
        prior: Option<&State>,
        config: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Result<Plan> {
        planning::plan::<B>(&self.0, prior, config, diagnostics).await
    }

    async fn plan_destroy(&self, prior: &State, diagnostics: &mut Diagnostics) -> Result {
        if let Ok((_, Tracked { object, .. })) = Self::open(prior) {
            diagnostics.extend(in_use_warning(&self.0.briefly(), &object, None).await);
        }
        Ok(())
    }

    async fn check_name(
        &self,
        planned: &Value,
        replaced: &[State],
        diagnostics: &mut Diagnostics,
    ) -> Result {
        planning::check_name::<B>(&self.0, planned, replaced, diagnostics).await
    }

    async fn read(&self, prior: &State, diagnostics: &mut Diagnostics) -> Result<Option<State>> {
        let (kind, mut tracked) = Self::open(prior)?;
        let what = tracked.object.title();
        let Some(rancher) = &self.0.for_refresh(&what, diagnostics) else {
            return Ok(Some(prior.clone()));
        };
        if !Self::has_name(rancher, &mut tracked).await? {
            return Ok(None);
        }
        let (mut downstream, mut obstacle) = (tracked.downstream_status(rancher).await, None);
        if downstream == Ok(DownstreamStatus::Reachable) {
            match tracked.find(rancher, diagnostics).await {
                Ok(None) => return Ok(None),
                Ok(Some(object)) => {
                    tracked.value = kind.refresh(&prior.value, &object);
                    tracked.note_unfinished(rancher, &object, diagnostics).await;
                    tracked.value.set("id", B::id(&tracked.object.reference));
                    tracked.value.set(UID, object.uid());
                    return Ok(Some(tracked.state()));
                }
                // Rancher may have noticed meanwhile what became of the cluster.
                Err(error) => {
                    (downstream, obstacle) = (tracked.downstream_status(rancher).await, Some(error))
                }
            }
        }
        // Not an error, which would also stop the plan that repairs the cluster.
        let (noun, id) = (B::KIND.noun(), B::id(&tracked.object.reference));
        let unrefreshed = |reason: &str| {
            Diagnostic::warning(
                format!("{noun} {id} was not refreshed"),
                format!("This plan is based on its saved state, because {reason}."),
            )
        };
        let failed = |error| tracked.failure("read", &error);
        diagnostics.extend(match (downstream.map_err(failed)?, obstacle) {
            (DownstreamStatus::Gone, _) => return Ok(None),
            (DownstreamStatus::Disconnected, _) => Some(unrefreshed(&tracked.disconnection())),
            (DownstreamStatus::Hidden, _) => Some(unrefreshed(
                "the token's user cannot see its cluster, which may have been deleted",
            )),
            (DownstreamStatus::Reachable, Some(error @ Error::Forbidden(_))) => {
                Some(B::unreadable(&tracked.object.reference).ok_or_else(|| failed(error))?)
            }
            (DownstreamStatus::Reachable, Some(error)) => return Err(failed(error)),
            (DownstreamStatus::Reachable, None) => None,
        });
        Ok(Some(tracked.state()))
    }

    async fn create(&self, change: &Approved, outcome: &mut Outcome) -> Result {
        let (verb, mut value) = (Verb::Create, change.planned.clone());
        let (kind, applier) = (B::of(&value)?, self.applier(verb, &value)?);
        let reference = kind.place(&applier, &mut value).await?;
        let new = Tracked::new(B::KIND, reference, value);
        let explain = &|error: &Error| explain(&kind, &new, verb, error);
        let mut next = new.clone();
        next.require_downstream(&applier)
            .await
            .map_err(|error| explain(&error))?;
        next.tracking
            .take_ownership(B::fields(), &Value::Null, change);

        let write = CreateObject {
            object: &new.object,
            body: kind.body(&new.object.reference, change),
            defaults: kind.defaults(change),
            import_id: &B::import_id(&new.object.reference),
            explain,
        };
        let mut recorder = Recorder {
            next,
            verb,
            outcome,
            kind: self.1,
        };
        let options = &ApplyOptions::of(&new.value);
        let applied = applier.apply(write, options, &mut recorder).await;
        applied.map_err(|ApplyError { stage, error }| match stage {
            Stage::Waiting => error.advise(format!(
                "The {} exists and is in state, marked as tainted. The next apply creates it \
                 again and waits once more, unless `terraform untaint` keeps it.",
                B::KIND.noun()
            )),
            _ => error,
        })
    }

    async fn update(&self, prior: &State, change: &Approved, outcome: &mut Outcome) -> Result {
        let (verb, before, planned) = (Verb::Update, &prior.value, &change.planned);
        let ((kind, old), applier) = (Self::open(prior)?, self.applier(verb, planned)?);
        let wanted = fields::intent(B::fields(), before, planned, old.tracking.owned());
        let mut next = Tracked {
            value: planned.clone(),
            ..old.clone()
        };
        next.tracking.take_ownership(B::fields(), before, change);
        let options = &old.tracking.options(planned);
        let explain = &|error: &Error| explain(&kind, &old, verb, error);
        if old.tracking.released {
            let reclaimed = applier.reclaim(&old.object, &old.tracking.uid).await;
            reclaimed.map_err(|error| explain(&error))?;
            next.tracking.released = false;
        }
        let mut recorder = Recorder {
            next,
            verb,
            outcome,
            kind: self.1,
        };
        if planning::arguments(planned) == planning::arguments(before)
            || kind.is_local(before, &wanted, change)
        {
            if let Some(version) = recorder.next.value.get_mut("resource_version") {
                version.clone_from(before.get("resource_version"));
            }
        } else {
            let downstream = recorder.next.require_downstream(&applier).await;
            downstream.map_err(|error| explain(&error))?;
            let write = EditObject {
                object: &old.object,
                edit: &|live| {
                    let mut target = live.clone();
                    kind.write(before, &wanted, change, &mut target);
                    target
                },
                has_new_content: kind.has_new_content(before, change),
                explain,
            };
            applier.apply(write, options, &mut recorder).await?;
        }
        if options.resumes {
            applier
                .resume_dependents(&old.object, options, &mut recorder)
                .await?;
        }
        let next = &mut recorder.next;
        change_outputs::conclude(&mut next.value, &mut next.tracking, &change.planned);
        recorder.save();
        Ok(())
    }

    async fn delete(&self, prior: &State, diagnostics: &mut Diagnostics) -> Result {
        let (kind, mut tracked) = Self::open(prior)?;
        let applier = &self.applier(Verb::Delete, &prior.value)?;
        if !Self::has_name(applier, &mut tracked).await? {
            return Ok(());
        }
        let is_known = tracked.recall_uid() || B::GENERATED_FROM.is_some();
        let old = tracked.clone();
        let explain = &|error: &Error| explain(&kind, &old, Verb::Delete, error);
        let deleted = async {
            let found = match tracked.await_downstream(applier).await {
                Ok(DownstreamStatus::Gone) => Ok(None),
                Ok(_) => tracked.find(applier, diagnostics).await,
                Err(error) => Err(error),
            };
            if let Some(found) = found.map_err(|error| explain(&error))? {
                let version = prior.value.get("resource_version").text();
                if !is_known && found.resource_version() != version {
                    return Err(unidentified(&old.object.to_string()));
                }
                applier
                    .delete_object(&old.object, found.uid(), explain, diagnostics)
                    .await?;
            }
            Ok(())
        };
        match deleted.await {
            // The cluster may be going in the same apply.
            Err(_) if tracked.downstream_status(applier).await == Ok(DownstreamStatus::Gone) => {
                Ok(())
            }
            deleted => deleted,
        }
    }

    async fn import(&self, target: &Import) -> Result<State> {
        let (rancher, noun) = (&self.0.briefly()?, B::KIND.noun());
        let miss = |id: &str| {
            let detail = format!("The {noun} {id:?} was not found.");
            Diagnostic::error(format!("Cannot import {noun}"), detail).advise(B::id_forms())
        };
        let parsed = B::parse(rancher, target).await?;
        let reference = parsed.ok_or_else(|| match target {
            Import::Id(id) => miss(id.trim()),
            Import::Identity(identity) => {
                miss(&listed(identity.entries().map(|(_, part)| part.text())))
            }
        })?;
        let mut tracked = Tracked::new(B::KIND, reference.clone(), Value::Null);
        let found = tracked.find(rancher, &mut Vec::new()).await;
        let found = found.map_err(|error| tracked.failure("import", &error))?;
        let found = found.ok_or_else(|| miss(&reference.to_string()))?;
        tracked.value = B::imported(target, &reference, &found)?;
        tracked.value.set("id", B::id(&reference));
        drop_bookkeeping(&mut tracked.value);
        tracked.tracking.imported = !B::RECORDS_IMPORTS;
        Ok(tracked.state())
    }

    fn move_from(&self, source: &Stored) -> Result<State> {
        source.require(B::UPSTREAM, 0)?;
        let mut value = B::moved(&self.schema().block.conform(&source.json))?;
        drop_bookkeeping(&mut value);
        Ok(State {
            value,
            private: Vec::new(),
        })
    }

    fn generate_config(&self, state: &Value) -> Option<Value> {
        B::config(state)
    }
}

impl<B: ObjectKind> ObjectResource<B> {
    pub fn new(session: Arc<Session>) -> Self {
        Self(session, PhantomData)
    }

    fn applier(&self, verb: Verb, value: &Value) -> Result<Applier> {
        self.0.applier(TIMEOUTS.limit(value, verb.name()))
    }

    fn open(State { value, private }: &State) -> Result<(B, Tracked)> {
        let kind = B::of(value)?;
        let mut tracked = Tracked::new(B::KIND, kind.locate(value), value.clone());
        tracked.tracking = decode_private(private)?;
        Ok((kind, tracked))
    }

    /// False if the name was Rancher's to choose, and the create turns out not to have landed.
    async fn has_name(rancher: &Rancher, tracked: &mut Tracked) -> Result<bool> {
        let reference = &mut tracked.object.reference;
        if let Some(marker) = &tracked.tracking.unconfirmed
            && reference.name.is_empty()
        {
            match B::recover(rancher, marker).await? {
                Some(found) => *reference = found,
                None => return Ok(false),
            }
        }
        Ok(true)
    }
}

fn explain(kind: &impl ObjectKind, tracked: &Tracked, verb: Verb, error: &Error) -> Diagnostic {
    let advice = kind.advice(verb, error).into_iter();
    advice.fold(tracked.failure(verb.name(), error), Diagnostic::advise)
}

/// Drops the labels and annotations that tools keep for themselves, from moved or imported state.
fn drop_bookkeeping(state: &mut Value) {
    const PREFIXES: [&str; 8] = [
        ANNOTATION_PREFIX,
        CREATOR_ANNOTATION,
        "ownerBindingsCreated",
        "cattle.io/creator",
        "lifecycle.cattle.io/",
        "management.cattle.io/",
        "objectset.rio.cattle.io/",
        // Holds a copy of the object, so of a Secret's data.
        "kubectl.kubernetes.io/last-applied-configuration",
    ];
    for map in ["labels", "annotations"] {
        if let Some(Value::Map(entries)) = state.get_mut(map) {
            entries.retain(|key, _| !PREFIXES.iter().any(|prefix| key.starts_with(prefix)));
        }
    }
}
