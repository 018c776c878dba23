//! Resources that take exactly one of several blocks, one for each driver.

use crate::terraform::{Diagnostic, Diagnostics, Value};

/// Blocks that are not known yet pass, and are checked at apply.
pub fn require_one_block<'a>(
    names: impl Iterator<Item = &'a str>,
    config: &Value,
    diagnostics: &mut Diagnostics,
) {
    let names = Vec::from_iter(names);
    let written = Vec::from_iter(
        names
            .iter()
            .copied()
            .filter(|name| !config.get(name).items().is_empty()),
    );
    match written[..] {
        [] if !names.iter().any(|name| config.get(name).is_unknown()) => {
            diagnostics.push(Diagnostic::error(
                "Missing driver block",
                format!("Add one of these blocks: {}.", names.join(", ")),
            ))
        }
        [first, second, ..] => diagnostics.push(
            Diagnostic::error(
                "Several driver blocks",
                format!("{second} conflicts with {first}. Give each a resource of its own."),
            )
            .at(second),
        ),
        _ => {}
    }
}
