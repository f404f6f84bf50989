//! Mistakes that a valid scope can still hold.

mod reach;
mod rules;

use serde::{Serialize, Serializer};

use super::probe::{Effort, Example, Probe, name_of};
use crate::json::Json;
use crate::pattern::Reading;
use crate::scope::Rule;
use crate::{Link, LinkName, Request, Scope, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    OpenAllow,
    Interpreter,
    DeadRule,
    ShadowedRule,
    MisspeltAction,
    OwnConfiguration,
    SecretsAndNetwork,
    UnbudgetedAmount,
}

impl Flaw {
    pub const ALL: [Self; 8] = [
        Self::OpenAllow,
        Self::Interpreter,
        Self::DeadRule,
        Self::ShadowedRule,
        Self::MisspeltAction,
        Self::OwnConfiguration,
        Self::SecretsAndNetwork,
        Self::UnbudgetedAmount,
    ];

    pub fn code(self) -> &'static str {
        match self {
            Self::OpenAllow => "open_allow",
            Self::Interpreter => "interpreter",
            Self::DeadRule => "dead_rule",
            Self::ShadowedRule => "shadowed_rule",
            Self::MisspeltAction => "misspelt_action",
            Self::OwnConfiguration => "own_configuration",
            Self::SecretsAndNetwork => "secrets_and_network",
            Self::UnbudgetedAmount => "unbudgeted_amount",
        }
    }
}

impl Serialize for Flaw {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.code())
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub code: Flaw,
    /// Such as `allow[2]`.
    pub place: String,
    pub rule: String,
    pub message: String,
    pub example: Example,
    pub fix: String,
    /// The scope's reason for accepting it.
    pub accepted: Option<String>,
}

#[derive(Debug)]
pub struct Lint {
    pub findings: Vec<Finding>,
    /// False if the work ran out, so that there may be more.
    pub is_complete: bool,
}

/// What the links `above` stop is not reported as allowed.
pub fn lint(scope: &Scope, above: &[Link], effort: Effort) -> Lint {
    let links = [above, &[Link { name: LinkName::Trial, scope }]].concat();
    let probe = Probe::of(&[scope], effort.meter());
    let mut linter = Linter { scope, links, probe: &probe, findings: Vec::new() };
    linter.misspelt_actions();
    linter.open_allows();
    linter.own_configuration();
    linter.secrets_and_network();
    linter.interpreters();
    linter.unbudgeted_amounts();
    linter.dead_rules();
    linter.shadowed_rules();

    let (mut findings, source) = (linter.findings, scope.source());
    let acceptances = source.get("accept").and_then(Json::as_array).unwrap_or_default();
    for finding in &mut findings {
        finding.accepted = acceptances.iter().find_map(|one| {
            let text = |key| one.get(key).and_then(Json::as_str);
            let is_for_it = text("finding") == Some(finding.code.code())
                && text("rule").is_none_or(|rule| rule == finding.rule);
            text("reason").filter(|_| is_for_it).map(str::to_owned)
        });
    }
    Lint { findings, is_complete: !probe.meter.ran_out() }
}

struct Linter<'a> {
    scope: &'a Scope,
    links: Vec<Link<'a>>,
    probe: &'a Probe,
    findings: Vec<Finding>,
}

/// A rule and where it stands.
#[derive(Clone, Copy)]
struct Placed<'a> {
    list: &'static str,
    index: usize,
    rule: &'a Rule,
}

impl<'a> Linter<'a> {
    fn list(&self, list: &'static str) -> Vec<Placed<'a>> {
        let scope = self.scope;
        let rules: Vec<&Rule> = match list {
            "allow" => scope.allow.iter().collect(),
            "ask" => scope.ask.iter().collect(),
            "deny" => scope.deny.iter().collect(),
            "budgets" => scope.budgets.iter().map(|budget| &budget.rule).collect(),
            _ => scope.pins.iter().map(|pin| &pin.rule).collect(),
        };
        rules.into_iter().enumerate().map(|(index, rule)| Placed { list, index, rule }).collect()
    }

    fn example(&self, request: Request) -> Option<Example> {
        let request = self.probe.placed(request, &self.links);
        Some(Example { decision: self.probe.verdict(&request, &self.links)?, request })
    }

    /// The example if it is allowed, and the rule that allows it.
    fn allowed(&self, request: Request) -> Option<(Placed<'a>, Example)> {
        let meter = &self.probe.meter;
        // Most scopes have no rule for most actions.
        self.scope.allow.iter().find(|rule| rule.action.matches(request.action.as_str(), meter))?;
        let example = self.example(request).filter(|example| example.decision == Verdict::Allow)?;
        let index =
            self.probe.first_to_take(self.scope.allow.iter(), Reading::Narrow, &example.request)?;
        Some((Placed { list: "allow", index, rule: self.scope.allow.iter().nth(index)? }, example))
    }

    /// A rule has each flaw once, and a misspelt one has no other.
    fn report(
        &mut self,
        code: Flaw,
        at: Placed,
        example: Example,
        message: String,
        fix: impl Into<String>,
    ) {
        let place = format!("{}[{}]", at.list, at.index);
        if !self
            .findings
            .iter()
            .any(|one| one.place == place && [code, Flaw::MisspeltAction].contains(&one.code))
        {
            let rule = name_of(at.rule).to_owned();
            self.findings.push(Finding {
                code,
                place,
                rule,
                message,
                example,
                fix: fix.into(),
                accepted: None,
            });
        }
    }
}
