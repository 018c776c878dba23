//! What a plan means for Rancher, which is not always what Terraform must show.

use super::items::{Keyed, has_unknown_key};
use super::{Field, Kind, Layout, Owned};
use crate::terraform::Value;

/// The planned value with two corrections. What the plan drops but no configuration ever set is
/// put back, since a block that is not written has to leave state even though it stays in Rancher.
/// And what is unknown is taken to be unchanged, so that the rest can be checked ahead of time.
pub fn intent(fields: &[Field], prior: &Value, planned: &Value, owned: &Owned) -> Value {
    Value::object(fields.iter().map(|field| {
        let (prior, planned) = (prior.get(field.name), planned.get(field.name));
        let (is_owned, under) = (owned.has(field.name), owned.under(field.name));
        let value = match field.kind {
            _ if field.unsent => planned.clone(),
            _ if planned.is_unknown() => prior.clone(),
            Kind::Value(_) if planned.has_unknown() || (planned.is_null() && !is_owned) => {
                prior.clone()
            }
            Kind::Value(_) => planned.clone(),
            Kind::SharedMap => {
                let others = prior
                    .entries()
                    .filter(|(key, _)| !under.has(key) || planned.get(key).is_unknown());
                let ours = planned
                    .entries()
                    .filter(|(_, value)| value.as_str().is_some());
                Value::object(others.chain(ours).map(|(key, value)| (key, value.clone())))
            }
            Kind::Blocks(..) if planned.items().is_empty() && !is_owned => prior.clone(),
            Kind::Blocks(layout, inner) if layout.is_single() => {
                single(layout, inner, prior, planned, under)
            }
            Kind::Blocks(layout, inner) => match layout.key() {
                Some(key) if !has_unknown_key(planned, key) => {
                    keyed(layout, key, inner, prior, planned, under)
                }
                None if !planned.has_unknown() => planned.clone(),
                _ => prior.clone(),
            },
        };
        (field.name, value)
    }))
}

fn single(
    layout: Layout,
    fields: &[Field],
    prior: &Value,
    planned: &Value,
    owned: &Owned,
) -> Value {
    let (prior, planned) = (layout.pick(prior), layout.pick(planned));
    // Without its required arguments, what others added to a block would be a broken remnant.
    let is_gone =
        planned.is_null() && (prior.is_null() || fields.iter().any(|field| field.required));
    Value::list((!is_gone).then(|| intent(fields, prior, planned, owned)))
}

fn keyed(
    layout: Layout,
    key: &str,
    fields: &[Field],
    prior: &Value,
    planned: &Value,
    owned: &Owned,
) -> Value {
    let (priors, planned) = (Keyed::blocks(prior, key), Keyed::blocks(planned, key));
    let ours = planned
        .0
        .iter()
        .map(|(id, item)| intent(fields, priors.block(id), item, owned.under(id)));
    let is_others = |id: &str| {
        matches!(layout, Layout::Shared(_)) && !owned.has(id) && planned.get(id).is_none()
    };
    let others = priors
        .0
        .iter()
        .filter(|(id, _)| is_others(id))
        .map(|(_, item)| (*item).clone());
    Value::list(ours.chain(others))
}
