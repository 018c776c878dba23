//! The places in a cluster that several rules read.

pub const VERSION: &str = "/spec/kubernetesVersion";
pub const AUTH_ENDPOINT: &str = "/spec/localClusterAuthEndpoint/enabled";
pub const TEMPLATE: &str = "/spec/defaultPodSecurityAdmissionConfigurationTemplateName";
pub const GLOBAL: &str = "/spec/rkeConfig/machineGlobalConfig";
pub const SELECTED: &str = "/spec/rkeConfig/machineSelectorConfig";
pub const FILES: &str = "/spec/rkeConfig/machineSelectorFiles";
pub const MANIFEST: &str = "/spec/rkeConfig/additionalManifest";
pub const CHARTS: &str = "/spec/rkeConfig/chartValues";
pub const STACK: &str = "/spec/rkeConfig/networking/stackPreference";
pub const DIRECTORIES: &str = "/spec/rkeConfig/dataDirectories";
pub const VARIABLES: &str = "/spec/agentEnvVars";
