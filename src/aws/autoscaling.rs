//! The calls that a node group makes.

use std::collections::BTreeSet;
use std::sync::Arc;

use aws_sdk_autoscaling::types::Activity;
use tokio::sync::Mutex;

use super::connection::Connection;
use super::launch_template::Contents;
use super::{Group, History, Instance, Lifecycle};
use crate::kube::Error;
use crate::rancher::Rancher;

/// Of 100 activities each. AWS keeps six weeks of them.
const PAGES_OF_HISTORY: usize = 10;
/// Stops a server whose empty pages never end.
const PAGES_OF_GROUPS: usize = 20;

pub struct Autoscaling {
    aws: Arc<Connection>,
    pub name: String,
    known: Mutex<Known>,
}

/// What earlier looks have read, and cannot change.
#[derive(Default)]
struct Known {
    /// Newest first.
    activities: Vec<Activity>,
    /// Leads to the page behind those.
    older: Option<String>,
    pages: usize,
    /// The template, and those of its versions that were asked for.
    asked: (String, BTreeSet<i64>),
    contents: Contents,
    refusal: Option<String>,
}

impl Autoscaling {
    pub fn new(aws: Arc<Connection>, name: &str) -> Self {
        let (name, known) = (name.into(), Mutex::default());
        Self { aws, name, known }
    }

    pub async fn group(&self, rancher: &Rancher) -> Result<Group, Error> {
        let request = self.aws.autoscaling.describe_auto_scaling_groups();
        let mut request = request.auto_scaling_group_names(&self.name);
        for _ in 0..PAGES_OF_GROUPS {
            let page = self.aws.call(rancher, || request.clone().send()).await?;
            let mut groups = page.auto_scaling_groups().iter();
            if let Some(group) = groups.find(|it| it.auto_scaling_group_name() == Some(&self.name))
            {
                return Ok(group.into());
            }
            let Some(token) = page.next_token.filter(|token| !token.is_empty()) else {
                // Another account or region says the same, so this is not `NotFound`.
                return Err(Error::NotServed(format!(
                    "this AWS account has no such group in {}; check the region, and the \
                     provider's block aws or the credentials in its environment",
                    self.aws.region()
                )));
            };
            request = request.next_token(token);
        }
        Err(Error::Unreachable("AWS's list of groups has no end".into()))
    }

    /// The rest of a look, in two calls at most: the newest activities, and then either the
    /// versions that are equal to the `wanted` one, or older activities of those `in_doubt`.
    pub async fn complete(
        &self,
        rancher: &Rancher,
        group: &mut Group,
        wanted: i64,
        in_doubt: &[String],
    ) -> Result<History, Error> {
        let known = &mut *self.known.lock().await;
        let (mut newest, older) = self.activities(rancher, None).await?;
        let again = BTreeSet::from_iter(newest.iter().map(Activity::activity_id));
        (known.activities).retain(|one| older.is_some() && !again.contains(&one.activity_id()));
        if known.activities.is_empty() {
            (known.older, known.pages) = (older, 1);
        }
        newest.append(&mut known.activities);
        known.activities = newest;

        let has_called = self.compare_versions(rancher, group, wanted, known).await?;
        let mut history = History::of(&known.activities);
        let is_explained = in_doubt.iter().all(|id| history.entered.contains_key(id));
        if !has_called && !is_explained && known.older.is_some() && known.pages < PAGES_OF_HISTORY {
            let (page, older) = self.activities(rancher, known.older.take()).await?;
            history.extend(&page);
            known.activities.extend(page);
            (known.older, known.pages) = (older, known.pages + 1);
        }
        Ok(history)
    }

    async fn activities(
        &self,
        rancher: &Rancher,
        token: Option<String>,
    ) -> Result<(Vec<Activity>, Option<String>), Error> {
        let request = (self.aws.autoscaling.describe_scaling_activities())
            .auto_scaling_group_name(&self.name)
            .set_next_token(token);
        let page = self.aws.call(rancher, || request.clone().send()).await?;
        Ok((page.activities.unwrap_or_default(), page.next_token))
    }

