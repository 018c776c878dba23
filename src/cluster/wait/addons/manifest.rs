//! Whether RKE2's deploy controller has applied the manifest.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

use super::condition::AddonStatus;
use super::objects::{has_objects, only_loses};
use super::patience::{FOR_ANY_FAILURE, may_await_another, patience};
use crate::cluster::plan::SYSTEM;
use crate::cluster::spec::Redactor;
use crate::cluster::spec::manifest::{self, Contents, Difference, ObjectId};
use crate::cluster::spec::pointer::MANIFEST;
use crate::kube::{Error, Kind, Object, Reason, WaitFor};
use crate::rancher::Cluster;
use crate::rancher::workload::{EVENT, Workload};
use crate::seal::sha256;
use crate::wording::listed_if_any;

const ADDON: Kind = Kind::new("k3s.cattle.io", "v1", "addons", "Addon");
/// After Rancher's file, `addons.yaml`.
const NAME: &str = "addons";
const OWNER: &str = "objectset.rio.cattle.io/owner-name";

/// Each server tries every 15 seconds, and has its own events. One failure may be a conflict or a restart.
const ATTEMPTS: u64 = 2;
const ONE_PASS: Duration = Duration::from_secs(20);
/// By then a file that every server has was tried, whatever the events say.
const TWO_PASSES: Duration = ONE_PASS.saturating_mul(2);

const SKIPPED: &str = "RKE2 skips the manifest, since it applied the same text earlier. The \
                       cluster still has the objects of a later manifest that failed. Change the \
                       text, for example by adding a comment, and apply again.";

const OTHER_OBJECT: &str = "RKE2 fails on an object of the manifest that this apply did not change, \
                            so the other objects cannot be confirmed";
