//! Real RBAC in kube-apiserver. A standard user may create, and is then given each object by name.
//!
//! Follows `pkg/data/management/role_data.go` and `pkg/controllers/management/authprovisioningv2`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::Pass;
use crate::harness::lock;
use crate::rancher::State;
use crate::rancher::accounts::{ADMIN, Grant, is_standard_user};
use crate::rancher::http::Outcome;
use crate::rancher::json::{CREATOR, Json};
use crate::rancher::kind::{CREDENTIAL_NAMESPACE, DEFAULT_NAMESPACE, Key, Kind};
use crate::rancher::kube::{AUTHENTICATED, Kube};
use crate::rancher::profile::Behaviour;
use crate::rancher::world::Hold;

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
const GRANT_LABEL: &str = "authz.management.cattle.io/grant";

pub(in crate::rancher) async fn install_global_roles(kube: &Kube) -> Outcome<()> {
    let create = |group: &str, resource: &str| json!({"apiGroups": [group], "resources": [resource], "verbs": ["create"]});
    let rules = [
        (
            "user",
            json!([
                create("provisioning.cattle.io", "clusters"),
                create("rke-machine-config.cattle.io", "*")
            ]),
        ),
        ("secret-creator", json!([create("", "secrets")])),
    ];
    for (name, rules) in rules {
        kube.write(
            "POST",
            &format!("{RBAC}/clusterroles"),
            &json!({"metadata": {"name": name}, "rules": rules}),
        )
        .await?;
    }
    let (everywhere, users) = ("clusterrolebindings".to_owned(), ("Group", AUTHENTICATED));
    let mut bindings = vec![
        (everywhere.clone(), "cluster-admin", ("User", ADMIN)),
        (everywhere.clone(), "user", users),
    ];
    if kube.profile.has(Behaviour::SecretsAnywhere) {
        bindings.push((everywhere, "secret-creator", users));
    } else {
        let workspace = kube.profile.has(Behaviour::SecretsInWorkspace);
        let namespaces = workspace
            .then_some(DEFAULT_NAMESPACE)
            .into_iter()
            .chain([CREDENTIAL_NAMESPACE]);
        bindings.extend(namespaces.map(|namespace| {
            (
                format!("namespaces/{namespace}/rolebindings"),
                "secret-creator",
                users,
            )
        }));
    }
    for (collection, role, (kind, subject)) in bindings {
        let binding = json!({
            "metadata": {"name": format!("global-{role}")},
            "roleRef": {"kind": "ClusterRole", "name": role},
            "subjects": [{"kind": kind, "name": subject}],
        });
        kube.write("POST", &format!("{RBAC}/{collection}"), &binding)
            .await?;
    }
    Ok(())
}

pub(in crate::rancher) async fn remove_all_grants(kube: &Kube) -> Outcome<()> {
    for plural in ["rolebindings", "roles"] {
        for object in kube
            .get(&format!("{RBAC}/{plural}?labelSelector={GRANT_LABEL}"))
            .await?["items"]
            .items()
        {
            kube.delete(&rbac_path(plural, &Key::of(object))).await?;
        }
    }
    Ok(())
}

fn rbac_path(plural: &str, role: &Key) -> String {
    format!(
        "{RBAC}/namespaces/{}/{plural}/{}",
        role.namespace, role.name
    )
}

pub(super) fn owner_role(cluster: &Key) -> Key {
    cluster.sibling(&format!("crt-{}-cluster-owner", cluster.name))
}

/// Keeps the owner's role naming the objects that the cluster has now.
pub(super) async fn reconcile(pass: &mut Pass<'_>) -> Outcome<()> {
    if !is_standard_user(&pass.memory.creator) {
        return Ok(());
    }
    if pass.world.holds(Hold::Access) {
        return revoke(pass.state, &owner_role(pass.key)).await;
    }
    if pass
        .memory
        .first_seen
        .is_some_and(|seen| seen.elapsed() < pass.timing.access)
    {
        pass.again = true;
        return Ok(());
    }
    let mut kinds = vec![
        Kind::Cluster,
        Kind::CapiCluster,
        Kind::MachineDeployment,
        Kind::Bootstrap,
        Kind::Snapshot,
    ];
    for (kind, hold) in [
        (Kind::Machine, Hold::MachineAccess),
        (Kind::ControlPlane, Hold::ControlPlaneAccess),
    ] {
        kinds.extend((!pass.world.holds(hold)).then_some(kind));
    }
    let mut objects = BTreeSet::new();
    for kind in kinds {
        objects.extend(
            pass.owned(kind)
                .iter()
                .map(|object| (kind, Key::of(object))),
        );
    }
    grant(
        pass.state,
        &owner_role(pass.key),
        Grant {
            user: pass.memory.creator.clone(),
            objects,
        },
    )
    .await
}

