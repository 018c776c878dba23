//! The arguments of a cloud credential, and their way to its flat form and back.
//!
//! Secrets are not in the table, which would bring a write-only value into state.

use std::sync::LazyLock;

use serde_json::Value as Json;

use super::drivers::{DRIVERS, Driver};
use crate::fields::{self, Field, Owned, Planned};
use crate::hcl::resources::object;
use crate::hcl::resources::object::require_one_block;
use crate::hcl::write_only::SecretArgument;
use crate::kube::text;
use crate::rancher::credential;
use crate::seal::seal;
use crate::terraform::Presence::Computed;
use crate::terraform::{Approved, Block, Diagnostic, Diagnostics, Path, Type, Value};

const DESCRIPTION: &str = "\
The login with which Rancher builds machines or stores etcd snapshots. It takes exactly one driver block.

Rotating a secret keeps the `id` and rebuilds no machine. It restarts the etcd nodes of each cluster whose \
snapshots use the credential: the plan names those, and the apply waits for them.

Each secret has a write-only form that stays out of state. \
One that is changed in Rancher shows as drift, and state gets only its digest. \
White space around a value, such as a file's final newline, is not stored, and is not drift. \
A credential cannot be deleted while a cluster, a pool or a cluster's snapshots use it.";

pub static FIELDS: LazyLock<Vec<Field>> = LazyLock::new(|| {
    let common = [
        Field::text(
            "name",
            "/name",
            "The name that Rancher shows. It need not be unique.",
        )
        .identifying(),
        Field::text(
            "description",
            "/description",
            "A note that Rancher shows beside the name.",
        ),
        Field::labels("/labels"),
        Field::annotations("/annotations"),
    ];
    let blocks = DRIVERS
        .iter()
        .map(|driver| Field::block(driver.block, driver.pointer, driver.settings, driver.doc));
    common.into_iter().chain(blocks).collect()
});

pub fn block() -> Block {
    let mut block = fields::block(DESCRIPTION, &FIELDS);
    for (nested, driver) in block.blocks.iter_mut().zip(DRIVERS) {
        for secret in driver.secrets {
            let forms = secret.argument.attributes(Type::String, secret.doc);
            nested.block.attributes.extend(forms);
        }
    }
    block.with_attributes([
        object::wait_attribute(),
        Computed.text(
            "id",
            "An id such as `cattle-global-data:cc-x7k2p`, for a cluster's \
                 `cloud_credential_secret_name`.",
        ),
        Computed.text(
            "driver",
            "The driver that the block is for. A change replaces the resource.",
        ),
    ])
}

pub fn validate(config: &Value, diagnostics: &mut Diagnostics) {
    let blocks = DRIVERS.iter().map(|driver| driver.block);
    require_one_block(blocks.collect(), config, diagnostics);

    let Some(driver) = Driver::written_in(config) else {
        return;
    };
    let block = config.block(driver.block);
    let path = Path::from(driver.block).index(0);
    for secret in driver.secrets {
        let (name, value) = secret.argument.given(block);
        if name == "kubeconfig_content" && value.is_null() {
            let detail = "Set kubeconfig_content or kubeconfig_content_wo. The kube_config of the \
                          data source rke2_cluster_v2 is null unless generate_kube_config is true.";
            diagnostics.push(Diagnostic::invalid(name, detail).at(path.attribute(name)));
            continue;
        }
        secret.argument.validate(block, &path, diagnostics);
        let problem = match value.as_str() {
            // An application credential of OpenStack has no password.
            Some("") if driver.name != "openstack" => "must not be empty",
            Some(key_file)
                if secret.key == "authEncodedJson"
                    && !serde_json::from_str(key_file).is_ok_and(|json: Json| json.is_object()) =>
            {
                "must be the JSON of a key file, not its path or its base64"
            }
            _ => continue,
        };
        let detail = format!("{name} {problem}.");
        diagnostics.push(Diagnostic::invalid(name, detail).at(path.attribute(name)));
    }
}

