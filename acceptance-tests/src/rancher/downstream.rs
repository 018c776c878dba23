//! The proxy to a downstream cluster: a real one if a test has attached it, or else an empty one.
//!
//! Follows `pkg/multiclustermanager/routes.go`, `pkg/auth/requests/service_account.go`,
//! `pkg/k8slookup/lookup.go`, `pkg/clusterrouter` and `pkg/api/steve/proxy/proxy.go`. A member's
//! rights follow `pkg/data/management/role_data.go`.

use serde_json::json;

use super::accounts::is_standard_user;
use super::http::{Call, Outcome, Reply, reason};
use super::json::Json;
use super::kind::{Key, Kind};
use super::kube::exchange;
use super::profile::Behaviour;
use super::records::ManagementCluster;
use super::world::Hold;
use super::{State, empty_cluster, management};
use crate::harness::lock;
use crate::workload::cluster::Cluster;

const ANONYMOUS: &str = "system:unauthenticated";
const NAMESPACES: [&str; 3] = ["default", "kube-system", "cattle-system"];

pub(super) async fn handle(
    state: &State,
    call: &Call,
    user: Option<&str>,
    id: &str,
    segments: &[&str],
) -> Outcome {
    if let ["v1", rest @ ..] = segments {
        return through_the_agents_steve(state, user, id, rest);
    }
    let cluster = match user {
        Some(user) => management::find(state, user, id),
        None if state.profile.has(Behaviour::AnonymousDownstream) => {
            Err(management::forbidden(ANONYMOUS, "clusters", id))
        }
        None => return Err(Reply::login_required()),
    };
    let cluster = cluster.map_err(as_the_routers)?;
    require_tunnel(state, &cluster).await?;
    let (is_member, workload) = state.world(&cluster.key, |world| {
        (world.holds(Hold::WorkloadAccess), world.workload.clone())
    });
    if let Some(user) = user.filter(|user| is_member && is_standard_user(user)) {
        authorize_member(user, call, segments)?;
    }
    match (segments, workload) {
        (["version"], _) => {
            let version = management::running_version(state, &cluster.key);
            Ok(Reply::object(
                200,
                &json!({"major": "1", "gitVersion": version}),
            ))
        }
        (["api", "v1", "namespaces", namespace, "pods", pod, "log"], Some(workload)) => {
            pod_log(&workload, call, &Key::new(namespace, pod)).await
        }
        (_, Some(workload)) => Ok(forward(&workload, call, segments).await),
        (["api", "v1", "namespaces", namespace, "secrets", name @ ..], None) => {
            secrets(state, call, (id, namespace), name).await
        }
        (_, None) => empty_cluster::answer(call, segments).ok_or_else(not_served),
    }
}

fn authorize_member(user: &str, call: &Call, segments: &[&str]) -> Outcome<()> {
    let what = match segments {
        ["version" | "readyz" | "healthz"]
        | ["api", "v1", "nodes", ..]
        | ["api", _]
        | ["apis", _, _]
            if call.method == "GET" =>
        {
            return Ok(());
        }
        ["api", _, "namespaces", _, resource, ..]
        | ["apis", _, _, "namespaces", _, resource, ..]
        | ["api", _, resource, ..]
        | ["apis", _, _, resource, ..] => format!("resource {resource:?}"),
        _ => format!("path \"/{}\"", segments.join("/")),
    };
    let verb = call.method.to_lowercase();
    let message = format!("forbidden: User {user:?} cannot {verb} {what}");
    Err(Reply::kubernetes_error(403, &message))
}

async fn forward(workload: &Cluster, call: &Call, segments: &[&str]) -> Reply {
    let target = format!("/{}?{}", segments.join("/"), call.query);
    let mut request = workload.kube.request(&call.method, &target);
    for name in ["accept", "content-type"] {
        if let Some(value) = call.headers.get(name) {
            request = request.header(name, value);
        }
    }
    exchange(request.body(call.body.clone())).await
}

