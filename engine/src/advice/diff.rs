//! Finds what one scope allows that another does not.
//!
//! "No wider" is proved rule by rule. Whatever has no proof is listed, with a request that the two
//! scopes judge differently if one can be found.

use std::collections::BTreeSet;

use serde::Serialize;

use super::probe::{
    ExampleCase, RequestProber, SearchEffort, built_in_request, name_of, subject_of,
};
use super::scenario::Scenario;
use crate::action::BuiltInAction;
use crate::pattern::{EXAMPLE_FILLER, MatchMode};
use crate::scope::{Budget, Rule, Rules, insert_nested};
use crate::shell::quote_line;
use crate::{Action, Link, LinkName, Request, Scope, Verdict};

const MAX_MENTIONS: usize = 400;

#[derive(Debug, Serialize)]
pub struct ScopeDiff {
    /// Lists what the new scope lets through, or asks about, that the old one stopped.
    pub wider: Vec<ScopeChange>,
    pub narrower: Vec<ScopeChange>,
    /// Lists changes that may widen, though no request was found that shows it.
    pub unknown: Vec<ScopeChange>,
    /// Lists changes that may narrow, though no request was found that shows it.
    pub maybe_narrower: Vec<ScopeChange>,
    /// Saved over the old one as a policy or a ceiling, the new scope would forget something that
    /// holds agents back: what was spent of a budget, or what an `after` has seen.
    pub forgets: bool,
}

#[derive(Debug, Serialize)]
pub struct ScopeChange {
    /// Names the scope that `place` is in: `old` or `new`.
    pub side: &'static str,
    pub place: String,
    /// Names the rule, budget or pin that the other scope has no match for.
    pub rule: String,
    /// Holds a request that shows the change, with the new scope's verdict.
    pub example: Option<ExampleCase>,
    /// Holds the old scope's verdict on the example.
    pub was: Option<Verdict>,
    /// The change is certain. It takes several requests to meet a budget, so a change to one needs
    /// no example.
    #[serde(skip)]
    is_sure: bool,
}

pub fn diff(old: &Scope, new: &Scope, effort: SearchEffort) -> ScopeDiff {
    let sure = |changes: Vec<ScopeChange>| changes.into_iter().partition(|change| change.is_sure);
    let (wider, unknown) = sure(ScopeComparison::new(old, new, false, effort).widenings());
    let (narrower, maybe_narrower) = sure(ScopeComparison::new(new, old, true, effort).widenings());
    ScopeDiff { wider, narrower, unknown, maybe_narrower, forgets: forgets(old, new) }
}

fn forgets(old: &Scope, new: &Scope) -> bool {
    let watched: BTreeSet<_> = new.watches().map(|watch| watch.id).collect();
    let counted: BTreeSet<_> = new.budgets.iter().map(|budget| budget.identity).collect();
    let restarts = |budget: &Budget| {
        !counted.contains(&budget.identity)
            || (budget.is_released_on_error && counted.contains(&budget.identity_apart()))
    };
    old.watches().any(|watch| watch.reading == MatchMode::Wide && !watched.contains(&watch.id))
        || old.budgets.iter().any(restarts)
}

/// Searches for what `to` lets through and `from` does not.
struct ScopeComparison<'a> {
    from: &'a Scope,
    to: &'a Scope,
    /// This is true if `to` is the old scope.
    is_reversed: bool,
    probe: RequestProber,
    dangerous_requests: Vec<Request>,
}

/// Says which of the two scopes something stands in.
#[derive(Clone, Copy, PartialEq)]
enum ComparisonSide {
    From,
    To,
}

impl<'a> ScopeComparison<'a> {
    fn new(from: &'a Scope, to: &'a Scope, is_reversed: bool, effort: SearchEffort) -> Self {
        let probe = RequestProber::of(&[to, from], effort.meter());
        Self { from, to, is_reversed, dangerous_requests: probe.dangerous_requests(), probe }
    }

