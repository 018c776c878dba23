//! The Kubernetes proxy, which impersonates the caller so that plain RBAC decides.
//!
//! Follows `pkg/api/steve/proxy/proxy.go` and `pkg/api/steve/disallow/disallow.go`.

use serde_json::json;

use super::State;
use super::accounts::is_standard_user;
use super::http::{Call, Outcome, Reply};
use super::management;
use super::norman::{kubeconfigs, tokens};
use super::profile::Behaviour;
use super::registration::Secrets;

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
    let has_ext = state.profile.has(Behaviour::ExtTokens);
    match segments {
        ["apis", "management.cattle.io", ..] if is_standard_user(user) => Err(Reply::empty(403)),
        ["apis", "management.cattle.io", "v3", rest @ ..] => {
            read_management(state, call, user, rest)
        }
        ["apis", "ext.cattle.io", "v1", "kubeconfigs", rest @ ..] if has_ext => {
            kubeconfigs::handle_ext(state, call, user, rest)
        }
        ["apis", "ext.cattle.io", "v1", "tokens", rest @ ..] if has_ext => {
            tokens::handle_ext(state, call, user, rest)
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
