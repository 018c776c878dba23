//! The Rancher releases that the stand-in imitates, as a table of behaviours.
//!
//! Each row is read from rancher/rancher at the eight tags, and from the rancher/webhook,
//! rancher/steve and Cluster API that each pins. The file that asks for a row names its source.

use std::env;

/// Which Rancher to imitate: 2.7.4, or the latest patch release of a minor version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Profile {
    V2_7,
    V2_9,
    V2_10,
    V2_11,
    V2_12,
    V2_13,
    V2_14,
    #[default]
    V2_15,
}

/// Something that only some releases do. The rest of the stand-in asks for these, and never for a
/// version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Behaviour {
    /// Nodes may trust only the CA in `cacerts`, by the setting `agent-tls-mode`.
    StrictAgentTls,
    /// API keys and kubeconfigs expire by default.
    TokensExpire,
    /// The proxy to downstream clusters takes a bad token for an anonymous user, and answers 403.
    AnonymousDownstream,
    /// `ext.cattle.io` serves API keys and kubeconfigs.
    ExtTokens,
    /// `/v3/tokens` knows an API key from `ext.cattle.io`.
    ExtKeyOnV3Tokens,
    /// A registration token keeps its `ttl`, and is stored with `{token}` in its commands.
    RegistrationTtl,
    /// Registration tokens rotate: `crt-token-ttl-rotation` is on by default.
    RegistrationRotation,
    /// The Google driver has options for firewall rules and labels.
    GoogleFirewallOptions,
    /// The EC2 driver has options for IPv6.
    Ec2Ipv6Options,
    /// A cluster without finalizers has its control plane and machines deleted.
    EmptyApply,
    /// Cluster API is served as `v1beta2`. Before that, a machine's health freezes while its
    /// cluster is out of reach.
    ClusterApiV1Beta2,
    /// A `v1beta1` deployment has the newer counts too, under `status.v1beta2`.
    V1Beta2Preview,
    /// The planner does nothing until there is a machine for each role.
    PlannerNeedsAllRoles,
    /// A drain depends on a hash of its own, which an operation's plan and a new server to join
    /// leave alone. Before that, any change of the restart stamp drains.
    DrainHash,
    /// Without a stack preference, nodes reach their own services at `localhost`, as with `dual`.
    DualStackByDefault,
    /// A waiting planner holds the cluster's Beacon, and no snapshot is listed meanwhile.
    Beacon,
    /// A restore cleans up pods and nodes, in phases of their own.
    RestoreCleanup,
    /// Snapshot objects come from `ETCDSnapshotFile`s, not from a ConfigMap.
    SnapshotFiles,
    /// A cluster has agent customizations, and limits on host names.
    AgentCustomization,
    /// A cluster has data directories and a stack preference, and no pod security policy.
    DataDirectories,
    /// An agent's customization has a priority class and a disruption budget.
    AgentScheduling,
    /// A pool has sizes for the autoscaler.
    PoolAutoscaling,
    /// Snapshots in S3 have a retention of their own.
    S3Retention,
    /// A pool has user data.
    PoolUserdata,
    /// A cluster customizes its own webhook.
    WebhookCustomization,
    /// The CRDs are files, with limits and with pools keyed by name. Before that they were
    /// generated at run time from Go types, which wrote unset drain options as zeros.
    StaticCrds,
    /// A controller annotates each cluster with its display name.
    DisplayName,
    /// A fourth finalizer keeps a cluster until its Cluster API objects are gone.
    CleanupFinalizer,
    /// A cluster's `Provisioned` and `Updated` are always its control plane's `Ready`.
    ProvisionedFollowsRollout,
    /// So is its `Ready`, and it has no `Connected`. Before that, both came from the management
    /// cluster once the control plane was stable.
    ReadyFollowsRollout,
    /// A pool of quantity 0 has a deployment.
    KeepsEmptyPools,
    /// A pool's labels, taints and roles reach its machines without replacing them.
    PoolLabelsInPlace,
    /// A standard user may create Secrets in any namespace, and not just credentials.
    SecretsAnywhere,
    /// A standard user may create Secrets in `fleet-default`.
    SecretsInWorkspace,
    /// `/v1` lists from a SQL cache, which ignores `labelSelector`.
    SqlCache,
    /// `/v1` passes on a merge patch. Before that it sent it as a strategic one.
    SteveMergePatch,
    /// Under a pod security template, `kube-apiserver-arg` goes through a Go map. Also up to
    /// 2.10.6, and from 2.11.0 to 2.11.2.
    WebhookShufflesArguments,
    /// `kube-apiserver-arg` keeps its order, but loses repeated flags and those without a value.
    /// Also from 2.11.3 to 2.11.6, and from 2.12.0 to 2.12.2.
    WebhookDropsArguments,
    /// `kube-apiserver-arg` stays as it is, but an empty one is an error.
    WebhookKeepsArguments,
    /// The webhook works out its patch from a typed copy of the request, not from the request.
    WebhookPatchesTypedCopy,
    /// The webhook limits the names of pools, and puts back a `dynamicSchemaSpec`.
    WebhookGuardsPools,
    /// The annotation `no-creator-rbac` takes the place of the creator's.
    WebhookAllowsNoCreator,
    /// The credential for snapshots must exist.
    WebhookChecksS3Credential,
    /// `NO_PROXY` may not gain a space.
    WebhookChecksNoProxy,
    /// `rkeConfig` can be neither added nor removed.
    WebhookGuardsRkeConfig,
    /// A restore that takes its spec from a snapshot needs one that has it.
    WebhookChecksRestore,
}

