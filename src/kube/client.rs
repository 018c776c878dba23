//! The verbs of the Kubernetes API, through Rancher's proxy. There is deliberately no PUT.

use futures_util::future::BoxFuture;
use reqwest::Method;
use serde_json::{Value as Json, json};

use super::patch::Patch;
use super::{
    Client, Deadline, Error, Kind, LOCAL, Lookup, Object, ObjectRef, Request, Retry, text,
};

impl Client {
    /// Sends a request, retrying through outages.
    pub fn send<'a>(
        &'a self,
        request: &'a Request,
        deadline: &'a Deadline,
    ) -> BoxFuture<'a, Result<Json, Error>> {
        Box::pin(async move {
            let mut retry = Retry::new(self, deadline);
            loop {
                match self.send_once(request, deadline).await {
                    Ok(reply) => return Ok(reply),
                    Err(error) => retry.after(error).await?,
                }
            }
        })
    }

    /// Like [`Client::send`], for a reply that is text, or too large to make a tree of.
    pub async fn download(&self, request: &Request, deadline: &Deadline) -> Result<Vec<u8>, Error> {
        let mut retry = Retry::new(self, deadline);
        loop {
            match self.exchange(request, deadline).await {
                Ok(bytes) => return Ok(bytes),
                Err(error) => retry.after(error).await?,
            }
        }
    }

    pub async fn get(&self, reference: &ObjectRef, deadline: &Deadline) -> Result<Object, Error> {
        object_named(
            reference,
            self.send(&Request::get(reference.path()), deadline).await?,
        )
    }

    /// For an object that the user may not see, or of a kind that may not be served.
    pub async fn look(
        &self,
        reference: &ObjectRef,
        deadline: &Deadline,
    ) -> Result<Lookup<Object>, Error> {
        let request = Request::get(reference.path()).optional();
        let reply = self.send(&request, deadline).await;
        Lookup::from_read(reply.and_then(|reply| object_named(reference, reply)))
    }

    /// Lists a kind in Rancher's own cluster, in one namespace or in all.
    pub async fn list(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        label_selector: Option<&str>,
        deadline: &Deadline,
    ) -> Result<Vec<Object>, Error> {
        let mut request = Request::get(kind.path(LOCAL, namespace)).optional();
        if let Some(selector) = label_selector {
            request = request.query("labelSelector", selector);
        }
        match self
            .send(&request, deadline)
            .await?
            .get_mut("items")
            .map(Json::take)
        {
            Some(Json::Array(items)) => Ok(items.into_iter().map(Object).collect()),
            _ => Err(Error::NotServed(format!(
                "{request} did not answer with a list"
            ))),
        }
    }

    /// Starts deleting the object if it still has this UID. One that is already gone is no error.
    pub async fn delete(
        &self,
        reference: &ObjectRef,
        uid: &str,
        deadline: &Deadline,
    ) -> Result<(), Error> {
        let options =
            json!({"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": {"uid": uid}});
        let request = Request::delete(reference.path()).json(&options);
        let mut retry = Retry::new(self, deadline);
        loop {
            match self.send_once(&request, deadline).await {
                Ok(_) | Err(Error::NotFound(_)) => return Ok(()),
                Err(Error::Conflict(message)) if message.contains("UID") => {
                    return Err(Error::Replaced);
                }
                Err(error) => retry.after(error).await?,
            }
        }
    }

    /// Asks whether the object could be created, without creating it.
    pub async fn dry_run_create(
        &self,
        reference: &ObjectRef,
        object: &Json,
        deadline: &Deadline,
    ) -> Result<(), Error> {
        let request = Request::post(reference.collection_path(), object).query("dryRun", "All");
        self.send(&request, deadline).await.map(drop)
    }

    pub(super) async fn post_once(
        &self,
        reference: &ObjectRef,
        object: &Json,
        deadline: &Deadline,
    ) -> Result<Object, Error> {
        let request = Request::post(reference.collection_path(), object);
        self.write_once(reference, request, deadline).await
    }

    pub(super) async fn patch_once(
        &self,
        reference: &ObjectRef,
        patch: &Patch,
        deadline: &Deadline,
    ) -> Result<Object, Error> {
        let request = Request::new(Method::PATCH, reference.path())
            .body("application/json-patch+json", &patch.to_json());
        self.write_once(reference, request, deadline).await
    }

    async fn write_once(
        &self,
        reference: &ObjectRef,
        request: Request,
        deadline: &Deadline,
    ) -> Result<Object, Error> {
        // Without this the API server drops the fields that it does not know, and answers 200.
        let request = request.query("fieldValidation", "Strict");
        object_named(reference, self.send_once(&request, deadline).await?)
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
