//! The Rancher releases that the stand-in imitates.

/// Which Rancher to imitate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Profile {
    /// 2.7.4: a CRD without list keys or newer fields, `v1beta1` machines, `kube-apiserver-arg`
    /// shuffled under a pod security template, a cluster `Ready` that stays true through
    /// rollouts, and the empty apply when finalizers are erased.
    V2_7,
    /// 2.15.0: the `{token}` placeholder, tokens that expire, `v1beta2` machines,
    /// `ext.cattle.io` kubeconfigs, a fourth finalizer and a stricter webhook.
    #[default]
    V2_15,
}

impl Profile {
    pub const BOTH: [Self; 2] = [Self::V2_15, Self::V2_7];

    pub fn version(self) -> &'static str {
        match self {
            Self::V2_7 => "v2.7.4",
            Self::V2_15 => "v2.15.0",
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
        match self {
            Self::V2_7 => &ALL[..3],
            Self::V2_15 => &ALL,
        }
    }

    pub(crate) fn is_old(self) -> bool {
        self == Self::V2_7
    }
}
