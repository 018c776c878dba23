//! Puts Rancher's finalizers on a cluster, one write for each.
//!
//! Follows `pkg/controllers/provisioningv2/{cluster,provisioningcluster}/controller.go`,
//! `pkg/controllers/management/secretmigrator` and
//! `pkg/controllers/management/authprovisioningv2/cluster.go`.

use serde_json::Value;

use super::Pass;
use crate::rancher::http::Outcome;
use crate::rancher::json::Json;
use crate::rancher::kind::Kind;
use crate::rancher::profile::Behaviour;

const DISPLAY_NAME: &str = "provisioning.cattle.io/management-cluster-display-name";

pub(super) async fn add(pass: &mut Pass<'_>) -> Outcome<()> {
    let profile = pass.state.profile;
    let display_name = profile
        .has(Behaviour::DisplayName)
        .then(|| pass.key.name.clone());
    for finalizer in profile.finalizers() {
        let mut finalizers = pass.cluster["metadata"]["finalizers"].items().to_vec();
        let named = display_name
            .as_ref()
            .is_none_or(|name| pass.cluster.annotation(DISPLAY_NAME) == name);
        if !finalizers.contains(&Value::from(*finalizer)) {
            finalizers.push((*finalizer).into());
        } else if named {
            continue;
        }
        pass.save(|cluster| {
            cluster["metadata"]["finalizers"] = finalizers.into();
            if let Some(name) = &display_name {
                cluster["metadata"]["annotations"][DISPLAY_NAME] = name.as_str().into();
            }
        })
        .await?;
    }
    Ok(())
}

/// Takes off Rancher's own finalizers, and leaves those of others.
pub(super) async fn remove(pass: &mut Pass<'_>) -> Outcome<()> {
    let present = pass.cluster["metadata"]["finalizers"].items();
    let ours = pass.state.profile.finalizers();
    let foreign: Vec<_> = present
        .iter()
        .filter(|finalizer| !ours.contains(&finalizer.text()))
        .cloned()
        .collect();
    if foreign.len() == present.len() {
        return Ok(());
    }
    pass.save(|cluster| cluster["metadata"]["finalizers"] = foreign.into())
        .await?;
    pass.state.refresh(Kind::Cluster, pass.key).await.map(drop)
}
