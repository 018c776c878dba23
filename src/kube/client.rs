//! The verbs of the Kubernetes API, through Rancher's proxy. There is deliberately no PUT.

use futures_util::future::BoxFuture;
use reqwest::Method;
use serde_json::{Value as Json, json};

use super::patch::Patch;
use super::{Client, Deadline, Error, Lookup, Object, ObjectRef, Request, Retry, text};

/// A client with the deadline of its requests.
#[derive(Clone, Copy)]
pub struct Api<'a> {
    pub client: &'a Client,
    pub deadline: &'a Deadline,
}

impl Api<'_> {
    /// Sends a request, retrying through outages.
    pub fn send<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Json, Error>> {
        Box::pin(self.retrying(move || self.send_once(request)))
    }

    /// Sends a request exactly once. After [`Error::Transient`] it may have taken effect.
    pub async fn send_once(&self, request: &Request) -> Result<Json, Error> {
        let bytes = self.client.exchange(request, self.deadline).await?;
        self.client.json(request, &bytes)
    }

    /// Like [`Api::send`], for a reply that is text, or too large to make a tree of.
    pub async fn download(&self, request: &Request) -> Result<Vec<u8>, Error> {
        let attempt = || self.client.exchange(request, self.deadline);
        self.retrying(attempt).await
    }

    async fn retrying<T, F>(&self, attempt: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let mut retry = Retry::new(*self);
        loop {
            match attempt().await {
                Ok(reply) => return Ok(reply),
                Err(error) => retry.after(error).await?,
            }
        }
    }

    pub async fn get(&self, reference: &ObjectRef) -> Result<Object, Error> {
        let reply = self.send(&Request::get(reference.path())).await?;
        object_named(reference, reply)
    }

    /// For an object that the user may not see, or of a kind that may not be served.
    pub async fn look(&self, reference: &ObjectRef) -> Result<Lookup<Object>, Error> {
        let request = Request::get(reference.path()).optional();
        let reply = self.send(&request).await;
        Lookup::from_read(reply.and_then(|reply| object_named(reference, reply)))
    }

    /// Starts deleting the object if it still has this UID. One that is already gone is no error.
    pub async fn delete(&self, reference: &ObjectRef, uid: &str) -> Result<(), Error> {
        let options =
            json!({"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": {"uid": uid}});
        let request = Request::delete(reference.path()).json(&options);
        let attempt = || async {
            match self.send_once(&request).await {
                Ok(_) | Err(Error::NotFound(_)) => Ok(()),
                Err(Error::Conflict(message)) if message.contains("UID") => Err(Error::Replaced),
                Err(error) => Err(error),
            }
        };
        self.retrying(attempt).await
    }

    pub(super) async fn patch_once(
        &self,
        reference: &ObjectRef,
        patch: &Patch,
    ) -> Result<Object, Error> {
        let request = Request::new(Method::PATCH, reference.path())
            .body("application/json-patch+json", &patch.to_json());
        self.write_once(reference, request).await
    }

    pub(super) async fn write_once(
        &self,
        reference: &ObjectRef,
        request: Request,
    ) -> Result<Object, Error> {
        // Without this the API server drops the fields that it does not know, and answers 200.
        let request = request.query("fieldValidation", "Strict");
        object_named(reference, self.send_once(&request).await?)
    }
}

/// Some other JSON, from a gateway say, must not pass for an object with nothing in it.
fn object_named(reference: &ObjectRef, reply: Json) -> Result<Object, Error> {
    if text(&reply["metadata"]["name"]) == reference.name {
        Ok(Object(reply))
    } else {
        Err(Error::transient(format!(
            "the reply is not the {} {reference}",
            reference.kind.name
        )))
    }
}