    fn widenings(&self) -> Vec<ScopeChange> {
        let from = self.from;
        let to = self.to;
        let mut changes = Vec::new();
        if to.otherwise < from.otherwise {
            let unnamed = Action::try_from(format!("{EXAMPLE_FILLER}.action"))
                .map(|action| Request::new(action, [].into()));
            let doubtful = [BuiltInAction::Read, BuiltInAction::Write]
                .map(|action| built_in_request(action, EXAMPLE_FILLER));
            let tried = self.dangerous_requests.iter().cloned().chain(unnamed).chain(doubtful);
            let side = if self.is_reversed { ComparisonSide::From } else { ComparisonSide::To };
            let word = if self.is_reversed { from.otherwise } else { to.otherwise };
            changes.push(self.change(side, "otherwise".to_owned(), word.as_str(), tried));
        }
        let asked = (from.otherwise == Verdict::Deny).then_some((
            "ask",
            &to.ask,
            vec![&from.allow, &from.ask],
        ));
        for (list, rules, earlier) in
            [("allow", &to.allow, vec![&from.allow])].into_iter().chain(asked)
        {
            for (index, rule) in self.unmatched(rules, &earlier, MatchMode::Narrow) {
                changes.push(self.change(
                    ComparisonSide::To,
                    format!("{list}[{index}]"),
                    name_of(rule),
                    self.requests_granted_by(rule),
                ));
            }
        }
        for (list, rules, later) in
            [("deny", &from.deny, vec![&to.deny]), ("ask", &from.ask, vec![&to.ask, &to.deny])]
        {
            for (index, rule) in self
                .unmatched(rules, &later, MatchMode::Wide)
                .filter(|(_, rule)| !self.is_redundant(rule))
            {
                changes.push(self.change(
                    ComparisonSide::From,
                    format!("{list}[{index}]"),
                    name_of(rule),
                    self.requests_stopped_by(rule),
                ));
            }
        }
        let remembered = self.newly_remembered(&changes);
        changes.extend(remembered);
        changes.extend(self.lifted_limits());
        if changes.is_empty() {
            let lost =
                from.line_arguments.iter().filter(|argument| !to.line_arguments.contains(argument));
            changes.extend(lost.take(1).map(|(_, name)| {
                self.change(
                    ComparisonSide::From,
                    String::new(),
                    &format!("`{name}` is read as a shell line"),
                    [],
                )
            }));
        }
        changes
    }

