//! Registration tokens, and the commands that join a node with them.
//!
//! These are read from `/v3`: the Kubernetes proxy refuses standard users, and from Rancher 2.15
//! it shows the placeholder `{token}` where the token should be.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value as Json, json};

use super::Rancher;
use crate::kube::{Error, Reporter, Request, Stopwatch, WaitCondition, WaitFor, WaitStatus, text};

pub const COLLECTION: &str = "clusterregistrationtokens";

/// The token that Rancher makes for every cluster.
pub const DEFAULT_NAME: &str = "default-token";

/// What Rancher itself stores in a command, in the secret's place.
const PLACEHOLDER: &str = "{token}";

/// Rancher 2.15 can give a new token a second secret just after its first.
const SETTLING: Duration = Duration::from_secs(2);

/// A token whose commands are complete. Not `Debug`, since it holds the secret.
#[derive(Clone)]
pub struct RegistrationToken(Json);

impl RegistrationToken {
    /// `None` while Rancher has yet to fill in the commands.
    pub fn complete(reply: Json) -> Option<Self> {
        let command = text(&reply["nodeCommand"]);
        (!command.trim().is_empty() && !command.contains(PLACEHOLDER)).then_some(Self(reply))
    }

    pub fn json(&self) -> &Json {
        &self.0
    }

    pub fn node_command(&self) -> &str {
        text(&self.0["nodeCommand"])
    }

    /// The secret that nodes present; `None` if the command is of a form that is new to us.
    pub fn secret(&self) -> Option<&str> {
        let (_, rest) = self.node_command().rsplit_once(" --token ")?;
        rest.split_whitespace().next()
    }

    pub fn node_command_without_token(&self) -> Option<String> {
        Some(self.node_command().replace(self.secret()?, PLACEHOLDER))
    }
}

pub fn id(management_id: &str, name: &str) -> String {
    format!("{management_id}:{name}")
}

/// Holds once a new token has kept one secret for long enough.
struct NewToken<'a> {
    rancher: &'a Rancher,
    id: &'a str,
    command: Stopwatch<String>,
}

#[async_trait]
impl WaitCondition for NewToken<'_> {
    type Output = RegistrationToken;

    async fn check(&mut self) -> Result<WaitStatus<RegistrationToken>, Error> {
        let status = self.rancher.check_registration_token(self.id).await?;
        let WaitStatus::Done(token) = &status else {
            return Ok(status);
        };
        let lasted = self.command.time(Some(token.node_command().into()));
        Ok(match lasted >= Some(SETTLING) {
            true => status,
            false => WaitStatus::pending(
                WaitFor::Confirmation,
                "Rancher may still replace the new token's secret",
            ),
        })
    }
}

impl Rancher {
    /// Creates a token under a name that nobody else would choose, so that repeating the request
    /// after a lost reply is safe.
    pub async fn create_registration_token(
        &self,
        management_id: &str,
        name: &str,
        ttl_minutes: u64,
    ) -> Result<(), Error> {
        let token = json!({
            "type": "clusterRegistrationToken",
            "clusterId": management_id,
            "name": name,
            "ttl": ttl_minutes,
        });
        let request = Request::post(["v3", COLLECTION], &token);
        let attempt = || async {
            match self.send(&request).await {
                Ok(_) | Err(Error::AlreadyExists(_)) => Ok(WaitStatus::Done(Ok(()))),
                // A standard user gets the right a moment after creating the cluster.
                Err(error @ Error::Forbidden(_)) if !self.deadline.has_passed() => Err(error),
                Err(error) => Ok(WaitStatus::Done(Err(error))),
            }
        };
        self.until("a new registration token", attempt).await?
    }

    pub async fn revoke_registration_token(&self, id: &str) -> Result<(), Error> {
        let request = Request::delete(["v3", COLLECTION, id]);
        self.send(&request).await.map(drop)
    }

    /// Looks once for a token that has just been made or changed.
    pub async fn check_registration_token(
        &self,
        id: &str,
    ) -> Result<WaitStatus<RegistrationToken>, Error> {
        let found = self.item(COLLECTION, id).await;
        let reason = match found.map(RegistrationToken::complete) {
            Ok(Some(token)) => return Ok(WaitStatus::Done(token)),
            Ok(None) => {
                "the registration token has no commands yet, and gets none while Rancher's \
                         server-url setting is empty"
                    .into()
            }
            Err(error) if error.is_invisible() => {
                format!("the registration token cannot be read yet ({error})")
            }
            Err(error) => return Err(error),
        };
        Ok(WaitStatus::pending(WaitFor::Creation, reason))
    }

    /// Waits for a token that has just been made.
    pub async fn new_registration_token(&self, id: &str) -> Result<RegistrationToken, Error> {
        let mut condition = NewToken {
            rancher: self,
            id,
            command: Stopwatch::default(),
        };
        let poller = self.poller(Reporter::new("the registration token"));
        poller.run(&mut condition).await
    }

    /// Fails at once if there is no such token, and waits only for blank commands.
    pub async fn existing_registration_token(&self, id: &str) -> Result<RegistrationToken, Error> {
        match self.refresh_registration_token(id).await? {
            Some(token) => Ok(token),
            None => self.new_registration_token(id).await,
        }
    }

    /// Reads a token for a refresh, sharing the request with other clusters where that pays.
    /// `None` if it exists but its commands are blank.
    pub async fn refresh_registration_token(
        &self,
        id: &str,
    ) -> Result<Option<RegistrationToken>, Error> {
        self.shared_item(COLLECTION, &self.cache.registration_tokens, id)
            .await
            .map(RegistrationToken::complete)
    }
}
