//! Lists from Rancher's own APIs, which show a standard user what they may see instead of refusing.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use reqwest::Url;
use serde_json::Value as Json;
use tokio::sync::OnceCell;

use super::Rancher;
use crate::kube::{Deadline, Error, Kind, Object, Request, text};

/// Stops a server whose pages never end.
const MOST_PAGES: usize = 1_000;
/// Up to here, single reads cost less than a list of everything.
const READS_BEFORE_LISTING: usize = 3;

/// A list that is complete only if the user may list the whole kind.
pub struct Listing {
    pub objects: Vec<Object>,
    /// Rancher cut the list down to what the user may see, and that lags behind new objects.
    pub filtered: bool,
}

impl Rancher {
    /// Lists a kind by whichever route the user has. A `label` is a key and the value it must have.
    pub fn list<'a>(
        &'a self,
        kind: Kind,
        namespace: Option<&'a str>,
        label: Option<(&'a str, &'a str)>,
        deadline: &'a Deadline,
    ) -> BoxFuture<'a, Result<Listing, Error>> {
        Box::pin(async move {
            let selector = label.map(|(key, value)| format!("{key}={value}"));
            let refusal = match self
                .client
                .list(kind, namespace, selector.as_deref(), deadline)
                .await
            {
                Ok(objects) => {
                    return Ok(Listing {
                        objects,
                        filtered: false,
                    });
                }
                Err(error) if error.is_invisible() => error,
                Err(error) => return Err(error),
            };
            let collection = format!("{}.{}", kind.group, kind.plural);
            let request = || {
                let request = Request::get(
                    ["v1", collection.trim_start_matches('.')]
                        .into_iter()
                        .chain(namespace),
                )
                .optional();
                selector.iter().fold(request, |request, selector| {
                    request.query("labelSelector", selector)
                })
            };
            let items = match self.collection(request, deadline).await {
                Ok(items) => items,
                // These are Rancher's ways of saying that the user may see no object of the kind.
                Err(Error::NotServed(_)) if matches!(refusal, Error::Forbidden(_)) => Vec::new(),
                Err(Error::Forbidden(reason)) if reason.contains("not supported") => Vec::new(),
                Err(error) => return Err(error),
            };
            let wanted =
                |object: &Object| label.is_none_or(|(key, value)| object.label(key) == value);
            Ok(Listing {
                objects: items.into_iter().map(Object).filter(wanted).collect(),
                filtered: true,
            })
        })
    }

    /// Every item of a `/v1` or `/v3` collection, across its pages.
    pub async fn collection(
        &self,
        request: impl Fn() -> Request,
        deadline: &Deadline,
    ) -> Result<Vec<Json>, Error> {
        let mut items = Vec::new();
        let mut page = request();
        for _ in 0..MOST_PAGES {
            let mut reply = self.client.send(&page, deadline).await?;
            match reply.get_mut("data").map(Json::take) {
                Some(Json::Array(data)) => items.extend(data),
                Some(Json::Null) => {}
                _ => {
                    return Err(Error::NotServed(format!(
                        "{page} did not answer with a list"
                    )));
                }
            }
            // Only the link's cursor is used, so the token goes to no address that a reply names.
            let Ok(next) = Url::parse(text(&reply["pagination"]["next"])) else {
                return Ok(items);
            };
            let cursor = next
                .query_pairs()
                .filter(|(name, _)| matches!(&**name, "continue" | "marker" | "limit"));
            page = cursor.fold(request(), |page, (name, value)| page.query(&name, &value));
        }
        Err(Error::NotServed(format!("{page} has no last page")))
    }
}

/// Lets the refreshes of a whole fleet share one list of a `/v3` collection.
/// The list is as old as the command, so nothing that is written may rest on it.
pub(super) struct SharedReads {
    collection: &'static str,
    reads: AtomicUsize,
    by_id: OnceCell<HashMap<String, String>>,
}

impl SharedReads {
    pub fn new(collection: &'static str) -> Self {
        Self {
            collection,
            reads: AtomicUsize::new(0),
            by_id: OnceCell::new(),
        }
    }

    /// An item from the shared list if it is there, and otherwise from Rancher.
    pub async fn get(
        &self,
        rancher: &Rancher,
        id: &str,
        deadline: &Deadline,
    ) -> Result<Json, Error> {
        if self.reads.fetch_add(1, Ordering::Relaxed) >= READS_BEFORE_LISTING {
            let listed = self
                .by_id
                .get_or_init(|| self.list(rancher, deadline))
                .await;
            if let Some(item) = listed
                .get(id)
                .and_then(|item| serde_json::from_str(item).ok())
            {
                return Ok(item);
            }
        }
        rancher
            .client
            .send(
                &Request::get(["v3", self.collection, id]).optional(),
                deadline,
            )
            .await
    }

    /// Items are kept as text, which takes a fraction of the memory.
    async fn list(&self, rancher: &Rancher, deadline: &Deadline) -> HashMap<String, String> {
        let request = || Request::get(["v3", self.collection]).optional();
        let items = rancher
            .collection(request, &deadline.within(Duration::from_secs(10)))
            .await;
        items
            .unwrap_or_default()
            .into_iter()
            .map(|item| (text(&item["id"]).to_owned(), item.to_string()))
            .collect()
    }
}
