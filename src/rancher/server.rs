//! What the server says of itself and of the token.

use super::{Distribution, Rancher, Release, Releases, ServerVersion};
use crate::kube::{Error, Kind, LOCAL, Request, items, text};

const DISTRUST: &str = "agent-tls-mode is strict and cacerts is empty, so the installer on a new \
                        node stops because it has no CA checksum. An administrator must set \
                        agent-tls-mode to system-store, or give Rancher its certificate's CA";

impl Rancher {
    /// Read once per command.
    pub async fn version(&self) -> Result<&ServerVersion, Error> {
        let read = || async { self.setting("server-version").await.map(ServerVersion) };
        self.cache.version.get_or_try_init(read).await
    }

    /// The id that Rancher gave itself when it was installed; empty if it has none.
    pub async fn installation(&self) -> Result<String, Error> {
        let read = || async {
            match self.setting("install-uuid").await {
                Err(Error::NotFound(_)) => Ok(String::new()),
                other => other,
            }
        };
        self.cache.installation.get_or_try_init(read).await.cloned()
    }

    pub async fn setting(&self, name: &str) -> Result<String, Error> {
        let setting = self.item("settings", name).await?;
        let value = Some(text(&setting["value"])).filter(|value| !value.is_empty());
        Ok(value.unwrap_or(text(&setting["default"])).trim().to_owned())
    }

    /// Whether a feature flag is on.
    pub async fn feature(&self, name: &str) -> Result<bool, Error> {
        let feature = self.item("features", name).await?;
        let status = &feature["status"];
        let values = [
            &status["lockedValue"],
            &feature["value"],
            &status["default"],
        ];
        Ok(values.into_iter().find_map(|value| value.as_bool()) == Some(true))
    }

    /// The default registry, if Rancher gives nodes its login from this Secret in `cattle-system`.
    pub async fn registry_pulled_with(&self, secret: &str) -> Result<Option<String>, Error> {
        let names = match self.setting("system-default-registry-pull-secrets").await {
            // It came with Rancher 2.15.
            Err(Error::NotFound(_)) => return Ok(None),
            names => names?,
        };
        if !names.split(',').any(|name| name.trim() == secret) {
            return Ok(None);
        }
        let registry = self.setting("system-default-registry").await?;
        Ok(Some(registry).filter(|registry| !registry.is_empty()))
    }

    /// Whether Rancher's own cluster has this kind. Any user may ask.
    pub async fn serves(&self, kind: Kind) -> Result<bool, Error> {
        let path = ["k8s", "clusters", LOCAL, "apis", kind.group, kind.version];
        match self.send(&Request::get(path).optional()).await {
            Err(Error::NotServed(_)) => Ok(false),
            group => Ok((items(&group?["resources"]).iter()).any(|it| it["name"] == kind.plural)),
        }
    }

    /// Why no node can join, with the way out; `None` if TLS is no obstacle.
    pub async fn agent_distrust(&self) -> Result<Option<&'static str>, Error> {
        let is_strict = match self.setting("agent-tls-mode").await {
            // Before the setting existed, agents used the system's certificates too.
            Err(Error::NotFound(_)) => false,
            mode => mode? == "strict",
        };
        Ok((is_strict && self.setting("cacerts").await?.is_empty()).then_some(DISTRUST))
    }

    /// Read once per command, success or not, so that a fleet does not repeat one failure.
    pub async fn releases(&self, distribution: Distribution) -> Result<&Releases, Error> {
        let (cache, route) = match distribution {
            Distribution::Rke2 => (&self.cache.rke2_releases, "v1-rke2-release"),
            Distribution::K3s => (&self.cache.k3s_releases, "v1-k3s-release"),
        };
        let fetch = || async {
            let request = || Request::get([route, "releases"]).optional();
            let entries = self.collection(request).await?;
            let mut releases: Vec<_> = entries.iter().filter_map(Release::parse).collect();
            if releases.is_empty() {
                return Err(Error::NotServed(format!(
                    "Rancher's list of {} releases is empty",
                    distribution.name()
                )));
            }
            releases.sort_by_key(|release| release.version);
            Ok(Releases(releases))
        };
        let releases = cache.get_or_init(fetch).await;
        releases.as_ref().map_err(Clone::clone)
    }

    /// The id of the token's user, such as `u-abc12`.
    pub async fn user_id(&self) -> Result<&str, Error> {
        let look_up = || async {
            let request = || Request::get(["v3", "users"]).query("me", "true");
            let users = self.collection(request).await?;
            let me = users
                .iter()
                .find(|user| user["me"] == true)
                .or(users.first().filter(|_| users.len() == 1));
            me.map(|user| text(&user["id"]).to_owned())
                .ok_or_else(|| Error::NotServed("Rancher does not say whose token this is".into()))
        };
        Ok(self.cache.user_id.get_or_try_init(look_up).await?)
    }

    /// Whether the token may read a `/v3` collection.
    pub async fn try_collection(&self, name: &str) -> Result<(), Error> {
        let request = Request::get(["v3", name]).query("limit", "1").optional();
        self.send(&request).await.map(drop)
    }
}
