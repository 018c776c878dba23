//! Two autoscaling groups, each bound to one cluster by an `rke2_node_group`.

use std::cell::RefCell;
use std::ops::Deref;

use serde_json::{Value, json};

use super::crew::{Boot, Host, Tier};
use super::run::{Fleet, Platform};
use crate::aws::{Aws, GroupInstance};
use crate::stage::{Harm, Stage};

const BOOTS: [Boot; 3] = [Boot::Joins, Boot::NeverRegisters, Boot::NeverReady];

/// A [`Fleet`] in which each of moto's instances is a node. The groups are named for their [`Tier`].
pub struct Groups<'a> {
    pub aws: Aws,
    fleet: Fleet<'a>,
    instances: Instances,
    settings: RefCell<Value>,
}

#[derive(Clone)]
struct Instances {
    aws: Aws,
    is_named_by_id: bool,
}

impl<'a> Groups<'a> {
    /// Launches the instances of a new cluster, and waits for their nodes. Nothing is applied, and
    /// the workspace is logged in as the standard user who owns the cluster.
    ///
    /// Only the registration label ties a node to its instance.
    pub fn labelled(stage: &'a Stage, servers: usize, workers: usize) -> Self {
        Self::launch(stage, [servers, workers], false)
    }

    /// Likewise, but only its name does, which needs less of `LIVE_JOIN`.
    pub fn named_by_id(stage: &'a Stage, servers: usize, workers: usize) -> Self {
        Self::launch(stage, [servers, workers], true)
    }

    fn launch(stage: &'a Stage, sizes: [usize; 2], is_named_by_id: bool) -> Self {
        stage.needs_nodes(sizes.iter().sum());
        let cluster = &*stage.name("fleet");
        let (aws, terraform) = (Aws::start(), stage.terraform());
        aws.serve(terraform.login(&stage.owned_cluster(cluster).token));
        terraform
            .write(include_str!("groups.tf"))
            .var("cluster", cluster);
        let instances = Instances {
            aws: aws.clone(),
            is_named_by_id,
        };
        let groups = Self {
            aws,
            fleet: Fleet::new(stage, cluster, terraform, instances.clone()),
            instances,
            settings: json!({}).into(),
        };
        for (tier, size) in Tier::BOTH.into_iter().zip(sizes) {
            let user_data = format!("{:?}", Boot::Joins);
            let aws = &groups.aws;
            aws.create_group(tier.name(), size, Aws::IMAGES[0], &user_data);
            groups.want(tier, size);
            groups.set(tier, "launch_template_version", 1);
        }
        groups.wait_for_nodes(sizes[0], sizes[1]);
        groups
    }

    pub fn address(tier: Tier) -> String {
        format!("rke2_node_group.this[{:?}]", tier.name())
    }

    /// Sets an argument of a group's resource, or `cluster` or `timeout`.
    pub fn set(&self, tier: Tier, argument: &str, value: impl Into<Value>) -> &Self {
        let mut settings = self.settings.borrow_mut();
        settings[tier.name()][argument] = value.into();
        self.terraform.var("groups", settings.clone());
        self
    }

    /// Takes a group's resource out of the configuration, and expects its nodes to go.
    pub fn take_out(&self, tier: Tier) {
        let mut settings = self.settings.borrow_mut();
        settings.as_object_mut().expect("a map").remove(tier.name());
        self.terraform.var("groups", settings.clone());
        self.want(tier, 0);
    }

    /// A group's attributes in state.
    pub fn state(&self, tier: Tier) -> Value {
        self.terraform.resource(&Self::address(tier))
    }

    /// Gives a group and its resource a new template version, as a new image does.
    pub fn new_image(&self, tier: Tier, boot: Boot) -> u64 {
        // Versions with equal content would count as one.
        let (aws, user_data) = (&self.aws, format!("{boot:?} {}", fastrand::u64(..)));
        let version = aws.add_version(tier.name(), Aws::IMAGES[1], &user_data);
        self.set(tier, "launch_template_version", version);
        version
    }

    /// The node name of each of a group's instances, oldest first, whether or not it has joined.
    pub fn nodes(&self, tier: Tier) -> Vec<String> {
        let instances = self.aws.instances_of(tier.name());
        instances.iter().map(|one| self.node_of(one)).collect()
    }

    pub fn node_of(&self, instance: &GroupInstance) -> String {
        self.instances.node_of(&instance.id)
    }

    /// Ends a node's instance behind its group's back.
    #[track_caller]
    pub fn kill(&self, node: &str) {
        let mut instances = self.aws.instances().into_iter();
        let instance = instances.find(|one| self.node_of(one) == node);
        self.harm(node, Harm::Terminate);
        self.aws.kill(&instance.expect("its instance").id);
        self.tend();
    }

    /// Asserts that a group has this many instances, all in service and of this version.
    #[track_caller]
    pub fn assert_group(&self, tier: Tier, size: usize, version: u64) {
        let instances = self.aws.instances_of(tier.name());
        let is_right = |one: &GroupInstance| one.state == "InService" && one.version == version;
        assert!(
            instances.len() == size && instances.iter().all(is_right),
            "expected {size} of version {version}: {instances:#?}"
        );
    }

    /// Asserts that each instance has one machine, and each machine an instance.
    #[track_caller]
    pub fn assert_nothing_is_left_over(&self) {
        let mut nodes = Tier::BOTH.map(|tier| self.nodes(tier)).concat();
        nodes.sort();
        assert_eq!(self.machine_nodes(), nodes, "machines and instances");
    }
}

impl<'a> Deref for Groups<'a> {
    type Target = Fleet<'a>;

    fn deref(&self) -> &Fleet<'a> {
        &self.fleet
    }
}

impl Instances {
    fn host(&self, instance: &GroupInstance) -> Option<Host> {
        let user_data = instance.user_data();
        let user_data = user_data.split(' ').next()?;
        let mut tiers = Tier::BOTH.into_iter();
        Some(Host {
            node: self.node_of(&instance.id),
            tier: tiers.find(|tier| tier.name() == instance.group)?,
            boot: *BOOTS.iter().find(|boot| format!("{boot:?}") == user_data)?,
            flags: match self.is_named_by_id {
                true => String::new(),
                false => format!(
                    " --label terraform-provider-rke2/instance-id={}",
                    instance.id
                ),
            },
        })
    }
}

impl Platform for Instances {
    fn hosts(&self, _: &Stage) -> Vec<Host> {
        let mut instances = self.aws.instances();
        instances.retain(|one| one.running && one.state != "Terminating");
        instances.iter().filter_map(|one| self.host(one)).collect()
    }

    fn aws(&self) -> Option<&Aws> {
        Some(&self.aws)
    }

    fn node_of(&self, id: &str) -> String {
        match self.is_named_by_id {
            true => id.into(),
            false => format!("host-{}", &id[id.len().saturating_sub(8)..]),
        }
    }
}
