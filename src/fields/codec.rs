//! How one HCL value is spelled in Rancher's JSON, and which spellings mean the same.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value as Json, json};

use super::parts::{self, Stream};
use super::{Field, Kind, duration, quantity};
use crate::kube::text;
use crate::terraform::{Type, Value};
use crate::yaml;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    Text,
    Int,
    Bool,
    /// `true` in HCL, `"true"` in JSON.
    BoolAsText,
    /// `300` in HCL, `"5m0s"` in JSON.
    Seconds,
    /// `"1"` in HCL is the number 1 in JSON; `"25%"` stays text.
    IntOrText,
    /// A Kubernetes quantity, for which `"0.5"` and `"500m"` are the same.
    Quantity,
    /// Text in HCL, its base64 in JSON.
    Base64,
    /// A YAML mapping as text in HCL, an object in JSON.
    Yaml,
    JsonText,
    /// Text on both sides. If it is JSON, the order of its keys and its spacing mean nothing.
    JsonInText,
    TextList,
    /// A list whose order means nothing, and is sent sorted.
    TextSet,
    TextMap,
    /// The text that a [`Stream`] starts with.
    Lead,
    /// The named parts of the same stream, as a map.
    Parts,
}

impl Codec {
    pub(super) fn ty(self) -> Type {
        match self {
            Self::Int | Self::Seconds => Type::Number,
            Self::Bool | Self::BoolAsText => Type::Bool,
            Self::TextList | Self::TextSet => Type::list(Type::String),
            Self::TextMap | Self::Parts => Type::map(Type::String),
            _ => Type::String,
        }
    }

    pub(super) fn zero(self) -> Value {
        match self.ty() {
            Type::Number => Value::Int(0),
            Type::Bool => Value::Bool(false),
            Type::List(_) => Value::List(Vec::new()),
            Type::Map(_) => Value::Map(Default::default()),
            _ => Value::String(String::new()),
        }
    }

    /// Fails, with the reason, only for text that is not what the codec needs.
    pub(super) fn encode(self, value: &Value) -> Result<Json, String> {
        let texts = || value.items().iter().filter_map(Value::as_str);
        Ok(match (self, value) {
            (_, Value::Null | Value::Unknown | Value::Decimal(_)) => Json::Null,
            (Self::BoolAsText, Value::Bool(flag)) => json!(flag.to_string()),
            (_, Value::Bool(flag)) => json!(flag),
            (Self::Seconds, Value::Int(seconds)) if *seconds > 0 => {
                json!(duration::format(*seconds))
            }
            (_, Value::Int(number)) => json!(number),
            (Self::Yaml, Value::String(text)) => Json::Object(
                yaml::parse_mapping(text).map_err(|error| format!("is not valid YAML: {error}"))?,
            ),
            (_, Value::String(text)) if text.is_empty() => json!(""),
            (Self::JsonText, Value::String(text)) => parse_json_object(text)?,
            (Self::Base64, Value::String(text)) => json!(BASE64_STANDARD.encode(text)),
            (Self::IntOrText, Value::String(text)) => {
                text.parse::<i32>().map_or_else(|_| json!(text), Json::from)
            }
            (Self::Quantity, Value::String(text)) if quantity::nanos(text).is_none() => {
                return Err("is not a Kubernetes quantity, such as 500m, 2 or 256Mi".into());
            }
            (Self::Lead, Value::String(text)) => {
                parts::check_text(text).map(|()| json!(parts::portable(text)))?
            }
            (_, Value::String(text)) => json!(text),
            (Self::Parts, Value::Map(entries)) => {
                let mut stored = Map::new();
                for (name, part) in entries.iter().filter(|(_, part)| !part.is_null()) {
                    parts::check_name(name)?;
                    parts::check_text(part.text())?;
                    stored.insert(name.clone(), parts::joinable(part.text()).into());
                }
                stored.into()
            }
            (Self::TextSet, Value::List(_)) => {
                let mut sorted: Vec<_> = texts().collect();
                sorted.sort_unstable();
                json!(sorted)
            }
            (_, Value::List(_)) => texts().collect(),
            (_, Value::Map(_)) => value
                .entries()
                .filter_map(|(key, value)| Some((key, value.as_str()?)))
                .collect(),
        })
    }

