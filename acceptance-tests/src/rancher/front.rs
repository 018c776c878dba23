//! The entry of every request: the log, hooks and faults, authentication, and the choice of route.
//!
//! Follows `pkg/rancher/rancher.go`, `pkg/multiclustermanager/routes.go` and
//! `pkg/auth/requests/filter.go`.

use std::sync::Arc;

use serde_json::json;

use super::faults::Effect;
use super::http::{Call, Outcome, Reply};
use super::log::Request;
use super::{State, downstream, norman, proxy, registration, releases, steve};
use crate::harness::lock;

pub(super) async fn handle(state: Arc<State>, call: Call) -> Option<Reply> {
    let request = Request {
        method: call.method.clone(),
        path: call.path.clone(),
        query: call.query.clone(),
        content_type: call.header("content-type").into(),
        user_agent: call.header("user-agent").into(),
        has_credentials: call.headers.contains_key("authorization"),
        user: authenticate(&state, &call),
        body: String::from_utf8_lossy(&call.body).into_owned(),
        status: None,
        reply_bytes: 0,
    };
    let (mut hooks, mut fault) = (Vec::new(), None);
    for rule in lock(&state.rules).iter() {
        match &rule.effect {
            Effect::Hook(_) if rule.claims(&request) => hooks.push(rule.clone()),
            Effect::Fault(effect) if fault.is_none() && rule.claims(&request) => {
                fault = Some(effect.clone())
            }
            _ => {}
        }
    }
    let entry = {
        let mut log = lock(&state.log);
        log.push(request);
        log.len() - 1
    };

    let latency = state.timing().latency;
    if !latency.is_zero() {
        tokio::time::sleep(latency).await;
    }
    for hook in hooks {
        let request = lock(&state.log)[entry].clone();
        tokio::task::spawn_blocking(move || hook.run_hook(&request))
            .await
            .expect("a test's hook");
    }
    let carry_out = async { route(&state, &call).await.unwrap_or_else(|refusal| refusal) };
    let reply = match fault {
        Some(fault) => fault.befall(&call.path, carry_out).await?,
        None => carry_out.await,
    };
    let logged = &mut lock(&state.log)[entry];
    (logged.status, logged.reply_bytes) = (Some(reply.status), reply.body.len());
    Some(reply)
}

fn authenticate(state: &State, call: &Call) -> Option<String> {
    lock(&state.accounts).authenticate(call.header("authorization"), &call.path)
}

async fn route(state: &Arc<State>, call: &Call) -> Outcome {
    let path = call
        .path
        .strip_prefix("/k8s/clusters/local")
        .unwrap_or(&call.path);
    let segments: Vec<_> = path
        .split('/')
        .filter(|segment| !segment.is_empty())
        .collect();
    let user = authenticate(state, call);
    let logged_in = || user.as_deref().ok_or_else(Reply::login_required);
    match segments.as_slice() {
        ["ping"] => Ok(Reply::text(200, "pong")),
        ["healthz"] => Ok(Reply::text(200, "ok")),
        ["rancherversion"] => {
            let version = state.setting("server-version");
            Ok(Reply::object(
                200,
                &json!({"Version": version, "GitCommit": "0000000", "RancherPrime": "false"}),
            ))
        }
        ["cacerts"] => Ok(Reply::text(200, registration::ca_certificates(state))),
        ["v1-rke2-release", "releases"] => Ok(releases::collection(&lock(&state.releases))),
        ["v1-k3s-release", "releases"] => Ok(releases::collection(&releases::as_k3s(&lock(
            &state.releases,
        )))),
        ["system-agent-install.sh"] => Ok(Reply::text(200, registration::INSTALLER)),
        ["v3", "connect", "agent"] => registration::connect(state, call).await,
        ["v3", "settings", "cacerts"] => norman::setting(state, "cacerts"),
        ["v3", rest @ ..] => norman::handle(state, call, logged_in()?, rest).await,
        ["v1", rest @ ..] => steve::handle(state, call, logged_in()?, rest).await,
        ["k8s", "clusters", id, rest @ ..] => {
            downstream::handle(state, call, user.as_deref(), id, rest).await
        }
        ["api" | "apis" | "version" | "openapi", ..] => {
            proxy::local(state, call, user.as_deref(), path, &segments).await
        }
        _ => Err(Reply::text(404, "404 page not found\n")),
    }
}
