//! Validates the names of principals and agents.

use std::fmt;

use caseless::Caseless;
use unicode_normalization::UnicodeNormalization;
use uuid::Uuid;

use crate::EntryOwner;
use crate::text::{excerpt, is_hidden};

const MAX_NAME_CHARS: usize = 200;

/// Holds the name of a principal or an agent: one line that shows all its characters.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name(Box<str>);

#[derive(Debug, thiserror::Error)]
#[error(
    "`{0}` is not a valid name: use 1 to 200 characters, with no control or invisible ones \
     and no space at either end"
)]
pub struct NameError(String);

impl Name {
    /// A principal's name is accepted wherever an id is, in URLs too, so it must not read as anything else.
    pub fn is_reserved(name: &str) -> bool {
        let name = fold(name);
        ["me", EntryOwner::SYSTEM, ".", ".."].contains(&&*name) || name.parse::<Uuid>().is_ok()
    }

    /// Returns the text that all names share which differ from this one only in case or normal form.
    pub fn folded(&self) -> String {
        fold(&self.0)
    }

    /// Tells whether the text differs from this name at most in case or normal form.
    pub fn is_like(&self, text: &str) -> bool {
        self.as_str() == text || self.folded() == fold(text)
    }

    pub(crate) fn nobody() -> Self {
        Self(Box::default())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Name {
    type Error = NameError;

    fn try_from(name: String) -> Result<Self, NameError> {
        let fits = (1..=MAX_NAME_CHARS).contains(&name.chars().count());
        if fits && name.trim() == name && !name.contains(is_hidden) {
            Ok(Self(name.into()))
        } else {
            Err(NameError(excerpt(&name)))
        }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Folds text for the Unicode Standard's compatibility caseless match (section 3.13).
fn fold(text: &str) -> String {
    text.nfd().default_case_fold().nfkd().default_case_fold().nfkd().collect()
}
