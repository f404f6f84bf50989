//! Provides JSON that loses nothing.
//!
//! `serde_json::Value` rounds long numbers and keeps the last of two equal keys. Either would let
//! a tool act on a value other than the one that was checked and recorded.

mod number;
mod parse;
mod serde_impls;
mod size;

use std::collections::BTreeMap;
use std::fmt;

pub use number::Number;
pub use parse::{JsonError, MAX_DEPTH};
pub use serde_impls::{member_as, without_position};

/// Holds a JSON object, sorted by key.
pub type Object = BTreeMap<String, Json>;

/// Holds a JSON value whose numbers keep every digit.
///
/// Make one with `text.parse()` or from a `serde_json::Value`. `to_string()` gives its exact
/// encoding: no spaces, keys sorted, numbers as they were written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Json {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    String(String),
    Array(Vec<Json>),
    Object(Object),
}

impl Json {
    /// Makes an object of the given members.
    pub fn object<K: Into<String>>(members: impl IntoIterator<Item = (K, Json)>) -> Self {
        Self::Object(members.into_iter().map(|(k, v)| (k.into(), v)).collect())
    }

    /// Returns the member `key`, if this is an object that has it.
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.as_object()?.get(key)
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_u64(&self) -> Option<u64> {
        match self {
            Self::Number(number) => number.as_str().parse().ok(),
            _ => None,
        }
    }

    pub fn as_array(&self) -> Option<&[Json]> {
        match self {
            Self::Array(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_object(&self) -> Option<&Object> {
        match self {
            Self::Object(members) => Some(members),
            _ => None,
        }
    }

    /// Returns this string, or those in this array at any depth.
    #[doc(hidden)]
    pub fn strings(&self) -> Vec<&str> {
        match self {
            Self::Array(items) => items.iter().flat_map(Self::strings).collect(),
            other => other.as_str().into_iter().collect(),
        }
    }

    /// Compares by meaning, so that `5.0` equals `5`.
    #[doc(hidden)]
    pub fn same_value(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Number(a), Self::Number(b)) => a.compare(b).is_eq(),
            (Self::Array(a), Self::Array(b)) => {
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.same_value(b))
            }
            (Self::Object(a), Self::Object(b)) => {
                a.len() == b.len()
                    && a.iter().zip(b).all(|(a, b)| a.0 == b.0 && a.1.same_value(b.1))
            }
            _ => self == other,
        }
    }

    #[doc(hidden)]
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::String(_) => "a string",
            Self::Array(_) => "an array",
            Self::Object(_) => "an object",
        }
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

impl From<String> for Json {
    fn from(text: String) -> Self {
        Self::String(text)
    }
}

impl From<bool> for Json {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

macro_rules! from_integers {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Json {
            fn from(value: $integer) -> Self {
                Self::Number(serde_json::Number::from(value).into())
            }
        }
    )*};
}
from_integers!(i32, i64, u8, u32, u64);

impl From<uuid::Uuid> for Json {
    fn from(id: uuid::Uuid) -> Self {
        Self::String(id.to_string())
    }
}

impl<T: Into<Json>> From<Option<T>> for Json {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<T: Into<Json>> FromIterator<T> for Json {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::Array(items.into_iter().map(Into::into).collect())
    }
}

impl From<serde_json::Value> for Json {
    fn from(value: serde_json::Value) -> Self {
        use serde_json::Value;
        match value {
            Value::Null => Self::Null,
            Value::Bool(value) => Self::Bool(value),
            Value::Number(number) => Self::Number(number.into()),
            Value::String(text) => Self::String(text),
            Value::Array(items) => items.into_iter().collect(),
            Value::Object(members) => Self::object(members.into_iter().map(|(k, v)| (k, v.into()))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn json(text: &str) -> Json {
        text.parse().unwrap()
    }

    #[test]
    fn keeps_digits_and_nul() {
        let text =
            r#"{"a":[18446744073709551616,-0,-9223372036854775808,1.10,1E+2],"b":"\u0000é"}"#;
        assert_eq!(json(text).to_string(), text);
        assert_eq!(serde_json::from_str::<Json>(text).unwrap(), json(text));
    }

    #[test]
    fn compares_numbers_by_value() {
        assert!(json("[5.0,{\"a\":1e2}]").same_value(&json("[5,{\"a\":100}]")));
        assert!(!json("9007199254740993").same_value(&json("9007199254740992.0")));
        assert!(!json("0.1").same_value(&json("0.10000000000000000000001")));
        assert!(!json("5").same_value(&json("\"5\"")));
    }

    #[test]
    fn refuses_what_readers_could_disagree_on() {
        let nested = |n| "[".repeat(n) + &"]".repeat(n);
        assert!(nested(64).parse::<Json>().is_ok());
        for (text, cause) in [
            (r#"{"a":{"b":1,"\u0062":2}}"#, "`b` appears twice"),
            (r#"{"\u0024serde_json::private::Number":"1"}"#, "reserved"),
            (&nested(65), "more than 64"),
            (&"[".repeat(100_000), "more than 64"),
            ("1e999999999", "out of range"),
            (&"9".repeat(101), "out of range"),
            (r#""\ud800""#, "line 1"),
            ("{}\n{}", "line 2"),
            ("[1,]", "line 1"),
            ("01", "line 1"),
            ("", "line 1"),
        ] {
            let error = text.parse::<Json>().unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
