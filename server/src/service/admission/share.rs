//! Keeps track of what one payer has under way.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};
use std::time::Duration;

use tokio::sync::Semaphore;

use super::lane::Lane;
use super::payer::Payer;

/// A check that takes longer than this to match is not for an async worker.
const SLOW_MATCH: Duration = Duration::from_micros(400);
/// A longer time counts as this, so that one interrupted thread does not make a payer slow.
const MAX_MATCH_SAMPLE: Duration = Duration::from_millis(2);

pub(crate) struct Share {
    pub(super) payer: Payer,
    lines: [Line; Lane::ALL.len()],
    matching: RecentTime,
    /// Holds about the most rows that one of its recent checks touched.
    pub(super) rows: AtomicUsize,
    /// Counts the bytes of requests' bodies that are in memory.
    pub(super) received: Arc<AtomicUsize>,
    /// Counts the bytes of answers that their clients have yet to read.
    pub(super) unsent: Arc<AtomicUsize>,
    /// Counts the requests under way on connections past the limit.
    pub(super) overflow: Arc<AtomicUsize>,
    pub(super) urgent_overflow: Arc<AtomicUsize>,
}

/// Holds a payer's places in one lane, and those who wait for them.
pub(super) struct Line {
    pub places: Semaphore,
    /// Counts the places that are waited for.
    pub awaited: AtomicU32,
    pub usual: RecentTime,
    /// Holds the end of the rest that is owed, in microseconds since the service started.
    pub rests_until: AtomicU64,
}

/// A moving average, in microseconds. Two threads may lose one's sample, which does no harm.
#[derive(Default)]
pub(super) struct RecentTime(AtomicU64);

/// Counts some bytes or requests in a total until it is dropped.
pub(crate) struct Counted {
    total: Arc<AtomicUsize>,
    amount: usize,
}

impl Share {
    pub(super) fn new(payer: Payer, cores: u32) -> Self {
        let line = |lane: Lane| Line {
            places: Semaphore::new(lane.rules(cores).places as usize),
            awaited: AtomicU32::new(0),
            usual: RecentTime::default(),
            rests_until: AtomicU64::new(0),
        };
        Self {
            payer,
            lines: Lane::ALL.map(line),
            matching: RecentTime::default(),
            rows: AtomicUsize::new(0),
            received: Arc::default(),
            unsent: Arc::default(),
            overflow: Arc::default(),
            urgent_overflow: Arc::default(),
        }
    }

    pub(super) fn line(&self, lane: Lane) -> &Line {
        let [check, urgent, large, compute, query, waiting, other] = &self.lines;
        match lane {
            Lane::Check => check,
            Lane::Urgent => urgent,
            Lane::Large => large,
            Lane::Compute => compute,
            Lane::Query => query,
            Lane::Waiting => waiting,
            Lane::Other => other,
        }
    }

    pub fn is_of_ended_passports(&self) -> bool {
        matches!(self.payer, Payer::Ended(_))
    }

    /// Tells whether its recent checks were too slow to match on an async worker.
    pub fn matches_slowly(&self) -> bool {
        self.matching.get() > SLOW_MATCH
    }

    pub fn note_matching(&self, took: Duration) {
        self.matching.add(took.min(MAX_MATCH_SAMPLE), 8);
    }

    pub fn note_rows(&self, rows: usize) {
        let before = self.rows.load(Relaxed);
        let after = rows.max(before * 7 / 8);
        if after != before {
            self.rows.store(after, Relaxed);
        }
    }

    /// Counts a part of an answer against this share, for as long as it is in memory.
    pub fn count_unsent(&self, bytes: usize) -> Counted {
        Counted::add(&self.unsent, bytes).0
    }
}

impl RecentTime {
    pub fn get(&self) -> Duration {
        Duration::from_micros(self.0.load(Relaxed))
    }

    /// Moves the average towards `sample`, by one part in `span`.
    pub fn add(&self, sample: Duration, span: u32) {
        let mean = (self.get() * (span - 1) + sample) / span;
        self.0.store(mean.as_micros() as u64, Relaxed);
    }
}

impl Counted {
    /// Returns the new total too.
    pub(super) fn add(total: &Arc<AtomicUsize>, amount: usize) -> (Self, usize) {
        (Self { total: total.clone(), amount }, total.fetch_add(amount, Relaxed) + amount)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.total.fetch_sub(self.amount, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_slow_match_is_forgiven_and_several_are_not() {
        let share = Share::new(Payer::Stranger(0), 2);
        let after = |micros: &[u64]| {
            micros.iter().for_each(|took| share.note_matching(Duration::from_micros(*took)));
            share.matches_slowly()
        };
        assert!(!after(&[20, 20, 900_000, 20]));
        assert!(after(&[3000, 3000]));
        assert!(!after(&[20; 8]));
    }
}