    /// Returns the rules that none of `others` is proved to include.
    fn unmatched(
        &self,
        rules: &'a Rules,
        others: &[&'a Rules],
        mode: MatchMode,
    ) -> impl Iterator<Item = (usize, &'a Rule)> {
        let others: Vec<&Rule> = others.iter().flat_map(|list| list.iter()).collect();
        let texts: BTreeSet<&str> = others.iter().map(|rule| &*rule.text).collect();
        let meter = &self.probe.meter;
        rules.iter().enumerate().filter(move |(_, rule)| {
            let is_included = || others.iter().any(|other| other.includes(rule, mode, meter));
            !texts.contains(&*rule.text) && (!is_included() || meter.ran_out())
        })
    }

    /// Returns whether all that a restriction could match is denied without it. A built-in action
    /// can be an effect of any line, granted or not, and some lines need no rule.
    fn is_redundant(&self, restriction: &Rule) -> bool {
        let meter = &self.probe.meter;
        let is_for_lines =
            |rule: &Rule| rule.folded_action().matches(BuiltInAction::Exec.name(), meter);
        let runs_lines = !self.to.line_arguments.is_empty()
            || self.to.granting().chain([restriction]).any(is_for_lines);
        let is_built_in = BuiltInAction::ALL
            .iter()
            .any(|action| restriction.folded_action().matches(action.name(), meter));
        let may_matter = (runs_lines && is_built_in)
            || self.to.granting().any(|rule| rule.shares_action(restriction, meter));
        self.to.otherwise == Verdict::Deny && !may_matter && !meter.ran_out()
    }

    fn requests_granted_by(&self, rule: &'a Rule) -> impl Iterator<Item = Request> {
        let meter = &self.probe.meter;
        let excepted = self.from.granting().flat_map(|earlier| &earlier.exceptions);
        let excepted =
            excepted.chain(self.from.granting().filter(|earlier| earlier.excludes_values()));
        let dangerous_requests = self
            .dangerous_requests
            .iter()
            .filter(|request| rule.action.matches(request.action.as_str(), meter));
        let tried = dangerous_requests.cloned().chain(rule.examples(meter));
        tried
            .chain(excepted.flat_map(|exception| rule.common_examples(exception, meter)))
            .flat_map(|request| self.variants(request))
            .filter(|request| {
                self.probe.rule_matches(
                    rule,
                    MatchMode::Narrow,
                    &self.with_context(request.clone()),
                )
            })
    }

    fn requests_stopped_by(&self, rule: &'a Rule) -> impl Iterator<Item = Request> {
        let meter = &self.probe.meter;
        let excepted =
            self.to.deny.iter().chain(self.to.ask.iter()).flat_map(|later| &later.exceptions);
        let excluding = self.to.deny.iter().chain(self.to.ask.iter());
        let excepted = excepted.chain(excluding.filter(|later| later.excludes_values()));
        let narrowed = move || {
            [rule].into_iter().chain(
                excepted.clone().filter(move |restriction| restriction.shares_action(rule, meter)),
            )
        };
        let granted = narrowed().flat_map(move |restriction| {
            self.to.granting().flat_map(move |grant| grant.common_examples(restriction, meter))
        });
        let between =
            narrowed().skip(1).flat_map(|exception| rule.common_examples(exception, meter));
        let direct = granted
            .chain(between)
            .chain(narrowed().flat_map(|restriction| restriction.examples(meter)))
            .flat_map(|request| self.variants(request))
            .filter(|request| {
                self.probe.rule_matches(rule, MatchMode::Wide, &self.with_context(request.clone()))
            });
        // A program that is not in the table needs no rule for a path that it names, yet meets a
        // denial.
        let paths = rule.examples(meter).filter_map(|request| match subject_of(&request)? {
            (BuiltInAction::Read | BuiltInAction::Write, path) => Some(quote_line([path])),
            _ => None,
        });
        let mentions = paths.take(1).flat_map(move |path| {
            let lines = self.to.allow.iter().flat_map(move |grant| grant.examples(meter).take(1));
            lines.take(MAX_MENTIONS).filter_map(move |request| match subject_of(&request)? {
                (BuiltInAction::Exec, line) => {
                    Some(built_in_request(BuiltInAction::Exec, &format!("{line} {path}")))
                }
                _ => None,
            })
        });
        direct.chain(mentions)
    }

    /// Returns the `ask` rules that a standing approval can now answer, less those in `listed`.
    fn newly_remembered(&self, listed: &[ScopeChange]) -> Vec<ScopeChange> {
        let meter = &self.probe.meter;
        let unremembered = self.to.ask.iter().filter(|rule| !rule.is_remembered);
        let later: Vec<&Rule> = unremembered.chain(self.to.deny.iter()).collect();
        let is_kept = |rule: &Rule| {
            later.iter().any(|other| other.text == rule.text)
                || later.iter().any(|other| other.includes(rule, MatchMode::Wide, meter))
        };
        let rules = self.from.ask.iter().enumerate();
        rules
            .filter(|(_, rule)| !(rule.is_remembered || is_kept(rule) || self.is_redundant(rule)))
            .map(|(index, rule)| {
                self.change(ComparisonSide::From, format!("ask[{index}]"), name_of(rule), [])
            })
            .filter(|new| listed.iter().all(|old| (old.side, &old.place) != (new.side, &new.place)))
            .collect()
    }

    fn lifted_limits(&self) -> Vec<ScopeChange> {
        let meter = &self.probe.meter;
        let mut changes = Vec::new();
        let granted = |limited: &'a Rule| {
            self.to.granting().flat_map(move |rule| rule.common_examples(limited, meter))
        };
        for (index, budget) in self.from.budgets.iter().enumerate() {
            let covers_it = |later: &Budget| later.is_as_strict_as(budget, meter);
            if !self.to.budgets.iter().any(covers_it) && !self.is_redundant(&budget.rule) {
                let alone = granted(&budget.rule)
                    .flat_map(|request| with_edge_amounts(budget, request))
                    .flat_map(|request| self.scenarios(request));
                let repeated = granted(&budget.rule).flat_map(|request| {
                    Scenario::past_budget(
                        &self.with_context(request),
                        budget,
                        &self.to.budgets,
                        meter,
                    )
                });
                let tried = alone.chain(repeated);
                let change = self.change_in(
                    ComparisonSide::From,
                    format!("budgets[{index}]"),
                    &budget.rule.text,
                    tried,
                );
                let is_raised = |later: &Budget| {
                    later.identity == budget.identity
                        || !later.rule.shares_action(&budget.rule, meter)
                };
                changes.push(ScopeChange {
                    is_sure: change.is_sure || self.to.budgets.iter().all(is_raised),
                    ..change
                });
            }
        }
        for (index, pin) in self.from.pins.iter().enumerate() {
            let is_kept = self.to.pins.iter().any(|later| {
                (&later.name, &later.digest) == (&pin.name, &pin.digest)
                    && later.rule.includes(&pin.rule, MatchMode::Wide, meter)
            });
            if !is_kept && !self.is_redundant(&pin.rule) {
                let tried = granted(&pin.rule).map(|request| {
                    let mut request = self.probe.with_context(request, &[trial_link(self.to)]);
                    request.state.entry(pin.name.clone()).or_insert_with(|| "changed".to_owned());
                    request
                });
                changes.push(self.change(
                    ComparisonSide::From,
                    format!("pins[{index}]"),
                    &pin.rule.text,
                    tried,
                ));
            }
        }
        changes
    }

