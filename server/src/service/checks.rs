//! Checks actions and redeems permits. Every decision is recorded before it is returned.

use std::sync::Arc;
use std::time::Instant;

use procura_api::{AuthorizeRequest, Decision, OpenApproval, RedeemRequest};
use procura_engine::json::Json;
use procura_engine::resource::PROJECT_PREFIX;
use procura_engine::state::{
    AuthenticatedPrincipal, Check, CheckIntent, Command, CommandReply, DecidedCheck,
    EnforceOptions, IdempotencyKey, MatchedCheck, UnmatchedCheck,
};
use procura_engine::{ApprovalStatus, Chain, Request};

use super::admission::{self, Share, WhenBusy};
use super::authentication::genuine_passport;
use super::caller::{ActivePrincipal, Caller};
use super::permissions::{Permission, require_unbound};
use super::standing_approvals::ProjectRules;
use super::{Error, Result, Service, history, standing_approvals};
use crate::log::sequencer::CommittedCommand;
use crate::store::principals::{self, PrincipalLookup};

/// A check is stale only if, since the last try, the policy or a ceiling changed, its project's
/// standing approvals did, or a condition turned out otherwise.
const MAX_TRIES: usize = 8;

/// The passport or human that a standard's request names, and that its caller may check for.
pub(crate) struct CheckSubject {
    chain: Arc<Chain>,
    checked_by: Option<AuthenticatedPrincipal>,
    key: Option<IdempotencyKey>,
}

pub(crate) type RequestInContext = (Request, Option<Json>);

/// Says whether a decision comes with its receipt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Receipt {
    Signed,
    /// The caller would not read it, so it is left empty.
    Declined,
}

pub(crate) async fn authorize(
    service: &Service,
    caller: Caller,
    asked: AuthorizeRequest,
    idempotency_key: Option<&str>,
    receipt: Receipt,
) -> Result<Decision> {
    let key = idempotency_key.map(|key| caller.idempotency_key("check", key));
    let intent = match asked.observe {
        true if asked.prompted => {
            return Err(Error::invalid("`observe` changes nothing and `prompted` does; give one"));
        }
        true => CheckIntent::Observe { approval: asked.approval },
        false => CheckIntent::Enforce(EnforceOptions {
            approval: asked.approval,
            wants_permit: asked.want_permit,
            was_prompted: asked.prompted,
            ..enforcement(service, key)
        }),
    };
    let check = admit(service, caller, asked, intent).await?;
    // Each layer of HTTP would copy this large future.
    Box::pin(decide(service, check, receipt)).await
}

pub(crate) async fn redeem(
    service: &Service,
    caller: Caller,
    asked: RedeemRequest,
) -> Result<Decision> {
    let (permit, asked) = asked.into_parts();
    // No permit has the nil id, so a made-up one is denied and recorded like any unknown one.
    let intent = CheckIntent::Redeem { permit: permit.trim().parse().unwrap_or_default() };
    decide(service, admit(service, caller, asked, intent).await?, Receipt::Signed).await
}

/// Turns what a caller sent into the request that the engine judges.
pub(crate) fn request_of(service: &Service, asked: AuthorizeRequest) -> Result<Request> {
    // An action goes into the leaf, from which nothing can be withheld or redacted.
    if service.keys().redactor.finds_in_text(&asked.action) {
        return Err(Error::InvalidAction("the action holds a credential; take it out".to_owned()));
    }
    asked.into_request().map_err(|error| Error::InvalidAction(error.to_string()))
}

impl CheckSubject {
    /// Finds a passport by its id, for its holder or for a `service` that has not been shown it.
    pub async fn passport(service: &Service, caller: &Caller, id: &str) -> Result<Self> {
        caller.require_checker()?;
        let (chain, checked_by) = match (caller, id.parse()) {
            (Caller::Agent(own), Ok(id)) if id == own.holder().id => (own.clone(), None),
            (Caller::Agent(_), _) => {
                return Err(Error::Forbidden("a passport checks only for itself; give its own id"));
            }
            (Caller::Principal(checker), id) => {
                let found = match id {
                    Ok(id) => service.chains.by_id(id).await?,
                    Err(_) => None,
                };
                let chain = found.ok_or(Error::NotFound(
                    "there is no such passport; give the `id` that this service gave when it issued one",
                ))?;
                require_unbound(&chain)?;
                (chain, Some(checker.key_holder()))
            }
        };
        Ok(Self { chain, checked_by, key: None })
    }

    /// Finds a human by name. Only the policy and their ceiling judge what they ask.
    pub async fn human(service: &Service, caller: &ActivePrincipal, name: &str) -> Result<Self> {
        caller.require(Permission::CheckForOthers)?;
        let found =
            principals::find(&mut service.store.read().await?, PrincipalLookup::Name(name)).await?;
        let human = found.ok_or(Error::NotFound("no principal has that name"))?;
        let chain = Arc::new(Chain::bare(human.id));
        Ok(Self { chain, checked_by: Some(caller.key_holder()), key: None })
    }

