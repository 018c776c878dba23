//! `rke2_machine_config_v2`: how a node driver builds the machines of a pool.

mod apply;
mod drivers;
mod plan;
mod schema;
mod users;

use std::sync::Arc;

use async_trait::async_trait;

use crate::common::{
    Impact, Session, Timeouts, Tracked, Tracking, decode_private, drop_bookkeeping, import_miss,
    left_alone_warning, listed, unconfigured_warning,
};
use crate::kube::{Error, ObjectRef, label};
use crate::rancher::DEFAULT_NAMESPACE;
use crate::terraform::{
    Change, Diagnostic, Diagnostics, Import, Outcome, Plan, Resource, Schema, State, Stored, Value,
};
use crate::{fields, rollout};
use drivers::{DRIVERS, Driver};
use schema::FIELDS;
use users::Users;

const WHAT: &str = "machine config";
const TIMEOUTS: Timeouts = Timeouts { minutes: 30 };

pub struct MachineConfig(pub Arc<Session>);

#[async_trait]
impl Resource for MachineConfig {
    fn schema(&self) -> Schema {
        Schema {
            version: 0,
            block: schema::block(),
        }
    }

    fn identity(&self) -> &'static [&'static str] {
        &["kind", "fleet_namespace", "name"]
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
            return Ok(plan::for_create(config));
        };
        let (driver, reference) = locate(&prior.value)?;
        let tracking: Tracking = decode_private(&prior.private)?;
        let planned = plan::for_update(driver, &prior.value, config, tracking.owned.as_ref());
        let what = format!("Machine config {reference}");
        if let Some((verb, cause)) = planned.rebuild(driver)
            && let Some(machines) = self.machines_at_stake(&reference).await
        {
            diagnostics.push(Diagnostic::warning(
                format!("{what} {verb} machines"),
                format!("{cause} {machines}."),
            ));
        }
        if planned.plan.replace.is_empty() {
            diagnostics.extend(left_alone_warning(&what, &planned.left_alone));
        }
        Ok(planned.plan)
    }

    async fn read(
        &self,
        prior: &State,
        diagnostics: &mut Diagnostics,
    ) -> Result<Option<State>, Diagnostic> {
        let (driver, reference) = locate(&prior.value)?;
        let Ok(connection) = self.0.briefly() else {
            diagnostics.push(unconfigured_warning(&format!("Machine config {reference}")));
            return Ok(Some(prior.clone()));
        };
        let mut config = Tracked::new(connection, WHAT, reference, &prior.private)?;
        let found = config
            .find(diagnostics)
            .await
            .map_err(|error| config.failure("read", &error))?;
        if config.tracking.rolling_out
            && let Ok(users) = users_of(&config).await
        {
            let what = format!("Machine config {}", config.reference);
            let warning = match users {
                Some(users) => {
                    rollout::reminder(config.rancher, &users.cluster, &what, &config.deadline).await
                }
                None => None,
            };
            config.tracking.rolling_out = warning.is_some();
            diagnostics.extend(warning);
        }
        Ok(found.map(|object| config.state(schema::refresh(driver, &prior.value, &object))))
    }

    async fn create(&self, change: &Change, outcome: &mut Outcome) -> Result<(), Diagnostic> {
        apply::create(self, change, outcome).await
    }

    async fn update(
        &self,
        prior: &State,
        change: &Change,
        outcome: &mut Outcome,
    ) -> Result<(), Diagnostic> {
        apply::update(self, prior, change, outcome).await
    }

    async fn delete(&self, prior: &State, diagnostics: &mut Diagnostics) -> Result<(), Diagnostic> {
        let mut config = self.track("delete", &prior.value, &prior.private)?;
        let Some(object) = config
            .find(diagnostics)
            .await
            .map_err(|error| config.failure("delete", &error))?
        else {
            return Ok(());
        };
        // Not a refusal: Terraform deletes a config before it updates the cluster that drops the
        // pool.
        let users = Users::find(config.rancher, &object, &config.reference, &config.deadline).await;
        config
            .delete()
            .await
            .map_err(|error| config.failure("delete", &error))?;
        diagnostics.extend(users.ok().flatten().map(|users| {
            Diagnostic::warning(
                format!("Machine config {} was in use", config.reference),
                format!(
                    "The machines of {} stay, but Rancher applies no change to that cluster while \
                     a pool names a config that is gone. With create_before_destroy, Terraform \
                     updates the cluster first.",
                    users.names()
                ),
            )
        }));
        Ok(())
    }

    async fn import(&self, target: &Import) -> Result<State, Diagnostic> {
        let forms = format!(
            "The id is kind/namespace/name, such as Amazonec2Config/fleet-default/nc-web-x7k2p. \
             The kinds are {}.",
            listed(DRIVERS.iter().map(|driver| driver.kind.name))
        );
        let id = match target {
            Import::Id(id) => id.trim().to_owned(),
            Import::Identity(identity) => [
                identity.get("kind").text(),
                namespace(identity),
                identity.get("name").text(),
            ]
            .join("/"),
        };
        let (driver, reference) = parse_id(&id).ok_or_else(|| import_miss(WHAT, &id, &forms))?;
        let mut config = Tracked::new(self.0.briefly()?, WHAT, reference, &[])?;
        let mut value = schema::read_all(driver, &config.find_to_import(&forms).await?);
        value.set("id", config.reference.to_string());
        value.set("kind", driver.kind.name);
        value.set("name", config.reference.name.as_str());
        Ok(config.state(adopted(value)))
    }

    fn move_from(&self, source: &Stored) -> Result<State, Diagnostic> {
        source.require("rancher2_machine_config_v2", 0)?;
        let value = fields::from_upstream(&FIELDS, &schema::block().conform(&source.json));
        locate(&value)?;
        Ok(State {
            value: adopted(value),
            private: Vec::new(),
        })
    }

    fn generate_config(&self, state: &Value) -> Option<Value> {
        let mut config = fields::to_config(&FIELDS, state);
        config.set(
            "generate_name",
            state
                .get("generate_name")
                .as_str()
                .or(state.get("name").as_str()),
        );
        Some(config)
    }
}

