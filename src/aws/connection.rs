//! Who calls AWS, and in which region.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use aws_config::identity::IdentityCache;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, ConfigLoader, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_sdk_autoscaling::config::http::HttpResponse;
use aws_sdk_autoscaling::error::{ProvideErrorMetadata, SdkError};
use aws_smithy_runtime_api::client::http::http_client_fn;
use aws_types::service_config::ServiceConfigKey;
use tokio::sync::{Mutex, OnceCell};

use super::credentials::CachedCredentials;
use super::http::{self, PER_CALL};
use crate::kube::Error;
use crate::rancher::Rancher;

/// What is left out comes from AWS's usual chain.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub profile: Option<String>,
    pub region: Option<String>,
    pub role: Option<AssumeRole>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AssumeRole {
    pub arn: String,
    pub session_name: Option<String>,
    pub external_id: Option<String>,
}

/// One for each region, so that all groups share their credentials and connections.
#[derive(Default)]
pub struct Connections {
    settings: OnceLock<Settings>,
    by_region: Mutex<HashMap<Option<String>, Arc<Connection>>>,
}

impl Connections {
    pub fn configure(&self, settings: Settings) {
        self.settings.get_or_init(|| settings);
    }

    pub async fn to(&self, region: Option<&str>) -> Result<Arc<Connection>, Error> {
        let settings = self.settings.get().cloned().unwrap_or_default();
        let region = region.map(str::to_owned).or(settings.region.clone());
        let mut all = self.by_region.lock().await;
        if let Some(connection) = all.get(&region) {
            return Ok(connection.clone());
        }
        let connection = Box::pin(Connection::new(settings, region.clone())).await?;
        Ok(all.entry(region).or_insert(connection.into()).clone())
    }
}

pub struct Connection {
    pub(super) config: SdkConfig,
    pub(super) autoscaling: aws_sdk_autoscaling::Client,
    pub(super) ca_bundle: Option<String>,
    /// Those that assume the role, or else the same as `credentials`.
    source: CachedCredentials,
    credentials: CachedCredentials,
    account: OnceCell<String>,
}

impl Connection {
    async fn new(settings: Settings, region: Option<String>) -> Result<Self, Error> {
        let loader = || loader(settings.profile.as_deref(), region.clone());
        let mut config = loader().load().await;
        let ca_bundle = setting(&config, "", "AWS_CA_BUNDLE", "ca_bundle");
        if ca_bundle.is_some() {
            // The SDK does not know this setting, and the chain's own clients need it too.
            let connector = http::connector(ca_bundle.as_deref())?;
            let client = http_client_fn(move |_, _| connector.clone());
            config = loader().http_client(client).load().await;
        }
        let (Some(_), Some(chain)) = (config.region(), config.credentials_provider()) else {
            let advice = "no AWS region is set; set region or AWS_REGION";
            return Err(Error::Misconfigured(advice.into()));
        };
        let source = (settings.profile.as_ref()).map_or(chain, |it| of_profile(it, &config));
        let source = CachedCredentials::new(source, settings.profile);
        let credentials = match settings.role {
            Some(role) => assumed(role, &with_credentials(&config, &source)).await,
            None => source.clone(),
        };
        let config = with_credentials(&config, &credentials);
        Ok(Self {
            autoscaling: aws_sdk_autoscaling::Client::new(&config),
            account: OnceCell::new(),
            config,
            ca_bundle,
            source,
            credentials,
        })
    }

    pub fn region(&self) -> &str {
        self.config.region().map_or("", Region::as_ref)
    }

    /// The account that the calls go to. Asking needs no right.
    pub async fn account(&self, rancher: &Rancher) -> Result<&str, Error> {
        let ask = || async {
            let request = aws_sdk_sts::Client::new(&self.config).get_caller_identity();
            let caller = self.call(rancher, || request.clone().send()).await?;
            (caller.account).ok_or_else(|| http::refusal(200, None, None))
        };
        Ok(self.account.get_or_try_init(ask).await?)
    }

    /// Whether the credentials may describe autoscaling groups.
    pub async fn try_groups(&self, rancher: &Rancher) -> Result<(), Error> {
        let request = self.autoscaling.describe_auto_scaling_groups();
        let request = request.max_records(1);
        self.call(rancher, || request.clone().send())
            .await
            .map(drop)
    }

    pub(super) async fn call<T, E, F>(
        &self,
        rancher: &Rancher,
        send: impl Fn() -> F,
    ) -> Result<T, Error>
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
        F: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
    {
        let send = |_| async { send().await.map_err(|error| http::failure(&error)) };
        self.with_patience(rancher, send).await
    }

    /// Waits out throttling, which comes when many groups start at once.
    pub(super) async fn with_patience<T, F: Future<Output = Result<T, Error>>>(
        &self,
        rancher: &Rancher,
        send: impl Fn(Credentials) -> F,
    ) -> Result<T, Error> {
        let mut retry = rancher.retry();
        loop {
            let attempt = Box::pin(async {
                self.source.load().await?;
                send(self.credentials.load().await?).await
            });
            match rancher.deadline.unless_interrupted(attempt).await? {
                Err(throttled @ Error::Throttled(_)) => retry.after(throttled).await?,
                reply => return reply,
            }
        }
    }
}

/// A setting of the environment or the profile, for one service or for all.
pub(super) fn setting(
    config: &SdkConfig,
    service: &str,
    variable: &str,
    name: &str,
) -> Option<String> {
    let key = ServiceConfigKey::builder().service_id(service);
    let key = key.env(variable).profile(name).build().ok()?;
    (config.service_config()?.load_config(key)).filter(|value| !value.is_empty())
}

fn loader(profile: Option<&str>, region: Option<String>) -> ConfigLoader {
    let timeouts = TimeoutConfig::builder()
        .operation_attempt_timeout(PER_CALL / 3)
        .operation_timeout(PER_CALL);
    let mut loader = aws_config::defaults(BehaviorVersion::latest())
        .timeout_config(timeouts.build())
        .identity_cache(IdentityCache::no_cache());
    if let Some(profile) = profile {
        loader = loader.profile_name(profile);
    }
    match region {
        Some(region) => loader.region(Region::new(region)),
        None => loader,
    }
}

/// A profile that is named wins over keys in the environment, as it does in the AWS provider.
fn of_profile(profile: &str, config: &SdkConfig) -> SharedCredentialsProvider {
    let mut own = ProviderConfig::without_region().with_region(config.region().cloned());
    if let Some(client) = config.http_client() {
        own = own.with_http_client(client);
    }
    let provider = ProfileFileCredentialsProvider::builder().configure(&own);
    SharedCredentialsProvider::new(provider.profile_name(profile).build())
}

fn with_credentials(config: &SdkConfig, credentials: &CachedCredentials) -> SdkConfig {
    let credentials = SharedCredentialsProvider::new(credentials.clone());
    config
        .to_builder()
        .credentials_provider(credentials)
        .build()
}

async fn assumed(role: AssumeRole, source: &SdkConfig) -> CachedCredentials {
    let session_name = (role.session_name).unwrap_or_else(|| "terraform-provider-rke2".into());
    let mut provider = AssumeRoleProvider::builder(role.arn)
        .session_name(session_name)
        .configure(source);
    if let Some(id) = role.external_id {
        provider = provider.external_id(id);
    }
    CachedCredentials::new(provider.build().await, None)
}