/// Gives a machine config or credential to its creator after a while, and takes it back once it
/// is gone.
pub(super) fn follow_creator(state: &Arc<State>, kind: Kind, object: &Value) {
    const BINDINGS_CREATED: &str = "ownerBindingsCreated";
    if object.annotation(CREATOR).is_empty() {
        return;
    }
    let (state, key) = (state.clone(), Key::of(object));
    state.runtime.clone().spawn(async move {
        tokio::time::sleep(state.timing().access).await;
        match state.cache.get(kind, &key) {
            None => revoke(&state, &creator_role(kind, &key)).await,
            Some(object)
                if kind != Kind::Secret && object.annotation(BINDINGS_CREATED).is_empty() =>
            {
                grant_to_creator(&state, kind, &object).await?;
                state
                    .patch(
                        kind,
                        &key,
                        &json!({"metadata": {"annotations": {BINDINGS_CREATED: "true"}}}),
                    )
                    .await
                    .map(drop)
            }
            Some(_) => Ok(()),
        }
    });
}

fn creator_role(kind: Kind, object: &Key) -> Key {
    object.sibling(&format!("{}-{}-owner", kind.plural(), object.name))
}

pub(in crate::rancher) async fn grant_to_creator(
    state: &State,
    kind: Kind,
    object: &Value,
) -> Outcome<()> {
    let (user, key) = (object.annotation(CREATOR), Key::of(object));
    if !is_standard_user(user) {
        return Ok(());
    }
    grant(
        state,
        &creator_role(kind, &key),
        Grant {
            user: user.into(),
            objects: [(kind, key)].into(),
        },
    )
    .await
}

pub(crate) async fn grant(state: &State, role: &Key, grant: Grant) -> Outcome<()> {
    let previous = lock(&state.accounts).grants.get(role).cloned();
    if previous.as_ref() == Some(&grant) {
        return Ok(());
    }
    let mut names = BTreeMap::<Kind, Vec<&str>>::new();
    for (kind, key) in &grant.objects {
        names.entry(*kind).or_default().push(&key.name);
    }
    let rules: Vec<_> = names
        .iter()
        .map(|(kind, names)| json!({"apiGroups": [kind.group()], "resources": [kind.plural()], "resourceNames": names, "verbs": ["*"]}))
        .collect();
    let metadata = json!({"name": role.name, "labels": {GRANT_LABEL: "true"}});
    state
        .kube
        .write(
            "PUT",
            &rbac_path("roles", role),
            &json!({"metadata": metadata, "rules": rules}),
        )
        .await?;
    if previous.is_none() {
        let subjects = [json!({"kind": "User", "name": grant.user})];
        let binding = json!({"metadata": metadata, "roleRef": {"kind": "Role", "name": role.name}, "subjects": subjects});
        state
            .kube
            .write("PUT", &rbac_path("rolebindings", role), &binding)
            .await?;
        await_authorizer(state, &grant, true).await;
    }
    lock(&state.accounts).grants.insert(role.clone(), grant);
    Ok(())
}

pub(super) async fn revoke(state: &State, role: &Key) -> Outcome<()> {
    let Some(grant) = lock(&state.accounts).grants.get(role).cloned() else {
        return Ok(());
    };
    for plural in ["rolebindings", "roles"] {
        state.kube.delete(&rbac_path(plural, role)).await?;
    }
    await_authorizer(state, &grant, false).await;
    lock(&state.accounts).grants.remove(role);
    Ok(())
}

/// kube-apiserver learns of a binding through a watch. Waiting for that keeps the routes in step.
async fn await_authorizer(state: &State, grant: &Grant, allowed: bool) {
    let Some((kind, key)) = grant.objects.first() else {
        return;
    };
    let kube = state.kube.acting_as(&grant.user);
    for _ in 0..200 {
        if kube.find(*kind, key).await.is_ok() == allowed {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
