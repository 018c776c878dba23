//! `rke2_cloud_credential`: the login with which Rancher builds machines or stores snapshots.

mod delete;
mod drivers;
mod schema;

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;

use super::handover::{self, Handover};
use crate::common::{
    Session, Timeouts, Tracked, Tracking, decode_private, drop_bookkeeping, encode_private,
    failure, import_miss, left_alone_warning, unconfigured_warning,
};
use crate::fields::{self, Owned};
use crate::kube::{Deadline, Error, Object, label};
use crate::rancher::{Rancher, credential};
use crate::terraform::{
    Change, Diagnostic, Diagnostics, Import, Outcome, Plan, Resource, Schema, State, Stored, Value,
};
use drivers::{DRIVERS, Driver};
use schema::FIELDS;

const WHAT: &str = "cloud credential";
const TIMEOUTS: Timeouts = Timeouts { minutes: 30 };
const FORMS: &str = "The id is the one that a cluster refers to, such as \
    cattle-global-data:cc-x7k2p, or just cc-x7k2p.";

pub struct CloudCredential(pub Arc<Session>);

#[async_trait]
impl Resource for CloudCredential {
    fn schema(&self) -> Schema {
        Schema {
            version: 0,
            block: schema::block(),
        }
    }

    fn identity(&self) -> &'static [&'static str] {
        &["id"]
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
        let written = Driver::written_in(config);
        let (before, tracking): (_, Tracking) = match prior {
            Some(prior) => (&prior.value, decode_private(&prior.private)?),
            None => (&Value::Null, Tracking::default()),
        };
        let planned = schema::plan(before, config, tracking.owned.as_ref());
        let mut plan = Plan {
            value: planned.value,
            replace: Vec::new(),
        };

        let kept = Driver::named(before.get("driver").text())
            .filter(|driver| !config.block(driver.block).is_null());
        plan.value.set(
            "driver",
            written
                .or(kept)
                .map_or(Value::Unknown, |driver| driver.name.into()),
        );
        if let Some(driver) = kept {
            plan.value.set("id", before.get("id").clone());
            if schema::has_new_content(driver, before, &plan.value, config) {
                let id = before.get("id").text();
                let (secret, what) = (credential::reference(id), format!("{WHAT} {id}"));
                diagnostics.extend(handover::forecast(&self.0, &secret, &what).await);
            }
            diagnostics.extend(left_alone_warning(
                &format!("Cloud credential {}", before.get("id").text()),
                &planned.left_alone,
            ));
        } else {
            plan.value.set("id", Value::Unknown);
            plan.replace.push("driver".into());
        }
        Ok(plan)
    }

    async fn read(
        &self,
        prior: &State,
        diagnostics: &mut Diagnostics,
    ) -> Result<Option<State>, Diagnostic> {
        let Ok(connection) = self.0.briefly() else {
            diagnostics.push(unconfigured_warning(&format!(
                "Cloud credential {}",
                prior.value.get("name").text()
            )));
            return Ok(Some(prior.clone()));
        };
        let Some((mut credential, secret)) = find(connection, prior, diagnostics).await? else {
            return Ok(None);
        };
        handover::remind(&mut credential, diagnostics).await;
        let mut value = schema::refresh(
            driver_of(&prior.value)?,
            &prior.value,
            &credential::flatten(&secret),
        );
        value.set("id", credential::id(&credential.reference));
        Ok(Some(credential.state(value)))
    }

    async fn create(&self, change: &Change, outcome: &mut Outcome) -> Result<(), Diagnostic> {
        let (rancher, deadline) = self.connect("create", &change.planned)?;
        let (driver, mut value, mut flat) = (
            driver_of(&change.planned)?,
            change.planned.clone(),
            json!({}),
        );
        schema::write(driver, &Value::Null, &value, change, &mut flat);

        let id = match rancher.create_credential(flat, &deadline).await {
            Ok(id) => id,
            Err(failed) => {
                let error = failure(
                    format!("create {WHAT} {}", value.get("name").text()),
                    &failed.error,
                );
                if failed.unconfirmed.is_some() {
                    let owned = Some(Owned::by(&FIELDS, &change.config));
                    let private = encode_private(&Tracking {
                        unconfirmed: failed.unconfirmed,
                        owned,
                        ..Tracking::default()
                    });
                    outcome.state = Some(State { value, private });
                    return Err(error.advise(
                        "It may have been created, so it is kept in state as tainted, and the \
                         next plan finds out.",
                    ));
                }
                return Err(match failed.error {
                    Error::Invalid(reason) if reason.contains("Config field must be set") => error.advise(format!(
                        "Rancher takes {} only while that driver is active. An administrator can \
                         activate it under Cluster Management, Drivers.",
                        driver.block
                    )),
                    _ => error,
                });
            }
        };
        let mut credential =
            Tracked::new((rancher, deadline), WHAT, credential::reference(&id), &[])?;
        value.set("id", id);
        credential.take_ownership(&FIELDS, &Value::Null, change);
        outcome.state = Some(credential.state(value.clone()));
        // Until then, Rancher's webhook would refuse a cluster that names the credential.
        credential.await_access().await?;
        outcome.state = Some(credential.state(value));
        Ok(())
    }

    async fn update(
        &self,
        prior: &State,
        change: &Change,
        outcome: &mut Outcome,
    ) -> Result<(), Diagnostic> {
        let driver = driver_of(&prior.value)?;
        let reference = credential::reference(prior.value.get("id").text());
        let mut credential = Tracked::new(
            self.connect("update", &change.planned)?,
            WHAT,
            reference,
            &prior.private,
        )?;
        let intent = fields::intent(
            &FIELDS,
            &prior.value,
            &change.planned,
            credential.tracking.owned(),
        );
        let handover =
            match schema::has_new_content(driver, &prior.value, &change.planned, &change.config) {
                true => Handover::prepare(&credential, &mut outcome.diagnostics).await?,
                false => Handover::default(),
            };
        let edit = |live: &Object| {
            let mut flat = credential::flatten(live);
            schema::write(driver, &prior.value, &intent, change, &mut flat);
            credential::unflatten(&flat, live)
        };
        let written = credential
            .update(edit)
            .await
            .and_then(|written| written.verify());
        written.map_err(|error| credential.failure("update", &error))?;
        credential.take_ownership(&FIELDS, &prior.value, change);
        let unfinished = handover
            .finish(&mut credential, change.planned.clone(), outcome)
            .await;
        outcome.diagnostics.extend(unfinished);
        Ok(())
    }

    async fn delete(&self, prior: &State, diagnostics: &mut Diagnostics) -> Result<(), Diagnostic> {
        let Some((credential, _)) =
            find(self.connect("delete", &prior.value)?, prior, diagnostics).await?
        else {
            return Ok(());
        };
        delete::unless_in_use(&credential).await
    }

    async fn import(&self, target: &Import) -> Result<State, Diagnostic> {
        let given = match target {
            Import::Id(id) => id.trim(),
            Import::Identity(identity) => identity.get("id").text(),
        };
        // Upstream's ids end in the driver.
        let id = given
            .rsplit_once('.')
            .filter(|(_, driver)| Driver::named(driver).is_some())
            .map_or(given, |(id, _)| id);
        let reference = credential::reference(id);
        if !label::is_dns_label(&reference.namespace) || !label::is_subdomain(&reference.name) {
            return Err(import_miss(WHAT, given, FORMS));
        }
        let mut credential = Tracked::new(self.0.briefly()?, WHAT, reference, &[])?;
        let flat = credential::flatten(&credential.find_to_import(FORMS).await?);
        let driver = DRIVERS
            .iter()
            .find(|driver| flat[driver.member()].is_object())
            .ok_or_else(|| {
                let detail = format!(
                    "{given} is a Secret, but not a credential for any of this resource's driver \
                     blocks."
                );
                Diagnostic::error(format!("Cannot import {WHAT}"), detail)
            })?;
        let mut value = schema::read_all(driver, &flat);
        value.set("id", credential::id(&credential.reference));
        drop_bookkeeping(&mut value);
        Ok(credential.state(value))
    }

    fn move_from(&self, source: &Stored) -> Result<State, Diagnostic> {
        source.require("rancher2_cloud_credential", 0)?;
        let upstream = schema::block().conform(&source.json);
        let driver = driver_of(&upstream)?;
        let mut value = fields::from_upstream(&FIELDS, &upstream);
        // A block that holds nothing but secrets looks empty to the table.
        value.set(
            driver.block,
            Value::list([fields::from_upstream(
                driver.settings,
                upstream.block(driver.block),
            )]),
        );
        drop_bookkeeping(&mut value);
        Ok(State {
            value,
            private: Vec::new(),
        })
    }

    fn generate_config(&self, state: &Value) -> Option<Value> {
        let (driver, mut config) = (
            Driver::written_in(state)?,
            fields::to_config(&FIELDS, state),
        );
        for name in driver.secrets.iter().map(|secret| secret.argument.plain) {
            config
                .block_mut(driver.block)?
                .set(name, state.block(driver.block).get(name).clone());
        }
        Some(config)
    }
}

