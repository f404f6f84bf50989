//! Defines the `when` of a rule: what must have happened before, and what time it must be.
//!
//! Matching cannot know either, so it asks the [`Circumstances`] that its context was given.

use std::fmt;
use std::sync::Arc;

use chrono::TimeDelta;
use procura_types::rule_text::quoted_text;
use uuid::Uuid;

use super::{Hours, MatchContext, Rule};
use crate::digest::short_digest;
use crate::pattern::{Glob, MatchMode};
use crate::text::excerpt;
use crate::time::Time;

/// Holds one `when`. It has at least one of its two parts.
#[derive(Debug)]
pub(crate) struct Condition {
    pub after: Option<Arc<After>>,
    pub hours: Option<Hours>,
}

/// Describes the earlier request that a rule looks for.
#[derive(Debug)]
pub(crate) struct After {
    pub rule: Rule,
    /// Pairs an argument of this request with one of the earlier request, in the order of the
    /// latter.
    pub same: Vec<(String, String)>,
    pub within: Option<TimeDelta>,
    pub succeeded: bool,
    /// Holds a digest of all that decides which requests are remembered, and for how long.
    pub identity: Uuid,
}

/// Stands for the requests that must be remembered for one reading of an [`After`].
#[derive(Clone, Debug)]
pub(crate) struct Watch {
    pub id: Uuid,
    pub after: Arc<After>,
    pub reading: MatchMode,
}

/// Holds one reading of a condition somewhere in a scope.
#[derive(Clone, Debug)]
pub(crate) struct ConditionUse {
    pub condition: Arc<Condition>,
    pub reading: MatchMode,
    /// Holds the folded action of the rule that has the condition.
    pub action: Glob,
}

/// Says why a condition does not hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unmet {
    /// Nothing is known of the history or the time.
    Unknown,
    NoEarlierRequest,
    /// The request lacks one known value for an argument in `same`.
    NoValue,
    OutsideHours,
}

/// Tells whether conditions hold.
pub(crate) trait Circumstances {
    /// Returns `Ok` if `condition` holds for the context's effect, when it is read that way.
    fn require(
        &self,
        condition: &Condition,
        reading: MatchMode,
        context: &MatchContext,
    ) -> Result<(), Unmet>;

    /// Returns when `hours` next begin or end, if that is known.
    fn next_change(&self, _hours: &Hours) -> Option<Time> {
        None
    }
}

/// Knows nothing, so a conditional rule never grants and always restricts.
pub(crate) struct Doubted;

impl Circumstances for Doubted {
    fn require(&self, _: &Condition, reading: MatchMode, _: &MatchContext) -> Result<(), Unmet> {
        if reading == MatchMode::Wide { Ok(()) } else { Err(Unmet::Unknown) }
    }
}

/// Takes the moment that suits a request best: each conditional rule grants, and none restricts.
pub(crate) struct Favourable;

impl Circumstances for Favourable {
    fn require(&self, _: &Condition, reading: MatchMode, _: &MatchContext) -> Result<(), Unmet> {
        if reading == MatchMode::Narrow { Ok(()) } else { Err(Unmet::Unknown) }
    }
}

/// Takes a condition to hold whenever the function says so.
pub(crate) struct Assumed<F: Fn(&Condition, MatchMode) -> bool>(pub F);

impl<F: Fn(&Condition, MatchMode) -> bool> Circumstances for Assumed<F> {
    fn require(
        &self,
        condition: &Condition,
        reading: MatchMode,
        _: &MatchContext,
    ) -> Result<(), Unmet> {
        if self.0(condition, reading) { Ok(()) } else { Err(Unmet::Unknown) }
    }
}

impl After {
    /// Returns the id of the [`Watch`] for this reading.
    pub fn watch_id(&self, reading: MatchMode) -> Uuid {
        Uuid::from_u128(self.identity.as_u128() ^ u128::from(reading == MatchMode::Wide))
    }

    /// Returns a digest of the values that the effect has for `names`, or `None` unless each has
    /// one known value. With no names, there is nothing to tell effects apart by.
    fn values<'a>(
        names: impl Iterator<Item = &'a str>,
        reading: MatchMode,
        context: &MatchContext,
    ) -> Option<Uuid> {
        let values: Option<Vec<String>> =
            names.map(|name| context.comparable_value(name, reading)).collect();
        values.filter(|values| !values.is_empty()).map(short_digest)
    }

    /// Returns [`After::values`] for an effect that the conditional rule is matched against.
    pub fn own_values(&self, reading: MatchMode, context: &MatchContext) -> Option<Uuid> {
        Self::values(self.same.iter().map(|(own, _)| own.as_str()), reading, context)
    }

    /// Returns [`After::values`] for an effect that matches [`After::rule`].
    pub fn earlier_values(&self, reading: MatchMode, context: &MatchContext) -> Option<Uuid> {
        Self::values(self.same.iter().map(|(_, earlier)| earlier.as_str()), reading, context)
    }
}

/// Writes, for example, "after `orders.get` whose `id` is this `order`, for 1h".
impl fmt::Display for After {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "after {}", quoted_text(&self.rule.text, ""))?;
        for (at, (own, earlier)) in self.same.iter().enumerate() {
            let joint = if at == 0 { "" } else { " and" };
            write!(f, "{joint} whose `{}` is this `{}`", excerpt(earlier), excerpt(own))?;
        }
        if self.succeeded {
            f.write_str(", once it is reported as `ok`")?;
        }
        let within = self.within.and_then(|within| within.to_std().ok());
        within.map_or(Ok(()), |within| write!(f, ", for {}", humantime::format_duration(within)))
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let after = self.after.iter().map(ToString::to_string);
        let parts: Vec<String> = after.chain(self.hours.iter().map(Hours::to_string)).collect();
        f.write_str(&parts.join(", and "))
    }
}

impl ConditionUse {
    pub fn watch(&self) -> Option<Watch> {
        let after = self.condition.after.clone()?;
        Some(Watch { id: after.watch_id(self.reading), after, reading: self.reading })
    }
}

impl Rule {
    /// Adds the conditions of this rule and of its exceptions, which are read the other way.
    pub fn add_conditions(&self, reading: MatchMode, all: &mut Vec<ConditionUse>) {
        all.extend(self.conditions.iter().map(|condition| ConditionUse {
            condition: condition.clone(),
            reading,
            action: self.folded_action().clone(),
        }));
        let opposite = if reading == MatchMode::Wide { MatchMode::Narrow } else { MatchMode::Wide };
        self.exceptions.iter().for_each(|exception| exception.add_conditions(opposite, all));
    }
}
