use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Applied, KeyHolder, Kind, Record, Refusal, State};
use crate::json::Json;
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

/// A check that was matched against a policy or ceiling that is not the one in force.
#[derive(Debug)]
pub struct Stale {
    pub check: Check,
    pub above: Above,
}

impl Check {
    /// Matching can take long, so it is done before a check takes its turn, with a guess at the
    /// links above. [`State::apply`] uses the result only if the guess was right.
    pub fn matched(self, above: Above) -> Box<Matched> {
        let links = [above.links(), self.chain.links()].concat();
        let judgement = judge(&self.request, &links);
        Box::new(Matched { check: self, above, judgement })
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
                    stale: Some(Box::new(Stale { check, above })),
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
