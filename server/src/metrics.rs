use procura_engine::Verdict;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

type Labelled = Family<[(&'static str, &'static str); 1], Counter>;

pub(crate) struct Metrics {
    registry: Registry,
    decisions: Labelled,
    observations: Labelled,
    pub authentication_failures: Counter,
    pub rate_limited: Counter,
    pub checkpoint_size: Gauge,
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("procura");
        let (decisions, authentication_failures, rate_limited, checkpoint_size) =
            (Labelled::default(), Counter::default(), Counter::default(), Gauge::default());
        registry.register("decisions", "Checks answered", decisions.clone());
        registry.register(
            "authentication_failures",
            "Requests with a missing, unknown or forged credential",
            authentication_failures.clone(),
        );
        let observations = Labelled::default();
        registry.register("observations", "Checks answered and not enforced", observations.clone());
        registry.register("rate_limited", "Checks refused by the rate limit", rate_limited.clone());
        registry.register(
            "checkpoint_size",
            "Entries that the latest checkpoint covers",
            checkpoint_size.clone(),
        );
        Self {
            registry,
            decisions,
            observations,
            authentication_failures,
            rate_limited,
            checkpoint_size,
        }
    }

    pub fn count_decision(&self, verdict: Verdict, is_enforced: bool) {
        let counters = if is_enforced { &self.decisions } else { &self.observations };
        counters.get_or_create(&[("decision", verdict.as_str())]).inc();
    }

    pub fn render(&self) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)?;
        Ok(text)
    }
}
