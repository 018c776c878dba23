//! Whether RKE2's deploy controller has applied the manifest.

use std::collections::HashMap;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value as Json;
use tokio::time::Instant;

use super::chart::written_at;
use super::condition::AddonStatus;
use super::redactor::Redactor;
use crate::cluster::plan::SYSTEM;
use crate::cluster::spec::manifest::{self, Contents, Declared, Difference, ObjectId};
use crate::cluster::spec::pointer::MANIFEST;
use crate::fields::quantity;
use crate::kube::{Error, Kind, Object, Reason, WaitFor, is_blank, items, text};
use crate::rancher::workload::Workload;
use crate::rancher::{Cluster, Distribution, Version};
use crate::seal::sha256;
use crate::wording::listed_if_any;

const ADDON: Kind = Kind::new("k3s.cattle.io", "v1", "addons", "Addon");
const EVENT: Kind = Kind::new("", "v1", "events", "Event");
/// After Rancher's file, `addons.yaml`.
const NAME: &str = "addons";
const OWNER: &str = "objectset.rio.cattle.io/owner-name";

/// The controller tries every 15 seconds, and one failure may be a conflict or a restart.
const ATTEMPTS: u64 = 2;
const ONE_PASS: Duration = Duration::from_secs(20);
/// For an object that may be waiting for a CRD, a webhook or a namespace that is on its way.
const ATTEMPTS_IF_EARLY: u64 = 8;
const EARLY: [&str; 4] = [
    "no matches for",
    "could not find the requested resource",
    "failed calling webhook",
    "not found",
];

const SKIPPED: &str = "RKE2 skips the manifest, since it applied the same text earlier. The \
                       cluster still has the objects of a later manifest that failed. Change the \
                       text, for example by adding a comment, and apply again.";

/// In which RKE2 keeps the checksum of the last text that it applied without a failure.
pub async fn find_addon(workload: &Workload) -> Result<Option<Object>, Error> {
    workload.find(ADDON, SYSTEM, NAME).await
}

pub struct ManifestCondition {
    /// The manifest that this one replaces, as far as that is known.
    earlier: Contents,
    /// How often each failure had happened at the first look, when it may have been another text's.
    old_failures: Option<HashMap<String, u64>>,
    started: Instant,
}

impl ManifestCondition {
    pub fn after(earlier: &str) -> Self {
        Self {
            earlier: manifest::contents(earlier),
            old_failures: None,
            started: Instant::now(),
        }
    }

    pub async fn look(
        &mut self,
        workload: &Workload,
        cluster: &Cluster,
    ) -> Result<AddonStatus, Error> {
        let text = cluster.text(MANIFEST);
        let contents = manifest::contents(text);
        let Some(addon) = find_addon(workload).await? else {
            return self.look_without_addon(workload, &contents).await;
        };
        let kind = ADDON.name;
        let selector = format!("involvedObject.kind={kind},involvedObject.name={NAME}");
        let events = workload
            .list(EVENT, Some(SYSTEM), Some(("fieldSelector", &selector)))
            .await?;
        let last = events.iter().max_by_key(|event| order(event));
        let failure = last.filter(|event| is_failure(event));
        if addon.text("/spec/checksum") == sha256(text) {
            let is_stale =
                failure.is_some_and(|one| one.text("/lastTimestamp") > written_at(&addon));
            return match is_stale && !self.has_objects(workload, &contents).await? {
                true => Ok(AddonStatus::Failed(SKIPPED.into())),
                false => self.look_for_leftovers(workload, &contents).await,
            };
        }
        let progress = self.status(&events, &contents, &Redactor::of(cluster));
        if let AddonStatus::Doubtful(doubt) = &progress
            && self.has_objects(workload, &contents).await?
        {
            return Ok(AddonStatus::Remarked(doubt.clone()));
        }
        if matches!(progress, AddonStatus::Pending(_))
            && may_be_rewritten(cluster, &contents)
            && failure.is_none()
            && self.has_arrived(workload, &contents).await?
        {
            return Ok(AddonStatus::Done);
        }
        Ok(progress)
    }

    /// RKE2 prunes only the kinds of this text and of its last success, so not those that a failed
    /// text alone had.
    async fn look_for_leftovers(
        &self,
        workload: &Workload,
        contents: &Contents,
    ) -> Result<AddonStatus, Error> {
        let is_pruned = |id: &ObjectId| contents.keys().any(|other| other.kind == id.kind);
        let mut left = Vec::new();
        for (id, gone) in self.earlier.iter().filter(|(id, _)| !is_pruned(id)) {
            let live = workload.find_declared(&gone.object()).await?;
            let is_left = |live: Object| live.annotation(OWNER) == NAME && !live.is_terminating();
            left.extend(live.is_some_and(is_left).then_some(id));
        }
        let Some(left) = listed_if_any(left) else {
            return Ok(AddonStatus::Done);
        };
        Ok(AddonStatus::Remarked(format!(
            "RKE2 has applied the manifest, but will not delete {left}, which an earlier, failed \
             manifest created. Use kubectl to delete what is left."
        )))
    }

