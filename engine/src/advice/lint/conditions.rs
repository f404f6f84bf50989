//! Finds the conditions and split budgets that cannot do what they seem to.

use super::super::probe::name_of;
use super::{LintCode, RuleInList, ScopeLinter};
use crate::action::BuiltInAction;
use crate::pattern::MatchMode;
use crate::scope::{After, Rule};
use crate::text::excerpt;
use crate::{LinkName, Verdict};

/// Holds a finding's code, its message and its fix.
type Mistake = (LintCode, String, &'static str);

impl<'a> ScopeLinter<'a> {
    pub(super) fn faulty_conditions(&mut self) {
        for entry in ["allow", "ask", "deny"].map(|list| self.list(list)).concat() {
            for after in entry.rule.afters() {
                let mistake = self
                    .unreachable_step(entry, after)
                    .or_else(|| self.faulty_restriction(entry, after));
                self.report_mistake(entry, mistake);
            }
        }
        let scope = self.scope;
        for (entry, budget) in self.list("budgets").into_iter().zip(&scope.budgets) {
            let refused = budget.by.as_ref().filter(|by| self.refuses_argument(entry.rule, by));
            let mistake = refused.map(|by| {
                let message = format!(
                    "no rule grants this action with the argument `{}`, and the budget denies it without",
                    excerpt(by)
                );
                (LintCode::DeadRule, message, "Name that argument in the `allow` rule, or spell `by` as that rule does.")
            });
            self.report_mistake(entry, mistake);
        }
    }

    fn report_mistake(&mut self, entry: RuleInList, mistake: Option<Mistake>) {
        if let Some((code, message, fix)) = mistake
            && let Some(request) = entry.rule.examples(&self.probe.meter).next()
            && let Some(example) = self.example(request)
        {
            self.report(code, entry, example, message, fix);
        }
    }

    /// Finds an `after` that no request under this scope can satisfy.
    fn unreachable_step(&self, entry: RuleInList<'a>, after: &After) -> Option<Mistake> {
        let meter = &self.probe.meter;
        let name = excerpt(name_of(entry.rule));
        let step = excerpt(name_of(&after.rule));
        let grants = entry.list != "deny";
        if let Some((own, _)) =
            after.same.iter().find(|(own, _)| grants && !entry.rule.passes_argument(own))
        {
            let message = format!(
                "`{name}` never grants, since `same` needs the argument `{}` and its `args` refuse that",
                excerpt(own)
            );
            return Some((
                LintCode::DeadRule,
                message,
                "Add the argument to `args`, with {\"any\": true}.",
            ));
        }
        // Another passport under the same root may take the step.
        let is_delegated =
            self.links.iter().any(|link| matches!(link.name, LinkName::Passport { .. }));
        if is_delegated || self.scope.otherwise == Verdict::Ask {
            return None;
        }
        // A line can have a built-in effect that needs no rule, and a restriction sees that.
        let may_be_effect = entry.list != "allow"
            && BuiltInAction::ALL
                .iter()
                .any(|one| after.rule.folded_action().matches(one.name(), meter));
        let mut others = self.scope.granting().filter(|rule| !std::ptr::eq(*rule, entry.rule));
        if !may_be_effect && !others.any(|rule| rule.shares_action(&after.rule, meter)) {
            let message = format!("`{name}` waits for `{step}`, which no other rule grants");
            let fix = "Allow that step, or spell it as its rule does. If a passport above takes it, accept this finding.";
            return Some((LintCode::DeadRule, message, fix));
        }
        let (_, earlier) =
            after.same.iter().find(|(_, earlier)| self.refuses_argument(&after.rule, earlier))?;
        let message = format!(
            "`{name}` compares the argument `{}` of `{step}`, which no rule lets it have",
            excerpt(earlier)
        );
        Some((
            LintCode::DeadRule,
            message,
            "In `same`, write this request's argument first, and the earlier request's second.",
        ))
    }

    fn faulty_restriction(&self, entry: RuleInList<'a>, after: &After) -> Option<Mistake> {
        let name = excerpt(name_of(entry.rule));
        if entry.list == "allow" {
            return None;
        }
        if after.succeeded {
            let message = format!(
                "`{name}` restricts only once an outcome is reported, so a caller that reports none is never bound"
            );
            return Some((
                LintCode::UnreportedOutcome,
                message,
                "Remove `succeeded`. If your own code reports every outcome, accept this finding.",
            ));
        }
        let is_own_step = after.same.iter().all(|(own, earlier)| own == earlier)
            && after.rule.includes(entry.rule, MatchMode::Wide, &self.probe.meter);
        is_own_step.then(|| {
            let message = format!("the `after` of `{name}` always holds, since a restriction counts the request itself");
            (LintCode::DeadRule, message, "To allow something once, write a budget with `max` 1, and `by` for once for each value.")
        })
    }

    /// Tells whether some rules grant the action of `wanted`, and all refuse the argument.
    fn refuses_argument(&self, wanted: &Rule, name: &str) -> bool {
        let meter = &self.probe.meter;
        let mut rules =
            self.scope.granting().filter(|rule| rule.shares_action(wanted, meter)).peekable();
        rules.peek().is_some() && rules.all(|rule| !rule.passes_argument(name))
    }
}
