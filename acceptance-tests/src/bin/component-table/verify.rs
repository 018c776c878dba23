//! Gives each entry to the real component and to a plan, and prints where they disagree.

use std::collections::BTreeSet;
use std::fs;

use acceptance_tests::{Rig, scratch_directory};
use serde_json::json;

use crate::build::{API_SERVER, Build, Rejection, for_each_component};
use crate::table::Table;

/// A refusal names only so many.
const ENTRIES_PER_CLUSTER: usize = 10;

/// RKE2 takes these out of the kubelet's list, so the kubelet has no say.
const KLOG_FLAGS: [&str; 11] = [
    "add-dir-header",
    "alsologtostderr",
    "log-backtrace-at",
    "log-dir",
    "log-file",
    "log-file-max-size",
    "logtostderr",
    "one-output",
    "skip-headers",
    "skip-log-headers",
    "stderrthreshold",
];

const CLUSTERS: &str = r#"
variable "release" {}
variable "settings" {}

resource "rke2_cluster_v2" "this" {
  count              = length(var.settings)
  name               = "c${count.index}"
  kubernetes_version = var.release

  rke_config {
    machine_global_config = var.settings[count.index]
  }
}"#;

struct Case {
    entry: String,
    /// How a refusal names it.
    subject: String,
    is_fatal: bool,
}

/// Gives the number of disagreements.
pub fn run(build: &Build, table: &Table) -> usize {
    let in_metrics = build.gates_in_metrics();
    let groups = for_each_component(|component| {
        let gates = &table.names("gate", component) | &in_metrics;
        let mut groups = Vec::from(gate_cases(build, component, gates));
        groups.push(flag_cases(build, component, table));
        if component == API_SERVER {
            groups.extend(plugin_cases(build, table));
        }
        (component, groups)
    });
    let clusters = Vec::from_iter(groups.iter().flat_map(|(component, groups)| {
        let chunks = groups.iter().flat_map(|it| it.chunks(ENTRIES_PER_CLUSTER));
        chunks.map(move |cases| (*component, cases))
    }));
    let errors = plan(build, &clusters);

    let (mut tried, mut fatal, mut disagreements) = (0, 0, 0);
    for (index, (component, cases)) in clusters.iter().enumerate() {
        let cluster = format!("fleet-default/c{index} ");
        let error = errors.iter().find(|error| error.contains(&cluster));
        for case in *cases {
            let is_refused = error.is_some_and(|error| error.contains(&case.subject));
            tried += 1;
            fatal += usize::from(case.is_fatal);
            if is_refused != case.is_fatal {
                disagreements += 1;
                let (entry, is_fatal) = (&case.entry, case.is_fatal);
                println!("{component} {entry}: fatal {is_fatal}, refused {is_refused}");
            }
        }
    }
    let version = &build.version;
    println!("{version}: {tried} entries, {fatal} fatal, {disagreements} disagreements");
    disagreements
}

fn plan(build: &Build, clusters: &[(&str, &[Case])]) -> Vec<String> {
    let settings = clusters.iter().map(|(component, cases)| {
        let entries = Vec::from_iter(cases.iter().map(|case| &case.entry));
        json!({format!("{component}-arg"): entries}).to_string()
    });
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform
        .write(CLUSTERS)
        .var("release", format!("v{}+rke2r1", build.version))
        .var("settings", Vec::from_iter(settings));
    terraform.run(&["plan"]).errors()
}

/// With a misspelling of the first.
fn and_a_misspelling(mut names: BTreeSet<String>) -> BTreeSet<String> {
    names.extend(names.first().map(|name| format!("{name}x")));
    names
}

fn flag_cases(build: &Build, component: &str, table: &Table) -> Vec<Case> {
    let mut flags = and_a_misspelling(&table.names("flag", component) | &build.flags(component));
    flags.retain(|flag| component != "kubelet" || !KLOG_FLAGS.contains(&flag.as_str()));
    let case = |flag: String| {
        let said = build.run(component, &[&format!("--{flag}="), "--help"]);
        Case {
            is_fatal: said.contains("unknown flag: "),
            entry: format!("{flag}="),
            subject: format!("flag {flag},"),
        }
    };
    flags.into_iter().map(case).collect()
}

fn gate_cases(build: &Build, component: &str, gates: BTreeSet<String>) -> [Vec<Case>; 2] {
    let gates = and_a_misspelling(gates);
    let when_true = build.rejected_gates(component, &gates, true);
    let is_unknown = |gate: &String| when_true.get(gate) == Some(&Rejection::Unknown);
    let known = gates.iter().filter(|gate| !is_unknown(gate)).cloned();
    let when_false = build.rejected_gates(component, &known.collect(), false);
    [(true, &when_true), (false, &when_false)].map(|(value, rejected)| {
        let case = |gate: &String| Case {
            entry: format!("feature-gates={gate}={value}"),
            subject: format!("gate {gate},"),
            is_fatal: is_unknown(gate) || rejected.contains_key(gate),
        };
        gates.iter().map(case).collect()
    })
}

fn plugin_cases(build: &Build, table: &Table) -> [Vec<Case>; 2] {
    // With a key it gets as far as checking its options, and reports all that are wrong.
    let directory = scratch_directory();
    let key = directory.path().join("key.pem");
    let pair = rcgen::KeyPair::generate().expect("make a key");
    fs::write(&key, pair.serialize_pem()).expect("write the key");
    let signing = format!("--service-account-signing-key-file={}", key.display());
    let plugins = and_a_misspelling(table.names("plugin", API_SERVER));
    ["enable", "disable"].map(|verb| {
        let case = |plugin: &String| {
            let entry = format!("{verb}-admission-plugins={plugin}");
            // RKE2 passes the first itself.
            let own = "--enable-admission-plugins=NodeRestriction";
            let issuer = "--service-account-issuer=https://127.0.0.1";
            let said = build.run(API_SERVER, &[own, &format!("--{entry}"), &signing, issuer]);
            assert!(said.contains("etcd-servers must be specified"), "{said}");
            Case {
                is_fatal: said.contains("is unknown") || said.contains("overlapped"),
                subject: format!("plugin {plugin},"),
                entry,
            }
        };
        plugins.iter().map(case).collect()
    })
}
