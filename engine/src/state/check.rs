use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Applied, KeyHolder, Kind, Record, Refusal, State};
use crate::json::Json;
use crate::time::Time;
use crate::{Chain, Effects, Judgement, Reason, Request, Role, judge};

/// A request that its passports have judged, waiting for the facts that can change.
#[derive(Debug)]
pub struct Check {
    pub(super) chain: Arc<Chain>,
    pub(super) service: Option<KeyHolder>,
    effects: Effects,
    context: Option<Json>,
    of_passports: Judgement,
}

impl Check {
    /// Does the matching that needs no order, since a passport's scope never changes.
    /// `service` is the principal that was shown the passport, if its holder is not the caller.
    pub fn new(
        chain: Arc<Chain>,
        request: Request,
        context: Option<Json>,
        service: Option<KeyHolder>,
    ) -> Self {
        let effects = Effects::of(request);
        let of_passports = judge(&effects, &chain.links());
        Self { chain, service, effects, context, of_passports }
    }
}

impl State {
    pub(super) fn check(&self, check: Check, now: Time) -> Result<Applied, Refusal> {
        let Check { chain, service, effects, context, of_passports } = check;
        if let Some(service) = service {
            self.caller(service, Some(Role::Service))?;
        }
        let judgement = match self.require_standing(&chain, now) {
            Ok(()) => match self.links_above(chain.holder().human)?.as_slice() {
                [] => of_passports,
                above => judge(&effects, above).and(of_passports),
            },
            Err(Refusal::Void(reason)) => Judgement::deny(reason),
            Err(refusal) => return Err(refusal),
        };
        let Request { action, args, cwd, home, resolved, state } = effects.into_request();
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
