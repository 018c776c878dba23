//! `/v3/clusterregistrationtokens`.
//!
//! Follows `pkg/api/norman/store/cluster/cluster_registration_store.go`.

use serde_json::Value;

use super::{Norman, flatten, not_found};
use crate::harness::lock;
use crate::rancher::http::{Outcome, Reply};
use crate::rancher::json::{Json, random};
use crate::rancher::management;
use crate::rancher::records::{ManagementCluster, RegistrationToken};
use crate::rancher::registration::Secrets;

impl Norman<'_> {
    pub(super) fn registration_tokens(&self, id: Option<&str>) -> Outcome {
        match (self.call.method.as_str(), id) {
            ("GET", None) => {
                let clusters = management::visible(
                    self.state,
                    self.user,
                    self.call.parameter("clusterId").as_deref(),
                );
                Ok(self.list(clusters.iter().flat_map(|cluster| {
                    cluster
                        .tokens
                        .values()
                        .map(|token| self.registration_token(cluster, token))
                })))
            }
            ("POST", None) => self.create_registration_token(),
            ("GET", Some(id)) => {
                let (cluster, token) = self.find_registration_token(id)?;
                Ok(Reply::object(
                    200,
                    &self.registration_token(&cluster, &token),
                ))
            }
            ("DELETE", Some(id)) => {
                let (cluster, token) = self.find_registration_token(id)?;
                lock(&self.state.management)
                    .entry(cluster.id)
                    .and_modify(|cluster| drop(cluster.tokens.remove(&token.name)));
                Ok(Reply::empty(204))
            }
            _ => Err(self.method_not_allowed()),
        }
    }

    fn find_registration_token(&self, id: &str) -> Outcome<(ManagementCluster, RegistrationToken)> {
        const PLURAL: &str = "clusterregistrationtokens";
        let (cluster, name) = id.split_once(':').unwrap_or(("", id));
        let cluster = management::find(self.state, self.user, cluster)
            .map_err(|_| management::hidden(self.user, PLURAL, name))?;
        let token = cluster.tokens.get(name).cloned();
        Ok((
            cluster,
            token.ok_or_else(|| {
                not_found(&format!(
                    "{PLURAL}.management.cattle.io \"{name}\" not found"
                ))
            })?,
        ))
    }

    fn create_registration_token(&self) -> Outcome {
        let mut request = self.input();
        request["labels"]["cattle.io/creator"] = "norman".into();
        let id = request["clusterId"]
            .as_str()
            .ok_or_else(|| Reply::rancher_error(422, "MissingRequired", "clusterId is required"))?;
        let cluster = management::find(self.state, self.user, id)?;
        let name = match request["name"].text() {
            "" => format!("crt-{}", random(5)),
            name => name.to_owned(),
        };
        if cluster.tokens.contains_key(&name) {
            let message =
                format!("clusterregistrationtokens.management.cattle.io \"{name}\" already exists");
            return Err(Reply::rancher_error(409, "AlreadyExists", &message));
        }
        let token = RegistrationToken::new(self.state, &name, request);
        let reply = Reply::object(201, &self.registration_token(&cluster, &token));
        lock(&self.state.management)
            .entry(cluster.id)
            .and_modify(|cluster| drop(cluster.tokens.insert(name, token)));
        Ok(reply)
    }

    fn registration_token(&self, cluster: &ManagementCluster, token: &RegistrationToken) -> Value {
        let mut flat = flatten(&token.object(self.state, cluster, Secrets::FilledIn));
        flat["clusterId"] = flat.take_field("clusterName").unwrap_or_default();
        self.resource(
            "clusterRegistrationToken",
            &format!("{}:{}", cluster.id, token.name),
            flat,
        )
    }
}
