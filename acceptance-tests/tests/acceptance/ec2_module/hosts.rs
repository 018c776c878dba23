//! Moto's instances as hosts: each runs its own user data, and its node dies with it.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use acceptance_tests::{Aws, Health, Instance, Rig, Run, Running, node_name};
use serde_json::Value;

use super::CLUSTER;

const LONGEST_RUN: Duration = Duration::from_secs(300);

pub struct Hosts<'a> {
    rig: &'a Rig,
    aws: &'a Aws,
    running: BTreeMap<String, Instance>,
    /// The nodes whose instance ended while they had a machine.
    pub lost: Vec<String>,
}

impl<'a> Hosts<'a> {
    pub fn new(rig: &'a Rig, aws: &'a Aws) -> Self {
        Self {
            rig,
            aws,
            running: BTreeMap::new(),
            lost: Vec::new(),
        }
    }

    /// Follows the instances until a run has ended.
    pub fn attend(&mut self, mut run: Running) -> Run {
        let started = Instant::now();
        while run.is_running() && started.elapsed() < LONGEST_RUN {
            self.follow();
            sleep(Duration::from_millis(500));
        }
        run.wait()
    }

    /// A file on an instance; empty if there is none.
    pub fn read(&self, instance: &str, path: &str) -> String {
        std::fs::read_to_string(self.running[instance].path(path)).unwrap_or_default()
    }

    pub fn follow(&mut self) {
        let mut instances = self.aws.instances();
        instances.retain(|instance| instance.running);
        let is_gone = |id: &String, _: &mut Instance| instances.iter().all(|one| one.id != *id);
        for (id, _) in self.running.extract_if(.., is_gone) {
            if let Some(machine) = machines(self.rig).get(&id) {
                let name = machine["metadata"]["name"].as_str().unwrap();
                self.rig.set_health(CLUSTER, name, Health::Dead);
                self.lost.push(id);
            }
        }
        for instance in instances {
            self.running.entry(instance.id.clone()).or_insert_with(|| {
                let host = Instance::launch_in(self.aws, &instance.id);
                host.boot(&instance.user_data()).succeeds();
                host
            });
        }
    }
}

/// The cluster's machines, by the name of their node, which is its instance's id.
pub fn machines(rig: &Rig) -> BTreeMap<String, Value> {
    let entry = |machine: Value| (node_name(&machine).to_owned(), machine);
    rig.machines(CLUSTER).into_iter().map(entry).collect()
}