    /// The controller makes the Addon at its first sight of the file, so one that stays away means
    /// that the file is disabled or skipped.
    async fn look_without_addon(
        &self,
        workload: &Workload,
        contents: &Contents,
    ) -> Result<AddonStatus, Error> {
        Ok(if self.has_arrived(workload, contents).await? {
            AddonStatus::Done
        } else if self.started.elapsed() < 2 * ONE_PASS {
            pending("")
        } else {
            AddonStatus::Failed(format!(
                "The cluster's objects are not those of the manifest, and there is no Addon \
                 {SYSTEM}/{NAME}, in which RKE2 reports on it. Check that the setting disable does \
                 not name that Addon."
            ))
        })
    }

    fn status(
        &mut self,
        events: &[Object],
        contents: &Contents,
        redactor: &Redactor,
    ) -> AddonStatus {
        let failures = || events.iter().filter(|event| is_failure(event));
        let old = self.old_failures.get_or_insert_with(|| {
            failures()
                .map(|event| (event.uid().to_owned(), count(event)))
                .collect()
        });
        let news = |event: &Object| {
            count(event).saturating_sub(old.get(event.uid()).copied().unwrap_or_default())
        };
        let Some(latest) = failures().max_by_key(|event| (news(event) > 0, order(event))) else {
            return pending("");
        };
        let message = latest.text("/message");
        let cause = redactor.message(message);
        let needed = match EARLY.iter().any(|sign| message.contains(sign)) {
            true => ATTEMPTS_IF_EARLY,
            false => ATTEMPTS,
        };
        let attempts = failures().map(news).fold(0, u64::saturating_add);
        if news(latest) == 0 || attempts.max(count(latest)) < needed {
            return pending(&format!(", and last said: {cause}"));
        }
        match self.is_cause(message, contents) {
            true => AddonStatus::Failed(format!(
                "RKE2 cannot apply the manifest. {}: {cause}",
                latest.text("/reason")
            )),
            false => AddonStatus::Doubtful(format!(
                "RKE2 fails on an object of the manifest that this apply did not change, so the \
                 other objects cannot be confirmed: {cause}"
            )),
        }
    }

    /// The controller goes on past an object that fails, and its message names each one.
    fn is_cause(&self, message: &str, contents: &Contents) -> bool {
        let objects = Difference::between(&self.earlier, contents);
        let touched = [objects.added, objects.changed, objects.deleted].concat();
        let words = manifest::words(message);
        let has_kind = |id: &ObjectId| words.contains(&id.kind.as_str());
        let has_name = |id: &ObjectId| has_kind(id) && words.contains(&id.name.as_str());
        let signs: [&dyn Fn(&ObjectId) -> bool; 2] = [&has_name, &has_kind];
        match (signs.into_iter()).find(|sign| contents.keys().chain(&touched).any(sign)) {
            Some(sign) => touched.iter().any(sign),
            None => !touched.is_empty(),
        }
    }

    async fn has_arrived(&self, workload: &Workload, contents: &Contents) -> Result<bool, Error> {
        // One that only lost something looks right already, so the controller must have had its turn.
        let only_loses = |(id, new): (&ObjectId, &Declared)| {
            let (old, new) = (self.earlier.get(id).map(as_stored), as_stored(new));
            old.is_some_and(|old| old != new && holds(&old, &new))
        };
        if self.started.elapsed() < ONE_PASS && contents.iter().any(only_loses) {
            return Ok(false);
        }
        self.has_objects(workload, contents).await
    }

