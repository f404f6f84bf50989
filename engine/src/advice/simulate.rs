//! Judges recorded checks again, with another scope in place of one link.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::probe::name_of;
use crate::judge::{Effects, try_out, try_out_under};
use crate::meter::WorkMeter;
use crate::request::RuleRequirement;
use crate::scope::Favourable;
use crate::state::{Account, Rehearsal};
use crate::text::excerpt;
use crate::time::Time;
use crate::{Judgement, Link, LinkName, Reason, ReasonCode, Request, Scope, Verdict};

const MAX_EXAMPLES: usize = 3;

/// Holds a check as the ledger has it.
#[derive(Clone, Debug)]
pub struct RecordedCheck {
    pub index: u64,
    pub time: Time,
    pub request: Request,
    pub verdict: Verdict,
    pub reasons: Vec<Reason>,
    /// A human allowed the request.
    pub was_approved: bool,
    pub was_observed: bool,
}

/// Holds an outcome as the ledger has it.
#[derive(Clone, Copy, Debug)]
pub struct PastOutcome {
    pub index: u64,
    pub time: Time,
    /// Holds the index of the check that it is about.
    pub check: u64,
    pub is_ok: bool,
}

/// Groups the checks whose verdict changes in the same way, for the same cause.
#[derive(Debug, Serialize)]
pub struct VerdictChange {
    pub from: Verdict,
    pub to: Verdict,
    pub cause: String,
    pub count: u64,
    /// Holds the first few checks that differ from each other.
    pub examples: Vec<ChangedCheck>,
}

#[derive(Debug, Serialize)]
pub struct ChangedCheck {
    pub index: u64,
    /// Shows the request in one line.
    pub request: String,
}

/// Tries a candidate scope on recorded checks, which it takes in the ledger's order.
pub struct ScopeSimulation<'a> {
    candidate: &'a Scope,
    rehearsal: Rehearsal,
    /// Maps the index of each check that went ahead to its step in the rehearsal.
    steps: HashMap<u64, u64>,
    /// Holds the outcomes that are still to come, by their indexes.
    outcomes: BTreeMap<u64, PastOutcome>,
    changes: BTreeMap<(Verdict, Verdict, String), VerdictChange>,
}

impl<'a> ScopeSimulation<'a> {
    pub fn new(candidate: &'a Scope) -> Self {
        Self {
            candidate,
            rehearsal: Rehearsal::default(),
            steps: HashMap::new(),
            outcomes: BTreeMap::new(),
            changes: BTreeMap::new(),
        }
    }

    /// Takes the outcomes of the checks, in any order. Each counts from its own place in the ledger.
    #[must_use]
    pub fn with_outcomes(mut self, outcomes: impl IntoIterator<Item = PastOutcome>) -> Self {
        self.outcomes.extend(outcomes.into_iter().map(|outcome| (outcome.index, outcome)));
        self
    }

    /// Judges one check again. `others` are the check's links without the one that the candidate
    /// stands in for, whose id is `replaced`. The `account` says whose budgets and history the
    /// candidate sees.
    pub fn add(
        &mut self,
        check: &RecordedCheck,
        others: &[Link],
        replaced: &str,
        account: Account,
    ) {
        while let Some(due) = self.outcomes.first_entry().filter(|due| *due.key() < check.index) {
            let outcome = due.remove();
            if let Some(step) = self.steps.remove(&outcome.check) {
                self.rehearsal.report(step, outcome.is_ok, outcome.time);
            }
        }
        let was = if check.was_approved { Verdict::Ask } else { check.verdict };
        // What another link, a revocation or a human said then, it would say again.
        let is_settled = |reason: &Reason| {
            use ReasonCode::*;
            matches!(
                reason.code,
                Expired
                    | Revoked
                    | PrincipalDisabled
                    | Suspended
                    | ApprovalRejected
                    | RequestChanged
                    | AlreadyUsed
            ) || reason.link.as_ref().is_some_and(|link| link != replaced)
        };
        let is_fixed = check.reasons.iter().any(is_settled)
            || (check.was_approved && may_have_asked(others, &check.request));
        let floor = if is_fixed { was } else { Verdict::Allow };
        let candidate = [Link { name: LinkName::Trial, scope: self.candidate }];
        let rehearsed = self.rehearsal.check(&check.request, &candidate, account, check.time);
        // The other links' history is not at hand. Where it mattered, `floor` has their verdict.
        let links = [&candidate[..], others].concat();
        let (together, _) = try_out_under(&check.request, &links, &WorkMeter::new(), &Favourable);
        let judgement = if together.verdict > rehearsed.judgement.verdict {
            together
        } else {
            rehearsed.judgement.clone()
        };
        let now = judgement.verdict.max(floor);
        if now == Verdict::Allow || (now == Verdict::Ask && check.was_approved) {
            let step = self.rehearsal.allow(rehearsed);
            self.steps.insert(check.index, step);
        }
        if now != was {
            let cause = if now > was {
                self.stricter_cause(&judgement, &check.request)
            } else {
                looser_cause(check)
            };
            let change = self.changes.entry((was, now, cause.clone())).or_insert(VerdictChange {
                from: was,
                to: now,
                cause,
                count: 0,
                examples: Vec::new(),
            });
            change.count += 1;
            let shown = excerpt(&check.request.to_string());
            if change.examples.len() < MAX_EXAMPLES
                && change.examples.iter().all(|earlier| earlier.request != shown)
            {
                change.examples.push(ChangedCheck { index: check.index, request: shown });
            }
        }
    }

