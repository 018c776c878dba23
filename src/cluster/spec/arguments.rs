//! The arguments at the top level of a cluster, and the object that they stand for.

use std::sync::LazyLock;

use serde_json::{Value as Json, json};

use super::rke_config::{self, AUTH_ENDPOINT};
use super::{agents, injected};
use crate::fields::{self, Field, Kind, Layout, Literal, Scope};
use crate::kube::{Object, is_blank};
use crate::rancher::DEFAULT_NAMESPACE;
use crate::terraform::{Path, Value};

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

/// Every field outside a list, with its place in the cluster.
pub static DECLARED: LazyLock<Vec<Declared>> =
    LazyLock::new(|| within(FIELDS, "", &Path::default()));

/// A field whose line in a table says what a change of it does.
pub struct Declared {
    pub field: &'static Field,
    pub pointer: String,
    pub path: Path,
}

impl Declared {
    /// Its value without what is blank. An empty object stays, since Rancher renders a file for one.
    pub fn value_in(&self, cluster: &Object) -> Json {
        match cluster.at(&self.pointer) {
            Json::Object(members) => {
                let set = members.iter().filter(|(_, member)| !is_blank(member));
                set.map(|(key, member)| (key, member.clone())).collect()
            }
            value if is_blank(value) => Json::Null,
            value => value.clone(),
        }
    }
}

fn within(fields: &'static [Field], pointer: &str, path: &Path) -> Vec<Declared> {
    let mut all = Vec::new();
    for field in fields.iter().filter(|field| !field.unsent) {
        let pointer = format!("{pointer}{}", field.pointer);
        let path = path.attribute(field.name);
        if let Kind::Blocks(layout, inner) = field.kind
            && layout.is_single()
        {
            all.extend(within(inner, &pointer, &path.index(0)));
        }
        all.push(Declared {
            field,
            pointer,
            path,
        });
    }
    all
}
