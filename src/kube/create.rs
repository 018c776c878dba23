//! Creating an object so that a lost reply neither orphans it nor adopts somebody else's.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{Api, Error, Object, ObjectRef, Poller, Reporter, Request, Retry, WaitStatus, Written};

const ANNOTATION: &str = "terraform-provider-rke2/create-id";

/// A random value that one create puts on its object, to know it again without its UID.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CreateId(String);

impl CreateId {
    pub fn random() -> Self {
        Self(format!("{:032x}", fastrand::u128(..)))
    }

    /// `annotations` must be a JSON object or null.
    pub fn add_to(&self, annotations: &mut Json) {
        annotations[ANNOTATION] = self.0.as_str().into();
    }

    pub fn is_among(&self, annotations: &Json) -> bool {
        annotations[ANNOTATION] == self.0
    }

    pub fn text_on(object: &Object) -> Option<&str> {
        object.at("/metadata/annotations")[ANNOTATION].as_str()
    }

    pub fn is_on(&self, object: &Object) -> bool {
        self.is_among(object.at("/metadata/annotations"))
    }
}

#[derive(Debug)]
pub struct CreateError {
    pub error: Error,
    /// Set when the object may exist after all. Keep it in state until a read can tell.
    pub unconfirmed: Option<CreateId>,
}

impl Api<'_> {
    /// Creates `object`, which must be a JSON object built on [`ObjectRef::skeleton`].
    pub async fn create(
        &self,
        reference: &ObjectRef,
        mut object: Json,
    ) -> Result<Written, CreateError> {
        let id = CreateId::random();
        id.add_to(&mut object["metadata"]["annotations"]);
        let mut may_exist = false;
        let posted = self.post_until_certain(reference, &object, &id, &mut may_exist);
        match posted.await {
            Ok(stored) => Ok(Written {
                before: Object::default(),
                sent: Object(object),
                stored,
            }),
            Err(error) => Err(CreateError {
                error,
                unconfirmed: may_exist.then_some(id),
            }),
        }
    }

    async fn post_until_certain(
        &self,
        reference: &ObjectRef,
        object: &Json,
        id: &CreateId,
        may_exist: &mut bool,
    ) -> Result<Object, Error> {
        let (client, mut retry) = (self.client, Retry::new(*self));
        let mut reply_was_lost = false;
        let found = loop {
            let request = Request::post(reference.collection_path(), object);
            match self.write_once(reference, request).await {
                Ok(created) => return Ok(created),
                Err(Error::AlreadyExists(_)) if reply_was_lost => {
                    *may_exist = true;
                    // A standard user is refused at first, even the object that they just made.
                    let deadline = &self.deadline.within(client.patience);
                    let api = Api { client, deadline };
                    let look = || async { api.get(reference).await.map(WaitStatus::Done) };
                    let poller = Poller::new(deadline, Reporter::new(reference));
                    break poller.until(look).await?;
                }
                Err(error @ (Error::Transient { .. } | Error::Interrupted)) => {
                    (reply_was_lost, *may_exist) = (true, true);
                    let next = retry.after(error).await;
                    let deadline = &self.deadline.renewed(Duration::ZERO);
                    let once = Api { client, deadline };
                    match once.get(reference).await {
                        Ok(found) => break found,
                        Err(Error::NotFound(_)) => *may_exist = false,
                        Err(_) => {}
                    }
                    next?;
                }
                Err(error) => retry.after(error).await?,
            }
        };
        if id.is_on(&found) {
            return Ok(found);
        }
        *may_exist = false;
        Err(Error::AlreadyExists(format!(
            "{} {reference} already exists",
            reference.kind.name
        )))
    }
}
