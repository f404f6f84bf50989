//! Patterns for text, paths, URLs and commands, and the two ways of reading them.

mod clue;
mod command;
mod common;
mod glob;
mod path;
mod segments;
mod url;
pub(crate) mod wildcard;

pub(crate) use self::clue::Clue;
pub(crate) use self::command::{CommandPattern, line_of};
pub(crate) use self::glob::{Glob, fold};
pub(crate) use self::path::PathPattern;
pub(crate) use self::segments::{Segments, push_name};
pub(crate) use self::url::UrlPattern;

/// How well a rule matches. `min` is "and", `max` is "or".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Match {
    No,
    /// It depends on something that cannot be known before the action runs.
    Maybe,
    Sure,
}

impl Match {
    pub fn any(matches: impl IntoIterator<Item = Self>) -> Self {
        let mut best = Self::No;
        for found in matches {
            best = best.max(found);
            if best == Self::Sure {
                break;
            }
        }
        best
    }

    pub fn all(matches: impl IntoIterator<Item = Self>) -> Self {
        !Self::any(matches.into_iter().map(|found| !found))
    }
}

impl std::ops::Not for Match {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::No => Self::Sure,
            Self::Maybe => Self::Maybe,
            Self::Sure => Self::No,
        }
    }
}

impl From<bool> for Match {
    fn from(matched: bool) -> Self {
        if matched { Self::Sure } else { Self::No }
    }
}

/// A rule is read narrowly where it grants and widely where it restricts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reading {
    Narrow,
    Wide,
}

impl Reading {
    /// Several values are granted when all of them are, and restricted when any one is.
    pub fn over(self, matches: impl IntoIterator<Item = Match>) -> Match {
        match self {
            Self::Narrow => Match::all(matches),
            Self::Wide => Match::any(matches),
        }
    }

    /// A tool might convert the value, so a restriction might apply; a grant does not.
    pub fn wrong_type(self) -> Match {
        if self == Self::Wide { Match::Maybe } else { Match::No }
    }

    /// The result that errs on the safe side, and ends [`Reading::over`] at once.
    pub fn strictest(self) -> Match {
        (self == Self::Wide).into()
    }
}

/// What stands for a wildcard in an example.
pub(crate) const FILLER: &str = "example";
