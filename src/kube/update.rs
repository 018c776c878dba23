//! The one read, merge, check, patch and retry loop.

use serde_json::Value as Json;

use super::patch::Patch;
use super::{Client, Deadline, Error, Object, ObjectRef, Retry, is_blank};

/// A write that Rancher accepted, or found no need for.
#[derive(Clone, Debug)]
pub struct Written {
    pub before: Object,
    pub sent: Object,
    pub stored: Object,
}

impl Client {
    /// Changes an object to what `edit` makes of it. `uid` may be empty if it is not known.
    ///
    /// Every attempt starts from a fresh read, so `edit` runs again after a conflict or a lost
    /// reply, and must give the object back unchanged once its work is in it.
    pub async fn update<E: From<Error>>(
        &self,
        reference: &ObjectRef,
        uid: &str,
        deadline: &Deadline,
        mut edit: impl FnMut(&Object) -> Result<Object, E>,
    ) -> Result<Written, E> {
        let mut retry = Retry::new(self, deadline);
        let mut unconfirmed: Option<Object> = None;
        let mut unpatchable_version = None;
        loop {
            let live = self.get(reference, deadline).await?;
            if !uid.is_empty() && live.uid() != uid {
                return Err(Error::Replaced.into());
            }
            if live.is_terminating() {
                return Err(Error::Terminating.into());
            }
            if unpatchable_version.as_deref() == Some(live.resource_version()) {
                return Err(Error::Unpatchable.into());
            }
            let target = edit(&live)?;
            let Some(patch) = Patch::between(&live, &target)? else {
                let before = unconfirmed.unwrap_or_else(|| live.clone());
                return Ok(Written {
                    before,
                    sent: target,
                    stored: live,
                });
            };
            log::debug!(
                "patching {} {reference}: {:?}",
                reference.kind.name,
                patch.paths()
            );
            let error = match self.patch_once(reference, &patch, deadline).await {
                Ok(stored) => {
                    let before = unconfirmed.unwrap_or(live);
                    return Ok(Written {
                        before,
                        sent: target,
                        stored,
                    });
                }
                // A conflict in disguise, if the next read finds another version.
                Err(Error::Unpatchable) => {
                    unpatchable_version = Some(live.resource_version().to_owned());
                    Error::Conflict(Error::Unpatchable.to_string())
                }
                Err(error) => error,
            };
            if error.is_transient() {
                unconfirmed.get_or_insert(live);
            }
            retry.after(error).await?;
        }
    }
}

impl Written {
    /// Confirms that the write kept every finalizer and that all of it was stored.
    /// API servers before 1.25 drop unknown fields even when told to be strict.
    pub fn verify(&self) -> Result<(), Error> {
        let kept: Vec<_> = self.stored.finalizers().collect();
        let lost: Vec<_> = self
            .sent
            .finalizers()
            .filter(|name| !kept.contains(name))
            .map(str::to_owned)
            .collect();
        if !lost.is_empty() {
            return Err(Error::FinalizersLost(lost));
        }
        let mut dropped = Vec::new();
        for (key, sent) in self
            .sent
            .0
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| *key != "metadata")
        {
            dropped.extend(missing(key, &self.before.0[key], sent, &self.stored.0[key]));
        }
        if dropped.is_empty() {
            Ok(())
        } else {
            Err(Error::UnknownFields(dropped))
        }
    }
}

/// The paths that were newly sent and are not stored. Values may differ: the webhook edits some.
fn missing(path: &str, before: &Json, sent: &Json, stored: &Json) -> Vec<String> {
    match (sent, stored) {
        _ if sent == before || is_blank(sent) => Vec::new(),
        (_, Json::Null) => vec![path.to_owned()],
        (Json::Object(members), _) => members
            .iter()
            .flat_map(|(key, sent)| {
                missing(&format!("{path}.{key}"), &before[key], sent, &stored[key])
            })
            .collect(),
        // The webhook also moves items, so each is held against the stored one that fits best.
        (Json::Array(items), Json::Array(candidates)) => items
            .iter()
            .enumerate()
            .filter(|(index, item)| stored[index] != **item)
            .filter_map(|(index, item)| {
                let path = format!("{path}[{index}]");
                candidates
                    .iter()
                    .map(|stored| missing(&path, &Json::Null, item, stored))
                    .min_by_key(Vec::len)
            })
            .flatten()
            .collect(),
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn verify(sent: Json, stored: Json) -> Result<(), Error> {
        Written {
            before: Object::default(),
            sent: Object(sent),
            stored: Object(stored),
        }
        .verify()
    }

    #[test]
    fn a_lost_finalizer_is_an_error() {
        let with = |finalizers: &[&str]| json!({"metadata": {"finalizers": finalizers}});
        assert_eq!(
            verify(with(&["a", "b"]), with(&["b", "c"])),
            Err(Error::FinalizersLost(vec!["a".into()]))
        );
        assert_eq!(verify(with(&["a"]), with(&["b", "a"])), Ok(()));
    }

    #[test]
    fn a_pruned_field_is_an_error_and_a_webhook_edit_is_not() {
        let sent =
            json!({"spec": {"pools": [{"name": "a", "min": 1, "paused": false}], "args": ["x"]}});
        let edited =
            json!({"spec": {"pools": [{"other": 1}, {"name": "a", "min": 1}], "args": ["y", "x"]}});
        let pruned = json!({"spec": {"pools": [{"name": "a"}], "args": ["x"]}});
        assert_eq!(verify(sent.clone(), edited), Ok(()));
        assert_eq!(
            verify(sent, pruned),
            Err(Error::UnknownFields(vec!["spec.pools[0].min".into()]))
        );
    }
}
