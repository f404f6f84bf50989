use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU32, Ordering};

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use uuid::Uuid;

const CHECKS_BETWEEN_SWEEPS: u32 = 1 << 14;

/// Checks a second for each root passport, so that delegating does not multiply the allowance.
pub(crate) struct RateLimit {
    limiter: Option<DefaultKeyedRateLimiter<Uuid>>,
    checks: AtomicU32,
}

impl RateLimit {
    pub fn new(per_second: Option<NonZeroU32>) -> Self {
        Self {
            limiter: per_second.map(|rate| RateLimiter::keyed(Quota::per_second(rate))),
            checks: AtomicU32::new(1),
        }
    }

    pub(super) fn admits(&self, root: Uuid) -> bool {
        let Some(limiter) = &self.limiter else { return true };
        if self.checks.fetch_add(1, Ordering::Relaxed).is_multiple_of(CHECKS_BETWEEN_SWEEPS) {
            limiter.retain_recent();
        }
        limiter.check_key(&root).is_ok()
    }
}
