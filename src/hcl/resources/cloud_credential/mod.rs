//! `rke2_cloud_credential`: the login with which Rancher builds machines or stores snapshots.

mod drivers;
mod schema;

use async_trait::async_trait;
use serde_json::{Value as Json, json};

use super::object::{ObjectKind, ObjectPlan, Verb};
use crate::cluster::checks::ContentChange;
use crate::cluster::spec::ReferencedKind;
use crate::fields::{self, Field, Owned};
use crate::hcl::OrCannot;
use crate::kube::{CreateId, Error, Object, ObjectRef, label};
use crate::rancher::{Rancher, credential, messages};
use crate::seal::is_sealed;
use crate::terraform::{Approved, Block, Diagnostic, Diagnostics, Import, Plan, Result, Value};
use crate::wording::listed;
use drivers::{DRIVERS, Driver};
use schema::FIELDS;

pub struct CloudCredential(&'static Driver);

#[async_trait]
impl ObjectKind for CloudCredential {
    const KIND: ReferencedKind = ReferencedKind::Credential;
    const UPSTREAM: &str = "rancher2_cloud_credential";
    const IDENTITY: &[&str] = &["id"];
    const GENERATED_FROM: Option<&[&str]> = Some(&["name"]);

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
        let fields::Planned {
            mut value,
            left_alone,
            ..
        } = schema::plan(prior, config, owned);
        let kept = Driver::named(prior.get("driver").text())
            .filter(|driver| !config.block(driver.block).is_null());
        let driver = Driver::written_in(config).or(kept);
        let name = driver.map_or(Value::Unknown, |driver| driver.name.into());
        value.set("driver", name);
        let id = kept.map_or(Value::Unknown, |_| prior.get("id").clone());
        value.set("id", id);
        let is_new =
            kept.is_some_and(|driver| schema::has_new_content(driver, prior, &value, config));
        let replace = Vec::from_iter(kept.is_none().then(|| "driver".into()));
        Ok(ObjectPlan {
            plan: Plan { value, replace },
            content_change: is_new.then_some(ContentChange::Certain(Vec::new())),
            left_alone,
        })
    }

    /// Says which secrets a plan takes back from whoever changed them in Rancher.
    fn update_warning(&self, prior: &Value, planned: &Value) -> Option<Diagnostic> {
        let [before, after] = [prior, planned].map(|value| value.block(self.0.block));
        let is_overwritten = |name: &&str| {
            let (theirs, ours) = (before.get(name).text(), after.get(name).text());
            is_sealed(theirs) && theirs != schema::sealed(prior, ours)
        };
        let id = prior.get("id").text();
        let names = self.0.secret_arguments().map(|secret| secret.plain);
        let names = Vec::from_iter(names.filter(is_overwritten));
        if names.is_empty() {
            return None;
        }
        let detail = format!(
            "The {} in Rancher differs from what was last applied, and this plan overwrites it. To \
             keep Rancher's value, put that value in the configuration, or add the argument to \
             ignore_changes.",
            listed(names)
        );
        let summary = format!("Cloud credential {id} was changed in Rancher");
        Some(Diagnostic::warning(summary, detail))
    }

    fn of(value: &Value) -> Result<Self> {
        let name = value.get("driver").text();
        Driver::named(name).map(Self).ok_or_else(|| {
            let detail = format!(
                "The state has the driver {name:?}. Remove the resource with `terraform state rm`, \
                 and import it."
            );
            Diagnostic::error("Unknown driver of a cloud credential", detail)
        })
    }

    fn locate(&self, value: &Value) -> ObjectRef {
        credential::reference(value.get("id").text())
    }

    fn id(reference: &ObjectRef) -> String {
        credential::id(reference)
    }

    fn body(&self, _: &ObjectRef, change: &Approved) -> Json {
        let mut flat = json!({});
        schema::write(self.0, &Value::Null, &change.planned, change, &mut flat);
        flat
    }

    async fn recover(rancher: &Rancher, marker: &CreateId) -> Result<Option<ObjectRef>> {
        let id = rancher.marked_credential(marker).await;
        let id = id.or_cannot("list the cloud credentials")?;
        Ok(id.as_deref().map(credential::reference))
    }

    fn write(&self, prior: &Value, wanted: &Value, change: &Approved, object: &mut Object) {
        let mut flat = credential::flatten(object);
        schema::write(self.0, prior, wanted, change, &mut flat);
        *object = credential::unflatten(&flat, object);
    }

    fn has_new_content(&self, prior: &Value, change: &Approved) -> bool {
        schema::has_new_content(self.0, prior, &change.planned, &change.write_only)
    }

    fn refresh(&self, prior: &Value, object: &Object) -> Value {
        schema::refresh(self.0, prior, &credential::flatten(object))
    }

    fn id_forms() -> String {
        "The id is the one that a cluster refers to, such as cattle-global-data:cc-x7k2p, or just \
         cc-x7k2p."
            .into()
    }

    async fn parse(_: &Rancher, target: &Import) -> Result<Option<ObjectRef>> {
        let given = match target {
            Import::Id(id) => id.trim(),
            Import::Identity(identity) => identity.get("id").text(),
        };
        // Upstream's ids end in the driver.
        let id = given
            .rsplit_once('.')
            .filter(|(_, driver)| Driver::named(driver).is_some());
        let reference = credential::reference(id.map_or(given, |(id, _)| id));
        let is_valid =
            label::is_dns_label(&reference.namespace) && label::is_subdomain(&reference.name);
        Ok(is_valid.then_some(reference))
    }

    fn imported(_: &Import, reference: &ObjectRef, object: &Object) -> Result<Value> {
        let flat = credential::flatten(object);
        let driver = DRIVERS
            .iter()
            .find(|driver| flat[driver.member()].is_object());
        driver.map(|driver| schema::read_all(driver, &flat)).ok_or_else(|| {
            let detail = format!(
                "{} is a Secret, but not a credential for any of this resource's driver blocks.",
                credential::id(reference)
            );
            Diagnostic::error("Cannot import cloud credential", detail)
        })
    }

    fn moved(upstream: &Value) -> Result<Value> {
        let Self(driver) = Self::of(upstream)?;
        let mut value = fields::from_upstream(&FIELDS, upstream);
        // A block that holds nothing but secrets looks empty to the table.
        let block = fields::from_upstream(driver.settings, upstream.block(driver.block));
        value.set(driver.block, Value::list([block]));
        value.set("driver", driver.name);
        Ok(value)
    }

    fn config(state: &Value) -> Option<Value> {
        let driver = Driver::written_in(state)?;
        let mut config = fields::to_config(&FIELDS, state);
        let secrets = driver.secret_arguments().map(|secret| secret.plain);
        let block = config.block_mut(driver.block)?;
        block.copy_from(state.block(driver.block), secrets);
        Some(config)
    }

    fn advice(&self, _: Verb, error: &Error) -> Option<String> {
        matches!(error, Error::Invalid(reason) if messages::is_inactive_driver(reason)).then(|| {
            format!(
                "Rancher takes {} only while that driver is active. An administrator can activate \
                 it under Cluster Management, Drivers.",
                self.0.block
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shaped(json: Json) -> Value {
        schema::block().conform(&json)
    }

    fn errors(config: Json) -> String {
        let mut diagnostics = Diagnostics::new();
        CloudCredential::validate(&shaped(config), &mut diagnostics);
        diagnostics.into_iter().map(|error| error.detail).collect()
    }

    #[test]
    fn a_google_credential_moves_under_either_of_upstreams_names() {
        for driver in ["google", "googlekubernetesengine"] {
            let block = json!([{"auth_encoded_json": "{}"}]);
            let upstream =
                json!({"name": "a", "driver": driver, "google_credential_config": block});
            let moved = CloudCredential::moved(&shaped(upstream)).unwrap();
            assert_eq!(moved.get("driver").text(), "googlekubernetesengine");
        }
    }

    #[test]
    fn only_openstack_takes_an_empty_secret() {
        let openstack = json!({"openstack_credential_config": [{"password": ""}]});
        assert_eq!(errors(openstack), "");
        let linode = json!({"linode_credential_config": [{"token": ""}]});
        assert_eq!(errors(linode), "token must not be empty.");
    }

    #[test]
    fn a_missing_kubeconfig_points_to_the_data_source() {
        let config = json!({"harvester_credential_config": [{"cluster_type": "imported"}]});
        assert!(errors(config).contains("generate_kube_config"));
    }
}
