//! The verdict of a list of links on a request, and the words for it.

use std::fmt;

use uuid::Uuid;

use crate::effect::{Effects, Target};
use crate::json::Json;
use crate::meter::Meter;
use crate::pattern::Match;
use crate::scope::{Miss, Rule, Subject};
use crate::text::excerpt;
use crate::{Judgement, Name, Reason, ReasonCode, Request, Scope, Verdict};

const RULES_SHOWN: usize = 3;
const MAX_RULE_CHARS: usize = 2000;

/// A scope that has a say in a decision.
#[derive(Clone, Copy, Debug)]
pub struct Link<'a> {
    pub name: LinkName<'a>,
    pub scope: &'a Scope,
}

#[derive(Clone, Copy, Debug)]
pub enum LinkName<'a> {
    Policy,
    Ceiling,
    Passport { id: Uuid, agent: &'a Name },
}

/// The worst verdict over every effect and every link.
pub fn judge(request: &Request, links: &[Link]) -> Judgement {
    let meter = Meter::new();
    let effects = Effects::of(request, &meter);
    let mut judgement = Judgement::allow();
    for effect in &effects.list {
        if let Target::Malformed(cause) = effect.target {
            let message =
                format!("{} makes no sense: {cause}. Correct the request.", effect.describe());
            judgement.add(Verdict::Deny, || Reason::new(ReasonCode::Unparseable, message));
            continue;
        }
        let subject = Subject::new(effect, &effects.place, &meter);
        for link in links {
            if let Some(finding) = Finding::of(link.scope, &subject) {
                judgement.add(finding.verdict(link.scope), || finding.reason(link, &subject));
            }
        }
    }
    if meter.ran_out() {
        let message =
            "the request is too large to check against these scopes. Split it into smaller ones.";
        return Judgement::deny(Reason::new(ReasonCode::Uncertain, message.to_owned()));
    }
    judgement
}

