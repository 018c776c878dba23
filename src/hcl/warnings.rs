//! Warnings that every resource gives alike.

use crate::terraform::Diagnostic;
use crate::wording::listed;

/// Tells the user of values that the plan may show as removed, or not at all, but that stay.
pub fn left_alone_warning(what: &str, paths: &[String]) -> Option<Diagnostic> {
    (!paths.is_empty()).then(|| {
        Diagnostic::warning(
            format!("{what} has values that the configuration does not set"),
            format!(
                "These are left alone in Rancher, even if the plan shows them being removed, \
                 because this resource is not known to have set them: {}.",
                paths.join(", ")
            ),
        )
        .advise(
            "To manage one, add it to the configuration. Once an apply has updated the resource, \
             removing the value from the configuration removes it in Rancher.",
        )
    })
}

/// Terraform's diff of these looks as if every block changed.
pub fn reordered_warning(what: &str, paths: &[String]) -> Option<Diagnostic> {
    (!paths.is_empty()).then(|| {
        Diagnostic::warning(
            format!("{what}: blocks have changed places"),
            format!(
                "Terraform compares {} by position, and this provider by name. The new order \
                 sends nothing to Rancher.",
                listed(paths)
            ),
        )
    })
}

/// For the first plan after a move or an import, if it changes nothing in Rancher.
pub fn record_warning(what: &str) -> Diagnostic {
    Diagnostic::warning(
        format!("{what}: this update sends nothing"),
        "It was moved or imported, and the update records in state which values the configuration \
         sets. From then on, a value that you take out of the configuration is removed in Rancher.",
    )
}