    /// JSON of another type than expected reads as zero.
    fn decode(self, json: &Json) -> Value {
        match (self, json) {
            (Self::Bool, Json::Bool(flag)) => (*flag).into(),
            (Self::BoolAsText, _) => text(json).eq_ignore_ascii_case("true").into(),
            (Self::Int, _) => json.as_i64().unwrap_or_default().into(),
            (Self::Seconds, _) => {
                let seconds = duration::parse(text(json)).unwrap_or_default().as_secs();
                i64::try_from(seconds).unwrap_or(i64::MAX).into()
            }
            (Self::Yaml, Json::Object(entries)) if !entries.is_empty() => yaml::emit(json).into(),
            (Self::JsonText, Json::Object(entries)) if !entries.is_empty() => {
                json.to_string().into()
            }
            (Self::Base64, Json::String(encoded)) => {
                let bytes = BASE64_STANDARD.decode(encoded).unwrap_or_default();
                String::from_utf8_lossy(&bytes).as_ref().into()
            }
            (
                Self::Text | Self::JsonInText | Self::IntOrText | Self::Quantity,
                Json::String(text),
            ) => text.as_str().into(),
            (Self::Text | Self::IntOrText | Self::Quantity, Json::Number(number)) => {
                number.to_string().into()
            }
            (Self::TextList | Self::TextSet, Json::Array(items)) => {
                Value::list(items.iter().map(text))
            }
            (Self::TextMap, Json::Object(entries)) => {
                Value::object(entries.iter().map(|(key, value)| (key, text(value).into())))
            }
            (Self::Lead, Json::String(text)) => Stream::split(text).lead.into(),
            (Self::Parts, Json::String(text)) => {
                let parts = Stream::split(text).parts.into_iter();
                Value::object(parts.map(|(name, part)| (name, part.into())))
            }
            _ => self.zero(),
        }
    }
}

impl Field {
    /// A list of blocks has only its empty value in common with a codec.
    pub(super) fn codec(&self) -> Codec {
        match self.kind {
            Kind::Value(codec) => codec,
            Kind::SharedMap => Codec::TextMap,
            Kind::Blocks(..) => Codec::TextList,
        }
    }

    /// The JSON to store for a value; `None` to store nothing, as Rancher does for zero.
    pub(super) fn stored(&self, value: &Value) -> Option<Json> {
        let mut json = self.codec().encode(value).ok()?;
        if let (Some(list), Json::Object(entries)) = (self.never_empty, &mut json) {
            entries.retain(|key, value| key != list || !(value.is_null() || *value == json!([])));
        }
        let is_sent = match &json {
            Json::Null => false,
            Json::String(text) => !text.is_empty(),
            Json::Array(items) => !items.is_empty(),
            Json::Object(entries) => !entries.is_empty() || self.always_sent,
            _ => *value != self.codec().zero() || self.always_sent || self.fallback.is_some(),
        };
        is_sent.then_some(json)
    }

    pub(super) fn read(&self, json: &Json) -> Value {
        match json {
            Json::Null => self.unset(),
            Json::String(text) if text.is_empty() => self.unset(),
            json => self.codec().decode(json),
        }
    }

    /// Whether two values mean the same to Rancher. Null, for no value at all, equals only zero.
    pub(super) fn same(&self, a: &Value, b: &Value) -> bool {
        if a.has_unknown() || b.has_unknown() {
            return false;
        }
        a == b || self.meaning(a) == self.meaning(b)
    }

    fn meaning(&self, value: &Value) -> Option<Json> {
        if value.is_null() {
            return None;
        }
        let Some(stored) = self.stored(value) else {
            return self.stored(&self.unset());
        };
        match self.codec() {
            Codec::Quantity => Some(json!(quantity::nanos(text(&stored))?.to_string())),
            Codec::Lead => Some(parts::terminated(text(&stored).into()).into()),
            Codec::JsonText => Some(without_empties(stored)),
            Codec::JsonInText => Some(serde_json::from_str(text(&stored)).unwrap_or(stored)),
            _ => Some(stored),
        }
    }
}

/// Rancher saves such a document through Go types, which drop its empty members.
fn without_empties(json: Json) -> Json {
    let is_empty =
        |json: &Json| json.is_null() || json == "" || json.as_array().is_some_and(Vec::is_empty);
    match json {
        Json::Array(items) => items.into_iter().map(without_empties).collect(),
        Json::Object(entries) => {
            let kept = entries.into_iter().filter(|(_, value)| !is_empty(value));
            kept.map(|(key, value)| (key, without_empties(value)))
                .collect()
        }
        other => other,
    }
}

fn parse_json_object(text: &str) -> Result<Json, String> {
    match serde_json::from_str(text.trim_start_matches('\u{feff}')) {
        Ok(Json::Object(entries)) => Ok(Json::Object(entries)),
        Ok(_) => Err("is not a JSON object; build it with jsonencode({ ... })".into()),
        Err(error) => Err(format!("is not valid JSON: {error}")),
    }
}
