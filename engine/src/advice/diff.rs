//! What one scope allows that another does not.
//!
//! "No wider" is proved rule by rule. Whatever has no proof is listed, with a request that the two
//! scopes judge differently if one can be found.

use std::collections::BTreeSet;

use serde::Serialize;

use super::probe::{Effort, Example, Probe, built_in, name_of, subject_of};
use crate::action::BuiltIn;
use crate::json::Json;
use crate::pattern::{FILLER, Reading, line_of};
use crate::scope::{Budget, Rule, Rules};
use crate::{Action, Link, LinkName, Request, Scope, Verdict};

const MOST_MENTIONS: usize = 400;

#[derive(Debug, Serialize)]
pub struct Diff {
    /// What the new scope lets through, or asks about, that the old one stopped.
    pub wider: Vec<Change>,
    pub narrower: Vec<Change>,
    /// Changes that may widen, though no request was found that shows it.
    pub unknown: Vec<Change>,
    /// The same for changes that may narrow.
    pub maybe_narrower: Vec<Change>,
}

#[derive(Debug, Serialize)]
pub struct Change {
    /// `old` or `new`: the scope that `place` is in.
    pub side: &'static str,
    pub place: String,
    /// The rule, budget or pin that the other scope has no match for.
    pub rule: String,
    /// With the new scope's verdict.
    pub example: Option<Example>,
    /// The old scope's verdict on the example.
    pub was: Option<Verdict>,
    /// It takes several requests to meet a budget, so such a change needs no example.
    #[serde(skip)]
    is_sure: bool,
}

pub fn diff(old: &Scope, new: &Scope, effort: Effort) -> Diff {
    let sure = |changes: Vec<Change>| changes.into_iter().partition(|change| change.is_sure);
    let (wider, unknown) = sure(Comparison::new(old, new, false, effort).gains());
    let (narrower, maybe_narrower) = sure(Comparison::new(new, old, true, effort).gains());
    Diff { wider, narrower, unknown, maybe_narrower }
}

/// A search for what `to` lets through and `from` does not.
struct Comparison<'a> {
    from: &'a Scope,
    to: &'a Scope,
    /// Whether `to` is the old scope.
    is_reversed: bool,
    probe: Probe,
    alarming: Vec<Request>,
}

/// Which of the two scopes something stands in.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    From,
    To,
}

impl<'a> Comparison<'a> {
    fn new(from: &'a Scope, to: &'a Scope, is_reversed: bool, effort: Effort) -> Self {
        let probe = Probe::of(&[to, from], effort.meter());
        Self { from, to, is_reversed, alarming: probe.alarming(), probe }
    }

    fn gains(&self) -> Vec<Change> {
        let (from, to) = (self.from, self.to);
        let mut changes = Vec::new();
        if to.otherwise < from.otherwise {
            let unnamed = Action::try_from(format!("{FILLER}.action"))
                .map(|action| Request::new(action, [].into()));
            let doubtful = [BuiltIn::Read, BuiltIn::Write].map(|action| built_in(action, FILLER));
            let tried = self.alarming.iter().cloned().chain(unnamed).chain(doubtful);
            let side = if self.is_reversed { Side::From } else { Side::To };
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
            for (n, rule) in self.unmatched(rules, &earlier, Reading::Narrow) {
                changes.push(self.change(
                    Side::To,
                    format!("{list}[{n}]"),
                    name_of(rule),
                    self.granted_by(rule),
                ));
            }
        }
        for (list, rules, later) in
            [("deny", &from.deny, vec![&to.deny]), ("ask", &from.ask, vec![&to.ask, &to.deny])]
        {
            for (n, rule) in
                self.unmatched(rules, &later, Reading::Wide).filter(|(_, rule)| !self.is_moot(rule))
            {
                changes.push(self.change(
                    Side::From,
                    format!("{list}[{n}]"),
                    name_of(rule),
                    self.stopped_by(rule),
                ));
            }
        }
        changes.extend(self.lifted_limits());
        if changes.is_empty() {
            let lost = from.line_arguments.iter().filter(|one| !to.line_arguments.contains(one));
            changes.extend(lost.take(1).map(|(_, name)| {
                self.change(
                    Side::From,
                    String::new(),
                    &format!("`{name}` is read as a shell line"),
                    [],
                )
            }));
        }
        changes
    }

