//! `rke2_secret_v2`: a Secret that a cluster's spec refers to, or any other.

mod address;
mod holder;
mod schema;

use std::sync::Arc;

use async_trait::async_trait;

use super::handover::{self, Handover};
use crate::common::{
    Session, Timeouts, Tracked, Tracking, create_object, decode_private, drop_bookkeeping,
    import_miss, left_alone_warning, unconfigured_warning,
};
use crate::fields;
use crate::kube::{Error, Object, ObjectRef};
use crate::terraform::{
    Change, Diagnostic, Diagnostics, Import, Outcome, Plan, Resource, Schema, State, Stored, Value,
};
use address::{LOCAL, id, locate, parse_id, resolve};
use holder::Holder;
use schema::{AUTHORIZED, DATA, FIELDS};

const WHAT: &str = "Secret";
const TIMEOUTS: Timeouts = Timeouts { minutes: 30 };
const FORMS: &str = "The id is cluster_id.namespace/name, such as local.fleet-default/registry.";

pub struct Secret(pub Arc<Session>);

#[async_trait]
impl Resource for Secret {
    fn schema(&self) -> Schema {
        Schema {
            version: 0,
            block: schema::block(),
        }
    }

    fn identity(&self) -> &'static [&'static str] {
        &["cluster_id", "namespace", "name"]
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        schema::validate(config, diagnostics);
    }

    async fn plan(
        &self,
        prior: Option<&State>,
        config: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Result<Plan, Diagnostic> {
        let Some(prior) = prior else {
            let mut value = fields::plan(FIELDS, &Value::Null, config, None).value;
            DATA.hide(&mut value);
            value.set("id", Value::Unknown);
            value.set("resource_version", Value::Unknown);
            diagnostics.extend(self.forecast(&locate(&value)).await);
            return Ok(Plan {
                value,
                replace: Vec::new(),
            });
        };
        let (before, reference) = (&prior.value, locate(&prior.value));
        let tracking: Tracking = decode_private(&prior.private)?;
        let fields::Planned {
            mut value,
            mut replace,
            left_alone,
            ..
        } = fields::plan(FIELDS, before, config, tracking.owned.as_ref());
        DATA.hide(&mut value);
        value.set("id", before.get("id").clone());
        value.set("resource_version", before.get("resource_version").clone());
        if value != *before {
            value.set("resource_version", Value::Unknown);
        }

        let changed = DATA.changed(before, &value);
        if before.get("immutable").as_bool() == Some(true) {
            let thaws = value.get("immutable").as_bool() != Some(true);
            replace.extend(
                changed
                    .into_iter()
                    .chain(thaws.then_some("immutable"))
                    .map(Into::into),
            );
        }
        if changed.is_some()
            && (DATA.given(config).1.has_unknown()
                || schema::new_data(before, &value, config).is_some())
        {
            diagnostics.extend(self.forecast(&reference).await);
        }
        diagnostics.extend(left_alone_warning(
            &format!("Secret {reference}"),
            &left_alone,
        ));
        Ok(Plan { value, replace })
    }

    async fn read(
        &self,
        prior: &State,
        diagnostics: &mut Diagnostics,
    ) -> Result<Option<State>, Diagnostic> {
        let reference = locate(&prior.value);
        let Ok(connection) = self.0.briefly() else {
            diagnostics.push(unconfigured_warning(&format!("Secret {reference}")));
            return Ok(Some(prior.clone()));
        };
        let mut secret = Tracked::new(connection, WHAT, reference, &prior.private)?;
        let mut holder = holder::look(&mut secret, &prior.value).await;
        if holder == Ok(Holder::Reachable) {
            holder = match secret.find(diagnostics).await {
                Ok(found) => {
                    handover::remind(&mut secret, diagnostics).await;
                    let refreshed = found.map(|object| schema::refresh(&prior.value, &object));
                    return Ok(refreshed.map(|value| secret.state(value)));
                }
                // Rancher may have noticed meanwhile what became of the cluster.
                Err(error) => match holder::look(&mut secret, &prior.value).await {
                    Ok(Holder::Reachable) if !matches!(error, Error::Forbidden(_)) => Err(error),
                    holder => holder,
                },
            };
        }
        let holder = holder.map_err(|error| secret.failure("read", &error))?;
        diagnostics.push(match holder {
            Holder::Gone => return Ok(None),
            Holder::Reachable => unreadable_warning(&secret.reference),
            Holder::Disconnected => unrefreshed_warning(&secret, &holder::disconnection(&secret)),
            Holder::Hidden => unrefreshed_warning(
                &secret,
                "the token's user cannot see its cluster, which may have been deleted",
            ),
        });
        Ok(Some(secret.state(prior.value.clone())))
    }

    async fn create(&self, change: &Change, outcome: &mut Outcome) -> Result<(), Diagnostic> {
        let (rancher, deadline) = self.0.within(TIMEOUTS.limit(&change.planned, "create"))?;
        let reference = resolve(rancher, &change.planned, &deadline).await?;
        let (mut value, id) = (change.planned.clone(), id(&reference));
        value.set("id", id.as_str());
        let mut secret = Tracked::new((rancher, deadline.clone()), WHAT, reference.clone(), &[])?;
        require_holder(&mut secret, "create", &value).await?;
        let mut object = Object(reference.skeleton());
        schema::write(&Value::Null, &value, change, &mut object);

        let handover = prepare_handover(&secret, &mut outcome.diagnostics).await?;
        let save = |tracking| {
            secret.tracking = Tracking {
                holder: secret.tracking.holder.clone(),
                ..tracking
            };
            secret.take_ownership(FIELDS, &Value::Null, change);
            outcome.state = Some(secret.state(value.clone()));
        };
        let written =
            create_object(rancher, &reference, object.0, (WHAT, &id), &deadline, save).await?;
        value.set("resource_version", written.stored.resource_version());
        // An error would taint the Secret, and replacing it would not help the rollout.
        let unfinished = handover.finish(&mut secret, value, outcome).await;
        outcome
            .diagnostics
            .extend(unfinished.into_iter().map(Diagnostic::into_warning));
        if let Err(Error::Forbidden(_)) = rancher.client.get(&reference, &deadline).await {
            outcome.diagnostics.push(unreadable_warning(&reference));
        }
        Ok(())
    }

    async fn update(
        &self,
        prior: &State,
        change: &Change,
        outcome: &mut Outcome,
    ) -> Result<(), Diagnostic> {
        let mut secret = self.track("update", &change.planned, &prior.private)?;
        let (before, mut value) = (&prior.value, change.planned.clone());
        let intent = fields::intent(FIELDS, before, &value, secret.tracking.owned());
        value.set("resource_version", before.get("resource_version").clone());

        let has_new_data = schema::new_data(before, &change.planned, &change.config).is_some();
        let handover = match has_new_data {
            true => prepare_handover(&secret, &mut outcome.diagnostics).await?,
            false => Handover::default(),
        };
        // A change to state alone must work for a user who cannot read the Secret.
        let reaches_rancher = has_new_data
            || !fields::equivalent(FIELDS, before, &intent)
            || before.get(AUTHORIZED) != value.get(AUTHORIZED);
        if reaches_rancher {
            require_holder(&mut secret, "update", before).await?;
            let edit = |live: &Object| {
                let mut target = live.clone();
                schema::write(before, &intent, change, &mut target);
                target
            };
            let written = secret.update(edit).await.map_err(|error| match error {
                Error::Forbidden(_) => secret.failure("update", &error).advise(
                    "The Secret and its state are unchanged. Apply with a token that may get and \
                     patch it, or declare a second Secret under another name and use that.",
                ),
                _ => secret.failure("update", &error),
            })?;
            written
                .verify()
                .map_err(|error| secret.failure("update", &error))?;
            value.set("resource_version", written.stored.resource_version());
        }
        secret.take_ownership(FIELDS, before, change);
        let unfinished = handover.finish(&mut secret, value, outcome).await;
        outcome.diagnostics.extend(unfinished);
        Ok(())
    }

    async fn delete(&self, prior: &State, diagnostics: &mut Diagnostics) -> Result<(), Diagnostic> {
        let mut secret = self.track("delete", &prior.value, &prior.private)?;
        let deleted = async {
            let has_holder = holder::reach(&mut secret, &prior.value).await? != Holder::Gone;
            if has_holder && secret.find(diagnostics).await?.is_some() {
                secret.delete().await?;
            }
            Ok(())
        };
        let deleted = match deleted.await {
            // The cluster may be going in the same apply.
            Err(_) if holder::look(&mut secret, &prior.value).await == Ok(Holder::Gone) => Ok(()),
            deleted => deleted,
        };
        deleted.map_err(|error| match error {
            Error::Forbidden(_) => secret.failure("delete", &error).advise(
                "The Secret stays in Rancher and in state. Have an administrator delete it and \
                 run again, or leave it behind with `terraform state rm`.",
            ),
            Error::TimedOut(_) => secret.failure("delete", &error).advise(
                "The Secret stays in state. Run again, or leave it behind with `terraform state \
                 rm`.",
            ),
            _ => secret.failure("delete", &error),
        })
    }

    async fn import(&self, target: &Import) -> Result<State, Diagnostic> {
        let (rancher, deadline) = self.0.briefly()?;
        let (reference, cluster_id) = match target {
            Import::Id(id) => {
                let reference = parse_id(id.trim()).ok_or_else(|| import_miss(WHAT, id, FORMS))?;
                let cluster_id = Value::from(reference.cluster.as_str());
                (reference, cluster_id)
            }
            Import::Identity(identity) => (
                resolve(rancher, identity, &deadline).await?,
                identity.get("cluster_id").clone(),
            ),
        };
        let mut secret = Tracked::new((rancher, deadline), WHAT, reference, &[])?;
        let mut value = schema::read_all(&secret.find_to_import(FORMS).await?);
        value.set("cluster_id", cluster_id);
        value.set("id", id(&secret.reference));
        drop_bookkeeping(&mut value);
        Ok(secret.state(value))
    }

    fn move_from(&self, source: &Stored) -> Result<State, Diagnostic> {
        source.require("rancher2_secret_v2", 0)?;
        let mut value = fields::from_upstream(FIELDS, &schema::block().conform(&source.json));
        drop_bookkeeping(&mut value);
        Ok(State {
            value,
            private: Vec::new(),
        })
    }

    fn generate_config(&self, state: &Value) -> Option<Value> {
        let mut config = fields::to_config(FIELDS, state);
        for name in [DATA.plain, AUTHORIZED] {
            config.set(name, state.get(name).clone());
        }
        Some(config)
    }
}