impl Behaviour {
    /// One column for each of [`Profile::ALL`].
    #[rustfmt::skip]
    fn row(self) -> [u8; 8] {
        match self {
            //                                  2.7 9  10 11 12 13 14 15
            Self::StrictAgentTls =>             [0, 1, 1, 1, 1, 1, 1, 1],
            Self::TokensExpire =>               [0, 1, 1, 1, 1, 1, 1, 1],
            Self::AnonymousDownstream =>        [0, 1, 1, 1, 1, 1, 1, 1],
            Self::ExtTokens =>                  [0, 0, 0, 0, 1, 1, 1, 1],
            Self::ExtKeyOnV3Tokens =>           [0, 0, 0, 0, 0, 0, 0, 1],
            Self::RegistrationTtl =>            [0, 0, 0, 0, 0, 1, 1, 1],
            Self::RegistrationRotation =>       [0, 0, 0, 0, 0, 0, 0, 1],
            Self::GoogleFirewallOptions =>      [0, 0, 0, 0, 1, 1, 1, 1],
            Self::Ec2Ipv6Options =>             [0, 0, 0, 0, 0, 1, 1, 1],
            Self::EmptyApply =>                 [1, 0, 0, 0, 0, 0, 0, 0],
            Self::ClusterApiV1Beta2 =>          [0, 0, 0, 0, 0, 0, 1, 1],
            Self::V1Beta2Preview =>             [0, 0, 0, 1, 1, 1, 0, 0],
            Self::PlannerNeedsAllRoles =>       [0, 1, 1, 1, 1, 1, 1, 1],
            Self::DrainHash =>                  [0, 0, 0, 0, 1, 1, 1, 1],
            Self::DualStackByDefault =>         [0, 0, 0, 0, 0, 1, 1, 1],
            Self::Beacon =>                     [0, 0, 0, 0, 0, 0, 0, 1],
            Self::RestoreCleanup =>             [0, 1, 1, 1, 1, 1, 1, 1],
            Self::SnapshotFiles =>              [0, 0, 0, 1, 1, 1, 1, 1],
            Self::AgentCustomization =>         [0, 1, 1, 1, 1, 1, 1, 1],
            Self::DataDirectories =>            [0, 1, 1, 1, 1, 1, 1, 1],
            Self::AgentScheduling =>            [0, 0, 0, 1, 1, 1, 1, 1],
            Self::PoolAutoscaling =>            [0, 0, 0, 0, 0, 1, 1, 1],
            Self::S3Retention =>                [0, 0, 0, 0, 0, 0, 1, 1],
            Self::PoolUserdata =>               [0, 0, 0, 0, 0, 0, 1, 1],
            Self::WebhookCustomization =>       [0, 0, 0, 0, 0, 0, 0, 1],
            Self::StaticCrds =>                 [0, 0, 0, 0, 1, 1, 1, 1],
            Self::DisplayName =>                [0, 0, 0, 1, 1, 1, 1, 1],
            Self::CleanupFinalizer =>           [0, 0, 0, 0, 0, 0, 0, 1],
            Self::ProvisionedFollowsRollout =>  [0, 1, 1, 1, 1, 1, 1, 1],
            Self::ReadyFollowsRollout =>        [0, 0, 0, 0, 0, 0, 0, 1],
            Self::KeepsEmptyPools =>            [0, 0, 0, 0, 0, 1, 1, 1],
            Self::PoolLabelsInPlace =>          [0, 1, 1, 1, 1, 1, 1, 1],
            Self::SecretsAnywhere =>            [1, 0, 0, 0, 0, 0, 0, 0],
            Self::SecretsInWorkspace =>         [1, 0, 1, 1, 1, 1, 1, 1],
            Self::SqlCache =>                   [0, 0, 0, 0, 1, 1, 1, 1],
            Self::SteveMergePatch =>            [0, 0, 0, 0, 0, 0, 1, 1],
            Self::WebhookShufflesArguments =>   [1, 1, 0, 0, 0, 0, 0, 0],
            Self::WebhookDropsArguments =>      [0, 0, 1, 0, 0, 0, 0, 0],
            Self::WebhookKeepsArguments =>      [0, 0, 0, 1, 1, 1, 1, 1],
            Self::WebhookPatchesTypedCopy =>    [0, 1, 1, 1, 1, 1, 1, 1],
            Self::WebhookGuardsPools =>         [0, 1, 1, 1, 1, 1, 1, 1],
            Self::WebhookAllowsNoCreator =>     [0, 0, 1, 1, 1, 1, 1, 1],
            Self::WebhookChecksS3Credential =>  [0, 0, 0, 1, 1, 1, 1, 1],
            Self::WebhookChecksNoProxy =>       [0, 0, 0, 0, 1, 1, 1, 1],
            Self::WebhookGuardsRkeConfig =>     [0, 0, 0, 0, 1, 1, 1, 1],
            Self::WebhookChecksRestore =>       [0, 0, 0, 0, 0, 0, 1, 1],
        }
    }
}

