//! The provider itself: its settings, and the list of what it offers.

mod aws;
mod settings;

pub(crate) use settings::endpoint;

use std::sync::Arc;

use crate::cluster::spec::Operation;
use crate::hcl::Session;
use crate::hcl::actions::{OperationAction, RemoveNode};
use crate::hcl::data_sources::{
    ClusterData, CredentialData, EtcdSnapshots, Nodes, Preflight, Versions,
};
use crate::hcl::ephemerals::{EphemeralKubeconfig, EphemeralRegistrationToken};
use crate::hcl::functions::UserData;
use crate::hcl::resources::{
    CloudCredential, ClusterLister, ClusterResource, ClusterSync, LoadBalancerAddress,
    MachineConfig, NodeGroup, NodeResource, ObjectResource, Observed, RegistrationTokenResource,
    Secret, SecretData, ServiceAccountKeys, WithInstallCheck,
};
use crate::terraform::{Block, Catalog, Diagnostics, Provider, Resource, Result, Value};

pub struct Rke2Provider {
    session: Arc<Session>,
    catalog: Catalog,
}

impl Default for Rke2Provider {
    fn default() -> Self {
        let session = Arc::new(Session::default());
        let catalog = catalog(&session);
        Self { session, catalog }
    }
}

impl Provider for Rke2Provider {
    fn schema(&self) -> Block {
        settings::schema().with_block(aws::block())
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        settings::validate(config, diagnostics);
        aws::validate(config, diagnostics);
    }

    fn configure(&self, config: &Value) -> Result {
        // A new cluster can be planned without Rancher, and apply configures the provider again.
        if !config.has_unknown() {
            self.session.aws.configure(aws::settings(config));
            self.session.connect(settings::endpoint(config)?)?;
        }
        Ok(())
    }

    fn stop(&self) {
        self.session.stop();
    }

    fn catalog(&self) -> &Catalog {
        &self.catalog
    }
}

fn catalog(shared: &Arc<Session>) -> Catalog {
    let session = || Arc::clone(shared);
    let mut catalog = Catalog::default();

    let mut add = |name, resource: Box<dyn Resource>| {
        let checked = WithInstallCheck(session(), resource);
        catalog.resources.insert(name, Box::new(checked));
    };
    add(
        "rke2_cloud_credential",
        Box::new(ObjectResource::<CloudCredential>::new(session())),
    );
    add("rke2_cluster_sync", Box::new(ClusterSync(session())));
    add("rke2_cluster_v2", Box::new(ClusterResource(session())));
    add(
        "rke2_load_balancer_address",
        Box::new(Observed::<LoadBalancerAddress>::new(session())),
    );
    add(
        "rke2_machine_config_v2",
        Box::new(ObjectResource::<MachineConfig>::new(session())),
    );
    add("rke2_node", Box::new(NodeResource(session())));
    add("rke2_node_group", Box::new(NodeGroup::new(session())));
    add(
        "rke2_registration_token",
        Box::new(RegistrationTokenResource(session())),
    );
    add(
        "rke2_secret_v2",
        Box::new(ObjectResource::<Secret>::new(session())),
    );
    add(
        "rke2_service_account_keys",
        Box::new(Observed::<ServiceAccountKeys>::new(session())),
    );

    let all = &mut catalog.data_sources;
    all.insert("rke2_cloud_credential", Box::new(CredentialData(session())));
    all.insert("rke2_cluster_v2", Box::new(ClusterData(session())));
    all.insert("rke2_etcd_snapshots", Box::new(EtcdSnapshots(session())));
    all.insert("rke2_nodes", Box::new(Nodes(session())));
    all.insert("rke2_preflight", Box::new(Preflight(session())));
    all.insert("rke2_secret_v2", Box::new(SecretData(session())));
    all.insert("rke2_versions", Box::new(Versions(session())));

    let all = &mut catalog.actions;
    all.insert("rke2_remove_node", Box::new(RemoveNode(session())));
    for (name, operation) in [
        ("rke2_etcd_restore", Operation::Restore),
        ("rke2_etcd_snapshot", Operation::Snapshot),
        ("rke2_rotate_certificates", Operation::RotateCertificates),
        ("rke2_rotate_encryption_keys", Operation::RotateKeys),
    ] {
        all.insert(name, Box::new(OperationAction(session(), operation)));
    }

    let all = &mut catalog.ephemerals;
    all.insert("rke2_kubeconfig", Box::new(EphemeralKubeconfig(session())));
    all.insert(
        "rke2_registration_token",
        Box::new(EphemeralRegistrationToken(session())),
    );

    let lister = Box::new(ClusterLister(session()));
    catalog.listers.insert("rke2_cluster_v2", lister);
    catalog.functions.insert("user_data", Box::new(UserData));
    catalog
}
