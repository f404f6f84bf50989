//! Words the reasons: what stood in the way, and whether putting it another way would help.

use procura_types::rule_text;

use super::Objection;
use super::condition_wording::{how_to_meet, when_it_lifts, why_it_holds};
use crate::json::Json;
use crate::model::{Link, LinkName};
use crate::pattern::Match;
use crate::scope::{ArgumentMismatch, EffectTarget, MatchContext, Rule, RuleMismatch};
use crate::text::excerpt;
use crate::{Reason, ReasonCode, Verdict};

const RULES_SHOWN: usize = 3;
const MAX_RULE_CHARS: usize = 2000;
const REWORD: &str = "Rewording may help: write out what is in doubt";

struct ReasonParts<'a> {
    code: ReasonCode,
    rule: Option<&'a Rule>,
    fact: String,
    help: String,
}

pub(super) fn reason(objection: &Objection, link: &Link, context: &MatchContext) -> Reason {
    let name = link.name;
    let what = context.effect.describe();

    let ReasonParts { code, rule, fact, help } = match *objection {
        Objection::Denied(rule) => ReasonParts {
            code: ReasonCode::DeniedByRule,
            rule: Some(rule),
            fact: format!(
                "{name} denies {what} by the rule {}{}",
                quoted(rule),
                why_it_holds(rule, context)
            ),
            help: when_it_lifts(rule, context)
                .unwrap_or_else(|| format!("Rewording will not help; {}", remedy(name))),
        },
        _ if let EffectTarget::Unknown(cause) = context.effect.target => {
            let rule = match *objection {
                Objection::Denied(rule) | Objection::MaybeDenied(rule) | Objection::Asks(rule) => {
                    Some(rule)
                }
                Objection::NotGranted => None,
            };
            in_doubt(rule, format!("{name} cannot tell what {what} does: {cause}"))
        }
        Objection::MaybeDenied(rule) => in_doubt(
            Some(rule),
            format!(
                "{what} might match the deny rule {} of {name}: {}",
                quoted(rule),
                rule.doubt(context)
            ),
        ),
        Objection::Asks(rule) if rule.restrict(context) == Match::Maybe => in_doubt(
            Some(rule),
            format!(
                "{what} might match the ask rule {} of {name}: {}",
                quoted(rule),
                rule.doubt(context)
            ),
        ),
        Objection::Asks(rule) => ReasonParts {
            code: ReasonCode::NeedsApproval,
            rule: Some(rule),
            fact: format!(
                "{name} holds back {what} by the ask rule {}{}",
                quoted(rule),
                why_it_holds(rule, context)
            ),
            help: String::new(),
        },
        Objection::NotGranted => no_grant(link, context, &what),
    };
    let (code, help) = match (objection.verdict(link.scope), code) {
        (Verdict::Ask, ReasonCode::Uncertain) => {
            (ReasonCode::NeedsApproval, format!("It needs a human's approval. {help}"))
        }
        (Verdict::Ask, ReasonCode::NoRule) => {
            (ReasonCode::NeedsApproval, format!("{help}. As it is, it needs a human's approval"))
        }
        (Verdict::Ask, _) => (
            ReasonCode::NeedsApproval,
            "It needs a human's approval; rewording will not help".to_owned(),
        ),
        _ => (code, help),
    };
    cite(code, format!("{fact}. {help}."), link, rule)
}

pub(super) fn cite(code: ReasonCode, message: String, link: &Link, rule: Option<&Rule>) -> Reason {
    let name = rule.and_then(|rule| rule.name());
    let message = match (name, rule.and_then(|rule| rule.message())) {
        (Some(name), Some(says)) => format!("{message} The rule `{name}` says: {says}"),
        (None, Some(says)) => format!("{message} The rule says: {says}"),
        (Some(name), None) => format!("{message} The rule is `{name}`."),
        (None, None) => message,
    };
    let text = rule.map(|rule| rule.text.chars().take(MAX_RULE_CHARS).collect());
    let mut reason = Reason::new(code, message).citing(link.name.id(), text);
    reason.rule_name = name.map(str::to_owned);
    reason
}

fn quoted(rule: &Rule) -> String {
    rule_text::quoted_text(&rule.text, "")
}

fn in_doubt(rule: Option<&Rule>, fact: String) -> ReasonParts<'_> {
    ReasonParts { code: ReasonCode::Uncertain, rule, fact, help: REWORD.to_owned() }
}