const UNPROVEN: &str = "RKE2 reports no failure of the manifest, but no success since the change \
                        either, and the cluster's objects differ from it.";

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
        if addon.text("/spec/checksum") == sha256(text) {
            let is_stale =
                last.is_some_and(|one| is_failure(one) && order(one).0 > addon.written_at());
            return match is_stale && !has_objects(workload, &self.earlier, &contents).await? {
                true => Ok(AddonStatus::Failed(SKIPPED.into())),
                false => self.look_for_leftovers(workload, &contents).await,
            };
        }
        let redactor = Redactor::of(cluster);
        if let Some(status) = self.after_new_failure(&events, &contents, &redactor) {
            return Ok(match status {
                AddonStatus::Doubtful(doubt)
                    if has_objects(workload, &self.earlier, &contents).await? =>
                {
                    AddonStatus::Remarked(doubt)
                }
                status => status,
            });
        }
        let may_decide = may_be_rewritten(&contents) || self.started.elapsed() > TWO_PASSES;
        let seen = Silence {
            events: &events,
            has_objects: may_decide && self.has_arrived(workload, &contents).await?,
            has_succeeded: last.map_or(addon.written_at(), |one| order(one).0)
                > cluster.written_at(),
        };
        Ok(self.after_silence(&seen, &contents, &redactor))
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
        } else if self.started.elapsed() < TWO_PASSES {
            pending("")
        } else {
            AddonStatus::Failed(format!(
                "The cluster's objects are not those of the manifest, and there is no Addon \
                 {SYSTEM}/{NAME}, in which RKE2 reports on it. Check that the setting disable does \
                 not name that Addon."
            ))
        })
    }

    /// `None` if no failure has been reported since the wait began.
    fn after_new_failure(
        &mut self,
        events: &[Object],
        contents: &Contents,
        redactor: &Redactor,
    ) -> Option<AddonStatus> {
        let failures = || events.iter().filter(|event| is_failure(event));
        let counts = || failures().map(|event| (event.uid().to_owned(), count(event)));
        let old = self.old_failures.get_or_insert_with(|| counts().collect());
        let is_new = |event: &&Object| count(event) > old.get(event.uid()).copied().unwrap_or(0);
        let latest = failures().filter(is_new).max_by_key(|event| order(event))?;
        // A success since then is of a file that a server has rewritten.
        if events
            .iter()
            .any(|one| is_success(one) && order(one) > order(latest))
        {
            return None;
        }
        let message = latest.text("/message");
        let (cause, is_ours) = (redactor.message(message), self.is_cause(message, contents));
        let waited = self.started.elapsed();
        let is_lasting = match is_ours && may_await_another(message) {
            true => waited > patience(Some(message)),
            false => count(latest) >= ATTEMPTS || waited > FOR_ANY_FAILURE,
        };
        Some(match (is_lasting, is_ours) {
            (false, _) => pending(&format!(", and last said: {cause}")),
            (true, true) => AddonStatus::Failed(format!(
                "RKE2 cannot apply the manifest. {}: {cause}",
                latest.text("/reason")
            )),
            (true, false) => AddonStatus::Doubtful(format!("{OTHER_OBJECT}: {cause}")),
        })
    }

    /// Up to Kubernetes 1.31, a manifest that has failed for three minutes gets one event in five,
    /// and the start of a try takes that. So a try that has no end has failed too.
    fn after_silence(
        &self,
        seen: &Silence,
        contents: &Contents,
        redactor: &Redactor,
    ) -> AddonStatus {
        let (events, waited) = (seen.events.iter(), self.started.elapsed());
        let last = events.clone().max_by_key(|event| order(event));
        let last_end = events.filter(|one| is_failure(one) || is_success(one));
        let failure = last_end
            .max_by_key(|one| order(one))
            .filter(|one| is_failure(one));
        let message = failure.map(|event| event.text("/message"));
        if may_be_rewritten(contents) && last.is_none_or(is_success) {
            // The cluster replaces or drops some values, so the objects can differ for good.
            return match seen.has_objects || (seen.has_succeeded && waited > TWO_PASSES) {
                true => AddonStatus::Done,
                false if waited > patience(None) => AddonStatus::Doubtful(UNPROVEN.into()),
                false => pending(""),
            };
        }
        let cause = message.map(|message| redactor.message(message));
        let is_ours = message.is_some_and(|message| self.is_cause(message, contents));
        if seen.has_objects && !is_ours && !last.is_some_and(is_success) && waited > TWO_PASSES {
            let cause = cause.unwrap_or_else(|| "its event has expired".into());
            return AddonStatus::Remarked(format!("{OTHER_OBJECT}: {cause}"));
        }
        let said =
            cause.map(|cause| format!(", and last said, perhaps of an earlier text: {cause}"));
        match waited > patience(message) {
            true => AddonStatus::Failed(format!(
                "RKE2 has not applied the manifest{}\n\nThe log of rke2-server on any server has its \
                 latest error.",
                said.unwrap_or_else(|| ".".into())
            )),
            false => pending(&said.unwrap_or_default()),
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
        let is_too_early = self.started.elapsed() < ONE_PASS && only_loses(&self.earlier, contents);
        Ok(!is_too_early && has_objects(workload, &self.earlier, contents).await?)
    }
}

/// What there is to go by while RKE2 has another checksum, and reports no new failure.
struct Silence<'a> {
    events: &'a [Object],
    has_objects: bool,
    /// Whether RKE2's last word on the manifest is later than the write.
    has_succeeded: bool,
}

fn pending(details: &str) -> AddonStatus {
    let message = format!("RKE2 has not applied the manifest yet{details}");
    AddonStatus::Pending(Reason::new(WaitFor::Manifest, message))
}

/// At each start, a server rewrites a file that holds a HelmChart: always before 1.36, and since then
/// if the chart or the host asks for it. The checksum is then that of a text which nobody else has.
fn may_be_rewritten(contents: &Contents) -> bool {
    contents.keys().any(|id| id.kind == "HelmChart")
}

fn is_failure(event: &Object) -> bool {
    event.text("/reason").ends_with("ManifestFailed")
}

fn is_success(event: &Object) -> bool {
    event.text("/reason") == "AppliedManifest"
}

fn count(event: &Object) -> u64 {
    event.at("/count").as_u64().unwrap_or(1)
}