impl Profile {
    pub const ALL: [Self; 8] = [
        Self::V2_7,
        Self::V2_9,
        Self::V2_10,
        Self::V2_11,
        Self::V2_12,
        Self::V2_13,
        Self::V2_14,
        Self::V2_15,
    ];

    /// The newest and the oldest.
    pub const BOTH: [Self; 2] = [Self::V2_15, Self::V2_7];

    pub fn has(self, behaviour: Behaviour) -> bool {
        behaviour.row()[self as usize] == 1
    }

    pub fn version(self) -> &'static str {
        [
            "v2.7.4", "v2.9.12", "v2.10.12", "v2.11.16", "v2.12.12", "v2.13.8", "v2.14.4",
            "v2.15.0",
        ][self as usize]
    }

    /// Such as `2.12`.
    pub fn minor(self) -> &'static str {
        minor_of(self.version())
    }

    /// The profile for `2.12`, or for any `v2.12.3`.
    pub fn named(version: &str) -> Option<Self> {
        let named = |profile: &Self| profile.minor() == minor_of(version);
        Self::ALL.into_iter().find(named)
    }

    /// The versions that `RIG_RANCHER` lists, such as `2.9,2.12` or `all`; or else `usual`.
    pub fn chosen_or(usual: &[Self]) -> Vec<Self> {
        let named = |name| {
            Self::named(name).unwrap_or_else(|| panic!("RIG_RANCHER: there is no Rancher {name}"))
        };
        match env::var("RIG_RANCHER").as_deref() {
            Err(_) => usual.to_vec(),
            Ok("all") => Self::ALL.to_vec(),
            Ok(list) => list.split(',').map(named).collect(),
        }
    }

    /// The finalizers that Rancher puts on a cluster.
    pub fn finalizers(self) -> &'static [&'static str] {
        const ALL: [&str; 4] = [
            "wrangler.cattle.io/provisioning-cluster-remove",
            "wrangler.cattle.io/rke-cluster-remove",
            "wrangler.cattle.io/cloud-config-secret-remover",
            "auth.cattle.io/capi-resources-cleanup",
        ];
        &ALL[..3 + usize::from(self.has(Behaviour::CleanupFinalizer))]
    }
}

fn minor_of(version: &str) -> &str {
    let version = version.trim_start_matches('v');
    let end = version.match_indices('.').nth(1);
    end.map_or(version, |(end, _)| &version[..end])
}
