//! Admits work by what it costs, and shares it out by human, so that nobody can slow another's
//! checks or revocations.
//!
//! Each [`Payer`] has a [`Share`]: a few places in each [`Lane`]. Work takes more places the larger
//! or slower it is. What finds none free waits in its payer's own line, and is refused if that line
//! is long. While others are checking, heavy work also rests between turns.

mod ended;
mod lane;
mod payer;
mod share;
mod turn;
mod work;

use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use quick_cache::sync::Cache;
use tokio::sync::Semaphore;
use uuid::Uuid;

use self::ended::EndedPassports;
pub(crate) use self::lane::{LARGE_PARSED_BYTES, Lane};
pub(crate) use self::payer::Payer;
pub(crate) use self::share::{Counted, Share};
use self::turn::PARSED_KIBIBYTES;
pub(crate) use self::turn::{Turn, WhenBusy};
pub(crate) use self::work::{admit_check, paid_by};
use super::{Error, Result};
use crate::credentials::api_key;
use crate::metrics::Metrics;

const CACHED_SHARES: usize = 10_000;
const CACHED_PROVIDER_TOKENS: usize = 10_000;
const MAX_RECEIVED_BYTES: usize = 64 << 20;
/// A person's three shares then leave a quarter of the connections past the limit to others.
const MAX_OVERFLOW_EACH: usize = 16;
const MAX_UNSENT_BYTES_EACH: usize = 16 << 20;
/// This is fewer than the store's connections for scans, which background work needs too.
const QUERIES_AT_ONCE: usize = 4;
/// With more threads than cores, the system shares the cores, and a short match need not wait for
/// the end of a long one.
const MATCHES_PER_CORE: usize = 4;
/// A payer counts as active for this long after a check or a revocation.
const ACTIVE_MILLIS: u64 = 2000;
const MISTAKES_PER_SECOND: NonZeroU32 = NonZeroU32::MIN.saturating_add(49);

pub(crate) struct Admission {
    pub(super) ended: EndedPassports,
    shares: Cache<Payer, Arc<Share>>,
    /// Maps the hash of a provider's token to its principal, since verifying one can be slow.
    provider_tokens: Cache<[u8; 32], Uuid>,
    cores: u32,
    received: Arc<AtomicUsize>,
    parsed: Arc<Semaphore>,
    computing: Arc<Semaphore>,
    querying: Arc<Semaphore>,
    mistakes: DefaultDirectRateLimiter,
    started: Instant,
    /// Holds the tag of the payer that was last active.
    last_active: AtomicU64,
    /// Says until when, in milliseconds since the start, it and the one before it count as active.
    active_until: [AtomicU64; 2],
    metrics: Arc<Metrics>,
}

impl Admission {
    pub(super) fn new(metrics: Arc<Metrics>) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            ended: EndedPassports::new(),
            shares: Cache::new(CACHED_SHARES),
            provider_tokens: Cache::new(CACHED_PROVIDER_TOKENS),
            cores: cores as u32,
            received: Arc::default(),
            parsed: Arc::new(Semaphore::new(PARSED_KIBIBYTES as usize)),
            computing: Arc::new(Semaphore::new(cores * MATCHES_PER_CORE)),
            querying: Arc::new(Semaphore::new(QUERIES_AT_ONCE)),
            mistakes: RateLimiter::direct(Quota::per_second(MISTAKES_PER_SECOND)),
            started: Instant::now(),
            last_active: AtomicU64::new(0),
            active_until: Default::default(),
            metrics,
        }
    }

    pub fn share_of(&self, payer: Payer) -> Arc<Share> {
        let new = || Ok::<_, std::convert::Infallible>(Arc::new(Share::new(payer, self.cores)));
        let Ok(share) = self.shares.get_or_insert_with(&payer, new);
        share
    }

    /// Counts a part of a request's body against the share, and against the bound on all bodies.
    pub fn receive(&self, share: &Share, bytes: usize) -> Result<[Counted; 2]> {
        let (own, own_total) = Counted::add(&share.received, bytes);
        if own_total > share.payer.max_received_bytes() {
            return Err(self.refuse(share.payer, Lane::Large.names(), Duration::ZERO));
        }
        let (common, total) = Counted::add(&self.received, bytes);
        if total > MAX_RECEIVED_BYTES { Err(Error::Overloaded) } else { Ok([own, common]) }
    }

    /// Counts a request that came on a connection past the limit, so that whoever holds all the
    /// others cannot take these too. Urgent ones count apart, so that checks keep no revocation out.
    pub fn admit_overflow(&self, share: &Share, is_urgent: bool) -> Result<Counted> {
        let count = if is_urgent { &share.urgent_overflow } else { &share.overflow };
        let (counted, total) = Counted::add(count, 1);
        if total > MAX_OVERFLOW_EACH {
            self.note_refusal(share.payer, "connections");
            return Err(Error::Overloaded);
        }
        Ok(counted)
    }

    /// Refuses more work for a payer whose clients leave their answers unread.
    pub fn require_answers_read(&self, share: &Share) -> Result<()> {
        if share.unsent.load(Relaxed) > MAX_UNSENT_BYTES_EACH {
            let names = ("unread", "unread answers for this human");
            return Err(self.refuse(share.payer, names, Duration::ZERO));
        }
        Ok(())
    }

    /// Spends the allowance of ended passports, if that is whose share it is.
    pub fn spend_if_ended(&self, share: &Share, requests: u32, bytes: usize) -> Result<()> {
        let Payer::Ended(human) = share.payer else { return Ok(()) };
        self.ended.spend(human, requests, bytes).map_err(|wait| {
            self.note_refusal(share.payer, "ended");
            Error::EndedPassport { wait }
        })
    }

    /// Counts a request that failed before it took a turn, and tells whether there is a flood of them.
    pub fn is_flooded_by_mistakes(&self) -> bool {
        self.mistakes.check().is_err()
    }

    pub(super) fn note_provider_token(&self, token: &str, principal: Uuid) {
        self.provider_tokens.insert(api_key::hash(token), principal);
    }

    fn refuse(
        &self,
        payer: Payer,
        (limit, what): (&'static str, &'static str),
        wait: Duration,
    ) -> Error {
        self.note_refusal(payer, limit);
        Error::RateLimited { what, wait }
    }

    fn note_refusal(&self, payer: Payer, limit: &'static str) {
        self.metrics.count_refusal(limit);
        tracing::info!(limit, ?payer, "over its share");
    }

    fn note_active(&self, payer: Payer, now: Instant) {
        let until = now.duration_since(self.started).as_millis() as u64 + ACTIVE_MILLIS;
        let [last, earlier] = &self.active_until;
        let known = last.load(Relaxed);
        // Most checks write nothing here, so that the cores do not take this memory from each other.
        let is_noted = known == until && earlier.load(Relaxed) == until;
        if !is_noted && self.last_active.load(Relaxed) != payer.tag() {
            self.last_active.store(payer.tag(), Relaxed);
            earlier.store(known, Relaxed);
        }
        if known != until {
            last.store(until, Relaxed);
        }
    }

    fn are_others_active(&self, payer: Payer) -> bool {
        let [last, earlier] = &self.active_until;
        let other = if self.last_active.load(Relaxed) == payer.tag() { earlier } else { last };
        u128::from(other.load(Relaxed)) > self.started.elapsed().as_millis()
    }
}

#[cfg(test)]
mod tests;
