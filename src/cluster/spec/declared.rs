//! The fields whose line in a table says what a change of them does.

use std::sync::LazyLock;

use serde_json::Value as Json;

use super::FIELDS;
use crate::fields::{Field, Kind};
use crate::kube::{Object, is_blank};
use crate::terraform::Path;

/// Every field outside a list, with its place in the cluster.
pub static DECLARED: LazyLock<Vec<Declared>> =
    LazyLock::new(|| within(FIELDS, "", &Path::default()));

pub struct Declared {
    pub field: &'static Field,
    pub pointer: String,
    pub path: Path,
}

impl Declared {
    /// Its value without what is blank. An empty object stays, since Rancher renders a file for one.
    pub fn value_in(&self, cluster: &Object) -> Json {
        match cluster.at(&self.pointer) {
            Json::Object(members) => {
                let set = members.iter().filter(|(_, member)| !is_blank(member));
                set.map(|(key, member)| (key, member.clone())).collect()
            }
            value if is_blank(value) => Json::Null,
            value => value.clone(),
        }
    }
}

fn within(fields: &'static [Field], pointer: &str, path: &Path) -> Vec<Declared> {
    let mut all = Vec::new();
    for field in fields.iter().filter(|field| !field.unsent) {
        let (pointer, path) = (
            format!("{pointer}{}", field.pointer),
            path.attribute(field.name),
        );
        if let Kind::Blocks(layout, inner) = field.kind
            && layout.is_single()
        {
            all.extend(within(inner, &pointer, &path.index(0)));
        }
        all.push(Declared {
            field,
            pointer,
            path,
        });
    }
    all
}