    /// Returns the changes of verdict, with the largest group first.
    pub fn finish(self) -> Vec<VerdictChange> {
        let mut changes: Vec<VerdictChange> = self.changes.into_values().collect();
        changes.sort_by_key(|change| std::cmp::Reverse(change.count));
        changes
    }

    fn stricter_cause(&self, judgement: &Judgement, request: &Request) -> String {
        let reason = judgement.reasons.first();
        let cited = |text: &String| {
            let mut rules = self.candidate.deny.iter().chain(self.candidate.ask.iter());
            rules.find(|rule| *rule.text == **text).map(name_of)
        };
        match reason.map(|reason| (reason.code, &reason.rule)) {
            Some((ReasonCode::BudgetExceeded, Some(budget))) => {
                let name = reason.and_then(|reason| reason.rule_name.as_ref());
                format!(
                    "the budget {} runs out",
                    name.map_or(budget.clone(), |name| format!("`{name}`"))
                )
            }
            Some((ReasonCode::StateChanged, Some(pin))) => format!("the pin {pin} does not hold"),
            Some((_, Some(rule))) if cited(rule).is_some() => {
                format!("the rule `{}`", cited(rule).unwrap_or(rule))
            }
            _ => self
                .missing_rule_cause(request)
                .or_else(|| self.unmet_condition_cause(reason?))
                .unwrap_or_else(|| reason.map_or("", |reason| reason.code.as_str()).to_owned()),
        }
    }

    fn unmet_condition_cause(&self, reason: &Reason) -> Option<String> {
        let rule =
            self.candidate.allow.iter().find(|rule| reason.rule.as_deref() == Some(&*rule.text))?;
        let conditions: Vec<String> = rule.conditions.iter().map(ToString::to_string).collect();
        (!conditions.is_empty()).then(|| {
            format!("`{}` holds only {}", excerpt(name_of(rule)), conditions.join(", and "))
        })
    }

    /// Returns a cause such as "no rule for shell.exec of `make`". It names only the program, host
    /// or directory, so that similar checks share a group.
    fn missing_rule_cause(&self, request: &Request) -> Option<String> {
        let meter = WorkMeter::new();
        let effects =
            Effects::of(request, &[Link { name: LinkName::Trial, scope: self.candidate }], &meter);
        let effect =
            effects.list.iter().filter(|effect| effect.need == RuleRequirement::Grant).find(
                |effect| {
                    let subject = effects.context(effect, &meter).under(&Favourable);
                    !self.candidate.granting().any(|rule| rule.grant(&subject).is_ok())
                },
            )?;
        let action = &effect.action;
        let target = effect.shown_target();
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

/// Tells whether a condition or a budget of these links can have raised the question. The entry of
/// an approved check does not say who asked.
fn may_have_asked(links: &[Link], request: &Request) -> bool {
    let (judgement, charges) = try_out(request, links, &WorkMeter::new());
    let mut budgets = charges.iter().filter_map(|charge| charge.budget(links));
    judgement.verdict == Verdict::Ask
        || budgets.any(|(_, budget)| budget.when_exceeded == Verdict::Ask)
}

fn looser_cause(check: &RecordedCheck) -> String {
    match check.reasons.first() {
        None => "it needed an approval".to_owned(),
        Some(Reason { rule_name: Some(name), .. }) => format!("it met `{}`", excerpt(name)),
        Some(Reason { code: ReasonCode::NoRule, .. } | Reason { rule: None, .. }) => {
            format!("there was no rule for this {}", check.request.action)
        }
        Some(Reason { rule: Some(rule), .. }) => format!("it met `{}`", excerpt(rule)),
    }
}
