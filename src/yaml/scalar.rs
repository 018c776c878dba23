//! What a scalar means to Go's yaml.v2.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use granit_parser::Tag;
use serde_json::Value as Json;

#[derive(Debug, PartialEq)]
pub(super) enum Scalar {
    Null,
    Bool(bool),
    Int(i64),
    /// Always finite.
    Float(f64),
    String(String),
    /// An unquoted `<<`.
    Merge,
}

impl Scalar {
    /// Gives a scalar its type, or says why it has none. Unknown tags leave it a string.
    pub fn read(text: &str, unquoted: bool, tag: Option<&Tag>) -> Result<Self, String> {
        let string = || Self::String(text.to_owned());
        let tag = match tag {
            Some(tag) => tag,
            None if unquoted => return Ok(Self::resolve(text)?.unwrap_or_else(string)),
            None => return Ok(string()),
        };
        match tag.suffix_in_namespace("tag:yaml.org,2002:").as_deref() {
            Some("binary") => binary(text),
            Some("merge") if text == "<<" => Ok(Self::Merge),
            Some(name @ ("null" | "bool" | "int" | "float")) => {
                match (name, Self::resolve(text)?) {
                    ("float", Some(Self::Int(number))) => Ok(Self::Float(number as f64)),
                    ("null", Some(scalar @ Self::Null))
                    | ("bool", Some(scalar @ Self::Bool(_)))
                    | ("int", Some(scalar @ Self::Int(_)))
                    | ("float", Some(scalar @ Self::Float(_))) => Ok(scalar),
                    _ => Err(format!("this value does not fit its tag `!!{name}`")),
                }
            }
            _ => Ok(string()),
        }
    }

    /// The meaning of unquoted text, or `None` if it is a string. Dates and `22:30` are strings.
    pub fn resolve(text: &str) -> Result<Option<Self>, String> {
        Ok(match text {
            "" | "~" | "null" | "Null" | "NULL" => Some(Self::Null),
            "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
                Some(Self::Bool(true))
            }
            "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False"
            | "FALSE" => Some(Self::Bool(false)),
            "<<" => Some(Self::Merge),
            ".nan" | ".NaN" | ".NAN" | ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF"
            | "-.inf" | "-.Inf" | "-.INF" => {
                return Err("Kubernetes stores finite numbers only; put this in quotes".to_owned());
            }
            _ => number(text),
        })
    }

    pub fn to_json(&self) -> Json {
        match self {
            Self::Null => Json::Null,
            Self::Bool(flag) => Json::from(*flag),
            Self::Int(number) => Json::from(*number),
            Self::Float(number) => stored_float(*number),
            Self::String(text) => Json::from(text.as_str()),
            Self::Merge => Json::from("<<"),
        }
    }

    /// Keys are resolved like values and then printed, so `on` is the key `true` and `0x10` the
    /// key `16`. That is what upstream stored, and what Helm makes of a values file.
    pub fn to_key(&self) -> Option<String> {
        match self {
            Self::Null => None,
            Self::Bool(flag) => Some(flag.to_string()),
            Self::Int(number) => Some(number.to_string()),
            Self::Float(number) => Some(float_key(*number as f32)),
            Self::String(text) => Some(text.clone()),
            Self::Merge => Some("<<".to_owned()),
        }
    }
}

/// What is no integer may still be a float: `089`, or more digits than 64 bits hold. What
/// overflows a float, like the short hash `123e4567`, is a string.
fn number(text: &str) -> Option<Scalar> {
    let is_digits = |c: char| c.is_ascii_digit();
    let numeric = match text.chars().next()? {
        '0'..='9' | '+' | '-' => true,
        // After a leading point, Go only takes underscores that stand between digits.
        '.' => {
            let pieces: Vec<&str> = text.split('_').collect();
            pieces
                .array_windows()
                .all(|[left, right]| left.ends_with(is_digits) && right.starts_with(is_digits))
        }
        _ => false,
    };
    let digits = numeric.then(|| text.replace('_', ""))?;
    integer(&digits).or_else(|| {
        let float = digits.parse::<f64>().ok()?;
        float.is_finite().then_some(Scalar::Float(float))
    })
}

fn integer(text: &str) -> Option<Scalar> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    let sign = if text.starts_with('-') { -1 } else { 1 };
    match i64::try_from(sign * i128::from(magnitude)) {
        Ok(number) => Some(Scalar::Int(number)),
        // Kubernetes keeps it as a float, so more digits would show as drift for ever.
        Err(_) => (unsigned == text).then_some(Scalar::Float(magnitude as f64)),
    }
}

/// A float as it comes back from Kubernetes, which prints whole ones without a point.
fn stored_float(number: f64) -> Json {
    let printed = number.to_string();
    (printed.parse::<i64>().map(Json::from))
        .or_else(|_| printed.parse::<u64>().map(Json::from))
        .unwrap_or_else(|_| Json::from(number))
}

/// Go's `%g`, for the 32 bits to which upstream cuts a key.
fn float_key(number: f32) -> String {
    let scientific = format!("{number:e}");
    let parts = scientific.split_once('e');
    match parts.map(|(mantissa, exponent)| (mantissa, exponent.parse::<i32>())) {
        Some((mantissa, Ok(exponent))) if !(-4..6).contains(&exponent) => {
            format!("{mantissa}e{exponent:+03}")
        }
        Some(_) => number.to_string(),
        None if number < 0.0 => "-.inf".to_owned(),
        None => ".inf".to_owned(),
    }
}

/// JSON holds text only, so each byte that is not UTF-8 becomes U+FFFD, as in Go.
fn binary(text: &str) -> Result<Scalar, String> {
    let bytes = BASE64_STANDARD
        .decode(text.replace(['\r', '\n'], ""))
        .map_err(|_| "this value is tagged `!!binary` but is not base64")?;
    let mut decoded = String::new();
    for chunk in bytes.utf8_chunks() {
        decoded.push_str(chunk.valid());
        decoded.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
    }
    Ok(Scalar::String(decoded))
}