/// The table's plan, made without the secrets, with those that belong in state put back.
pub fn plan(prior: &Value, config: &Value, owned: Option<&Owned>) -> Planned {
    let Some(driver) = Driver::written_in(config) else {
        return fields::plan(&FIELDS, prior, config, owned);
    };
    let (written, mut settings) = (config.block(driver.block), config.clone());
    let names = driver.settings.iter().map(|field| field.name);
    let block = names.map(|name| (name, written.get(name).clone()));
    settings.set(driver.block, Value::list([Value::object(block)]));

    let mut planned = fields::plan(&FIELDS, prior, &settings, owned);
    if let Some(block) = planned.value.block_mut(driver.block) {
        for secret in driver.secret_arguments() {
            block.copy_from(written, [secret.plain, secret.version]);
            block.set(secret.write_only, Value::Null);
        }
    }
    planned
}

/// Whether a plan changes what the credential holds, as opposed to how it is labelled.
pub fn has_new_content(
    driver: &Driver,
    prior: &Value,
    planned: &Value,
    write_only: &Value,
) -> bool {
    let [before, after, write_only] =
        [prior, planned, write_only].map(|value| value.block(driver.block));
    let is_new = |argument: SecretArgument| {
        let sent = argument.to_send(before, after, write_only);
        let stored = before.get(argument.plain);
        sent.is_some_and(|sent| sent != stored && sealed(prior, sent.text()) != stored.text())
    };
    driver.secret_arguments().any(is_new) || !fields::equivalent(driver.settings, before, after)
}

pub fn write(driver: &Driver, prior: &Value, wanted: &Value, change: &Approved, flat: &mut Json) {
    let [before, planned, write_only] =
        [prior, &change.planned, &change.write_only].map(|value| value.block(driver.block));
    let unedited = flat.clone();
    // Secrets come first, so that the table never finds the driver's member empty and drops it.
    for secret in driver.secrets {
        if let Some(value) = secret.argument.to_send(before, planned, write_only) {
            flat[driver.member()][secret.key] = value.text().into();
        }
    }
    fields::write(&FIELDS, prior, wanted, flat);
    credential::trim_edits(flat, &unedited);
}

pub fn refresh(driver: &Driver, prior: &Value, flat: &Json) -> Value {
    let mut flat = flat.clone();
    credential::untrim(&mut flat, &as_written(driver, prior));
    let mut value = fields::refresh(&FIELDS, prior, &flat);
    let (before, member) = (prior.block(driver.block), &flat[driver.member()]);
    let mut block = fields::refresh(driver.settings, before, member);
    for secret in driver.secrets {
        if !secret.argument.is_in_state(before) {
            continue;
        }
        let (name, live) = (secret.argument.plain, text(&member[secret.key]));
        // State holds no secret that the configuration did not put there.
        match live == before.get(name).text() {
            true => block.set(name, live),
            false => block.set(name, sealed(prior, live)),
        }
    }
    value.set(driver.block, Value::list([block]));
    value
}

pub fn sealed(state: &Value, secret: &str) -> String {
    seal(state.get("id").text(), secret.trim())
}

/// The flat form of what state holds.
fn as_written(driver: &Driver, state: &Value) -> Json {
    let mut flat = Json::Null;
    for secret in driver.secrets {
        let value = state.block(driver.block).get(secret.argument.plain);
        flat[driver.member()][secret.key] = value.as_str().into();
    }
    fields::write(&FIELDS, &Value::Null, state, &mut flat);
    flat
}

/// The state of an imported credential. It has the secrets, so that a matching configuration plans
/// no change.
pub fn read_all(driver: &Driver, flat: &Json) -> Value {
    let mut value = fields::read_all(&FIELDS, flat);
    let (member, secrets) = (&flat[driver.member()], driver.secrets.iter());
    let secrets = secrets.map(|one| (one.argument.plain, text(&member[one.key]).into()));
    value.set(driver.block, Value::list([Value::object(secrets)]));
    value.set("driver", driver.name);
    refresh(driver, &value, flat)
}
