//! Parses JSON into the [`Constraint`] on one argument.

use super::node::ScopeNode;
use super::{Constraint, Operator, ScopeError};
use crate::action::BuiltInAction;
use crate::json::{Json, Number};
use crate::language::{Change, Language};
use crate::pattern::{Glob, PathPattern, UrlPattern};
use crate::shell::CommandPattern;

const OPERATORS: [&str; 12] = [
    "equals",
    "one_of",
    "min",
    "max",
    "glob",
    "email",
    "max_items",
    "path",
    "url",
    "command",
    "any",
    "optional",
];
const LATER_OPERATORS: [&str; 3] = ["gt", "lt", "none_of"];

pub(super) fn parse_constraint(node: &ScopeNode) -> Result<Constraint, ScopeError> {
    let wanted = "operators such as {\"equals\": …}";
    let later = LATER_OPERATORS.into_iter().filter(|_| node.language.has(Change::MoreOperators));
    node.only_keys(wanted, "operator", &OPERATORS.into_iter().chain(later).collect::<Vec<_>>())?;
    let mut constraint = Constraint::default();
    let mut operators = Vec::new();
    for (key, operand) in node.members(wanted)? {
        match (key, operand.value) {
            ("optional", Json::Bool(optional)) => constraint.optional = *optional,
            ("optional", _) => return Err(operand.expected("true or false")),
            ("any", Json::Bool(true)) => {}
            ("any", _) => {
                return Err(
                    operand.error("`any` takes only true; to forbid an argument, do not name it")
                );
            }
            ("max_items", count) => {
                let count = count
                    .as_u64()
                    .ok_or_else(|| operand.error("expected a whole number, 0 or more"))?;
                constraint.max_items = Some(count);
            }
            _ => operators.push(operator(key, &operand)?),
        }
    }
    if node.members(wanted)?.all(|(key, _)| key == "optional") {
        return Err(node.error("no operator is given; write {\"any\": true} to accept any value"));
    }
    if let (Some(min), Some(max)) = (node.get("min"), node.get("max"))
        && number(&min)?.compare(&number(&max)?).is_gt()
    {
        return Err(node.error("`min` is above `max`, so nothing could match; swap them"));
    }
    for (lower, upper) in [("gt", "max"), ("min", "lt"), ("gt", "lt")] {
        if let (Some(low), Some(high)) = (node.get(lower), node.get(upper))
            && number(&low)?.compare(&number(&high)?).is_ge()
        {
            return Err(node.error(format!(
                "`{lower}` is not below `{upper}`, so nothing could match; change one of them"
            )));
        }
    }
    Ok(Constraint {
        operators: operators.into(),
        text: node.value.to_string().into(),
        ..constraint
    })
}

/// Returns what the pattern in `action(pattern)` asks of that action's argument.
pub(super) fn pattern_operator(
    built_in: BuiltInAction,
    pattern: &str,
    language: Language,
) -> Result<Operator, String> {
    Ok(match built_in {
        BuiltInAction::Read | BuiltInAction::Write => {
            Operator::Path(vec![PathPattern::parse(pattern)?])
        }
        BuiltInAction::Fetch => Operator::Url(vec![UrlPattern::parse(pattern, language)?]),
        BuiltInAction::SetEnv => Operator::Glob(Glob::new(pattern)),
        BuiltInAction::Exec => Operator::Command(vec![CommandPattern::parse(pattern, language)?]),
    })
}

fn operator(key: &str, operand: &ScopeNode) -> Result<Operator, ScopeError> {
    let cost = || operand.value.to_string().len();
    Ok(match key {
        "equals" => Operator::OneOf(vec![operand.value.clone()], cost()),
        "one_of" => Operator::OneOf(
            list(operand, "a list of values", |item| Ok(item.value.clone()))?,
            cost(),
        ),
        "none_of" => Operator::NoneOf(Box::new(Operator::OneOf(excluded_values(operand)?, cost()))),
        "gt" => Operator::GreaterThan(number(operand)?),
        "lt" => Operator::LessThan(number(operand)?),
        "min" => Operator::Min(number(operand)?),
        "max" => Operator::Max(number(operand)?),
        "glob" => Operator::Glob(Glob::new(operand.text("a string")?)),
        "email" => Operator::Email(patterns(operand, email_pattern)?),
        "path" => Operator::Path(patterns(operand, PathPattern::parse)?),
        "url" => Operator::Url(patterns(operand, |pattern| {
            UrlPattern::parse(pattern, operand.language)
        })?),
        "command" => Operator::Command(patterns(operand, |pattern| {
            CommandPattern::parse(pattern, operand.language)
        })?),
        _ => return Err(operand.error("this is not an operator")),
    })
}

fn excluded_values(node: &ScopeNode) -> Result<Vec<Json>, ScopeError> {
    if node.value.as_array().is_some_and(|values| values.is_empty()) {
        return Err(node.error("the list is empty; write {\"any\": true} to accept any value"));
    }
    list(node, "a list of values", |item| match item.value {
        Json::Array(_) => {
            Err(item.error("an array is compared item by item, so list the items themselves"))
        }
        value => Ok(value.clone()),
    })
}

fn email_pattern(pattern: &str) -> Result<(Glob, Glob), String> {
    if !pattern.contains(['@', '*']) || pattern.starts_with('@') {
        return Err(
            "this can match no address; for a whole domain write `*@example.com`".to_owned()
        );
    }
    let glob = Glob::new(&pattern.to_lowercase());
    let folded = glob.folded();
    Ok((glob, folded))
}

fn patterns<T>(
    node: &ScopeNode,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<Vec<T>, ScopeError> {
    list(node, "a list of patterns", |item| {
        parse(item.text("a pattern")?).map_err(|problem| item.error(problem))
    })
}

fn list<T>(
    node: &ScopeNode,
    wanted: &str,
    read: impl Fn(&ScopeNode) -> Result<T, ScopeError>,
) -> Result<Vec<T>, ScopeError> {
    let mut items = node.items(wanted)?.map(|item| read(&item)).collect::<Result<Vec<_>, _>>()?;
    if items.is_empty() {
        return Err(
            node.error("the list is empty, so nothing could match; fill it or remove the rule")
        );
    }
    items.shrink_to_fit();
    Ok(items)
}

fn number(node: &ScopeNode) -> Result<Number, ScopeError> {
    match node.value {
        Json::Number(number) => Ok(number.clone()),
        _ => Err(node.expected("a number")),
    }
}
