//! Makes up the earlier requests and the times that decide whether conditions hold and budgets last.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use serde::Serialize;

use crate::action::BuiltInAction;
use crate::json::Json;
use crate::meter::WorkMeter;
use crate::pattern::EXAMPLE_FILLER;
use crate::scope::{After, Amount, Budget, Condition, Hours, insert_nested, values_of};
use crate::state::{Account, Rehearsal};
use crate::time::Time;
use crate::{Judgement, Link, Request, Scope, Verdict};

/// A case that gives no time happens at noon UTC on Monday, 5 January 2026.
pub const DEFAULT_CASE_TIME: Time = match Time::from_timestamp(1_767_614_400, 0) {
    Some(time) => time,
    None => Time::UNIX_EPOCH,
};
const MAX_CONDITIONS: usize = 6;
/// Nobody reads a longer example.
const MAX_EARLIER: usize = 10;

/// Holds a request with what came before it. As JSON, with a `decision`, it is a case for
/// `scope test`.
#[derive(Clone, Debug, Serialize)]
pub struct Scenario {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<EarlierRequest>,
    #[serde(flatten)]
    pub request: Request,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Time>,
}

/// Holds a request that was allowed, and what was reported of it at once.
#[derive(Clone, Debug, Serialize)]
pub struct EarlierRequest {
    #[serde(flatten)]
    pub request: Request,
    pub at: Time,
    /// This is `ok` or `error`.
    pub outcome: &'static str,
}

impl From<Request> for Scenario {
    fn from(request: Request) -> Self {
        Self { earlier: Vec::new(), request, at: None }
    }
}

impl Scenario {
    /// Judges the request after the earlier ones. Returns `None` if one of those is not allowed.
    pub fn judge(&self, links: &[Link]) -> Option<Judgement> {
        let mut rehearsal = Rehearsal::default();
        for EarlierRequest { request, at, outcome } in &self.earlier {
            let check = rehearsal.check(request, links, Account::default(), *at);
            if check.judgement.verdict != Verdict::Allow {
                return None;
            }
            let step = rehearsal.allow(check);
            rehearsal.report(step, *outcome == "ok", *at);
        }
        let at = self.at.unwrap_or(DEFAULT_CASE_TIME);
        Some(rehearsal.check(&self.request, links, Account::default(), at).judgement)
    }

    /// Returns a scenario in which `earlier` had that outcome, `gap` before the request.
    pub(super) fn after(
        earlier: &[Request],
        outcome: &'static str,
        gap: TimeDelta,
        request: &Request,
        at: Time,
    ) -> Self {
        let then = at.checked_sub_signed(gap).unwrap_or(at);
        let step =
            |request: &Request| EarlierRequest { request: request.clone(), at: then, outcome };
        Self { earlier: earlier.iter().map(step).collect(), request: request.clone(), at: Some(at) }
    }

    /// Returns the request by itself, and then at the edges of the conditions that bear on it.
    pub(super) fn around(request: Request, scopes: &[&Scope], meter: &WorkMeter) -> Vec<Self> {
        let conditions = conditions_for(&request, scopes, meter);
        let afters: Vec<&After> =
            conditions.iter().filter_map(|one| one.after.as_deref()).collect();
        let paired = afters.iter().flat_map(|after| &after.same).map(|(own, _)| own);
        let budgets = scopes.iter().flat_map(|scope| &scope.budgets);
        let action = request.action.as_str().to_ascii_lowercase();
        let split = budgets.filter_map(|budget| {
            budget.by.as_ref().filter(|_| budget.rule.folded_action().matches(&action, meter))
        });
        let complete = with_arguments(&request, paired.chain(split), meter);

        let spans: Vec<Hours> = conditions.iter().filter_map(|one| one.hours).collect();
        let is_timed = !spans.is_empty();
        let alone =
            |request: &Request, at| Self { at: is_timed.then_some(at), ..request.clone().into() };
        let mut all = vec![alone(&request, DEFAULT_CASE_TIME)];
        if conditions.is_empty() && complete.args == request.args {
            return all;
        }
        let histories = histories_for(&complete, &afters, scopes, meter);
        let mut gaps = vec![TimeDelta::zero()];
        gaps.extend(
            afters.iter().filter_map(|after| after.within?.checked_add(&TimeDelta::seconds(1))),
        );
        gaps.sort();
        gaps.dedup();
        let takes_outcome = afters.iter().any(|after| after.succeeded);
        for at in times_for(&spans, meter) {
            all.push(alone(&complete, at));
            for earlier in histories.iter().take_while(|_| meter.spend(256 * gaps.len())) {
                all.extend(gaps.iter().map(|gap| Self::after(earlier, "ok", *gap, &complete, at)));
                let failed = || Self::after(earlier, "error", TimeDelta::zero(), &complete, at);
                all.extend(takes_outcome.then(failed));
            }
        }
        all
    }

