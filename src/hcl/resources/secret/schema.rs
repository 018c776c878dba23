//! The arguments of a Secret, and their way to its object and back.

use serde_json::Value as Json;

use crate::fields::{self, Field, Literal};
use crate::hcl::resources::object;
use crate::hcl::write_only::{SecretArgument, secret_argument};
use crate::kube::{Object, label};
use crate::rancher::ClusterId;
use crate::rancher::secret::{self, AUTHORIZING, Data};
use crate::terraform::Presence::Computed;
use crate::terraform::{Approved, Attribute, Block, Diagnostic, Diagnostics, Path, Type, Value};

const DESCRIPTION: &str = "\
A Kubernetes Secret, such as a registry login, a file for nodes or a cloud provider's configuration. One that a \
cluster's spec names belongs in `local`, in that cluster's `fleet_namespace`. New data in such a Secret restarts the \
nodes that get it: the plan names the clusters, and the apply waits for them.

A standard user may create a Secret there, but not read, change or delete it. The resource then stays in state as it \
was written, and each plan says so. The same goes for a Secret in a cluster whose agent is disconnected.";

pub const DEFAULT_NAMESPACE: &str = "default";
const LARGEST_DATA: usize = 1 << 20;
pub const DATA: SecretArgument = secret_argument!("data");
pub const AUTHORIZED: &str = "authorized_clusters";

#[rustfmt::skip]
pub const FIELDS: &[Field] = &[
    Field::text("cluster_id", "", "The cluster that holds the Secret: `local` for Rancher's own, `namespace/name` or a `c-m-…` id.")
        .identifying().unsent().forces_replacement(),
    Field::text("name", "/metadata/name", "The Secret's name.").identifying().forces_replacement(),
    Field::text("namespace", "/metadata/namespace", "The Secret's namespace.")
        .assumed(Literal::Text(DEFAULT_NAMESPACE)).forces_replacement(),
    Field::text("type", "/type", "The Secret's type, such as `kubernetes.io/basic-auth` for a registry login.")
        .assumed(Literal::Text("Opaque")).forces_replacement(),
    Field::flag("immutable", "/immutable", "Freezes the data, so that changing it, or turning this off, replaces the resource.")
        .assumed(Literal::Bool(false)),
    Field::labels("/metadata/labels"),
    Field::annotations("/metadata/annotations"),
];

pub fn block() -> Block {
    fields::block(DESCRIPTION, FIELDS)
        .with_attributes(DATA.attributes(Type::map(Type::String), "All that the Secret holds, as plain text, apart from what Kubernetes adds to a service account's token."))
        .with_attributes([
            Attribute::optional(
                AUTHORIZED,
                Type::set(Type::String),
                "The names of the clusters that may use the Secret in `machine_selector_files` or as a `secret://` \
                 setting. It sets the two annotations that Rancher checks. A registry login needs none.",
            ),
            object::wait_attribute(),
            Computed.text("id", "The cluster's management id, `.`, and the Secret's `namespace/name`."),
            Computed.text("resource_version", "The object's version when it was last read."),
        ])
}

pub fn validate_address(config: &Value, diagnostics: &mut Diagnostics) {
    let mut refuse = |name, detail| diagnostics.push(Diagnostic::invalid(name, detail));
    if let Some(id) = config.get("cluster_id").non_empty()
        && ClusterId::parse(id).is_none()
    {
        let forms = ClusterId::FORMS;
        let detail = format!("{id:?} names no cluster. Use \"local\" for Rancher's own. {forms}");
        refuse("cluster_id", detail);
    }
    for (name, is_valid) in [
        ("name", label::is_subdomain as fn(&str) -> bool),
        ("namespace", label::is_dns_label),
    ] {
        if let Some(given) = config.get(name).non_empty().filter(|text| !is_valid(text)) {
            let detail = format!(
                "{given:?} is not a Kubernetes name. Use lower-case letters, digits and '-'."
            );
            refuse(name, detail);
        }
    }
}

pub fn validate(config: &Value, diagnostics: &mut Diagnostics) {
    DATA.validate(config, &Path::default(), diagnostics);
    validate_address(config, diagnostics);
    let mut refuse = |name, detail| diagnostics.push(Diagnostic::invalid(name, detail));

    // The key is not quoted: it is part of a sensitive value.
    let (name, data) = DATA.given(config);
    let is_of_key = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let is_key = |key: &str| (1..=253).contains(&key.len()) && key.chars().all(is_of_key);
    if !data.entries().all(|(key, _)| is_key(key)) {
        let detail =
            format!("Each key of {name} must be 1 to 253 letters, digits, '-', '_' and '.'.");
        refuse(name, detail);
    }

    if data.bytes() > LARGEST_DATA {
        let detail = format!(
            "{name} is larger than the 1 MiB that a Secret holds. Split it between Secrets."
        );
        refuse(name, detail);
    }

    let Value::List(authorized) = config.get(AUTHORIZED) else {
        return;
    };
    let mut clusters = authorized.iter().filter_map(Value::as_str);
    if let Some(cluster) = clusters.find(|name| !label::is_subdomain(name)) {
        let detail = format!(
            "{cluster:?} is not a cluster's name. Give each name by itself, without its namespace."
        );
        refuse(AUTHORIZED, detail);
    }
    let is_annotated = |key: &&str| config.get("annotations").get(key).as_str().is_some();
    if let Some(key) = AUTHORIZING.into_iter().find(is_annotated) {
        let detail =
            format!("{AUTHORIZED} sets the annotation {key}. Take that out of annotations.");
        refuse(AUTHORIZED, detail);
    }
}

