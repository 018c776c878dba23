//! The arguments of a cluster, and where each one lives in Rancher's object.

mod agents;
mod api_server_args;
pub mod injected;
mod pools;
mod rke_config;
pub mod selectors;
#[cfg(test)]
mod tests;
pub mod triggers;
mod upgrades;

use serde_json::{Value as Json, json};

pub use api_server_args::ApiServerArgs;

use crate::fields::{self, Field, Layout, Literal};
use crate::kube::Object;
use crate::rancher::DEFAULT_NAMESPACE;
use crate::terraform::Value;

pub const FIELDS: &[Field] = &[
    Field::text("name", "/metadata/name", "The cluster's name in Rancher.")
        .identifying()
        .forces_replacement(),
    Field::text(
        "fleet_namespace",
        "/metadata/namespace",
        "The Fleet workspace that holds the cluster.",
    )
    .assumed(Literal::Text(DEFAULT_NAMESPACE))
    .forces_replacement(),
    Field::labels("/metadata/labels"),
    Field::annotations("/metadata/annotations"),
    Field::text(
        "kubernetes_version",
        "/spec/kubernetesVersion",
        "The RKE2 or K3s version, such as `v1.32.5+rke2r1` or `v1.32.5+k3s1`. A change restarts \
         every node in place.",
    )
    .required(),
    Field::text(
        "cloud_credential_secret_name",
        "/spec/cloudCredentialSecretName",
        "The id of the cloud credential for pools that name none.",
    ),
    Field::text(
        "default_pod_security_admission_configuration_template_name",
        "/spec/defaultPodSecurityAdmissionConfigurationTemplateName",
        "A pod security template, such as `rancher-restricted`. A change restarts the servers.",
    ),
    Field::text(
        "default_cluster_role_for_project_members",
        "/spec/defaultClusterRoleForProjectMembers",
        "The cluster role that members of any project get.",
    ),
    Field::flag(
        "enable_network_policy",
        "/spec/enableNetworkPolicy",
        "Isolate the networks of projects from each other.",
    )
    .sticky(),
    Field::blocks(
        "agent_env_vars",
        "/spec/agentEnvVars",
        Layout::Keyed("name"),
        ENV_VAR,
        "Environment variables of Rancher's agents. They are part of the node commands, which \
         change with them. Proxy variables and those that start with `RKE2_` restart every node \
         without draining.",
    ),
    Field::block(
        "local_auth_endpoint",
        "/spec/localClusterAuthEndpoint",
        AUTH_ENDPOINT,
        "The authorized cluster endpoint, which reaches the API server without going through \
         Rancher.",
    ),
    Field::blocks(
        "cluster_agent_deployment_customization",
        "/spec/clusterAgentDeploymentCustomization",
        Layout::First,
        agents::CUSTOMIZATION,
        "Scheduling and resources of Rancher's cluster agent.",
    ),
    Field::blocks(
        "fleet_agent_deployment_customization",
        "/spec/fleetAgentDeploymentCustomization",
        Layout::First,
        agents::CUSTOMIZATION,
        "Scheduling and resources of the Fleet agent.",
    ),
    // Without it Rancher takes a cluster for an imported one.
    Field::block(
        "rke_config",
        "/spec/rkeConfig",
        rke_config::RKE_CONFIG,
        "How RKE2 or K3s is set up.",
    )
    .always_sent(),
];

const ENV_VAR: &[Field] = &[
    Field::text("name", "/name", "The variable's name.").identifying(),
    Field::text("value", "/value", "The variable's value.").required(),
];

const AUTH_ENDPOINT: &[Field] = &[
    Field::flag(
        "enabled",
        "/enabled",
        "Turn the endpoint on. A change restarts the servers.",
    ),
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
];

/// The cluster object that a value of [`FIELDS`] stands for.
pub fn encode(value: &Value) -> Object {
    let mut object = json!({"spec": {"rkeConfig": {}}});
    fields::write(FIELDS, &Value::Null, value, &mut object);
    Object(object)
}

/// The arguments in which two cluster specs differ, however Rancher has respelled them.
pub fn differences(a: &Json, b: &Json) -> Vec<String> {
    if a == b {
        return Vec::new();
    }
    let (a, mut b) = (json!({"spec": a}), json!({"spec": b}));
    injected::hide_rounding(&mut b, &a);
    // A refresh sees only the blocks that its value has, so look from both sides.
    let seen_from = |first: &Json, second: &Json| {
        let value = fields::read_all(FIELDS, first);
        fields::differences(FIELDS, &value, &fields::refresh(FIELDS, &value, second))
    };
    let mut paths = [seen_from(&a, &b), seen_from(&b, &a)].concat();
    paths.sort();
    paths.dedup();
    paths
}
