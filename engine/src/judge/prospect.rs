//! Tells whether an action could be allowed, before its arguments are known.

use std::collections::BTreeMap;

use crate::meter::WorkMeter;
use crate::model::Link;
use crate::pattern::MatchMode;
use crate::scope::{Condition, Rule};
use crate::{Action, Verdict};

/// Says whether a condition holds, for a rule that is read in this way.
type ConditionTest<'a> = &'a dyn Fn(&Condition, MatchMode) -> bool;

/// Returns false only if every request for `action` that reports `state` would be denied.
pub fn could_pass(action: &Action, state: &BTreeMap<String, String>, links: &[Link]) -> bool {
    let favourable = |_: &Condition, reading: MatchMode| reading == MatchMode::Narrow;
    let any = AnyArguments::new(action, &favourable);
    let mut pins = links.iter().flat_map(|link| &link.scope.pins);
    best_verdict(action, links, &favourable) != Verdict::Deny
        && !pins.any(|pin| any.always_meet(&pin.rule) && state.get(&pin.name) != Some(&pin.digest))
}

/// Returns a verdict that no request for `action` can better. Pins and budgets are not looked at.
pub(super) fn best_verdict(action: &Action, links: &[Link], holds: ConditionTest) -> Verdict {
    let any = AnyArguments::new(action, holds);
    let of_link = |Link { scope, .. }: &Link| {
        let may_grant = |rule: &Rule| {
            any.may_meet(rule) && !rule.exceptions.iter().any(|one| any.always_meet(one))
        };
        if scope.deny.iter().any(|rule| any.always_meet(rule)) {
            Verdict::Deny
        } else if scope.allow.iter().any(may_grant) {
            let always_asks = scope.ask.iter().any(|rule| any.always_meet(rule));
            if always_asks { Verdict::Ask } else { Verdict::Allow }
        } else if scope.ask.iter().any(may_grant) {
            Verdict::Ask
        } else {
            scope.otherwise
        }
    };
    links.iter().map(of_link).max().unwrap_or(Verdict::Allow)
}

/// Stands for all the requests of one action.
struct AnyArguments<'a> {
    action: &'a Action,
    folded: String,
    holds: ConditionTest<'a>,
    meter: WorkMeter,
}

impl<'a> AnyArguments<'a> {
    fn new(action: &'a Action, holds: ConditionTest<'a>) -> Self {
        let folded = action.as_str().to_ascii_lowercase();
        Self { action, folded, holds, meter: WorkMeter::new() }
    }

    /// Tells whether some of them may match a rule that is read narrowly.
    fn may_meet(&self, rule: &Rule) -> bool {
        rule.action.matches(self.action.as_str(), &self.meter)
            && rule.conditions.iter().all(|condition| (self.holds)(condition, MatchMode::Narrow))
    }

    /// Tells whether all of them match a rule that is read widely.
    fn always_meet(&self, rule: &Rule) -> bool {
        rule.args.is_none()
            && rule.conditions.iter().all(|condition| (self.holds)(condition, MatchMode::Wide))
            && rule.folded_action().matches(&self.folded, &self.meter)
            && !rule.exceptions.iter().any(|exception| self.may_meet(exception))
    }
}
