//! What Rancher adds to Kubernetes: its own APIs, and read-only views of its objects.

mod agent_tls;
mod behaviour;
mod cluster;
mod collection;
mod control_plane;
pub mod credential;
pub mod kubeconfig;
pub mod machine;
mod management;
mod pool;
pub mod registration;
mod release;
pub mod secret;
mod snapshot;
mod survey;
mod version;

use futures_util::future::BoxFuture;
use serde_json::json;
use tokio::sync::OnceCell;

pub use behaviour::{Behaviour, ServerVersion};
pub use cluster::{CLUSTER, Cluster, ClusterId, DEFAULT_NAMESPACE};
pub use control_plane::{CONTROL_PLANE, ControlPlane, decode_spec};
pub use machine::{Health, Machine, Machines};
pub use management::{Node, Projects};
pub use pool::{Pool, Role, Roles};
pub use release::{Audience, Release, Releases};
pub use snapshot::Snapshot;
pub use version::{Distribution, Version};

use crate::kube::{Client, Deadline, Endpoint, Error, Object, ObjectRef, Request, text};
use collection::SharedReads;

/// The annotation in which Rancher's webhook records who created an object.
pub const CREATOR_ANNOTATION: &str = "field.cattle.io/creatorId";

/// One Rancher server, as one user. What it caches does not change during a Terraform command.
pub struct Rancher {
    pub client: Client,
    version: OnceCell<ServerVersion>,
    user_id: OnceCell<String>,
    cluster_api_version: OnceCell<&'static str>,
    rke2_releases: OnceCell<Result<Releases, Error>>,
    k3s_releases: OnceCell<Result<Releases, Error>>,
    registration_tokens: SharedReads,
    api_tokens: SharedReads,
    key_manages_tokens: OnceCell<bool>,
}

impl Rancher {
    /// Sends nothing.
    pub fn new(endpoint: Endpoint) -> Result<Self, Error> {
        Ok(Self {
            client: Client::new(endpoint)?,
            version: OnceCell::new(),
            user_id: OnceCell::new(),
            cluster_api_version: OnceCell::new(),
            rke2_releases: OnceCell::new(),
            k3s_releases: OnceCell::new(),
            registration_tokens: SharedReads::new(registration::COLLECTION),
            api_tokens: SharedReads::new("tokens"),
            key_manages_tokens: OnceCell::new(),
        })
    }

    /// Reads an object. `None` means that it definitely does not exist.
    ///
    /// A standard user gets 403 both for a deleted object and for one that they lost access to.
    /// Only a dry-run create of the same name tells the two apart.
    pub fn find<'a>(
        &'a self,
        reference: &'a ObjectRef,
        deadline: &'a Deadline,
    ) -> BoxFuture<'a, Result<Option<Object>, Error>> {
        Box::pin(async move {
            match self.client.get(reference, deadline).await {
                Ok(object) => Ok(Some(object)),
                Err(Error::NotFound(_)) => Ok(None),
                Err(Error::Forbidden(reason)) => match self.probe_name(reference, deadline).await {
                    Ok(()) => Ok(None),
                    Err(Error::AlreadyExists(_)) => {
                        Err(Error::Forbidden(format!("it exists, but {reason}")))
                    }
                    Err(Error::Interrupted) => Err(Error::Interrupted),
                    Err(_) => Err(Error::Forbidden(reason)),
                },
                Err(error) => Err(error),
            }
        })
    }

    async fn probe_name(&self, reference: &ObjectRef, deadline: &Deadline) -> Result<(), Error> {
        let mut probe = reference.skeleton();
        // The webhook checks this annotation on a dry run, but does not add it.
        probe["metadata"]["annotations"] =
            json!({CREATOR_ANNOTATION: self.user_id(deadline).await?});
        if reference.kind == CLUSTER {
            probe["spec"] = json!({});
        }
        self.client
            .dry_run_create(reference, &probe, deadline)
            .await
    }

    /// The id of the token's user, such as `u-abc12`.
    pub async fn user_id(&self, deadline: &Deadline) -> Result<&str, Error> {
        let look_up = || async {
            let users = self
                .collection(
                    || Request::get(["v3", "users"]).query("me", "true"),
                    deadline,
                )
                .await?;
            let me = users
                .iter()
                .find(|user| user["me"] == true)
                .or(users.first().filter(|_| users.len() == 1));
            me.map(|user| text(&user["id"]).to_owned())
                .ok_or_else(|| Error::NotServed("Rancher does not say whose token this is".into()))
        };
        self.user_id
            .get_or_try_init(look_up)
            .await
            .map(String::as_str)
    }
}
