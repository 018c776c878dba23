//! The server's release list: its versions, and the settings that each passes on to nodes.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::Version;
use crate::kube::{items, members, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SettingScope {
    Servers,
    AllNodes,
}

#[derive(Clone, Debug)]
pub struct Release {
    pub version: Version,
    /// Rancher drops every other key without a word.
    pub settings: BTreeMap<String, SettingScope>,
    /// The values that the dashboard offers for a key. Rancher does not enforce them.
    options: Vec<(String, String)>,
    key_rotation_version: String,
}

impl Release {
    /// Rancher fails a key rotation at once unless the release has version 2 of the feature.
    pub fn can_rotate_keys(&self) -> bool {
        self.key_rotation_version.split('.').next() == Some("2")
    }

    pub fn parse(entry: &Json) -> Option<Self> {
        let fields = |member: &str| members(&entry[member]);
        let keys = |member, scope| fields(member).map(move |(key, _)| (key.clone(), scope));
        let options = fields("serverArgs").chain(fields("agentArgs"));
        let options = options.flat_map(|(key, field)| {
            let values = items(&field["options"]).iter();
            values.map(|value| (key.clone(), text(value).to_owned()))
        });
        Some(Self {
            version: Version::parse(text(&entry["version"]))?,
            settings: keys("serverArgs", SettingScope::Servers)
                .chain(keys("agentArgs", SettingScope::AllNodes))
                .collect(),
            options: options.collect(),
            key_rotation_version: text(&entry["featureVersions"]["encryption-key-rotation"])
                .to_owned(),
        })
    }
}

/// Oldest first. Running clusters often fall off the list, and Rancher still provisions them.
#[derive(Clone, Debug, Default)]
pub struct Releases(pub Vec<Release>);

impl Releases {
    pub fn get(&self, version: &Version) -> Option<&Release> {
        self.0.iter().find(|release| release.version == *version)
    }

    /// The values offered for a key; by any release, for a version that is not listed.
    pub fn options(&self, version: &Version, key: &str) -> Vec<&str> {
        let releases = self.get(version).map_or(&*self.0, std::slice::from_ref);
        let options = releases.iter().flat_map(|release| &release.options);
        (options.filter(|(of, _)| of == key))
            .map(|(_, value)| value.as_str())
            .collect()
    }

    /// For a version that is not listed, Rancher takes the settings of all that are.
    pub fn settings(&self, version: &Version) -> BTreeMap<String, SettingScope> {
        match self.get(version) {
            Some(release) => release.settings.clone(),
            None => {
                let all = self.0.iter().flat_map(|release| release.settings.clone());
                let mut all: Vec<_> = all.collect();
                // Of the scopes of one key, the widest comes last and stays.
                all.sort();
                all.into_iter().collect()
            }
        }
    }
}
