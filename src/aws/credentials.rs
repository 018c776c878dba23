//! Credentials that are loaded before a call and not within its timeout, since a person may have
//! to answer a prompt.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{self, ProvideCredentials, SharedCredentialsProvider, future};
use tokio::sync::Mutex;

use super::http::{PER_CALL, causes};
use crate::kube::Error;

const PROMPT: Duration = Duration::from_mins(5);

#[derive(Clone, Debug)]
pub struct CachedCredentials {
    provider: SharedCredentialsProvider,
    /// The one that the user has named.
    profile: Option<String>,
    loaded: Arc<Mutex<Option<Credentials>>>,
    /// The SDK tells why a profile cannot work only once.
    refusal: Arc<Mutex<Option<String>>>,
}

impl CachedCredentials {
    pub fn new(provider: impl ProvideCredentials + 'static, profile: Option<String>) -> Self {
        Self {
            provider: SharedCredentialsProvider::new(provider),
            profile,
            loaded: Arc::default(),
            refusal: Arc::default(),
        }
    }

    /// They last through one call at least.
    pub async fn load(&self) -> Result<Credentials, Error> {
        let mut refusal = self.refusal.lock().await;
        if let Some(refusal) = &*refusal {
            return Err(Error::Misconfigured(refusal.clone()));
        }
        let loaded = tokio::time::timeout(PROMPT, self.lasting(2 * PER_CALL)).await;
        let error = match loaded.unwrap_or(Err(CredentialsError::provider_timed_out(PROMPT))) {
            Ok(credentials) => return Ok(credentials),
            Err(error) => error,
        };
        let message = match (&error, &self.profile) {
            (CredentialsError::CredentialsNotLoaded(_), Some(profile)) => format!(
                "the AWS profile {profile} does not exist, or has no credentials; `aws configure \
                 list-profiles` lists those that you have"
            ),
            (CredentialsError::CredentialsNotLoaded(_), None) => "no AWS credentials were found; \
                set profile in the provider's block aws, or AWS_PROFILE, or a key in the environment"
                .into(),
            (CredentialsError::ProviderTimedOut(_), _) => format!("the AWS {error}"),
            _ => match causes(&error) {
                cause if cause.contains("login") => {
                    format!("the AWS session cannot be loaded: {cause}; log in again")
                }
                cause => format!("the AWS credentials cannot be loaded: {cause}"),
            },
        };
        let is_lasting = matches!(
            error,
            CredentialsError::CredentialsNotLoaded(_) | CredentialsError::InvalidConfiguration(_)
        ) || ["AccessDenied", "external process", "login"]
            .iter()
            .any(|sign| message.contains(sign));
        // What has worked before is more likely to be out for a moment.
        Err(match is_lasting && self.loaded.lock().await.is_none() {
            true => Error::Misconfigured(refusal.insert(message).clone()),
            false => Error::Unreachable(message),
        })
    }

    async fn lasting(&self, length: Duration) -> provider::Result {
        let mut loaded = self.loaded.lock().await;
        let lasts = |one: &&Credentials| {
            one.expiry()
                .is_none_or(|at| at > SystemTime::now() + length)
        };
        match loaded.as_ref().filter(lasts) {
            Some(credentials) => Ok(credentials.clone()),
            None => Ok(loaded
                .insert(self.provider.provide_credentials().await?)
                .clone()),
        }
    }
}

impl ProvideCredentials for CachedCredentials {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(self.lasting(Duration::ZERO))
    }
}