    /// Returns scenarios in which the request follows enough like it to use up `budget`. They are
    /// at the edges of that budget, and of the `others` that may stand in for it.
    pub(super) fn past_budget(
        request: &Request,
        budget: &Budget,
        others: &[Budget],
        meter: &WorkMeter,
    ) -> Vec<Self> {
        let others = others.iter().filter(|other| other.rule.shares_action(&budget.rule, meter));
        let budgets: Vec<&Budget> =
            [budget].into_iter().chain(others.take(MAX_CONDITIONS)).collect();
        let mut request =
            with_arguments(request, budgets.iter().filter_map(|one| one.by.as_ref()), meter);
        let mut amount = Amount::from(1);
        if let Some(name) = &budget.sum {
            if values_of(&request.args, name, meter).is_empty()
                && let Ok(all) = budget.max.to_string().parse::<Json>()
            {
                insert_nested(&mut request.args, name, all);
            }
            amount = Budget::total_in((&request.args).into(), name, meter).unwrap_or_default();
        }
        let totals = std::iter::successors(Some(amount.clone()), |total| Some(total.plus(&amount)));
        let fitting = totals.take(MAX_EARLIER + 1).take_while(|total| *total <= budget.max).count();
        if !(1..=MAX_EARLIER).contains(&fitting) {
            return Vec::new();
        }
        let earlier = vec![request.clone(); fitting];
        let start = DEFAULT_CASE_TIME;
        let at_once = |outcome, request: &Request| {
            Self::after(&earlier, outcome, TimeDelta::zero(), request, start)
        };
        let mut all = vec![at_once("ok", &request), at_once("error", &request)];
        for other in budgets {
            let refill = other.window_end(start);
            all.extend(refill.map(|at| Self::after(&earlier, "ok", at - start, &request, at)));
            all.extend(other.by.iter().map(|name| {
                let mut for_another = request.clone();
                insert_nested(&mut for_another.args, name, "another".into());
                at_once("ok", &for_another)
            }));
        }
        all
    }
}

/// Writes the request, then its time and what came before it.
impl std::fmt::Display for Scenario {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        const FORMAT: &str = "%a %F %T UTC";
        write!(f, "{}", self.request)?;
        let is_timed = self.earlier.is_empty()
            || self.at != Some(DEFAULT_CASE_TIME)
            || self.earlier.iter().any(|step| Some(step.at) != self.at);
        if let Some(at) = self.at.filter(|_| is_timed) {
            write!(f, " at {}", at.format(FORMAT))?;
        }
        for steps in self.earlier.chunk_by(|a, b| a.request == b.request) {
            let Some(step) = steps.first() else { continue };
            write!(f, ", after {}", step.request)?;
            if steps.len() > 1 {
                write!(f, " {} times", steps.len())?;
            }
            if Some(step.at) != self.at {
                write!(f, " at {}", step.at.format(FORMAT))?;
            }
            if step.outcome != "ok" {
                f.write_str(", which failed")?;
            }
        }
        Ok(())
    }
}

