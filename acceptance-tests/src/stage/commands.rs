//! Nodes for a real Rancher, run by the shell commands in the `LIVE_*` variables.

use std::process::{Command, Output};
use std::time::{Duration, Instant};

use super::hosts::{Harm, Hosts};
use super::live::{LIVE_PATIENCE, Variables};
use super::not_run;
use crate::rancher::world::Event;

/// Rancher's planner retries after five seconds, and a node's agent reports as often.
const QUIET: Duration = Duration::from_secs(8);

pub(super) struct Commands(Variables);

impl Commands {
    pub fn new(variables: &Variables) -> Self {
        Self(variables.clone())
    }

    /// Nothing if the variable is not set.
    fn attempt(&self, variable: &str, arguments: &[&str]) -> Option<std::io::Result<Output>> {
        let script = format!("{} \"$@\"", self.0.get(variable)?);
        let mut shell = Command::new("sh");
        Some(
            shell
                .args(["-c", &script, variable])
                .args(arguments)
                .output(),
        )
    }

    fn run(&self, variable: &str, arguments: &[&str]) -> String {
        let Some(output) = self.attempt(variable, arguments) else {
            not_run(&format!("needs {variable}"));
        };
        let output = output.expect("start sh");
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{variable} failed: {complaint}");
        String::from_utf8_lossy(&output.stdout).into_owned()
    }
}

impl Hosts for Commands {
    fn capacity(&self) -> usize {
        if !self.0.contains_key("LIVE_JOIN") {
            not_run("needs LIVE_JOIN");
        }
        let limit = self.0.get("LIVE_NODES");
        limit.map_or(usize::MAX, |limit| {
            limit.parse().expect("a number in LIVE_NODES")
        })
    }

    fn join(&self, cluster: &str, node: &str, command: &str) {
        self.run("LIVE_JOIN", &[cluster, node, command]);
    }

    fn harm(&self, cluster: &str, node: &str, harm: Harm) {
        let word = format!("{harm:?}").to_lowercase();
        self.run("LIVE_BREAK", &[cluster, node, &word]);
    }

    fn set_agent(&self, cluster: &str, up: bool) {
        self.run("LIVE_AGENT", &[cluster, if up { "up" } else { "down" }]);
    }

    fn events(&self, cluster: &str) -> Vec<Event> {
        let event = |line: &str| {
            let (_time, rest) = line.split_once(' ')?;
            let (node, what) = rest.split_once(' ')?;
            Some(Event::new(node, what.trim_end()))
        };
        let lines = self.run("LIVE_EVENTS", &[cluster]);
        lines.lines().filter_map(event).collect()
    }

    fn settle(&self, cluster: &str, look: &dyn Fn() -> String) {
        let started = Instant::now();
        let (mut last, mut changed) = (look(), started);
        while changed.elapsed() < QUIET {
            assert!(started.elapsed() < LIVE_PATIENCE, "{cluster} never settles");
            std::thread::sleep(Duration::from_secs(1));
            let now = look();
            if now != last {
                (last, changed) = (now, Instant::now());
            }
        }
    }

    fn drop_all(&self, cluster: &str) {
        let dropped = self.attempt("LIVE_DROP", &[cluster]);
        if dropped.is_some_and(|output| !output.is_ok_and(|output| output.status.success())) {
            eprintln!("LIVE_DROP failed, so the nodes of {cluster} may still run");
        }
    }
}
