//! Moto's instances as hosts, whose nodes die with them.
//!
//! On the stand-in each runs its own user data. A real Rancher's installer needs a real host, so
//! there a node joins with the flags that its user data would pass.

use std::cell::RefCell;
use std::collections::BTreeMap;

use serde_json::Value;

use crate::aws::{Aws, GroupInstance};
use crate::ec2::Instance;
use crate::fleet::node_name;
use crate::rancher::kind::Kind;
use crate::rancher::world::Health;
use crate::stage::{Harm, Stage};

pub struct Hosts<'a> {
    stage: &'a Stage,
    aws: Aws,
    cluster: String,
    running: RefCell<BTreeMap<String, Option<Instance>>>,
    pub lost: RefCell<Vec<String>>,
}

impl<'a> Hosts<'a> {
    pub fn new(stage: &'a Stage, aws: &Aws, cluster: &str) -> Self {
        Self {
            stage,
            aws: aws.clone(),
            cluster: cluster.into(),
            running: RefCell::default(),
            lost: RefCell::default(),
        }
    }

    pub fn read(&self, instance: &str, path: &str) -> String {
        let running = self.running.borrow();
        running[instance].as_ref().expect("the stand-in").read(path)
    }

    pub fn machines(&self) -> BTreeMap<String, Value> {
        let entry = |machine: Value| (node_name(&machine).to_owned(), machine);
        let machines = self.stage.belonging_to(&self.cluster, Kind::Machine);
        machines.into_iter().map(entry).collect()
    }

    pub fn follow(&self) {
        let (mut instances, mut running) = (self.aws.instances(), self.running.borrow_mut());
        instances.retain(|instance| instance.running);
        let is_gone = |id: &String, _: &mut _| instances.iter().all(|one| one.id != *id);
        for (id, _) in running.extract_if(.., is_gone) {
            let machine = self.machines().remove(&id);
            match (self.stage.rig(), &machine) {
                (Some(rig), Some(machine)) => {
                    let name = machine["metadata"]["name"].as_str().expect("a name");
                    rig.set_health(&self.cluster, name, Health::Dead);
                }
                (Some(_), None) => {}
                (None, _) => self.stage.harm(&self.cluster, &id, Harm::Terminate),
            }
            self.lost.borrow_mut().extend(machine.map(|_| id));
        }
        for instance in instances {
            (running.entry(instance.id.clone())).or_insert_with(|| self.boot(&instance));
        }
    }

    fn boot(&self, instance: &GroupInstance) -> Option<Instance> {
        let script = instance.user_data();
        if let Some(command) = script.lines().find(|line| line.contains("| sudo ")) {
            // A plain node command, as teams have before they take the module.
            self.stage
                .join_with(&self.cluster, &instance.id, &[], command);
            return None;
        }
        if !self.stage.is_live() {
            let host = Instance::launch_in(&self.aws, &instance.id);
            host.boot(&script).succeeds();
            return Some(host);
        }
        let flags = script.lines().find_map(|line| line.strip_prefix("set -- "));
        let (command, flags) = (
            self.stage.node_command(&self.cluster),
            flags.expect("flags"),
        );
        let (id, label) = (&instance.id, "terraform-provider-rke2/instance-id");
        let command = format!("{command} {flags} --label {label}={id}");
        self.stage.join_with(&self.cluster, id, &[], &command);
        None
    }
}
