//! Works out what a request's effects mean for each link's budgets and pins.

use std::collections::{BTreeMap, BTreeSet};

use super::wording::{cite, remedy};
use crate::model::{Judgement, Link};
use crate::pattern::{Match, MatchMode};
use crate::scope::{Amount, Budget, EffectTarget, MatchContext, Period, Pin, Rule};
use crate::text::excerpt;
use crate::time::{self, Time};
use crate::{Reason, ReasonCode, Request, Verdict};

/// Bounds the charges of one request, because each is written into the leaf.
const MAX_CHARGES: usize = 256;

/// Says what an allow would take from one budget.
#[derive(Clone, Debug)]
pub(crate) struct Charge {
    /// Holds the index of its link among those that were judged, and its index in that link's
    /// `budgets`.
    pub place: (usize, usize),
    /// Holds the request's value for the budget's `by`.
    pub value: Option<String>,
    pub amount: Amount,
    /// The budget asks when it is exceeded.
    pub may_ask: bool,
}

/// Holds a budget's place, and the value of its `by` if that is known.
type BudgetKey = ((usize, usize), Option<String>);

/// Holds the budgets and pins that the effects have met so far, by their places.
#[derive(Default)]
pub(super) struct MatchedLimits {
    /// Holds the weight of the effects, or for a budget with `sum`, the request's amount.
    budgets: BTreeMap<BudgetKey, Result<Amount, String>>,
    pins: BTreeSet<(usize, usize)>,
}

impl MatchedLimits {
    pub fn note(&mut self, links: &[Link], context: &MatchContext) {
        let effect = context.effect;
        // A line that runs no program, such as `> file`, is still a `shell.exec`.
        let is_line = matches!(effect.target, EffectTarget::Line);
        let meets = |rule: &Rule| match rule.restrict(context) {
            Match::No => false,
            Match::Maybe => !is_line,
            _ => true,
        };
        for (at, link) in links.iter().enumerate().filter(|_| effect.is_certain() || is_line) {
            for (n, pin) in link.scope.pins.iter().enumerate() {
                if meets(&pin.rule) {
                    self.pins.insert((at, n));
                }
            }
            for (n, budget) in link.scope.budgets.iter().enumerate() {
                if !meets(&budget.rule) {
                    continue;
                }
                let by = budget.by.as_deref();
                let value = by.and_then(|by| context.comparable_value(by, MatchMode::Wide));
                let so_far = self.budgets.entry(((at, n), value));
                let so_far = so_far.or_insert_with(|| Ok(Amount::default()));
                *so_far = match (&*so_far, &budget.sum) {
                    (Err(_), _) => continue,
                    (Ok(count), None) => Ok(count.plus(&effect.weight.into())),
                    // Every command of a line carries the request's own arguments, so none adds more.
                    (Ok(_), Some(name)) => Budget::total_in(effect.members(), name, context.meter),
                };
            }
        }
    }

    /// Denies what breaks a pin or cannot be totalled, and returns what an allow would be charged.
    pub fn settle(
        self,
        request: &Request,
        links: &[Link],
        judgement: &mut Judgement,
    ) -> Vec<Charge> {
        for (at, n) in self.pins {
            let Some(link) = links.get(at) else { continue };
            let is_broken = |pin: &&Pin| request.state.get(&pin.name) != Some(&pin.digest);
            if let Some(pin) = link.scope.pins.get(n).filter(is_broken) {
                judgement.add(Verdict::Deny, || broken_pin(link, pin, request));
            }
        }
        if self.budgets.len() > MAX_CHARGES {
            let message = "the request meets more than 256 budgets. Split it into smaller ones.";
            judgement.add(Verdict::Deny, || Reason::new(ReasonCode::Uncertain, message.to_owned()));
            return Vec::new();
        }
        let mut charges = Vec::new();
        for ((place, value), amount) in self.budgets {
            let Some((link, budget)) = budget_at(links, place) else { continue };
            if let (Some(by), None) = (&budget.by, &value) {
                judgement.add(Verdict::Deny, || without_value(link, budget, by));
                continue;
            }
            let may_ask = budget.when_exceeded == Verdict::Ask;
            match amount {
                // What matches only by an effect that needs no rule still counts once.
                Ok(count) if budget.sum.is_none() => {
                    charges.push(Charge { place, value, amount: count.max(1.into()), may_ask });
                }
                Ok(amount) => charges.push(Charge { place, value, amount, may_ask }),
                Err(cause) => judgement.add(Verdict::Deny, || {
                    let message = format!(
                        "{} has a budget of {budget}, and that argument {cause}. Give it as a number, 0 or more.",
                        link.name
                    );
                    cite(ReasonCode::Uncertain, message, link, Some(&budget.rule))
                }),
            }
        }
        charges
    }
}

