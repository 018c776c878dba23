//! One list for the refreshes of a whole fleet. It is as old as the command, so no write and no
//! "gone" may rest on it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value as Json;
use tokio::sync::Mutex;

use super::Rancher;
use super::collection::next_page;
use crate::kube::{Error, Request, text};

/// Up to here, single reads cost less than a page.
const READS_BEFORE_LISTING: usize = 3;
const PAGE: &str = "128";
/// A provider is not told how much is in state. It goes past the first page only once it has been
/// asked for one item in this many.
const ITEMS_PER_READ: usize = 100;

/// Where a collection is listed.
pub struct Route<'a> {
    pub path: Vec<&'a str>,
    /// What it calls the size of a page.
    pub size: &'static str,
}

#[derive(Default)]
pub struct SharedList {
    reads: AtomicUsize,
    pages: Mutex<CachedPages>,
}

#[derive(Default)]
struct CachedPages {
    /// As text, which takes a fraction of the memory.
    by_id: HashMap<String, String>,
    route: usize,
    cursor: Vec<(String, String)>,
    /// Pages.
    read: usize,
    listed: usize,
    total: usize,
    has_ended: bool,
}

/// Of Kubernetes' API, `/v1` or `/v3`.
#[derive(Deserialize)]
struct Page {
    #[serde(alias = "data")]
    items: Vec<Item>,
    #[serde(default)]
    metadata: Json,
    #[serde(default)]
    pagination: Json,
    /// Of all pages together, from `/v1`.
    count: Option<u64>,
}

#[derive(Deserialize)]
#[serde(from = "Json")]
struct Item(String, String);

impl From<Json> for Item {
    fn from(mut item: Json) -> Self {
        let [namespace, name] = ["namespace", "name"].map(|key| text(&item["metadata"][key]));
        let id = item["id"]
            .as_str()
            .map_or_else(|| format!("{namespace}/{name}"), Into::into);
        if let Some(Json::Object(metadata)) = item.get_mut("metadata") {
            metadata.remove("managedFields");
        }
        Self(id, item.to_string())
    }
}

impl SharedList {
    /// Gives each item once. `None` says nothing of the item: read it by itself. The first of the
    /// `routes` that the user has is taken.
    pub async fn take(&self, rancher: &Rancher, routes: &[Route<'_>], id: &str) -> Option<Json> {
        if self.reads.fetch_add(1, Ordering::Relaxed) < READS_BEFORE_LISTING {
            return None;
        }
        let mut pages = self.pages.lock().await;
        loop {
            if let Some(item) = pages.by_id.remove(id) {
                return serde_json::from_str(&item).ok();
            }
            let affordable = self.reads.load(Ordering::Relaxed) * ITEMS_PER_READ;
            let route = routes
                .get(pages.route)
                .filter(|_| !pages.has_ended && pages.total <= affordable)?;
            let request = Request::get(route.path.clone()).query(route.size, PAGE);
            let request = request.queries(pages.cursor.clone()).optional();
            // One attempt, since each item can be read by itself.
            let once = rancher.renewed(Duration::ZERO);
            let page = once.api().download(&request).await;
            match page.map(|bytes| serde_json::from_slice(&bytes)) {
                Ok(Ok(page)) => pages.add(page),
                Err(Error::Forbidden(_)) if pages.listed == 0 => pages.route += 1,
                _ => pages.has_ended = true,
            }
        }
    }
}

impl CachedPages {
    fn add(&mut self, page: Page) {
        (self.listed, self.read) = (self.listed + page.items.len(), self.read + 1);
        let size = |count: Option<u64>| count.and_then(|count| usize::try_from(count).ok());
        let cursor = match (text(&page.metadata["continue"]), size(page.count)) {
            // The link that `/v1` itself gives leads to the first page again.
            ("", Some(count)) if count > self.listed => {
                vec![("page".into(), (self.read + 1).to_string())]
            }
            ("", Some(_)) => Vec::new(),
            ("", None) => next_page(&page.pagination, "page").unwrap_or_default(),
            (cursor, _) => vec![("continue".into(), cursor.into())],
        };
        self.has_ended = cursor.is_empty() || cursor == self.cursor || page.items.is_empty();
        let remaining = size(page.metadata["remainingItemCount"].as_u64()).unwrap_or_default();
        let stated = size(page.count.or(page.pagination["total"].as_u64())).unwrap_or_default();
        (self.total, self.cursor) = (stated.max(self.listed.saturating_add(remaining)), cursor);
        self.by_id
            .extend(page.items.into_iter().map(|Item(id, item)| (id, item)));
    }
}
