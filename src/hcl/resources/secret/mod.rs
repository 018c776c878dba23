//! `rke2_secret_v2`: a Secret that a cluster's spec refers to, or any other.

mod data_source;
mod schema;

pub use data_source::SecretData;

use async_trait::async_trait;
use serde_json::Value as Json;

use super::object::{ObjectKind, ObjectPlan, Verb};
use crate::cluster::checks::ContentChange;
use crate::cluster::spec::ReferencedKind;
use crate::cluster::state::require_managed_cluster;
use crate::fields::{self, Field, Owned};
use crate::kube::{Error, Object, ObjectRef, label};
use crate::rancher::secret::SECRET;
use crate::rancher::{ClusterId, Rancher};
use crate::terraform::{
    Approved, Block, Diagnostic, Diagnostics, Import, Path, Plan, Result, Value,
};
use schema::{AUTHORIZED, DATA, FIELDS};

pub struct Secret;

#[async_trait]
impl ObjectKind for Secret {
    const KIND: ReferencedKind = ReferencedKind::Secret;
    const UPSTREAM: &str = "rancher2_secret_v2";
    const IDENTITY: &[&str] = &["cluster_id", "namespace", "name"];

    fn fields() -> &'static [Field] {
        FIELDS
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
            mut replace,
            left_alone,
            ..
        } = fields::plan(FIELDS, prior, config, owned);
        DATA.hide(&mut value);
        match prior {
            Value::Null => value.set_unknown(["id", "resource_version"]),
            _ => value.copy_from(prior, ["id", "resource_version"]),
        }
        if value != *prior {
            value.set("resource_version", Value::Unknown);
        }

        let changed = DATA.changed(prior, &value);
        if prior.get("immutable").is_true() {
            let thaws = !value.get("immutable").is_true();
            replace.extend(changed.map(Path::from));
            replace.extend(thaws.then(|| Path::from("immutable")));
        }
        let may_differ =
            DATA.given(config).1.has_unknown() || schema::new_data(prior, &value, config).is_some();
        let has_new_data = prior.is_null() || (changed.is_some() && may_differ);
        Ok(ObjectPlan {
            plan: Plan { value, replace },
            content_change: has_new_data.then_some(ContentChange::Certain(Vec::new())),
            left_alone,
        })
    }

    fn withdrawn_from(prior: &Value, planned: &Value) -> Option<Vec<String>> {
        let (before, after) = (prior.get(AUTHORIZED).items(), planned.get(AUTHORIZED));
        let dropped = before.iter().filter(|name| !after.items().contains(name));
        let dropped = Vec::from_iter(dropped.map(|name| name.text().to_owned()));
        (!dropped.is_empty() && !after.has_unknown()).then_some(dropped)
    }

    fn of(_: &Value) -> Result<Self> {
        Ok(Self)
    }

    /// The Secret in state. Its id has the cluster's management id, however `cluster_id` is spelled.
    fn locate(&self, value: &Value) -> ObjectRef {
        parse_id(value.get("id").text()).unwrap_or_else(|| as_written(value))
    }

    fn id(reference: &ObjectRef) -> String {
        format!("{}.{reference}", reference.cluster)
    }

    async fn place(&self, rancher: &Rancher, planned: &mut Value) -> Result<ObjectRef> {
        resolve(rancher, planned).await
    }

    fn body(&self, reference: &ObjectRef, change: &Approved) -> Json {
        let mut object = Object(reference.skeleton());
        schema::write(&Value::Null, &change.planned, change, &mut object);
        object.0
    }

    fn write(&self, prior: &Value, wanted: &Value, change: &Approved, object: &mut Object) {
        schema::write(prior, wanted, change, object);
    }

    fn has_new_content(&self, prior: &Value, change: &Approved) -> bool {
        schema::new_data(prior, &change.planned, &change.write_only).is_some()
    }

    /// That must work for a user who cannot read the Secret.
    fn is_local(&self, prior: &Value, wanted: &Value, change: &Approved) -> bool {
        !self.has_new_content(prior, change)
            && fields::equivalent(FIELDS, prior, wanted)
            && prior.get(AUTHORIZED) == change.planned.get(AUTHORIZED)
    }

    fn refresh(&self, prior: &Value, object: &Object) -> Value {
        schema::refresh(prior, object)
    }

    fn id_forms() -> String {
        "The id is cluster_id.namespace/name, such as local.fleet-default/registry.".into()
    }

    async fn parse(rancher: &Rancher, target: &Import) -> Result<Option<ObjectRef>> {
        match target {
            Import::Id(id) => Ok(parse_id(id.trim())),
            Import::Identity(identity) => resolve(rancher, identity).await.map(Some),
        }
    }

    fn imported(target: &Import, reference: &ObjectRef, object: &Object) -> Result<Value> {
        let cluster_id = match target {
            Import::Id(_) => reference.cluster.as_str(),
            Import::Identity(identity) => identity.get("cluster_id").text(),
        };
        let mut value = schema::read_all(object);
        value.set("cluster_id", cluster_id);
        Ok(value)
    }

    fn moved(upstream: &Value) -> Result<Value> {
        Ok(fields::from_upstream(FIELDS, upstream))
    }

    fn config(state: &Value) -> Option<Value> {
        let mut config = fields::to_config(FIELDS, state);
        config.copy_from(state, [DATA.plain, AUTHORIZED]);
        Some(config)
    }

    fn advice(&self, verb: Verb, error: &Error) -> Option<String> {
        let advice = match (verb, error) {
            (Verb::Update, Error::Forbidden(_)) => {
                "The Secret and its state are unchanged. Apply with a token that may get and patch \
                 it, or declare a second Secret under another name and use that."
            }
            (Verb::Delete, Error::Forbidden(_)) => {
                "The Secret stays in Rancher and in state. Have an administrator delete it and run \
                 again, or leave it behind with `terraform state rm`."
            }
            (Verb::Delete, Error::TimedOut(_)) => {
                "The Secret stays in state. Run again, or leave it behind with `terraform state rm`."
            }
            _ => return None,
        };
        Some(advice.into())
    }

    fn unreadable(reference: &ObjectRef) -> Option<Diagnostic> {
        let warning = Diagnostic::warning(
            format!("Secret {reference} cannot be read back"),
            "The token's user may not read it: Rancher lets a standard user create Secrets, but \
             not read, change or delete them. It stays in state as it was last written, and a \
             change made in Rancher goes unnoticed.",
        );
        Some(warning.advise(
            "To manage it fully, have an administrator grant get, patch and delete on this Secret.",
        ))
    }
}

/// A management id is taken as it is: a user may have a Secret in a cluster that they cannot read.
async fn resolve(rancher: &Rancher, value: &Value) -> Result<ObjectRef> {
    let mut reference = as_written(value);
    reference.cluster = match ClusterId::parse(&reference.cluster) {
        Some(ClusterId::Management(id)) => id,
        _ => require_managed_cluster(rancher, &reference.cluster)
            .await?
            .management_id()
            .to_owned(),
    };
    Ok(reference)
}

fn as_written(value: &Value) -> ObjectRef {
    let namespace = value.get("namespace").non_empty();
    ObjectRef {
        cluster: value.get("cluster_id").text().to_owned(),
        ..SECRET.named(
            namespace.unwrap_or(schema::DEFAULT_NAMESPACE),
            value.get("name").text(),
        )
    }
}

fn parse_id(id: &str) -> Option<ObjectRef> {
    let (place, name) = id.split_once('/')?;
    let (cluster, namespace) = place.split_once('.')?;
    let is_valid =
        label::is_dns_label(cluster) && label::is_dns_label(namespace) && label::is_subdomain(name);
    is_valid.then(|| ObjectRef {
        cluster: cluster.to_owned(),
        ..SECRET.named(namespace, name)
    })
}
