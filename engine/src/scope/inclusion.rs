//! Proves that one rule matches all that another does. A `false` proves nothing.

use super::hours::MINUTES_PER_DAY;
use super::{After, Arguments, Budget, Constraint, Hours, Operator, Period, Rule};
use crate::meter::WorkMeter;
use crate::pattern::MatchMode;

impl Rule {
    /// Tells whether this rule grants, or read widely restricts, whatever `inner` does.
    pub(crate) fn includes(&self, inner: &Self, reading: MatchMode, meter: &WorkMeter) -> bool {
        let opposite = if reading == MatchMode::Wide { MatchMode::Narrow } else { MatchMode::Wide };
        self.includes_but_for_exceptions(inner, reading, meter)
            && self.exceptions.iter().all(|own| {
                inner.exceptions.iter().any(|theirs| theirs.includes(own, opposite, meter))
            })
    }

    pub(crate) fn includes_but_for_exceptions(
        &self,
        inner: &Self,
        reading: MatchMode,
        meter: &WorkMeter,
    ) -> bool {
        let takes_action = match reading {
            MatchMode::Narrow => self.action.includes(&inner.action, meter),
            MatchMode::Wide => self.folded_action().includes(inner.folded_action(), meter),
        };
        match (&self.args, &inner.args) {
            _ if !takes_action || !meter.spend(16) => false,
            _ if !self.holds_whenever(inner, reading, meter) => false,
            (None, _) => true,
            (Some(_), None) => false,
            (Some(own), Some(theirs)) if reading == MatchMode::Wide => {
                own.restricts_all_of(theirs, meter)
            }
            (Some(own), Some(theirs)) => {
                self.allows_other_args >= inner.allows_other_args
                    && own.grants_all_of(
                        self.allows_other_args,
                        theirs,
                        inner.allows_other_args,
                        meter,
                    )
            }
        }
    }

    /// Tells whether this rule's conditions hold whenever those of `inner` do.
    fn holds_whenever(&self, inner: &Self, reading: MatchMode, meter: &WorkMeter) -> bool {
        self.afters().all(|own| inner.afters().any(|theirs| own.includes(theirs, reading, meter)))
            && self.hours().all(|own| inner.hours().any(|theirs| own.includes(theirs, meter)))
    }

    /// Tells whether it has a `when`, or an exception has.
    pub(crate) fn is_conditional(&self) -> bool {
        !self.conditions.is_empty() || self.exceptions.iter().any(Self::is_conditional)
    }

    pub(crate) fn afters(&self) -> impl Iterator<Item = &After> {
        self.conditions.iter().filter_map(|condition| condition.after.as_deref())
    }

    fn hours(&self) -> impl Iterator<Item = &Hours> {
        self.conditions.iter().filter_map(|condition| condition.hours.as_ref())
    }

    /// Returns false only if the rule grants no request that has the argument.
    pub(crate) fn passes_argument(&self, name: &str) -> bool {
        let key = name.split('.').next().unwrap_or(name);
        self.allows_other_args || self.args.as_ref().is_none_or(|args| args.get(key).is_some())
    }

    /// Tells whether some action has a name that both take, in any letter case.
    pub(crate) fn shares_action(&self, other: &Self, meter: &WorkMeter) -> bool {
        self.folded_action().overlaps(&other.folded_action().as_set(), meter)
    }
}

impl After {
    fn includes(&self, inner: &Self, reading: MatchMode, meter: &WorkMeter) -> bool {
        let compares_less = match reading {
            MatchMode::Narrow => self.same.iter().all(|pair| inner.same.contains(pair)),
            // One missing value makes a restriction hold, whatever the other values are.
            MatchMode::Wide => self.same.is_empty() || self.same == inner.same,
        };
        compares_less
            && self.succeeded <= inner.succeeded
            && self.within.is_none_or(|own| inner.within.is_some_and(|theirs| theirs <= own))
            && (self.rule.text == inner.rule.text
                || self.rule.includes(&inner.rule, reading, meter))
    }
}

impl Hours {
    fn includes(&self, inner: &Self, meter: &WorkMeter) -> bool {
        let own = self.minutes_of_week();
        meter.spend(2000)
            && self.zone == inner.zone
            && inner.minutes_of_week().iter().zip(own).all(|(theirs, own)| *theirs <= own)
    }

    /// Tells, for each minute from the start of Monday, whether the span holds it.
    fn minutes_of_week(&self) -> Vec<bool> {
        let length = self.to + if self.to > self.from { 0 } else { MINUTES_PER_DAY } - self.from;
        let mut week = vec![false; 7 * MINUTES_PER_DAY as usize];
        for day in self.days.iter(chrono::Weekday::Mon) {
            let start = (day.num_days_from_monday() * MINUTES_PER_DAY + self.from) as usize;
            week.rotate_left(start);
            week.iter_mut().take(length as usize).for_each(|minute| *minute = true);
            week.rotate_right(start);
        }
        week
    }
}