impl Secret {
    /// The object of `value`, with the time that its `timeouts` allow for `step`.
    fn track(&self, step: &str, value: &Value, private: &[u8]) -> Result<Tracked<'_>, Diagnostic> {
        let connection = self.0.within(TIMEOUTS.limit(value, step))?;
        Tracked::new(connection, WHAT, locate(value), private)
    }

    async fn forecast(&self, reference: &ObjectRef) -> Option<Diagnostic> {
        if reference.cluster != LOCAL || reference.name.is_empty() {
            return None;
        }
        handover::forecast(&self.0, reference, &format!("Secret {reference}")).await
    }
}

/// Only a Secret in Rancher's own cluster can reach nodes.
async fn prepare_handover(
    secret: &Tracked<'_>,
    diagnostics: &mut Diagnostics,
) -> Result<Handover, Diagnostic> {
    if secret.reference.cluster != LOCAL {
        return Ok(Handover::default());
    }
    Handover::prepare(secret, diagnostics).await
}

/// `verb` is the write that needs the Secret's cluster.
async fn require_holder(
    secret: &mut Tracked<'_>,
    verb: &str,
    value: &Value,
) -> Result<(), Diagnostic> {
    let error = match holder::reach(secret, value).await {
        Ok(Holder::Gone) => {
            Error::NotFound(format!("there is no cluster {}", secret.reference.cluster))
        }
        Ok(_) => return Ok(()),
        Err(error) => error,
    };
    Err(secret.failure(verb, &error))
}

/// Not an error, which would also stop the plan that repairs the cluster.
fn unrefreshed_warning(secret: &Tracked<'_>, reason: &str) -> Diagnostic {
    Diagnostic::warning(
        format!("Secret {} was not refreshed", id(&secret.reference)),
        format!("This plan is based on its saved state, because {reason}."),
    )
}

fn unreadable_warning(reference: &ObjectRef) -> Diagnostic {
    Diagnostic::warning(
        format!("Secret {reference} cannot be read back"),
        "The token's user may not read it: Rancher lets a standard user create Secrets, but not \
         read, change or delete them. It stays in state as it was last written, and a change made \
         in Rancher goes unnoticed.",
    )
    .advise("To manage it fully, have an administrator grant get, patch and delete on this Secret.")
}
