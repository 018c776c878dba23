//! What differs between releases of Rancher, as one table.

/// Major, minor and patch.
type Numbers = [u32; 3];

const FIRST: Numbers = [0; 3];
const NEVER: Numbers = [u32::MAX; 3];

/// Something that only some releases do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Behaviour {
    /// A cluster that loses its finalizers loses its machines.
    EmptyApply,
    /// Under a pod security template, each write sends `kube-apiserver-arg` through a Go map.
    ShufflesArguments,
    /// Each write drops repeated flags, and those without a value, from `kube-apiserver-arg`.
    DropsArguments,
    /// The webhook fails on an empty `kube-apiserver-arg`.
    FailsOnNoArguments,
    ChecksRestores,
    /// A machine keeps its last health while its cluster is out of reach.
    FreezesHealth,
    OperationsDrain,
    /// No snapshot is listed while a rollout waits.
    ListsSnapshotsLate,
    /// New labels, taints or roles of a pool replace its machines.
    PoolLabelsReplace,
    /// Every worker joins the first control-plane machine by name, so a new one can restart them.
    RejoinsWorkers,
    /// No stack preference means `dual`, and not `ipv4`.
    DualStackByDefault,
    KeepsEmptyPools,
    /// The cluster's CRD limits lengths and ranges.
    LimitsValues,
    /// `data_directories` has taken the place of the variable `CATTLE_AGENT_VAR_DIR`.
    DataDirectories,
    /// The webhook refuses a new space in `NO_PROXY`.
    ChecksNoProxy,
    AgentScheduling,
    PoolAutoscaling,
    S3Retention,
    TokenLifetimes,
    /// Registration tokens rotate unless a feature flag says otherwise.
    RotatesTokens,
    /// There are `ext/` API keys, and `/v3/tokens` does not know them.
    HidesExtensionKeys,
    /// `/v1` lists from a SQL cache, which ignores `labelSelector`.
    SqlCache,
}

impl Behaviour {
    /// From each first release, up to and without each second.
    #[rustfmt::skip]
    fn spans(self) -> &'static [(Numbers, Numbers)] {
        match self {
            Self::EmptyApply | Self::RejoinsWorkers => &[(FIRST, [2, 7, 5])],
            Self::PoolLabelsReplace => &[(FIRST, [2, 7, 7])],
            Self::ShufflesArguments => &[(FIRST, [2, 10, 7]), ([2, 11, 0], [2, 11, 3])],
            Self::DropsArguments => &[([2, 10, 7], [2, 11, 0]), ([2, 11, 3], [2, 11, 7]), ([2, 12, 0], [2, 12, 3])],
            Self::FailsOnNoArguments => &[([2, 11, 7], [2, 12, 0]), ([2, 12, 3], NEVER)],
            Self::FreezesHealth => &[(FIRST, [2, 14, 0])],
            Self::OperationsDrain => &[(FIRST, [2, 12, 0])],
            Self::AgentScheduling => &[([2, 11, 0], NEVER)],
            Self::DataDirectories => &[([2, 9, 0], NEVER)],
            Self::ChecksNoProxy | Self::LimitsValues | Self::SqlCache => &[([2, 12, 0], NEVER)],
            Self::HidesExtensionKeys => &[([2, 12, 0], [2, 15, 0])],
            Self::DualStackByDefault | Self::KeepsEmptyPools | Self::PoolAutoscaling => &[([2, 13, 0], NEVER)],
            Self::TokenLifetimes => &[([2, 13, 8], [2, 14, 0]), ([2, 14, 4], NEVER)],
            Self::ChecksRestores | Self::S3Retention => &[([2, 14, 0], NEVER)],
            Self::ListsSnapshotsLate | Self::RotatesTokens => &[([2, 15, 0], NEVER)],
        }
    }
}

/// Rancher's own version, such as `v2.12.3`.
#[derive(Clone, Debug)]
pub struct ServerVersion(pub String);

impl ServerVersion {
    /// The head of a release branch counts as its last patch; other builds have no numbers.
    pub fn numbers(&self) -> Option<Numbers> {
        let release = self.0.trim_start_matches('v').split(['-', '+']).next()?;
        let numbers = release.split('.').map(|number| number.parse().ok());
        match *numbers.collect::<Option<Vec<_>>>()? {
            [major, minor, patch] => Some([major, minor, patch]),
            [major, minor] => Some([major, minor, u32::MAX]),
            _ => None,
        }
    }

    /// A build without numbers comes from the main branch, so it is newer than any release.
    pub fn has(&self, behaviour: Behaviour) -> bool {
        let numbers = self.numbers().unwrap_or([u32::MAX, 0, 0]);
        let mut spans = behaviour.spans().iter();
        spans.any(|(first, end)| (*first..*end).contains(&numbers))
    }
}

#[cfg(test)]
mod tests {
    use super::Behaviour::{DropsArguments, FailsOnNoArguments, ShufflesArguments};
    use super::*;

    #[test]
    fn each_release_has_one_of_three_webhooks() {
        for (expected, versions) in [
            (
                ShufflesArguments,
                "v2.7.4 v2.9.12 v2.9-0a1b-head v2.10.6 v2.11.0 v2.11.2",
            ),
            (
                DropsArguments,
                "v2.10.7 v2.10.12 v2.11.3 v2.11.6 v2.12.0 v2.12.2-rc1",
            ),
            (
                FailsOnNoArguments,
                "v2.11.7 v2.12.3 v2.13.0 v2.15.0 v3.0.0 main-head",
            ),
        ] {
            for version in versions.split(' ') {
                let mut found = vec![ShufflesArguments, DropsArguments, FailsOnNoArguments];
                found.retain(|webhook| ServerVersion(version.into()).has(*webhook));
                assert_eq!(found, [expected], "{version}");
            }
        }
    }
}
