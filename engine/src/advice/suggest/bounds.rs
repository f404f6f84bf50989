//! Keeps a suggestion within the scopes that the requests were made under.

use std::collections::HashSet;

use super::parse_rule;
use crate::json::Json;
use crate::meter::WorkMeter;
use crate::pattern::MatchMode;
use crate::scope::Rule;
use crate::{Scope, ScopeError, Verdict};

/// Returns one scope that holds every restriction of `scopes`, and no `allow` rule.
pub(super) fn restrictions(scopes: &[&Scope]) -> Result<Scope, ScopeError> {
    let sources: Vec<Json> = scopes.iter().map(|scope| scope.source()).collect();
    let joined = |key: &'static str, identity: &dyn Fn(&Json) -> Option<String>| {
        let mut seen = HashSet::new();
        let items = sources.iter().filter_map(|source| source.get(key)?.as_array()).flatten();
        let kept = items.filter(|item| identity(item).is_some_and(|id| seen.insert(id)));
        (key, kept.cloned().collect::<Json>())
    };
    let whole = |item: &Json| Some(item.to_string());
    let lists = [
        joined("ask", &whole),
        joined("deny", &whole),
        joined("budgets", &whole),
        // `hook install` pins the configuration anew, so only pins of single actions are kept. Two
        // digests for one name could never both hold.
        joined("pins", &|pin| Some(format!("{} {}", pin.get("action")?, pin.get("name")?))),
        // An acceptance that names no rule would pass whatever is added later.
        joined("accept", &|entry| entry.get("rule").and_then(|_| whole(entry))),
    ];
    let asks = !scopes.is_empty() && scopes.iter().all(|scope| scope.otherwise == Verdict::Ask);
    let otherwise = asks.then(|| ("otherwise", "ask".into()));
    Scope::parse(Json::object(lists.into_iter().chain(otherwise)))
}

/// Returns `rule` if it lies within every limit, or else a limit that lies within the others. It
/// carries the exceptions that bear on it.
pub(super) fn clamp(rule: Json, limits: &[&Rule]) -> Option<Json> {
    let meter = WorkMeter::new();
    let mut candidates = [rule].into_iter().chain(limits.iter().map(|limit| written(limit)));
    candidates.find_map(|candidate| {
        let own = parse_rule(&candidate)?;
        let others = limits.iter().filter(|limit| limit.text != own.text);
        if !others
            .clone()
            .all(|limit| limit.includes_but_for_exceptions(&own, MatchMode::Narrow, &meter))
        {
            return None;
        }
        let except: Vec<Json> = others
            .flat_map(|limit| &limit.exceptions)
            .filter(|exception| !own.common_examples(exception, &meter).is_empty())
            .map(written)
            .collect();
        Some(if except.is_empty() {
            candidate
        } else {
            Json::object([("rule", candidate), ("except", Json::Array(except))])
        })
    })
}

pub(super) fn written(rule: &Rule) -> Json {
    let object = rule.text.parse().ok().filter(|json: &Json| json.as_object().is_some());
    object.unwrap_or_else(|| rule.text.as_ref().into())
}
