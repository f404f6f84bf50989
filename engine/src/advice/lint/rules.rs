//! Findings about rules that do not do what they seem to.

use super::super::probe::{ANY_HOST, Example, built_in, name_of};
use super::{Flaw, Linter, Placed};
use crate::action::BuiltIn;
use crate::pattern::{FILLER, Reading, wildcard};
use crate::scope::Rule;
use crate::text::excerpt;
use crate::{Request, Verdict};

/// What people call the built-in actions elsewhere.
const OTHER_NAMES: [(BuiltIn, &[&str]); 5] = [
    (BuiltIn::Read, &["read", "file.read", "files.read", "fs.open", "fs.list", "tool.read"]),
    (
        BuiltIn::Write,
        &[
            "write",
            "edit",
            "file.write",
            "files.write",
            "fs.edit",
            "fs.delete",
            "fs.remove",
            "fs.create",
            "tool.write",
            "tool.edit",
        ],
    ),
    (
        BuiltIn::Fetch,
        &[
            "fetch",
            "webfetch",
            "web.fetch",
            "http.fetch",
            "net.get",
            "network.fetch",
            "tool.webfetch",
        ],
    ),
    (
        BuiltIn::Exec,
        &[
            "bash",
            "shell",
            "exec",
            "shell.run",
            "shell.execute",
            "bash.exec",
            "sh.exec",
            "tool.bash",
        ],
    ),
    (BuiltIn::SetEnv, &["env", "setenv"]),
];

impl<'a> Linter<'a> {
    pub(super) fn misspelt_actions(&mut self) {
        for at in ["allow", "ask", "deny", "budgets", "pins"].map(|list| self.list(list)).concat() {
            let is_grant = matches!(at.list, "allow" | "ask");
            let own = [(at.rule, is_grant)].into_iter();
            let mut rules = own.chain(at.rule.exceptions.iter().map(|rule| (rule, !is_grant)));
            let found =
                rules.find_map(|(rule, is_grant)| Some((rule, self.meant_by(rule, is_grant)?)));
            let Some((rule, meant)) = found else { continue };
            let named = rule
                .examples(&self.probe.meter)
                .find(|request| request.args.contains_key(meant.subject()));
            let request = named
                .map_or_else(|| typical(meant), |named| Request::new(meant.into(), named.args));
            if let Some(example) = self.example(request) {
                let written = excerpt(&wildcard::shown(&rule.action.as_set()));
                let message = format!(
                    "`{written}` is not the built-in action `{}`, so this rule has no say in it",
                    meant.name()
                );
                self.report(
                    Flaw::MisspeltAction,
                    at,
                    example,
                    message,
                    format!("Write `{}`.", meant.name()),
                );
            }
        }
    }

    fn meant_by(&self, rule: &Rule, is_grant: bool) -> Option<BuiltIn> {
        let action = if is_grant { &rule.action } else { &rule.folded_action };
        if BuiltIn::ALL.iter().any(|one| action.matches(one.name(), &self.probe.meter)) {
            return None;
        }
        let written = rule.folded_action.as_set().replace(wildcard::ANY, "");
        let is_near = |one: &BuiltIn| {
            let space = one.name().split_inclusive('.').next().unwrap_or_default();
            let slips = if written.starts_with(space) { 2 } else { 1 };
            let is_long_enough = |name: &&str| name.len() > 4;
            [one.name(), space].into_iter().filter(is_long_enough).any(|name| {
                (name != space || rule.action.as_literal().is_none())
                    && strsim::damerau_levenshtein(&written, name) <= slips
            })
        };
        let known = OTHER_NAMES.iter().find(|(_, names)| {
            rule.action.as_literal().is_some() && names.contains(&written.as_str())
        });
        known.map(|(meant, _)| *meant).or_else(|| BuiltIn::ALL.into_iter().find(is_near))
    }

