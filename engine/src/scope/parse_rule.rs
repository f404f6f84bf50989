//! Parses the action and arguments of one rule, which budgets and pins have too.

use std::sync::Arc;

use super::node::ScopeNode;
use super::parse_constraint::{parse_constraint, pattern_operator};
use super::{Arguments, Constraint, Operator, Rule, ScopeError};
use crate::action::{BuiltInAction, MAX_ACTION_CHARS, is_action_char};
use crate::json::{Json, MAX_DEPTH};
use crate::language::{Change, Language};
use crate::pattern::Glob;
use crate::shell::CommandPattern;
use crate::text::{excerpt, spelling_advice};

/// With a pattern, this is a `shell.exec` rule for the commands that only look. Without one it is an
/// action like any other, as it was in version 1.
const INSPECT: &str = "shell.inspect";
const MAX_NAME_CHARS: usize = 100;
const MAX_MESSAGE_CHARS: usize = 1000;

/// Parses `action` or `action(pattern)`.
pub(super) fn short_rule(text: &str, language: Language) -> Result<Rule, String> {
    let Some((action, rest)) = text.split_once('(') else { return bare_rule(text) };
    let pattern =
        rest.strip_suffix(')').ok_or("the pattern is not closed; end the rule with `)`")?;
    let inspects = action == INSPECT && language.has(Change::Inspection);
    if inspects && pattern.is_empty() {
        return Err(format!("the pattern is empty; write `{INSPECT}(*)` for any program"));
    }
    let action = if inspects { BuiltInAction::Exec.name() } else { action };
    let built_in = BuiltInAction::named(action)
        .filter(|built_in| built_in.name() == action)
        .ok_or_else(|| {
            let mut valid = BuiltInAction::ALL.map(BuiltInAction::name).to_vec();
            valid.extend(language.has(Change::Inspection).then_some(INSPECT));
            let advice = spelling_advice(action, &valid);
            format!(
                "`{}` takes `args`, not a pattern, as it is not a built-in action; {advice}",
                excerpt(action)
            )
        })?;
    if pattern.is_empty() {
        return Err(format!("the pattern is empty; write `{action}` alone to match any arguments"));
    }
    let operator = if inspects {
        Operator::Command(vec![CommandPattern::parse(pattern, language)?.for_looking()])
    } else {
        pattern_operator(built_in, pattern, language)?
    };
    let mut args = Arguments::default();
    let text = format!("`{pattern}`").into();
    args.insert(
        built_in.subject(),
        Constraint { operators: [operator].into(), text, ..Constraint::default() },
    );
    if built_in == BuiltInAction::Fetch {
        args.insert(
            "method",
            Constraint { optional: true, is_free: true, ..Constraint::default() },
        );
    }
    Ok(Rule { args: Some(Arc::new(args)), ..bare_rule(action)? })
}

/// Refuses `shell.inspect` where it would restrict. A command that is not known to only look would
/// slip past it there, so doubt would mean `allow`.
pub(super) fn require_inspect_to_grant(scope: &ScopeNode) -> Result<(), ScopeError> {
    fn check(node: &ScopeNode, grants: bool) -> Result<(), ScopeError> {
        match node.value {
            Json::String(text) if !grants && text.starts_with(&format!("{INSPECT}(")) => {
                Err(node.error(format!(
                    "`{INSPECT}` only grants, so it goes in `allow`, or in the `except` of an `ask` or `deny` rule; to restrict commands, write `shell.exec`"
                )))
            }
            Json::Array(_) => node.items("rules")?.try_for_each(|item| check(&item, grants)),
            _ => [("rule", grants), ("except", !grants), ("when", grants), ("after", grants)]
                .into_iter()
                .try_for_each(|(key, grants)| node.get(key).map_or(Ok(()), |n| check(&n, grants))),
        }
    }
    [("allow", true), ("ask", false), ("deny", false)]
        .into_iter()
        .try_for_each(|(key, grants)| scope.get(key).map_or(Ok(()), |list| check(&list, grants)))
}

pub(super) fn long_rule(node: &ScopeNode, action: &ScopeNode) -> Result<Rule, ScopeError> {
    let name = action.text("an action's name")?;
    if name.contains('(') {
        return Err(action
            .error("a pattern does not go in `action`; use `args`, or write a rule as a string"));
    }
    let mut rule = bare_rule(name).map_err(|problem| action.error(problem))?;
    let other_args =
        node.get("other_args").map(|node| node.word(&["allow", "deny"])).transpose()?;
    rule.allows_other_args = other_args == Some("allow");
    if other_args == Some("deny") {
        rule.args = Some(Arc::default());
    }
    if let Some(args) = node.get("args") {
        let mut named = Arguments::default();
        for (name, node) in args.members("an object of arguments")? {
            named.insert(argument_name(name, &node)?, parse_constraint(&node)?);
        }
        rule.args = Some(Arc::new(named));
    }
    Ok(rule)
}

/// Returns `keys`, and those that this version lets any rule object or budget have.
pub(super) fn with_naming_keys<'a>(keys: &[&'a str], language: Language) -> Vec<&'a str> {
    let naming = ["name", "message"].into_iter().filter(|_| language.has(Change::NamedRules));
    keys.iter().copied().chain(naming).collect()
}

/// Gives the rule the `name` and `message` of `node`, in place of those of a rule inside it.
pub(super) fn named(mut rule: Rule, node: &ScopeNode) -> Result<Rule, ScopeError> {
    let text = |key: &str, max_chars: usize| -> Result<Option<Box<str>>, ScopeError> {
        let Some(member) = node.get(key) else { return Ok(None) };
        match member.text("a string")?.trim() {
            "" => Err(member.error(format!("this is empty; fill it in, or remove `{key}`"))),
            text if text.chars().count() > max_chars => {
                Err(member.error(format!("a {key} has {max_chars} characters at most; shorten it")))
            }
            text => Ok(Some(text.into())),
        }
    };
    if let Some(name) = text("name", MAX_NAME_CHARS)? {
        rule.wording.get_or_insert_default().name = Some(name);
    }
    if let Some(message) = text("message", MAX_MESSAGE_CHARS)? {
        rule.wording.get_or_insert_default().message = Some(message);
    }
    Ok(rule)
}

pub(super) fn argument_name<'a>(name: &'a str, node: &ScopeNode) -> Result<&'a str, ScopeError> {
    if name.split('.').any(str::is_empty) || name.split('.').count() > MAX_DEPTH {
        return Err(node.error("an argument's name is 1 to 64 keys joined by single dots"));
    }
    Ok(name)
}

pub(super) fn bare_rule(action: &str) -> Result<Rule, String> {
    if !(1..=MAX_ACTION_CHARS).contains(&action.len())
        || !action.chars().all(|c| c == '*' || is_action_char(c))
    {
        return Err(format!(
            "`{}` is not an action: use 1 to 200 of A-Z a-z 0-9 _ . : / - and `*`",
            excerpt(action)
        ));
    }
    let action = Glob::new(action);
    Ok(Rule {
        text: Box::default(),
        wording: None,
        folded_action: action.folded_if_different(),
        action,
        args: None,
        allows_other_args: false,
        exceptions: Box::default(),
        conditions: Box::default(),
        is_remembered: true,
    })
}
