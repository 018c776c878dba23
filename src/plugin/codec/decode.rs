//! Reads msgpack and JSON values. No length in the input is trusted, and no error quotes it.

use std::collections::BTreeMap;

use rmp::Marker;
use serde_json::Value as Json;

use super::shape::{Kind, Shape};
use crate::terraform::Value;

/// Dynamic values bring their own types, so the schema does not bound the recursion.
const MAX_DEPTH: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("it is not well formed")]
    Malformed,
    #[error("it does not match the schema")]
    Mismatch,
    #[error("it is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
}

use DecodeError::{Malformed, Mismatch, TooDeep};

type Result<T> = std::result::Result<T, DecodeError>;

pub fn msgpack(bytes: &[u8], shape: Shape<'_>) -> Result<Value> {
    let mut reader = Reader(bytes);
    let value = reader.value(shape, 0)?;
    reader.0.is_empty().then_some(value).ok_or(Malformed)
}

pub fn json(bytes: &[u8], shape: Shape<'_>) -> Result<Value> {
    from_json(&parse_json(bytes)?, shape)
}

/// serde_json has a depth limit of its own.
fn parse_json(bytes: &[u8]) -> Result<Json> {
    serde_json::from_slice(bytes).map_err(|_| Malformed)
}

fn from_json(json: &Json, shape: Shape<'_>) -> Result<Value> {
    match (shape.kind().ok_or(Malformed)?, json) {
        (_, Json::Null)
        | (Kind::String, Json::String(_))
        | (Kind::Number, Json::Number(_))
        | (Kind::Bool, Json::Bool(_)) => Ok(json.into()),
        (Kind::Dynamic, _) => {
            let (ty, value) = json.get("type").zip(json.get("value")).ok_or(Mismatch)?;
            from_json(value, Shape::Described(ty))
        }
        (Kind::Sequence, Json::Array(items)) => (0..)
            .zip(items)
            .map(|(index, item)| from_json(item, shape.element(index).ok_or(Mismatch)?))
            .collect::<Result<_>>()
            .map(Value::List),
        (Kind::Mapping, Json::Object(entries)) => entries
            .iter()
            .map(|(name, entry)| {
                let member = shape.member(name).ok_or(Mismatch)?;
                Ok((name.clone(), from_json(entry, member)?))
            })
            .collect::<Result<_>>()
            .map(Value::Map),
        _ => Err(Mismatch),
    }
}

