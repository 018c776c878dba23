//! A running cluster whose every apply is held against what its nodes do.

use std::rc::Rc;
use std::time::Instant;

use acceptance_tests::{Behaviour, Event, Kind, Role, Run, Stage, Workspace};
use serde_json::{Value, json};

use super::hcl;

pub const INIT_NODE: &str = "rke.cattle.io/init-node-machine-id";
/// The keys of the Secret and the ConfigMap named `files`.
pub const KEYS: [&str; 4] = ["a", "b", "c", "d"];

pub type Layout = [(&'static str, &'static [Role]); 3];

pub struct Trial<'a> {
    stage: &'a Stage,
    terraform: Rc<Workspace>,
    pub layout: Layout,
    name: String,
    /// The arguments that the next apply uses.
    pub cluster: Value,
    /// How many events there were when the last apply returned, and what it was.
    seen: (usize, String),
    faults: Vec<String>,
}

/// The nodes that a plan's warning announces, sorted.
#[derive(Debug, Default)]
pub struct AnnouncedNodes {
    pub restarts: Vec<String>,
    pub drains: Vec<String>,
}

#[derive(Debug)]
pub struct Outcome {
    pub impact: String,
    pub forecast: AnnouncedNodes,
    pub restarted: Vec<String>,
    pub drained: Vec<String>,
}

pub fn content(kind: &str, key: &str) -> String {
    format!("{key} of the {kind}")
}

/// Drain options that let every pod go.
pub fn drain(enabled: bool) -> Value {
    json!({"enabled": enabled, "force": true, "delete_empty_dir_data": true, "grace_period": 1})
}

impl<'a> Trial<'a> {
    /// Creates the cluster and its nodes, whose machines get the labels `tier=a`, `tier=b` and none.
    pub fn start(stage: &'a Stage, layout: Layout, mut cluster: Value) -> Self {
        stage.needs_nodes(layout.len());
        let name = stage.name("forecast");
        create_sources(stage, &name);
        cluster["name"] = name.as_str().into();
        cluster["kubernetes_version"] = stage.patch_releases()[0].as_str().into();
        let terraform = Rc::new(stage.terraform());
        terraform.write(hcl::cluster(&cluster)).apply().succeeds();
        stage.start_nodes(&name, &layout);
        for ((node, _), tier) in layout.iter().rev().zip(["a", "b"]) {
            let machine = stage.machine_of(&name, node).expect("a machine");
            let machine = machine["metadata"]["name"].as_str().expect("a name");
            stage.patch(
                Kind::Machine,
                machine,
                json!({"metadata": {"labels": {"tier": tier}}}),
            );
        }
        stage.wait_until_ready(&name);
        Self {
            seen: (stage.events(&name).len(), "the start".into()),
            faults: Vec::new(),
            stage,
            terraform,
            layout,
            name,
            cluster,
        }
    }

    pub fn machine_id(&self, node: &str) -> Value {
        let machine = self.stage.machine_of(&self.name, node).expect("a machine");
        machine["metadata"]["labels"]["rke.cattle.io/machine-id"].clone()
    }

    /// Sets one argument, for which just these nodes must restart, and just as the plan says.
    pub fn expect(&mut self, pointer: &str, value: Value, nodes: &[&str]) {
        let (parent, key) = pointer.rsplit_once('/').expect("a pointer");
        let parent = self.cluster.pointer_mut(parent).expect("a parent");
        match key.parse::<usize>() {
            Ok(index) => parent[index] = value,
            Err(_) => parent[key] = value,
        }
        let outcome = self.apply(pointer);
        let is_exact = outcome.restarted == nodes
            && outcome.forecast.restarts == nodes
            && outcome.forecast.drains == outcome.drained
            && (outcome.impact == "restart") != nodes.is_empty();
        if !is_exact {
            self.note(format!("{pointer}: expected {nodes:?}, got {outcome:?}"));
        }
    }