    /// Gives whether that took a call.
    async fn compare_versions(
        &self,
        rancher: &Rancher,
        group: &mut Group,
        wanted: i64,
        known: &mut Known,
    ) -> Result<bool, Error> {
        let running = group.instances.iter().filter_map(|it| group.version_of(it));
        let versions = BTreeSet::from_iter(running.chain([wanted]));
        // No template has a version 0, which stands for one that is not known yet.
        let (Some(template), Some(&first @ 1..), Some(&last), 2..) = (
            &group.template,
            versions.first(),
            versions.last(),
            versions.len(),
        ) else {
            return Ok(false);
        };
        let must_call = known.asked.0 != template.id || !versions.is_subset(&known.asked.1);
        if must_call {
            let contents = (self.aws).template_contents(rancher, &template.id, first..=last);
            (known.contents, known.refusal) = match contents.await {
                Err(Error::Misconfigured(refusal)) => (Contents::new(), Some(refusal)),
                contents => (contents?, None),
            };
            known.asked = (template.id.clone(), versions);
        }
        let contents = known.contents.iter();
        let equal = contents.filter(|(_, its)| known.contents.get(&wanted) == Some(its));
        group.equal_versions = equal.map(|(version, _)| *version).collect();
        group.uncompared.clone_from(&known.refusal);
        Ok(must_call)
    }

    /// AWS then launches another in its place, whatever the group's maximum size.
    pub async fn enter_standby(&self, rancher: &Rancher, instance: &str) -> Result<(), Error> {
        let request = (self.aws.autoscaling.enter_standby())
            .auto_scaling_group_name(&self.name)
            .instance_ids(instance)
            .should_decrement_desired_capacity(false);
        let send = || self.aws.call(rancher, || request.clone().send());
        self.send_once(rancher, instance, send, Instance::is_on_standby)
            .await
    }

    /// AWS raises the desired capacity by as much.
    pub async fn exit_standby(&self, rancher: &Rancher, instance: &str) -> Result<(), Error> {
        let request = (self.aws.autoscaling.exit_standby())
            .auto_scaling_group_name(&self.name)
            .instance_ids(instance);
        let send = || self.aws.call(rancher, || request.clone().send());
        self.send_once(rancher, instance, send, |one| !one.is_on_standby())
            .await
    }

    /// If it `shrinks` the desired capacity, AWS launches no other in its place.
    pub async fn terminate(
        &self,
        rancher: &Rancher,
        instance: &str,
        shrinks: bool,
    ) -> Result<(), Error> {
        let request = (self
            .aws
            .autoscaling
            .terminate_instance_in_auto_scaling_group())
        .instance_id(instance)
        .should_decrement_desired_capacity(shrinks);
        let send = || self.aws.call(rancher, || request.clone().send());
        self.send_once(rancher, instance, send, |_| false).await
    }

    pub async fn set_min_size(&self, rancher: &Rancher, size: usize) -> Result<(), Error> {
        let request = (self.aws.autoscaling.update_auto_scaling_group())
            .auto_scaling_group_name(&self.name)
            .min_size(size.try_into().unwrap_or_default());
        let mut retry = rancher.retry();
        while let Err(error) = self.aws.call(rancher, || request.clone().send()).await {
            retry.after(error).await?;
        }
        Ok(())
    }

    /// AWS refuses a write that is sent again after a lost reply, and one for an instance that has
    /// just died. So the group has the last word on whether it failed.
    async fn send_once<T, F: Future<Output = Result<T, Error>>>(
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
            let group = self.group(rancher).await;
            if group.is_ok_and(|group| !group.instances.iter().any(is_left)) {
                break;
            }
            retry.after(error).await?;
        }
        Ok(())
    }
}
