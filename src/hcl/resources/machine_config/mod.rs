//! `rke2_machine_config_v2`: how a node driver builds the machines of a pool.

mod drivers;
mod plan;
mod schema;

use async_trait::async_trait;
use serde_json::Value as Json;

use super::object::{ObjectKind, ObjectPlan, Verb};
use crate::cluster::plan::UnsafeChange;
use crate::cluster::spec::{Impact, ReferencedKind};
use crate::fields::{self, Field, Owned};
use crate::kube::{Error, Object, ObjectRef, label};
use crate::rancher::{DEFAULT_NAMESPACE, Rancher};
use crate::terraform::{Approved, Block, Diagnostic, Diagnostics, Import, Result, Value};
use crate::wording::listed;
use drivers::{DRIVERS, Driver};
use schema::FIELDS;

pub struct MachineConfig(&'static Driver);

#[async_trait]
impl ObjectKind for MachineConfig {
    const KIND: ReferencedKind = ReferencedKind::MachineConfig;
    const UNSAFE_CHANGES: &[UnsafeChange] = &[UnsafeChange::EtcdLoss, UnsafeChange::BlockedDrain];
    const UPSTREAM: &str = "rancher2_machine_config_v2";
    const IDENTITY: &[&str] = &["kind", "fleet_namespace", "name"];
    const RECORDS_IMPORTS: bool = false;
    const GENERATED_FROM: Option<&[&str]> = Some(&["generate_name"]);

    fn fields() -> &'static [Field] {
        &FIELDS
    }

    fn block() -> Block {
        schema::block()
    }

    fn validate(config: &Value, diagnostics: &mut Diagnostics) {
        schema::validate(config, diagnostics);
    }

    fn plan(prior: &Value, config: &Value, owned: Option<&Owned>) -> Result<ObjectPlan> {
        if prior.is_null() {
            return Ok(plan::for_create(config));
        }
        Ok(plan::for_update(Self::of(prior)?.0, prior, config, owned))
    }

    fn of(value: &Value) -> Result<Self> {
        let kind = value.get("kind").text();
        Driver::of_kind(kind).map(Self).ok_or_else(|| {
            let detail = format!(
                "The state has the kind {kind:?}. Remove the resource with `terraform state rm`, \
                 and import it."
            );
            Diagnostic::error("Unknown kind of machine config", detail)
        })
    }

    fn locate(&self, value: &Value) -> ObjectRef {
        let name = value.get("name").text();
        self.0.kind.named(namespace(value), name)
    }

    fn id(reference: &ObjectRef) -> String {
        reference.to_string()
    }

    fn import_id(reference: &ObjectRef) -> String {
        format!("{}/{reference}", reference.kind.name)
    }

    async fn place(&self, _: &Rancher, planned: &mut Value) -> Result<ObjectRef> {
        let name = schema::new_name(planned.get("generate_name").text());
        planned.set("name", name);
        Ok(self.locate(planned))
    }

    fn body(&self, reference: &ObjectRef, Approved { planned, .. }: &Approved) -> Json {
        let mut object = reference.skeleton();
        object["metadata"]["generateName"] =
            schema::name_prefix(planned.get("generate_name").text()).into();
        schema::write(self.0, &Value::Null, planned, &mut object);
        object
    }

    fn defaults(&self, change: &Approved) -> Vec<&'static str> {
        let written = change.outline().get(self.0.block).at(0);
        self.0
            .options
            .iter()
            .filter(|option| !written.get(option.name).is_set())
            .map(|option| option.pointer.trim_start_matches('/'))
            .collect()
    }

    fn write(&self, prior: &Value, wanted: &Value, _: &Approved, object: &mut Object) {
        schema::write(self.0, prior, wanted, &mut object.0);
    }

    fn has_new_content(&self, _: &Value, change: &Approved) -> bool {
        *change.planned.get(Impact::ATTRIBUTE) == Impact::Replace.into()
    }

    fn refresh(&self, prior: &Value, object: &Object) -> Value {
        schema::refresh(self.0, prior, object)
    }

    fn id_forms() -> String {
        format!(
            "The id is kind/namespace/name, such as Amazonec2Config/fleet-default/nc-web-x7k2p. \
             The kinds are {}.",
            listed(DRIVERS.iter().map(|driver| driver.kind.name))
        )
    }

    async fn parse(_: &Rancher, target: &Import) -> Result<Option<ObjectRef>> {
        let (kind, namespace, name) = match target {
            Import::Id(id) => match *Vec::from_iter(id.trim().split('/')) {
                [kind, name] => (kind, DEFAULT_NAMESPACE, name),
                [kind, namespace, name] => (kind, namespace, name),
                _ => return Ok(None),
            },
            Import::Identity(identity) => (
                identity.get("kind").text(),
                namespace(identity),
                identity.get("name").text(),
            ),
        };
        let is_valid = label::is_dns_label(namespace) && label::is_subdomain(name);
        let driver = Driver::of_kind(kind).filter(|_| is_valid);
        Ok(driver.map(|driver| driver.kind.named(namespace, name)))
    }

    fn imported(_: &Import, reference: &ObjectRef, object: &Object) -> Result<Value> {
        let kind = reference.kind.name;
        let Self(driver) = Self::of(&Value::object([("kind", kind.into())]))?;
        let mut value = schema::read_all(driver, object);
        value.set("kind", kind);
        value.set("name", object.name());
        value.set(Impact::ATTRIBUTE, Impact::None);
        Ok(value)
    }

    fn moved(upstream: &Value) -> Result<Value> {
        Self::of(upstream)?;
        let mut value = fields::from_upstream(&FIELDS, upstream);
        value.set(Impact::ATTRIBUTE, Impact::None);
        Ok(value)
    }

    fn config(state: &Value) -> Option<Value> {
        let mut config = fields::to_config(&FIELDS, state);
        config.copy_from(state, ["generate_name"]);
        Some(config)
    }

    async fn creation_warning(&self, rancher: &Rancher) -> Option<Diagnostic> {
        let summary = format!("Rancher's {} node driver is not active", self.0.title);
        let detail = "Rancher takes a machine config only for an active driver, so the apply will \
                      fail unless it activates the driver first. An administrator can do so under \
                      Cluster Management, Drivers, Node Drivers.";
        let warning = Diagnostic::warning(summary, detail).at(self.0.block);
        (rancher.serves(self.0.kind).await == Ok(false)).then_some(warning)
    }

    fn advice(&self, verb: Verb, error: &Error) -> Option<String> {
        (verb == Verb::Create && matches!(error, Error::NotServed(_))).then(|| {
            format!(
                "Rancher serves this kind only while its {} node driver is active. Activate the \
                 driver, and apply again.",
                self.0.title
            )
        })
    }
}

fn namespace(value: &Value) -> &str {
    let given = value.get("fleet_namespace").non_empty();
    given.unwrap_or(DEFAULT_NAMESPACE)
}
