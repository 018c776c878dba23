//! An EC2 instance: a container with cloud-init, and mocks of its metadata service and of AWS.

use std::path::Path;

use acceptance_tests::{Mark, Metadata, On, Tool, eventually, scratch_directory};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::aws::Aws;
use crate::cluster::{self, Cluster};
use crate::container::Container;
use crate::signature::{ACCESS_KEY, REGION, SECRET_KEY, SESSION_TOKEN};

pub const TARGET_STATE: &str = "autoscaling/target-lifecycle-state";

/// cloud-init reads user data from the disk, and does nothing but run it.
const CLOUD_INIT: &str = "datasource_list: [NoCloud]
network: {config: disabled}
cloud_init_modules: []
cloud_config_modules: []
cloud_final_modules: [scripts-user, final-message]
";

/// The unit would otherwise be skipped, since the container's `/proc/sys` is read-only.
const SYSCTL: &str = "[Unit]
ConditionPathIsReadWrite=
[Service]
ExecStartPre=/bin/sh /opt/kernel-parameters.sh
";

pub struct Host<'a> {
    pub container: Container,
    pub id: String,
    pub metadata: Metadata,
    pub aws: Aws,
    cluster: &'a Cluster,
    created: Mark,
    rke2_data: TempDir,
}

impl<'a> Host<'a> {
    /// It has yet to boot.
    pub fn new(cluster: &'a Cluster, before: Option<&str>) -> Self {
        let id = format!("i-{:017x}", fastrand::u64(..));
        let mut host = Self {
            container: Container::new(&cluster.image),
            metadata: Metadata::start(&id),
            aws: Aws::start(&id, &cluster.token),
            created: cluster.rig.mark(),
            rke2_data: scratch_directory(),
            cluster,
            id,
        };
        host.fill_metadata();
        host.fill_disk(&cluster.user_data(before));
        // The rig's kubeconfig and its link to kubectl hold paths of the host.
        let (data, kubectl) = (host.rke2_data.path(), Tool::Kubectl.path());
        host.container
            .bind(data, Path::new("/var/lib/rancher/rke2"));
        host.container.bind(data, data);
        host.container.bind(&kubectl, &kubectl);
        host
    }

    fn fill_metadata(&self) {
        let keys = json!({"AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET_KEY, "Token": SESSION_TOKEN});
        for (path, value) in [
            ("placement/region", REGION),
            ("services/domain", "aws.invalid"),
            ("iam/security-credentials/", "nodes"),
            ("iam/security-credentials/nodes", &format!("{keys:#}")),
            (TARGET_STATE, "InService"),
        ] {
            self.metadata.set(path, value);
        }
    }

    fn fill_disk(&self, user_data: &[u8]) {
        // These reach cloud-init and both units, so the script runs unchanged. The usual pause of
        // five seconds would hide whether the deregistration delay is kept.
        let environment = format!(
            "[Manager]\nDefaultEnvironment=AWS_EC2_METADATA_SERVICE_ENDPOINT={} \
             AWS_ENDPOINT_URL={} RKE2_USER_DATA_RETRY_DELAY=0.3\n",
            self.metadata.url(),
            self.aws.url
        );
        for (name, content) in [
            ("etc/systemd/system.conf.d/mocks.conf", &*environment),
            ("etc/cloud/cloud.cfg.d/99-container.cfg", CLOUD_INIT),
            (
                "var/lib/cloud/seed/nocloud/meta-data",
                &format!("instance-id: {}\n", self.id),
            ),
            (
                "opt/kernel-parameters.sh",
                include_str!("kernel-parameters.sh"),
            ),
            (
                "etc/systemd/system/systemd-sysctl.service.d/plain-files.conf",
                SYSCTL,
            ),
        ] {
            self.container.write(name, content);
        }
        self.container
            .write("var/lib/cloud/seed/nocloud/user-data", user_data);
    }

    /// Gives up at once if AWS has refused a request.
    #[track_caller]
    pub fn wait_until(&self, what: &str, mut condition: impl FnMut() -> bool) {
        eventually(what, || {
            let refusals = self.aws.account().refusals.clone();
            assert!(refusals.is_empty(), "AWS answered {refusals:?}");
            std::thread::sleep(std::time::Duration::from_millis(50));
            condition()
        });
    }

    /// Waits until the user data has run to its end, and the boot with it.
    #[track_caller]
    pub fn wait_for_join(&self) {
        self.wait_until("the user data has finished", || {
            let is_done = "test -e /etc/rancher/agent/user-data/after.done && \
                           test -e /run/cloud-init/result.json && ! systemctl is-active rke2-user-data";
            self.container.run(is_done).code == Some(0)
        });
        self.cluster.rig.settle(cluster::NAME);
        self.wait_until("the Node exists", || {
            self.cluster.inside.find(&self.node_path()).is_some()
        });
    }

    /// Waits until the unit rke2-drain has made a whole pass that began after this call.
    #[track_caller]
    pub fn wait_for_polls(&self) {
        let polls = || {
            let requests = self.metadata.requests();
            requests
                .iter()
                .filter(|it| it.ends_with("spot/instance-action"))
                .count()
        };
        let seen = polls();
        self.wait_until("rke2-drain polls", || polls() >= seen + 3);
    }

    /// No RKE2 runs, so this gives the host the kubectl and the identity that RKE2 would.
    pub fn install_kubelet(&self) {
        self.cluster
            .inside
            .install_kubelet(&self.id, self.rke2_data.path());
    }

    pub fn completed_hooks(&self) -> Vec<String> {
        self.aws.account().completed_hooks.clone()
    }

    pub fn registrations(&self) -> usize {
        let registration = On::get("/v3/connect/agent");
        self.cluster
            .rig
            .matching_since(self.created, &registration)
            .len()
    }

    /// The metadata of its machine in Rancher, of which there must be just one.
    #[track_caller]
    pub fn machine(&self) -> Value {
        const LABEL: &str = "terraform-provider-rke2/instance-id";
        let mut machines = self.cluster.rig.machines(cluster::NAME);
        machines.retain(|machine| machine["metadata"]["labels"][LABEL] == self.id);
        assert_eq!(machines.len(), 1, "the machines of {}", self.id);
        machines[0]["metadata"].clone()
    }

    pub fn node(&self) -> Value {
        self.cluster.inside.get(&self.node_path())
    }

    fn node_path(&self) -> String {
        format!("/api/v1/nodes/{}", self.id)
    }
}
