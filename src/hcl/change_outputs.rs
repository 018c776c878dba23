//! The outputs by which a plan tells a policy what it will do, alike for every resource.

use super::private::Tracking;
use crate::cluster::ledger::{Entry, Happening};
use crate::terraform::{Attribute, Type, Value};

pub const AWAITING: &str = "awaiting_rollout";
pub const EFFECTS: &str = "change_effects";

pub fn attributes() -> [Attribute; 2] {
    let text = |name, doc| Attribute::computed(name, Type::String, doc);
    let kinds = format!(
        "One of `{}`.",
        Happening::ALL.map(Happening::name).join("`, `")
    );
    let effect = vec![
        text("kind", &kinds),
        text(
            "target",
            "The nodes, pool, object, chart or check that it happens to.",
        ),
    ];
    [
        Attribute::computed(
            AWAITING,
            Type::Bool,
            "Whether an apply stopped before its change had reached the nodes. If so, the next \
             plan has an update that goes on waiting.",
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
pub fn plan(planned: &mut Value, effects: Option<Vec<Entry>>) {
    // Once all is known the plan may turn out empty, and keep what state has.
    planned.set(
        AWAITING,
        effects.as_ref().map_or(Value::Unknown, |_| false.into()),
    );
    planned.set(EFFECTS, effects.map_or(Value::Unknown, effects_value));
}

pub fn effects_value(effects: Vec<Entry>) -> Value {
    let entry = |Entry(kind, target)| {
        Value::object([("kind", kind.name().into()), ("target", target.into())])
    };
    Value::list(effects.into_iter().map(entry))
}

/// Whether the plan must have an update although no argument changes.
pub fn is_due(prior: &Value, tracking: &Tracking) -> bool {
    let shown = prior.get(AWAITING).as_bool();
    // State of the first release has only the private flag.
    shown.unwrap_or(tracking.rolling_out)
}

/// Notes in state and in private state whether a wait is unfinished.
pub fn note(state: &mut Value, tracking: &mut Tracking, is_awaiting: bool) {
    tracking.rolling_out = is_awaiting;
    state.set(AWAITING, is_awaiting);
}
