//! A word after expansion, as far as that can be known beforehand.

use std::rc::Rc;

use crate::pattern::wildcard;
use crate::place::Location;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Word {
    /// Its value if it is literal, and otherwise something to show for it.
    pub text: String,
    pub kind: Kind,
    /// As it was written, if `~` was expanded. Command patterns match that too.
    pub with_tilde: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Literal,
    /// One or more names that fit this text, whose wildcards are those of [`wildcard`].
    Glob(String),
    /// find's `{}`.
    Found {
        paths: Rc<[Location]>,
        is_many: bool,
    },
    /// The name of a pipe to or from other commands.
    Stream,
    Unknown(Unknown),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Unknown {
    /// The literal text that it starts with.
    pub prefix: String,
    /// It may become any number of words.
    pub splits: bool,
    /// Its expansions are all numbers.
    pub is_numeric: bool,
    /// The line itself can choose what its expansions hold.
    pub is_tainted: bool,
}

impl Word {
    pub fn literal(text: impl Into<String>) -> Self {
        Self::new(text, Kind::Literal)
    }

    /// Any number of words that could be anything.
    pub fn anything(text: &str) -> Self {
        Self::new(
            text,
            Kind::Unknown(Unknown { splits: true, is_tainted: true, ..Unknown::default() }),
        )
    }

    pub fn new(text: impl Into<String>, kind: Kind) -> Self {
        Self { text: text.into(), kind, with_tilde: None }
    }

    pub fn as_literal(&self) -> Option<&str> {
        (self.kind == Kind::Literal).then_some(&self.text)
    }

    /// The text that it surely starts with.
    pub fn prefix(&self) -> &str {
        match &self.kind {
            Kind::Literal => &self.text,
            Kind::Glob(glob) => glob.split(wildcard::is_wildcard).next().unwrap_or_default(),
            Kind::Unknown(unknown) => &unknown.prefix,
            Kind::Found { .. } | Kind::Stream => "",
        }
    }

    /// The word without the first `bytes` of its [prefix](Word::prefix).
    pub fn tail(&self, bytes: usize) -> Self {
        let cut = |text: &str| text.get(bytes..).unwrap_or_default().to_owned();
        let kind = match &self.kind {
            Kind::Glob(glob) => Kind::Glob(cut(glob)),
            Kind::Unknown(unknown) => {
                Kind::Unknown(Unknown { prefix: cut(&unknown.prefix), ..unknown.clone() })
            }
            other => other.clone(),
        };
        Self::new(cut(&self.text), kind)
    }

    /// What follows the first `separator` in its prefix, and the text before that.
    pub fn split_at(&self, separator: char) -> Option<(&str, Self)> {
        let (before, _) = self.prefix().split_once(separator)?;
        Some((before, self.tail(before.len() + separator.len_utf8())))
    }

    /// The steps that it takes to copy or compare.
    pub fn weight(&self) -> usize {
        let paths = if let Kind::Found { paths, .. } = &self.kind { &**paths } else { &[] };
        8 + self.text.len() / 8
            + paths
                .iter()
                .filter_map(Location::known)
                .map(|path| 8 + path.text().len())
                .sum::<usize>()
    }

    pub fn splits(&self) -> bool {
        matches!(&self.kind, Kind::Unknown(unknown) if unknown.splits)
    }

    pub fn may_be_many(&self) -> bool {
        self.splits() || matches!(self.kind, Kind::Glob(_) | Kind::Found { is_many: true, .. })
    }

    /// Whether it could turn out to be an option that cannot be told now.
    pub fn may_be_any_option(&self) -> bool {
        matches!(&self.kind, Kind::Unknown(unknown) if unknown.splits || (unknown.prefix.is_empty() && !unknown.is_numeric))
    }

    /// The name of the program that it runs, in the case that every file system takes.
    pub fn program(&self) -> Option<String> {
        self.as_literal()?.rsplit('/').next().map(str::to_lowercase)
    }
}
