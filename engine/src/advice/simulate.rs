//! Recorded checks, judged again with another scope in place of one link.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::probe::name_of;
use crate::amount::Amount;
use crate::effect::{Effects, Need};
use crate::judge::assess;
use crate::meter::Meter;
use crate::scope::Subject;
use crate::text::excerpt;
use crate::time::Time;
use crate::{Judgement, Link, LinkName, Reason, ReasonCode, Request, Scope, Verdict};

const EXAMPLES: usize = 3;

/// A check as the ledger has it.
#[derive(Clone, Debug)]
pub struct Past {
    pub index: u64,
    pub time: Time,
    pub request: Request,
    pub verdict: Verdict,
    pub reasons: Vec<Reason>,
    /// An allow that a human gave.
    pub was_approved: bool,
    pub was_observed: bool,
}

/// The checks whose verdict changes in the same way, for the same cause.
#[derive(Debug, Serialize)]
pub struct Shift {
    pub from: Verdict,
    pub to: Verdict,
    pub cause: String,
    pub count: u64,
    /// The first few that differ.
    pub examples: Vec<Instance>,
}

#[derive(Debug, Serialize)]
pub struct Instance {
    pub index: u64,
    /// In one line.
    pub request: String,
}

/// Takes checks in the ledger's order.
pub struct Simulation<'a> {
    candidate: &'a Scope,
    /// By who shares it and the budget's place: the end of the window, and what was spent in it.
    spent: HashMap<(String, usize), (Option<Time>, Amount)>,
    shifts: BTreeMap<(Verdict, Verdict, String), Shift>,
}

impl<'a> Simulation<'a> {
    pub fn new(candidate: &'a Scope) -> Self {
        Self { candidate, spent: HashMap::new(), shifts: BTreeMap::new() }
    }

    /// `others` are the check's links less the one that the candidate stands in for, whose id is `replaced`.
    /// Checks with the same `account` share the candidate's budgets.
    pub fn add(&mut self, past: &Past, others: &[Link], replaced: &str, account: &str) {
        let was = if past.was_approved { Verdict::Ask } else { past.verdict };
        // What another link, a revocation or a human said then, it would say again.
        let is_settled = |reason: &Reason| {
            use ReasonCode::*;
            matches!(
                reason.code,
                Expired
                    | Revoked
                    | PrincipalDisabled
                    | ApprovalRejected
                    | RequestChanged
                    | AlreadyUsed
            ) || reason.link.as_ref().is_some_and(|link| link != replaced)
        };
        let floor = if past.reasons.iter().any(is_settled) { was } else { Verdict::Allow };
        let links = [&[Link { name: LinkName::Trial, scope: self.candidate }], others].concat();
        let assessment = assess(&past.request, &links);
        let mut judgement = assessment.judgement;

        let mut totals = Vec::new();
        for charge in assessment.charges.iter().filter(|charge| charge.place.0 == 0) {
            let Some((link, budget)) = charge.budget(&links) else { continue };
            let (key, end) = ((account.to_owned(), charge.place.1), budget.per.end(past.time));
            let so_far = self
                .spent
                .get(&key)
                .filter(|(until, _)| *until == end)
                .map(|(_, spent)| spent.clone())
                .unwrap_or_default();
            let total = so_far.plus(&charge.amount);
            if total > budget.max {
                judgement.add(Verdict::Deny, || {
                    charge.excess(&link, budget, &budget.max.less(&so_far), end)
                });
            }
            totals.push((key, (end, total)));
        }
        let now = judgement.verdict.max(floor);
        if now == Verdict::Allow || (now == Verdict::Ask && past.was_approved) {
            self.spent.extend(totals);
        }
        if now != was {
            let cause =
                if now > was { self.obstacle(&judgement, &past.request) } else { lifted(past) };
            let shift = self.shifts.entry((was, now, cause.clone())).or_insert(Shift {
                from: was,
                to: now,
                cause,
                count: 0,
                examples: Vec::new(),
            });
            shift.count += 1;
            let shown = excerpt(&past.request.to_string());
            if shift.examples.len() < EXAMPLES
                && shift.examples.iter().all(|earlier| earlier.request != shown)
            {
                shift.examples.push(Instance { index: past.index, request: shown });
            }
        }
    }

    /// The largest group first.
    pub fn finish(self) -> Vec<Shift> {
        let mut shifts: Vec<Shift> = self.shifts.into_values().collect();
        shifts.sort_by_key(|shift| std::cmp::Reverse(shift.count));
        shifts
    }

    fn obstacle(&self, judgement: &Judgement, request: &Request) -> String {
        let reason = judgement.reasons.first();
        let cited = |text: &String| {
            let mut rules = self.candidate.deny.iter().chain(self.candidate.ask.iter());
            rules.find(|rule| rule.text == *text).map(name_of)
        };
        match reason.map(|reason| (reason.code, &reason.rule)) {
            Some((ReasonCode::BudgetExceeded, Some(budget))) => {
                format!("the budget {budget} runs out")
            }
            Some((ReasonCode::StateChanged, Some(pin))) => format!("the pin {pin} does not hold"),
            Some((_, Some(rule))) if cited(rule).is_some() => {
                format!("the rule `{}`", cited(rule).unwrap_or(rule))
            }
            _ => self
                .ungranted(request)
                .unwrap_or_else(|| reason.map_or("", |reason| reason.code.as_str()).to_owned()),
        }
    }

    /// Such as "no rule for shell.exec of `make`": the program, host or directory, so that like joins like.
    fn ungranted(&self, request: &Request) -> Option<String> {
        let meter = Meter::new();
        let effects =
            Effects::of(request, &[Link { name: LinkName::Trial, scope: self.candidate }], &meter);
        let effect =
            effects.list.iter().filter(|effect| effect.need == Need::Grant).find(|effect| {
                let subject = Subject::new(effect, &effects.place, &meter);
                !self.candidate.granting().any(|rule| rule.grant(&subject).is_ok())
            })?;
        let (action, target) = (&effect.action, effect.shown_target());
        Some(match (effect.built_in(), target.as_deref()) {
            (None, _) => format!("no rule for {action}"),
            (_, None) => format!("no rule for {action} of what cannot be known beforehand"),
            (_, Some(path)) if action.text_arguments() == ["path"] => {
                format!(
                    "no rule for {action} in `{}/`",
                    path.rsplit_once('/').map_or("", |(above, _)| above)
                )
            }
            (_, Some(url)) if action.text_arguments().contains(&"url") => {
                format!(
                    "no rule for {action} of `{}`",
                    url.split(['/', '?']).take(3).collect::<Vec<_>>().join("/")
                )
            }
            (_, Some(line)) => {
                format!("no rule for {action} of `{}`", line.split(' ').next().unwrap_or(line))
            }
        })
    }
}

fn lifted(past: &Past) -> String {
    match past.reasons.first() {
        None => "it needed an approval".to_owned(),
        Some(Reason { code: ReasonCode::NoRule, .. } | Reason { rule: None, .. }) => {
            format!("there was no rule for this {}", past.request.action)
        }
        Some(Reason { rule: Some(rule), .. }) => format!("it met `{}`", excerpt(rule)),
    }
}
