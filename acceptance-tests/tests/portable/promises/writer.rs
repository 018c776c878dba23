//! Another writer, who knows nothing of Terraform.

use acceptance_tests::{Kind, Stage};
use fastrand::Rng;
use serde_json::{Value, json};

use super::model::{Form, Resource, ResourceType, Site};
use super::sites::SPARE;
use super::state::State;
use super::stats::Stats;

const FINALIZER: &str = "example.test/held";

pub struct Writer<'a> {
    stage: &'a Stage,
    clusters: Vec<String>,
    /// A reference to a ConfigMap of its own.
    owner: Value,
}

#[derive(Clone, Copy, PartialEq)]
pub enum When {
    BeforeThePlan,
    AfterThePlan,
}

impl<'a> Writer<'a> {
    pub fn new(stage: &'a Stage, sites: &[Site]) -> Self {
        let name = stage.name("owner");
        let owner = stage.create(Kind::ConfigMap, json!({"metadata": {"name": name}}));
        let uid = &owner["metadata"]["uid"];
        Self {
            stage,
            clusters: sites.iter().map(|site| site.cluster.clone()).collect(),
            owner: json!({"apiVersion": "v1", "kind": "ConfigMap", "name": name, "uid": uid}),
        }
    }

    /// Writes to some of a site's objects. Gives the addresses of those where it changed an argument.
    pub fn write(
        &self,
        site: &Site,
        state: &State,
        when: When,
        rng: &mut Rng,
        stats: &mut Stats,
    ) -> Vec<String> {
        let step = match when {
            When::BeforeThePlan => "another's write before the plan",
            When::AfterThePlan => "another's write after the plan",
        };
        let mut drifted = Vec::new();
        for resource in &site.resources {
            let (mut rng, address) = (rng.fork(), &resource.address);
            let odds = if resource.ty == ResourceType::Cluster {
                1
            } else {
                4
            };
            let Some(kind) = resource.ty.kind().filter(|_| rng.usize(..odds) == 0) else {
                continue;
            };
            let key = state.key(address);
            let found = key.and_then(|key| Some((self.stage.find(kind, &key)?, key)));
            let Some((object, key)) = found else {
                continue;
            };
            if when == When::BeforeThePlan && address.contains(SPARE) && rng.usize(..4) == 0 {
                self.stage.delete(kind, &key);
                let is_gone = || self.stage.find(kind, &key).is_none();
                self.stage.eventually("the Secret is gone", is_gone);
                stats.step(step, format!("{address} is deleted"));
                continue;
            }
            let (pointer, value) = if rng.bool() {
                drifted.push(address.clone());
                drift(resource, &object, &mut rng)
            } else {
                self.mark(resource.ty, &object, &mut rng)
            };
            let edit = |object: &mut Value| put(object, &pointer, value.clone());
            self.stage.update(kind, &key, edit);
            stats.step(step, format!("{address} {pointer} = {value}"));
        }
        drifted
    }

    /// Something that no argument stands for.
    fn mark(&self, ty: ResourceType, object: &Value, rng: &mut Rng) -> (String, Value) {
        let toggled = |list: &str, item: Value| {
            let old = object["metadata"][list].as_array();
            let mut items = old.cloned().unwrap_or_default();
            match items.iter().position(|other| *other == item) {
                Some(index) => drop(items.remove(index)),
                None => items.push(item),
            }
            (format!("/metadata/{list}"), items.into())
        };
        let text = format!("v{}", rng.u32(..));
        match (ty, rng.usize(..4)) {
            (ResourceType::Cluster, 0) => toggled("finalizers", FINALIZER.into()),
            (ResourceType::Cluster | ResourceType::Secret, 1) => {
                toggled("ownerReferences", self.owner.clone())
            }
            (_, 2) => ("/metadata/annotations/theirs".into(), text.into()),
            _ => ("/metadata/labels/theirs".into(), text.into()),
        }
    }
}

/// Another value for an argument, whether the configuration sets it, ignores it or leaves it out.
fn drift(resource: &Resource, object: &Value, rng: &mut Rng) -> (String, Value) {
    let mut writes = Vec::new();
    for field in resource.fields.iter().filter(|field| field.needs.is_none()) {
        // Rancher would deliver a new login at some later write, which no plan can predict.
        let is_unwatched = field.form == Form::Base64 && !resource.address.contains(SPARE);
        let Some(pointer) = field.stored.as_ref().filter(|_| !is_unwatched) else {
            continue;
        };
        let old = object.pointer(pointer).unwrap_or(&Value::Null);
        let values = field.options.iter().map(|option| field.as_stored(option));
        writes.extend(
            values
                .filter(|new| new != old)
                .map(|new| (pointer.clone(), new)),
        );
    }
    rng.choice(writes).expect("an argument to change")
}

/// Sets a member and whatever leads to it. A null removes it.
fn put(object: &mut Value, pointer: &str, value: Value) {
    let mut steps: Vec<_> = (pointer.split('/').skip(1))
        .map(|step| step.replace("~1", "/"))
        .collect();
    let last = steps.pop().expect("a pointer");
    let parent = (steps.iter()).fold(object, |parent, step| match step.parse::<usize>() {
        Ok(index) => &mut parent[index],
        Err(_) => &mut parent[step],
    });
    match (value, parent.as_object_mut()) {
        (Value::Null, Some(members)) => drop(members.remove(&last)),
        (value, _) => parent[last] = value,
    }
}

impl Drop for Writer<'_> {
    /// Its finalizers would keep the clusters on a real Rancher for ever.
    fn drop(&mut self) {
        let release = |cluster: &mut Value| {
            if let Some(finalizers) = cluster["metadata"]["finalizers"].as_array_mut() {
                finalizers.retain(|finalizer| finalizer != FINALIZER);
            }
        };
        for cluster in self.clusters.iter().filter(|_| self.stage.is_live()) {
            self.stage.update(Kind::Cluster, cluster, release);
        }
    }
}
