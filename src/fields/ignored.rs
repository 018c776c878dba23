//! `ignore_changes`, which Terraform applies to the configuration of a plan but not to an apply's.

use super::items::Keyed;
use super::{Field, Kind, Layout, Owned};
use crate::terraform::Value;

/// The configuration that a plan stands for: its values, in the arguments that are the resource's.
///
/// Those are the ones that `config` sets, and the `owned` ones that it has dropped while the plan
/// keeps them, be they ignored or sticky. No value comes from `config`.
pub fn as_planned(
    fields: &[Field],
    prior: &Value,
    planned: &Value,
    config: &Value,
    owned: &Owned,
) -> Value {
    let mut honoured = planned.clone();
    for field in fields {
        let [prior, planned, config] = [prior, planned, config].map(|value| value.get(field.name));
        let (was_owned, under) = (owned.has(field.name), owned.under(field.name));
        let value = match field.kind {
            Kind::Value(codec) => {
                let is_set = match config {
                    // Its whole block is ignored, and would be a remnant without it.
                    Value::Null => field.required && !field.driver_option,
                    config => field.is_set_by(config),
                };
                let is_kept = was_owned
                    && planned == prior
                    && !codec.same(field, planned, &field.omitted())
                    && field.is_set_by(planned);
                if is_set || is_kept {
                    continue;
                }
                Value::Null
            }
            Kind::SharedMap => {
                let ours = planned
                    .entries()
                    .filter(|(key, _)| !config.get(key).is_null() || under.has(key));
                let ours = Vec::from_iter(ours.map(|(key, value)| (key, value.clone())));
                if ours.is_empty() && config.is_null() {
                    Value::Null
                } else {
                    Value::object(ours)
                }
            }
            Kind::Blocks(..) if config.items().is_empty() && !was_owned => field.unset(),
            Kind::Blocks(layout, inner) => blocks(layout, inner, [prior, planned, config], under),
        };
        honoured.set(field.name, value);
    }
    honoured
}

fn blocks(
    layout: Layout,
    fields: &[Field],
    [prior, planned, config]: [&Value; 3],
    owned: &Owned,
) -> Value {
    let Some(key) = layout.key() else {
        if !layout.is_single() {
            return planned.clone();
        }
        let (prior, config) = (layout.pick(prior), layout.pick(config));
        let items = planned.items().iter();
        return Value::list(items.map(|item| as_planned(fields, prior, item, config, owned)));
    };
    let [prior, planned, config] = [prior, planned, config].map(|list| Keyed::blocks(list, key));
    let is_ours = |id: &str| {
        !matches!(layout, Layout::Shared(_)) || config.get(id).is_some() || owned.has(id)
    };
    let items = planned.0.iter().filter(|(id, _)| is_ours(id));
    Value::list(items.map(|(id, item)| {
        as_planned(
            fields,
            prior.block(id),
            item,
            config.block(id),
            owned.under(id),
        )
    }))
}