/// Why one scope does not allow one effect.
enum Finding<'a> {
    Denied(&'a Rule),
    MaybeDenied(&'a Rule),
    Opaque(&'static str),
    Asks(&'a Rule),
    NotGranted,
}

impl<'a> Finding<'a> {
    fn of(scope: &'a Scope, subject: &Subject) -> Option<Self> {
        let mut doubted = None;
        for rule in &scope.deny {
            match rule.restrict(subject) {
                Match::Sure => return Some(Self::Denied(rule)),
                Match::Maybe => doubted = doubted.or(Some(rule)),
                Match::No => {}
            }
        }
        if let Target::Opaque(cause) = subject.effect.target {
            return Some(Self::Opaque(cause));
        }
        if let Some(rule) = doubted {
            return Some(Self::MaybeDenied(rule));
        }
        let grants = |rule: &&Rule| rule.grant(subject).is_ok();
        let is_allowed = scope.allow.iter().any(|rule| grants(&rule));
        let approvable = if is_allowed { None } else { scope.ask.iter().find(grants) };
        if !is_allowed && approvable.is_none() {
            return Some(Self::NotGranted);
        }
        approvable
            .or_else(|| scope.ask.iter().find(|rule| rule.restrict(subject) != Match::No))
            .map(Self::Asks)
    }

    fn verdict(&self, scope: &Scope) -> Verdict {
        match self {
            Self::Denied(_) => Verdict::Deny,
            Self::Asks(_) => Verdict::Ask,
            Self::MaybeDenied(_) | Self::Opaque(_) | Self::NotGranted => scope.otherwise,
        }
    }

    fn reason(&self, link: &Link, subject: &Subject) -> Reason {
        let (name, what) = (link.name, subject.effect.describe());
        let (code, rule, fact, help) = match *self {
            Self::Denied(rule) => (
                ReasonCode::DeniedByRule,
                Some(rule),
                format!("{name} denies {what} by the rule `{}`", excerpt(&rule.text)),
                format!("Rewording will not help; {}", name.remedy()),
            ),
            Self::MaybeDenied(rule) => (
                ReasonCode::Uncertain,
                Some(rule),
                format!(
                    "{what} might match the deny rule `{}` of {name}: {}",
                    excerpt(&rule.text),
                    rule.doubt(subject)
                ),
                RESTATE.to_owned(),
            ),
            Self::Opaque(cause) => (
                ReasonCode::Uncertain,
                None,
                format!("{name} cannot tell what {what} would do: {cause}"),
                "Rewording will not help".to_owned(),
            ),
            Self::Asks(rule) => (
                ReasonCode::NeedsApproval,
                Some(rule),
                format!("{name} holds back {what} by the ask rule `{}`", excerpt(&rule.text)),
                String::new(),
            ),
            Self::NotGranted => no_grant(link, subject, &what),
        };
        let (code, help) = match self.verdict(link.scope) {
            Verdict::Ask => (ReasonCode::NeedsApproval, "It needs a human's approval".to_owned()),
            _ => (code, help),
        };
        let rule = rule.map(|rule| rule.text.chars().take(MAX_RULE_CHARS).collect());
        Reason { code, message: format!("{fact}. {help}."), link: Some(name.id()), rule }
    }
}

const RESTATE: &str = "Restate the request so that there is no doubt";

/// Explains a missing grant by the rules that came closest.
fn no_grant<'a>(
    link: &Link<'a>,
    subject: &Subject<'a>,
    what: &str,
) -> (ReasonCode, Option<&'a Rule>, String, String) {
    let misses: Vec<(&Rule, Miss)> = link
        .scope
        .granting()
        .filter_map(|rule| Some((rule, rule.grant(subject).err()?)))
        .filter(|(_, miss)| !matches!(miss, Miss::OtherAction))
        .collect();
    let fact = format!("{} has no rule for {what}", link.name);
    let remedy = link.name.remedy();
    let Some((rule, miss)) = misses.iter().rev().max_by_key(|(_, miss)| miss.closeness()) else {
        let help = format!(
            "It grants no {} at all, so rewording will not help; {remedy}",
            subject.effect.action
        );
        return (ReasonCode::NoRule, None, fact, help);
    };
    match miss {
        Miss::Unknown(..) => (
            ReasonCode::Uncertain,
            Some(rule),
            format!("{fact}: {}", miss.explain(subject)),
            RESTATE.to_owned(),
        ),
        Miss::Outside(name, _, Json::String(_))
            if subject.effect.built_in().is_some_and(|built_in| built_in.subject() == *name) =>
        {
            let shown: Vec<String> = misses
                .iter()
                .take(RULES_SHOWN)
                .map(|(rule, _)| format!("`{}`", excerpt(&rule.text)))
                .collect();
            let more = match misses.len().saturating_sub(RULES_SHOWN) {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            (
                ReasonCode::NoRule,
                Some(rule),
                fact,
                format!("Stay within {}{more}, or {remedy}", shown.join(", ")),
            )
        }
        _ => (
            ReasonCode::NoRule,
            Some(rule),
            format!("{fact}. The nearest rule does not fit: {}", miss.explain(subject)),
            format!("Change the request, or {remedy}"),
        ),
    }
}

impl LinkName<'_> {
    /// What goes in the `link` of a reason.
    pub fn id(&self) -> String {
        match self {
            Self::Policy => "policy".to_owned(),
            Self::Ceiling => "ceiling".to_owned(),
            Self::Passport { id, .. } => id.to_string(),
        }
    }

    fn remedy(&self) -> &'static str {
        match self {
            Self::Policy => "ask an admin to change the policy",
            Self::Ceiling => "ask an admin to raise the ceiling",
            Self::Passport { .. } => "ask its issuer for a wider passport",
        }
    }
}

impl fmt::Display for LinkName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Policy => f.write_str("the organisation's policy"),
            Self::Ceiling => f.write_str("the human's ceiling"),
            Self::Passport { agent, .. } => write!(f, "the passport of `{agent}`"),
        }
    }
}
