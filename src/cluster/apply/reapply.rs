//! Making RKE2 apply a manifest that it would skip.
//!
//! It skips a text whose checksum is that of its last success, although a text that failed since
//! has changed and deleted objects. A comment gives the text a new checksum.

use crate::cluster::plan::ApplyOptions;
use crate::cluster::spec::pointer::MANIFEST;
use crate::cluster::spec::{Change, owners};
use crate::cluster::wait::find_addon;
use crate::fields;
use crate::kube::Error;
use crate::rancher::{Cluster, Rancher};
use crate::seal::sha256;

/// The id for the comment, if the write needs one.
#[derive(Clone, Copy, Default)]
pub struct Reapply(Option<u64>);

impl Reapply {
    /// Where the checksum cannot be read, or the user wants no look inside, it may be the same.
    pub async fn decide(rancher: &Rancher, change: &Change, options: &ApplyOptions) -> Self {
        let cluster = Cluster(change.before.clone());
        let may_be_skipped = async {
            let addon = async { find_addon(&rancher.workload(&cluster).await?).await };
            match addon.await {
                Ok(Some(addon)) => {
                    addon.text("/spec/checksum") == sha256(change.after.text(MANIFEST))
                }
                Ok(None) | Err(Error::NotServed(_)) => false,
                Err(_) => true,
            }
        };
        let is_needed = cluster.has_been_ready()
            && match change.changes(MANIFEST) {
                true => options.skips_addons || may_be_skipped.await,
                false => ends_a_conflict(change),
            };
        Self(is_needed.then(|| fastrand::u64(..)))
    }

    /// Leaves alone a change that an earlier attempt has made already.
    pub fn mark(self, mut change: Change) -> Change {
        if let Some(id) = self.0
            && (change.changes(MANIFEST) || ends_a_conflict(&change))
        {
            let text = fields::marked(change.after.text(MANIFEST), id);
            let path = ["spec", "rkeConfig", "additionalManifest"];
            change.after.set(&path, Some(text.into()));
        }
        change
    }
}

/// The file that drops an object deletes it, although the manifest still has it.
fn ends_a_conflict(change: &Change) -> bool {
    let [before, after] = change.sides().map(owners::contested);
    before.keys().any(|id| !after.contains_key(id))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::cluster::spec::fixtures::of_configs;

    #[test]
    fn an_unchanged_manifest_is_marked_only_when_it_becomes_an_objects_one_owner() {
        const CONFIG: &str = "kind: HelmChartConfig\nmetadata: {name: a, namespace: kube-system}\n";
        let is_marked = |values: [Json; 2]| {
            let configs =
                values.map(|values| json!({"additionalManifest": CONFIG, "chartValues": values}));
            Reapply(Some(1)).mark(of_configs(configs)).changes(MANIFEST)
        };
        assert!(is_marked([json!({"a": {}}), json!({})]));
        assert!(!is_marked([json!({"a": {}}), json!({"a": {}, "b": {}})]));
        assert!(!is_marked([json!({}), json!({})]));
    }
}