/// In place of the kubelet that kube-apiserver would ask.
async fn pod_log(workload: &Cluster, call: &Call, pod: &Key) -> Outcome {
    let Key { namespace, name } = pod;
    workload
        .kube
        .get(&format!("/api/v1/namespaces/{namespace}/pods/{name}"))
        .await?;
    let limit = |name| {
        call.parameter(name)
            .and_then(|limit| limit.parse().ok())
            .unwrap_or(usize::MAX)
    };
    let scripts = lock(&workload.scripts);
    let is_previous = call
        .parameter("previous")
        .is_some_and(|flag| flag == "true");
    let lines: Vec<_> = scripts
        .log(pod, is_previous)
        .split_inclusive('\n')
        .collect();
    let tail = lines[lines.len().saturating_sub(limit("tailLines"))..].concat();
    Ok(Reply::text(
        200,
        &tail[..tail.floor_char_boundary(limit("limitBytes"))],
    ))
}

fn through_the_agents_steve(
    state: &State,
    user: Option<&str>,
    id: &str,
    segments: &[&str],
) -> Outcome {
    let cluster = match user.map(|user| management::find(state, user, id)) {
        Some(Ok(cluster)) => Some(cluster),
        Some(Err(refusal)) if refusal.status == 404 => None,
        _ => return Err(Reply::empty(401)),
    };
    if !cluster.is_some_and(|cluster| management::is_connected(state, &cluster.key)) {
        let reason = format!("failed to find Session for client stv-cluster-{id}");
        return Err(Reply::text(
            500,
            format!("lost connection to cluster: {reason}"),
        ));
    }
    if segments != ["catalog.cattle.io.clusterrepos"] {
        return Err(not_served());
    }
    let downloaded = json!({"conditions": [{"type": "Downloaded", "status": "True"}]});
    let charts = json!({"id": "rancher-charts", "metadata": {"name": "rancher-charts"}, "status": downloaded});
    Ok(Reply::object(
        200,
        &json!({"type": "collection", "data": [charts]}),
    ))
}

/// The router encodes Go's error as it is.
fn as_the_routers(refusal: Reply) -> Reply {
    let code = json!({"Code": reason(refusal.status), "Status": refusal.status});
    let error =
        json!({"Code": code, "Message": refusal.json()["message"], "Cause": null, "FieldName": ""});
    Reply::text(refusal.status, error.to_string())
}

async fn require_tunnel(state: &State, cluster: &ManagementCluster) -> Outcome<()> {
    const NO_ACCOUNT: &str = "unable to create impersonator account";
    let provisioning = state
        .cache
        .get(Kind::Cluster, &cluster.key)
        .unwrap_or_default();
    let is_connected = management::is_connected(state, &cluster.key);
    let reason = if provisioning.is_deleting() {
        format!("{NO_ACCOUNT}: NotFound 404: failed to find cluster")
    } else if is_connected && !state.world(&cluster.key, |world| world.holds(Hold::Tunnel)) {
        return Ok(());
    } else if is_connected || provisioning["status"]["ready"] == true {
        tokio::time::sleep(state.timing().dial).await;
        "error trying to reach service: cluster agent disconnected".into()
    } else {
        format!("{NO_ACCOUNT}: ClusterUnavailable 503: ClusterUnavailable 503: cluster not found")
    };
    Err(Reply::text(500, reason))
}

/// They are kept by the one kube-apiserver, in namespaces that start with the cluster's id.
async fn secrets(
    state: &State,
    call: &Call,
    (id, namespace): (&str, &str),
    name: &[&str],
) -> Outcome {
    let kept_in = format!("{id}-{namespace}");
    let mut body = call.body.clone();
    if call.method == "POST" {
        if NAMESPACES.contains(&namespace) {
            let object = json!({"metadata": {"name": kept_in}});
            match state
                .kube
                .write("POST", "/api/v1/namespaces", &object)
                .await
            {
                Err(reply) if reply.status != 409 => return Err(reply),
                _ => {}
            }
        }
        let mut secret = call.json();
        secret["metadata"]["namespace"] = kept_in.as_str().into();
        body = secret.to_string().into();
    }
    let path = format!("/api/v1/namespaces/{kept_in}/secrets/{}", name.join("/"));
    let target = format!("{}?{}", path.trim_end_matches('/'), call.query);
    let content_type = call.header("content-type");
    let mut reply = state
        .kube
        .send(&call.method, &target, content_type, body)
        .await;
    reply.body = reply.body.replace(&kept_in, namespace);
    Ok(reply)
}

fn not_served() -> Reply {
    Reply::kubernetes_error(404, "the server could not find the requested resource")
}
