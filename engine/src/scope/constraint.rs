//! Defines what a rule asks of one argument.

use super::{MatchContext, Operator};
use crate::json::Json;
use crate::pattern::{Match, MatchMode};

#[derive(Clone, Debug, Default)]
pub(crate) struct Constraint {
    pub optional: bool,
    /// The rule does not name the argument and only lets it through, like the `method` of
    /// `net.fetch(pattern)`.
    pub is_free: bool,
    pub max_items: Option<u64>,
    /// All must hold. With none, and no `max_items`, any value does.
    pub operators: Box<[Operator]>,
    /// Holds the constraint as the scope wrote it, for messages.
    pub text: Box<str>,
}

impl Constraint {
    pub fn matches(&self, value: &Json, reading: MatchMode, context: &MatchContext) -> Match {
        let Some(max_items) = self.max_items else { return self.elements(value, reading, context) };
        let fits = match (value.as_array(), reading) {
            (None, _) => reading.on_wrong_type(),
            (Some(items), MatchMode::Wide) => (items.len() as u64 <= max_items).into(),
            (Some(items), MatchMode::Narrow) => {
                (1..=max_items).contains(&count_through_arrays(items, context)).into()
            }
        };
        if fits == Match::No { fits } else { fits.min(self.elements(value, reading, context)) }
    }

    /// Explains why it cannot be known whether `value` matches, if a path or URL in it is the
    /// cause.
    pub fn doubt(&self, value: &Json, context: &MatchContext) -> Option<&'static str> {
        match value.as_array() {
            Some(items) => items
                .iter()
                .take_while(|_| context.meter.spend(1))
                .find_map(|item| self.doubt(item, context)),
            None => self.operators.iter().find_map(|operator| operator.doubt(value, context)),
        }
    }

    fn elements(&self, value: &Json, reading: MatchMode, context: &MatchContext) -> Match {
        if !context.meter.spend(1) {
            return reading.strictest();
        }
        let whole = || {
            Match::all(
                self.operators.iter().map(|operator| operator.matches(value, reading, context)),
            )
        };
        match value.as_array() {
            Some(items) if !self.operators.is_empty() => {
                let lists_arrays = self.operators.iter().any(Operator::lists_arrays);
                match (lists_arrays.then(whole), items) {
                    (Some(Match::Sure), _) => Match::Sure,
                    (Some(found), _) if self.operators.iter().all(Operator::lists_only_arrays) => {
                        found
                    }
                    (_, []) => Match::No,
                    _ => reading
                        .combine(items.iter().map(|item| self.elements(item, reading, context))),
                }
            }
            _ => whole(),
        }
    }
}

/// A tool may flatten its list, so an inner array counts for all that it holds.
fn count_through_arrays(items: &[Json], context: &MatchContext) -> u64 {
    let count = |item: &Json| {
        item.as_array().map_or(1, |inner| count_through_arrays(inner, context).max(1))
    };
    if context.meter.spend(items.len()) { items.iter().map(count).sum() } else { 0 }
}
