//! The `rke_config` block.

use super::{ApiServerArgs, pools, selectors, triggers, upgrades};
use crate::fields::{Codec, Field, Layout, OnChange, Rule, Scope};
use crate::terraform::Path;

pub const RKE_CONFIG: &[Field] = &[
    Field::new(
        "machine_global_config",
        "/machineGlobalConfig",
        Codec::Yaml,
        "Settings for every node, as YAML 1.1. The configuration owns the whole value, so keys \
         that others add are removed. A change restarts the nodes that use the setting.",
    )
    .rendered()
    // Rancher's webhook fails on an empty one.
    .never_empty(ApiServerArgs::KEY),
    Field::new(
        "chart_values",
        "/chartValues",
        Codec::Yaml,
        "Values for the bundled Helm charts, as YAML 1.1 keyed by chart name.",
    ),
    Field::new(
        "additional_manifest",
        "/additionalManifest",
        Codec::Lead,
        "Kubernetes objects, as YAML, that the cluster applies. An object that you remove from the \
         text is deleted from the cluster. A plan shows the change in `manifest_objects`.",
    )
    .sensitive(),
    Field::new(
        "manifests",
        "/additionalManifest",
        Codec::Parts,
        "More Kubernetes objects as YAML, in a map of named parts. It is appended to \
         `additional_manifest` in Rancher. Moving an object between the two arguments does not \
         affect the object.",
    )
    .sensitive(),
    Field::count(
        "provision_generation",
        "/provisionGeneration",
        "A number with no meaning of its own.",
    )
    .restarts(Scope::All)
    .sticky(),
    Field::blocks(
        "machine_selector_config",
        "/machineSelectorConfig",
        Layout::List,
        selectors::CONFIG,
        "Settings for some of the machines. Later blocks win.",
    )
    .rendered(),
    Field::blocks(
        "machine_selector_files",
        "/machineSelectorFiles",
        Layout::List,
        selectors::FILES,
        "Files to put on some of the machines.",
    )
    .rendered(),
    Field::blocks(
        "machine_pools",
        "/machinePools",
        Layout::Shared("name"),
        pools::POOL,
        "Machines that Rancher creates; leave it out for nodes that join by the node command. \
         Pools are matched by name, and one that was never configured is left alone.",
    )
    .rendered(),
    Field::blocks(
        "machine_pool_defaults",
        "/machinePoolDefaults",
        Layout::First,
        pools::DEFAULTS,
        "Values for pools that set none.",
    ),
    Field::block(
        "upgrade_strategy",
        "/upgradeStrategy",
        upgrades::STRATEGY,
        "How many nodes change at once, and whether they are drained.",
    ),
    Field::block(
        "etcd",
        "/etcd",
        ETCD,
        "Scheduled snapshots and where they are kept.",
    )
    .restarts(Scope::Etcd),
    Field::block(
        "registries",
        "/registries",
        REGISTRIES,
        "Image registries and their mirrors.",
    )
    .restarts(Scope::All),
    Field::block(
        "networking",
        "/networking",
        NETWORKING,
        "How Rancher reaches the services on a node. Needs Rancher 2.8.",
    ),
    Field::blocks(
        "data_directories",
        "/dataDirectories",
        Layout::First,
        DATA_DIRECTORIES,
        "Where nodes keep their data. Needs Rancher 2.9.",
    )
    .on_change(OnChange::Refused(
        "Data directories cannot change",
        "Nodes would start again from empty directories, without the cluster's data. Put \
         data_directories back as it was, or create a new cluster.",
    )),
    triggers::SNAPSHOT,
    triggers::RESTORE,
    triggers::ROTATE_CERTIFICATES,
    triggers::ROTATE_KEYS,
    Field::block(
        "local_auth_endpoint",
        "",
        AUTH_ENDPOINT,
        "Has no effect, as in `rancher2`. Use the block of the same name at the top level.",
    )
    .unsent()
    .deprecated(),
];

const ETCD: &[Field] = &[
    Field::flag(
        "disable_snapshots",
        "/disableSnapshots",
        "Take no scheduled snapshots.",
    ),
    Field::text(
        "snapshot_schedule_cron",
        "/snapshotScheduleCron",
        "When to take snapshots, as a cron expression.",
    ),
    Field::count(
        "snapshot_retention",
        "/snapshotRetention",
        "How many scheduled snapshots to keep.",
    ),
    Field::block(
        "s3_config",
        "/s3",
        S3,
        "Also copy snapshots to S3. Local ones vanish with their node.",
    ),
];

