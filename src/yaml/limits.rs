//! The most that one text may cost.

/// The longest text that is read. Kubernetes stores no object above about 1.5 MiB.
pub const MAX_BYTES: usize = 8 << 20;

/// The deepest nesting, aliases included. With the levels of the cluster object around it, a
/// value stays under the 128 that `serde_json` reads when Rancher sends it back.
pub const MAX_DEPTH: usize = 100;

/// The most keys and values that all the aliases of a text may stand for.
pub const MAX_ALIASED_VALUES: usize = 500_000;

/// The most bytes of keys and values that all the aliases of a text may stand for.
pub const MAX_ALIASED_BYTES: usize = 16 << 20;
