//! Finds the one value of an argument, for `same` and for a budget's `by`.

use bigdecimal::BigDecimal;

use super::{EffectTarget, MatchContext, Members};
use crate::json::Json;
use crate::meter::WorkMeter;
use crate::pattern::MatchMode;

impl MatchContext<'_> {
    /// Returns the effect's value for `name` as text that equal values share, or `None` unless it
    /// has one known value. A file's path is the one that it leads to.
    pub fn comparable_value(&self, name: &str, reading: MatchMode) -> Option<String> {
        let value = only_value(self.effect.members(), name, self.meter)?;
        match self.target(value) {
            EffectTarget::AsGiven | EffectTarget::Line => comparable(value, reading, self.meter),
            EffectTarget::File(location, extent) => {
                let path = location.known().filter(|path| !path.is_set())?;
                let path = Some(path.text()).filter(|_| !extent.reaches_below())?;
                comparable(&path.into(), reading, self.meter)
            }
            EffectTarget::Command(command) => {
                let is_known = command.words.iter().all(|word| word.as_literal().is_some());
                comparable(value, reading, self.meter).filter(|_| is_known)
            }
            EffectTarget::Unknown(_) | EffectTarget::Malformed(_) => None,
        }
    }

    /// Returns the effect's value for `name` as it was written, for messages.
    pub fn written_value(&self, name: &str) -> Option<&Json> {
        only_value(self.effect.members(), name, self.meter)
    }
}

/// Writes `5` and `5.0` alike. Read widely, `"5"` is the same too, since a tool may convert it,
/// and a list or an object has no one value, since a tool may take any part of it.
pub(crate) fn comparable(value: &Json, reading: MatchMode, meter: &WorkMeter) -> Option<String> {
    let each = |item: &Json| comparable(item, reading, meter);
    let is_wide = reading == MatchMode::Wide;
    match value {
        _ if !meter.spend(16) => None,
        Json::Number(number) => {
            let mut text = String::new();
            let shortest = number.as_str().parse::<BigDecimal>().ok()?.normalized();
            shortest.write_plain_string(&mut text).ok()?;
            Some(text)
        }
        Json::Bool(value) => Some(value.to_string()),
        Json::String(text) if !meter.scan(text.len()) => None,
        Json::String(text) => Some(if is_wide { text.clone() } else { value.to_string() }),
        Json::Array(items) if !is_wide => {
            Some(format!("[{}]", items.iter().map(each).collect::<Option<Vec<_>>>()?.join(",")))
        }
        Json::Object(members) if !is_wide => {
            let member = |(key, value): (&String, &Json)| {
                Some(format!("{}:{}", each(&key.as_str().into())?, each(value)?))
            };
            let members: Option<Vec<String>> = members.iter().map(member).collect();
            Some(format!("{{{}}}", members?.join(",")))
        }
        _ => None,
    }
}

/// Follows a dotted name through objects. A key with a dot in it could be read as the same
/// argument, which would then have two values.
fn only_value<'a>(args: Members<'a>, name: &str, meter: &WorkMeter) -> Option<&'a Json> {
    let (key, rest) = name.split_once('.').map_or((name, None), |(key, rest)| (key, Some(rest)));
    let shadows = |other: &str| other.split_once('.').is_some_and(|(first, _)| first == key);
    if !meter.spend(args.len()) || args.keys().any(shadows) {
        return None;
    }
    let value = args.get(key)?;
    rest.map_or(Some(value), |rest| only_value(value.as_object()?.into(), rest, meter))
}