impl Charge {
    pub fn budget<'a>(&self, links: &[Link<'a>]) -> Option<(Link<'a>, &'a Budget)> {
        budget_at(links, self.place).map(|(link, budget)| (*link, budget))
    }

    /// Holds the request back, since this charge does not fit in what is `left` of its budget.
    pub fn exceed(
        &self,
        judgement: &mut Judgement,
        link: &Link,
        budget: &Budget,
        left: &Amount,
        refill: Option<Time>,
    ) {
        judgement.add(budget.when_exceeded, || self.excess(link, budget, left, refill));
        if judgement.verdict == Verdict::Ask {
            judgement.answerers.add(link.name);
        }
    }

    /// Denies the request, since its budget can hold no more than `limit`.
    pub fn overflow(&self, judgement: &mut Judgement, link: &Link, budget: &Budget, limit: &str) {
        judgement.add(Verdict::Deny, || {
            let message = format!(
                "{} has a budget of {budget}, and a budget holds {limit} at most. Wait until it refills, or {}.",
                link.name,
                remedy(link.name)
            );
            cite(ReasonCode::Uncertain, message, link, Some(&budget.rule))
        });
    }

    /// Explains why this charge does not fit in what is `left` of its budget.
    pub fn excess(
        &self,
        link: &Link,
        budget: &Budget,
        left: &Amount,
        refill: Option<Time>,
    ) -> Reason {
        let help = match refill {
            _ if self.may_ask => "It needs a human's approval".to_owned(),
            _ if self.amount > budget.max => {
                format!(
                    "That is more than the whole budget, so waiting will not help; {}",
                    remedy(link.name)
                )
            }
            Some(_) => format!("Wait, or {}", remedy(link.name)),
            None => format!("For more, {}", remedy(link.name)),
        };
        let refills = match (refill, budget.per) {
            (Some(time), _) => format!("it refills at {}", time::format(time)),
            (None, Period::Total) => "it does not refill".to_owned(),
            (None, per) => format!("it refills each {}", per.as_str()),
        };
        let whose = budget
            .by
            .as_deref()
            .zip(self.value.as_deref())
            .map(|(by, value)| format!(" for the `{}` `{}`", excerpt(by), excerpt(value)));
        let whose = whose.unwrap_or_default();
        let message = format!(
            "{} has {left} left{whose} of its budget of {budget}, and {refills}. This needs {}. {help}.",
            link.name, self.amount
        );
        cite(ReasonCode::BudgetExceeded, message, link, Some(&budget.rule))
    }
}

fn budget_at<'a, 'b>(
    links: &'b [Link<'a>],
    (at, n): (usize, usize),
) -> Option<(&'b Link<'a>, &'a Budget)> {
    let link = links.get(at)?;
    Some((link, link.scope.budgets.get(n)?))
}

fn without_value(link: &Link, budget: &Budget, by: &str) -> Reason {
    let message = format!(
        "{} has a budget of {budget}, and the request has no one known value for that. Give `{}` as one string or number.",
        link.name,
        excerpt(by)
    );
    cite(ReasonCode::Uncertain, message, link, Some(&budget.rule))
}

fn broken_pin(link: &Link, pin: &Pin, request: &Request) -> Reason {
    let found = match request.state.get(&pin.name) {
        Some(digest) if digest.rsplit(':').next() == pin.digest.rsplit(':').next() => {
            format!(
                "the request reports `{}`. Digests are compared as text, so write both with the same prefix",
                excerpt(digest)
            )
        }
        Some(digest) => format!(
            "the request reports `{}`. Undo the change, or have a human look at it and pin it anew",
            excerpt(digest)
        ),
        None => "the request does not report it. Give it in `state`".to_owned(),
    };
    let message = format!(
        "{} pins `{}` to `{}`, and {found}.",
        link.name,
        excerpt(&pin.name),
        excerpt(&pin.digest)
    );
    cite(ReasonCode::StateChanged, message, link, Some(&pin.rule))
}
