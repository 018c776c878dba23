//! Refusals that a user can switch off.

use crate::terraform::{Attribute, Diagnostic, Diagnostics, Type, Value};
use crate::wording::listed;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waiver {
    EtcdLoss,
    NetworkChange,
    VersionSkew,
    BlockedDrain,
    DataLoss,
    RestoreWithDeadNodes,
    /// Nodes whose certificates have expired look dead, and do answer.
    RotateWithDeadNodes,
}

impl Waiver {
    pub const ATTRIBUTE: &str = "allow_unsafe_changes";
    pub const ALL: [Self; 7] = [
        Self::EtcdLoss,
        Self::NetworkChange,
        Self::VersionSkew,
        Self::BlockedDrain,
        Self::DataLoss,
        Self::RestoreWithDeadNodes,
        Self::RotateWithDeadNodes,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::EtcdLoss => "etcd_loss",
            Self::NetworkChange => "network_change",
            Self::VersionSkew => "version_skew",
            Self::BlockedDrain => "blocked_drain",
            Self::DataLoss => "data_loss",
            Self::RestoreWithDeadNodes => "restore_with_dead_nodes",
            Self::RotateWithDeadNodes => "rotate_with_dead_nodes",
        }
    }

    /// The argument, for a resource or action to which these `apply`.
    pub fn attribute(apply: &[Self]) -> Attribute {
        let names = Vec::from_iter(apply.iter().copied().map(Self::name)).join("`, `");
        let doc = format!(
            "Changes to allow that are otherwise refused: `{names}`. Take an entry out once it has \
             served."
        );
        Attribute::optional(Self::ATTRIBUTE, Type::set(Type::String), &doc)
    }

    /// Refuses any entry but those that `apply` to the resource.
    pub fn validate(apply: &[Self], config: &Value, diagnostics: &mut Diagnostics) {
        let names = Vec::from_iter(apply.iter().copied().map(Self::name));
        let entries = config
            .get(Self::ATTRIBUTE)
            .items()
            .iter()
            .filter_map(Value::as_str);
        for entry in entries.filter(|entry| !names.contains(entry)) {
            let detail = format!(
                "{entry:?} is not a change that can be allowed. Choose from {}.",
                names.join(", ")
            );
            diagnostics.push(
                Diagnostic::error("Invalid allow_unsafe_changes", detail).at(Self::ATTRIBUTE),
            );
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Waivers(pub Vec<Waiver>);

impl Waivers {
    /// An unknown set waives everything: only a plan can have one, and the apply checks again.
    pub(super) fn of(set: &Value) -> Self {
        let is_listed = |waiver: &Waiver| set.items().contains(&waiver.name().into());
        let all = Waiver::ALL.into_iter();
        Self(
            all.filter(|waiver| set.has_unknown() || is_listed(waiver))
                .collect(),
        )
    }

    pub fn has(&self, waiver: Waiver) -> bool {
        self.0.contains(&waiver)
    }

    /// Makes a warning of the refusal, with the same words, if it is waived.
    pub fn judge(&self, waiver: Waiver, refusal: Diagnostic) -> Result<Waived, Diagnostic> {
        let name = waiver.name();
        if !self.has(waiver) {
            return Err(refusal.advise(format!(
                "To do it all the same, add \"{name}\" to allow_unsafe_changes."
            )));
        }
        let warning = refusal.into_warning().advise(format!(
            "It is refused unless allow_unsafe_changes has \"{name}\"."
        ));
        Ok(Waived { waiver, warning })
    }

    /// An entry that is left behind would let the next mistake through.
    pub fn unused_warning(&self, what: &str, used: &[Waiver]) -> Option<Diagnostic> {
        let unused = Vec::from_iter(self.0.iter().filter(|waiver| !used.contains(waiver)));
        (!unused.is_empty()).then(|| {
            Diagnostic::warning(
                format!("{what} allows unsafe changes that this plan does not make"),
                format!(
                    "Take {} out of allow_unsafe_changes, so that a later mistake is refused.",
                    listed(unused.iter().map(|waiver| waiver.name()))
                ),
            )
            .at(Waiver::ATTRIBUTE)
        })
    }
}

/// A refusal that was not made.
#[derive(Debug)]
pub struct Waived {
    pub waiver: Waiver,
    pub warning: Diagnostic,
}
