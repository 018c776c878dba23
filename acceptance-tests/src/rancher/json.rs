//! Small readers and writers for Kubernetes objects held as JSON.

use std::io::{Read, Write};

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::{Value, json};

pub(crate) const CLUSTER_SPEC: &str = "rke.cattle.io/cluster-spec";
pub(crate) const CREATOR: &str = "field.cattle.io/creatorId";
pub(crate) const NO_CREATOR_RBAC: &str = "field.cattle.io/no-creator-rbac";

pub(crate) trait Json {
    /// The string, or `""` for anything else.
    fn text(&self) -> &str;
    /// The list's items, or none for anything else.
    fn items(&self) -> &[Value];
    /// The object's fields, or none for anything else.
    fn fields(&self) -> impl Iterator<Item = (&String, &Value)>;
    fn take_field(&mut self, key: &str) -> Option<Value>;
    fn name(&self) -> &str;
    fn label(&self, key: &str) -> &str;
    fn annotation(&self, key: &str) -> &str;
    fn is_deleting(&self) -> bool;
}

impl Json for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn fields(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.as_object().into_iter().flatten()
    }

    fn take_field(&mut self, key: &str) -> Option<Value> {
        self.as_object_mut()?.remove(key)
    }

    fn name(&self) -> &str {
        self["metadata"]["name"].text()
    }

    fn label(&self, key: &str) -> &str {
        self["metadata"]["labels"][key].text()
    }

    fn annotation(&self, key: &str) -> &str {
        self["metadata"]["annotations"][key].text()
    }

    fn is_deleting(&self) -> bool {
        !self["metadata"]["deletionTimestamp"].is_null()
    }
}

/// Sets a list, or leaves it out if it is empty.
pub(crate) fn set_list(parent: &mut Value, key: &str, list: Value) {
    if list.items().is_empty() {
        parent.take_field(key);
    } else {
        parent[key] = list;
    }
}

/// Wrangler's `convert.ToString`: a list stands for its first item, and the text is trimmed.
pub(crate) fn to_text(value: &Value) -> String {
    match if value.is_array() { &value[0] } else { value } {
        Value::Null => String::new(),
        Value::String(text) => text.trim().to_owned(),
        other => other.to_string(),
    }
}

/// One of an object's `status.conditions`, or null if it is absent.
pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    condition_in(&object["status"], kind)
}

pub(crate) fn condition_in<'a>(status: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = status["conditions"].items().iter();
    conditions
        .find(|condition| condition["type"] == kind)
        .unwrap_or(&Value::Null)
}

/// The status, reason and message of a condition.
#[derive(Clone, Copy)]
pub(crate) struct ConditionStatus<'a>(pub &'a str, pub &'a str, pub &'a str);

impl<'a> ConditionStatus<'a> {
    pub const TRUE: Self = Self("True", "", "");
    pub const FALSE: Self = Self("False", "", "");

    pub fn of(holds: bool) -> Self {
        if holds { Self::TRUE } else { Self::FALSE }
    }

    pub fn waiting(message: &'a str) -> Self {
        Self("Unknown", "Waiting", message)
    }

    pub fn copied(condition: &'a Value) -> Self {
        Self(
            condition["status"].text(),
            condition["reason"].text(),
            condition["message"].text(),
        )
    }
}

/// Sets a condition, leaving its time alone unless it changes.
pub(crate) fn set_condition(
    status: &mut Value,
    kind: &str,
    ConditionStatus(value, reason, message): ConditionStatus,
) {
    let ConditionStatus(old_value, old_reason, old_message) =
        ConditionStatus::copied(condition_in(status, kind));
    if (old_value, old_reason, old_message) == (value, reason, message) {
        return;
    }
    let mut condition = json!({"type": kind, "status": value, "lastUpdateTime": now()});
    for (key, text) in [("reason", reason), ("message", message)] {
        if !text.is_empty() {
            condition[key] = text.into();
        }
    }
    let mut conditions = status["conditions"].items().to_vec();
    match conditions.iter_mut().find(|old| old["type"] == kind) {
        Some(old) => *old = condition,
        None => conditions.push(condition),
    }
    status["conditions"] = conditions.into();
}

/// Sets a condition in Cluster API's way: its time moves only with its status.
pub(crate) fn set_capi_condition(
    status: &mut Value,
    kind: &str,
    ConditionStatus(value, reason, message): ConditionStatus,
) {
    let old = condition_in(status, kind);
    let since = if old["status"] == value {
        old["lastTransitionTime"].clone()
    } else {
        now().into()
    };
    let new = json!({"type": kind, "status": value, "reason": reason, "message": message, "lastTransitionTime": since});
    let mut conditions = status["conditions"].items().to_vec();
    match conditions.iter_mut().find(|old| old["type"] == kind) {
        Some(old) => *old = new,
        None => conditions.push(new),
    }
    status["conditions"] = conditions.into();
}

pub(crate) fn now() -> String {
    rfc3339(Timestamp::now())
}

pub(crate) fn rfc3339(time: Timestamp) -> String {
    format!("{time:.0}")
}

/// Random characters from the alphabet of Kubernetes' generated names.
pub(crate) fn random(length: usize) -> String {
    const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    (0..length)
        .map(|_| char::from(ALPHABET[fastrand::usize(..ALPHABET.len())]))
        .collect()
}

pub(crate) fn sha256(text: &str) -> Vec<u8> {
    digest(&SHA256, text.as_bytes()).as_ref().to_vec()
}

pub(crate) fn sha256_hex(text: &str) -> String {
    sha256(text)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

pub(crate) fn to_base64(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

pub(crate) fn from_base64(text: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()
}

/// Base64 of gzip of JSON, as Rancher embeds a cluster's spec.
pub(crate) fn pack(value: &Value) -> String {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder
        .write_all(value.to_string().as_bytes())
        .expect("write to memory");
    to_base64(encoder.finish().expect("write to memory"))
}

/// The cluster spec that an `ETCDSnapshot` carries, if it has a readable one.
pub(crate) fn embedded_spec(snapshot: &Value) -> Option<Value> {
    let metadata = from_base64(snapshot["snapshotFile"]["metadata"].text())?;
    let metadata: Value = serde_json::from_str(&metadata).ok()?;
    let compressed = BASE64_STANDARD
        .decode(metadata["provisioning-cluster-spec"].text())
        .ok()?;
    let mut spec = String::new();
    flate2::read::GzDecoder::new(compressed.as_slice())
        .read_to_string(&mut spec)
        .ok()?;
    serde_json::from_str(&spec).ok()
}
