//! Changing an object: read, merge, check, patch and retry.

use serde_json::Value as Json;

use super::patch::Patch;
use super::{Api, Error, Object, ObjectRef, Retry, is_blank, members};

/// A write that Rancher accepted, or found no need for.
#[derive(Clone, Debug)]
pub struct Written {
    pub before: Object,
    pub sent: Object,
    pub stored: Object,
}

impl Api<'_> {
    /// Changes an object to what `edit` makes of it. `uid` may be empty if it is not known.
    ///
    /// Every attempt starts from a fresh read, so `edit` runs again after a conflict or a lost
    /// reply, and must give the object back unchanged once its work is in it.
    pub async fn update<E: From<Error>>(
        &self,
        reference: &ObjectRef,
        uid: &str,
        mut edit: impl FnMut(&Object) -> Result<Object, E>,
    ) -> Result<Written, E> {
        let mut retry = Retry::new(*self);
        let mut unconfirmed: Option<Object> = None;
        let mut unpatchable_version = None;
        loop {
            let live = self.get(reference).await?;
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
            let patched = match Patch::between(&live, &target)? {
                None => Ok(live.clone()),
                Some(patch) => {
                    let kind = reference.kind.name;
                    log::debug!("patching {kind} {reference}: {:?}", patch.paths());
                    self.patch_once(reference, &patch).await
                }
            };
            let error = match patched {
                Ok(stored) => {
                    return Ok(Written {
                        before: unconfirmed.unwrap_or(live),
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

    /// Sets annotations on the object with this UID, and removes those whose value is `None`. It is
    /// the one write that an object being deleted may still need.
    pub async fn annotate(
        &self,
        reference: &ObjectRef,
        uid: &str,
        annotations: &[(&str, Option<&str>)],
    ) -> Result<(), Error> {
        let mut retry = Retry::new(*self);
        loop {
            let live = self.get(reference).await?;
            if live.uid() != uid {
                return Err(Error::Replaced);
            }
            let mut target = live.clone();
            for (key, value) in annotations {
                target.set(&["metadata", "annotations", key], value.map(Json::from));
            }
            let Some(patch) = Patch::between(&live, &target)? else {
                return Ok(());
            };
            let error = match self.patch_once(reference, &patch).await {
                Ok(_) => return Ok(()),
                Err(error @ Error::Unpatchable) => Error::Conflict(error.to_string()),
                Err(error) => error,
            };
            retry.after(error).await?;
        }
    }
}

impl Written {
    /// Confirms that the write kept every finalizer and that all of it was stored.
    /// API servers before 1.25 drop unknown fields even when told to be strict.
    pub fn verify(&self) -> Result<(), Error> {
        let kept: Vec<_> = self.stored.finalizers().collect();
        let lost = self.sent.finalizers().filter(|name| !kept.contains(name));
        let lost = Vec::from_iter(lost.map(str::to_owned));
        if !lost.is_empty() {
            return Err(Error::FinalizersLost(lost));
        }
        let mut dropped = Vec::new();
        for (key, sent) in members(&self.sent.0).filter(|(key, _)| *key != "metadata") {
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
        (Json::Object(_), _) => members(sent)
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
