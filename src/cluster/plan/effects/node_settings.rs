//! The settings of every kind of node, before and after a change.

use std::collections::BTreeMap;
use std::iter::once;

use serde_json::Value as Json;

use super::node_classes::Selectors;
use crate::cluster::spec::node_config::Filter;
use crate::cluster::spec::pointer::{GLOBAL, SELECTED};
use crate::cluster::spec::{Change, in_rke_config};
use crate::kube::items;
use crate::rancher::Roles;
use crate::terraform::Path;

pub struct NodeSettings<'a> {
    pub roles: Roles,
    /// The global config, and then those of the selectors that pick the node.
    pub layers: Vec<&'a Json>,
    pub values: BTreeMap<&'a str, &'a Json>,
}

impl<'a> NodeSettings<'a> {
    pub fn of(change: &'a Change) -> Vec<[Self; 2]> {
        let mut selectors = Selectors::default();
        let entries = change.sides().map(|cluster| {
            let entries = items(cluster.at(SELECTED)).iter();
            Vec::from_iter(entries.filter_map(|entry| {
                let selector = selectors.add(&entry["machineLabelSelector"])?;
                Some((selector, &entry["config"]))
            }))
        });
        let classes = (selectors.classes()).unwrap_or_else(|| selectors.one_class_each());
        let both = classes.into_iter().map(|class| {
            [0, 1].map(|side| {
                let picked = entries[side].iter().filter(|it| class.is_picked_by(it.0));
                let global = change.sides()[side].at(GLOBAL);
                let layers = Vec::from_iter(once(global).chain(picked.map(|it| it.1)));
                Self {
                    values: Filter::Typical.render(layers.clone(), class.roles.is_server()),
                    roles: class.roles.clone(),
                    layers,
                }
            })
        });
        both.collect()
    }

    pub fn get(&self, key: &str) -> &'a Json {
        self.values.get(key).copied().unwrap_or(&Json::Null)
    }

    /// The argument that gives the node this key.
    pub fn path(&self, key: &str) -> Path {
        let mut selected = self.layers.iter().skip(1);
        in_rke_config(match selected.any(|config| config.get(key).is_some()) {
            true => "machine_selector_config",
            false => "machine_global_config",
        })
    }
}
