//! `ignore_changes`, which Terraform applies to the configuration of a plan but not to an apply's.

use super::items::Keyed;
use super::{Field, Kind, Layout, Owned};
use crate::terraform::{Outline, Value};

/// The configuration that a plan stands for: its values, in the arguments that are the resource's.
///
/// Those are the ones that `config` sets, and the `owned` ones that it has dropped while the plan
/// keeps them, be they ignored or sticky.
pub fn as_planned(
    fields: &[Field],
    prior: &Value,
    planned: &Value,
    config: Outline,
    owned: &Owned,
) -> Value {
    let mut effective = planned.clone();
    for field in fields {
        let [prior, planned] = [prior, planned].map(|value| value.get(field.name));
        let config = config.get(field.name);
        let (was_owned, under) = (owned.has(field.name), owned.under(field.name));
        let value = match field.kind {
            Kind::Value(_) => {
                let is_set = if config.is_set() {
                    !(field.driver_option && config.is_empty())
                } else {
                    // Its whole block is ignored, and would be a remnant without it.
                    field.required && !field.driver_option
                };
                let is_kept = was_owned
                    && planned == prior
                    && !field.same(planned, &field.omitted())
                    && field.is_set_by(planned);
                if is_set || is_kept {
                    continue;
                }
                Value::Null
            }
            Kind::SharedMap => {
                let ours = planned
                    .entries()
                    .filter(|(key, _)| config.get(key).is_set() || under.has(key));
                let ours = Vec::from_iter(ours.map(|(key, value)| (key, value.clone())));
                if ours.is_empty() && !config.is_set() {
                    Value::Null
                } else {
                    Value::object(ours)
                }
            }
            Kind::Blocks(..) if config.count() == 0 && !was_owned => field.unset(),
            Kind::Blocks(layout, inner) => blocks(layout, inner, prior, planned, config, under),
        };
        effective.set(field.name, value);
    }
    effective
}

fn blocks(
    layout: Layout,
    fields: &[Field],
    prior: &Value,
    planned: &Value,
    config: Outline,
    owned: &Owned,
) -> Value {
    let Some(key) = layout.key() else {
        if !layout.is_single() {
            return planned.clone();
        }
        let prior = layout.pick(prior);
        let config = config.at(layout.position(config.count()));
        let items = planned.items().iter();
        return Value::list(items.map(|item| as_planned(fields, prior, item, config, owned)));
    };
    let [prior, planned] = [prior, planned].map(|list| Keyed::blocks(layout, list));
    Value::list(planned.iter().filter_map(|(id, item)| {
        let config = config.matching(key, item);
        let is_ours = !matches!(layout, Layout::Shared(_)) || config.is_set() || owned.has(id);
        is_ours.then(|| as_planned(fields, prior.block(id), item, config, owned.under(id)))
    }))
}
