//! Helm's own record of a chart's installs and upgrades.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::Workload;
use crate::kube::{Error, Kind, Object, text};
use crate::rancher::control_plane::unpack;
use crate::rancher::secret::SECRET;

pub const HELM_CHART: Kind = Kind::new("helm.cattle.io", "v1", "helmcharts", "HelmChart");
const CONFIG_MAP: Kind = Kind::new("", "v1", "configmaps", "ConfigMap");

/// One attempt of Helm's, as the Secret or ConfigMap that it keeps.
pub struct Revision(pub Object);

impl Revision {
    pub fn number(&self) -> u64 {
        self.0.label("version").parse().unwrap_or_default()
    }

    /// Such as `deployed`, `failed` or `pending-upgrade`.
    pub fn status(&self) -> &str {
        self.0.label("status")
    }

    pub fn is_deployed(&self) -> bool {
        self.status() == "deployed"
    }

    pub fn has_failed(&self) -> bool {
        self.status() == "failed"
    }

    /// Of the Job that made it. Empty unless the Helm controller is one that compares them.
    pub fn config_hash(&self) -> &str {
        self.0.label("helmcharts.helm.cattle.io/configHash")
    }

    /// Helm's error, if it failed. It can quote values.
    pub fn description(&self) -> Option<String> {
        // It is packed as Rancher packs a spec, and a Secret encodes that once more.
        let stored = self.0.text("/data/release");
        let record = unpack(stored)
            .or_else(|| unpack(str::from_utf8(&BASE64_STANDARD.decode(stored).ok()?).ok()?))?;
        Some(text(&record["info"]["description"]).to_owned()).filter(|text| !text.is_empty())
    }
}

/// Where a HelmChart's release is.
fn target_namespace(chart: &Object) -> &str {
    match chart.text("/spec/targetNamespace") {
        "" => chart.namespace(),
        target => target,
    }
}

impl Workload {
    /// Those of a HelmChart's release that no successful one has replaced, oldest first.
    pub async fn revisions(&self, chart: &Object) -> Result<Vec<Revision>, Error> {
        let kind = match chart.text("/spec/driver") {
            "configmap" => CONFIG_MAP,
            _ => SECRET,
        };
        let selector = format!("owner=helm,name={},status!=superseded", chart.name());
        let selector = Some(("labelSelector", selector.as_str()));
        let found = self.list(kind, Some(target_namespace(chart)), selector);
        let mut revisions = Vec::from_iter(found.await?.into_iter().map(Revision));
        revisions.sort_by_key(Revision::number);
        Ok(revisions)
    }

    /// Each HelmChart whose last finished attempt has failed, with that attempt.
    pub async fn failed_releases(&self) -> Result<Vec<(Object, Revision)>, Error> {
        let failed_in = async |kind| {
            let mut names = Vec::new();
            let each = |one| names.push(Object(one).label("name").to_owned());
            let selector = Some(("labelSelector", "owner=helm,status=failed"));
            self.scan(kind, None, selector, each).await.map(|()| names)
        };
        let (secrets, maps) = tokio::try_join!(failed_in(SECRET), failed_in(CONFIG_MAP))?;
        let (suspects, mut failed) = ([secrets, maps].concat(), Vec::new());
        if suspects.is_empty() {
            return Ok(failed);
        }
        let mut charts = self.list(HELM_CHART, None, None).await?;
        charts.retain(|chart| suspects.iter().any(|name| name == chart.name()));
        for chart in charts {
            let mut revisions = self.revisions(&chart).await?.into_iter();
            let last = revisions.rfind(|one| one.is_deployed() || one.has_failed());
            failed.extend(last.filter(Revision::has_failed).map(|last| (chart, last)));
        }
        Ok(failed)
    }
}
