//! What a credential holds for each driver.

use crate::fields::{Codec, Field, Literal, Rule};
use crate::hcl::write_only::{SecretArgument, secret_argument};
use crate::terraform::Value;

pub struct Driver {
    pub block: &'static str,
    /// The `driver` output, as upstream spells it.
    pub name: &'static str,
    /// Points to the driver's member of the flat form.
    pub pointer: &'static str,
    pub doc: &'static str,
    pub secrets: &'static [Secret],
    pub settings: &'static [Field],
}

/// A required value that has a write-only form.
pub struct Secret {
    pub argument: SecretArgument,
    pub key: &'static str,
    pub doc: &'static str,
}

macro_rules! secret {
    ($name:literal, $key:literal, $doc:literal) => {
        Secret {
            argument: secret_argument!($name),
            key: $key,
            doc: $doc,
        }
    };
}

const ACCESS_KEYS: &[Secret] = &[
    secret!("access_key", "accessKey", "The access key id."),
    secret!("secret_key", "secretKey", "The secret access key."),
];

#[rustfmt::skip]
pub const DRIVERS: &[Driver] = &[
    Driver {
        block: "amazonec2_credential_config",
        name: "amazonec2",
        pointer: "/amazonec2credentialConfig",
        doc: "An AWS access key, for EC2 machines.",
        secrets: ACCESS_KEYS,
        settings: &[Field::text("default_region", "/defaultRegion", "The region that Rancher's dashboard offers first.")],
    },
    Driver {
        block: "azure_credential_config",
        name: "azure",
        pointer: "/azurecredentialConfig",
        doc: "An Azure service principal.",
        secrets: &[
            secret!("client_id", "clientId", "The service principal's application id."),
            secret!("client_secret", "clientSecret", "The service principal's secret."),
            secret!("subscription_id", "subscriptionId", "The subscription to work in."),
        ],
        settings: &[
            Field::text("environment", "/environment", "The Azure cloud, if not `AzurePublicCloud`.").sticky(),
            Field::text("tenant_id", "/tenantId", "The tenant of the service principal.").sticky(),
        ],
    },
    Driver {
        block: "digitalocean_credential_config",
        name: "digitalocean",
        pointer: "/digitaloceancredentialConfig",
        doc: "The login with which Rancher creates Droplets.",
        secrets: &[secret!("access_token", "accessToken", "An API token that may write.")],
        settings: &[],
    },
    Driver {
        block: "google_credential_config",
        name: "googlekubernetesengine",
        pointer: "/googlecredentialConfig",
        doc: "A Google Cloud service account.",
        secrets: &[secret!("auth_encoded_json", "authEncodedJson", "The content of the account's JSON key file.")],
        settings: &[],
    },
    Driver {
        block: "harvester_credential_config",
        name: "harvester",
        pointer: "/harvestercredentialConfig",
        doc: "Access to a Harvester cluster.",
        secrets: &[secret!("kubeconfig_content", "kubeconfigContent", "A kubeconfig for the Harvester cluster.")],
        settings: &[
            Field::text("cluster_type", "/clusterType", "Whether this Rancher manages the Harvester cluster.")
                .required()
                .rule(Rule::OneOf(&["imported", "external"])),
            Field::text("cluster_id", "/clusterId", "The management id of an `imported` Harvester cluster."),
        ],
    },
    Driver {
        block: "linode_credential_config",
        name: "linode",
        pointer: "/linodecredentialConfig",
        doc: "The login with which Rancher creates Linodes.",
        secrets: &[secret!("token", "token", "An API token that may write.")],
        settings: &[],
    },
    Driver {
        block: "nutanix_credential_config",
        name: "nutanix",
        pointer: "/nutanixcredentialConfig",
        doc: "A Prism Central login.",
        secrets: &[secret!("password", "password", "The user's password.")],
        settings: &[
            Field::text("endpoint", "/endpoint", "The host name or address of Prism Central.").identifying(),
            Field::text("port", "/port", "Where Prism Central listens.").assumed(Literal::Text("9440")),
            Field::text("username", "/username", "The Prism user.").identifying(),
        ],
    },
    Driver {
        block: "openstack_credential_config",
        name: "openstack",
        pointer: "/openstackcredentialConfig",
        doc: "The password of an OpenStack user.",
        secrets: &[secret!("password", "password", "The password of the machine config's `username`.")],
        settings: &[],
    },
    Driver {
        block: "s3_credential_config",
        name: "s3",
        pointer: "/s3credentialConfig",
        doc: "An access key for etcd snapshots in S3, with defaults for a cluster's `s3_config`.",
        secrets: ACCESS_KEYS,
        settings: &[
            Field::text("default_bucket", "/defaultBucket", "The bucket for snapshots."),
            Field::text("default_folder", "/defaultFolder", "The folder within the bucket."),
            Field::text("default_region", "/defaultRegion", "The bucket's region."),
            Field::text("default_endpoint", "/defaultEndpoint", "The host name of the S3 service."),
            Field::text("default_endpoint_ca", "/defaultEndpointCA", "The CA certificates of that service.").sensitive(),
            Field::new("default_skip_ssl_verify", "/defaultSkipSSLVerify", Codec::BoolAsText, "Trusts any certificate of that service.")
                .default(Literal::Bool(false)),
        ],
    },
    Driver {
        block: "vsphere_credential_config",
        name: "vmwarevsphere",
        pointer: "/vmwarevspherecredentialConfig",
        doc: "A vCenter login.",
        secrets: &[secret!("password", "password", "The user's password.")],
        settings: &[
            Field::text("vcenter", "/vcenter", "The host name or address of vCenter.").identifying(),
            Field::text("vcenter_port", "/vcenterPort", "The port of vCenter.").assumed(Literal::Text("443")),
            Field::text("username", "/username", "The vCenter user.").identifying(),
        ],
    },
];

impl Driver {
    pub fn named(name: &str) -> Option<&'static Self> {
        // Upstream has had the shorter name since 13.2.
        let name = match name {
            "google" => "googlekubernetesengine",
            name => name,
        };
        DRIVERS.iter().find(|driver| driver.name == name)
    }

    /// The driver whose block is written; `None` while that is unknown.
    pub fn written_in(value: &Value) -> Option<&'static Self> {
        DRIVERS
            .iter()
            .find(|driver| !value.get(driver.block).items().is_empty())
    }

    pub fn secret_arguments(&self) -> impl Iterator<Item = SecretArgument> {
        self.secrets.iter().map(|secret| secret.argument)
    }

    /// The name of the driver's member of the flat form.
    pub fn member(&self) -> &'static str {
        self.pointer.trim_start_matches('/')
    }
}
