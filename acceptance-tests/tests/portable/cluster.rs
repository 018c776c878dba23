//! The custom cluster of `cluster.tf`, for the scenarios on waits, operations and removal.

use acceptance_tests::{Event, Role, Run, Stage, Workspace, condition};
use serde_json::Value;

pub struct Cluster<'a> {
    stage: &'a Stage,
    pub name: String,
    pub terraform: Workspace,
}

impl<'a> Cluster<'a> {
    /// Not yet applied, and at the older of [`Stage::patch_releases`].
    pub fn declare(stage: &'a Stage) -> Self {
        let (name, [release, _]) = (stage.name("edge"), stage.patch_releases());
        let terraform = stage.terraform();
        terraform.write(include_str!("cluster.tf"));
        terraform.var("name", name.as_str()).var("release", release);
        Self {
            stage,
            name,
            terraform,
        }
    }

    #[track_caller]
    pub fn start(&self, nodes: &[(&str, &[Role])]) {
        self.stage.needs_nodes(nodes.len());
        self.terraform.apply().succeeds();
        self.stage.start_nodes(&self.name, nodes);
    }

    pub fn set(&self, variable: &str, value: impl Into<Value>) -> &Workspace {
        self.terraform.var(variable, value)
    }

    /// An apply that is meant to time out.
    pub fn apply_briefly(&self) -> Run {
        let run = self.set("timeout", self.stage.short_timeout()).apply();
        self.set("timeout", "10m");
        run
    }

    pub fn events(&self) -> Vec<Event> {
        self.stage.events(&self.name)
    }

    pub fn nodes_that(&self, what: &str, seen: usize) -> Vec<String> {
        self.stage.nodes_that(what, &self.name, seen)
    }

    #[track_caller]
    pub fn machine(&self, node: &str) -> Value {
        let machine = self.stage.machine_of(&self.name, node);
        machine.unwrap_or_else(|| panic!("{node} has no machine"))
    }

    #[track_caller]
    pub fn machine_name(&self, node: &str) -> String {
        let name = &self.machine(node)["metadata"]["name"];
        name.as_str().expect("a name").to_owned()
    }

    /// Asserts that no node acts from now on.
    #[track_caller]
    pub fn assert_at_rest(&self) {
        let seen = self.events().len();
        self.stage.settle(&self.name);
        assert_eq!(self.events()[seen..], [], "nodes acted after the apply");
    }

    /// Blocks until the planner says that it waits for something.
    #[track_caller]
    pub fn wait_for_message(&self, part: &str) {
        self.stage
            .eventually(&format!("Rancher says {part:?}"), || {
                let plane = self.stage.control_plane(&self.name);
                condition(&plane, "Ready")["message"]
                    .to_string()
                    .contains(part)
            });
    }
}
