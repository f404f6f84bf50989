//! Finds the rules that do not do what they seem to.

use super::super::probe::{ANY_HOST_URL, ExampleCase, built_in_request, name_of};
use super::{LintCode, RuleInList, ScopeLinter};
use crate::action::BuiltInAction;
use crate::pattern::{EXAMPLE_FILLER, MatchMode, wildcard};
use crate::scope::{Operator, Rule};
use crate::shell::CommandPattern;
use crate::text::excerpt;
use crate::{Request, Verdict};

/// Lists what people call the built-in actions elsewhere.
const ACTION_ALIASES: [(BuiltInAction, &[&str]); 5] = [
    (BuiltInAction::Read, &["read", "file.read", "files.read", "fs.open", "fs.list", "tool.read"]),
    (
        BuiltInAction::Write,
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
        BuiltInAction::Fetch,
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
        BuiltInAction::Exec,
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
    (BuiltInAction::SetEnv, &["env", "setenv"]),
];

impl<'a> ScopeLinter<'a> {
    pub(super) fn misspelt_actions(&mut self) {
        for entry in
            ["allow", "ask", "deny", "budgets", "pins"].map(|list| self.list(list)).concat()
        {
            let is_grant = matches!(entry.list, "allow" | "ask");
            let own = [(entry.rule, is_grant)].into_iter();
            let mut rules = own
                .chain(entry.rule.exceptions.iter().map(|rule| (rule, !is_grant)))
                .chain(entry.rule.afters().map(|after| (&after.rule, is_grant)));
            let found = rules
                .find_map(|(rule, is_grant)| Some((rule, self.intended_action(rule, is_grant)?)));
            let Some((rule, intended)) = found else { continue };
            let named = rule
                .examples(&self.probe.meter)
                .find(|request| request.args.contains_key(intended.subject()));
            let request = named.map_or_else(
                || typical_request(intended),
                |named| Request::new(intended.into(), named.args),
            );
            if let Some(example) = self.example(request) {
                let written = excerpt(&wildcard::shown(&rule.action.as_set()));
                let message = format!(
                    "`{written}` is not the built-in action `{}`, so this rule has no say in it",
                    intended.name()
                );
                self.report(
                    LintCode::MisspeltAction,
                    entry,
                    example,
                    message,
                    format!("Write `{}`.", intended.name()),
                );
            }
        }
    }

    /// Returns the built-in action that the rule's action is probably a mistake for.
    fn intended_action(&self, rule: &Rule, is_grant: bool) -> Option<BuiltInAction> {
        let action = if is_grant { &rule.action } else { rule.folded_action() };
        if BuiltInAction::ALL
            .iter()
            .any(|candidate| action.matches(candidate.name(), &self.probe.meter))
        {
            return None;
        }
        let written = rule.folded_action().as_set().replace(wildcard::ANY, "");
        let is_near = |candidate: &BuiltInAction| {
            let namespace = candidate.name().split_inclusive('.').next().unwrap_or_default();
            let max_typos = if written.starts_with(namespace) { 2 } else { 1 };
            let is_long_enough = |name: &&str| name.len() > 4;
            [candidate.name(), namespace].into_iter().filter(is_long_enough).any(|name| {
                (name != namespace || rule.action.as_literal().is_none())
                    && strsim::damerau_levenshtein(&written, name) <= max_typos
            })
        };
        let known = ACTION_ALIASES.iter().find(|(_, names)| {
            rule.action.as_literal().is_some() && names.contains(&written.as_str())
        });
        known
            .map(|(intended, _)| *intended)
            .or_else(|| BuiltInAction::ALL.into_iter().find(is_near))
    }

    fn dead_inspections(&mut self) {
        let fits_nothing = |operator: &Operator| matches!(operator, Operator::Command(patterns) if patterns.iter().all(CommandPattern::fits_no_looking_command));
        for entry in self.list("allow") {
            if entry.rule.constraints().any(|(_, bound)| bound.operators.iter().any(fits_nothing))
                && let Some(request) = entry.rule.examples(&self.probe.meter).next()
                && let Some(example) = self.example(request)
            {
                let message = format!(
                    "`{}` has no effect, since no command that fits it is known to only look",
                    excerpt(name_of(entry.rule))
                );
                let fix = "Write a `shell.exec` rule for each command that you mean.";
                self.report(LintCode::DeadRule, entry, example, message, fix);
            }
        }
    }

    pub(super) fn dead_rules(&mut self) {
        self.dead_inspections();
        let scope = self.scope;
        let meter = &self.probe.meter;
        for entry in [self.list("allow"), self.list("ask")].concat() {
            let asks =
                scope.ask.iter().filter(|_| entry.list == "allow").map(|rule| (rule, Verdict::Ask));
            let overriding = scope.deny.iter().map(|rule| (rule, Verdict::Deny)).chain(asks).find(
                |(other, _)| {
                    other.exceptions.is_empty()
                        && [MatchMode::Narrow, MatchMode::Wide]
                            .iter()
                            .any(|mode| other.includes(entry.rule, *mode, meter))
                },
            );
            let Some((other, verdict)) = overriding else { continue };
            let example = self.example_of(entry, |example| example.decision >= verdict);
            if let Some(example) = example {
                let message = format!(
                    "`{}` has no effect, since the {verdict} rule `{}` takes all that it matches",
                    excerpt(name_of(entry.rule)),
                    excerpt(name_of(other))
                );
                self.report(
                    LintCode::DeadRule,
                    entry,
                    example,
                    message,
                    format!("Remove it, or make it an `except` of the {verdict} rule."),
                );
            }
        }
        for entry in ["allow", "ask", "deny", "budgets"].map(|list| self.list(list)).concat() {
            let Some(action) = entry.rule.action.as_literal().and_then(BuiltInAction::named) else {
                continue;
            };
            let is_own = |name: &str| action.arguments().contains(&name);
            let stray =
                entry.rule.constraints().find(|(name, bound)| !bound.optional && !is_own(name));
            if let Some((name, _)) =
                stray.filter(|_| entry.rule.constraints().all(|(name, _)| name != action.subject()))
                && let Some(example) = self.example(typical_request(action))
            {
                let message = format!("`{}` has no argument `{}`", action.name(), excerpt(name));
                self.report(
                    LintCode::DeadRule,
                    entry,
                    example,
                    message,
                    format!("Name `{}`.", action.subject()),
                );
            }
        }
        for entry in [self.list("budgets"), self.list("pins")].concat() {
            if scope.otherwise == Verdict::Deny
                && !scope.granting().any(|rule| rule.shares_action(entry.rule, meter))
                && let Some(request) = entry.rule.examples(meter).next()
                && let Some(example) = self.example(request)
            {
                let message = format!(
                    "this limits `{}`, which no rule grants",
                    example.scenario.request.action
                );
                self.report(
                    LintCode::DeadRule,
                    entry,
                    example,
                    message,
                    "Spell the action as the `allow` rule does, or remove this.",
                );
            }
        }
    }

    pub(super) fn shadowed_rules(&mut self) {
        let meter = &self.probe.meter;
        for (list, modes) in [
            ("allow", &[MatchMode::Narrow][..]),
            ("ask", &[MatchMode::Narrow, MatchMode::Wide]),
            ("deny", &[MatchMode::Wide]),
        ] {
            let includes = |a: &RuleInList, b: &RuleInList| {
                a.rule.is_remembered <= b.rule.is_remembered
                    && modes.iter().all(|mode| a.rule.includes(b.rule, *mode, meter))
            };
            let all = self.list(list);
            for entry in &all {
                // Of two that are the same, the later one is the one to remove.
                let shadows = |other: &&RuleInList| {
                    other.index != entry.index
                        && includes(other, entry)
                        && (other.index < entry.index || !includes(entry, other))
                };
                if let Some(other) = all.iter().find(shadows)
                    && let Some(example) = self
                        .example_of(RuleInList { rule: other.rule, ..*entry }, |example| {
                            !self.probe.rule_matches(
                                entry.rule,
                                match_mode_of(list),
                                &example.scenario.request,
                            )
                        })
                        .or_else(|| self.example_of(*entry, |_| true))
                {
                    let message = format!(
                        "`{}` adds nothing, since `{}` matches all that it does",
                        excerpt(name_of(entry.rule)),
                        excerpt(name_of(other.rule))
                    );
                    self.report(
                        LintCode::ShadowedRule,
                        *entry,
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

    /// Returns a request that the rule matches.
    fn example_of(
        &self,
        entry: RuleInList<'a>,
        is_wanted: impl Fn(&ExampleCase) -> bool,
    ) -> Option<ExampleCase> {
        let examples =
            entry.rule.examples(&self.probe.meter).filter_map(|request| self.example(request));
        examples.filter(is_wanted).find(|example| {
            self.probe.rule_matches(
                entry.rule,
                match_mode_of(entry.list),
                &example.scenario.request,
            )
        })
    }
}

fn match_mode_of(list: &str) -> MatchMode {
    if list == "deny" { MatchMode::Wide } else { MatchMode::Narrow }
}

fn typical_request(action: BuiltInAction) -> Request {
    match action {
        BuiltInAction::Read | BuiltInAction::Write => built_in_request(action, "/example"),
        BuiltInAction::Fetch => built_in_request(action, ANY_HOST_URL),
        BuiltInAction::Exec | BuiltInAction::SetEnv => built_in_request(action, EXAMPLE_FILLER),
    }
}
