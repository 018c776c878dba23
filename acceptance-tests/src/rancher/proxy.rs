//! The Kubernetes proxy, which impersonates the caller so that plain RBAC decides.

use serde_json::json;

use super::State;
use super::accounts::is_standard_user;
use super::http::{Call, Outcome, Reply};
use super::management::{self, Secrets};
use super::norman::kubeconfigs;

pub(super) async fn local(
    state: &State,
    call: &Call,
    user: Option<&str>,
    path: &str,
    segments: &[&str],
) -> Outcome {
    if !call.header("authorization").starts_with("Bearer ") {
        return Err(Reply::text(401, "not authorized"));
    }
    let user = user.ok_or_else(|| Reply::kubernetes_error(401, "Unauthorized"))?;
    match segments {
        ["apis", "management.cattle.io", ..] if is_standard_user(user) => Err(Reply::empty(403)),
        ["apis", "management.cattle.io", "v3", rest @ ..] => {
            read_management(state, call, user, rest)
        }
        ["apis", "ext.cattle.io", "v1", "kubeconfigs", rest @ ..] if !state.profile.is_old() => {
            kubeconfigs::handle_ext(state, call, user, rest)
        }
        _ => {
            let target = format!(
                "{}?{}",
                path.replace('%', "%25")
                    .replace('?', "%3F")
                    .replace('#', "%23"),
                call.query
            );
            let kube = state.kube.acting_as(user);
            Ok(kube
                .send(
                    &call.method,
                    &target,
                    call.header("content-type"),
                    call.body.clone(),
                )
                .await)
        }
    }
}

fn read_management(state: &State, call: &Call, user: &str, segments: &[&str]) -> Outcome {
    let (namespace, plural, name) = match segments {
        _ if call.method != "GET" => {
            return Err(Reply::kubernetes_error(
                405,
                "the stand-in serves these kinds read-only",
            ));
        }
        ["namespaces", namespace, plural, name @ ..] => (*namespace, *plural, name.first()),
        [plural, name @ ..] => ("", *plural, name.first()),
        [] => ("", "", None),
    };
    let name = name.copied();
    let mut items = management::objects(state, user, plural, namespace, name, Secrets::AsStored)
        .unwrap_or_default();
    let Some(name) = name else {
        return Ok(Reply::object(200, &json!({"kind": "List", "items": items})));
    };
    let missing = || {
        Reply::kubernetes_error(
            404,
            &format!("{plural}.management.cattle.io \"{name}\" not found"),
        )
    };
    Ok(Reply::object(200, &items.pop().ok_or_else(missing)?))
}

/// A downstream cluster's API, of which only `/version` and the list of chart repositories exist.
pub(super) fn downstream(state: &State, user: &str, id: &str, segments: &[&str]) -> Outcome {
    let cluster = management::find(state, user, id)?;
    if !management::is_connected(state, &cluster.key) {
        return Err(Reply::rancher_error(
            503,
            "ClusterUnavailable",
            "cluster agent disconnected",
        ));
    }
    match segments {
        ["v1", "catalog.cattle.io.clusterrepos"] => {
            let downloaded = json!({"conditions": [{"type": "Downloaded", "status": "True"}]});
            let charts = json!({"id": "rancher-charts", "metadata": {"name": "rancher-charts"}, "status": downloaded});
            Ok(Reply::object(
                200,
                &json!({"type": "collection", "data": [charts]}),
            ))
        }
        ["version"] => Ok(Reply::object(
            200,
            &json!({"major": "1", "gitVersion": management::running_version(state, &cluster.key)}),
        )),
        _ => Err(Reply::kubernetes_error(
            404,
            "the server could not find the requested resource",
        )),
    }
}
