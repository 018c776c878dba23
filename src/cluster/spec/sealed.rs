//! Other writers' values as private state keeps them. Those that can hold a secret are sealed, and
//! a plan opens the ones that its own arguments have too.

use std::collections::HashMap;

use serde_json::Value as Json;

use super::manifest;
use super::pointer::{CHARTS, GLOBAL, MANIFEST, SELECTED};
use crate::seal;

/// A digest would not hide anything this short, and `true` or `""` mean something to a node.
const SHORTEST_SECRET: usize = 6;

/// `cluster` is in Rancher's form.
pub fn seal(cluster: &mut Json, salt: &str) {
    visit(cluster, &mut |text, kind| *text = kind.sealed(text, salt));
}

/// Puts back each sealed value that one of `known` holds.
pub fn open(cluster: &mut Json, salt: &str, known: impl IntoIterator<Item = Json>) {
    let mut plain = HashMap::new();
    for mut other in known {
        visit(&mut other, &mut |text, kind| {
            plain.insert(kind.sealed(text, salt), std::mem::take(text));
        });
    }
    visit(cluster, &mut |text, _| {
        if let Some(opened) = plain.get(text) {
            text.clone_from(opened);
        }
    });
}

#[derive(Clone, Copy)]
enum Kind {
    Value,
    Manifest,
}

impl Kind {
    fn sealed(self, text: &str, salt: &str) -> String {
        let heading = text.lines().next().and_then(|line| line.strip_prefix("# "));
        match self {
            Self::Value => seal::seal(salt, text),
            Self::Manifest if heading.is_some_and(seal::is_sealed) => text.to_owned(),
            // The names stay, so that a plan which replaces it can say what is deleted.
            Self::Manifest => format!("# {}\n{}", seal::seal(salt, text), manifest::outline(text)),
        }
    }
}

fn visit(cluster: &mut Json, each: &mut impl FnMut(&mut String, Kind)) {
    let mut secrets_in = |value: &mut Json, kind| {
        each_text(value, &mut |text| {
            if text.len() >= SHORTEST_SECRET && !text.starts_with("secret://") {
                each(text, kind);
            }
        });
    };
    for (pointer, kind) in [
        (GLOBAL, Kind::Value),
        (CHARTS, Kind::Value),
        (MANIFEST, Kind::Manifest),
    ] {
        if let Some(value) = cluster.pointer_mut(pointer) {
            secrets_in(value, kind);
        }
    }
    for (list, member) in [(SELECTED, "config"), (super::pointer::VARIABLES, "value")] {
        let items = cluster.pointer_mut(list).and_then(Json::as_array_mut);
        let items = items.into_iter().flatten();
        for value in items.filter_map(|item| item.get_mut(member)) {
            secrets_in(value, Kind::Value);
        }
    }
}

/// Visits every string in a document.
pub(super) fn each_text(value: &mut Json, each: &mut dyn FnMut(&mut String)) {
    match value {
        Json::String(text) => each(text),
        Json::Array(items) => items.iter_mut().for_each(|item| each_text(item, each)),
        Json::Object(members) => members.values_mut().for_each(|one| each_text(one, each)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::kube::text;

    fn cluster(secret: &str) -> Json {
        let manifest = format!(
            "apiVersion: v1\nkind: Secret\nmetadata: {{name: a, namespace: b}}\nstringData: {{k: {secret}}}"
        );
        json!({"spec": {
            "agentEnvVars": [{"name": "HTTPS_PROXY", "value": format!("http://me:{secret}@proxy")}],
            "rkeConfig": {
                "additionalManifest": manifest,
                "chartValues": {"chart": {"logins": [{"password": secret}]}},
                "machineGlobalConfig": {"agent-token": secret, "selinux": "true"},
                "machineSelectorConfig": [{"config": {"etcd-s3-secret-key": secret}}],
            },
        }})
    }

    #[test]
    fn a_sealed_value_is_opened_only_by_one_who_has_it() {
        let mut sealed = cluster("hunter2");
        seal(&mut sealed, "prod");
        assert!(!sealed.to_string().contains("hunter2"), "{sealed}");
        let opened_by = |secret| {
            let mut opened = sealed.clone();
            seal(&mut opened, "prod");
            open(&mut opened, "prod", [cluster(secret)]);
            opened
        };
        assert_eq!(opened_by("hunter3"), sealed);
        assert_eq!(opened_by("hunter2"), cluster("hunter2"));
    }

    #[test]
    fn a_sealed_manifest_still_names_its_objects() {
        let mut sealed = cluster("hunter2");
        seal(&mut sealed, "prod");
        let objects = |cluster: &Json| manifest::objects(text(cluster.pointer(MANIFEST).unwrap()));
        assert_eq!(objects(&sealed), objects(&cluster("hunter2")));
    }
}
