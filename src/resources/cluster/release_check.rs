//! Holding new settings against the keys that Rancher's release list knows.

use std::time::Duration;

use super::edit::Transition;
use super::impact;
use super::node_config::Filter;
use crate::common::{Session, failure};
use crate::rancher::{Releases, Version};
use crate::terraform::{Diagnostic, Diagnostics};

/// A check that only warns must not hold up a plan for long.
const RELEASES_TIMEOUT: Duration = Duration::from_secs(5);

/// Warns of new settings that Rancher would drop, and returns which nodes get which setting.
pub async fn check_settings(
    session: &Session,
    change: &Transition,
    what: &str,
    diagnostics: &mut Diagnostics,
) -> Filter {
    let version = Version::parse(change.after.text("/spec/kubernetesVersion"));
    let Some(version) = version.filter(|_| impact::changes_settings(change)) else {
        return Filter::Typical;
    };
    let known = match releases(session, &version).await {
        Ok(releases) => Some(releases.settings(&version)),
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

async fn releases<'a>(session: &'a Session, version: &Version) -> Result<&'a Releases, Diagnostic> {
    let (rancher, deadline) = session.briefly()?;
    let listed = rancher
        .releases(version.distribution, &deadline.within(RELEASES_TIMEOUT))
        .await;
    listed.map_err(|error| failure("read the release list", &error))
}
