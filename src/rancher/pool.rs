//! Machine pools and the roles of nodes.

use serde_json::Value as Json;
use strum::{Display, IntoStaticStr};

use crate::kube::{Object, items, members, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Role {
    Etcd,
    ControlPlane,
    Worker,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Etcd, Self::ControlPlane, Self::Worker];

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn parse(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|role| role.name() == name)
    }

    pub fn label(self) -> String {
        format!("rke.cattle.io/{self}-role")
    }

    fn pool_field(self) -> &'static str {
        match self {
            Self::Etcd => "etcdRole",
            Self::ControlPlane => "controlPlaneRole",
            Self::Worker => "workerRole",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Roles(Vec<Role>);

impl Roles {
    pub fn those(held: impl Fn(Role) -> bool) -> Self {
        Self(Role::ALL.into_iter().filter(|role| held(*role)).collect())
    }

    pub fn has(&self, role: Role) -> bool {
        self.0.contains(&role)
    }

    /// Whether the node runs `rke2 server` rather than `rke2 agent`.
    pub fn is_server(&self) -> bool {
        self.has(Role::Etcd) || self.has(Role::ControlPlane)
    }

    pub fn iter(&self) -> impl Iterator<Item = Role> {
        self.0.iter().copied()
    }
}

/// One entry of `spec.rkeConfig.machinePools`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pool<'a>(pub &'a Json);

impl<'a> Pool<'a> {
    pub fn all(cluster: &'a Object) -> Vec<Self> {
        let pools = items(cluster.at("/spec/rkeConfig/machinePools"));
        pools.iter().map(Self).collect()
    }

    pub fn find(cluster: &'a Object, name: &str) -> Option<Self> {
        Self::all(cluster)
            .into_iter()
            .find(|pool| pool.name() == name)
    }

    pub fn name(&self) -> &'a str {
        text(&self.0["name"])
    }

    pub fn quantity(&self) -> usize {
        self.0["quantity"]
            .as_u64()
            .map_or(1, |quantity| quantity.try_into().unwrap_or(usize::MAX))
    }

    pub fn roles(&self) -> Roles {
        Roles::those(|role| self.0[role.pool_field()] == true)
    }

    pub fn os(&self) -> &'a str {
        (self.0["machineOS"].as_str().filter(|os| !os.is_empty())).unwrap_or("linux")
    }

    pub fn is_paused(&self) -> bool {
        self.0["paused"] == true
    }

    pub fn drains_before_delete(&self) -> bool {
        self.0["drainBeforeDelete"] == true
    }

    /// Whether a machine is deleted in the end, however its drain goes.
    pub fn has_drain_timeout(&self) -> bool {
        is_positive(text(&self.0["drainBeforeDeleteTimeout"]))
    }

    /// Whether Rancher gives it a health check, which deletes a machine that stays unhealthy.
    pub fn replaces_unhealthy_nodes(&self) -> bool {
        is_positive(text(&self.0["unhealthyNodeTimeout"]))
    }

    /// The most machines that the autoscaler may give it.
    pub fn largest(&self) -> Option<usize> {
        self.0["autoscalingMaxSize"].as_u64()?.try_into().ok()
    }

    /// How many of `size` machines a rebuild may delete before their replacements are up.
    pub fn most_unavailable(&self, size: usize) -> usize {
        let limit = &self.0["rollingUpdate"]["maxUnavailable"];
        let share = text(limit)
            .strip_suffix('%')
            .and_then(|share| share.parse::<usize>().ok());
        let count = limit.as_u64().and_then(|count| count.try_into().ok());
        share
            .map(|share| size.saturating_mul(share) / 100)
            .or(count)
            .unwrap_or_default()
    }

    pub fn machine_config(&self) -> (&'a str, &'a str) {
        let reference = &self.0["machineConfigRef"];
        (text(&reference["kind"]), text(&reference["name"]))
    }

    /// Whether an autoscaler decides its size, by limits or by the older annotations.
    pub fn is_autoscaled(&self) -> bool {
        let mut annotations = members(&self.0["machineDeploymentAnnotations"]);
        !self.0["autoscalingMaxSize"].is_null()
            || !self.0["autoscalingMinSize"].is_null()
            || annotations.any(|(key, _)| {
                key.contains("autoscaler")
                    && (key.ends_with("-min-size") || key.ends_with("-max-size"))
            })
    }
}

/// Of a duration as Go writes it.
pub(super) fn is_positive(duration: &str) -> bool {
    duration.contains(|digit| ('1'..='9').contains(&digit))
}
