//! What a rule asks of one argument.

use email_address::{EmailAddress, Options};

use super::Subject;
use crate::json::{Json, Number};
use crate::pattern::{Glob, Match, PathPattern, Reading, UrlPattern, fold};
use crate::place::Location;

#[derive(Clone, Debug, Default)]
pub(crate) struct Constraint {
    pub optional: bool,
    /// Not named by the rule, only let through: the `method` of `net.fetch(pattern)`.
    pub is_free: bool,
    pub max_items: Option<u64>,
    /// All must hold. With none, and no `max_items`, any value does.
    pub operators: Vec<Operator>,
    /// As the scope wrote it, for messages.
    pub text: String,
}

#[derive(Clone, Debug)]
pub(crate) enum Operator {
    /// The values, and the length of their text as the cost of comparing with them.
    OneOf(Vec<Json>, usize),
    Min(Number),
    Max(Number),
    Glob(Glob),
    /// Each pattern in lower case, and folded.
    Email(Vec<(Glob, Glob)>),
    Path(Vec<PathPattern>),
    Url(Vec<UrlPattern>),
}

impl Constraint {
    pub fn matches(&self, value: &Json, reading: Reading, subject: &Subject) -> Match {
        let Some(max_items) = self.max_items else { return self.elements(value, reading, subject) };
        match value.as_array() {
            Some([]) if reading == Reading::Narrow => Match::No,
            Some(items) if items.len() as u64 <= max_items => {
                self.elements(value, reading, subject)
            }
            Some(_) => Match::No,
            None => wrong_type(reading).min(self.elements(value, reading, subject)),
        }
    }

    /// Why it cannot be known whether `value` matches, if a path or URL in it is the cause.
    pub fn doubt(&self, value: &Json, subject: &Subject) -> Option<&'static str> {
        if let Some(items) = value.as_array() {
            return items
                .iter()
                .take_while(|_| subject.meter.spend(1))
                .find_map(|item| self.doubt(item, subject));
        }
        let text = value.as_str()?;
        self.operators.iter().find_map(|operator| match operator {
            Operator::Path(_) => match *subject.location(text) {
                Location::Known(_) => None,
                Location::Unknown(cause) | Location::Invalid(cause) => Some(cause),
            },
            Operator::Url(_) => subject
                .url(text)
                .as_ref()
                .as_ref()
                .map_or_else(|cause| Some(*cause), |url| url.doubt),
            _ => None,
        })
    }

    fn elements(&self, value: &Json, reading: Reading, subject: &Subject) -> Match {
        if !subject.meter.spend(1) {
            return reading.strictest();
        }
        let whole = || {
            Match::all(
                self.operators.iter().map(|operator| operator.matches(value, reading, subject)),
            )
        };
        match value.as_array() {
            Some(items) if !self.operators.is_empty() => {
                let lists_arrays = self.operators.iter().any(Operator::lists_arrays);
                match (lists_arrays.then(whole), items, reading) {
                    (Some(Match::Sure), _, _) => Match::Sure,
                    (Some(found), _, _)
                        if self.operators.iter().all(Operator::lists_only_arrays) =>
                    {
                        found
                    }
                    (_, [], _) => Match::No,
                    _ => {
                        reading.over(items.iter().map(|item| self.elements(item, reading, subject)))
                    }
                }
            }
            _ => whole(),
        }
    }
}

impl Operator {
    fn matches(&self, value: &Json, reading: Reading, subject: &Subject) -> Match {
        let meter = subject.meter;
        let stand_in = match self {
            Self::OneOf(..) | Self::Glob(_) => {
                value.as_str().and_then(|text| subject.stand_in(text))
            }
            _ => None,
        };
        let other_spelling = match stand_in.as_deref() {
            Some(Location::Known(path)) => Some(Json::String(path.text())),
            Some(_) => return Match::Maybe,
            None => None,
        };
        match (self, other_spelling.as_ref().unwrap_or(value)) {
            (Self::OneOf(values, cost), value) => {
                if !meter.spend(*cost) {
                    reading.strictest()
                } else if values.iter().any(|listed| listed.same_value(value)) {
                    Match::Sure
                } else if values.iter().any(|listed| listed.type_name() == value.type_name()) {
                    Match::No
                } else {
                    wrong_type(reading)
                }
            }
            (Self::Min(min), Json::Number(number)) => {
                (meter.spend(16) && number.compare(min).is_ge()).into()
            }
            (Self::Max(max), Json::Number(number)) => {
                (meter.spend(16) && number.compare(max).is_le()).into()
            }
            (Self::Glob(glob), Json::String(text)) => glob.matches(text, meter).into(),
            (Self::Email(patterns), Json::String(text))
                if meter.spend(text.len()) && is_one_address(text) =>
            {
                let (lower, folded) = (text.to_lowercase(), fold(text));
                let matches = |(plain, wide): &(Glob, Glob)| {
                    plain.matches(&lower, meter)
                        || (reading == Reading::Wide && wide.matches(&folded, meter))
                };
                patterns.iter().any(matches).into()
            }
            (Self::Path(patterns), Json::String(text)) => match &*subject.location(text) {
                Location::Known(path) => {
                    patterns.iter().any(|pattern| pattern.matches(path, reading, meter)).into()
                }
                _ => Match::Maybe,
            },
            (Self::Url(patterns), Json::String(text)) => match &*subject.url(text) {
                Ok(url) => {
                    Match::any(patterns.iter().map(|pattern| pattern.matches(url, reading, meter)))
                }
                Err(_) => Match::Maybe,
            },
            _ => wrong_type(reading),
        }
    }

    fn lists_arrays(&self) -> bool {
        matches!(self, Self::OneOf(values, _) if values.iter().any(|value| value.as_array().is_some()))
    }

    fn lists_only_arrays(&self) -> bool {
        matches!(self, Self::OneOf(values, _) if values.iter().all(|value| value.as_array().is_some()))
    }
}

/// A tool might convert the value, so a restriction might apply; a grant does not.
fn wrong_type(reading: Reading) -> Match {
    match reading {
        Reading::Narrow => Match::No,
        Reading::Wide => Match::Maybe,
    }
}

/// Quoted local parts are legal, but mailers split them in different places.
fn is_one_address(text: &str) -> bool {
    let plain = Options::default().without_display_text().without_domain_literal();
    text.matches('@').count() == 1
        && !text.contains(|c: char| c == '"' || c.is_whitespace() || crate::text::is_hidden(c))
        && EmailAddress::parse_with_options(text, plain).is_ok()
}
