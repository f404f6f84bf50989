//! Defines budgets, which limit how often, or for how much, something is allowed.

use std::collections::BTreeSet;

use chrono::{Datelike, Days, DurationRound, Months, NaiveTime, TimeDelta, Weekday};

use super::amount::{Amount, AmountError};
use super::hours::local_time;
use super::{Members, Rule, Zone};
use crate::json::Json;
use crate::meter::WorkMeter;
use crate::text::excerpt;
use crate::time::Time;
use crate::{Verdict, digest};

#[derive(Clone, Debug)]
pub(crate) struct Budget {
    pub rule: Rule,
    /// Holds the dotted name of the argument that is totalled. With none, effects are counted.
    pub sum: Option<String>,
    pub max: Amount,
    pub per: Period,
    pub zone: Zone,
    /// Holds the dotted name of the argument that has a budget for each of its values.
    pub by: Option<String>,
    /// This is `deny` or `ask`.
    pub when_exceeded: Verdict,
    /// An outcome of `error` gives the charge back.
    pub is_released_on_error: bool,
    /// Everyone under the link spends one total.
    pub is_shared: bool,
    /// Holds a digest of what is counted, for whom and in which windows, so that spending outlasts
    /// a policy that is saved again, even with another `max`.
    pub identity: [u8; 32],
}

/// Names a fixed window of a zone's calendar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Period {
    Minute,
    Hour,
    Day,
    /// It starts on Monday.
    Week,
    Month,
    Total,
}

impl Budget {
    /// Budgets that count the same thing share a total. One that gives charges back cannot share
    /// with one that keeps them, so it gets a total of its own.
    pub fn separate_totals(all: &mut [Self]) {
        let keeping = all.iter().filter(|budget| !budget.is_released_on_error);
        let keeping: BTreeSet<_> = keeping.map(|budget| budget.identity).collect();
        for budget in all {
            if budget.is_released_on_error && keeping.contains(&budget.identity) {
                budget.identity = budget.identity_apart();
            }
        }
    }

    /// Returns the identity that [`Budget::separate_totals`] would give it.
    pub fn identity_apart(&self) -> [u8; 32] {
        digest(&(self.identity, "release_on"))
    }

    /// Returns when the window that holds `now` ends, or `None` if it never does.
    pub fn window_end(&self, now: Time) -> Option<Time> {
        self.per.end(now, self.zone)
    }

    /// Returns what `args` would add to the total of `name`, or why that cannot be told.
    pub fn total_in(args: Members, name: &str, meter: &WorkMeter) -> Result<Amount, String> {
        if !meter.spend(64 + args.len()) {
            return Err("is too large to total".to_owned());
        }
        let (key, rest) =
            name.split_once('.').map_or((name, None), |(key, rest)| (key, Some(rest)));
        if args.keys().any(|other| other.split_once('.').is_some_and(|(first, _)| first == key)) {
            return Err("may be spelled as a key with a dot".to_owned());
        }
        match (args.get(key), rest) {
            (None, _) => Err("is missing".to_owned()),
            (Some(value), None) => Amount::of(value).map_err(|error| error.to_string()),
            (Some(value), Some(rest)) => total_below(value, rest, meter),
        }
    }
}

fn total_below(value: &Json, name: &str, meter: &WorkMeter) -> Result<Amount, String> {
    match value {
        Json::Object(members) => Budget::total_in(members.into(), name, meter),
        Json::Array(items) if !items.is_empty() => {
            items.iter().try_fold(Amount::default(), |total, item| {
                Ok(total.plus(&total_below(item, name, meter)?))
            })
        }
        _ => Err(AmountError::NotANumber.to_string()),
    }
}

/// Writes, for example, "10.00 of `amount` a day for `payments.*`".
impl std::fmt::Display for Budget {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.max)?;
        if let Some(name) = &self.sum {
            write!(f, " of `{}`", excerpt(name))?;
        }
        let per = match self.per {
            Period::Minute => "a minute",
            Period::Hour => "an hour",
            Period::Day => "a day",
            Period::Week => "a week",
            Period::Month => "a month",
            Period::Total => "in all",
        };
        write!(f, " {per} for `{}`", self.rule.label().unwrap_or_default())?;
        self.by.as_ref().map_or(Ok(()), |by| write!(f, " and each `{}`", excerpt(by)))
    }
}

impl Period {
    pub const ALL: [(&str, Self); 6] = [
        ("minute", Self::Minute),
        ("hour", Self::Hour),
        ("day", Self::Day),
        ("week", Self::Week),
        ("month", Self::Month),
        ("total", Self::Total),
    ];

    pub fn as_str(self) -> &'static str {
        Self::ALL.iter().find(|(_, period)| *period == self).map_or("", |(name, _)| name)
    }

    fn end(self, now: Time, zone: Zone) -> Option<Time> {
        let local = local_time(now, zone.offset(now));
        let next_multiple = |length: TimeDelta| {
            let passed = local.signed_duration_since(local.duration_trunc(length).ok()?);
            now.checked_add_signed(length.checked_sub(&passed)?)
        };
        let today = local.date();
        let next_day = match self {
            Self::Minute => return next_multiple(TimeDelta::minutes(1)),
            Self::Hour => return next_multiple(TimeDelta::hours(1)),
            Self::Day => today.succ_opt(),
            Self::Week => {
                today.week(Weekday::Mon).checked_first_day()?.checked_add_days(Days::new(7))
            }
            Self::Month => today.with_day(1)?.checked_add_months(Months::new(1)),
            Self::Total => None,
        };
        zone.next_reaching(next_day?.and_time(NaiveTime::MIN), now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_ends_at_the_next_boundary_of_its_zone() {
        for (period, zone, now, end) in [
            (Period::Minute, "UTC", "2026-03-01T09:00:59.999Z", "2026-03-01T09:01:00Z"),
            (Period::Minute, "UTC", "2026-03-01T09:01:00Z", "2026-03-01T09:02:00Z"),
            (Period::Hour, "UTC", "2026-03-01T23:30:00Z", "2026-03-02T00:00:00Z"),
            (Period::Day, "UTC", "2028-02-28T12:00:00Z", "2028-02-29T00:00:00Z"),
            (Period::Week, "UTC", "2026-03-01T23:59:59Z", "2026-03-02T00:00:00Z"),
            (Period::Week, "UTC", "2026-03-02T00:00:00Z", "2026-03-09T00:00:00Z"),
            (Period::Month, "UTC", "2026-01-31T12:00:00Z", "2026-02-01T00:00:00Z"),
            (Period::Month, "UTC", "2026-12-01T00:00:00Z", "2027-01-01T00:00:00Z"),
            (Period::Hour, "Asia/Kolkata", "2026-03-01T09:40:00Z", "2026-03-01T10:30:00Z"),
            // Clocks go forward in this day, and back in this week.
            (Period::Day, "Europe/Berlin", "2026-03-28T23:00:00Z", "2026-03-29T22:00:00Z"),
            (Period::Week, "Europe/Berlin", "2026-10-19T00:00:00Z", "2026-10-25T23:00:00Z"),
            // This midnight is skipped.
            (Period::Day, "America/Santiago", "2024-09-07T12:00:00Z", "2024-09-08T04:00:00Z"),
        ] {
            let found = period.end(now.parse().unwrap(), Zone::named(zone).unwrap());
            assert_eq!(found, Some(end.parse().unwrap()), "{now}");
        }
        assert_eq!(Period::Total.end(Time::UNIX_EPOCH, Zone::UTC), None);
    }
}
