//! An autoscaling group and its instances.

use std::collections::BTreeSet;

use aws_sdk_autoscaling::types as api;

#[derive(Clone, Debug, Default)]
pub struct Group {
    pub arn: String,
    /// In units of [`Instance::weight`].
    pub desired: usize,
    pub min_size: usize,
    pub max_size: usize,
    /// `None` with a launch configuration.
    pub template: Option<Template>,
    /// The versions of that template with the content of the one that was asked about.
    pub equal_versions: BTreeSet<i64>,
    /// How AWS refused to show the versions' content.
    pub uncompared: Option<String>,
    pub overrides: Vec<Override>,
    /// In order of id.
    pub instances: Vec<Instance>,
    /// Whether load balancers send to the instances that are in service.
    pub has_targets: bool,
    pub has_warm_pool: bool,
    pub suspended: BTreeSet<String>,
    pub is_being_deleted: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Template {
    pub id: String,
    /// `None` for `$Latest` and `$Default`.
    pub version: Option<i64>,
}

/// What a mixed instances policy gives to some instances in place of the group's own.
#[derive(Clone, Debug, Default)]
pub struct Override {
    /// `None` if it picks types by their attributes.
    pub instance_type: Option<String>,
    pub template: Option<Template>,
    pub image: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Instance {
    pub id: String,
    pub lifecycle: Lifecycle,
    /// Its termination has been given up, and it runs on until somebody ends it.
    pub is_retained: bool,
    pub instance_type: Option<String>,
    pub template: Option<Template>,
    pub image: Option<String>,
    pub weight: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lifecycle {
    /// Also any state that is not known here. Nothing is done to such an instance.
    #[default]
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

    pub fn instance(&self, id: &str) -> Option<&Instance> {
        let place = self
            .instances
            .binary_search_by(|one| one.id.as_str().cmp(id));
        self.instances.get(place.ok()?)
    }

    /// The version of the group's own template that it came from, unless an override's applies.
    pub fn version_of(&self, instance: &Instance) -> Option<i64> {
        let (its, ours) = instance.template.as_ref().zip(self.template.as_ref())?;
        let overridden = self
            .override_of(instance)
            .and_then(|it| it.template.as_ref());
        its.version
            .filter(|_| its.id == ours.id && overridden.is_none())
    }

    /// Whether the group, at this version of its template, would launch something else for it.
    pub fn is_outdated(&self, instance: &Instance, wanted: i64) -> bool {
        let (own, overriding) = (&instance.template, self.override_of(instance));
        let image = overriding.and_then(|it| it.image.as_ref());
        let has_other_image = image
            .zip(instance.image.as_ref())
            .is_some_and(|(a, b)| a != b);
        let is_current = match (own, overriding.and_then(|it| it.template.as_ref())) {
            (Some(its), Some(theirs)) => {
                its.id == theirs.id && theirs.version.is_none_or(|it| its.version == Some(it))
            }
            (Some(its), None) => {
                let is_wanted = |it| it == wanted || self.equal_versions.contains(&it);
                self.template.iter().any(|ours| ours.id == its.id)
                    && its.version.is_none_or(is_wanted)
            }
            (None, _) => false,
        };
        has_other_image || !is_current
    }

    fn override_of(&self, instance: &Instance) -> Option<&Override> {
        let template = instance.template.as_ref().map(|its| &its.id);
        let applies = |one: &&Override| match &one.instance_type {
            Some(_) => one.instance_type == instance.instance_type,
            None => one.template.iter().any(|it| Some(&it.id) == template),
        };
        self.overrides.iter().find(applies)
    }

    /// The overrides' templates that are given as `$Latest` or `$Default`.
    pub fn unfollowed_templates(&self) -> BTreeSet<&str> {
        let templates = self.overrides.iter().flat_map(|one| &one.template);
        let unnumbered = templates.filter(|one| one.version.is_none());
        unnumbered.map(|one| one.id.as_str()).collect()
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
        let suspended = group.suspended_processes().iter();
        let size = |size: Option<i32>| size.and_then(|size| size.try_into().ok());
        let mut instances = Vec::from_iter(group.instances().iter().filter_map(instance));
        instances.sort_by(|a, b| a.id.cmp(&b.id));
        Self {
            arn: group.auto_scaling_group_arn().unwrap_or_default().into(),
            // A size that is not given can never be shown to be met.
            desired: size(group.desired_capacity()).unwrap_or(usize::MAX),
            min_size: size(group.min_size()).unwrap_or_default(),
            max_size: size(group.max_size()).unwrap_or_default(),
            template: template.map(Template::from),
            overrides: overrides.map(Override::from).collect(),
            instances,
            has_targets: !group.target_group_arns().is_empty()
                || !group.load_balancer_names().is_empty()
                || !group.traffic_sources().is_empty(),
            has_warm_pool: group.warm_pool_configuration().is_some(),
            suspended: (suspended.filter_map(|one| one.process_name.clone())).collect(),
            is_being_deleted: group.status().is_some_and(|it| it.starts_with("Delete")),
            ..Self::default()
        }
    }
}

impl From<&api::LaunchTemplateOverrides> for Override {
    fn from(one: &api::LaunchTemplateOverrides) -> Self {
        Self {
            instance_type: one.instance_type.clone(),
            template: one.launch_template_specification().map(Template::from),
            image: one.image_id.clone(),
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
    let state = instance.lifecycle_state()?.as_str();
    let lifecycle = match state {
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
        is_retained: state == "Terminating:Retained",
        instance_type: instance.instance_type.clone(),
        image: instance.image_id.clone(),
        template: instance.launch_template().map(Template::from),
        weight: weight.and_then(Result::ok).unwrap_or(1) as usize,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn template(id: &str, version: Option<i64>) -> Option<Template> {
        let id = id.into();
        Some(Template { id, version })
    }

    #[test]
    fn an_instance_is_held_against_what_the_group_would_launch_for_its_type() {
        let overriding = |instance_type: &str, template, image: Option<&str>| Override {
            instance_type: Some(instance_type.into()),
            template,
            image: image.map(Into::into),
        };
        let group = Group {
            template: template("x86", Some(3)),
            equal_versions: [1, 3].into(),
            overrides: vec![
                overriding("c7g", template("arm", Some(2)), None),
                overriding("m7g", template("loose", None), None),
                overriding("g5", None, Some("ami-gpu")),
            ],
            ..Group::default()
        };
        #[rustfmt::skip]
        let cases = [
            ("m6i", "x86", 3, "ami", false), ("m6i", "x86", 2, "ami", true),
            ("m6i", "x86", 1, "ami", false), ("m6i", "arm", 2, "ami", true),
            ("c7g", "arm", 2, "ami", false), ("c7g", "arm", 1, "ami", true),
            ("c7g", "x86", 3, "ami", true), ("m7g", "loose", 1, "ami", false),
            ("g5", "x86", 3, "ami-gpu", false), ("g5", "x86", 3, "ami", true),
        ];
        for (instance_type, id, version, image, is_outdated) in cases {
            let instance = Instance {
                instance_type: Some(instance_type.into()),
                template: template(id, Some(version)),
                image: Some(image.into()),
                ..Instance::default()
            };
            assert_eq!(group.is_outdated(&instance, 3), is_outdated, "{instance:?}");
        }
        assert_eq!(group.unfollowed_templates(), ["loose"].into());
    }
}
