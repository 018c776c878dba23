//! Creating a machine config, and editing one.

use serde_json::Value as Json;

use super::schema::{self, FIELDS};
use super::{MachineConfig, WHAT, locate, users_of};
use crate::common::{Impact, Tracked, Tracking, conclude_create};
use crate::fields::{self, Owned};
use crate::kube::{CreateError, Error, Object, Written};
use crate::rollout::Baseline;
use crate::terraform::{Change, Diagnostic, Outcome, State, Value};

pub async fn create(
    resource: &MachineConfig,
    change: &Change,
    outcome: &mut Outcome,
) -> Result<(), Diagnostic> {
    let mut value = change.planned.clone();
    let middle = change.planned.get("generate_name").text();
    value.set("name", schema::new_name(middle));
    let (driver, reference) = locate(&value)?;
    value.set("id", reference.to_string());
    let mut config = resource.track("create", &value, &[])?;

    let mut object = reference.skeleton();
    object["metadata"]["generateName"] = schema::name_prefix(middle).into();
    schema::write(driver, &Value::Null, &value, &mut object);
    let written_options = change.config.block(driver.block);
    let left_out = driver
        .options
        .iter()
        .filter(|option| written_options.get(option.name).is_null());
    let defaults = Vec::from_iter(left_out.map(|option| option.pointer.trim_start_matches('/')));
    let created = post(&config, object, &defaults).await;
    let is_unserved =
        |failed: &CreateError| matches!(failed.error, Error::NotServed(_) | Error::Unreachable(_));
    let may_be_inactive = created.as_ref().is_err_and(is_unserved);

    let save = |tracking| {
        config.tracking = Tracking {
            owned: Some(Owned::by(&FIELDS, &change.config)),
            ..tracking
        };
        outcome.state = Some(config.state(value.clone()));
    };
    let import_id = format!("{}/{reference}", driver.kind.name);
    let written = match conclude_create(created, &reference, (WHAT, &import_id), save) {
        Err(error) if may_be_inactive => {
            return Err(error.advise(format!(
                "Rancher serves this kind only while its {} node driver is active.",
                driver.title
            )));
        }
        written => written?,
    };
    match written.verify() {
        Err(Error::UnknownFields(keys)) if are_among(&keys, &defaults) => {}
        verified => verified.map_err(|error| config.failure("create", &error))?,
    }
    value.set(
        "resource_version",
        config.await_access().await?.resource_version(),
    );
    outcome.state = Some(config.state(value));
    Ok(())
}

/// Creates the object, without those `defaults` that an older driver turns out to lack: nobody
/// asked for them.
async fn post(
    config: &Tracked<'_>,
    mut object: Json,
    defaults: &[&str],
) -> Result<Written, CreateError> {
    let send = |object| {
        config
            .rancher
            .client
            .create(&config.reference, object, &config.deadline)
    };
    match send(object.clone()).await {
        Err(CreateError {
            error: Error::UnknownFields(keys),
            ..
        }) if are_among(&keys, defaults) => {
            if let Some(members) = object.as_object_mut() {
                members.retain(|key, _| !keys.contains(key));
            }
            send(object).await
        }
        created => created,
    }
}

fn are_among(keys: &[String], defaults: &[&str]) -> bool {
    keys.iter().all(|key| defaults.contains(&key.as_str()))
}

pub async fn update(
    resource: &MachineConfig,
    prior: &State,
    change: &Change,
    outcome: &mut Outcome,
) -> Result<(), Diagnostic> {
    let (driver, _) = locate(&prior.value)?;
    let mut config = resource.track("update", &change.planned, &prior.private)?;
    let intent = fields::intent(
        &FIELDS,
        &prior.value,
        &change.planned,
        config.tracking.owned(),
    );

    let wait = change.planned.get("wait_for_rollout").as_bool();
    let mut watched = None;
    if wait != Some(false) && *change.planned.get(Impact::ATTRIBUTE) == Impact::Replace.into() {
        let look = async {
            let Some(users) = users_of(&config).await? else {
                return Ok(None);
            };
            let baseline = Baseline::take(config.rancher, &users.cluster, &config.deadline).await?;
            if wait.is_none() && !baseline.is_healthy() {
                return Ok(None);
            }
            Ok(Some((
                users.templates(config.rancher, &config.deadline).await?,
                users,
            )))
        };
        watched = look.await.map_err(|error| {
            let advice =
                "Nothing was written. With wait_for_rollout = false, the cluster is not looked at.";
            config.failure("find the pools of", &error).advise(advice)
        })?;
    }

    let edit = |live: &Object| {
        let mut target = live.clone();
        schema::write(driver, &prior.value, &intent, &mut target.0);
        target
    };
    let written = config
        .update(edit)
        .await
        .map_err(|error| config.failure("update", &error))?;
    written
        .verify()
        .map_err(|error| config.failure("update", &error))?;
    let mut value = change.planned.clone();
    value.set("resource_version", written.stored.resource_version());

    // The driver may have put back the very default that was taken out.
    let options = |object: &Object| fields::read_all(driver.options, &object.0);
    let watched = watched.filter(|_| options(&written.before) != options(&written.stored));
    config.tracking.rolling_out |= watched.is_some();
    config.take_ownership(&FIELDS, &prior.value, change);
    outcome.state = Some(config.state(value.clone()));
    if let Some((before, users)) = watched {
        users
            .await_rebuild(
                config.rancher,
                &before,
                &config.deadline,
                &mut outcome.diagnostics,
            )
            .await?;
        config.tracking.rolling_out = false;
        outcome.state = Some(config.state(value));
    }
    Ok(())
}
