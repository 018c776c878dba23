//! The management objects that the stand-in keeps in memory, and not in kube-apiserver.
//!
//! `management.rs` and `registration.rs` draw them, and name the sources that they follow.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;

use super::kind::Key;

/// By id, such as `c-m-bcdfghjk`.
pub(crate) type Management = BTreeMap<String, ManagementCluster>;

#[derive(Clone)]
pub(crate) struct ManagementCluster {
    pub id: String,
    pub key: Key,
    pub tokens: BTreeMap<String, RegistrationToken>,
}

#[derive(Clone)]
pub(crate) struct RegistrationToken {
    pub name: String,
    pub secret: String,
    /// What the creator sent: `ttl` in minutes, `labels` and `annotations`.
    pub request: Value,
    pub created: Timestamp,
    pub expires: Option<Timestamp>,
    /// The secret before the last rotation, and when it stops working.
    pub previous: Option<(String, Timestamp)>,
}