    /// Returns the request and a variant of it: a line with `--help`, which names no file, or a
    /// path moved inside the project.
    fn variants(&self, request: Request) -> impl Iterator<Item = Request> + use<> {
        let other = match subject_of(&request) {
            Some((BuiltInAction::Exec, line)) => {
                Some(built_in_request(BuiltInAction::Exec, &format!("{line} --help")))
            }
            Some((action @ (BuiltInAction::Read | BuiltInAction::Write), path)) => self
                .probe
                .projects
                .first()
                .map(|project| built_in_request(action, &format!("{project}{path}"))),
            _ => None,
        };
        [request].into_iter().chain(other)
    }

    fn with_context(&self, request: Request) -> Request {
        self.probe.with_context(request, &[trial_link(self.to), trial_link(self.from)])
    }

    fn scenarios(&self, request: Request) -> Vec<Scenario> {
        self.probe.scenarios(request, &[trial_link(self.to), trial_link(self.from)])
    }

    /// Describes a change, trying each request before and after what the conditions look for.
    fn change(
        &self,
        side: ComparisonSide,
        place: String,
        rule: &str,
        tried: impl IntoIterator<Item = Request>,
    ) -> ScopeChange {
        let scenarios = tried.into_iter().flat_map(|request| self.scenarios(request));
        self.change_in(side, place, rule, scenarios)
    }

    /// Describes a change. Its example is the first of `tried` that is newly allowed, or else the
    /// first that is newly asked about.
    fn change_in(
        &self,
        side: ComparisonSide,
        place: String,
        rule: &str,
        tried: impl Iterator<Item = Scenario>,
    ) -> ScopeChange {
        let mut best = None;
        for scenario in tried.take_while(|_| !self.probe.meter.ran_out()) {
            let verdict = |scope| self.probe.verdict(&scenario, &[trial_link(scope)]);
            if let Some((from, to)) = verdict(self.from).zip(verdict(self.to))
                && to < from
                && best.as_ref().is_none_or(|(_, _, best)| to < *best)
            {
                best = Some((scenario, from, to));
                if to == Verdict::Allow {
                    break;
                }
            }
        }
        let shown = best.map(|(scenario, from, to)| {
            let (was, decision) = if self.is_reversed { (to, from) } else { (from, to) };
            (ExampleCase { scenario, decision }, was)
        });
        let (example, was) = shown.unzip();
        let side = if (side == ComparisonSide::To) == self.is_reversed { "old" } else { "new" };
        ScopeChange { side, place, rule: rule.to_owned(), is_sure: example.is_some(), example, was }
    }
}

fn trial_link(scope: &Scope) -> Link<'_> {
    Link { name: LinkName::Trial, scope }
}

/// Returns the request for more than the whole budget, as it is, and for the whole budget.
fn with_edge_amounts(budget: &Budget, request: Request) -> impl Iterator<Item = Request> + use<> {
    let [larger, whole] = [budget.max.plus(&1.into()), budget.max.clone()].map(|amount| {
        let mut changed = request.clone();
        insert_nested(&mut changed.args, budget.sum.as_ref()?, amount.to_string().parse().ok()?);
        Some(changed)
    });
    larger.into_iter().chain([request]).chain(whole)
}
