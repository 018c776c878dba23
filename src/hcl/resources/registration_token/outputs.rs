//! The token's outputs, and which of them state may hold.

use crate::hcl::token_outputs::{WITHOUT_TOKEN, standalone_attributes, standalone_outputs};
use crate::rancher::registration::RegistrationToken;
use crate::terraform::{Attribute, Value};

pub const STORE: &str = "store_token";

pub fn set(token: &RegistrationToken, state: &mut Value) {
    let outputs = standalone_outputs(token);
    state.copy_from(&outputs, standalone_attributes().map(|output| output.name));
    drop_unwanted_secrets(state);
}

/// Sets only those that the plan left unknown.
pub fn complete(token: &RegistrationToken, planned: &mut Value) {
    let outputs = standalone_outputs(token);
    for Attribute { name, .. } in standalone_attributes() {
        if planned.get(name).is_unknown() {
            planned.set(name, outputs.get(name).clone());
        }
    }
}

pub fn plan_new(planned: &mut Value) {
    planned.set_unknown(standalone_attributes().map(|output| output.name));
    drop_unwanted_secrets(planned);
}

/// The command without the token stays known, or launch templates would seem to change.
pub fn plan_renewed(planned: &mut Value) {
    let command = planned.get(WITHOUT_TOKEN).clone();
    plan_new(planned);
    planned.set(WITHOUT_TOKEN, command);
}

pub fn plan_kept(prior: &Value, planned: &mut Value) {
    if prior.get(STORE).is_false() || planned.get(STORE).is_unknown() {
        planned.set_unknown(secrets());
    }
    drop_unwanted_secrets(planned);
}

fn drop_unwanted_secrets(value: &mut Value) {
    if value.get(STORE).is_false() {
        secrets().for_each(|name| value.set(name, Value::Null));
    }
}

fn secrets() -> impl Iterator<Item = &'static str> {
    standalone_attributes().filter_map(|output| output.sensitive.then_some(output.name))
}
