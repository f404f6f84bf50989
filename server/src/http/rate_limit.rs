use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU32, Ordering};

use axum::http::StatusCode;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use procura_engine::Chain;
use quick_cache::sync::Cache;
use uuid::Uuid;

use super::{ApiError, ApiResult, App};

const ENDED_REMEMBERED: usize = 10_000;
const REQUESTS_BETWEEN_SWEEPS: u32 = 1 << 14;
/// A passport is kept for good, and costs far more than a check.
const DELEGATIONS_PER_SECOND: NonZeroU32 = NonZeroU32::MIN.saturating_add(99);

/// By root passport, and whether the passport presented has ended.
type Limiter = DefaultKeyedRateLimiter<(Uuid, bool)>;

/// Requests a second for each root passport, so that delegating does not multiply the allowance.
pub(crate) struct RateLimit {
    checks: Option<Limiter>,
    delegations: Option<Limiter>,
    /// Ended passports share an allowance of their own, so that revoking a runaway agent frees
    /// that of its family.
    ended: Cache<Uuid, ()>,
    requests: AtomicU32,
}

impl RateLimit {
    pub fn new(checks_per_second: Option<NonZeroU32>) -> Self {
        let limiter = |rate| RateLimiter::keyed(Quota::per_second(rate));
        Self {
            checks: checks_per_second.map(limiter),
            delegations: checks_per_second.map(|_| limiter(DELEGATIONS_PER_SECOND)),
            ended: Cache::new(ENDED_REMEMBERED),
            requests: AtomicU32::new(1),
        }
    }

    pub(super) fn note_ended(&self, passport: Uuid) {
        self.ended.insert(passport, ());
    }

    fn admits(&self, limiter: &Limiter, chain: &Chain) -> bool {
        if self.requests.fetch_add(1, Ordering::Relaxed).is_multiple_of(REQUESTS_BETWEEN_SWEEPS) {
            self.checks.iter().chain(&self.delegations).for_each(RateLimiter::retain_recent);
        }
        let root = if chain.is_bare() { chain.holder().human } else { chain.root().id };
        limiter.check_key(&(root, self.ended.contains_key(&chain.holder().id))).is_ok()
    }
}

impl App {
    pub(super) fn admit_check(&self, chain: &Chain) -> ApiResult<()> {
        self.admit("checks", self.rate_limit.checks.as_ref(), chain)
    }

    pub(super) fn admit_delegation(&self, chain: &Chain) -> ApiResult<()> {
        self.admit("delegations", self.rate_limit.delegations.as_ref(), chain)
    }

    fn admit(&self, what: &str, limiter: Option<&Limiter>, chain: &Chain) -> ApiResult<()> {
        if limiter.is_none_or(|limiter| self.rate_limit.admits(limiter, chain)) {
            return Ok(());
        }
        self.metrics.rate_limited.inc();
        let detail = format!(
            "too many {what} under this root passport; nothing was decided, so wait and ask again"
        );
        Err(ApiError::new(StatusCode::TOO_MANY_REQUESTS, "rate_limited", detail))
    }
}
