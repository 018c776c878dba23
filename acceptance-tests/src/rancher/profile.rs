//! The Rancher releases that the stand-in imitates, as a table of behaviours.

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
            Self::PlannerNeedsAllRoles =>       [0, 1, 1, 1, 1, 1, 1, 1],
            Self::DrainHash =>                  [0, 0, 0, 0, 1, 1, 1, 1],
            Self::DualStackByDefault =>         [0, 0, 0, 0, 0, 1, 1, 1],
            Self::Beacon =>                     [0, 0, 0, 0, 0, 0, 0, 1],
            Self::RestoreCleanup =>             [0, 1, 1, 1, 1, 1, 1, 1],
            Self::SnapshotFiles =>              [0, 0, 0, 1, 1, 1, 1, 1],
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
        if self.is_old() { &ALL[..3] } else { &ALL }
    }

    pub(crate) fn is_old(self) -> bool {
        self == Self::V2_7
    }
}

fn minor_of(version: &str) -> &str {
    let version = version.trim_start_matches('v');
    let end = version.match_indices('.').nth(1);
    end.map_or(version, |(end, _)| &version[..end])
}
