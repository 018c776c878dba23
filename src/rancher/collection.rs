//! Lists from Rancher's own APIs, which show a standard user what they may see instead of refusing.

use futures_util::future::BoxFuture;
use reqwest::Url;
use serde_json::Value as Json;

use super::shared_list::{Route, SharedList};
use super::{Rancher, messages};
use crate::kube::{Error, Kind, LOCAL, Object, Request, text};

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
            let selector = selector.as_deref().map(|it| ("labelSelector", it));
            let request = Request::get(kind.path(LOCAL, namespace))
                .queries(selector)
                .optional();
            let refusal = match self.send(&request).await {
                Ok(mut reply) => match reply.get_mut("items").map(Json::take) {
                    Some(Json::Array(items)) => {
                        return Ok(Listing {
                            objects: items.into_iter().map(Object).collect(),
                            filtered: false,
                        });
                    }
                    _ => request.unanswered("a list"),
                },
                Err(error) if error.is_invisible() => error,
                Err(error) => return Err(error),
            };
            let collection = kind.v1_name();
            let path = ["v1", &collection].into_iter().chain(namespace);
            let request = || Request::get(path.clone()).queries(selector).optional();
            let items = match self.collection(request).await {
                Ok(items) => items,
                // These are Rancher's ways of saying that the user may see no object of the kind.
                Err(Error::NotServed(_)) if matches!(refusal, Error::Forbidden(_)) => Vec::new(),
                Err(Error::Forbidden(reason)) if messages::is_hidden_kind(&reason) => Vec::new(),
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
                _ => return Err(page.unanswered("a list")),
            }
            let Some(cursor) = next_page(&reply["pagination"], "limit") else {
                return Ok(items);
            };
            page = request().queries(cursor);
        }
        Err(Error::NotServed(format!("{page} has no last page")))
    }

    /// Like [`Rancher::item`], for a refresh.
    pub(super) async fn shared_item(
        &self,
        collection: &str,
        shared: &SharedList,
        id: &str,
    ) -> Result<Json, Error> {
        let routes = [Route {
            path: vec!["v3", collection],
            size: "limit",
        }];
        match shared.take(self, &routes, id).await {
            Some(item) => Ok(item),
            None => self.item(collection, id).await,
        }
    }

    /// An item of a `/v3` collection.
    pub(super) async fn item(&self, collection: &str, id: &str) -> Result<Json, Error> {
        let request = Request::get(["v3", collection, id]).optional();
        self.send(&request).await
    }
}

/// The cursor in Rancher's link to the next page, with the `other` parameter that the caller pages
/// by. The rest of the link is not used, so the token goes to no address that a reply names.
pub(super) fn next_page(pagination: &Json, other: &str) -> Option<Vec<(String, String)>> {
    let link = Url::parse(text(&pagination["next"])).ok()?;
    let pairs = link.query_pairs().into_owned();
    let cursor = pairs.filter(|(name, _)| ["continue", "marker", other].contains(&name.as_str()));
    Some(cursor.collect())
}