    pub(super) fn dead_rules(&mut self) {
        let (scope, meter) = (self.scope, &self.probe.meter);
        for at in [self.list("allow"), self.list("ask")].concat() {
            let asks =
                scope.ask.iter().filter(|_| at.list == "allow").map(|rule| (rule, Verdict::Ask));
            let over = scope.deny.iter().map(|rule| (rule, Verdict::Deny)).chain(asks).find(
                |(other, _)| {
                    other.exceptions.is_empty()
                        && [Reading::Narrow, Reading::Wide]
                            .iter()
                            .any(|reading| other.includes(at.rule, *reading, meter))
                },
            );
            let Some((other, verdict)) = over else { continue };
            let example = self.example_of(at, |example| example.decision >= verdict);
            if let Some(example) = example {
                let message = format!(
                    "`{}` has no effect, since the {verdict} rule `{}` takes all that it matches",
                    excerpt(name_of(at.rule)),
                    excerpt(name_of(other))
                );
                self.report(
                    Flaw::DeadRule,
                    at,
                    example,
                    message,
                    format!("Remove it, or make it an `except` of the {verdict} rule."),
                );
            }
        }
        for at in ["allow", "ask", "deny", "budgets"].map(|list| self.list(list)).concat() {
            let Some(action) = at.rule.action.as_literal().and_then(BuiltIn::named) else {
                continue;
            };
            let is_own = |name: &str| action.arguments().contains(&name);
            let stray =
                at.rule.constraints().find(|(name, bound)| !bound.optional && !is_own(name));
            if let Some((name, _)) =
                stray.filter(|_| at.rule.constraints().all(|(name, _)| name != action.subject()))
                && let Some(example) = self.example(typical(action))
            {
                let message = format!("`{}` has no argument `{}`", action.name(), excerpt(name));
                self.report(
                    Flaw::DeadRule,
                    at,
                    example,
                    message,
                    format!("Name `{}`.", action.subject()),
                );
            }
        }
        for at in [self.list("budgets"), self.list("pins")].concat() {
            if scope.otherwise == Verdict::Deny
                && !scope.granting().any(|rule| rule.shares_action(at.rule, meter))
                && let Some(request) = at.rule.examples(meter).next()
                && let Some(example) = self.example(request)
            {
                let message =
                    format!("this limits `{}`, which no rule grants", example.request.action);
                self.report(
                    Flaw::DeadRule,
                    at,
                    example,
                    message,
                    "Spell the action as the `allow` rule does, or remove this.",
                );
            }
        }
    }

    pub(super) fn shadowed_rules(&mut self) {
        let meter = &self.probe.meter;
        for (list, readings) in [
            ("allow", &[Reading::Narrow][..]),
            ("ask", &[Reading::Narrow, Reading::Wide]),
            ("deny", &[Reading::Wide]),
        ] {
            let includes = |a: &Placed, b: &Placed| {
                readings.iter().all(|reading| a.rule.includes(b.rule, *reading, meter))
            };
            let all = self.list(list);
            for at in &all {
                // Of two that are the same, the later one is the one to remove.
                let shadows = |other: &&Placed| {
                    other.index != at.index
                        && includes(other, at)
                        && (other.index < at.index || !includes(at, other))
                };
                if let Some(other) = all.iter().find(shadows)
                    && let Some(example) = self
                        .example_of(Placed { rule: other.rule, ..*at }, |example| {
                            !self.probe.takes(at.rule, reading_in(list), &example.request)
                        })
                        .or_else(|| self.example_of(*at, |_| true))
                {
                    let message = format!(
                        "`{}` adds nothing, since `{}` matches all that it does",
                        excerpt(name_of(at.rule)),
                        excerpt(name_of(other.rule))
                    );
                    self.report(
                        Flaw::ShadowedRule,
                        *at,
                        example,
                        message,
                        format!(
                            "Remove it, or narrow {list}[{}] if that was meant to match less.",
                            other.index
                        ),
                    );
                }
            }
        }
    }

    /// A request that the rule matches.
    fn example_of(&self, at: Placed<'a>, is_wanted: impl Fn(&Example) -> bool) -> Option<Example> {
        let examples =
            at.rule.examples(&self.probe.meter).filter_map(|request| self.example(request));
        examples
            .filter(is_wanted)
            .find(|example| self.probe.takes(at.rule, reading_in(at.list), &example.request))
    }
}

fn reading_in(list: &str) -> Reading {
    if list == "deny" { Reading::Wide } else { Reading::Narrow }
}

fn typical(action: BuiltIn) -> Request {
    match action {
        BuiltIn::Read | BuiltIn::Write => built_in(action, "/example"),
        BuiltIn::Fetch => built_in(action, ANY_HOST),
        BuiltIn::Exec | BuiltIn::SetEnv => built_in(action, FILLER),
    }
}
