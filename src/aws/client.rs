//! The four calls that a node group makes.

use std::collections::HashMap;
use std::time::Duration;

use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region};
use aws_sdk_autoscaling::Client;
use aws_sdk_autoscaling::config::http::HttpResponse;
use aws_sdk_autoscaling::error::{ProvideErrorMetadata, SdkError};
use tokio::sync::Mutex;

use super::{Group, History, Instance, Lifecycle};
use crate::kube::{Deadline, Error, redact};
use crate::rancher::Rancher;

/// For one call with its retries.
const PER_CALL: Duration = Duration::from_secs(30);
/// Of 100 activities each. AWS keeps six weeks of them.
const PAGES_OF_HISTORY: usize = 10;
/// Refusals that pass by themselves.
const RETRYABLE: [&str; 2] = ["ResourceContention", "ScalingActivityInProgress"];

/// One client for each region, so that all groups share their credentials and connections.
#[derive(Default)]
pub struct Clients(Mutex<HashMap<Option<String>, Client>>);

impl Clients {
    /// Credentials, the endpoint and a region that is left out come from AWS's usual chain.
    pub async fn of_group(&self, name: &str, region: Option<&str>) -> Result<Autoscaling, Error> {
        let (mut clients, region) = (self.0.lock().await, region.map(str::to_owned));
        let client = match clients.get(&region) {
            Some(client) => client.clone(),
            None => {
                let client = Box::pin(connect(region.clone())).await?;
                clients.entry(region).or_insert(client).clone()
            }
        };
        let name = name.into();
        Ok(Autoscaling { client, name })
    }
}

async fn connect(region: Option<String>) -> Result<Client, Error> {
    let timeouts = TimeoutConfig::builder()
        .operation_attempt_timeout(PER_CALL / 3)
        .operation_timeout(PER_CALL);
    let mut loader =
        aws_config::defaults(BehaviorVersion::latest()).timeout_config(timeouts.build());
    if let Some(region) = region {
        loader = loader.region(Region::new(region));
    }
    let settings = loader.load().await;
    let no_region =
        || Error::Misconfigured("no AWS region is set; set region or AWS_REGION".into());
    settings.region().ok_or_else(no_region)?;
    Ok(Client::new(&settings))
}

pub struct Autoscaling {
    client: Client,
    pub name: String,
}

impl Autoscaling {
    pub async fn group(&self, deadline: &Deadline) -> Result<Group, Error> {
        let request = self.client.describe_auto_scaling_groups();
        let request = request.auto_scaling_group_names(&self.name);
        let reply = call(deadline, request.send()).await?;
        let mut groups = reply.auto_scaling_groups().iter();
        let found = groups.find(|group| group.auto_scaling_group_name() == Some(&self.name));
        // Another account or region says the same, so this is not `NotFound`.
        found.map(Group::from).ok_or_else(|| {
            let region = self.client.config().region();
            Error::NotServed(format!(
                "this AWS account has no such group in {}; check the region, and the credentials \
                 in the provider's environment",
                region.map_or("", Region::as_ref)
            ))
        })
    }

    /// As far back as it takes to find the launches of these instances.
    pub async fn history(&self, of: &[&str], deadline: &Deadline) -> Result<History, Error> {
        let (mut history, mut token) = (History::default(), None);
        for _ in 0..PAGES_OF_HISTORY {
            let request = self.client.describe_scaling_activities();
            let request = request.auto_scaling_group_name(&self.name);
            let page = call(deadline, request.set_next_token(token).send()).await?;
            history.extend(page.activities());
            token = page.next_token;
            if token.is_none() || of.iter().all(|id| history.entered.contains_key(*id)) {
                break;
            }
        }
        Ok(history)
    }

    /// AWS then launches another in its place, whatever the group's maximum size.
    pub async fn enter_standby(&self, rancher: &Rancher, instance: &str) -> Result<(), Error> {
        let request = (self.client.enter_standby())
            .auto_scaling_group_name(&self.name)
            .instance_ids(instance)
            .should_decrement_desired_capacity(false);
        let send = || call(&rancher.deadline, request.clone().send());
        self.take_out_of_service(rancher, instance, send, Instance::is_on_standby)
            .await
    }

    pub async fn terminate(&self, rancher: &Rancher, instance: &str) -> Result<(), Error> {
        let request = (self.client.terminate_instance_in_auto_scaling_group())
            .instance_id(instance)
            .should_decrement_desired_capacity(false);
        let send = || call(&rancher.deadline, request.clone().send());
        self.take_out_of_service(rancher, instance, send, |_| false)
            .await
    }

    /// AWS refuses a write that is sent again after a lost reply, and one for an instance that has
    /// just died. So the group has the last word on whether it failed.
    async fn take_out_of_service<T, F: Future<Output = Result<T, Error>>>(
        &self,
        rancher: &Rancher,
        instance: &str,
        send: impl Fn() -> F,
        has_landed: fn(&Instance) -> bool,
    ) -> Result<(), Error> {
        let is_left = |one: &Instance| {
            one.id == instance && one.lifecycle != Lifecycle::Terminating && !has_landed(one)
        };
        let mut retry = rancher.retry();
        while let Some(error) = send().await.err() {
            let group = self.group(&rancher.deadline).await;
            if group.is_ok_and(|group| !group.instances.iter().any(is_left)) {
                break;
            }
            retry.after(error).await?;
        }
        Ok(())
    }
}

async fn call<T, E: ProvideErrorMetadata + std::error::Error + 'static>(
    deadline: &Deadline,
    request: impl Future<Output = Result<T, SdkError<E, HttpResponse>>>,
) -> Result<T, Error> {
    let reply = deadline.unless_interrupted(Box::pin(request)).await?;
    reply.map_err(|error| match (error.code(), error.raw_response()) {
        (Some(code), Some(reply)) => {
            let said = redact(error.message().unwrap_or_default());
            let message = format!("AWS answered {code}: {said}");
            match reply.status().is_server_error() || RETRYABLE.contains(&code) {
                _ if code == "Throttling" => Error::Throttled(message),
                true => Error::Unreachable(message),
                false => Error::Misconfigured(message),
            }
        }
        (None, Some(reply)) => Error::Unreachable(format!(
            "AWS gave an unreadable answer, with status {}",
            reply.status().as_u16()
        )),
        (_, None) => Error::Unreachable(format!("the request to AWS failed: {}", cause(&error))),
    })
}

/// The outer causes only: the innermost can quote what a credential process has printed.
fn cause(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source());
    let causes = causes.take(2).map(|cause| redact(&cause.to_string()));
    Vec::from_iter(causes).join(": ")
}
