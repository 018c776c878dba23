//! Annotations alone, which is the one write that an object being deleted may still need.

use serde_json::json;

use super::patch::Patch;
use super::{Client, Deadline, Error, Object, ObjectRef, Retry};

impl Client {
    /// Sets annotations on the object with this UID, and removes those whose value is `None`.
    pub async fn annotate(
        &self,
        reference: &ObjectRef,
        uid: &str,
        annotations: &[(&str, Option<&str>)],
        deadline: &Deadline,
    ) -> Result<(), Error> {
        let mut retry = Retry::new(self, deadline);
        loop {
            let live = self.get(reference, deadline).await?;
            if live.uid() != uid {
                return Err(Error::Replaced);
            }
            let Some(patch) = Patch::between(&live, &annotated(&live, annotations))? else {
                return Ok(());
            };
            match self.patch_once(reference, &patch, deadline).await {
                Ok(_) => return Ok(()),
                Err(error @ Error::Unpatchable) => {
                    retry.after(Error::Conflict(error.to_string())).await?
                }
                Err(error) => retry.after(error).await?,
            }
        }
    }
}

fn annotated(live: &Object, annotations: &[(&str, Option<&str>)]) -> Object {
    let current = live.at("/metadata/annotations").as_object();
    let mut wanted = current.cloned().unwrap_or_default();
    for (key, value) in annotations {
        match value {
            Some(value) => wanted.insert((*key).to_owned(), json!(value)),
            None => wanted.remove(*key),
        };
    }
    let mut target = live.clone();
    target.0["metadata"]["annotations"] = wanted.into();
    target
}