/// Returns the conditions of the rules that the request can meet. A line can meet any.
fn conditions_for<'a>(
    request: &Request,
    scopes: &[&'a Scope],
    meter: &WorkMeter,
) -> Vec<&'a Condition> {
    let action = request.action.as_str().to_ascii_lowercase();
    let is_line = action == BuiltInAction::Exec.name();
    let mut found: Vec<&Condition> = Vec::new();
    for used in scopes.iter().flat_map(|scope| &scope.conditions) {
        let is_for = |name: &str| used.action.matches(name, meter);
        let can_meet =
            is_for(&action) || (is_line && BuiltInAction::ALL.iter().any(|one| is_for(one.name())));
        let is_new = || found.iter().all(|known| !are_alike(known, &used.condition));
        if can_meet && found.len() < MAX_CONDITIONS && is_new() {
            found.push(&*used.condition);
        }
    }
    found
}

fn are_alike(a: &Condition, b: &Condition) -> bool {
    let [a_after, b_after] =
        [a, b].map(|one| one.after.as_ref().map(|after| (after.identity, &after.same)));
    a_after == b_after && a.hours == b.hours
}

/// Returns the request with a value for each of `names` that it lacks.
fn with_arguments<'a>(
    request: &Request,
    names: impl Iterator<Item = &'a String>,
    meter: &WorkMeter,
) -> Request {
    let mut request = request.clone();
    for name in names {
        if values_of(&request.args, name, meter).is_empty() {
            insert_nested(&mut request.args, name, EXAMPLE_FILLER.into());
        }
    }
    request
}

/// Returns one moment of a week for each way in which the spans are open and closed together.
fn times_for(spans: &[Hours], meter: &WorkMeter) -> Vec<Time> {
    let edges = spans.iter().take_while(|_| meter.spend(4096)).flat_map(|hours| {
        let edges =
            std::iter::successors(Some(DEFAULT_CASE_TIME), move |time| hours.next_change(*time));
        edges.skip(1).take(2 * usize::from(hours.days.len()))
    });
    let mut seen = BTreeSet::new();
    let is_new = |time: &Time| {
        let open = spans.iter().map(|hours| hours.contain(*time, hours.zone.offset(*time)));
        seen.insert(open.collect::<Vec<bool>>())
    };
    [DEFAULT_CASE_TIME].into_iter().chain(edges).filter(is_new).collect()
}

/// Returns lists of earlier requests: a few for each `after`, with and without the request's own
/// values, and then one that holds a step for every `after`.
fn histories_for(
    request: &Request,
    afters: &[&After],
    scopes: &[&Scope],
    meter: &WorkMeter,
) -> Vec<Vec<Request>> {
    let mut histories = Vec::new();
    let mut every = Vec::new();
    for after in afters {
        let grants = scopes.iter().flat_map(|scope| scope.allow.iter());
        let granted =
            grants.flat_map(|grant| grant.common_examples(&after.rule, meter).into_iter().take(1));
        for (at, example) in granted.take(2).chain(after.rule.examples(meter).take(1)).enumerate() {
            let mut paired = example.clone();
            for (own, earlier) in &after.same {
                if let Some(value) = values_of(&request.args, own, meter).first() {
                    insert_nested(&mut paired.args, earlier, (*value).clone());
                }
            }
            let mut unpaired = example;
            for (_, earlier) in &after.same {
                insert_nested(&mut unpaired.args, earlier, "another".into());
            }
            every.extend((at == 0).then(|| paired.clone()));
            for history in [vec![paired], vec![unpaired]] {
                if !histories.contains(&history) {
                    histories.push(history);
                }
            }
        }
    }
    histories.extend((every.len() > 1).then_some(every));
    histories
}
