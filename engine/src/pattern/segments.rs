use super::{Clue, fold, wildcard};
use crate::meter::Meter;

/// An absolute path with nothing left to fold, or with [`wildcard`]s a set of them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Segments {
    /// Each name after a slash, so the root is empty.
    exact: String,
    /// `None` if folding changes nothing.
    folded: Option<String>,
}

impl Segments {
    /// Folds `.`, `..` and empty names away.
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut exact = String::with_capacity(64);
        for name in names {
            push_name(&mut exact, name);
        }
        let is_plain = exact.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase());
        Self { folded: (!is_plain).then(|| fold(&exact)), exact }
    }

    pub fn text(&self) -> &str {
        if self.exact.is_empty() { "/" } else { &self.exact }
    }

    pub fn join(&self, names: &[&str]) -> Self {
        Self::new(self.names(false).chain(names.iter().copied()))
    }

    pub fn clue(&self) -> Clue {
        if self.is_set() { Clue::EVERY_NAME } else { Clue::of(self.names(true)) }
    }

    pub fn is_set(&self) -> bool {
        self.folded.is_some() && wildcard::is_in(&self.exact)
    }

    /// Whether this set holds `path`, or something below it.
    pub fn reaches(&self, path: &Self, or_below: bool, meter: &Meter) -> bool {
        let own: Vec<&str> = self.names(false).collect();
        let other: Vec<&str> =
            path.names(false).chain(or_below.then_some(wildcard::DEEP_NAME)).collect();
        let is_deep = |name: &&str| *name == wildcard::DEEP_NAME;
        wildcard::intersect(
            &own,
            &other,
            is_deep,
            is_deep,
            |a, b| wildcard::overlap(a, b, meter),
            meter,
        )
    }

    pub(super) fn names(&self, folded: bool) -> Names<'_> {
        Names(self.folded.as_deref().filter(|_| folded).unwrap_or(&self.exact))
    }
}

/// Takes one step from the folded path `reached`.
pub(crate) fn push_name(reached: &mut String, name: &str) {
    match name {
        "" | "." => {}
        // After any number of names, `..` could lead anywhere.
        ".." if reached.ends_with(wildcard::DEEP) => *reached = format!("/{}", wildcard::DEEP),
        ".." => reached.truncate(reached.rfind('/').unwrap_or(0)),
        _ => reached.extend(["/", name]),
    }
}

/// The names of a path. Copying it keeps a place to return to.
#[derive(Clone, Copy)]
pub(super) struct Names<'a>(&'a str);

impl<'a> Iterator for Names<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let rest = self.0.strip_prefix('/')?;
        let (name, after) =
            rest.split_at(rest.bytes().position(|byte| byte == b'/').unwrap_or(rest.len()));
        self.0 = after;
        Some(name)
    }
}
