//! Random changes under random faults. `CHAOS_SEED` and `CHAOS_ROUNDS` choose another run.

use std::time::Duration;

use acceptance_tests::{Cli, Fault, Injected, Kind, On, Profile, Rancher, Rig, Workspace};
use fastrand::Rng;
use serde_json::{Value, json};

use super::{CLUSTER, DEMO, DEMO_PATH, configured, max_pods, on_patch, servers, workers};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("a whole number"))
}

/// Sets one variable, and gives the place and value that Rancher must end up with.
fn change(terraform: &Workspace, random: &mut Rng) -> (&'static str, Value) {
    let number = random.usize(1..100);
    let manifest = format!("kind: ConfigMap\nmetadata: {{name: map-{number}}}\n");
    let version = format!("v1.30.{number}+rke2r1");
    let (variable, value, pointer, stored) = match random.u8(..7) {
        0 => (
            "labels",
            json!({"ours": number.to_string()}),
            "/metadata/labels/ours",
            json!(number.to_string()),
        ),
        1 => ("labels", json!({}), "/metadata/labels/ours", Value::Null),
        2 | 3 => (
            "settings",
            json!(max_pods(number)),
            "/spec/rkeConfig/machineGlobalConfig/kubelet-arg/0",
            json!(format!("max-pods={number}")),
        ),
        4 => (
            "manifest",
            json!(manifest),
            "/spec/rkeConfig/additionalManifest",
            json!(manifest),
        ),
        5 => (
            "concurrency",
            json!(format!("{number}%")),
            "/spec/rkeConfig/upgradeStrategy/workerConcurrency",
            json!(format!("{number}%")),
        ),
        _ => (
            "kubernetes_version",
            json!(version),
            "/spec/kubernetesVersion",
            json!(version),
        ),
    };
    terraform.var(variable, value);
    (pointer, stored)
}

fn inject_fault(rig: &Rancher, random: &mut Rng) -> Injected {
    let targets = [
        on_patch(),
        on_patch(),
        On::get(DEMO_PATH).after(random.usize(..6)),
        On::get("/rkecontrolplanes/").after(random.usize(..4)),
        On::get("machines").after(random.usize(..4)),
        On::any("").after(random.usize(..20)),
    ];
    let faults = [
        Fault::Status(401),
        Fault::Status(403),
        Fault::Status(409),
        Fault::Status(500),
        Fault::RetryAfter(429, 0),
        Fault::Html(random.u16(502..=504)),
        Fault::IngressNotFound,
        Fault::Disconnect,
        Fault::Delay(Duration::from_millis(random.u64(..200))),
        Fault::LoseReply,
        Fault::LoseReplyBehind(504),
    ];
    let on = random.choice(targets).expect("a target");
    let fault = random.choice(faults).expect("a fault");
    rig.inject(on.times(random.usize(1..=2)), fault)
}

#[test]
fn random_changes_under_random_faults_keep_every_machine() {
    let (seed, rounds) = (setting("CHAOS_SEED", 993), setting("CHAOS_ROUNDS", 8));
    let mut random = Rng::with_seed(seed);
    for profile in Profile::BOTH {
        let rig = Rig::with(profile);
        let terraform = configured(&rig, Cli::Terraform);
        terraform.var("pools", json!({"main": servers(3), "web": workers(1)}));
        terraform.var("timeout", "2m").apply().succeeds();
        rig.join_nodes(DEMO, 0, 1);
        let (machines, finalizers) = (rig.machine_uids(DEMO), rig.finalizers(DEMO));

        let mut hits = 0;
        for round in 0..rounds {
            let context = format!("seed {seed}, {profile:?}, round {round}");
            let (pointer, wanted) = change(&terraform, &mut random);
            let faults = [(); 3].map(|()| inject_fault(&rig, &mut random));
            let race = rig.before(on_patch().times(random.usize(..2)), move |rancher| {
                let label = json!({"metadata": {"labels": {"theirs": round.to_string()}}});
                rancher.patch(Kind::Cluster, DEMO, label);
            });

            let run = terraform.apply();
            rig.clear_faults();
            hits += faults.iter().map(|fault| fault.hits()).sum::<usize>();
            assert_eq!(terraform.resource(CLUSTER)["name"], DEMO, "{context}");
            if run.code != Some(0) {
                let is_refusal = |error: &String| error.contains("token");
                assert!(run.errors().iter().all(is_refusal), "{context}: {run}");
                terraform.apply().succeeds();
            }

            let cluster = rig.cluster(DEMO);
            let stored = cluster.pointer(pointer).unwrap_or(&Value::Null);
            assert_eq!(*stored, wanted, "{context}");
            if race.hits() > 0 {
                let theirs = &cluster["metadata"]["labels"]["theirs"];
                assert_eq!(*theirs, round.to_string(), "{context}");
            }
            assert_eq!(rig.machine_uids(DEMO), machines, "{context}");
        }

        assert!(hits > 0);
        assert_eq!(rig.finalizers(DEMO), finalizers);
        assert_eq!(rig.empty_applies(DEMO), 0);
        terraform.assert_empty_plan();
    }
}
