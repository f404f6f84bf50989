//! Parses a scope's budgets, pins and accepted findings.

use unicode_normalization::UnicodeNormalization;

use super::budget::Period;
use super::node::ScopeNode;
use super::parse_condition::parse_zone;
use super::parse_rule::{argument_name, bare_rule, long_rule, named, with_naming_keys};
use super::{Amount, Arguments, Budget, FINDING_CODES, Pin, Rule, ScopeError, Zone};
use crate::json::Json;
use crate::language::Change;
use crate::meter::WorkMeter;
use crate::text::excerpt;
use crate::{Verdict, digest};

const EXPECTED_BUDGET: &str =
    "a budget such as {\"action\": \"net.fetch\", \"max\": 100, \"per\": \"day\"}";
const EXPECTED_PIN: &str = "a pin such as {\"name\": \"tool\", \"digest\": \"sha256:…\"}";

pub(super) fn parse_budget(node: &ScopeNode) -> Result<Budget, ScopeError> {
    let has_conditions = node.language.has(Change::Conditions);
    let mut keys = with_naming_keys(&["action", "args", "sum", "max", "per"], node.language);
    let newer = ["by", "when_exceeded", "release_on", "zone", "shared"];
    keys.extend(newer.into_iter().filter(|_| has_conditions));
    node.only_keys(EXPECTED_BUDGET, "key", &keys)?;
    let action = required(node, "action", "write \"*\" for every action")?;
    let mut rule = named(long_rule(node, &action)?, node)?;
    rule.text = node.value.to_string().into();
    rule.wording.get_or_insert_default().label = action.value.as_str().map(Into::into);

    let argument = |key| {
        let name = node.get(key).map(|node| argument_name(node.text("an argument's name")?, &node));
        name.transpose().map(|name| name.map(str::to_owned))
    };
    let word = |key, valid: &[&str]| node.get(key).map(|node| node.word(valid)).transpose();
    let sum = argument("sum")?;
    let by = argument("by")?;
    let limit = required(node, "max", "give the most that it allows")?;
    let max = Amount::of(limit.value)
        .map_err(|error| limit.error(format!("this {error}; write a number such as 100")))?;
    if sum.is_none() && !max.is_whole() {
        return Err(
            limit.error("a count is a whole number; to total an argument, name it in `sum`")
        );
    }
    let mut periods = Period::ALL.map(|(name, _)| name).to_vec();
    periods.retain(|name| has_conditions || *name != Period::Week.as_str());
    let per = word("per", &periods)?;
    let per = Period::ALL.into_iter().find(|(name, _)| Some(*name) == per);
    let per = per.map_or(Period::Total, |(_, period)| period);
    let zone = match node.get("zone") {
        Some(zone) if per == Period::Total => {
            return Err(zone.error("a zone says where windows start; give `per` too, or remove it"));
        }
        Some(zone) => parse_zone(&zone)?,
        None => Zone::UTC,
    };
    let asks = word("when_exceeded", &["deny", "ask"])? == Some("ask");
    let when_exceeded = if asks { Verdict::Ask } else { Verdict::Deny };
    let is_released_on_error = word("release_on", &["error"])?.is_some();
    let is_shared = match node.get("shared") {
        Some(ScopeNode { value: Json::Bool(is_shared), .. }) => *is_shared,
        Some(other) => return Err(other.expected("true or false")),
        None => false,
    };

    let what = ["action", "args", "sum"].map(|key| Json::from(node.value.get(key).cloned()));
    // What earlier releases have stored is found by the shorter identity.
    let identity = if by.is_none() && zone == Zone::UTC && !is_shared {
        digest(&(what, per.as_str()))
    } else {
        digest(&(what, per.as_str(), &by, zone.name(), is_shared))
    };
    Ok(Budget {
        rule,
        sum,
        max,
        per,
        zone,
        by,
        when_exceeded,
        is_released_on_error,
        is_shared,
        identity,
    })
}

/// Refuses a `sum` that misspells an argument of the rules, since it would deny every request.
pub(super) fn require_same_spelling<'a>(
    budget: &Budget,
    rules: impl Iterator<Item = &'a Rule>,
    node: &ScopeNode,
    meter: &WorkMeter,
) -> Result<(), ScopeError> {
    let Some((sum, node)) = budget.sum.as_deref().zip(node.get("sum")) else { return Ok(()) };
    let plain = |name: &str| name.trim().nfkc().collect::<String>().to_lowercase();
    let wanted = plain(sum);
    let counted = rules.take_while(|_| meter.spend(16)).filter(|rule| {
        rule.folded_action().common_example(budget.rule.folded_action(), meter).is_some()
    });
    let names = counted
        .filter_map(|rule| rule.args.as_deref())
        .flat_map(Arguments::constraints)
        .map(|(name, _)| name);
    let alike: Vec<&str> = names
        .take_while(|name| meter.spend(64 + name.len()))
        .filter(|name| plain(name) == wanted)
        .collect();
    match alike.first().filter(|_| !alike.contains(&sum)) {
        Some(name) => Err(node.error(format!(
            "the rules spell this argument `{}`; write it the same way",
            excerpt(name)
        ))),
        None => Ok(()),
    }
}

pub(super) fn parse_pin(node: &ScopeNode) -> Result<Pin, ScopeError> {
    node.only_keys(EXPECTED_PIN, "key", &["action", "name", "digest"])?;
    let mut rule = match node.get("action") {
        Some(action) => long_rule(node, &action)?,
        None => bare_rule("*").map_err(|problem| node.error(problem))?,
    };
    rule.text = node.value.to_string().into();
    let text = |key, advice: &str| {
        let member = required(node, key, advice)?;
        match member.text("a string")? {
            "" => Err(member.error(format!("this is empty; {advice}"))),
            text => Ok(text.to_owned()),
        }
    };
    let name = text("name", "give the key of `state` that it holds")?;
    let digest = text("digest", "give the value that requests must report")?;
    Ok(Pin { rule, name, digest })
}

/// No decision depends on it, so only its text is kept.
pub(super) fn check_acceptance(node: &ScopeNode) -> Result<(), ScopeError> {
    let wanted = "an object such as {\"finding\": \"interpreter\", \"reason\": \"…\"}";
    node.only_keys(wanted, "key", &["finding", "rule", "reason"])?;
    required(node, "finding", "give the code that lint prints")?.word(&FINDING_CODES)?;
    node.get("rule").map(|node| node.text("the rule as lint prints it")).transpose()?;
    let reason = required(node, "reason", "say why the finding does no harm here")?;
    match reason.text("a string")?.trim() {
        "" => Err(reason.error("this is empty; say why the finding does no harm here")),
        _ => Ok(()),
    }
}

pub(super) fn required<'a>(
    node: &ScopeNode<'a>,
    key: &str,
    advice: &str,
) -> Result<ScopeNode<'a>, ScopeError> {
    node.get(key).ok_or_else(|| node.error(format!("`{key}` is missing; {advice}")))
}
