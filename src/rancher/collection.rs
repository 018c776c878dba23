//! Lists from Rancher's own APIs, which show a standard user what they may see instead of refusing.

use futures_util::future::BoxFuture;
use serde_json::Value as Json;

use super::Rancher;
use super::paging::next_page;
use super::shared_list::{Route, SharedList};
use crate::kube::{Error, Kind, Object, Request};

/// Stops a server whose pages never end.
const MOST_PAGES: usize = 1_000;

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
    ) -> BoxFuture<'a, Result<Listing, Error>> {
        Box::pin(async move {
            let selector = label.map(|(key, value)| format!("{key}={value}"));
            let refusal = match self
                .client
                .list(kind, namespace, selector.as_deref(), &self.deadline)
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
            let collection = kind.v1_name();
            let request = || {
                let request =
                    Request::get(["v1", collection.as_str()].into_iter().chain(namespace))
                        .optional();
                selector.iter().fold(request, |request, selector| {
                    request.query("labelSelector", selector)
                })
            };
            let items = match self.collection(request).await {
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
    pub(super) async fn collection(
        &self,
        request: impl Fn() -> Request,
    ) -> Result<Vec<Json>, Error> {
        let mut items = Vec::new();
        let mut page = request();
        for _ in 0..MOST_PAGES {
            let mut reply = self.send(&page).await?;
            match reply.get_mut("data").map(Json::take) {
                Some(Json::Array(data)) => items.extend(data),
                Some(Json::Null) => {}
                _ => {
                    return Err(Error::NotServed(format!(
                        "{page} did not answer with a list"
                    )));
                }
            }
            let Some(cursor) = next_page(&reply["pagination"], "limit") else {
                return Ok(items);
            };
            page = (cursor.iter()).fold(request(), |page, (name, value)| page.query(name, value));
        }
        Err(Error::NotServed(format!("{page} has no last page")))
    }

    /// An item of a `/v3` collection, for a refresh.
    pub(super) async fn shared_item(
        &self,
        (collection, shared): (&'static str, &SharedList),
        id: &str,
    ) -> Result<Json, Error> {
        let routes = [Route {
            path: vec!["v3", collection],
            size: "limit",
        }];
        match shared.take(&self.client, &self.deadline, &routes, id).await {
            Some(item) => Ok(item),
            None => {
                self.send(&Request::get(["v3", collection, id]).optional())
                    .await
            }
        }
    }
}
