//! Refusals that a user can switch off.

use strum::IntoStaticStr;

use crate::cluster::spec::Operation;
use crate::terraform::{Attribute, Diagnostic, Diagnostics, Type, Value};
use crate::wording::listed_if_any;

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum UnsafeChange {
    EtcdLoss,
    NetworkChange,
    VersionSkew,
    BlockedDrain,
    DataLoss,
    RestoreWithDeadNodes,
    /// Nodes whose certificates have expired look dead, and do answer.
    RotateWithDeadNodes,
    FatalSetting,
    TokenLoss,
    InvalidValue,
    InvalidManifest,
    /// Only a node group has these two.
    RoleLoss,
    TargetLoss,
}

impl UnsafeChange {
    pub const ATTRIBUTE: &str = "allow_unsafe_changes";
    /// Those of a cluster.
    pub const ALL: [Self; 11] = [
        Self::EtcdLoss,
        Self::NetworkChange,
        Self::VersionSkew,
        Self::BlockedDrain,
        Self::DataLoss,
        Self::RestoreWithDeadNodes,
        Self::RotateWithDeadNodes,
        Self::FatalSetting,
        Self::TokenLoss,
        Self::InvalidValue,
        Self::InvalidManifest,
    ];

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The one that applies to an operation, if any does.
    pub fn of_operation(operation: Operation) -> Option<Self> {
        match operation {
            Operation::Snapshot => None,
            Operation::Restore => Some(Self::RestoreWithDeadNodes),
            Operation::RotateCertificates | Operation::RotateKeys => {
                Some(Self::RotateWithDeadNodes)
            }
        }
    }

    /// The argument, for a resource or action to which these `apply`.
    pub fn attribute(apply: &[Self]) -> Attribute {
        let names = Vec::from_iter(apply.iter().copied().map(Self::name)).join("`, `");
        let doc = format!(
            "Changes to allow that are otherwise refused: `{names}`. Remove an entry once its \
             change has been applied."
        );
        Attribute::optional(Self::ATTRIBUTE, Type::set(Type::String), &doc)
    }

    /// Refuses any entry but those that `apply` to the resource.
    pub fn validate(apply: &[Self], config: &Value, diagnostics: &mut Diagnostics) {
        let names = Vec::from_iter(apply.iter().copied().map(Self::name));
        let set = config.get(Self::ATTRIBUTE);
        let entries = set.items().iter().filter_map(Value::as_str);
        for entry in entries.filter(|entry| !names.contains(entry)) {
            let detail = format!(
                "{entry:?} is not a change that can be allowed. Choose from {}.",
                names.join(", ")
            );
            let error = Diagnostic::error("Invalid allow_unsafe_changes", detail);
            diagnostics.push(error.at(Self::ATTRIBUTE));
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct AllowedChanges(pub Vec<UnsafeChange>);

impl AllowedChanges {
    /// An unknown set allows everything: only a plan can have one, and the apply checks again.
    pub(super) fn of(set: &Value) -> Self {
        let is_listed = |one: &UnsafeChange| set.items().contains(&one.name().into());
        let mut allowed = UnsafeChange::ALL.to_vec();
        allowed.retain(|one| set.has_unknown() || is_listed(one));
        allowed.extend(Some(UnsafeChange::RoleLoss).filter(is_listed));
        Self(allowed)
    }

    pub fn has(&self, change: UnsafeChange) -> bool {
        self.0.contains(&change)
    }

    /// An entry that is left behind would let the next mistake through.
    pub fn unused_warning(&self, what: &str, used: &[UnsafeChange]) -> Option<Diagnostic> {
        let unused = self.0.iter().filter(|one| !used.contains(one));
        let unused = listed_if_any(unused.map(|one| one.name()))?;
        let summary = format!("{what} allows unsafe changes that this plan does not make");
        let detail = format!(
            "Take {unused} out of allow_unsafe_changes, so that a later mistake is refused."
        );
        Some(Diagnostic::warning(summary, detail).at(UnsafeChange::ATTRIBUTE))
    }
}