impl MachineConfig {
    /// The object of `value`, with the time that its `timeouts` allow for `step`.
    fn track(&self, step: &str, value: &Value, private: &[u8]) -> Result<Tracked<'_>, Diagnostic> {
        let connection = self.0.within(TIMEOUTS.limit(value, step))?;
        Tracked::new(connection, WHAT, locate(value)?.1, private)
    }

    /// The machines that an edit would rebuild, in words; `None` if no pool uses the config.
    async fn machines_at_stake(&self, reference: &ObjectRef) -> Option<String> {
        let unlisted = |reason: &str| {
            Some(format!(
                "every machine of the pools that use it. Those could not be looked up: {reason}"
            ))
        };
        let Ok(config) = self
            .0
            .briefly()
            .and_then(|connection| Tracked::new(connection, WHAT, reference.clone(), &[]))
        else {
            return unlisted("the provider's settings are not known yet");
        };
        match users_of(&config).await {
            Ok(users) => Some(users?.machines(config.rancher, &config.deadline).await),
            Err(error) => unlisted(&error.to_string()),
        }
    }
}

async fn users_of(config: &Tracked<'_>) -> Result<Option<Users>, Error> {
    let object = config
        .rancher
        .client
        .get(&config.reference, &config.deadline)
        .await?;
    Users::find(config.rancher, &object, &config.reference, &config.deadline).await
}

fn namespace(value: &Value) -> &str {
    Some(value.get("fleet_namespace").text())
        .filter(|name| !name.is_empty())
        .unwrap_or(DEFAULT_NAMESPACE)
}

fn locate(value: &Value) -> Result<(&'static Driver, ObjectRef), Diagnostic> {
    let kind = value.get("kind").text();
    let driver = Driver::of_kind(kind).ok_or_else(|| {
        let detail = format!(
            "The state has the kind {kind:?}. Remove the resource with `terraform state rm`, and \
             import it."
        );
        Diagnostic::error("Unknown kind of machine config", detail)
    })?;
    Ok((
        driver,
        driver
            .kind
            .named(namespace(value), value.get("name").text()),
    ))
}

fn parse_id(id: &str) -> Option<(&'static Driver, ObjectRef)> {
    let (kind, rest) = id.split_once('/')?;
    let (namespace, name) = rest.split_once('/').unwrap_or((DEFAULT_NAMESPACE, rest));
    let driver = Driver::of_kind(kind)?;
    (label::is_dns_label(namespace) && label::is_subdomain(name))
        .then(|| (driver, driver.kind.named(namespace, name)))
}

/// Finishes the state of a config that came by import or move.
fn adopted(mut value: Value) -> Value {
    drop_bookkeeping(&mut value);
    value.set(Impact::ATTRIBUTE, Impact::None);
    value
}
