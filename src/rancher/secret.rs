//! Kubernetes Secrets, whose values are stored as base64.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value as Json;

use crate::kube::{Kind, Object, members, text};

pub const SECRET: Kind = Kind::new("", "v1", "secrets", "Secret");

/// The annotations that name the clusters which may use a Secret. Rancher looks at the first for
/// selector files, and at the second for `secret://` settings.
pub const AUTHORIZING: [&str; 2] = [
    "rke.cattle.io/object-authorized-for-clusters",
    "v2prov-secret-authorized-for-cluster",
];

/// The names of the clusters that such an annotation has in `before`, and lacks in `after`.
pub fn deauthorized<'a>(before: &'a Object, after: &Object, key: &str) -> Vec<&'a str> {
    let kept = Vec::from_iter(after.annotation(key).split(','));
    let names = before.annotation(key).split(',');
    Vec::from_iter(names.filter(|name| !name.is_empty() && !kept.contains(name)))
}

/// A Secret's values as text.
pub type Data = BTreeMap<String, String>;

/// Bytes that are not UTF-8 read as replacement characters, as Terraform has only text.
pub fn data(secret: &Object) -> Data {
    members(secret.at("/data"))
        .map(|(key, encoded)| (key.clone(), decode(encoded)))
        .collect()
}

/// Makes `wanted` all that the Secret holds. A value that already reads the same keeps its bytes.
pub fn set_data(secret: &mut Object, wanted: &Data) {
    if data(secret) == *wanted {
        return;
    }
    let stored = |(key, value): (&String, &String)| match &secret.at("/data")[key] {
        current if current.is_string() && decode(current) == *value => {
            (key.clone(), current.clone())
        }
        _ => (key.clone(), BASE64_STANDARD.encode(value).into()),
    };
    secret.0["data"] = Json::Object(wanted.iter().map(stored).collect());
}

fn decode(encoded: &Json) -> String {
    let bytes = BASE64_STANDARD.decode(text(encoded)).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::kube::strategies::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn reads_back_exactly_what_was_set(
            before in prop::collection::btree_map("[a-c]", ".*", 0..3),
            after in prop::collection::btree_map("[a-c]", ".*", 0..3),
        ) {
            let mut secret = Object(json!({}));
            set_data(&mut secret, &before);
            set_data(&mut secret, &after);
            prop_assert_eq!(data(&secret), after);
        }
    }

    #[test]
    fn binary_content_survives_a_change_beside_it() {
        let mut secret = Object(json!({"data": {"keystore": "/v4A"}}));
        let mut wanted = data(&secret);
        wanted.insert("note".into(), "x".into());
        set_data(&mut secret, &wanted);
        assert_eq!(
            *secret.at("/data"),
            json!({"keystore": "/v4A", "note": "eA=="})
        );
    }
}
