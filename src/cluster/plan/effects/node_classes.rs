//! The classes of node that a cluster could have: every combination of roles and labels that its
//! selectors can tell apart.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value as Json;

use crate::cluster::spec::selectors::Requirement;
use crate::rancher::{Machine, Role, Roles};

/// The most kinds to try for one set of roles.
const LIMIT: usize = 2048;

/// Stands for the values that no selector mentions. It is not a valid one, so none does.
const OTHER: &str = "?";

/// Nodes of one kind get the same plan, apart from their own names and addresses.
pub struct NodeClass {
    pub roles: Roles,
    picked: Vec<bool>,
}

impl NodeClass {
    pub fn is_picked_by(&self, selector: Selector) -> bool {
        self.picked.get(selector.0) == Some(&true)
    }
}

/// A place in [`Selectors`].
#[derive(Clone, Copy)]
pub struct Selector(usize);

#[derive(Default)]
pub struct Selectors<'a> {
    places: HashMap<&'a Json, Selector>,
    by_label: BTreeMap<&'a str, Vec<(Selector, Requirement<'a>)>>,
}

impl<'a> Selectors<'a> {
    /// `None` if Rancher cannot parse the selector.
    pub fn add(&mut self, selector: &'a Json) -> Option<Selector> {
        if let Some(place) = self.places.get(selector) {
            return Some(*place);
        }
        let place = Selector(self.places.len());
        for requirement in Requirement::all(selector)? {
            let of_label = self.by_label.entry(requirement.key).or_default();
            of_label.push((place, requirement));
        }
        self.places.insert(selector, place);
        Some(place)
    }

    /// Every kind, or `None` if there are too many.
    pub fn classes(&self) -> Option<Vec<NodeClass>> {
        let outcomes: Vec<_> = (self.by_label.iter())
            .map(|(key, requirements)| {
                let mentioned = requirements.iter().flat_map(|(_, each)| &each.values);
                let mentioned: BTreeSet<_> = mentioned.copied().chain(["true", OTHER]).collect();
                let values = mentioned.into_iter().map(Some).chain([None]);
                let outcomes = values.map(|value| (value, self.passed(key, value)));
                (*key, outcomes.collect::<Vec<_>>())
            })
            .collect();
        let mut classes = Vec::new();
        for bits in 1..1 << Role::ALL.len() {
            let roles = Roles::those(|role| bits >> role as usize & 1 == 1);
            let mut found = BTreeSet::from([vec![true; self.places.len()]]);
            for (key, outcomes) in &outcomes {
                let role = Role::ALL.into_iter().find(|role| role.label() == *key);
                let possible: BTreeSet<_> = (outcomes.iter())
                    .filter(|(value, _)| {
                        role.is_none_or(|role| roles.has(role) == (*value == Some("true")))
                    })
                    .map(|(_, passed)| passed)
                    .collect();
                if found.len() * possible.len() > LIMIT {
                    return None;
                }
                found = (found.iter())
                    .flat_map(|picked| possible.iter().map(|passed| both(picked, passed)))
                    .collect();
            }
            classes.extend(found.into_iter().map(|picked| NodeClass {
                roles: roles.clone(),
                picked,
            }));
        }
        Some(classes)
    }

    /// Where there are too many kinds: for each selector, a node of all roles that only it picks.
    pub fn one_class_each(&self) -> Vec<NodeClass> {
        let mut unconditional = vec![true; self.places.len()];
        for (Selector(place), _) in self.by_label.values().flatten() {
            unconditional[*place] = false;
        }
        let class = |place| {
            let (roles, mut picked) = (Roles::those(|_| true), unconditional.clone());
            picked[place] = true;
            NodeClass { roles, picked }
        };
        (0..self.places.len()).map(class).collect()
    }

    /// The machine's values of the labels that matter. Machines that agree in these and in their
    /// roles are of one kind.
    pub fn labels_of<'m>(&self, machine: &'m Machine) -> Vec<Option<&'m str>> {
        let labels = machine.at("/metadata/labels");
        let keys = self.by_label.keys();
        keys.map(|key| labels[key].as_str()).collect()
    }

    pub fn class_of(&self, machine: &Machine) -> NodeClass {
        let labels = self.by_label.keys().zip(self.labels_of(machine));
        NodeClass {
            roles: machine.roles(),
            picked: labels.fold(vec![true; self.places.len()], |picked, (key, value)| {
                both(&picked, &self.passed(key, value))
            }),
        }
    }

    /// For each selector, whether this value of this label leaves it satisfied.
    fn passed(&self, key: &str, value: Option<&str>) -> Vec<bool> {
        let mut passed = vec![true; self.places.len()];
        for (Selector(place), requirement) in self.by_label.get(key).into_iter().flatten() {
            passed[*place] &= requirement.holds(value);
        }
        passed
    }
}

fn both(a: &[bool], b: &[bool]) -> Vec<bool> {
    a.iter().zip(b).map(|(a, b)| a & b).collect()
}
