//! How a real Rancher is named, and how long it may take.

use std::collections::BTreeMap;
use std::time::Duration;

/// How long anything may take on a real Rancher.
pub(super) const LIVE_PATIENCE: Duration = Duration::from_secs(900);

/// Environment variables, by name.
pub type Variables = BTreeMap<String, String>;
