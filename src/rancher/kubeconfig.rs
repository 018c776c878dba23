//! Kubeconfigs. Each one holds a new API token, which must be revoked.
//!
//! The token that Rancher generates opens all that its user can reach, Rancher's own cluster
//! included. So it is exchanged for one that is scoped to the kubeconfig's cluster.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value as Json, json};

use super::{Cluster, Rancher};
use crate::kube::{Deadline, Error, Request, text};
use crate::yaml;

/// Ctrl-C does not cut a revocation short, so it must be brief.
pub const REVOCATION: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenState {
    Valid,
    /// Valid, and for more than one cluster.
    Unscoped,
    /// Expired, disabled or gone.
    Expired,
}

/// A parsed kubeconfig file. Not `Debug`, since it holds a token.
pub struct Kubeconfig(Json);

impl Kubeconfig {
    /// Text that is no kubeconfig reads as one with nothing in it.
    pub fn parse(raw: &str) -> Self {
        Self(yaml::parse_mapping(raw).map_or(Json::Null, Json::Object))
    }

    /// Empty when Rancher is set to hand out a login command instead of a token.
    pub fn token(&self) -> &str {
        text(&self.0["users"][0]["user"]["token"])
    }

    /// The address of the cluster behind Rancher's proxy, which Rancher lists first.
    pub fn server(&self) -> &str {
        text(&self.0["clusters"][0]["cluster"]["server"])
    }

    /// The PEM that [`Kubeconfig::server`] is checked against; empty for the system's.
    pub fn ca_certificates(&self) -> String {
        let encoded = text(&self.0["clusters"][0]["cluster"]["certificate-authority-data"]);
        let pem = BASE64_STANDARD.decode(encoded.split_whitespace().collect::<String>());
        String::from_utf8_lossy(&pem.unwrap_or_default()).into_owned()
    }

    fn management_id(&self) -> &str {
        self.server().rsplit('/').next().unwrap_or_default()
    }

    /// The name under which `/v3/tokens` knows the token, if it does.
    fn token_name(&self) -> Option<&str> {
        let (name, _) = self.token().split_once(':')?;
        (!name.starts_with("ext/")).then_some(name)
    }
}

impl Rancher {
    /// Mints a kubeconfig whose token opens only this cluster. The cluster need not be up.
    pub async fn mint_kubeconfig(&self, management_id: &str) -> Result<String, Error> {
        let raw = self.generate_kubeconfig(management_id).await?;
        let generated = Kubeconfig::parse(&raw);
        if generated.token().is_empty() {
            return Ok(raw);
        }
        let scoped = self.scoped_token(&generated, management_id).await;
        let Some(scoped) = scoped.transpose() else {
            return Ok(raw);
        };
        self.discard(&generated).await;
        Ok(raw.replace(generated.token(), &scoped?))
    }

    /// The same, but Harvester's keeps the token that Rancher generated. Only such a token does
    /// Rancher keep from expiring once it is in a cloud credential.
    pub async fn mint_kubeconfig_for_credential(&self, cluster: &Cluster) -> Result<String, Error> {
        let id = cluster.management_id();
        match cluster.label("provider.cattle.io") == "harvester" {
            true => self.generate_kubeconfig(id).await,
            false => self.mint_kubeconfig(id).await,
        }
    }

    async fn generate_kubeconfig(&self, management_id: &str) -> Result<String, Error> {
        let request = Request::post(["v3", "clusters", management_id], &json!({}))
            .query("action", "generateKubeconfig");
        self.mint(request, "config").await
    }

    /// A token that lasts as long as the generated one. `None` if that is scoped already, as it is
    /// for a cluster with an authorized endpoint.
    async fn scoped_token(
        &self,
        generated: &Kubeconfig,
        management_id: &str,
    ) -> Result<Option<String>, Error> {
        let name = generated.token().split(':').next().unwrap_or_default();
        let uses_own_token = !self.key_manages_tokens().await?;
        let authorized = |request: Request| match uses_own_token {
            true => request.authorized_by(generated.token()),
            false => request,
        };
        let read = authorized(Request::get(["v3", "tokens", name]));
        let token = match self.send(&read).await {
            Err(Error::Unauthorized) if uses_own_token && !self.is_rejected(generated).await? => {
                return Ok(None);
            }
            token => token?,
        };
        if token["clusterId"] == management_id {
            return Ok(None);
        }
        let wanted = json!({
            "type": "token",
            "clusterId": management_id,
            "description": "Kubeconfig token (terraform-provider-rke2)",
            "ttl": token["ttl"],
        });
        let request = authorized(Request::post(["v3", "tokens"], &wanted));
        self.mint(request, "token").await.map(Some)
    }