/// A scalar, or the head of a collection with its claimed length.
enum Token<'a> {
    Nil,
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(&'a str),
    Binary(&'a [u8]),
    Array(usize),
    Map(usize),
    Extension,
}

/// The bytes that are still to be read.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn value(&mut self, shape: Shape<'_>, depth: usize) -> Result<Value> {
        if depth > MAX_DEPTH {
            return Err(TooDeep);
        }
        match (shape.kind().ok_or(Malformed)?, self.token()?) {
            (_, Token::Nil) => Ok(Value::Null),
            // Some extensions add what is known of an unknown, such as a prefix. That may be lost.
            (_, Token::Extension) => Ok(Value::Unknown),
            (Kind::Bool, Token::Bool(flag)) => Ok(flag.into()),
            (Kind::String, Token::Text(text)) => Ok(text.into()),
            (Kind::Number, Token::Integer(integer)) => match i64::try_from(integer) {
                Ok(integer) => Ok(integer.into()),
                Err(_) => Ok(Value::Decimal(integer.to_string())),
            },
            (Kind::Number, Token::Float(float)) => number(&float.to_string()),
            (Kind::Number, Token::Text(digits)) => number(digits),
            (Kind::Dynamic, Token::Array(2)) => match self.token()? {
                Token::Binary(ty) => self.value(Shape::Described(&parse_json(ty)?), depth + 1),
                _ => Err(Mismatch),
            },
            (Kind::Sequence, Token::Array(length)) => {
                let mut items = Vec::new();
                for index in 0..length {
                    items.push(self.value(shape.element(index).ok_or(Mismatch)?, depth + 1)?);
                }
                Ok(Value::List(items))
            }
            (Kind::Mapping, Token::Map(length)) => {
                let mut entries = BTreeMap::new();
                for _ in 0..length {
                    let Token::Text(name) = self.token()? else {
                        return Err(Mismatch);
                    };
                    let entry = self.value(shape.member(name).ok_or(Mismatch)?, depth + 1)?;
                    entries.insert(name.to_owned(), entry);
                }
                Ok(Value::Map(entries))
            }
            _ => Err(Mismatch),
        }
    }

    fn token(&mut self) -> Result<Token<'a>> {
        let [marker] = self.fixed()?;
        Ok(match Marker::from_u8(marker) {
            Marker::Null => Token::Nil,
            Marker::True => Token::Bool(true),
            Marker::False => Token::Bool(false),
            Marker::FixPos(integer) => Token::Integer(integer.into()),
            Marker::FixNeg(integer) => Token::Integer(integer.into()),
            Marker::U8 => Token::Integer(u8::from_be_bytes(self.fixed()?).into()),
            Marker::U16 => Token::Integer(u16::from_be_bytes(self.fixed()?).into()),
            Marker::U32 => Token::Integer(u32::from_be_bytes(self.fixed()?).into()),
            Marker::U64 => Token::Integer(u64::from_be_bytes(self.fixed()?).into()),
            Marker::I8 => Token::Integer(i8::from_be_bytes(self.fixed()?).into()),
            Marker::I16 => Token::Integer(i16::from_be_bytes(self.fixed()?).into()),
            Marker::I32 => Token::Integer(i32::from_be_bytes(self.fixed()?).into()),
            Marker::I64 => Token::Integer(i64::from_be_bytes(self.fixed()?).into()),
            Marker::F32 => Token::Float(f32::from_be_bytes(self.fixed()?).into()),
            Marker::F64 => Token::Float(f64::from_be_bytes(self.fixed()?)),
            Marker::FixStr(length) => text(self.take(length.into())?)?,
            Marker::Str8 => text(self.prefixed(1)?)?,
            Marker::Str16 => text(self.prefixed(2)?)?,
            Marker::Str32 => text(self.prefixed(4)?)?,
            Marker::Bin8 => Token::Binary(self.prefixed(1)?),
            Marker::Bin16 => Token::Binary(self.prefixed(2)?),
            Marker::Bin32 => Token::Binary(self.prefixed(4)?),
            Marker::FixArray(length) => Token::Array(length.into()),
            Marker::Array16 => Token::Array(self.length(2)?),
            Marker::Array32 => Token::Array(self.length(4)?),
            Marker::FixMap(length) => Token::Map(length.into()),
            Marker::Map16 => Token::Map(self.length(2)?),
            Marker::Map32 => Token::Map(self.length(4)?),
            Marker::FixExt1 => self.extension(1)?,
            Marker::FixExt2 => self.extension(2)?,
            Marker::FixExt4 => self.extension(4)?,
            Marker::FixExt8 => self.extension(8)?,
            Marker::FixExt16 => self.extension(16)?,
            Marker::Ext8 => self.length(1).and_then(|length| self.extension(length))?,
            Marker::Ext16 => self.length(2).and_then(|length| self.extension(length))?,
            Marker::Ext32 => self.length(4).and_then(|length| self.extension(length))?,
            Marker::Reserved => return Err(Malformed),
        })
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or(Malformed)
    }

    fn fixed<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N)?.try_into().map_err(|_| Malformed)
    }

    /// A big-endian length of `width` bytes.
    fn length(&mut self, width: usize) -> Result<usize> {
        let bytes = self.take(width)?.iter();
        Ok(bytes.fold(0, |length, byte| (length << 8) | usize::from(*byte)))
    }

    fn prefixed(&mut self, width: usize) -> Result<&'a [u8]> {
        let length = self.length(width)?;
        self.take(length)
    }

    fn extension(&mut self, length: usize) -> Result<Token<'a>> {
        let [_code] = self.fixed()?;
        self.take(length).map(|_payload| Token::Extension)
    }
}

fn text(bytes: &[u8]) -> Result<Token<'_>> {
    str::from_utf8(bytes)
        .map(Token::Text)
        .map_err(|_| Malformed)
}

fn number(decimal: &str) -> Result<Value> {
    if let Ok(integer) = decimal.parse() {
        Ok(Value::Int(integer))
    } else if decimal.parse().is_ok_and(|float: f64| !float.is_nan()) {
        Ok(Value::Decimal(decimal.to_owned()))
    } else {
        Err(Mismatch)
    }
}
