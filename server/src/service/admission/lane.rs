//! Holds the rules of admission: how much of each kind of work one payer may have under way, when
//! more is refused, and how long it rests for others. They are pure, so that tests can fix the time.

use std::time::Duration;

/// A body that takes more than this once it is parsed goes in [`Lane::Large`].
pub(crate) const LARGE_PARSED_BYTES: usize = 96 << 10;
/// So many bytes of parsed body take one place of [`Lane::Large`].
const BYTES_PER_PLACE: usize = 256 << 10;
/// Work takes one place for each time this long that its payer's recent work took.
const TIME_PER_PLACE: Duration = Duration::from_millis(25);
/// While others are checking, a check takes so many places, or one for each row that it touches.
const PLACES_PER_CONTENDED_CHECK: usize = 4;
const MAX_REST: Duration = Duration::from_secs(1);

/// A kind of work. Each has a line of its own, so that a payer's queries do not hold up its
/// revocations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lane {
    Check,
    /// Takes authority away.
    Urgent,
    /// Has a body that is large once it is parsed.
    Large,
    /// Matches or reviews scopes for more than a moment.
    Compute,
    /// Reads a list, a page of the console, or a batch of an export or a stream.
    Query,
    /// Is held open until something happens.
    Waiting,
    Other,
}

/// Says how a lane is shared out.
#[derive(Clone, Copy)]
pub(super) struct LaneRules {
    /// Each payer has so many places.
    pub places: u32,
    /// One piece of work takes at most so many of them.
    most_at_once: u32,
    /// Work that would wait longer than this is refused at once.
    pub patience: Duration,
    /// While others are checking, full places are followed by so many times as long of rest.
    rest_factor: u32,
}

impl Lane {
    pub const ALL: [Self; 7] = [
        Self::Check,
        Self::Urgent,
        Self::Large,
        Self::Compute,
        Self::Query,
        Self::Waiting,
        Self::Other,
    ];

    /// Returns the lane's label in the metrics, and what a refusal says there are too many of.
    pub(super) fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Check => ("checks", "checks at once for this human"),
            Self::Urgent => ("urgent", "changes of authority at once for this human"),
            Self::Large => ("large", "large requests at once for this human"),
            Self::Compute => ("compute", "requests that are slow to match for this human"),
            Self::Query => ("queries", "queries at once for this human"),
            Self::Waiting => ("waiting", "open streams and waits for this human"),
            Self::Other => ("other", "requests at once for this human"),
        }
    }

    pub(super) fn rules(self, cores: u32) -> LaneRules {
        let (places, most_at_once, seconds, rest_factor) = match self {
            Self::Check => (64, 64, 5, 0),
            Self::Urgent => (8, 1, 5, 1),
            // Large entries hold up the one sequencer, so they get a quarter of its time.
            Self::Large => (16, 16, 2, 3),
            // Slow matching gets half of the cores.
            Self::Compute => (cores.max(1), cores.clamp(1, 2), 1, 1),
            Self::Query => (2, 1, 5, 1),
            Self::Waiting => (256, 1, 0, 0),
            Self::Other => (32, 16, 10, 1),
        };
        LaneRules { places, most_at_once, patience: Duration::from_secs(seconds), rest_factor }
    }
}

impl LaneRules {
    pub fn places_for_size(&self, parsed_bytes: usize) -> u32 {
        self.within_bounds(parsed_bytes.div_ceil(BYTES_PER_PLACE) as u128)
    }

    /// A batch of the sequencer then holds only a few milliseconds of one payer's checks.
    pub fn places_for_check(&self, rows: usize, are_others_active: bool) -> u32 {
        let places = if are_others_active { rows.max(PLACES_PER_CONTENDED_CHECK) } else { 1 };
        self.within_bounds(places as u128)
    }

    pub fn places_for_time(&self, usual: Duration) -> u32 {
        self.within_bounds(usual.as_micros() / TIME_PER_PLACE.as_micros())
    }

    /// Returns how long the line would take, if that is too long to join it. Nobody is refused for
    /// being the first to wait, so a client that sends one request at a time is only ever slowed.
    pub fn refusal(&self, awaited_places: u32, usual: Duration) -> Option<Duration> {
        Some(usual * awaited_places / self.places).filter(|wait| *wait > self.patience)
    }

    /// Returns the rest that is owed in all, after holding so many places for so long.
    pub fn rest(&self, owed: Duration, places: u32, held: Duration) -> Duration {
        (owed + held * self.rest_factor * places / self.places).min(MAX_REST)
    }

    fn within_bounds(&self, places: u128) -> u32 {
        places.clamp(1, self.most_at_once.into()) as u32
    }
}

#[cfg(test)]
mod tests {
    use procura_engine::json::Json;

    use super::*;

    const fn ms(millis: u64) -> Duration {
        Duration::from_millis(millis)
    }

    #[test]
    fn a_body_takes_places_by_its_parsed_size_and_not_its_length() {
        let places =
            |text: String| Lane::Large.rules(2).places_for_size(Json::parsed_size(text.as_bytes()));
        let objects = r#"{"":0},"#.repeat(5000);
        assert_eq!(places(format!("[{objects}0]")), 15);
        assert_eq!(places(Json::from(objects.as_str()).to_string()), 1);
        assert_eq!(places(objects.repeat(30)), 16);
    }

    #[test]
    fn checks_give_way_to_others_by_the_rows_that_they_touch() {
        let rules = Lane::Check.rules(2);
        let at_once =
            |rows, is_contended| rules.places / rules.places_for_check(rows, is_contended);
        assert_eq!([0, 16, 500].map(|rows| at_once(rows, false)), [64, 64, 64]);
        assert_eq!([0, 16, 500].map(|rows| at_once(rows, true)), [16, 4, 1]);
    }

    #[test]
    fn slow_matching_gets_half_of_the_cores() {
        for (cores, quick, slow) in [(1, 1, 1), (2, 2, 1), (16, 16, 8)] {
            let rules = Lane::Compute.rules(cores);
            let at_once = |usual| rules.places / rules.places_for_time(usual);
            assert_eq!((at_once(ms(1)), at_once(ms(900))), (quick, slow));
        }
    }

    #[test]
    fn a_line_is_refused_by_its_cost_and_not_its_length() {
        let rules = Lane::Query.rules(2);
        assert_eq!(rules.refusal(1000, ms(2)), None);
        assert_eq!(rules.refusal(10, ms(1000)), None);
        assert_eq!(rules.refusal(12, ms(1000)), Some(ms(6000)));
        for lane in Lane::ALL {
            assert_eq!(lane.rules(2).refusal(0, ms(60_000)), None);
        }
    }

    #[test]
    fn rest_follows_the_places_and_the_time_up_to_a_bound() {
        let rules = Lane::Large.rules(2);
        assert_eq!(rules.rest(ms(0), 16, ms(100)), ms(300));
        assert_eq!(rules.rest(ms(5), 1, ms(16)), ms(8));
        assert_eq!(rules.rest(ms(900), 16, ms(100)), MAX_REST);
        assert_eq!(Lane::Check.rules(2).rest(ms(0), 1, ms(100)), ms(0));
    }
}