    /// Applies [`cluster`](Self::cluster). A broken promise is noted, and fails [`finish`](Self::finish).
    pub fn apply(&mut self, what: &str) -> Outcome {
        let started = Instant::now();
        let (stage, terraform) = (self.stage, self.terraform.clone());
        let plan = terraform.write(hcl::cluster(&self.cluster)).plan();
        let before = self.note_late_events();
        let run = plan.apply();
        let events = stage.events(&self.name).split_off(before);
        self.seen = (before + events.len(), what.into());
        run.succeeds();

        // Terraform refuses an apply whose result differs from the planned value.
        let state = self.terraform.resource("rke2_cluster_v2.this");
        let impact = state["change_impact"].as_str().expect("an impact");
        let nodes_that = |did: &str| {
            let events = events.iter().filter(|event| event.what == did);
            let mut nodes: Vec<_> = events.map(|event| event.node.clone()).collect();
            nodes.sort();
            nodes.dedup();
            nodes
        };
        let outcome = Outcome {
            impact: if plan.has_changes() { impact } else { "none" }.into(),
            forecast: self.forecast(&plan),
            restarted: nodes_that("restarted"),
            drained: nodes_that("cordoned"),
        };
        println!("{what}, {:.0?}: {outcome:?}", started.elapsed());

        let within = |done: &[String], said: &[String]| done.iter().all(|node| said.contains(node));
        let AnnouncedNodes { restarts, drains } = &outcome.forecast;
        let next = self.terraform.plan();
        #[rustfmt::skip]
        let promises = [
            (outcome.impact != "none" || events.is_empty(), "a node acted under `none`"),
            (outcome.impact == "restart" || outcome.restarted.is_empty(), "change_impact was too low"),
            (within(&outcome.restarted, restarts), "a node restarted unannounced"),
            (within(&outcome.drained, drains), "a node was drained unannounced"),
            (!next.has_changes(), "the next plan is not empty"),
        ];
        for (_, broken) in promises.into_iter().filter(|(is_kept, _)| !is_kept) {
            self.note(format!("{what}: {broken}: {events:?}\n{}", *plan));
        }
        outcome
    }

    /// Waits for anything that is still to come, which is then late.
    pub fn rest(&mut self) {
        self.stage.settle(&self.name);
        self.seen.0 = self.note_late_events();
    }

    /// Fails if any promise was broken.
    pub fn finish(mut self) {
        self.rest();
        assert!(self.faults.is_empty(), "{}", self.faults.join("\n"));
    }

    fn note(&mut self, fault: String) {
        println!("FAULT {fault}");
        self.faults.push(fault);
    }

    /// Returns the number of events so far.
    fn note_late_events(&mut self) -> usize {
        let (seen, last) = self.seen.clone();
        let late: Vec<Event> = self.stage.events(&self.name).split_off(seen);
        if !late.is_empty() {
            self.note(format!("{last}: nodes acted after the apply: {late:?}"));
        }
        seen + late.len()
    }

    fn forecast(&self, run: &Run) -> AnnouncedNodes {
        let warnings = run.warnings();
        let mut forecast = AnnouncedNodes::default();
        let Some(warning) = warnings
            .iter()
            .find(|text| text.contains("nodes will restart"))
        else {
            return forecast;
        };
        let named = warning.split_once("The restart is limited to ");
        let named = named.and_then(|(_, rest)| rest.split('.').next());
        let always_drains = !self.stage.profile().has(Behaviour::DrainHash);
        for clause in warning.split("restarts rke2 on ").skip(1) {
            let (count, rest) = clause.split_once(' ').expect("a count");
            let is_in_tier =
                |roles: &[Role]| (roles == [Role::Worker]) == rest.starts_with("worker");
            let nodes: Vec<_> = (self.layout.iter())
                .filter(|(node, roles)| {
                    is_in_tier(roles) && named.is_none_or(|all| all.contains(node))
                })
                .map(|(node, _)| node.to_string())
                .collect();
            assert_eq!(count, nodes.len().to_string(), "{warning}");
            if rest.contains("draining each first")
                || (always_drains && rest.contains("before 2.12"))
            {
                forecast.drains.extend(nodes.clone());
            }
            forecast.restarts.extend(nodes);
        }
        forecast.restarts.sort();
        forecast.drains.sort();
        forecast
    }
}

/// The objects that edits may name: `files`, and two each of `login-N` and `s3-N`.
fn create_sources(stage: &Stage, cluster: &str) {
    let annotations = json!({"rke.cattle.io/object-authorized-for-clusters": cluster});
    let metadata = json!({"name": stage.name("files"), "annotations": annotations});
    let data = |kind| Value::from_iter(KEYS.map(|key| (key, content(kind, key))));
    stage.create(
        Kind::Secret,
        json!({"metadata": metadata, "stringData": data("secret")}),
    );
    stage.create(
        Kind::ConfigMap,
        json!({"metadata": metadata, "data": data("configmap")}),
    );
    for number in ["1", "2"] {
        stage.create(
            Kind::Secret,
            json!({
                "metadata": {"name": stage.name(&format!("login-{number}"))},
                "type": "kubernetes.io/basic-auth",
                "stringData": {"username": "puller", "password": number},
            }),
        );
        stage.create(Kind::Secret, json!({
            "metadata": {"name": stage.name(&format!("s3-{number}")), "namespace": "cattle-global-data"},
            "stringData": {"s3credentialConfig-accessKey": number, "s3credentialConfig-secretKey": number},
        }));
    }
}
