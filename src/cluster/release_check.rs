//! Holding new settings against the keys that Rancher's release list knows.

use std::collections::BTreeMap;
use std::time::Duration;

use super::spec::node_config::Filter;
use super::spec::pointer::VERSION;
use super::{Change, impact};
use crate::rancher::{Audience, Connection, Version};
use crate::terraform::{Diagnostic, Diagnostics};
use crate::wording::failure;

/// A check that only warns must not hold up a plan for long.
const RELEASES_TIMEOUT: Duration = Duration::from_secs(5);

/// Warns of new settings that Rancher would drop, and returns which nodes get which setting.
pub async fn check_settings(
    connection: &Connection,
    change: &Change,
    what: &str,
    diagnostics: &mut Diagnostics,
) -> Filter {
    let version = Version::parse(change.after.text(VERSION));
    let Some(version) = version.filter(|_| impact::changes_settings(change)) else {
        return Filter::Typical;
    };
    let known = match settings(connection, &version).await {
        Ok(known) => Some(known),
        Err(unread) => {
            let summary =
                format!("{what}: its settings could not be checked against Rancher's release list");
            diagnostics.push(
                Diagnostic::warning(summary, unread.detail)
                    .advise("Rancher silently drops a key that it does not know."),
            );
            None
        }
    };
    diagnostics.extend(impact::dropped_settings(change, what, known.as_ref()));
    known.map_or(Filter::Typical, Filter::Listed)
}

async fn settings(
    connection: &Connection,
    version: &Version,
) -> Result<BTreeMap<String, Audience>, Diagnostic> {
    let rancher = connection.clone()?.briefly().within(RELEASES_TIMEOUT);
    let releases = rancher.releases(version.distribution).await;
    let releases = releases.map_err(|error| failure("read the release list", &error))?;
    Ok(releases.settings(version))
}
