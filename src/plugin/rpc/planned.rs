//! The private bytes of a plan. Terraform hands them to the second call of a replacement and to its
//! delete, and never saves them in state.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::terraform::{Resource, Value};

/// No resource's own private state starts like this.
const PREFIX: &[u8] = b"\0plan";

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PlannedPrivate {
    /// The resource's own private state, which follows the rest as it is.
    #[serde(skip)]
    pub stored: Vec<u8>,
    /// The number under which this process has noted the first call.
    pub first_call: Option<usize>,
    /// Set if the destroy is half of a replacement.
    pub successor: Option<Names>,
    /// The private state of each tainted object that this may replace, which Terraform withholds
    /// from the delete.
    pub tainted: Vec<(Names, Vec<u8>)>,
}

impl PlannedPrivate {
    /// Bytes that come from state are all [`PlannedPrivate::stored`].
    pub fn decode(bytes: Vec<u8>) -> Self {
        let parsed = bytes.strip_prefix(PREFIX).and_then(|rest| {
            let mut parts = rest.splitn(2, |byte| *byte == b'\n');
            let (json, stored) = (parts.next()?, parts.next()?.to_vec());
            Some(Self {
                stored,
                ..serde_json::from_slice(json).ok()?
            })
        });
        parsed.unwrap_or(Self {
            stored: bytes,
            ..Self::default()
        })
    }

    pub fn encode(self) -> Vec<u8> {
        if self.first_call.is_none() && self.successor.is_none() {
            return self.stored;
        }
        let json = serde_json::to_vec(&self).unwrap_or_default();
        [PREFIX, &json, b"\n", &self.stored].concat()
    }

    pub fn private_of(&self, object: &Names) -> Vec<u8> {
        let tainted = self.tainted.iter().find(|(names, _)| names == object);
        tainted.map_or(&self.stored, |(_, private)| private).clone()
    }
}

/// The arguments of [`Resource::named_by`]. `None` is unknown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Names(BTreeMap<String, Option<String>>);

impl Names {
    pub fn of(resource: &dyn Resource, value: &Value) -> Self {
        let named = resource.named_by().iter().map(|name| {
            let part = value.get(name);
            let text = (!part.is_unknown()).then(|| part.text().to_owned());
            ((*name).to_owned(), text)
        });
        Self(named.collect())
    }

    /// With the id, which tells one object in state from another of the same names.
    pub fn with_id(resource: &dyn Resource, value: &Value) -> Self {
        let mut names = Self::of(resource, value);
        let id = value.get("id").text().to_owned();
        names.0.insert("id".into(), Some(id));
        names
    }

    /// Whether all of these are known, and `other` has them too.
    pub fn are_those_of(&self, other: &Self) -> bool {
        self.may_be_those_of(other) && self.0.values().all(Option::is_some)
    }

    /// Whether `other` has those of these that are known.
    pub fn may_be_those_of(&self, other: &Self) -> bool {
        let mut parts = self.0.iter();
        !self.0.is_empty()
            && parts.all(|(name, part)| part.is_none() || other.0.get(name) == Some(part))
    }

    pub fn to_value(&self) -> Value {
        let parts = self.0.iter();
        Value::object(parts.map(|(name, part)| {
            let part = part.clone().map_or(Value::Unknown, Value::String);
            (name, part)
        }))
    }
}
