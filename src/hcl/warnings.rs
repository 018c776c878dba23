//! Warnings that every resource gives alike.

use crate::terraform::Diagnostic;
use crate::wording::listed;

/// Tells the user of values that the plan may show as removed, or not at all, but that stay.
pub fn left_alone_warning(what: &str, paths: &[String]) -> Option<Diagnostic> {
    (!paths.is_empty()).then(|| {
        Diagnostic::warning(
            format!("{what} has values that the configuration does not set"),
            format!(
                "These are left alone in Rancher, even where the plan shows them going, because \
                 this resource is not known to have set them: {}.",
                paths.join(", ")
            ),
        )
        .advise(
            "To manage one, add it to the configuration. After the next apply that changes the \
             resource, taking it out removes it.",
        )
    })
}

/// For a refresh that cannot run, and so keeps state as it is.
pub fn unconfigured_warning(what: &str) -> Diagnostic {
    Diagnostic::warning(
        format!("{what} was not refreshed"),
        "The provider's settings are not known until apply, so this plan is based on the saved \
         state.",
    )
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

/// See [`fields::unsettled`](crate::fields::unsettled).
pub fn unsettled_warning(what: &str, paths: &[String]) -> Option<Diagnostic> {
    (!paths.is_empty()).then(|| {
        Diagnostic::warning(
            format!("{what} may need a second apply"),
            format!(
                "Part of {} is unknown, and state has it with other keys, sizes or order, as \
                 after a move or an import. If it turns out unchanged, Terraform reports an \
                 \"inconsistent final plan\" before anything is written to this resource. Apply \
                 again then.",
                listed(paths)
            ),
        )
    })
}
