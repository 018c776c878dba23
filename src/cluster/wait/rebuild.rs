//! Waiting until pools use an edited machine config.
//!
//! A machine template's name holds a hash of its config. So the marker of an edit names the
//! templates that are to go, and the options that they were built from.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value as Json;

use super::RolloutMarker;
use super::rollout::CONTINUES;
use crate::cluster::spec::ReferencedObject;
use crate::cluster::state::ReferencingCluster;
use crate::kube::{Error, Object, Reason, WaitFor, is_blank};
use crate::rancher::Rancher;
use crate::seal::sha256;
use crate::terraform::Diagnostic;
use crate::wording::failure;

/// Rancher reacts to an edit within seconds, unless the pool's frozen schema lacks the option.
const PICKUP: Duration = Duration::from_secs(45);

/// The pools that use a machine config.
pub struct Rebuild {
    user: ReferencingCluster,
    /// The name of each unpaused pool's machine template, when this was made.
    templates: BTreeMap<String, String>,
}

impl Rebuild {
    pub async fn expect(rancher: &Rancher, user: ReferencingCluster) -> Result<Self, Error> {
        let templates = templates(rancher, &user).await?;
        Ok(Self { user, templates })
    }

    /// What the marker of an edit of `config` says after its id. `earlier` is what its last one
    /// said, which still holds if the pools never used that edit.
    pub fn origin(&self, config: &Object, earlier: &str) -> String {
        if self.templates.values().any(|name| names(earlier, name)) {
            return earlier.into();
        }
        let words = [digest(config)].into_iter();
        Vec::from_iter(words.chain(self.templates.values().cloned())).join(" ")
    }

    /// Why a pool does not use `config` yet, whose marker says `origin`; `None` if all do.
    pub fn lag(&self, config: &Object, origin: &str) -> Option<Reason> {
        if names(origin, &digest(config)) {
            return None;
        }
        let mut pools = self.user.pools();
        let message = pools.find_map(|pool| match self.templates.get(pool.name()) {
            _ if pool.is_paused() => None,
            Some(template) if names(origin, template) => Some(format!(
                "pool {} still has its old machine template",
                pool.name()
            )),
            None if pool.quantity() > 0 => Some(format!(
                "the token's user cannot see the MachineDeployment of pool {}",
                pool.name()
            )),
            _ => None,
        });
        Some(Reason::new(WaitFor::Pool, message?))
    }

    /// Waits until the pools have left their templates.
    pub async fn await_start(
        &self,
        rancher: &Rancher,
        object: &ReferencedObject,
    ) -> Result<(), Diagnostic> {
        let look = || async {
            let config = rancher.get(&object.reference).await?;
            let now = Self::expect(rancher, self.user.clone()).await?;
            let lag = now.lag(&config, RolloutMarker::details(&config));
            Ok(lag.into())
        };
        let pickup = rancher.within(PICKUP);
        let started = pickup.until("the rebuild to start", look).await;
        started.map_err(|error| {
            let action = format!("finish rebuilding {}", self.user.pool_names());
            failure(action, &error).advise(match error {
                Error::TimedOut(_) if !rancher.deadline.has_passed() => {
                    "The machine config is changed, but no rebuild has started. A pool ignores \
                     options that its driver gained after the pool was created: revert the change, \
                     or give the pool a new name. To stop waiting, apply once with \
                     wait_for_rollout = false."
                }
                _ => CONTINUES,
            })
        })
    }
}

/// Of the options that a machine is built from.
pub fn digest(config: &Object) -> String {
    let members = config.0.as_object().into_iter().flatten();
    let options = members.filter(|(key, value)| *key != "metadata" && !is_blank(value));
    let options: Json = options.map(|(key, value)| (key, value.clone())).collect();
    sha256(&options.to_string())
}

fn names(origin: &str, word: &str) -> bool {
    !word.is_empty() && origin.split(' ').any(|named| named == word)
}

async fn templates(
    rancher: &Rancher,
    user: &ReferencingCluster,
) -> Result<BTreeMap<String, String>, Error> {
    let deployments = rancher.pool_deployments(&user.cluster).await?;
    let is_active = |name: &str| {
        user.pools()
            .any(|pool| pool.name() == name && !pool.is_paused())
    };
    let template = |(pool, deployment): (String, Object)| {
        let name = deployment.text("/spec/template/spec/infrastructureRef/name");
        is_active(&pool).then(|| (pool, name.to_owned()))
    };
    Ok(deployments.into_iter().filter_map(template).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::spec::Use;
    use crate::cluster::spec::fixtures::with_pool;
    use crate::rancher::Cluster;

    fn with_template(template: Option<&str>) -> Rebuild {
        let cluster = Cluster(with_pool(json!({"name": "web", "quantity": 1})));
        let uses = [Use::Template("web".into())].into();
        Rebuild {
            user: ReferencingCluster { cluster, uses },
            templates: BTreeMap::from_iter(template.map(|name| ("web".into(), name.into()))),
        }
    }

    #[test]
    fn a_pool_lags_until_it_has_another_template_or_the_edit_is_reverted() {
        let [first, second, third] = [1, 2, 3].map(|ami| Object(json!({"ami": ami})));
        let (old, new) = (with_template(Some("web-1")), with_template(Some("web-2")));
        let origin = old.origin(&first, "");
        assert!(old.lag(&second, &origin).is_some());
        assert_eq!(new.lag(&second, &origin), None);
        assert!(with_template(None).lag(&second, &origin).is_some());

        let untaken = old.origin(&second, &origin);
        assert_eq!(old.lag(&first, &untaken), None);
        assert!(old.lag(&third, &untaken).is_some());
        assert!(new.lag(&first, &new.origin(&second, &origin)).is_some());
    }
}