/// A `data` or `data_wo` value without its nulls.
pub fn data_of(value: &Value) -> Data {
    value
        .entries()
        .filter_map(|(key, value)| Some((key.to_owned(), value.as_str()?.to_owned())))
        .collect()
}

/// The data to write; `None` if the plan leaves it as it is.
pub fn new_data(prior: &Value, planned: &Value, write_only: &Value) -> Option<Data> {
    let wanted = data_of(DATA.to_send(prior, planned, write_only)?);
    let is_there = DATA.is_in_state(prior) && data_of(prior.get(DATA.plain)) == wanted;
    (!is_there).then_some(wanted)
}

/// Makes the change from `prior` to `wanted`, and that of the data and the authorized clusters.
pub fn write(prior: &Value, wanted: &Value, change: &Approved, object: &mut Object) {
    let annotated = |table: &Value, arguments: &Value| {
        let (mut value, clusters) = (table.clone(), names(arguments.get(AUTHORIZED)).join(","));
        let mut annotations = table.get("annotations").clone();
        for key in AUTHORIZING.iter().filter(|_| !clusters.is_empty()) {
            annotations.set(key, clusters.as_str());
        }
        value.set("annotations", annotations);
        value
    };
    let (before, after) = (annotated(prior, prior), annotated(wanted, &change.planned));
    fields::write(FIELDS, &before, &after, &mut object.0);
    if let Some(data) = new_data(prior, &change.planned, &change.write_only) {
        let mut whole = secret::data(object);
        // State tells which keys the plan changes. Without it, the data is written whole.
        let (is_known, before) = (DATA.is_in_state(prior), data_of(prior.get(DATA.plain)));
        let is_anothers = |key: &String| is_known && !before.contains_key(key);
        whole.retain(|key, _| {
            data.contains_key(key) || is_anothers(key) || is_filled_in(object, key)
        });
        let is_changed = |(key, value): &(String, String)| before.get(key) != Some(value);
        whole.extend(data.into_iter().filter(is_changed));
        secret::set_data(object, &whole);
    }
}

pub fn refresh(prior: &Value, object: &Object) -> Value {
    let mut value = fields::refresh(FIELDS, prior, &object.0);
    let mut data = secret::data(object);
    data.retain(|key, _| !is_filled_in(object, key) || !prior.get(DATA.plain).get(key).is_null());
    if DATA.is_in_state(prior) && data_of(prior.get(DATA.plain)) != data {
        value.set(DATA.plain, Value::from(&Json::from_iter(data)));
    }
    let authorized = prior.get(AUTHORIZED);
    if !authorized.is_null() {
        let mut lists = authorized_in(object).into_iter();
        if let Some(drifted) = lists.find(|live| *live != names(authorized)) {
            value.set(AUTHORIZED, Value::list(drifted));
        }
        // Left in `annotations` by a move or import, they would outlast the argument.
        if let Some(Value::Map(annotations)) = value.get_mut("annotations") {
            annotations.retain(|key, _| !AUTHORIZING.contains(&key.as_str()));
        }
    }
    value.set("resource_version", object.resource_version());
    value
}

/// The state of an imported Secret. It has the data, so that a matching configuration plans no
/// change.
pub fn read_all(object: &Object) -> Value {
    let mut value = fields::read_all(FIELDS, &object.0);
    value.set(DATA.plain, Value::Map(Default::default()));
    let [files, settings] = authorized_in(object);
    if !files.is_empty() && files == settings {
        value.set(AUTHORIZED, Value::list(files));
    }
    refresh(&value, object)
}

/// Whether Kubernetes writes this key itself. Taking out a `token` would revoke it.
fn is_filled_in(secret: &Object, key: &str) -> bool {
    secret.text("/type") == "kubernetes.io/service-account-token"
        && ["token", "ca.crt", "namespace"].contains(&key)
}

fn names(set: &Value) -> Vec<&str> {
    sorted(set.items().iter().map(Value::text))
}

fn authorized_in(object: &Object) -> [Vec<&str>; 2] {
    AUTHORIZING.map(|key| sorted(object.annotation(key).split(',')))
}

fn sorted<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let names = std::collections::BTreeSet::from_iter(names.filter(|name| !name.is_empty()));
    names.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_kubernetes_cannot_store_is_refused_at_its_argument() {
        let refused = |argument: &str, kibibytes: usize| {
            let mut config = json!({"cluster_id": "local", "name": "a", "data": {}});
            config[argument] = json!({"a": "x".repeat(kibibytes << 10)});
            let (config, mut diagnostics) = (block().conform(&config), Diagnostics::new());
            fields::validate(FIELDS, &config, &Path::default(), &mut diagnostics);
            validate(&config, &mut diagnostics);
            String::from_iter(diagnostics.iter().map(|error| error.path.to_string()))
        };
        assert_eq!([refused("data", 1000), refused("data", 1025)], ["", "data"]);
        assert_eq!(
            [refused("annotations", 255), refused("annotations", 257)],
            ["", "annotations"]
        );
    }
}
