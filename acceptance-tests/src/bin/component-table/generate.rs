//! Fills in one column of the table for each build.

use std::collections::BTreeSet;

use crate::build::{API_SERVER, Build, COMPONENTS, Rejection, SCHEDULER, for_each_component};
use crate::table::{Key, Table};

type Names = BTreeSet<String>;

/// The row that says which components read `kube:` before a gate's name.
const PREFIX: (&str, &str) = ("prefix", "kube:");

pub fn run(table: &mut Table, builds: &[Build], for_names: &[Build]) {
    // No list that a program prints has all of its gates, so every name that any has is tried.
    let listed = for_each_component(|component| {
        let all = builds.iter().chain(for_names);
        let mut names = table.names("gate", component);
        names.extend(all.flat_map(|build| build.gates_in_help(component)));
        names
    });
    let of_scheduler = COMPONENTS.iter().position(|it| *it == SCHEDULER);
    let mut shared = listed[of_scheduler.expect("a component")].clone();
    shared.extend(builds.iter().flat_map(Build::gates_in_metrics));
    let others = Names::from_iter(listed.into_iter().flatten());
    let others = &others - &shared;

    for build in builds {
        eprintln!("Probing {}", build.version);
        let in_metrics = build.gates_in_metrics();
        let mut gates = match in_metrics.is_empty() {
            true => known_gates(build, SCHEDULER, &shared),
            false => in_metrics,
        };
        gates.extend(others.iter().cloned());
        let marks = for_each_component(|component| column(build, component, &gates));
        table.set_column(build.minor, &build.version, marks.concat());
    }
}

fn known_gates(build: &Build, component: &str, gates: &Names) -> Names {
    let rejected = build.rejected_gates(component, gates, true);
    let is_known = |gate: &&String| rejected.get(*gate) != Some(&Rejection::Unknown);
    gates.iter().filter(is_known).cloned().collect()
}

fn column(build: &Build, component: &str, gates: &Names) -> Vec<(Key, char)> {
    let key = |kind: &str, name: &str| (kind.to_owned(), name.to_owned(), component.to_owned());
    let flags = build.flags(component);
    assert!(!flags.is_empty(), "{component} logged no flags");
    let mut marks = Vec::from_iter(flags.iter().map(|flag| (key("flag", flag), '+')));
    if component == API_SERVER {
        marks.extend(build.plugins().iter().map(|it| (key("plugin", it), '+')));
    }
    if build.takes_gate_prefix(component) {
        marks.push((key(PREFIX.0, PREFIX.1), '+'));
    }

    let mut gates = gates | &build.gates_in_help(component);
    let when_true = build.rejected_gates(component, &gates, true);
    gates.retain(|gate| when_true.get(gate) != Some(&Rejection::Unknown));
    let when_false = build.rejected_gates(component, &gates, false);
    for gate in &gates {
        let mark = match (when_true.contains_key(gate), when_false.contains_key(gate)) {
            (false, false) => '+',
            (false, true) => 'T',
            (true, false) => 'F',
            (true, true) => continue,
        };
        marks.push((key("gate", gate), mark));
    }
    marks
}