    /// Whether the cluster has what the change adds and changes, and lacks what it deletes.
    async fn has_objects(&self, workload: &Workload, contents: &Contents) -> Result<bool, Error> {
        for (id, declared) in contents.iter() {
            let wanted = as_stored(declared);
            if self.earlier.get(id).map(as_stored).as_ref() == Some(&wanted) {
                continue;
            }
            let live = workload.find_declared(&declared.object()).await?;
            if !live.is_some_and(|live| holds(&live.0, &wanted)) {
                return Ok(false);
            }
        }
        for (_, gone) in (self.earlier.iter()).filter(|(id, _)| !contents.contains_key(id)) {
            let live = workload.find_declared(&gone.object()).await?;
            if live.is_some_and(|live| !live.is_terminating()) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn pending(details: &str) -> AddonStatus {
    let message = format!("RKE2 has not applied the manifest yet{details}");
    AddonStatus::Pending(Reason::new(WaitFor::Manifest, message))
}

/// What the API server keeps of an object as a manifest declares it.
fn as_stored(declared: &Declared) -> Json {
    let declared = declared.object();
    let mut stored = declared.clone();
    for (key, plain) in declared.at("/stringData").as_object().into_iter().flatten() {
        let encoded = BASE64_STANDARD.encode(text(plain));
        stored.set(&["data", key], Some(encoded.into()));
    }
    for path in [&["stringData"][..], &["status"], &["metadata", "namespace"]] {
        stored.set(path, None);
    }
    stored.0
}

/// At each start, a server before 1.36 rewrites a file that holds a HelmChart. The checksum is then
/// that of a text which nobody else has.
fn may_be_rewritten(cluster: &Cluster, contents: &Contents) -> bool {
    let version = Version::parse(cluster.kubernetes_version());
    version.is_some_and(|version| version.distribution == Distribution::Rke2 && version.minor < 36)
        && contents.keys().any(|id| id.kind == "HelmChart")
}

fn is_failure(event: &Object) -> bool {
    event.text("/reason").ends_with("ManifestFailed")
}

fn count(event: &Object) -> u64 {
    event.at("/count").as_u64().unwrap_or(1)
}

/// Times are in whole seconds, and an attempt's end follows its start.
fn order(event: &Object) -> (&str, bool) {
    let is_end = event.text("/reason") != "ApplyingManifest";
    (event.text("/lastTimestamp"), is_end)
}

/// Whether `live` has all of `wanted`, given that the API server adds defaults and drops zeros.
fn holds(live: &Json, wanted: &Json) -> bool {
    let amount = |json: &Json| quantity::nanos(json.to_string().trim_matches('"'));
    match wanted {
        Json::Null => true,
        Json::Object(members) => members
            .iter()
            .all(|(key, member)| holds(&live[key], member)),
        Json::Array(all) => all
            .iter()
            .all(|item| items(live).iter().any(|other| holds(other, item))),
        _ if live.is_null() => is_blank(wanted) || *wanted == 0,
        _ => live == wanted || amount(wanted).is_some_and(|size| amount(live) == Some(size)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const OLD: &str = "kind: ConfigMap\nmetadata: {name: old}\n";
    const INVALID: &str =
        "failed to create default/NAME /v1, Kind=ConfigMap for kube-system/addons: it is invalid";

    /// What each look makes of one failure with these counts, after `new` was added beside `old`.
    fn looks<const N: usize>(message: &str, counts: [u64; N]) -> [&'static str; N] {
        let contents = manifest::contents(&format!("{OLD}---\n{}", OLD.replace("old", "new")));
        let mut condition = ManifestCondition::after(OLD);
        counts.map(|count| {
            let event = json!({"metadata": {"uid": "a"}, "reason": "ApplyManifestFailed", "message": message, "count": count});
            let events = Vec::from_iter((count > 0).then_some(Object(event)));
            match condition.status(&events, &contents, &Redactor::of(&Object::default())) {
                AddonStatus::Done => "done",
                AddonStatus::Pending(_) => "pending",
                AddonStatus::Doubtful(_) | AddonStatus::Remarked(_) => "doubtful",
                AddonStatus::Failed(_) => "failed",
            }
        })
    }

    #[test]
    fn a_failure_counts_once_it_recurs_during_the_wait() {
        let ours = INVALID.replace("NAME", "new");
        assert_eq!(looks(&ours, [0, 1, 2]), ["pending", "pending", "failed"]);
        assert_eq!(looks(&ours, [30, 30, 31]), ["pending", "pending", "failed"]);
        let early = "the server could not find the requested resource";
        assert_eq!(looks(early, [1, 7, 8]), ["pending", "pending", "failed"]);
    }

    #[test]
    fn an_object_that_was_not_changed_fails_nothing() {
        assert_eq!(
            looks(&INVALID.replace("NAME", "old"), [5, 6]),
            ["pending", "doubtful"]
        );
    }

    #[test]
    fn what_the_api_server_does_to_an_object_is_no_difference() {
        let wanted = json!({"cpu": 0.5, "paused": false, "env": [{"name": "A"}], "none": null});
        let live = json!({"cpu": "500m", "env": [{"name": "INJECTED"}, {"name": "A"}], "more": 1});
        assert!(holds(&live, &wanted));
        for other in [
            json!({"cpu": 1}),
            json!({"paused": true}),
            json!({"env": [{"name": "B"}]}),
        ] {
            assert!(!holds(&live, &other), "{other}");
        }
    }
}
