use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Applied, KeyHolder, Kind, Record, Refusal, State};
use crate::json::Json;
use crate::judge::judge_quickly;
use crate::time::Time;
use crate::{Chain, Judgement, Link, LinkName, Reason, Request, Role, Scope, judge};

/// The links above every passport of one human.
#[derive(Clone, Debug, Default)]
pub struct Above {
    pub(super) policy: Option<Arc<Scope>>,
    pub(super) ceiling: Option<Arc<Scope>>,
}

impl Above {
    pub fn links(&self) -> Vec<Link<'_>> {
        let scopes = [(LinkName::Policy, &self.policy), (LinkName::Ceiling, &self.ceiling)];
        scopes
            .into_iter()
            .filter_map(|(name, scope)| Some(Link { name, scope: scope.as_ref()? }))
            .collect()
    }

    fn is_same(&self, other: &Self) -> bool {
        [(&self.policy, &other.policy), (&self.ceiling, &other.ceiling)].into_iter().all(|pair| {
            match pair {
                (Some(a), Some(b)) => Arc::ptr_eq(a, b) || a.source() == b.source(),
                (a, b) => a.is_none() && b.is_none(),
            }
        })
    }
}

/// A request under a passport.
#[derive(Debug)]
pub struct Check {
    pub chain: Arc<Chain>,
    pub request: Request,
    pub context: Option<Json>,
    /// The principal that was shown the passport, if its holder is not the caller.
    pub service: Option<KeyHolder>,
}

/// A check that has been matched against its links, and awaits the facts that can change.
#[derive(Debug)]
pub struct Matched {
    pub(super) check: Check,
    above: Above,
    judgement: Judgement,
}

/// A check, and a guess at the links above its passports.
///
/// Matching can take long, so it is done before a check takes its turn. [`State::apply`] uses the
/// result only if the guess was right, and otherwise hands the check back with a better one.
#[derive(Debug)]
pub struct Unmatched {
    pub check: Check,
    pub above: Above,
}

impl Unmatched {
    pub fn matched(self) -> Box<Matched> {
        let judgement = judge(&self.check.request, &self.links());
        Box::new(Matched { check: self.check, above: self.above, judgement })
    }

    /// Gives up, for a caller that must not be held up, if it would take more than a moment.
    pub fn matched_quickly(self) -> Result<Box<Matched>, Box<Self>> {
        match judge_quickly(&self.check.request, &self.links()) {
            Some(judgement) => {
                Ok(Box::new(Matched { check: self.check, above: self.above, judgement }))
            }
            None => Err(Box::new(self)),
        }
    }

    fn links(&self) -> Vec<Link<'_>> {
        [self.above.links(), self.check.chain.links()].concat()
    }
}

impl State {
    pub(super) fn check(&self, matched: Matched, now: Time) -> Result<Applied, Refusal> {
        let Matched { check, above: guess, judgement } = matched;
        if let Some(service) = check.service {
            self.caller(service, Some(Role::Service))?;
        }
        let above = self.above(check.chain.holder().human)?;
        let judgement = match self.require_standing(&check.chain, now) {
            Ok(()) if guess.is_same(&above) => judgement,
            Ok(()) => {
                return Ok(Applied {
                    stale: Some(Box::new(Unmatched { check, above })),
                    ..Applied::default()
                });
            }
            Err(Refusal::Void(reason)) => Judgement::deny(reason),
            Err(refusal) => return Err(refusal),
        };
        let Check { chain, request, context, service } = check;
        let Request { action, args, cwd, home, resolved, state } = request;
        let reasons = &judgement.reasons;
        let details = [
            ("args", Some(Json::Object(args))),
            ("cwd", cwd.map(Into::into)),
            ("home", home.map(Into::into)),
            ("resolved", unless_empty(resolved)),
            ("state", unless_empty(state)),
            ("context", context),
            ("by", service.map(|service| service.id.into())),
            (
                "reasons",
                (!reasons.is_empty()).then(|| reasons.iter().map(Reason::to_json).collect()),
            ),
        ];
        let record = Record {
            decision: Some((action, judgement.verdict)),
            ..Record::about(Kind::Decision, &chain, details)
        };
        Ok(Applied { judgement: Some(judgement), ..Applied::recorded(record) })
    }
}

fn unless_empty(map: BTreeMap<String, String>) -> Option<Json> {
    (!map.is_empty()).then(|| Json::object(map.into_iter().map(|(key, text)| (key, text.into()))))
}
