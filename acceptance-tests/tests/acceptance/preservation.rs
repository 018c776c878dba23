//! The two clusters of terraform-provider-rancher2#993, changed over and over beside another
//! writer, on the Rancher that deletes every node of a cluster that loses its finalizers.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use acceptance_tests::{Kind, Profile, Provider, Rancher, Rig, shared};
use serde_json::json;

const SAMPLES: [&str; 2] = ["01", "02"];
const THEIR_FINALIZER: &str = "example.com/backup";

/// What the rounds did to the clusters.
#[derive(Debug, PartialEq)]
struct Damage {
    machines_lost: usize,
    empty_applies: usize,
    finalizers_lost: usize,
}

/// The sample with its manifest and global config following `stamp` too, every third round each.
fn configuration(number: &str, provider: Provider) -> String {
    let variables = "variable \"manifest\" {}\nvariable \"setting\" {}\n";
    shared::sample(number, provider)
        .replace("owner: platform", "owner: platform-${var.manifest}")
        .replace("sha1(\"${var.stamp}", "sha1(\"${var.manifest}")
        .replace("rollout: \"${var.stamp}\"", "rollout: \"${var.manifest}\"")
        .replace("- v=1", "- v=${var.setting}")
        + variables
}

/// Edits status, labels and finalizers until told to stop, and returns the last label it wrote.
fn other_writer(rancher: &Rancher, most_ticks: usize, stop: &AtomicBool) -> usize {
    let mut tick = 0;
    while tick < most_ticks && !stop.load(Ordering::Relaxed) {
        tick += 1;
        for name in SAMPLES.map(shared::cluster_name) {
            rancher.patch_status(
                Kind::Cluster,
                &name,
                json!({"status": {"clientSecretName": format!("secret-{tick}")}}),
            );
            rancher.update(Kind::Cluster, &name, |cluster| {
                cluster["metadata"]["labels"]["example.com/tick"] = json!(tick.to_string());
                if let Some(finalizers) = cluster["metadata"]["finalizers"].as_array_mut() {
                    finalizers.retain(|finalizer| {
                        !finalizer.as_str().unwrap().starts_with("example.com/tick-")
                    });
                    finalizers.push(json!(format!("example.com/tick-{tick}")));
                }
            });
        }
        thread::sleep(Duration::from_millis(150));
    }
    tick
}

/// Stops the other writer even when an assertion fails, so that the test ends.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

fn change_repeatedly(provider: Provider, rounds: usize) -> Damage {
    let rig = Rig::with(Profile::V2_7);
    let names = SAMPLES.map(shared::cluster_name);
    let terraform = rig.terraform();
    let mut modules = String::from("variable \"round\" { default = 0 }\n");
    for number in SAMPLES {
        terraform.write_module(number, &configuration(number, provider));
        modules += &format!(
            "module \"m{number}\" {{\n source = \"./{number}\"\n stamp = \"run-${{var.round}}\"\n \
             manifest = floor((var.round + 1) / 3)\n setting = floor(var.round / 3)\n}}\n"
        );
    }
    terraform.write(modules).run(&["get"]).succeeds();
    terraform.apply().succeeds();
    for name in &names {
        rig.join_nodes(name, 1, 2);
        rig.update(Kind::Cluster, name, |cluster| {
            cluster["metadata"]["finalizers"]
                .as_array_mut()
                .unwrap()
                .push(json!(THEIR_FINALIZER))
        });
    }
    let of_both = |list: &dyn Fn(&str) -> Vec<String>| -> Vec<String> {
        names
            .iter()
            .flat_map(|name| {
                list(name)
                    .into_iter()
                    .map(move |item| format!("{name}/{item}"))
            })
            .collect()
    };
    let (machines, finalizers) = (
        of_both(&|name| rig.machine_uids(name)),
        of_both(&|name| rig.finalizers(name)),
    );
    assert_eq!(machines.len(), 6);

    let (stop, mark) = (AtomicBool::new(false), rig.mark());
    // Upstream resends with a version that is five seconds old, so a busy writer locks it out.
    let most_ticks = if provider == Provider::Ours {
        usize::MAX
    } else {
        1
    };
    let last_tick = thread::scope(|scope| {
        let writer = scope.spawn(|| other_writer(&rig, most_ticks, &stop));
        let stopper = StopOnDrop(&stop);
        for round in 1..=rounds {
            terraform.var("round", round).apply().succeeds();
            for name in &names {
                let label = rig.cluster(name)["metadata"]["labels"]["rollout"].to_string();
                assert!(
                    label.ends_with(&format!("run-{round}\"")),
                    "round {round} left {label}"
                );
            }
        }
        drop(stopper);
        writer.join().unwrap()
    });

    if provider == Provider::Ours {
        terraform.assert_empty_plan();
        assert_eq!(
            rig.cluster(&names[0])["metadata"]["labels"]["example.com/tick"],
            last_tick.to_string()
        );
        let writes = rig.writes_since(mark);
        assert!(writes.iter().all(|write| write.method == "PATCH"));
        let conflicts = writes
            .iter()
            .filter(|write| write.status == Some(409))
            .count();
        assert_eq!(writes.len() - conflicts, 2 * rounds);
        println!(
            "{rounds} rounds: {} patches stored, {conflicts} recomputed after a conflict",
            2 * rounds
        );
    }
    let lost = |before: &[String], after: Vec<String>| {
        before.iter().filter(|item| !after.contains(item)).count()
    };
    Damage {
        machines_lost: lost(&machines, of_both(&|name| rig.machine_uids(name))),
        empty_applies: names.iter().map(|name| rig.empty_applies(name)).sum(),
        finalizers_lost: lost(&finalizers, of_both(&|name| rig.finalizers(name))),
    }
}

/// `ROUNDS=1000` makes this the long run.
#[test]
fn every_node_and_finalizer_survives() {
    let rounds =
        std::env::var("ROUNDS").map_or(12, |rounds| rounds.parse().expect("ROUNDS is a number"));
    assert_eq!(
        change_repeatedly(Provider::Ours, rounds),
        Damage {
            machines_lost: 0,
            empty_applies: 0,
            finalizers_lost: 0
        }
    );
}

#[test]
fn the_same_changes_through_upstream_lose_the_nodes() {
    let damage = change_repeatedly(Provider::Upstream, 1);
    assert_eq!(
        (damage.machines_lost, damage.finalizers_lost),
        (6, 2),
        "{damage:?}"
    );
    assert!(damage.empty_applies >= 2, "{damage:?}");
}
