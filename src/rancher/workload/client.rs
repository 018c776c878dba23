//! Reaching a cluster's API, and reading from it.

use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::POD;
use crate::kube::{Error, Kind, Object, Request, items, text};
use crate::rancher::{Cluster, Rancher, Reachability};

pub const EVENT: Kind = Kind::new("", "v1", "events", "Event");

/// With the agent down, Rancher holds a request for half a minute. Two of these find that out.
const PROBE: Duration = Duration::from_secs(2);
const PER_REQUEST: Duration = Duration::from_secs(15);
/// A pod can take 20 KiB.
const PAGE: &str = "250";

pub struct Workload {
    rancher: Rancher,
    id: String,
}

#[derive(Deserialize)]
struct Page<T> {
    #[serde(default)]
    metadata: Json,
    items: Option<Vec<T>>,
}

impl Rancher {
    /// Fails within seconds if the cluster does not answer.
    pub async fn workload(&self, cluster: &Cluster) -> Result<Workload, Error> {
        let id = cluster.management_id();
        let management_cluster = self.renewed(PROBE).management_cluster(id).await;
        if management_cluster.is_ok_and(|found| found.reachability() == Reachability::Disconnected)
        {
            return Err(Error::Unreachable(
                "its agent is not connected to Rancher".into(),
            ));
        }
        let version = Request::get(["k8s", "clusters", id, "version"]).optional();
        self.renewed(PROBE).send(&version).await?;
        Ok(Workload {
            rancher: self.clone(),
            id: id.into(),
        })
    }
}

impl Workload {
    /// `None` only if the API serves the kind, and says that there is no such object.
    pub async fn find(
        &self,
        kind: Kind,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Object>, Error> {
        let mut path = kind.path(&self.id, Some(namespace));
        path.push(name);
        self.object_at(path).await
    }

    /// Likewise for the object that a manifest declares, of whatever kind.
    pub async fn find_declared(&self, declared: &Object) -> Result<Option<Object>, Error> {
        let version = declared.text("/apiVersion");
        let root = if version.contains('/') { "apis" } else { "api" };
        let mut path = Vec::from_iter(self.prefix().chain([root]).chain(version.split('/')));
        let discovery: Json = match self.parsed(Request::get(path.clone())).await {
            Err(Error::NotFound(_) | Error::NotServed(_)) => return Ok(None),
            other => other?,
        };
        let is_its = |resource: &&Json| {
            resource["kind"] == declared.text("/kind") && !text(&resource["name"]).contains('/')
        };
        let Some(resource) = items(&discovery["resources"]).iter().find(is_its) else {
            return Ok(None);
        };
        if resource["namespaced"] == true {
            let namespace = Some(declared.namespace()).filter(|namespace| !namespace.is_empty());
            path.extend(["namespaces", namespace.unwrap_or("default")]);
        }
        path.extend([text(&resource["name"]), declared.name()]);
        self.object_at(path).await
    }

    /// For kinds of which there are few. `selector` is a query's name and value.
    pub async fn list(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        selector: Option<(&str, &str)>,
    ) -> Result<Vec<Object>, Error> {
        let mut all = Vec::new();
        self.scan(kind, namespace, selector, |item| all.push(Object(item)))
            .await?;
        Ok(all)
    }

    /// Holds one page at a time.
    pub async fn scan<T: DeserializeOwned>(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        selector: Option<(&str, &str)>,
        mut each: impl FnMut(T),
    ) -> Result<(), Error> {
        let mut cursor = String::new();
        loop {
            let request = Request::get(kind.path(&self.id, namespace)).query("limit", PAGE);
            let resumed = (!cursor.is_empty()).then_some(("continue", cursor.as_str()));
            let request = request.queries(selector).queries(resumed);
            let page: Page<T> = self.parsed(request).await?;
            let unlisted = || {
                Error::Unreachable(format!(
                    "the cluster did not answer with a list of {}",
                    kind.plural
                ))
            };
            for item in page.items.ok_or_else(unlisted)? {
                each(item);
            }
            match text(&page.metadata["continue"]) {
                "" => return Ok(()),
                next if next == cursor => return Err(unlisted()),
                next => cursor = next.into(),
            }
        }
    }

    /// Those of the one API server that answers, since it started.
    pub async fn metrics(&self) -> Result<String, Error> {
        self.text(Request::get(self.prefix().chain(["metrics"])))
            .await
    }

    /// The public keys that verify service account tokens, as a JSON Web Key Set.
    pub async fn service_account_keys(&self) -> Result<Json, Error> {
        let request = Request::get(self.prefix().chain(["openid", "v1", "jwks"]));
        self.parsed(request.accepting("application/jwk-set+json"))
            .await
    }

    /// The end of what a pod has printed, or printed before its last restart.
    pub async fn log(
        &self,
        namespace: &str,
        pod: &str,
        is_previous: bool,
    ) -> Result<String, Error> {
        let mut path = POD.path(&self.id, Some(namespace));
        path.extend([pod, "log"]);
        let request = Request::get(path)
            .query("tailLines", "40")
            .query("previous", &is_previous.to_string());
        self.text(request).await
    }

    fn prefix(&self) -> impl Iterator<Item = &str> {
        ["k8s", "clusters", &self.id].into_iter()
    }

    async fn object_at(&self, path: Vec<&str>) -> Result<Option<Object>, Error> {
        match self.parsed(Request::get(path)).await {
            Ok(object) => Ok(Some(Object(object))),
            Err(Error::NotFound(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn parsed<T: DeserializeOwned>(&self, request: Request) -> Result<T, Error> {
        let request = request.optional();
        // The parser's own message would quote the reply.
        serde_json::from_slice(&self.download(&request).await?)
            .map_err(|_| Error::Unreachable(format!("{request} did not answer as Kubernetes does")))
    }

    async fn text(&self, request: Request) -> Result<String, Error> {
        Ok(String::from_utf8_lossy(&self.download(&request.optional()).await?).into_owned())
    }

    async fn download(&self, request: &Request) -> Result<Vec<u8>, Error> {
        let rancher = self.rancher.within(PER_REQUEST);
        rancher.api().download(request).await
    }
}
