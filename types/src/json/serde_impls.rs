//! Lets [`Json`] stand inside serde types. Values cross as raw text, which only `serde_json`
//! supports, and which `flatten` and untagged enums do not.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::value::RawValue;
use utoipa::openapi::RefOr;
use utoipa::openapi::schema::{ObjectBuilder, Schema, SchemaType};

use super::{Json, Object};

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(value) => serializer.serialize_bool(*value),
            Self::Number(number) => serde_json::from_str::<&RawValue>(number.as_str())
                .map_err(ser::Error::custom)?
                .serialize(serializer),
            Self::String(text) => serializer.serialize_str(text),
            Self::Array(items) => items.serialize(serializer),
            Self::Object(members) => members.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(deserializer)?.get().parse().map_err(de::Error::custom)
    }
}

impl utoipa::PartialSchema for Json {
    fn schema() -> RefOr<Schema> {
        ObjectBuilder::new()
            .schema_type(SchemaType::AnyValue)
            .description(Some("Any JSON value. Numbers keep every digit."))
            .into()
    }
}

impl utoipa::ToSchema for Json {}

/// Deserializes the member `key`. Returns `None` if it is missing or of another type.
pub fn member_as<T: de::DeserializeOwned>(object: &Object, key: &str) -> Option<T> {
    serde_json::from_str(&object.get(key)?.to_string()).ok()
}

/// Words an error without its line and column, for a text that the user never saw.
#[doc(hidden)]
pub fn without_position(error: &impl ToString) -> String {
    let text = error.to_string();
    text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause).to_owned()
}
