//! What the server says of itself and of the token.

use super::{Distribution, Rancher, Release, Releases, ServerVersion};
use crate::kube::{Error, Request, text};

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
        let request = Request::get(["v3", "settings", name]).optional();
        let setting = self.send(&request).await?;
        let value = Some(text(&setting["value"])).filter(|value| !value.is_empty());
        Ok(value.unwrap_or(text(&setting["default"])).trim().to_owned())
    }

    /// Read once per command, success or not, so that a fleet does not repeat one failure.
    pub async fn releases(&self, distribution: Distribution) -> Result<&Releases, Error> {
        let (cache, route) = match distribution {
            Distribution::Rke2 => (&self.cache.rke2_releases, "v1-rke2-release"),
            Distribution::K3s => (&self.cache.k3s_releases, "v1-k3s-release"),
        };
        let fetch = || async {
            let entries = self
                .collection(|| Request::get([route, "releases"]).optional())
                .await?;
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
        cache
            .get_or_init(fetch)
            .await
            .as_ref()
            .map_err(Clone::clone)
    }

    /// The id of the token's user, such as `u-abc12`.
    pub async fn user_id(&self) -> Result<&str, Error> {
        let look_up = || async {
            let users = self
                .collection(|| Request::get(["v3", "users"]).query("me", "true"))
                .await?;
            let me = users
                .iter()
                .find(|user| user["me"] == true)
                .or(users.first().filter(|_| users.len() == 1));
            me.map(|user| text(&user["id"]).to_owned())
                .ok_or_else(|| Error::NotServed("Rancher does not say whose token this is".into()))
        };
        self.cache
            .user_id
            .get_or_try_init(look_up)
            .await
            .map(String::as_str)
    }

    /// Whether the token may read a `/v3` collection.
    pub async fn try_collection(&self, name: &str) -> Result<(), Error> {
        let request = Request::get(["v3", name]).query("limit", "1").optional();
        self.send(&request).await.map(drop)
    }
}
