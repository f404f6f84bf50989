use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU32, Ordering};

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use procura_engine::Chain;
use quick_cache::sync::Cache;
use uuid::Uuid;

const ENDED_REMEMBERED: usize = 10_000;
const CHECKS_BETWEEN_SWEEPS: u32 = 1 << 14;

/// Checks a second for each root passport, so that delegating does not multiply the allowance.
pub(crate) struct RateLimit {
    limiter: Option<DefaultKeyedRateLimiter<(Uuid, bool)>>,
    /// Ended passports share an allowance of their own, so that revoking a runaway agent frees
    /// that of its family.
    ended: Cache<Uuid, ()>,
    checks: AtomicU32,
}

impl RateLimit {
    pub fn new(per_second: Option<NonZeroU32>) -> Self {
        Self {
            limiter: per_second.map(|rate| RateLimiter::keyed(Quota::per_second(rate))),
            ended: Cache::new(ENDED_REMEMBERED),
            checks: AtomicU32::new(1),
        }
    }

    pub(super) fn note_ended(&self, passport: Uuid) {
        self.ended.insert(passport, ());
    }

    pub(super) fn admits(&self, chain: &Chain) -> bool {
        let Some(limiter) = &self.limiter else { return true };
        if self.checks.fetch_add(1, Ordering::Relaxed).is_multiple_of(CHECKS_BETWEEN_SWEEPS) {
            limiter.retain_recent();
        }
        limiter.check_key(&(chain.root().id, self.ended.contains_key(&chain.holder().id))).is_ok()
    }
}
