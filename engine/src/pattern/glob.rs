//! Matches text against globs whose only wildcard is `*`.

use caseless::Caseless;
use unicode_normalization::UnicodeNormalization;

use super::{EXAMPLE_FILLER, wildcard};
use crate::meter::WorkMeter;

/// Holds text in which `*` stands for any characters and `\*` for a star.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Glob {
    /// Holds the literal text before the first star.
    head: Box<str>,
    /// Holds the literal text after each star.
    after_stars: Box<[Box<str>]>,
}

impl Glob {
    pub fn new(pattern: &str) -> Self {
        let mut head = String::new();
        let mut after_stars = Vec::new();
        let mut chars = pattern.chars().peekable();
        while let Some(c) = chars.next() {
            let literal = match c {
                '*' => {
                    after_stars.push(String::new());
                    continue;
                }
                '\\' => chars.next_if_eq(&'*').unwrap_or(c),
                _ => c,
            };
            after_stars.last_mut().unwrap_or(&mut head).push(literal);
        }
        Self {
            head: head.into(),
            after_stars: after_stars.iter().map(|part| part.as_str().into()).collect(),
        }
    }

    /// Builds a glob from text whose only wildcard is [`wildcard::ANY`].
    pub fn from_set(set: &str) -> Self {
        let mut parts = set.split(wildcard::ANY).map(Box::<str>::from);
        Self { head: parts.next().unwrap_or_default(), after_stars: parts.collect() }
    }

    pub fn head(&self) -> &str {
        &self.head
    }

    pub fn as_literal(&self) -> Option<&str> {
        self.after_stars.is_empty().then_some(&*self.head)
    }

    pub fn is_anything(&self) -> bool {
        self.head.is_empty() && matches!(&*self.after_stars, [only] if only.is_empty())
    }

    /// Returns whether the glob matches some name in `set`.
    pub fn overlaps(&self, set: &str, meter: &WorkMeter) -> bool {
        if !wildcard::occurs_in(set) {
            return self.matches(set, meter);
        }
        wildcard::overlap(&self.as_set(), set, meter)
    }

    /// Returns the inverse of [`Glob::from_set`].
    pub fn as_set(&self) -> String {
        self.after_stars
            .iter()
            .fold(self.head.to_string(), |set, part| format!("{set}{}{part}", wildcard::ANY))
    }

    /// Returns whether this glob matches all that `inner` does.
    pub fn includes(&self, inner: &Self, meter: &WorkMeter) -> bool {
        match inner.as_literal() {
            Some(text) => self.matches(text, meter),
            None => self.matches(&inner.as_set(), meter),
        }
    }

    /// Returns some text that matches both.
    pub fn common_example(&self, other: &Self, meter: &WorkMeter) -> Option<String> {
        let plain = [(self, other), (other, self)]
            .into_iter()
            .find_map(|(one, other)| Some(one.example()).filter(|text| other.matches(text, meter)));
        if plain.is_some() || self.as_literal().or(other.as_literal()).is_some() {
            return plain;
        }
        let [a, b] = [self, other].map(|glob| {
            glob.as_set().chars().map(|c| (c != wildcard::ANY).then_some(c)).collect::<Vec<_>>()
        });
        let fit = |c, other: Option<char>| other.is_none_or(|other| other == c).then_some(c);
        super::common_sequence([&a, &b], fit, meter).map(String::from_iter)
    }

    /// Returns text that matches this glob, and `other` if that is given.
    pub fn example_with(&self, other: Option<&Self>, meter: &WorkMeter) -> Option<String> {
        other.map_or_else(|| Some(self.example()), |other| self.common_example(other, meter))
    }

    /// Returns the pattern to match against [`fold`]ed text.
    pub fn folded(&self) -> Self {
        Self {
            head: fold(&self.head).into(),
            after_stars: self.after_stars.iter().map(|part| fold(part).into()).collect(),
        }
    }

    /// Works like [`Glob::folded`], but spares the room for a copy that would be the same.
    pub fn folded_if_different(&self) -> Option<Box<Self>> {
        Some(self.folded()).filter(|folded| folded != self).map(Box::new)
    }

    pub fn matches(&self, text: &str, meter: &WorkMeter) -> bool {
        let Some((tail, middle)) = self.after_stars.split_last() else {
            return meter.scan(self.head.len()) && text == &*self.head;
        };
        if !meter.scan(self.head.len() + tail.len()) {
            return false;
        }
        let Some(mut rest) =
            text.strip_prefix(&*self.head).and_then(|rest| rest.strip_suffix(&**tail))
        else {
            return false;
        };
        if !middle.is_empty() && !meter.spend(middle.len() + rest.len() / 8) {
            return false;
        }
        // The leftmost place for each part leaves the most room for the others.
        for part in middle {
            match rest.split_once(&**part) {
                Some((_, after)) if meter.scan(part.len()) => rest = after,
                _ => return false,
            }
        }
        true
    }

    /// Returns whether two stars stand side by side.
    pub fn has_double_star(&self) -> bool {
        self.after_stars.iter().rev().skip(1).any(|part| part.is_empty())
    }

    /// Returns some text that matches.
    pub fn example(&self) -> String {
        self.after_stars
            .iter()
            .fold(self.head.to_string(), |text, part| text + EXAMPLE_FILLER + &**part)
    }
}

/// Returns one spelling for all that differ only in letter case or Unicode normal form.
pub(crate) fn fold(text: &str) -> String {
    if text.is_ascii() {
        text.to_ascii_lowercase()
    } else {
        text.nfd().default_case_fold().nfd().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stars_stand_for_any_characters() {
        for (pattern, text, expected) in [
            ("a*", "a", true),
            ("*", "", true),
            ("a*a", "a", false),
            ("*a*b*", "xbxa", false),
            ("*a*b", "aabab", true),
            ("a?", "ab", false),
            (r"a\*", "a*", true),
            (r"a\*", "ab", false),
            (r"a\b", r"a\b", true),
        ] {
            assert_eq!(
                Glob::new(pattern).matches(text, &WorkMeter::new()),
                expected,
                "{pattern} {text}"
            );
        }
    }

    #[test]
    fn folding_joins_case_and_normal_forms() {
        assert_eq!(fold("CAF\u{c9}"), fold("cafe\u{301}"));
        assert_eq!(fold(".\u{17f}sh"), ".ssh");
    }
}