impl CloudCredential {
    /// The connection, with the time that the `timeouts` of `value` allow for `step`.
    fn connect(&self, step: &str, value: &Value) -> Result<(&Rancher, Deadline), Diagnostic> {
        self.0.within(TIMEOUTS.limit(value, step))
    }
}

fn driver_of(value: &Value) -> Result<&'static Driver, Diagnostic> {
    let name = value.get("driver").text();
    Driver::named(name).ok_or_else(|| {
        let detail = format!(
            "The state has the driver {name:?}. Remove the resource with `terraform state rm`, \
             and import it."
        );
        Diagnostic::error("Unknown driver of a cloud credential", detail)
    })
}

/// The credential and its Secret. After a create that lost its reply, state has a marker but no id.
async fn find<'a>(
    (rancher, deadline): (&'a Rancher, Deadline),
    state: &State,
    diagnostics: &mut Diagnostics,
) -> Result<Option<(Tracked<'a>, Object)>, Diagnostic> {
    let id = match decode_private::<Tracking>(&state.private)?.unconfirmed {
        Some(marker) => {
            let found = rancher.marked_credential(&marker, &deadline).await;
            found.map_err(|error| failure("list the cloud credentials", &error))?
        }
        None => Some(state.value.get("id").text().to_owned()),
    };
    let Some(id) = id else { return Ok(None) };
    let mut credential = Tracked::new(
        (rancher, deadline),
        WHAT,
        credential::reference(&id),
        &state.private,
    )?;
    let secret = credential
        .find(diagnostics)
        .await
        .map_err(|error| credential.failure("read", &error))?;
    Ok(secret.map(|secret| (credential, secret)))
}