    /// The rules that none of `others` is proved to include.
    fn unmatched(
        &self,
        rules: &'a Rules,
        others: &[&'a Rules],
        reading: Reading,
    ) -> impl Iterator<Item = (usize, &'a Rule)> {
        let others: Vec<&Rule> = others.iter().flat_map(|list| list.iter()).collect();
        let texts: BTreeSet<&str> = others.iter().map(|rule| rule.text.as_str()).collect();
        let meter = &self.probe.meter;
        rules.iter().enumerate().filter(move |(_, rule)| {
            let is_included = || others.iter().any(|other| other.includes(rule, reading, meter));
            !texts.contains(rule.text.as_str()) && (!is_included() || meter.ran_out())
        })
    }

    /// Whether all that a restriction could match is denied without it. A built-in action can be an
    /// effect of any line, granted or not, and some lines need no rule.
    fn is_moot(&self, restriction: &Rule) -> bool {
        let meter = &self.probe.meter;
        let is_for_lines = |rule: &Rule| rule.folded_action.matches(BuiltIn::Exec.name(), meter);
        let runs_lines = !self.to.line_arguments.is_empty()
            || self.to.granting().chain([restriction]).any(is_for_lines);
        let is_built_in =
            BuiltIn::ALL.iter().any(|one| restriction.folded_action.matches(one.name(), meter));
        let may_matter = (runs_lines && is_built_in)
            || self.to.granting().any(|rule| rule.shares_action(restriction, meter));
        self.to.otherwise == Verdict::Deny && !may_matter && !meter.ran_out()
    }

    fn granted_by(&self, rule: &'a Rule) -> impl Iterator<Item = Request> {
        let meter = &self.probe.meter;
        let excepted = self.from.granting().flat_map(|earlier| &earlier.exceptions);
        let alarming = self
            .alarming
            .iter()
            .filter(|request| rule.action.matches(request.action.as_str(), meter));
        let tried = alarming.cloned().chain(rule.examples(meter));
        tried
            .chain(excepted.flat_map(|exception| rule.common_examples(exception, meter)))
            .flat_map(|request| self.variants(request))
            .filter(|request| {
                self.probe.takes(rule, Reading::Narrow, &self.placed(request.clone()))
            })
    }

    fn stopped_by(&self, rule: &'a Rule) -> impl Iterator<Item = Request> {
        let meter = &self.probe.meter;
        let excepted =
            self.to.deny.iter().chain(self.to.ask.iter()).flat_map(|later| &later.exceptions);
        let narrowed = move || {
            [rule]
                .into_iter()
                .chain(excepted.clone().filter(move |one| one.shares_action(rule, meter)))
        };
        let granted = narrowed().flat_map(move |one| {
            self.to.granting().flat_map(move |grant| grant.common_examples(one, meter))
        });
        let between =
            narrowed().skip(1).flat_map(|exception| rule.common_examples(exception, meter));
        let direct = granted
            .chain(between)
            .chain(narrowed().flat_map(|one| one.examples(meter)))
            .flat_map(|request| self.variants(request))
            .filter(|request| self.probe.takes(rule, Reading::Wide, &self.placed(request.clone())));
        // A program that is not in the table needs no rule for a path that it names, yet meets a denial.
        let paths = rule.examples(meter).filter_map(|request| match subject_of(&request)? {
            (BuiltIn::Read | BuiltIn::Write, path) => Some(line_of([path])),
            _ => None,
        });
        let mentions = paths.take(1).flat_map(move |path| {
            let lines = self.to.allow.iter().flat_map(move |grant| grant.examples(meter).take(1));
            lines.take(MOST_MENTIONS).filter_map(move |request| match subject_of(&request)? {
                (BuiltIn::Exec, line) => Some(built_in(BuiltIn::Exec, &format!("{line} {path}"))),
                _ => None,
            })
        });
        direct.chain(mentions)
    }

    fn lifted_limits(&self) -> Vec<Change> {
        let (meter, mut changes) = (&self.probe.meter, Vec::new());
        let granted = |limited: &'a Rule| {
            self.to.granting().flat_map(move |rule| rule.common_examples(limited, meter))
        };
        for (n, budget) in self.from.budgets.iter().enumerate() {
            let holds_it = |later: &Budget| {
                (&later.sum, later.per) == (&budget.sum, budget.per)
                    && later.max <= budget.max
                    && (later.identity == budget.identity
                        || later.rule.includes(&budget.rule, Reading::Wide, meter))
            };
            if !self.to.budgets.iter().any(holds_it) && !self.is_moot(&budget.rule) {
                let tried = granted(&budget.rule).flat_map(|request| over(budget, request));
                let change =
                    self.change(Side::From, format!("budgets[{n}]"), &budget.rule.text, tried);
                let is_raised = |later: &Budget| {
                    later.identity == budget.identity
                        || !later.rule.shares_action(&budget.rule, meter)
                };
                changes.push(Change {
                    is_sure: change.is_sure || self.to.budgets.iter().all(is_raised),
                    ..change
                });
            }
        }
        for (n, pin) in self.from.pins.iter().enumerate() {
            let is_kept = self.to.pins.iter().any(|later| {
                (&later.name, &later.digest) == (&pin.name, &pin.digest)
                    && later.rule.includes(&pin.rule, Reading::Wide, meter)
            });
            if !is_kept && !self.is_moot(&pin.rule) {
                let tried = granted(&pin.rule).map(|request| {
                    let mut request = self.probe.placed(request, &[trial(self.to)]);
                    request.state.entry(pin.name.clone()).or_insert_with(|| "changed".to_owned());
                    request
                });
                changes.push(self.change(Side::From, format!("pins[{n}]"), &pin.rule.text, tried));
            }
        }
        changes
    }