/// Times are in whole seconds, and an attempt's end follows its start.
fn order(event: &Object) -> (&str, bool) {
    let is_end = event.text("/reason") != "ApplyingManifest";
    (event.text("/lastTimestamp"), is_end)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const OLD: &str = "kind: ConfigMap\nmetadata: {name: old}\n";
    const INVALID: &str =
        "failed to create default/NAME /v1, Kind=ConfigMap for kube-system/addons: it is invalid";

    const EARLY: &str = "no matches for kind ConfigMap, of new";

    fn event(uid: &str, reason: &str, message: &str, count: u64) -> Object {
        Object(json!({
            "metadata": {"uid": uid}, "reason": reason, "message": message, "count": count,
            "lastTimestamp": format!("{count:04}"),
        }))
    }

    fn failure(name: &str, count: u64) -> Object {
        event(
            name,
            "ApplyManifestFailed",
            &INVALID.replace("NAME", name),
            count,
        )
    }

    /// The second at which the wait ends, and how, after the object `new` of this kind was added
    /// beside `old`. `events` is given the controller's passes so far.
    async fn end_of(
        kind: &str,
        seen: [bool; 2],
        events: impl Fn(u64) -> Vec<Object>,
    ) -> (u64, &'static str) {
        let contents =
            manifest::contents(&format!("{OLD}---\nkind: {kind}\nmetadata: {{name: new}}"));
        let (mut condition, redactor) = (
            ManifestCondition::after(OLD),
            Redactor::of(&Object::default()),
        );
        for second in (0..).step_by(5) {
            let ([has_objects, has_succeeded], events) = (seen, &events(second / 15));
            let silence = Silence {
                events,
                has_objects,
                has_succeeded,
            };
            let status = condition.after_new_failure(events, &contents, &redactor);
            match status.unwrap_or_else(|| condition.after_silence(&silence, &contents, &redactor))
            {
                AddonStatus::Pending(_) => tokio::time::sleep(Duration::from_secs(5)).await,
                AddonStatus::Done => return (second, "done"),
                AddonStatus::Remarked(_) => return (second, "remarked"),
                AddonStatus::Doubtful(_) => return (second, "doubtful"),
                AddonStatus::Failed(_) => return (second, "failed"),
            }
        }
        unreachable!()
    }

    async fn plain(events: impl Fn(u64) -> Vec<Object>) -> (u64, &'static str) {
        end_of("ConfigMap", [false; 2], events).await
    }

    #[tokio::test(start_paused = true)]
    async fn a_failure_counts_once_it_recurs_during_the_wait() {
        let from_the_first = |pass| Vec::from_iter((pass > 0).then(|| failure("new", pass)));
        assert_eq!(plain(from_the_first).await, (30, "failed"));
        assert_eq!(
            plain(|pass| vec![failure("new", 30 + pass)]).await,
            (15, "failed")
        );
        assert_eq!(
            plain(|pass| vec![failure("old", 5 + pass)]).await,
            (15, "doubtful")
        );
    }

    #[tokio::test(start_paused = true)]
    async fn an_object_that_may_wait_for_another_gets_a_time_however_many_servers_try() {
        let servers = |pass| {
            Vec::from(
                ["a", "b", "c"].map(|uid| event(uid, "ApplyManifestFailed", EARLY, 50 + pass)),
            )
        };
        assert_eq!(plain(servers).await, (365, "failed"));
    }

    #[tokio::test(start_paused = true)]
    async fn a_failure_whose_events_are_held_back_is_still_reported() {
        let start = || event("start", "ApplyingManifest", "", 14);
        assert_eq!(
            plain(|_| vec![failure("new", 12), start()]).await,
            (185, "failed")
        );
        assert_eq!(plain(|_| vec![start()]).await, (365, "failed"));
        let beside_old = |_| vec![failure("old", 12), start()];
        assert_eq!(plain(beside_old).await, (185, "failed"));
        assert_eq!(
            end_of("ConfigMap", [true, false], beside_old).await,
            (45, "remarked")
        );
    }

    #[tokio::test(start_paused = true)]
    async fn a_rewritten_file_is_never_pending_for_good() {
        let applied = |_| vec![event("end", "AppliedManifest", "", 1)];
        assert_eq!(
            end_of("HelmChart", [true, false], applied).await,
            (0, "done")
        );
        assert_eq!(
            end_of("HelmChart", [false, true], applied).await,
            (45, "done")
        );
        assert_eq!(
            end_of("HelmChart", [false; 2], applied).await,
            (365, "doubtful")
        );
        let failing = |pass| vec![failure("old", 5 + pass)];
        assert_eq!(
            end_of("HelmChart", [true; 2], failing).await,
            (15, "doubtful")
        );
    }
}
