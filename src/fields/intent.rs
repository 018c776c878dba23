//! What a plan means for Rancher, which is not always what Terraform must show.

use super::items::Keyed;
use super::{Field, Kind, Layout, Owned};
use crate::terraform::Value;

/// The planned value with two corrections. What the plan drops but no configuration ever set is
/// put back, since a block that is not written has to leave state even though it stays in Rancher.
/// And what is unknown is taken to be unchanged, so that the rest can be checked ahead of time.
pub fn intent(fields: &[Field], prior: &Value, planned: &Value, owned: &Owned) -> Value {
    Value::object(fields.iter().map(|field| {
        let (prior, planned) = (prior.get(field.name), planned.get(field.name));
        let (is_owned, under) = (owned.has(field.name), owned.under(field.name));
        let is_known_key = |key| !planned.items().iter().any(|it| it.get(key).is_unknown());
        let value = match field.kind {
            _ if field.unsent => planned.clone(),
            _ if planned.is_unknown() => prior.clone(),
            Kind::Value(_) if planned.is_null() && field.is_filled_in(prior) => Value::Null,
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
                let (prior, planned) = (layout.pick(prior), layout.pick(planned));
                // Without its required arguments, what others added would be a broken remnant.
                let is_gone =
                    planned.is_null() && (prior.is_null() || inner.iter().any(|one| one.required));
                Value::list((!is_gone).then(|| intent(inner, prior, planned, under)))
            }
            Kind::Blocks(Layout::List, _) if !planned.has_unknown() => planned.clone(),
            Kind::Blocks(layout, inner) if layout.key().is_some_and(is_known_key) => {
                keyed(layout, inner, prior, planned, under)
            }
            Kind::Blocks(..) => prior.clone(),
        };
        (field.name, value)
    }))
}

fn keyed(layout: Layout, fields: &[Field], prior: &Value, planned: &Value, owned: &Owned) -> Value {
    let (priors, planned) = (Keyed::blocks(layout, prior), Keyed::blocks(layout, planned));
    let ours = planned
        .iter()
        .map(|(id, item)| intent(fields, priors.block(id), item, owned.under(id)));
    let is_others = |id: &str| {
        matches!(layout, Layout::Shared(_)) && !owned.has(id) && planned.get(id).is_none()
    };
    let others = priors.iter().filter(|(id, _)| is_others(id));
    Value::list(ours.chain(others.map(|(_, item)| (*item).clone())))
}
