//! The blocks that start one-off operations.
//!
//! Rancher fires on any difference in these, so the ordinary write leaves them out and
//! `operations` sends them. In state they repeat the configuration.

use crate::fields::{Codec, Field, Rule};

const GENERATION: Field = Field::count(
    "generation",
    "/generation",
    "The operation runs once each time this rises above every value it has had. Creating the \
     cluster, lowering it, and removing or re-adding the block run nothing.",
)
.required();

pub const SNAPSHOT: Field = Field::block(
    "etcd_snapshot_create",
    "/etcdSnapshotCreate",
    &[GENERATION],
    "Takes a snapshot on every etcd node, with a copy in S3 if that is configured.",
)
.unsent();

pub const RESTORE: Field = Field::block(
    "etcd_snapshot_restore",
    "/etcdSnapshotRestore",
    &[RESTORE_NAME, RESTORE_MODE, GENERATION],
    "Restores an etcd snapshot. The whole cluster goes down meanwhile, workloads included.",
)
.unsent();

pub const RESTORE_NAME: Field = Field::text(
    "name",
    "/name",
    "The snapshot's name, as `rke2_etcd_snapshots` gives it.",
)
.required();

pub const RESTORE_MODE: Field = Field::text(
    "restore_rke_config",
    "/restoreRKEConfig",
    "What to roll back besides the data. If you roll back the version or all settings, change the \
     cluster's configuration to match the snapshot.",
)
.rule(Rule::OneOf(&["none", "kubernetesVersion", "all"]));

pub const ROTATE_CERTIFICATES: Field = Field::block(
    "rotate_certificates",
    "/rotateCertificates",
    &[SERVICES, GENERATION],
    "Rotates certificates, restarting one node at a time. Rancher up to 2.11 also drains each node \
     if `upgrade_strategy` enables drains, and later versions do not. CAs are not rotated.",
)
.unsent();

pub const SERVICES: Field = Field::new(
    "services",
    "/services",
    Codec::TextSet,
    "The services whose certificates to rotate, such as `api-server`, `etcd` or `kubelet`. Empty \
     means all.",
);

pub const ROTATE_KEYS: Field = Field::block(
    "rotate_encryption_keys",
    "/rotateEncryptionKeys",
    &[GENERATION],
    "Takes a snapshot, then rotates the keys that encrypt Secrets. Each server restarts three \
     times.",
)
.unsent();
