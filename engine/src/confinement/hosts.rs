//! Tells whether a sandbox's proxy must see each request to a host, or may check one tunnel.
//!
//! A glob or a list is compared with a tunnel's `https://HOST/**` as text, and a budget counts a
//! tunnel once. So in doubt the answer is yes.

use crate::action::BuiltInAction;
use crate::meter::WorkMeter;
use crate::pattern::web_address::WebAddress;
use crate::scope::{Constraint, Operator, Rule};
use crate::{Scope, StandingRules};

/// Returns whether some rule tells requests to the host and port of `url` apart, by their path or
/// method. With no `url`, any host counts. The error says why `url` names no host.
pub fn judges_requests<'a>(
    url: Option<&str>,
    links: impl Iterator<Item = &'a Scope>,
    standing: impl Iterator<Item = &'a StandingRules>,
) -> Result<bool, &'static str> {
    let address = url.map(WebAddress::parse).transpose()?;
    let mut rules = links.chain(standing.map(StandingRules::as_scope)).flat_map(|scope| {
        (scope.granting().chain(scope.deny.iter()))
            .chain(scope.budgets.iter().map(|budget| &budget.rule))
            .chain(scope.pins.iter().map(|pin| &pin.rule))
            .chain(
                scope.conditions.iter().filter_map(|one| Some(&one.condition.after.as_ref()?.rule)),
            )
    });
    Ok(rules.any(|rule| tells_apart(rule, address.as_ref())))
}

fn tells_apart(rule: &Rule, address: Option<&WebAddress>) -> bool {
    if !rule.folded_action().matches(BuiltInAction::Fetch.name(), &WorkMeter::new()) {
        return false;
    }
    let constraint = |name: &str| {
        let constraint = rule.args.as_ref()?.get(name)?.constraint.as_ref()?;
        (!constraint.is_free).then_some(constraint)
    };
    let Some(names_path) = constraint("url").map_or(Some(false), |url| names_path(url, address))
    else {
        return false;
    };
    names_path
        || constraint("method")
            .is_some_and(|method| !(method.optional && method.operators.is_empty()))
        || rule.exceptions.iter().any(|exception| tells_apart(exception, address))
}

/// Returns `None` if the constraint is about other hosts.
fn names_path(url: &Constraint, address: Option<&WebAddress>) -> Option<bool> {
    let mut found = false;
    for operator in &url.operators {
        found |= match operator {
            Operator::Url(patterns) => {
                patterns.iter().filter_map(|pattern| pattern.tells_requests_apart(address)).max()?
            }
            Operator::Glob(glob) => may_lead_to(glob.head(), address),
            Operator::OneOf(listed, _) => {
                listed.iter().filter_map(|one| one.as_str()).any(|one| may_lead_to(one, address))
            }
            _ => true,
        };
    }
    Some(found)
}

/// Tells whether a URL that starts with `start` can be at the host of `address`.
fn may_lead_to(start: &str, address: Option<&WebAddress>) -> bool {
    let has_whole_host = start.split_once("://").is_some_and(|(_, rest)| rest.contains('/'));
    let named = WebAddress::parse(start).ok().filter(|_| has_whole_host);
    named.zip(address).is_none_or(|(named, address)| named.host == address.host)
}
