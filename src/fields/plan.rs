//! From configuration and prior state to the value that Terraform shows as the plan.
//!
//! Terraform demands that a configured argument is planned as written or as it was in state at the
//! same position, and that there are exactly as many blocks as are written.

use std::slice::from_ref;

use super::items::Keyed;
use super::{Field, Kind, Layout, Owned, equivalent, intent};
use crate::terraform::{Path, Value};

#[derive(Clone, Debug)]
pub struct Planned {
    /// What Terraform shows. Attributes outside the table are as configured.
    pub value: Value,
    /// What Rancher is to hold; see [`intent`].
    pub intent: Value,
    pub replace: Vec<Path>,
    /// Values that stay in Rancher although a reader of the plan might think otherwise.
    pub left_alone: Vec<String>,
}

/// `prior` is null for a create. `owned` is `None` after a move or import, until the first apply.
pub fn plan(fields: &[Field], prior: &Value, config: &Value, owned: Option<&Owned>) -> Planned {
    let known_owned = owned.unwrap_or(Owned::nothing());
    let mut value = complete(fields, prior, config, known_owned);
    let intent = intent(fields, prior, &value, known_owned);

    let configured = Owned::by(fields, config);
    let mut left_alone = configured.others_in(fields, &intent);
    if let Some(owned) = owned {
        // Under an unknown, `configured` lacks values that the resource owns and may yet remove.
        let others = owned.others_in(fields, &intent);
        let still_shown = configured.others_in(fields, &value);
        left_alone.retain(|path| others.contains(path) && !still_shown.contains(path));
    }

    keep_prior_spelling(fields, prior, config, &mut value);

    let replacing = fields
        .iter()
        .filter(|field| field.forces_replacement && !prior.is_null());
    let replace = replacing
        .filter(|field| value.get(field.name) != prior.get(field.name))
        .map(|field| field.name.into())
        .collect();
    Planned {
        value,
        intent,
        replace,
        left_alone,
    }
}

/// The configuration with every argument that it leaves out filled in.
fn complete(fields: &[Field], prior: &Value, config: &Value, owned: &Owned) -> Value {
    if config.is_unknown() {
        return Value::Unknown;
    }
    let mut completed = config.clone();
    for field in fields {
        let (prior, config) = (prior.get(field.name), config.get(field.name));
        let under = owned.under(field.name);
        let value = match field.kind {
            Kind::Blocks(layout, inner) if !config.is_unknown() => {
                complete_blocks(layout, inner, prior, config, under)
            }
            Kind::Value(_) if !field.is_set_by(config) && field.driver_option => {
                match (prior.is_null() || owned.has(field.name), config) {
                    (true, Value::Null) => field.omitted(),
                    (true, _) => continue,
                    (false, _) => prior.clone(),
                }
            }
            _ if !config.is_null() => continue,
            Kind::SharedMap => {
                let others = prior.entries().filter(|(key, _)| !under.has(key));
                Value::object(others.map(|(key, value)| (key, value.clone())))
            }
            _ if field.default.is_some() || field.unsent || prior.is_null() => field.omitted(),
            _ if owned.has(field.name) && !field.sticky => field.unset(),
            _ => prior.clone(),
        };
        completed.set(field.name, value);
    }
    completed
}

fn complete_blocks(
    layout: Layout,
    fields: &[Field],
    prior: &Value,
    config: &Value,
    owned: &Owned,
) -> Value {
    let Some(key) = layout.key() else {
        let prior = match layout.is_single() {
            true => layout.pick(prior),
            false => &Value::Null,
        };
        let items = config.items().iter();
        return Value::list(items.map(|item| complete(fields, prior, item, owned)));
    };
    let priors = Keyed::blocks(layout, prior);
    let items = Keyed::blocks(layout, config)
        .0
        .into_iter()
        .map(|(id, item)| {
            // An item without a known key may yet turn out to be any of the prior ones.
            let may_be_any =
                prior.is_unknown() || (item.get(key).is_unknown() && !priors.0.is_empty());
            let prior = if may_be_any {
                &Value::Unknown
            } else {
                priors.block(&id)
            };
            complete(fields, prior, item, owned.under(&id))
        });
    Value::list(items)
}

/// Plans as it was whatever still means the same, so that another spelling is no change.
///
/// Terraform plans again at apply, when the unknowns are known, and demands the same answer for the
/// rest. So each value decides for itself, and a list or map that is written stays as written: a
/// part of it may have been unknown, when state's keys and order could not stand for it.
fn keep_prior_spelling(fields: &[Field], prior: &Value, config: &Value, planned: &mut Value) {
    if prior.is_null() {
        return;
    }
    for field in fields {
        let (name, alone) = (field.name, from_ref(field));
        let may_stand = match (field.kind, config.get(name)) {
            (Kind::Blocks(..), _) | (_, Value::List(_) | Value::Map(_)) => false,
            (_, written) => written.is_null() || !prior.get(name).is_null(),
        };
        if may_stand && equivalent(alone, prior, planned) {
            planned.set(name, prior.get(name).clone());
        } else if let (Kind::Blocks(_, inner), Some(blocks)) = (field.kind, planned.get_mut(name)) {
            for (index, block) in blocks.items_mut().iter_mut().enumerate() {
                let [prior, config] = [prior, config].map(|side| side.get(name).at(index));
                keep_prior_spelling(inner, prior, config, block);
            }
        }
    }
}
