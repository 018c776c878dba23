//! Faults, races and stalled rollouts, which only the stand-in can be made to have.

use std::time::Duration;

use acceptance_tests::{Fault, Hold, Injected, On, Rancher};
use fastrand::Rng;
use serde_json::json;

use super::model::ResourceType;
use super::shown::Change;
use super::snapshot::Snapshot;
use super::stats::Stats;

/// What lies in wait for one apply. Only what it meets counts as a step.
#[derive(Default)]
pub struct Faults {
    injected: Vec<(Injected, String)>,
    /// Each with the key of its object, and the label that it sets.
    races: Vec<(Injected, String, String)>,
    /// The addresses whose write Rancher will refuse, which no retry mends.
    pub refused: Vec<String>,
}

/// The clusters whose nodes take no plan for now.
#[derive(Default)]
pub struct Stalls(Vec<String>);

impl Faults {
    pub fn draw(rig: &Rancher, changes: &[Change], rng: &mut Rng) -> Self {
        let mut faults = Self::default();
        for change in changes {
            let (ty, address) = (change.resource.ty, &change.resource.address);
            let key = change.key().filter(|_| !change.does("create"));
            let name = key.as_deref().and_then(|key| key.rsplit('/').next());
            let write = match name {
                _ if ty == ResourceType::Sync => continue,
                Some(name) if ty == ResourceType::Cluster => {
                    On::write(&format!("/clusters/{name}"))
                }
                Some(name) => On::write(name),
                None => On::post(collection(ty)),
            };
            let (on, fault) = match (rng.usize(..40), name) {
                (0, Some(_)) => {
                    faults.refused.push(address.clone());
                    (write.once(), Fault::Status(403))
                }
                (1..3, Some(_)) => (write.times(2), Fault::Status(409)),
                (3..7, Some(name)) => (On::get(name).after(rng.usize(..3)).once(), passing(rng)),
                (7..13, _) => (write.once(), passing(rng)),
                (13..19, Some(_)) if change.does("update") => {
                    faults.race(rig, write, change, rng);
                    continue;
                }
                _ => continue,
            };
            let what = format!("{address}: {fault:?} for {on:?}");
            faults.injected.push((rig.inject(on, fault), what));
        }
        faults
    }

    /// Has another writer get in between the provider's read and its write.
    fn race(&mut self, rig: &Rancher, write: On, change: &Change, rng: &mut Rng) {
        let Some((kind, key)) = change.resource.ty.kind().zip(change.key()) else {
            return;
        };
        let label = format!("v{}", rng.u32(..));
        let (name, patch) = (
            key.clone(),
            json!({"metadata": {"labels": {"racer": label}}}),
        );
        let hook = move |rig: &Rancher| drop(rig.patch(kind, &name, patch.clone()));
        self.races
            .push((rig.before(write.once(), hook), key, label));
    }

    /// Ends them, and adds what the racing writer did to the snapshot from before the apply.
    pub fn end(&self, rig: &Rancher, before: &mut Snapshot, stats: &mut Stats) {
        rig.clear_faults();
        for (_, what) in self.injected.iter().filter(|(fault, _)| fault.hits() > 0) {
            stats.step("fault", what);
        }
        for (_, key, label) in self.races.iter().filter(|(race, ..)| race.hits() > 0) {
            let leaves = &mut before.objects.get_mut(key).expect("an object").leaves;
            leaves.insert("/metadata/labels/racer".into(), label.as_str().into());
            stats.step("another's write during the apply", key);
        }
    }
}

/// A fault that the provider must ride out.
fn passing(rng: &mut Rng) -> Fault {
    let faults = [
        Fault::RetryAfter(429, 1),
        Fault::Status(503),
        Fault::Html(502),
        Fault::Disconnect,
        Fault::Delay(Duration::from_millis(500)),
        Fault::LoseReply,
        Fault::LoseReplyBehind(504),
    ];
    rng.choice(faults).expect("a fault")
}

fn collection(ty: ResourceType) -> &'static str {
    match ty {
        ResourceType::Secret => "/secrets",
        ResourceType::Credential => "/cloudcredentials",
        ResourceType::MachineConfig => "/amazonec2configs",
        ResourceType::Token => "/clusterregistrationtokens",
        ResourceType::Cluster | ResourceType::Sync => "/clusters",
    }
}

impl Stalls {
    pub fn hold(&mut self, rig: &Rancher, cluster: &str) {
        rig.hold(cluster, Hold::Rollout);
        self.0.push(cluster.into());
    }

    pub fn release(&mut self, rig: &Rancher, stats: &mut Stats) {
        for cluster in self.0.drain(..) {
            if !rig.is_rolled_out(&cluster) {
                stats.step("stalled rollout", &cluster);
            }
            rig.release(&cluster, Hold::Rollout);
        }
    }
}
