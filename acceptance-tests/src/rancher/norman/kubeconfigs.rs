//! Kubeconfigs, from Norman's action and from `ext.cattle.io`. Every one mints a token.
//!
//! Follows `pkg/api/norman/customization/cluster/actions_kubeconfig.go`, `pkg/kubeconfig` and
//! `pkg/ext/stores/kubeconfig`.

use serde_json::{Value, json};

use crate::harness::lock;
use crate::rancher::State;
use crate::rancher::accounts::Token;
use crate::rancher::http::{Call, Outcome, Reply};
use crate::rancher::json::{Json, random, to_base64};
use crate::rancher::kind::Kind;
use crate::rancher::management;
use crate::rancher::records::ManagementCluster;

pub(super) fn generate(state: &State, user: &str, cluster: &ManagementCluster) -> Reply {
    let token = mints_tokens(state).then(|| mint(state, user, cluster, longest_lifetime(state)));
    let config = render(state, cluster, token.as_ref(), false);
    Reply::object(
        200,
        &json!({"type": "generateKubeconfigOutput", "config": config}),
    )
}

pub(in crate::rancher) fn handle_ext(
    state: &State,
    call: &Call,
    user: &str,
    segments: &[&str],
) -> Outcome {
    let name = match (call.method.as_str(), segments) {
        ("POST", []) => return create_ext(state, user, &call.json()["spec"]),
        ("GET" | "DELETE", [name]) => *name,
        _ => {
            return Err(Reply::kubernetes_error(
                405,
                "the server does not allow this method on the requested resource",
            ));
        }
    };
    let mut accounts = lock(&state.accounts);
    let token = accounts
        .kubeconfigs
        .get(name)
        .filter(|token| token.user == user)
        .cloned();
    let token = token.ok_or_else(|| {
        Reply::kubernetes_error(
            404,
            &format!("kubeconfigs.ext.cattle.io \"{name}\" not found"),
        )
    })?;
    if call.method == "DELETE" {
        accounts.kubeconfigs.remove(name);
        accounts.tokens.remove(&token.name);
    }
    Ok(Reply::object(200, &ext_object(name, Some(&token))))
}

fn create_ext(state: &State, user: &str, spec: &Value) -> Outcome {
    let id = spec["clusters"][0].text();
    let cluster = management::find(state, user, id).map_err(|refusal| {
        Reply::kubernetes_error(refusal.status, refusal.json()["message"].text())
    })?;
    let longest = longest_lifetime(state);
    let seconds = spec["ttl"]
        .as_i64()
        .filter(|ttl| *ttl != 0)
        .unwrap_or(longest);
    if seconds < 0 || (longest > 0 && seconds > longest) {
        return Err(Reply::kubernetes_error(
            400,
            &format!("ttl {seconds} exceeds max ttl {longest}"),
        ));
    }
    let name = format!("kubeconfig-{}", random(5));
    let token = mints_tokens(state).then(|| mint(state, user, &cluster, seconds));
    let mut object = ext_object(&name, token.as_ref());
    object["spec"] = json!({"clusters": [id], "currentContext": id, "ttl": seconds});
    object["status"]["value"] = render(state, &cluster, token.as_ref(), true).into();
    lock(&state.accounts)
        .kubeconfigs
        .extend(token.map(|token| (name, token)));
    Ok(Reply::object(201, &object))
}

fn ext_object(name: &str, token: Option<&Token>) -> Value {
    let tokens: Vec<_> = token.map(|token| &token.name).into_iter().collect();
    json!({
        "apiVersion": "ext.cattle.io/v1", "kind": "Kubeconfig", "metadata": {"name": name},
        "status": {"summary": "Complete", "tokens": tokens},
    })
}

fn mints_tokens(state: &State) -> bool {
    state
        .setting("kubeconfig-generate-token")
        .is_none_or(|value| value != "false")
}

fn longest_lifetime(state: &State) -> i64 {
    let minutes = state.setting("kubeconfig-default-token-ttl-minutes");
    minutes
        .and_then(|minutes| minutes.parse::<i64>().ok())
        .unwrap_or_default()
        * 60
}

fn authorized_endpoint(state: &State, cluster: &ManagementCluster) -> Option<Value> {
    let endpoint =
        state.cache.get(Kind::Cluster, &cluster.key)?["spec"]["localClusterAuthEndpoint"].clone();
    (endpoint["enabled"] == true).then_some(endpoint)
}

fn mint(state: &State, user: &str, cluster: &ManagementCluster, seconds: i64) -> Token {
    let scope = authorized_endpoint(state, cluster).map(|_| cluster.id.as_str());
    lock(&state.accounts).mint(&format!("kubeconfig-{user}"), user, scope, seconds)
}

/// The file. That of `ext.cattle.io` starts with an entry for Rancher itself.
fn render(
    state: &State,
    cluster: &ManagementCluster,
    token: Option<&Token>,
    with_rancher: bool,
) -> String {
    let name = &cluster.key.name;
    let url = state.setting("server-url").unwrap_or_default();
    let ca = state.setting("cacerts").unwrap_or_default();
    let mut servers = vec![(
        name.clone(),
        format!("{url}/k8s/clusters/{}", cluster.id),
        ca.clone(),
    )];
    if with_rancher {
        servers.insert(0, ("rancher".into(), url.clone(), ca));
    }
    if let Some(endpoint) =
        authorized_endpoint(state, cluster).filter(|endpoint| !endpoint["fqdn"].text().is_empty())
    {
        servers.push((
            format!("{name}-fqdn"),
            format!("https://{}", endpoint["fqdn"].text()),
            endpoint["caCerts"].text().into(),
        ));
    }

    let (mut clusters, mut contexts) = (String::new(), String::new());
    for (context, server, ca) in servers {
        clusters += &format!("- name: \"{context}\"\n  cluster:\n    server: \"{server}\"\n");
        if !ca.is_empty() {
            clusters += &format!(
                "    certificate-authority-data: \"{}\"\n",
                folded(&to_base64(ca))
            );
        }
        contexts += &format!(
            "- name: \"{context}\"\n  context:\n    user: \"{name}\"\n    cluster: \"{context}\"\n"
        );
    }
    let login = match token {
        Some(token) => format!("token: \"{}\"", token.key()),
        None => format!(
            "exec:\n      apiVersion: client.authentication.k8s.io/v1beta1\n      command: rancher\n      \
             args:\n        - token\n        - --server={url}"
        ),
    };
    format!(
        "apiVersion: v1\nkind: Config\nclusters:\n{clusters}\nusers:\n- name: \"{name}\"\n  user:\n    {login}\n\n\
         contexts:\n{contexts}\ncurrent-context: \"{name}\"\n"
    )
}

/// Rancher breaks certificates over lines that end in a backslash.
fn folded(base64: &str) -> String {
    let lines: Vec<_> = base64
        .as_bytes()
        .chunks(73)
        .map(String::from_utf8_lossy)
        .collect();
    lines.join("\\\n      ")
}