    /// Sets a key that is allowed only once. A standard's client would act on a repeated allow as
    /// on a new one, and the agent may be who chose the key.
    ///
    /// Keys are kept apart for each passport, since one service may speak for many.
    pub fn set_idempotency_key(&mut self, caller: &Caller, key: &str) {
        let kind = format!("check by {}", self.chain.holder().id);
        self.key = Some(caller.idempotency_key(&kind, key));
    }

    pub fn chain(&self) -> &Arc<Chain> {
        &self.chain
    }

    /// Checks for a client that knows nothing of approvals. If a human has approved this very
    /// request, that approval is presented. `again` then makes the request and its context anew,
    /// since a copy could be huge.
    pub async fn check<E: From<Error>>(
        &self,
        service: &Service,
        asked: RequestInContext,
        again: impl FnOnce() -> Result<RequestInContext, E>,
    ) -> Result<Decision, E> {
        let check = |(request, context), approval| Check {
            chain: self.chain.clone(),
            request,
            context,
            service: self.checked_by,
            intent: CheckIntent::Enforce(EnforceOptions {
                approval,
                is_key_single_use: self.key.is_some(),
                ..enforcement(service, self.key)
            }),
        };
        let decision = decide(service, check(asked, None), Receipt::Signed).await?;
        let given =
            decision.approval.as_ref().filter(|open| open.status == ApprovalStatus::Approved);
        let Some(given) = given else { return Ok(decision) };
        let approved = check(again()?, Some(given.id));
        Ok(decide(service, approved, Receipt::Signed).await?)
    }
}

fn enforcement(service: &Service, key: Option<IdempotencyKey>) -> EnforceOptions {
    let ticket_id = uuid::Builder::from_random_bytes(rand::random()).into_uuid();
    EnforceOptions {
        key,
        ticket_id,
        approval_ttl: service.approval_ttl,
        ..EnforceOptions::default()
    }
}

/// Finds the chain that a request is checked against.
async fn admit(
    service: &Service,
    caller: Caller,
    mut asked: AuthorizeRequest,
    intent: CheckIntent,
) -> Result<Check> {
    caller.require_checker()?;
    let context = asked.context.take();
    let passport = asked.passport.take();
    let request = request_of(service, asked)?;
    let (chain, checked_by) = match (caller, passport) {
        (Caller::Agent(chain), None) => (chain, None),
        (Caller::Principal(checker), Some(token)) => {
            let chain = Box::pin(genuine_passport(service, token.trim())).await?;
            require_unbound(&chain)?;
            (chain, Some(checker.key_holder()))
        }
        (Caller::Agent(_), Some(_)) => {
            return Err(Error::Forbidden(
                "only a `service` can present another's `passport`; leave it out",
            ));
        }
        (Caller::Principal(_), None) => {
            return Err(Error::invalid(
                "an API key carries no scope; call with a passport, or give one in `passport`",
            ));
        }
    };
    Ok(Check { chain, request, context, service: checked_by, intent })
}

async fn decide(service: &Service, check: Check, receipt: Receipt) -> Result<Decision> {
    require_own_project(&check)?;
    let chain = check.chain.clone();
    let (share, _turn) = admission::admit_check(service, &chain, || length_of(&check)).await?;
    let enforced = !matches!(check.intent, CheckIntent::Observe { .. });
    let (DecidedCheck { judgement, approval, permit, is_repeat, answered_by }, index, receipt) =
        admission::paid_by(
            share.clone(),
            WhenBusy::Refuse,
            match_and_record(service, &share, check, receipt),
        )
        .await?;
    if let Some(reason) = judgement.reasons.first() {
        service.admission.ended.note(&chain, reason);
    }
    if approval.as_ref().is_some_and(|ticket| ticket.index == index) {
        service.approvals_changed.send_replace(());
    }
    service.metrics.count_decision(judgement.verdict, enforced);
    Ok(Decision {
        decision: judgement.verdict,
        reasons: judgement.reasons,
        index,
        receipt,
        approval: approval.map(|ticket| OpenApproval {
            id: ticket.id,
            url: service.approval_url(ticket.id),
            expires_at: ticket.expires_at,
            status: ticket.timeless_status(),
        }),
        permit: permit.map(|id| id.to_string()),
        standing_approvals: answered_by,
        enforced,
        repeat: is_repeat,
    })
}