impl Budget {
    /// Tells whether this budget stops, at least as firmly, every sequence that `other` stops.
    pub(crate) fn is_as_strict_as(&self, other: &Self, meter: &WorkMeter) -> bool {
        let has_its_windows = (self.per, self.zone) == (other.per, other.zone)
            || self.per == Period::Total
            || (self.zone == other.zone
                && other.per == Period::Day
                && matches!(self.per, Period::Week | Period::Month));
        // Without `by` it would pass a request that lacks that argument, which `other` denies.
        (&self.sum, &self.by) == (&other.sum, &other.by)
            && has_its_windows
            && self.max <= other.max
            && self.when_exceeded >= other.when_exceeded
            && self.is_released_on_error <= other.is_released_on_error
            && self.is_shared >= other.is_shared
            && (self.identity == other.identity
                || self.rule.includes(&other.rule, MatchMode::Wide, meter))
    }
}

impl Arguments {
    fn restricts_all_of(&self, inner: &Self, meter: &WorkMeter) -> bool {
        let theirs = inner.constraints();
        self.constraints().iter().filter(|(_, own)| !own.is_free).all(|(name, own)| {
            theirs.iter().any(|(same, theirs)| {
                meter.spend(1)
                    && same == name
                    && !theirs.is_free
                    && own.includes(theirs, MatchMode::Wide, meter)
            })
        })
    }

    fn grants_all_of(
        &self,
        is_open: bool,
        inner: &Self,
        inner_is_open: bool,
        meter: &WorkMeter,
    ) -> bool {
        let takes_each_of_theirs = inner.members.iter().all(|(key, theirs)| {
            let Some(own) = self.get(key) else { return is_open };
            let own_bound = own.constraint.as_ref();
            let their_bound = theirs.constraint.as_ref();
            // This mirrors `Argument::grant`.
            let opens =
                |bound: Option<&Constraint>| bound.is_some_and(|one| one.max_items.is_none());
            let takes_value = match (own_bound, their_bound) {
                (Some(own), Some(theirs)) => {
                    own.optional >= theirs.optional
                        && own.includes(theirs, MatchMode::Narrow, meter)
                }
                (own, theirs) => own.is_none() && theirs.is_none(),
            };
            let is_open = is_open || opens(own_bound);
            let inner_is_open = inner_is_open || opens(their_bound);
            takes_value
                && (own.inner.members.is_empty()
                    || (!theirs.inner.members.is_empty()
                        && is_open >= inner_is_open
                        && own.inner.grants_all_of(is_open, &theirs.inner, inner_is_open, meter)))
        });
        takes_each_of_theirs
            && self.members.iter().all(|(key, own)| {
                let is_optional = own.constraint.as_ref().is_some_and(|own| own.optional);
                inner.get(key).is_some() || (is_optional && !inner_is_open)
            })
    }
}

impl Constraint {
    fn includes(&self, inner: &Self, reading: MatchMode, meter: &WorkMeter) -> bool {
        self.max_items.is_none_or(|most| inner.max_items.is_some_and(|theirs| theirs <= most))
            && self.operators.iter().all(|own| {
                inner.operators.iter().any(|theirs| own.includes(theirs, reading, meter))
            })
    }
}

impl Operator {
    fn includes(&self, inner: &Self, reading: MatchMode, meter: &WorkMeter) -> bool {
        fn each<T>(
            own: &[T],
            theirs: &[T],
            meter: &WorkMeter,
            includes: impl Fn(&T, &T) -> bool,
        ) -> bool {
            theirs
                .iter()
                .all(|theirs| meter.spend(own.len()) && own.iter().any(|own| includes(own, theirs)))
        }
        match (self, inner) {
            (Self::OneOf(own, _), Self::OneOf(theirs, _)) => {
                each(own, theirs, meter, |a, b| a.same_value(b))
            }
            // A value of a type that is not listed is in doubt, so both must list the same types.
            (Self::NoneOf(own), Self::NoneOf(theirs)) => {
                theirs.includes(own, reading, meter)
                    && each(own.listed(), theirs.listed(), meter, |a, b| {
                        a.type_name() == b.type_name()
                    })
            }
            (Self::Min(own), Self::Min(theirs) | Self::GreaterThan(theirs))
            | (Self::GreaterThan(own), Self::GreaterThan(theirs)) => own.compare(theirs).is_le(),
            (Self::Max(own), Self::Max(theirs) | Self::LessThan(theirs))
            | (Self::LessThan(own), Self::LessThan(theirs)) => own.compare(theirs).is_ge(),
            (Self::GreaterThan(own), Self::Min(theirs)) => own.compare(theirs).is_lt(),
            (Self::LessThan(own), Self::Max(theirs)) => own.compare(theirs).is_gt(),
            (Self::Glob(own), Self::Glob(theirs)) => own.includes(theirs, meter),
            (Self::Email(own), Self::Email(theirs)) => {
                each(own, theirs, meter, |a, b| a.0.includes(&b.0, meter))
            }
            (Self::Path(own), Self::Path(theirs)) => {
                each(own, theirs, meter, |a, b| a.includes(b, reading, meter))
            }
            (Self::Url(own), Self::Url(theirs)) => {
                each(own, theirs, meter, |a, b| a.includes(b, reading, meter))
            }
            (Self::Command(own), Self::Command(theirs)) => {
                each(own, theirs, meter, |a, b| a.includes(b, reading, meter))
            }
            _ => false,
        }
    }
}
