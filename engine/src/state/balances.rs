//! Says what is left of each budget, for those who only look.

use super::budgets::Tally;
use super::memos::Draft;
use super::{BudgetCounter, OuterLinks, Refusal, RequiredRow, Spending, State};
use crate::Verdict;
use crate::json::Json;
use crate::meter::WorkMeter;
use crate::model::{Chain, Link};
use crate::pattern::MatchMode;
use crate::scope::{Amount, Budget, Zone, comparable};
use crate::time::Time;

/// Holds one budget as it stands.
#[derive(Clone, Debug)]
pub struct BudgetBalance {
    pub link: String,
    pub action: String,
    pub args: Option<Json>,
    pub name: Option<String>,
    pub sum: Option<String>,
    pub per: &'static str,
    /// This is `None` for UTC.
    pub zone: Option<&'static str>,
    pub by: Option<String>,
    /// Counts the values of `by` that have spent any of it in this window.
    pub values: Option<u64>,
    pub when_exceeded: Verdict,
    pub is_released_on_error: bool,
    pub is_shared: bool,
    pub max: Amount,
    /// With `by`, this is what the value that was asked about has left, or else what a new one has.
    pub left: Amount,
    pub refills_at: Option<Time>,
    /// Holds the place in the list of the budget that runs out first for the same requests, if that
    /// is another.
    pub bound_by: Option<usize>,
}

impl RequiredRow {
    /// Returns the rows that [`State::balances`] reads.
    pub fn of_budgets(outer_links: &OuterLinks, chain: &Chain, value: Option<&Json>) -> Vec<Self> {
        let needs = |(link, budget): (Link, &Budget)| {
            let counter = BudgetCounter::of(&link, budget, chain.holder().human);
            let count = budget.by.as_ref().map(|_| Self::Memo(counter.memo(None)));
            let tally = tally_of(&link, budget, chain, value);
            tally.into_iter().flat_map(|tally| tally.needs()).chain(count)
        };
        budgets_of(outer_links, chain).flat_map(needs).collect()
    }
}

impl State {
    /// Returns every budget that a request under `chain` can meet, from the policy's down. Those
    /// with `by` are given for `value`.
    pub fn balances(
        &self,
        outer_links: &OuterLinks,
        chain: &Chain,
        value: Option<&Json>,
        now: Time,
    ) -> Result<Vec<BudgetBalance>, Refusal> {
        let draft = Draft::new(self, now);
        let balance = |(link, budget): (Link, &Budget)| {
            let spending = tally_of(&link, budget, chain, value).map(|tally| draft.spending(tally));
            let Spending { amount, window_end } =
                spending.transpose()?.flatten().unwrap_or_else(|| Spending {
                    amount: Amount::default(),
                    window_end: budget.window_end(now),
                });
            let counter = BudgetCounter::of(&link, budget, chain.holder().human);
            let values = budget.by.as_ref().map(|_| draft.values_of(counter)).transpose()?;
            let written = budget.rule.text.parse::<Json>().unwrap_or_default();
            Ok(BudgetBalance {
                link: link.name.id(),
                action: budget.rule.label().unwrap_or_default().to_owned(),
                args: written.get("args").cloned(),
                name: budget.rule.name().map(str::to_owned),
                sum: budget.sum.clone(),
                per: budget.per.as_str(),
                zone: (budget.zone != Zone::UTC).then(|| budget.zone.name()),
                by: budget.by.clone(),
                values: values.and_then(|count| count.to_string().parse().ok()),
                when_exceeded: budget.when_exceeded,
                is_released_on_error: budget.is_released_on_error,
                is_shared: budget.is_shared,
                max: budget.max.clone(),
                left: budget.max.less(&amount),
                refills_at: window_end,
                bound_by: None,
            })
        };
        let mut balances =
            budgets_of(outer_links, chain).map(balance).collect::<Result<Vec<_>, Refusal>>()?;
        let amounts = budgets_of(outer_links, chain).zip(&balances);
        let amounts: Vec<_> =
            amounts.map(|((_, budget), own)| (budget, own.left.clone())).collect();
        let meter = WorkMeter::new();
        for (balance, (budget, _)) in balances.iter_mut().zip(&amounts) {
            balance.bound_by = tighter_than(budget, &balance.left, &amounts, &meter);
        }
        Ok(balances)
    }
}

/// Returns the place of the budget with the least left, among those that have less than `left` and
/// count all that `own` does.
fn tighter_than(
    own: &Budget,
    left: &Amount,
    all: &[(&Budget, Amount)],
    meter: &WorkMeter,
) -> Option<usize> {
    let is_tighter = |other: &Budget, other_left: &Amount| {
        other_left < left
            && (&other.sum, &other.by) == (&own.sum, &own.by)
            && other.when_exceeded >= own.when_exceeded
            && other.rule.includes(&own.rule, MatchMode::Wide, meter)
    };
    let others = all.iter().enumerate().take_while(|_| meter.spend(1));
    let tighter = others.filter(|(_, (other, other_left))| is_tighter(other, other_left));
    tighter.min_by(|(_, (_, a)), (_, (_, b))| a.cmp(b)).map(|(place, _)| place)
}

/// Returns `None` for a budget with `by`, unless there is a value that it could have a total for.
fn tally_of(link: &Link, budget: &Budget, chain: &Chain, value: Option<&Json>) -> Option<Tally> {
    let value = match budget.by {
        Some(_) => Some(comparable(value?, MatchMode::Wide, &WorkMeter::new())?),
        None => None,
    };
    Some(Tally::of(link, budget, chain.holder().human, value.as_deref()))
}

fn budgets_of<'a>(
    outer_links: &'a OuterLinks,
    chain: &'a Chain,
) -> impl Iterator<Item = (Link<'a>, &'a Budget)> {
    let links = outer_links.links_with(chain).into_iter();
    links.flat_map(|link| link.scope.budgets.iter().map(move |budget| (link, budget)))
}
