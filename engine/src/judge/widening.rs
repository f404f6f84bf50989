//! Catches a new scope that promises more than the links above it can give.

use super::Effects;
use crate::json::Json;
use crate::meter::WorkMeter;
use crate::model::Link;
use crate::pattern::Match;
use crate::request::RuleRequirement;
use crate::scope::{EffectTarget, Favourable, Rule, Scope};
use crate::text::excerpt;
use crate::{Request, Verdict};

const MAX_WIDENINGS: usize = 20;

/// Holds a request that a new rule allows and an earlier link has no rule for.
#[derive(Clone, Debug)]
pub struct Widening {
    pub rule: String,
    pub link: String,
    pub example: Request,
    pub message: String,
}

/// Makes a bounded search for helpful examples, which proves nothing. Authority never depends on
/// it, because every link judges every request.
pub fn find_widenings(scope: &Scope, earlier: &[Link]) -> Vec<Widening> {
    let closed: Vec<&Link> =
        earlier.iter().filter(|link| link.scope.otherwise == Verdict::Deny).collect();
    if closed.is_empty() {
        return Vec::new();
    }
    let meter = WorkMeter::new();
    let earlier_rules = closed.iter().flat_map(|link| link.scope.granting());
    let excluding: Vec<&Rule> = earlier_rules.filter(|rule| rule.excludes_values()).collect();
    let widening_of = |rule: &Rule| {
        let theirs = excluding.iter().copied().take_while(|_| meter.spend(8));
        let examples = rule
            .examples(&meter)
            .chain(theirs.flat_map(|other| rule.common_examples(other, &meter)));
        let mut examples = examples.take_while(|_| meter.spend(64 + rule.text.len()));
        examples.find_map(|example| widening(scope, rule, example, &closed, &meter))
    };
    scope
        .allow
        .iter()
        .take_while(|_| !meter.ran_out())
        .filter_map(widening_of)
        .take(MAX_WIDENINGS)
        .collect()
}

fn widening(
    scope: &Scope,
    rule: &Rule,
    example: Request,
    earlier: &[&Link],
    meter: &WorkMeter,
) -> Option<Widening> {
    let effects = Effects::of(&example, &[], meter);
    let effect = effects.list.first().filter(|effect| {
        effect.need == RuleRequirement::Grant
            && effect.action == example.action
            && !matches!(effect.target, EffectTarget::Malformed(_))
    })?;
    // A link has a rule for the request even if that has a condition, which binds all below it.
    let context = effects.context(effect, meter).under(&Favourable);
    rule.grant(&context).ok()?;
    // A rule that a link repeats word for word is found at once, however long the list.
    let has_rule = |link: &Link| {
        link.scope.granting().any(|theirs| theirs.text == rule.text)
            || link.scope.granting().any(|theirs| theirs.grant(&context).is_ok())
    };
    meter.spend(earlier.iter().map(|link| link.scope.allow.iter().len() / 16).sum());
    let link = earlier.iter().find(|link| !has_rule(link))?;
    if scope.deny.iter().any(|deny| deny.restrict(&context) != Match::No) || meter.ran_out() {
        return None;
    }
    let message = format!(
        "{} allows {} {}, for which {} has no rule",
        procura_types::rule_text::quoted_text(&rule.text, ""),
        example.action,
        excerpt(&Json::Object(example.args.clone()).to_string()),
        link.name
    );
    Some(Widening { rule: rule.text.to_string(), link: link.name.id(), example, message })
}
