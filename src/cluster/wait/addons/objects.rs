//! Comparing a manifest's objects with the cluster's, for when RKE2's checksum cannot tell.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value as Json;

use crate::cluster::spec::manifest::{Contents, Declared, ObjectId};
use crate::fields::quantity;
use crate::kube::{Error, is_blank, items, text};
use crate::rancher::workload::Workload;

/// Whether the cluster has what the change adds and changes, and lacks what it deletes.
pub async fn has_objects(
    workload: &Workload,
    earlier: &Contents,
    contents: &Contents,
) -> Result<bool, Error> {
    for (id, declared) in contents.iter() {
        let wanted = as_stored(declared);
        if earlier.get(id).map(as_stored).as_ref() == Some(&wanted) {
            continue;
        }
        let live = workload.find_declared(&declared.object()).await?;
        if !live.is_some_and(|live| holds(&live.0, &wanted)) {
            return Ok(false);
        }
    }
    for (_, gone) in earlier.iter().filter(|(id, _)| !contents.contains_key(id)) {
        let live = workload.find_declared(&gone.object()).await?;
        if live.is_some_and(|live| !live.is_terminating()) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether an object only loses something, and so looks right before the change has arrived.
pub fn only_loses(earlier: &Contents, contents: &Contents) -> bool {
    contents.iter().any(|(id, new): (&ObjectId, &Declared)| {
        let (old, new) = (earlier.get(id).map(as_stored), as_stored(new));
        old.is_some_and(|old| old != new && holds(&old, &new))
    })
}

/// What the API server keeps of an object as a manifest declares it.
fn as_stored(declared: &Declared) -> Json {
    let declared = declared.object();
    let mut stored = declared.clone();
    for (key, plain) in declared.at("/stringData").as_object().into_iter().flatten() {
        let encoded = BASE64_STANDARD.encode(text(plain));
        stored.set(&["data", key], Some(encoded.into()));
    }
    for path in [&["stringData"][..], &["status"], &["metadata", "namespace"]] {
        stored.set(path, None);
    }
    stored.0
}

/// Whether `live` has all of `wanted`, given that the API server adds defaults and drops zeros.
fn holds(live: &Json, wanted: &Json) -> bool {
    let amount = |json: &Json| quantity::nanos(json.to_string().trim_matches('"'));
    match wanted {
        Json::Null => true,
        Json::Object(members) => members
            .iter()
            .all(|(key, member)| holds(&live[key], member)),
        Json::Array(all) => all
            .iter()
            .all(|item| items(live).iter().any(|other| holds(other, item))),
        _ if live.is_null() => is_blank(wanted) || *wanted == 0,
        _ => live == wanted || amount(wanted).is_some_and(|size| amount(live) == Some(size)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_the_api_server_does_to_an_object_is_no_difference() {
        let wanted = json!({"cpu": 0.5, "paused": false, "env": [{"name": "A"}], "none": null});
        let live = json!({"cpu": "500m", "env": [{"name": "INJECTED"}, {"name": "A"}], "more": 1});
        assert!(holds(&live, &wanted));
        for other in [
            json!({"cpu": 1}),
            json!({"paused": true}),
            json!({"env": [{"name": "B"}]}),
        ] {
            assert!(!holds(&live, &other), "{other}");
        }
    }
}