    /// Sends a request that makes a token, and gives the member of the reply that holds it.
    async fn mint(&self, request: Request, member: &str) -> Result<String, Error> {
        let request = request.unrepeatable();
        let reply = self.send(&request).await.map_err(|error| match error {
            // Nothing tells that token from those of other runs, so it cannot be revoked here.
            Error::InDoubt(cause) => Error::InDoubt(format!(
                "{cause}; Rancher may still have created a token, so look under Account & API Keys"
            )),
            other => other,
        })?;
        match text(&reply[member]) {
            "" => Err(Error::NotServed(format!(
                "{request} answered without a {member}"
            ))),
            minted => Ok(minted.to_owned()),
        }
    }

    /// For a token whose secret is stored nowhere, and so is of no use to anybody if this fails.
    async fn discard(&self, generated: &Kubeconfig) {
        let rancher = self.ending(Deadline::unstoppable(REVOCATION));
        let name = generated.token_name().unwrap_or_default();
        let request = Request::delete(["v3", "tokens", name]).optional();
        let request = match rancher.key_manages_tokens().await {
            Ok(true) => request,
            _ => request.authorized_by(generated.token()),
        };
        if let Err(error) = rancher.send(&request).await {
            log::warn!("the unused token {name} was not revoked: {error}");
        }
    }

    pub async fn kubeconfig_token_state(&self, raw: &str) -> Result<TokenState, Error> {
        let kubeconfig = Kubeconfig::parse(raw);
        let Some(name) = kubeconfig.token_name() else {
            return Ok(TokenState::Valid);
        };
        let token = match self.key_manages_tokens().await? {
            true => {
                self.shared_item("tokens", &self.cache.api_tokens, name)
                    .await
            }
            false if self.is_rejected(&kubeconfig).await? => return Ok(TokenState::Expired),
            false => {
                let request = Request::get(["v3", "tokens", name]);
                match self.send(&request.authorized_by(kubeconfig.token())).await {
                    Err(Error::Unauthorized) => return Ok(TokenState::Valid),
                    token => token,
                }
            }
        };
        Ok(match token {
            Err(Error::NotFound(_)) => TokenState::Expired,
            Err(error) => return Err(error),
            Ok(token) if token["expired"] == true || token["enabled"] == false => {
                TokenState::Expired
            }
            Ok(token) if text(&token["clusterId"]).is_empty() => TokenState::Unscoped,
            Ok(_) => TokenState::Valid,
        })
    }

    /// Revokes the kubeconfig's token. One that is already gone is no error.
    pub async fn revoke_kubeconfig(&self, raw: &str) -> Result<(), Error> {
        let kubeconfig = Kubeconfig::parse(raw);
        let Some(name) = kubeconfig.token_name() else {
            return Ok(());
        };
        let request = || Request::delete(["v3", "tokens", name]).optional();
        let by_itself = request().authorized_by(kubeconfig.token());
        let revoked = match self.key_manages_tokens().await? {
            true => self.send(&request()).await,
            false => match self.send(&by_itself).await {
                Err(Error::Unauthorized) if self.is_rejected(&kubeconfig).await? => Ok(Json::Null),
                Err(Error::Unauthorized) => self.revoke_scoped(&kubeconfig, request()).await,
                revoked => revoked,
            },
        };
        match revoked {
            Ok(_) | Err(Error::NotFound(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// A scoped token cannot reach `/v3/tokens`, so a generated one must send the request.
    async fn revoke_scoped(&self, scoped: &Kubeconfig, request: Request) -> Result<Json, Error> {
        let generated = match self.generate_kubeconfig(scoped.management_id()).await {
            // The token opens nothing once its cluster is gone, or closed to its user.
            Err(error) if error.is_invisible() => return Ok(Json::Null),
            raw => Kubeconfig::parse(&raw?),
        };
        let revoked = self.send(&request.authorized_by(generated.token())).await;
        self.discard(&generated).await;
        revoked.map_err(|error| match error {
            Error::Unauthorized => Error::NotServed(
                "before Rancher 2.15 an ext/ API key cannot revoke the token of a cluster with an \
                 authorized endpoint"
                    .into(),
            ),
            other => other,
        })
    }

    /// Before 2.15, `/v3/tokens` does not know an `ext/` API key. A kubeconfig's token must then
    /// speak for itself.
    pub async fn key_manages_tokens(&self) -> Result<bool, Error> {
        let ask = || async {
            if !self.client.has_ext_key {
                return Ok(true);
            }
            let request = Request::get(["v3", "tokens"]).query("limit", "1");
            match self.send(&request).await {
                Err(Error::Unauthorized) => Ok(false),
                listed => listed.map(|_| true),
            }
        };
        Ok(*self.cache.key_manages_tokens.get_or_try_init(ask).await?)
    }

    /// Tries the token on its own cluster, which is within any scope that it has.
    async fn is_rejected(&self, kubeconfig: &Kubeconfig) -> Result<bool, Error> {
        let request = Request::get(["v3", "clusters", kubeconfig.management_id()]);
        let request = request.authorized_by(kubeconfig.token());
        match self.send(&request).await {
            Err(Error::Unauthorized) => Ok(true),
            Err(error) if !error.is_invisible() => Err(error),
            _ => Ok(false),
        }
    }
}