/// Matches the scopes here, outside the sequencer, and again if the sequencer finds that the policy
/// or the ceiling is not the one that was matched, that the standing approvals differ, or that a
/// guess about the history or the time is wrong.
async fn match_and_record(
    service: &Service,
    share: &Arc<Share>,
    check: Check,
    receipt: Receipt,
) -> Result<(DecidedCheck, u64, String)> {
    let human = check.chain.holder().human;
    let team = check.chain.team();
    // Someone's first check most likely meets what the last newcomer to their team met.
    let guessed_by = [(human, team), (uuid::Uuid::nil(), team)];
    let guess =
        guessed_by.iter().find_map(|key| service.last_outer_links.get(key)).unwrap_or_default();
    let history = history::first_guess(service, &check.chain);
    let mut unmatched = UnmatchedCheck { check, outer_links: guess, history };
    for tries in 0..MAX_TRIES {
        let UnmatchedCheck { check, outer_links, history: guess } = &mut unmatched;
        if !guess.watchers.is_empty() {
            let prepared = history::prepare(service, &check.chain, outer_links, &guess.watchers);
            guess.prepared = Box::pin(prepared).await?;
        }
        let mut matched = match_scopes(service, share, unmatched).await?;
        if let Some(project) = matched.project_asked() {
            let guess = service.standing_rules.guess(project).filter(|_| tries == 0);
            let approvals = match guess {
                Some(guess) => guess,
                None => Box::pin(standing_approvals::rules_in(service, project)).await?,
            };
            matched = match_standing(service, share, matched, approvals).await?;
        }
        share.note_rows(matched.counted_rows());
        let CommittedCommand { entry, reply, keys } =
            service.sequencer.submit(Command::Check(matched)).await?;
        match (reply, entry) {
            (CommandReply::Stale(stale), _) => unmatched = *stale,
            (CommandReply::Decided(decided), Some((index, leaf))) => {
                let signed = (receipt == Receipt::Signed).then(|| keys.log.receipt(&leaf));
                return Ok((*decided, index, signed.unwrap_or_default()));
            }
            _ => return Err(Error::unexpected_reply()),
        }
        history::keep_guess(service, &unmatched.check.chain, &unmatched.history);
        for key in guessed_by {
            service.last_outer_links.insert(key, unmatched.outer_links.clone());
        }
    }
    Err(Error::unavailable(
        "the policy, the standing approvals or the history keep changing, and nothing was decided; try again",
    ))
}

/// Matches on this thread if that takes only a moment, as it has for the share's recent checks.
async fn match_scopes(
    service: &Service,
    share: &Arc<Share>,
    unmatched: UnmatchedCheck,
) -> Result<Box<MatchedCheck>> {
    let has_ended =
        share.is_of_ended_passports() && service.admission.ended.is_final(&unmatched.check.chain);
    let slow = if share.matches_slowly() {
        Box::new(unmatched)
    } else {
        let start = Instant::now();
        let tried =
            if has_ended { Ok(unmatched.matched_as_ended()) } else { unmatched.matched_quickly() };
        share.note_matching(start.elapsed());
        match tried {
            Ok(matched) => return Ok(matched),
            Err(slow) => slow,
        }
    };
    let share = share.clone();
    let work = move || {
        let start = Instant::now();
        let matched = if has_ended { slow.matched_as_ended() } else { slow.matched() };
        share.note_matching(start.elapsed());
        matched
    };
    Box::pin(service.off_thread(work)).await
}

/// Works like [`match_scopes`] for the project's standing approvals.
async fn match_standing(
    service: &Service,
    share: &Arc<Share>,
    mut matched: Box<MatchedCheck>,
    approvals: ProjectRules,
) -> Result<Box<MatchedCheck>> {
    if approvals.is_empty() {
        return Ok(matched);
    }
    if !share.matches_slowly() {
        let start = Instant::now();
        let is_done = matched.match_standing_quickly(&approvals);
        share.note_matching(start.elapsed());
        if is_done {
            return Ok(matched);
        }
    }
    let share = share.clone();
    let work = move || {
        let start = Instant::now();
        matched.match_standing(&approvals);
        share.note_matching(start.elapsed());
        matched
    };
    Box::pin(service.off_thread(work)).await
}

/// A directory can stand only for the project that the passport's human named.
fn require_own_project(check: &Check) -> Result<()> {
    let mut named =
        check.request.resolved.values().filter_map(|to| to.strip_prefix(PROJECT_PREFIX));
    if named.all(|dir| check.chain.root().project.as_deref() == Some(dir)) {
        return Ok(());
    }
    Err(Error::invalid(
        "`resolved` names a project that is not this passport's; issue it with that `project`",
    ))
}

/// Returns how much of an entry the request would take.
fn length_of(check: &Check) -> usize {
    serde_json::to_vec(&(&check.request, &check.context)).map_or(usize::MAX, |text| text.len())
}
