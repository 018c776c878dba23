//! The arguments at the top level of a cluster.

use super::agents;
use super::rke_config::{self, AUTH_ENDPOINT};
use crate::fields::{Field, Layout, Literal, Scope};
use crate::rancher::DEFAULT_NAMESPACE;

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
        "The RKE2 or K3s version, such as `v1.32.5+rke2r1` or `v1.32.5+k3s1`.",
    )
    .required()
    .restarts(Scope::All),
    Field::text(
        "cloud_credential_secret_name",
        "/spec/cloudCredentialSecretName",
        "The id of the cloud credential for pools that name none.",
    ),
    Field::text(
        "default_pod_security_admission_configuration_template_name",
        "/spec/defaultPodSecurityAdmissionConfigurationTemplateName",
        "A pod security template, such as `rancher-restricted`. Adding or removing one restarts \
         every server.",
    )
    .restarts(Scope::ControlPlane),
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
    )
    .rendered(),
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
