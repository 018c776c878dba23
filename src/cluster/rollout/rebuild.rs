//! Waiting for pools to be rebuilt from an edited machine config.

use std::collections::BTreeMap;
use std::time::Duration;

use super::watch::{self, CARRIES_ON};
use crate::cluster::dependents::Dependent;
use crate::kube::{Check, Error, Object};
use crate::rancher::Rancher;
use crate::terraform::Diagnostic;
use crate::wording::failure;

/// Rancher reacts to an edit within seconds, unless the pool's frozen schema lacks the option.
const PICKUP: Duration = Duration::from_secs(45);

/// The pools that use a machine config, as they stood before its edit.
pub struct Rebuild {
    dependent: Dependent,
    /// The name of each unpaused pool's machine template, which holds a hash of the config.
    templates: BTreeMap<String, String>,
}

impl Rebuild {
    pub async fn expect(rancher: &Rancher, dependent: Dependent) -> Result<Self, Error> {
        let templates = templates(rancher, &dependent).await?;
        Ok(Self {
            dependent,
            templates,
        })
    }

    pub fn pools(&self) -> Vec<&str> {
        self.dependent.pools().map(|pool| pool.name()).collect()
    }

    /// Waits until the pools have left their templates and are rebuilt, or says why that is in doubt.
    pub async fn wait(&self, rancher: &Rancher) -> Result<Option<Diagnostic>, Diagnostic> {
        let (before, pools) = (&self.templates, self.dependent.pool_names());
        if self.dependent.pools().all(|pool| pool.is_paused()) {
            return Ok(None);
        }
        let pickup = rancher.within(PICKUP);
        let look = || async {
            let now = templates(rancher, &self.dependent).await?;
            let behind = before
                .keys()
                .find(|pool| now.get(*pool) == before.get(*pool));
            Ok(behind.map_or(Check::Done(()), |pool| {
                Check::Pending(format!("pool {pool} still has its old machine template"))
            }))
        };
        let doubt = match pickup.until("the rebuild to start", look).await {
            Ok(()) if !before.is_empty() => {
                return watch::wait(rancher, &self.dependent.cluster)
                    .await
                    .map(|()| None);
            }
            Ok(()) => "the token's user cannot see the pools' MachineDeployments".to_owned(),
            Err(Error::TimedOut(reason)) if !rancher.deadline.has_passed() => format!(
                "{reason}. A pool ignores options that its driver gained after the pool was created"
            ),
            Err(error) => {
                return Err(
                    failure(format!("finish rebuilding {pools}"), &error).advise(CARRIES_ON)
                );
            }
        };
        Ok(Some(Diagnostic::warning(
            format!("The rebuild of {pools} was not confirmed"),
            format!("The machine config is changed, but {doubt}."),
        )))
    }
}

async fn templates(
    rancher: &Rancher,
    dependent: &Dependent,
) -> Result<BTreeMap<String, String>, Error> {
    let deployments = rancher.pool_deployments(&dependent.cluster).await?;
    let is_active = |name: &str| {
        dependent
            .pools()
            .any(|pool| pool.name() == name && !pool.is_paused())
    };
    let template = |(pool, deployment): (String, Object)| {
        let name = deployment.text("/spec/template/spec/infrastructureRef/name");
        is_active(&pool).then(|| (pool, name.to_owned()))
    };
    Ok(deployments.into_iter().filter_map(template).collect())
}
