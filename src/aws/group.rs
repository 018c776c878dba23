//! An autoscaling group and its instances.

use aws_sdk_autoscaling::types as api;

#[derive(Clone, Debug, Default)]
pub struct Group {
    pub arn: String,
    /// In units of [`Instance::weight`].
    pub desired: usize,
    /// `None` with a launch configuration.
    pub template: Option<Template>,
    /// Other templates, which a mixed instances policy gives to some instance types.
    pub overrides: Vec<String>,
    pub instances: Vec<Instance>,
}

#[derive(Clone, Debug, Default)]
pub struct Template {
    pub id: String,
    /// `None` for `$Latest` and `$Default`.
    pub version: Option<i64>,
}

#[derive(Clone, Debug)]
pub struct Instance {
    pub id: String,
    pub lifecycle: Lifecycle,
    pub template: Option<Template>,
    pub weight: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifecycle {
    /// Also any state that is not known here. Nothing is done to such an instance.
    Pending,
    InService,
    EnteringStandby,
    Standby,
    Terminating,
}

impl Group {
    /// The partition, region and account in an ARN.
    pub fn place(arn: &str) -> Vec<&str> {
        arn.split(':').take(5).collect()
    }

    /// The version of the group's own template that it came from.
    pub fn version_of(&self, instance: &Instance) -> Option<i64> {
        let (its, ours) = instance.template.as_ref().zip(self.template.as_ref())?;
        its.version.filter(|_| its.id == ours.id)
    }

    /// Whether it came from anything but this version of the group's template.
    pub fn is_outdated(&self, instance: &Instance, wanted: i64) -> bool {
        match (&instance.template, &self.template) {
            (Some(its), Some(ours)) if its.id == ours.id => {
                its.version.is_some_and(|version| version != wanted)
            }
            (Some(its), _) => !self.overrides.contains(&its.id),
            (None, _) => true,
        }
    }
}

impl Instance {
    /// Whether AWS no longer counts it towards the desired capacity.
    pub fn is_on_standby(&self) -> bool {
        matches!(
            self.lifecycle,
            Lifecycle::EnteringStandby | Lifecycle::Standby
        )
    }
}

impl From<&api::AutoScalingGroup> for Group {
    fn from(group: &api::AutoScalingGroup) -> Self {
        let mixed = (group.mixed_instances_policy()).and_then(|policy| policy.launch_template());
        let template = (group.launch_template()).or_else(|| mixed?.launch_template_specification());
        let overrides = mixed.into_iter().flat_map(|mixed| mixed.overrides());
        let overrides = overrides.filter_map(|one| one.launch_template_specification());
        let mut instances = Vec::from_iter(group.instances().iter().filter_map(instance));
        instances.sort_by(|a, b| a.id.cmp(&b.id));
        Self {
            arn: group.auto_scaling_group_arn().unwrap_or_default().into(),
            // A size that is not given can never be shown to be met.
            desired: (group.desired_capacity())
                .and_then(|size| size.try_into().ok())
                .unwrap_or(usize::MAX),
            template: template.map(Template::from),
            overrides: overrides.map(|one| Template::from(one).id).collect(),
            instances,
        }
    }
}

impl From<&api::LaunchTemplateSpecification> for Template {
    fn from(template: &api::LaunchTemplateSpecification) -> Self {
        Self {
            id: template.launch_template_id().unwrap_or_default().into(),
            version: template.version().and_then(|version| version.parse().ok()),
        }
    }
}

fn instance(instance: &api::Instance) -> Option<Instance> {
    let lifecycle = match instance.lifecycle_state()?.as_str() {
        "InService" => Lifecycle::InService,
        "EnteringStandby" => Lifecycle::EnteringStandby,
        "Standby" => Lifecycle::Standby,
        state if state.starts_with("Terminat") => Lifecycle::Terminating,
        state if state.starts_with("Detach") || state.starts_with("Warmed") => return None,
        _ => Lifecycle::Pending,
    };
    let weight = instance.weighted_capacity().map(str::parse::<u32>);
    Some(Instance {
        id: instance.instance_id()?.into(),
        lifecycle,
        template: instance.launch_template().map(Template::from),
        weight: weight.and_then(Result::ok).unwrap_or(1) as usize,
    })
}
