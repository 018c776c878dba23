//! `data_loss`: objects whose removal from the manifest deletes other objects or data.

use std::collections::BTreeSet;

use super::{Finding, Input};
use crate::cluster::plan::UnsafeChange;
use crate::cluster::spec::pointer::MANIFEST;
use crate::cluster::spec::{Change, manifest};
use crate::terraform::Path;
use crate::wording::listed_if_any;

pub fn check(input: &Input) -> Vec<Finding> {
    let update = input.update().filter(|_| input.running().is_some());
    let danger =
        update.and_then(|update| danger(input.change, update.readable_manifest.as_deref()));
    let path = Path::from("rke_config").index(0);
    input.unsafe_change(UnsafeChange::DataLoss, "lose data", danger, path)
}

/// RKE2 skips a manifest that it cannot read, and goes on owning the objects of the one before.
/// `last_readable` is that one, as far as it is known.
fn danger(change: &Change, last_readable: Option<&str>) -> Option<String> {
    let (before, after) = change.texts(MANIFEST);
    if before == after {
        return None;
    }
    let is_broken = !manifest::is_readable(before);
    let earlier = last_readable.filter(|_| is_broken);
    let texts = [before].into_iter().chain(earlier);
    let mut lost = BTreeSet::from_iter(texts.flat_map(|text| manifest::removed(text, after)));
    lost.retain(manifest::ObjectId::holds_data);
    if let Some(lost) = listed_if_any(lost) {
        return Some(format!(
            "RKE2 deletes objects that are removed from the manifest: {lost}. Deleting a Namespace \
             or a CRD deletes its objects, deleting a claim can delete its volume, and deleting a \
             HelmChart uninstalls the chart. If you did not intend this, put them back in the \
             manifest."
        ));
    }
    let is_blind = || earlier.is_none() || manifest::hides_data(before, &manifest::contents(after));
    (is_broken && is_blind()).then(|| {
        "The manifest that Rancher holds cannot be read, so the provider cannot tell which objects \
         RKE2 would delete. Check that the new manifest has every Namespace, CRD, claim and \
         HelmChart whose annotation objectset.rio.cattle.io/owner-name is addons."
            .into()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::spec::fixtures::of_configs;

    #[test]
    fn a_manifest_that_cannot_be_read_hides_no_loss() {
        const SHOP: &str = "apiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n";
        const OTHER: &str = "kind: ConfigMap\nmetadata: {name: x}\n";
        let appended = format!("{SHOP}---\nfoo: bar\n");
        let mangled = SHOP.replace('}', "");
        let anothers = format!("{SHOP}---\n{}", mangled.replace("shop", "bank"));
        for (stored, last_readable, new, expected) in [
            (appended.as_str(), Some(SHOP), OTHER, "Namespace shop"),
            (&appended, None, OTHER, "Namespace shop"),
            (&appended, Some(""), "", "Namespace shop"),
            ("foo: bar", Some(SHOP), OTHER, "Namespace shop"),
            ("foo: bar", None, SHOP, "cannot tell"),
            (&anothers, Some(SHOP), SHOP, "cannot tell"),
            (&appended, Some(SHOP), SHOP, ""),
            (&mangled, Some(SHOP), SHOP, ""),
            ("foo: bar", None, "foo: bar", ""),
            (OTHER, Some(SHOP), "", ""),
        ] {
            let change = of_configs([stored, new].map(|text| json!({"additionalManifest": text})));
            let found = danger(&change, last_readable).unwrap_or_default();
            assert!(
                found.contains(expected) && found.is_empty() == expected.is_empty(),
                "{stored:?} to {new:?}: {found}"
            );
        }
    }
}
