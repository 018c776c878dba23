//! Creating an object so that a lost reply neither orphans it nor adopts somebody else's.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{Check, Client, Deadline, Error, Object, ObjectRef, Retry, Written, until};

const MARKER_ANNOTATION: &str = "terraform-provider-rke2/create-id";

/// A random value that one create puts on its object, to know it again without its UID.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marker(String);

impl Marker {
    pub fn random() -> Self {
        Self(format!("{:032x}", fastrand::u128(..)))
    }

    /// `annotations` must be a JSON object or null.
    pub fn add_to(&self, annotations: &mut Json) {
        annotations[MARKER_ANNOTATION] = self.0.as_str().into();
    }

    pub fn is_among(&self, annotations: &Json) -> bool {
        annotations[MARKER_ANNOTATION] == self.0
    }

    pub fn text_on(object: &Object) -> Option<&str> {
        object.at("/metadata/annotations")[MARKER_ANNOTATION].as_str()
    }

    pub fn is_on(&self, object: &Object) -> bool {
        self.is_among(object.at("/metadata/annotations"))
    }
}

#[derive(Debug)]
pub struct CreateError {
    pub error: Error,
    /// Set when the object may exist after all. Keep it in state until a read can tell.
    pub unconfirmed: Option<Marker>,
}

impl Client {
    /// Creates `object`, which must be a JSON object built on [`ObjectRef::skeleton`].
    pub async fn create(
        &self,
        reference: &ObjectRef,
        mut object: Json,
        deadline: &Deadline,
    ) -> Result<Written, CreateError> {
        let marker = Marker::random();
        marker.add_to(&mut object["metadata"]["annotations"]);
        let mut may_exist = false;
        match self
            .post_until_certain(reference, &object, &marker, &mut may_exist, deadline)
            .await
        {
            Ok(stored) => Ok(Written {
                before: Object::default(),
                sent: Object(object),
                stored,
            }),
            Err(error) => Err(CreateError {
                error,
                unconfirmed: may_exist.then_some(marker),
            }),
        }
    }

    async fn post_until_certain(
        &self,
        reference: &ObjectRef,
        object: &Json,
        marker: &Marker,
        may_exist: &mut bool,
        deadline: &Deadline,
    ) -> Result<Object, Error> {
        let mut retry = Retry::new(self, deadline);
        let mut reply_was_lost = false;
        let found = loop {
            match self.post_once(reference, object, deadline).await {
                Ok(created) => return Ok(created),
                Err(Error::AlreadyExists(_)) if reply_was_lost => {
                    *may_exist = true;
                    // A standard user is refused at first, even the object that they just made.
                    let deadline = deadline.within(self.patience());
                    let look = || async { self.get(reference, &deadline).await.map(Check::Done) };
                    break until("access to the new object", &deadline, look).await?;
                }
                Err(error @ (Error::Transient { .. } | Error::Interrupted)) => {
                    (reply_was_lost, *may_exist) = (true, true);
                    let next = retry.after(error).await;
                    match self.get(reference, &deadline.renewed(Duration::ZERO)).await {
                        Ok(found) => break found,
                        Err(Error::NotFound(_)) => *may_exist = false,
                        Err(_) => {}
                    }
                    next?;
                }
                Err(error) => retry.after(error).await?,
            }
        };
        if marker.is_on(&found) {
            return Ok(found);
        }
        *may_exist = false;
        Err(Error::AlreadyExists(format!(
            "{} {reference} already exists",
            reference.kind.name
        )))
    }
}