const S3: &[Field] = &[
    Field::text(
        "bucket",
        "/bucket",
        "The name of an existing bucket to upload snapshots to.",
    )
    .required(),
    Field::text(
        "endpoint",
        "/endpoint",
        "The host of the service, with an optional port.",
    )
    .required(),
    Field::text(
        "endpoint_ca",
        "/endpointCA",
        "The PEM certificates to trust for the endpoint.",
    ),
    Field::text(
        "cloud_credential_name",
        "/cloudCredentialName",
        "The id of an S3 cloud credential. Without it, nodes use their instance role.",
    ),
    Field::text("folder", "/folder", "The prefix within the bucket."),
    Field::text(
        "region",
        "/region",
        "Where the bucket is, such as `eu-west-1`.",
    ),
    Field::flag(
        "skip_ssl_verify",
        "/skipSSLVerify",
        "Skip the check of the endpoint's certificate.",
    ),
    Field::count(
        "retention",
        "/retention",
        "How many snapshots to keep in S3. Needs Rancher 2.14.",
    ),
];

const REGISTRIES: &[Field] = &[
    Field::blocks(
        "configs",
        "/configs",
        Layout::Map("hostname"),
        REGISTRY_CONFIG,
        "How to log in to a registry and trust it.",
    ),
    Field::blocks(
        "mirrors",
        "/mirrors",
        Layout::Map("hostname"),
        MIRROR,
        "Where to pull a registry's images from instead.",
    ),
];

const HOSTNAME: Field = Field::text(
    "hostname",
    "/hostname",
    "The registry's host, with an optional port.",
)
.identifying();

const REGISTRY_CONFIG: &[Field] = &[
    HOSTNAME,
    Field::text(
        "auth_config_secret_name",
        "/authConfigSecretName",
        "A Secret in the cluster's namespace that holds the login.",
    ),
    Field::text(
        "tls_secret_name",
        "/tlsSecretName",
        "A `kubernetes.io/tls` Secret that holds a client certificate.",
    ),
    Field::new(
        "ca_bundle",
        "/caBundle",
        Codec::Base64,
        "The PEM certificates to trust for the registry.",
    ),
    Field::flag(
        "insecure",
        "/insecureSkipVerify",
        "Skip the check of the registry's certificate.",
    ),
];

const MIRROR: &[Field] = &[
    HOSTNAME,
    Field::new(
        "endpoints",
        "/endpoint",
        Codec::TextList,
        "The mirrors' URLs, in the order to try them.",
    ),
    Field::new(
        "rewrites",
        "/rewrite",
        Codec::TextMap,
        "Regular expressions for image names, each with its replacement.",
    ),
];

const NETWORKING: &[Field] = &[Field::text(
    "stack_preference",
    "/stackPreference",
    "The address family of health probes.",
)
.rule(Rule::OneOf(&["ipv4", "ipv6", "dual"]))
.rendered()];

const DATA_DIRECTORIES: &[Field] = &[
    Field::text(
        "system_agent",
        "/systemAgent",
        "The directory of Rancher's system agent.",
    ),
    Field::text(
        "provisioning",
        "/provisioning",
        "The directory of Rancher's provisioning files.",
    ),
    Field::text(
        "k8s_distro",
        "/k8sDistro",
        "The directory of RKE2 or K3s itself.",
    ),
];

pub const AUTH_ENDPOINT: &[Field] = &[
    Field::flag("enabled", "/enabled", "Turn the endpoint on.").restarts(Scope::Servers),
    Field::text(
        "fqdn",
        "/fqdn",
        "The host name, with an optional port, of a load balancer in front of the control plane.",
    ),
    Field::text(
        "ca_certs",
        "/caCerts",
        "The PEM certificates that clients need to trust `fqdn`.",
    ),
    Field::flag(
        "use_internal_ca_certs",
        "/useInternalCaCerts",
        "Fill `ca_certs` with the cluster's own CA, for an `fqdn` that is in `tls-san` and passes \
         TLS through. A cluster has no CA until it is up, so the first plan after that adds it.",
    )
    .unsent(),
];

/// The place of an argument of the block.
pub fn in_rke_config(name: &str) -> Path {
    Path::from("rke_config").index(0).attribute(name)
}
