//! Values as Terraform sees them: anything can be null, or unknown until apply.

use std::collections::BTreeMap;

use serde_json::Value as Json;

/// A configuration, plan or state value. Only a schema tells a set from a list, or an object
/// from a map.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Value {
    #[default]
    Null,
    Unknown,
    Bool(bool),
    Int(i64),
    /// Any other number, in decimal. No argument takes one, but errors must be able to say so.
    Decimal(String),
    String(String),
    List(Vec<Value>),
    Map(BTreeMap<String, Value>),
}

static NULL: Value = Value::Null;
static UNKNOWN: Value = Value::Unknown;

impl Value {
    pub fn object<K: Into<String>>(entries: impl IntoIterator<Item = (K, Value)>) -> Self {
        Self::Map(entries.into_iter().map(|(k, v)| (k.into(), v)).collect())
    }

    pub fn list<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    /// A JSON object as a map of strings, with `""` for any other member.
    pub fn text_map(json: &Json) -> Self {
        let entries = json.as_object().into_iter().flatten();
        Self::object(entries.map(|(k, v)| (k, v.as_str().unwrap_or_default().into())))
    }

    /// An attribute or map entry: null when missing, unknown when the whole value is.
    pub fn get(&self, name: &str) -> &Value {
        match self {
            Self::Map(entries) => entries.get(name).unwrap_or(&NULL),
            Self::Unknown => &UNKNOWN,
            _ => &NULL,
        }
    }

    /// A list element: null when missing, unknown when the whole list is.
    pub fn at(&self, index: usize) -> &Value {
        match self {
            Self::List(items) => items.get(index).unwrap_or(&NULL),
            Self::Unknown => &UNKNOWN,
            _ => &NULL,
        }
    }

    /// The first block of a nested block type.
    pub fn block(&self, name: &str) -> &Value {
        self.get(name).at(0)
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut Value> {
        match self {
            Self::Map(entries) => entries.get_mut(name),
            _ => None,
        }
    }

    pub fn block_mut(&mut self, name: &str) -> Option<&mut Value> {
        self.get_mut(name)?.items_mut().first_mut()
    }

    /// Sets an attribute, turning anything that is not yet an object into one.
    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        match self {
            Self::Map(entries) => {
                entries.insert(name.to_owned(), value.into());
            }
            other => *other = Self::object([(name, value.into())]),
        }
    }

    /// Gives each of these attributes the value that it has in `source`.
    pub fn copy_from<'a>(&mut self, source: &Value, names: impl IntoIterator<Item = &'a str>) {
        for name in names {
            self.set(name, source.get(name).clone());
        }
    }

    pub fn set_unknown<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) {
        self.copy_from(&UNKNOWN, names);
    }

    /// The elements of a list; none for anything else.
    pub fn items(&self) -> &[Value] {
        match self {
            Self::List(items) => items,
            _ => &[],
        }
    }

    pub fn items_mut(&mut self) -> &mut [Value] {
        match self {
            Self::List(items) => items,
            _ => &mut [],
        }
    }

    /// The entries of a map; none for anything else.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Value)> {
        let entries = match self {
            Self::Map(entries) => Some(entries),
            _ => None,
        };
        entries.into_iter().flatten().map(|(k, v)| (k.as_str(), v))
    }

    /// The length of a map's keys and texts together.
    pub fn bytes(&self) -> usize {
        self.entries()
            .map(|(key, value)| key.len() + value.text().len())
            .sum()
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// The string, or `""` for anything else.
    pub fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    /// The string, unless it is `""`, which modules pass for "not set".
    pub fn non_empty(&self) -> Option<&str> {
        self.as_str().filter(|text| !text.is_empty())
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Self::Bool(true))
    }

    /// Null and unknown are neither true nor false.
    pub fn is_false(&self) -> bool {
        matches!(self, Self::Bool(false))
    }

    pub fn as_bool(&self) -> Option<bool> {
        match self {
            Self::Bool(flag) => Some(*flag),
            _ => None,
        }
    }

    pub fn as_int(&self) -> Option<i64> {
        match self {
            Self::Int(number) => Some(*number),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown)
    }

    /// Whether anything at any depth is unknown.
    pub fn has_unknown(&self) -> bool {
        match self {
            Self::Unknown => true,
            Self::List(items) => items.iter().any(Self::has_unknown),
            Self::Map(entries) => entries.values().any(Self::has_unknown),
            _ => false,
        }
    }

    /// State may hold no unknowns, even when an apply stops half way.
    pub fn null_unknowns(&mut self) {
        match self {
            Self::Unknown => *self = Self::Null,
            Self::List(items) => items.iter_mut().for_each(Self::null_unknowns),
            Self::Map(entries) => entries.values_mut().for_each(Self::null_unknowns),
            _ => {}
        }
    }
}

impl From<&Json> for Value {
    fn from(json: &Json) -> Self {
        match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => number
                .as_i64()
                .map_or_else(|| Self::Decimal(number.to_string()), Self::Int),
            Json::String(text) => Self::String(text.clone()),
            Json::Array(items) => Self::list(items),
            Json::Object(entries) => Self::object(entries.iter().map(|(k, v)| (k, v.into()))),
        }
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Int(number)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(text)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(option: Option<T>) -> Self {
        option.map_or(Self::Null, Into::into)
    }
}
