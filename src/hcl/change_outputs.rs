//! The outputs by which a plan tells a policy what it will do, alike for every resource.

use strum::VariantNames;

use super::private::Tracking;
use crate::cluster::plan::effects::Effect;
use crate::cluster::plan::{ApplyOptions, EffectKind, EffectRow, output};
use crate::cluster::spec::Change;
use crate::cluster::wait::UnfinishedRollouts;
use crate::hcl::Session;
use crate::terraform::Presence::Computed;
use crate::terraform::{Attribute, Diagnostics, Type, Value};

pub const AWAITING: &str = "awaiting_rollout";
pub const EFFECTS: &str = "change_effects";

pub fn attributes() -> [Attribute; 2] {
    let kinds = format!("One of `{}`.", EffectKind::VARIANTS.join("`, `"));
    let effect = vec![
        Computed.text("kind", &kinds),
        Computed.text(
            "target",
            "The nodes, pool, object, chart or check that it happens to.",
        ),
    ];
    [
        Computed.flag(
            AWAITING,
            "Whether an apply stopped before its change had reached the nodes. If so, the next \
             plan has an update that continues the wait.",
        ),
        Attribute::computed(
            EFFECTS,
            Type::list(Type::Object(effect)),
            "What the latest change does, in order. It is known at plan time unless an argument \
             is not, and is empty for a create.",
        ),
    ]
}

/// For a plan that changes something. `None` stands for effects that cannot be told yet.
pub fn plan(planned: &mut Value, effects: Option<Vec<EffectRow>>) {
    // Once all is known the plan may turn out empty, and keep what state has.
    match effects {
        Some(effects) => {
            planned.set(AWAITING, false);
            planned.set(EFFECTS, effects_value(effects));
        }
        None => planned.set_unknown([AWAITING, EFFECTS]),
    }
}

/// For an update whose wait may be left to the resources that replace a dead node.
pub fn allow_deferral(session: &Session, planned: &mut Value, options: &ApplyOptions) {
    if !options.deferrable.is_empty() {
        session.deferred.expect(options);
        planned.set(AWAITING, Value::Unknown);
    }
}

/// The rows of these effects, and of the checks that going from `prior` to `planned` leaves off.
pub fn rows(
    effects: &[Effect],
    change: Option<&Change>,
    prior: &Value,
    planned: &Value,
) -> Vec<EffectRow> {
    let mut rows = output::rows(effects, change);
    rows.extend(output::of_allowed_changes(prior, planned, !rows.is_empty()));
    rows
}

pub fn effects_value(effects: Vec<EffectRow>) -> Value {
    let entry = |EffectRow(kind, target)| {
        Value::object([("kind", kind.name().into()), ("target", target.into())])
    };
    Value::list(effects.into_iter().map(entry))
}

/// Whether the plan must have an update although no argument changes.
pub fn is_due(prior: &Value) -> bool {
    prior.get(AWAITING).is_true()
}

pub fn note(state: &mut Value, tracking: &mut Tracking, is_awaiting: bool) {
    tracking.rolling_out = is_awaiting;
    if !is_awaiting {
        tracking.deferrable.clear();
    }
    state.set(AWAITING, is_awaiting);
}

/// Notes what a refresh has found of the unfinished rollouts.
pub fn note_unfinished(
    state: &mut Value,
    tracking: &mut Tracking,
    found: UnfinishedRollouts,
    diagnostics: &mut Diagnostics,
) {
    tracking.deferrable = found.deferrable;
    note(state, tracking, !found.warnings.is_empty());
    diagnostics.extend(found.warnings);
}

/// Ends an update that went well. Only a wait, or turning it off, forgets an unfinished rollout:
/// the write may have come upon that of an apply that was killed, which the next refresh then
/// shows.
pub fn conclude(state: &mut Value, tracking: &mut Tracking, planned: &Value) {
    let is_awaiting = tracking.rolling_out && ApplyOptions::of(planned).wait != Some(false);
    note(state, tracking, is_awaiting);
    if !planned.get(AWAITING).is_unknown() {
        state.set(AWAITING, false);
    }
}
