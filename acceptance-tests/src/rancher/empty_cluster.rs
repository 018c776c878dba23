//! The API of a healthy cluster in which nothing runs. It has none of RKE2's own kinds.

use serde_json::json;

use super::http::{Call, Reply};

const BUILT_IN_GROUPS: [&str; 3] = ["apps", "batch", "policy"];

pub(super) fn answer(call: &Call, segments: &[&str]) -> Option<Reply> {
    let resource = match segments {
        _ if call.method != "GET" => return None,
        ["readyz" | "healthz"] => return Some(Reply::text(200, "ok")),
        ["metrics"] => return Some(Reply::text(200, "process_start_time_seconds 0\n")),
        ["api", "v1", "nodes", name] => {
            let details = json!({"name": name, "kind": "nodes"});
            let status = json!({
                "kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "NotFound",
                "message": format!("nodes {name:?} not found"), "details": details, "code": 404,
            });
            return Some(Reply::object(404, &status));
        }
        ["api", "v1", resource @ ..] => resource,
        ["apis", group, "v1", resource @ ..] if BUILT_IN_GROUPS.contains(group) => resource,
        _ => return None,
    };
    let list = json!({"kind": "List", "apiVersion": "v1", "metadata": {}, "items": []});
    matches!(resource, [_] | ["namespaces", _, _]).then(|| Reply::object(200, &list))
}
