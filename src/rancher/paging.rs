//! Following the pages of `/v1` and `/v3`.

use reqwest::Url;
use serde_json::Value as Json;

use crate::kube::text;

/// The cursor in Rancher's link to the next page, with the `other` parameter that the caller pages
/// by. The rest of the link is not used, so the token goes to no address that a reply names.
pub fn next_page(pagination: &Json, other: &str) -> Option<Vec<(String, String)>> {
    let link = Url::parse(text(&pagination["next"])).ok()?;
    let pairs = link.query_pairs().into_owned();
    let cursor = pairs.filter(|(name, _)| ["continue", "marker", other].contains(&name.as_str()));
    Some(cursor.collect())
}
