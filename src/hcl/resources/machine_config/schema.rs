//! The arguments of a machine config, and their way to its object and back.

use std::sync::LazyLock;

use serde_json::Value as Json;

use super::drivers::{DRIVERS, Driver, harvester};
use crate::cluster::spec::Impact;
use crate::fields::{self, Field, Literal};
use crate::hcl::resources::object::require_one_block;
use crate::kube::{Object, label};
use crate::rancher::DEFAULT_NAMESPACE;
use crate::terraform::Presence::{Computed, Optional, Required};
use crate::terraform::{Block, Diagnostic, Diagnostics, Path, Value};

const DESCRIPTION: &str = "How a node driver builds the machines of a pool. It takes exactly one \
                           driver block.\n\n**Changing anything in the driver block rebuilds every \
                           machine of the pools that use the config.** The plan names them, and \
                           sets `change_impact` to `replace`. An option that is left out gets the \
                           default given here when the config is created, and one that is `\"\"` \
                           or `[]` gets the driver's own. The provider does not manage such an \
                           option afterwards. Taking an option out of the configuration resets \
                           it.\n\nA config serves one cluster, and Rancher deletes it with that \
                           cluster. Rancher also deletes configs that no pool has used, each \
                           night.";

const METADATA: &[Field] = &[
    Field::text(
        "fleet_namespace",
        "/metadata/namespace",
        "The namespace of the cluster that will use it.",
    )
    .assumed(Literal::Text(DEFAULT_NAMESPACE))
    .forces_replacement(),
    Field::labels("/metadata/labels"),
    Field::annotations("/metadata/annotations"),
];

/// The whole table. A driver's block stands for the object itself, which no pointer can say, so
/// JSON goes through [`write`] and [`refresh`].
pub static FIELDS: LazyLock<Vec<Field>> = LazyLock::new(|| {
    let blocks = DRIVERS
        .iter()
        .map(|driver| Field::block(driver.block, "", driver.options, driver.doc));
    METADATA.iter().copied().chain(blocks).collect()
});

pub fn block() -> Block {
    fields::block(DESCRIPTION, &FIELDS).with_attributes([
        Required.text(
            "generate_name",
            "The middle of the name: `web` gives one like `nc-web-x7k2p`. A change replaces \
                 the resource.",
        ),
        Optional.flag(
            "wait_for_rollout",
            "Whether an edit waits until the machines are rebuilt. By default it waits for each \
             cluster that has ever been ready.",
        ),
        Computed.text("id", "The config's `namespace/name`."),
        Computed.text("kind", "The kind, for a pool's `machine_config`."),
        Computed.text("name", "The name, for a pool's `machine_config`."),
        Computed.text(
            "resource_version",
            "The object's version when it was last read.",
        ),
        Impact::attribute(),
    ])
}

pub fn validate(config: &Value, diagnostics: &mut Diagnostics) {
    let blocks = DRIVERS.iter().map(|driver| driver.block);
    require_one_block(blocks.collect(), config, diagnostics);

    if let [options] = config.get("harvester_config").items() {
        let path = Path::from("harvester_config").index(0);
        harvester::validate(options, &path, diagnostics);
    }
    if let Some(middle) = config.get("generate_name").as_str()
        && !label::is_subdomain(&new_name(middle))
    {
        let detail =
            format!("{middle:?} cannot be part of a name. Use lower-case letters, digits and '-'.");
        diagnostics.push(Diagnostic::invalid("generate_name", detail));
    }
}

/// What `metadata.generateName` holds for a `generate_name`.
pub fn name_prefix(middle: &str) -> String {
    format!("nc-{middle}-")
}

/// A name as the API server would generate it. Knowing it beforehand makes a lost reply harmless.
pub fn new_name(middle: &str) -> String {
    const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    let random = (0..5)
        .filter_map(|_| fastrand::choice(ALPHABET))
        .map(|byte| char::from(*byte));
    name_prefix(middle).chars().take(58).chain(random).collect()
}

pub fn write(driver: &Driver, prior: &Value, wanted: &Value, object: &mut Json) {
    fields::write(METADATA, prior, wanted, object);
    let [prior, wanted] = [prior, wanted].map(|value| value.block(driver.block));
    fields::write(driver.options, prior, wanted, object);
}

pub fn refresh(driver: &Driver, prior: &Value, object: &Object) -> Value {
    let mut value = fields::refresh(METADATA, prior, &object.0);
    let options = fields::refresh(driver.options, prior.block(driver.block), &object.0);
    value.set(driver.block, Value::list([options]));
    value.set("resource_version", object.resource_version());
    value
}

/// The state of an imported object. If it does not say what its `generate_name` was, its name stands in.
pub fn read_all(driver: &Driver, object: &Object) -> Value {
    let mut value = refresh(driver, &fields::read_all(METADATA, &object.0), object);
    let prefix = object.text("/metadata/generateName");
    let rest = prefix.strip_prefix("nc-");
    value.set(
        "generate_name",
        rest.and_then(|rest| rest.strip_suffix('-'))
            .unwrap_or(object.name()),
    );
    value
}
