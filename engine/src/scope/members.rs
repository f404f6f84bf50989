//! Gives the arguments of an effect without copying those of its request, which can be huge.

use std::borrow::Cow;

use crate::json::{Json, Object};

/// Holds an effect's arguments. They are its request's, except that it may have its own path,
/// command or other subject.
#[derive(Clone, Debug)]
pub(crate) struct EffectArgs<'r> {
    others: Cow<'r, Object>,
    subject: Option<(&'static str, Json)>,
}

/// Reads an object, in which one member may have been added or replaced.
#[derive(Clone, Copy)]
pub(crate) struct Members<'a> {
    others: &'a Object,
    replaced: Option<(&'a str, &'a Json)>,
}

impl<'r> EffectArgs<'r> {
    pub fn as_given(args: &'r Object) -> Self {
        Self { others: Cow::Borrowed(args), subject: None }
    }

    pub fn with_subject(others: Cow<'r, Object>, name: &'static str, value: Json) -> Self {
        Self { others, subject: Some((name, value)) }
    }

    /// Returns the same arguments with another value for the subject.
    pub fn replacing(&self, name: &'static str, value: Json) -> EffectArgs<'_> {
        EffectArgs::with_subject(Cow::Borrowed(&self.others), name, value)
    }

    pub fn members(&self) -> Members<'_> {
        let replaced = self.subject.as_ref().map(|(name, value)| (*name, value));
        Members { others: &self.others, replaced }
    }
}

impl<'a> From<&'a Object> for Members<'a> {
    fn from(others: &'a Object) -> Self {
        Self { others, replaced: None }
    }
}

impl<'a> Members<'a> {
    pub fn get(self, key: &str) -> Option<&'a Json> {
        match self.replaced {
            Some((name, value)) if name == key => Some(value),
            _ => self.others.get(key),
        }
    }

    pub fn len(self) -> usize {
        let is_added = self.replaced.is_some_and(|(name, _)| !self.others.contains_key(name));
        self.others.len() + usize::from(is_added)
    }

    /// Yields the members in the order of their keys.
    pub fn iter(self) -> impl Iterator<Item = (&'a str, &'a Json)> {
        let mut others = self.others.iter().map(|(key, value)| (key.as_str(), value)).peekable();
        let mut replaced = self.replaced;
        std::iter::from_fn(move || {
            let Some((name, _)) = replaced else { return others.next() };
            others.next_if(|(key, _)| *key < name).or_else(|| {
                others.next_if(|(key, _)| *key == name);
                replaced.take()
            })
        })
    }

    pub fn keys(self) -> impl Iterator<Item = &'a str> {
        self.iter().map(|(key, _)| key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_read_as_a_copy_with_the_subject_inserted_would() {
        for keys in ["", "a", "m", "z", "am", "az", "mz", "amz"] {
            let others: Object = keys.chars().map(|key| (key.to_string(), Json::Null)).collect();
            let mut copy = others.clone();
            copy.insert("m".to_owned(), true.into());
            let args = EffectArgs::with_subject(Cow::Borrowed(&others), "m", true.into());
            let members = args.members();
            assert!(members.iter().eq(copy.iter().map(|(key, value)| (key.as_str(), value))));
            assert_eq!(members.len(), copy.len());
            assert!(["a", "m", "z"].iter().all(|key| members.get(key) == copy.get(*key)));
        }
    }
}