    /// A line also as asking for help, which names no file, and a path also inside the project.
    fn variants(&self, request: Request) -> impl Iterator<Item = Request> + use<> {
        let other = match subject_of(&request) {
            Some((BuiltIn::Exec, line)) => Some(built_in(BuiltIn::Exec, &format!("{line} --help"))),
            Some((action @ (BuiltIn::Read | BuiltIn::Write), path)) => self
                .probe
                .projects
                .first()
                .map(|project| built_in(action, &format!("{project}{path}"))),
            _ => None,
        };
        [request].into_iter().chain(other)
    }

    fn placed(&self, request: Request) -> Request {
        self.probe.placed(request, &[trial(self.to), trial(self.from)])
    }

    /// With the first of `tried` that is newly allowed, or else the first that is newly asked about.
    fn change(
        &self,
        side: Side,
        place: String,
        rule: &str,
        tried: impl IntoIterator<Item = Request>,
    ) -> Change {
        let mut best = None;
        for request in tried.into_iter().take_while(|_| !self.probe.meter.ran_out()) {
            let request = self.placed(request);
            let verdict = |scope| self.probe.verdict(&request, &[trial(scope)]);
            if let Some((from, to)) = verdict(self.from).zip(verdict(self.to))
                && to < from
                && best.as_ref().is_none_or(|(_, _, best)| to < *best)
            {
                best = Some((request, from, to));
                if to == Verdict::Allow {
                    break;
                }
            }
        }
        let shown = best.map(|(request, from, to)| {
            let (was, decision) = if self.is_reversed { (to, from) } else { (from, to) };
            (Example { request, decision }, was)
        });
        let (example, was) = shown.unzip();
        let side = if (side == Side::To) == self.is_reversed { "old" } else { "new" };
        Change { side, place, rule: rule.to_owned(), is_sure: example.is_some(), example, was }
    }
}

fn trial(scope: &Scope) -> Link<'_> {
    Link { name: LinkName::Trial, scope }
}

/// The request, and the same for more than the whole budget.
fn over(budget: &Budget, request: Request) -> impl Iterator<Item = Request> + use<> {
    let amount = budget.max.plus(&1.into()).to_string().parse::<Json>().ok();
    let larger = budget.sum.clone().zip(amount).map(|(name, amount)| {
        let mut larger = request.clone();
        larger.args.insert(name, amount);
        larger
    });
    larger.into_iter().chain([request])
}