/// Explains a missing grant by the rules that came closest.
fn no_grant<'a>(link: &Link<'a>, context: &MatchContext<'a>, what: &str) -> ReasonParts<'a> {
    let name = link.name;
    let remedy = remedy(link.name);
    let written = context.effect.subject().and_then(Json::as_str).unwrap_or_default();
    let likeness = |rule: &Rule| {
        rule.text.split_once('(').map_or(0, |(_, pattern)| {
            pattern.chars().zip(written.chars()).take_while(|(a, b)| a == b).count()
        })
    };
    let mismatches =
        link.scope.granting().filter_map(|rule| Some((rule, rule.grant(context).err()?)));
    let mut mismatches: Vec<(&Rule, RuleMismatch)> =
        mismatches.filter(|(_, mismatch)| !matches!(mismatch, RuleMismatch::OtherAction)).collect();
    mismatches.sort_by_cached_key(|(rule, mismatch)| {
        std::cmp::Reverse((mismatch.closeness(), likeness(rule)))
    });

    let fact = format!("{name} has no rule for {what}");
    let parts = |rule, fact, help| ReasonParts { code: ReasonCode::NoRule, rule, fact, help };
    if let EffectTarget::Command(command) = &context.effect.target {
        // Other programs' rules would be no help.
        let program = command.words.first().map_or("", |word| word.text.as_str());
        let starts = [format!("({program} "), format!("({program})"), format!("\"{program} ")];
        mismatches.retain(|(rule, mismatch)| {
            !matches!(mismatch, RuleMismatch::Argument(ArgumentMismatch::Outside(..)))
                || starts.iter().any(|start| rule.text.contains(start))
        });
        if mismatches.is_empty() {
            let help = format!(
                "No rule names `{}`, so rewording helps only with another program; otherwise {remedy}",
                excerpt(program)
            );
            return parts(None, fact, help);
        }
    }
    match mismatches.first() {
        None => parts(
            None,
            fact,
            format!(
                "It grants no {} at all, so rewording will not help; {remedy}",
                context.effect.action
            ),
        ),
        Some((rule, RuleMismatch::Unmet(condition, unmet))) => parts(
            Some(rule),
            format!("{name} grants {what} only {condition}"),
            how_to_meet(condition, *unmet, context),
        ),
        Some((rule, mismatch @ RuleMismatch::Excepted(exception)))
            if !exception.conditions.is_empty() =>
        {
            parts(
                Some(rule),
                format!(
                    "{fact} just now: {}{}",
                    mismatch.explain(context),
                    why_it_holds(exception, context)
                ),
                when_it_lifts(exception, context)
                    .unwrap_or_else(|| format!("Change the request, or {remedy}")),
            )
        }
        Some((
            rule,
            mismatch @ (RuleMismatch::Argument(ArgumentMismatch::Unknown(..))
            | RuleMismatch::MaybeExcepted(_)),
        )) => in_doubt(Some(rule), format!("{fact}: {}", mismatch.explain(context))),
        Some((
            rule,
            RuleMismatch::Argument(ArgumentMismatch::Outside(argument, _, Json::String(_))),
        )) if context.effect.built_in().is_some_and(|built_in| built_in.subject() == *argument) => {
            let program = written.split_inclusive(' ').next().unwrap_or_default();
            let shown = mismatches.iter().take(RULES_SHOWN);
            let shown: Vec<String> =
                shown.map(|(rule, _)| rule_text::quoted_text(&rule.text, program)).collect();
            let more = match mismatches.len().saturating_sub(RULES_SHOWN) {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            parts(
                Some(rule),
                fact,
                format!(
                    "Rewording helps only to stay within {}{more}; otherwise {remedy}",
                    shown.join(", ")
                ),
            )
        }
        Some((rule, mismatch)) => parts(
            Some(rule),
            format!("{fact}. The nearest rule does not fit: {}", mismatch.explain(context)),
            format!("Change the request, or {remedy}"),
        ),
    }
}

pub(super) fn remedy(link: LinkName) -> &'static str {
    match link {
        LinkName::Policy => "ask an admin to change the policy",
        LinkName::Team { .. } => "ask an admin to raise the team's ceiling",
        LinkName::Ceiling => "ask an admin to raise the ceiling",
        LinkName::Passport { .. } => "ask its issuer for a wider passport",
        LinkName::Trial => "change the scope",
    }
}
