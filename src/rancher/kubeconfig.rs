//! Kubeconfigs. Each one that Rancher generates holds a new API token, which must be revoked.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value as Json, json};

use super::Rancher;
use crate::kube::{Deadline, Error, Request, text};
use crate::yaml;

/// A parsed kubeconfig file. Not `Debug`, since it holds a token.
pub struct Kubeconfig(Json);

impl Kubeconfig {
    /// Text that is no kubeconfig reads as one with nothing in it.
    pub fn parse(raw: &str) -> Self {
        Self(
            yaml::parse_mapping(raw)
                .map(Json::Object)
                .unwrap_or_default(),
        )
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

    /// The name under which `/v3/tokens` knows the token, if it does.
    fn token_name(&self) -> Option<&str> {
        self.token()
            .split_once(':')
            .map(|(name, _)| name)
            .filter(|name| !name.starts_with("ext/"))
    }
}

impl Rancher {
    /// Mints a kubeconfig. The cluster need not be up.
    pub async fn mint_kubeconfig(
        &self,
        management_id: &str,
        deadline: &Deadline,
    ) -> Result<String, Error> {
        let request = Request::post(["v3", "clusters", management_id], &json!({}))
            .query("action", "generateKubeconfig");
        match text(&self.client.send(&request, deadline).await?["config"]) {
            "" => Err(Error::NotServed(format!(
                "{request} answered without a kubeconfig"
            ))),
            raw => Ok(raw.to_owned()),
        }
    }

    /// Whether Rancher says that the kubeconfig's token has expired, is disabled or is gone.
    pub async fn kubeconfig_has_lapsed(
        &self,
        raw: &str,
        deadline: &Deadline,
    ) -> Result<bool, Error> {
        let kubeconfig = Kubeconfig::parse(raw);
        let Some(name) = kubeconfig.token_name() else {
            return Ok(false);
        };
        match self.api_tokens.get(self, name, deadline).await {
            Ok(token) => Ok(token["expired"] == true || token["enabled"] == false),
            Err(Error::NotFound(_)) => Ok(true),
            Err(error) => Err(error),
        }
    }

    /// Revokes the kubeconfig's token. One that is already gone is no error.
    pub async fn revoke_kubeconfig(&self, raw: &str, deadline: &Deadline) -> Result<(), Error> {
        let kubeconfig = Kubeconfig::parse(raw);
        let Some(name) = kubeconfig.token_name() else {
            return Ok(());
        };
        match self
            .client
            .send(
                &Request::delete(["v3", "tokens", name]).optional(),
                deadline,
            )
            .await
        {
            Ok(_) | Err(Error::NotFound(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }
}
