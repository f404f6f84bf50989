//! Lists approvals, waits for them, and records their answers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use procura_api::{
    AnswerRequest, Approval, ApprovalAnswer, ApprovalQuery, ApproveRequest, MAX_WAIT, Page,
    PastLink, Remember,
};
use procura_engine::json::{Json, Object};
use procura_engine::state::{Command, Refusal};
use procura_engine::{
    ApprovalStatus, Chain, EffectVerdict, Link, LinkName, Reason, Request, Scope, Situation,
};
use serde::Deserialize;
use tokio::time::Instant;
use uuid::Uuid;

use super::admission::Lane;
use super::caller::{ActivePrincipal, Caller};
use super::input::{CredentialFree, limited_text};
use super::permissions::{answerable_approvals, readable_approvals, require_in_force};
use super::{
    Error, RecordedCommand, Result, Service, explanations, history, paging, remembering,
    standing_approvals,
};
use crate::store::approvals::{self, ApprovalSelection, StoredApproval};
use crate::store::principals::{self, PrincipalLookup};
use crate::store::{PageRequest, StoredPage, tickets};

/// Nothing announces expiry, a revocation or another replica's work, so those who wait also look.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const MAX_PENDING_IDS: usize = 100;
const ONE: PageRequest = PageRequest { start: 0, limit: 1 };

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Answer {
    Approve,
    Reject,
}

/// What the request behind an approval would do.
pub(crate) struct ApprovalEffects {
    pub list: Vec<EffectVerdict>,
    /// This is false if the verdicts rest on a scope that is erased, or on how conditions stood then.
    pub has_verdicts: bool,
}

pub(crate) async fn list(
    service: &Service,
    caller: &Caller,
    query: ApprovalQuery,
) -> Result<Page<Approval>> {
    require_in_force(service, caller).await?;
    let window = paging::window(query.cursor.as_deref(), query.limit)?;
    let selection_for = |caller: &Caller| -> Result<ApprovalSelection> {
        let permitted = match query.answerable {
            true => answerable_approvals(caller)?,
            false => readable_approvals(caller),
        };
        Ok(ApprovalSelection { status: query.status, ..permitted })
    };
    let mut selection = selection_for(caller)?;
    wait_for(service, selection, window, query.wait, |found| !found.is_empty()).await?;
    // A reader may have lost its key or a role while it waited.
    if let (Caller::Principal(reader), Some(1..)) = (caller, query.wait) {
        selection = selection_for(&Caller::Principal(as_it_is_now(service, reader).await?))?;
    }
    let reading = async {
        let StoredPage { items, next } = read(service, selection, window).await?;
        let mut approvals = Vec::new();
        for stored in items {
            let approval = view(service, stored).await?;
            approvals.push(match approval.status {
                ApprovalStatus::Pending => with_offer(service, approval).await?,
                _ => approval,
            });
        }
        paging::page(StoredPage { items: approvals, next }, Ok)
    };
    service.in_turn(Lane::Query, reading).await
}

/// Returns the ids of the oldest pending approvals that the caller may read. It is cheap to poll.
pub(crate) async fn pending_ids(service: &Service, caller: &Caller) -> Result<Vec<Uuid>> {
    require_in_force(service, caller).await?;
    let selection =
        ApprovalSelection { status: Some(ApprovalStatus::Pending), ..readable_approvals(caller) };
    let window = PageRequest { start: 0, limit: MAX_PENDING_IDS };
    Ok(statuses(service, selection, window).await?.into_iter().map(|(id, _)| id).collect())
}

/// Returns an approval, after waiting up to `wait_seconds` for its answer.
pub(crate) async fn get(
    service: &Service,
    caller: &Caller,
    id: Uuid,
    wait_seconds: Option<u64>,
) -> Result<Approval> {
    require_in_force(service, caller).await?;
    let selection = ApprovalSelection { id: Some(id), ..readable_approvals(caller) };
    let is_settled = |found: &[(Uuid, ApprovalStatus)]| {
        found.iter().all(|(_, status)| *status != ApprovalStatus::Pending)
    };
    wait_for(service, selection, ONE, wait_seconds, is_settled).await?;
    let reading = async { with_offer(service, find(service, selection).await?).await };
    service.in_turn(Lane::Other, reading).await
}

/// Says yes, and with `remember` first gives a standing approval that covers the request.
pub(crate) async fn approve(
    service: &Service,
    caller: &ActivePrincipal,
    id: Uuid,
    asked: CredentialFree<ApproveRequest>,
) -> Result<Approval> {
    let ApproveRequest { reason, remember, for_seconds } = asked.into_inner();
    let reason = limited_text("reason", reason)?;
    let remember = remember.filter(|remember| !matches!(remember, Remember::Offer(false)));
    let terms = match (remember, for_seconds) {
        (None, None) => None,
        (None, Some(_)) => {
            return Err(Error::invalid(
                "`for_seconds` goes with `remember`; give both, or neither",
            ));
        }
        (Some(remember), _) => {
            let approval = get(service, &Caller::Principal(caller.clone()), id, None).await?;
            remembering::terms_for(service, caller, &approval, remember, for_seconds).await?
        }
    };
    let Some(terms) = terms else {
        return record_answer(service, caller, id, Answer::Approve, reason).await;
    };
    // The agent goes on as soon as it is answered, and its next check must find this in force.
    let given = standing_approvals::give(service, caller, terms).await?;
    let answered = record_answer(service, caller, id, Answer::Approve, reason).await;
    remembering::release_pending(service, caller, &given).await;
    let approval = match answered {
        // The approval has closed meanwhile, or no longer asks its human. The standing one is
        // given all the same, so the reply shows both.
        Err(Error::Refused(Refusal::Closed(_) | Refusal::NotYours(_))) => {
            find(service, ApprovalSelection { id: Some(id), ..ApprovalSelection::default() })
                .await?
        }
        other => other?,
    };
    Ok(Approval { standing_approval: Some(given), ..approval })
}

pub(crate) async fn answer(
    service: &Service,
    caller: &ActivePrincipal,
    id: Uuid,
    answer: Answer,
    asked: CredentialFree<AnswerRequest>,
) -> Result<Approval> {
    let reason = limited_text("reason", asked.into_inner().reason)?;
    record_answer(service, caller, id, answer, reason).await
}

async fn record_answer(
    service: &Service,
    caller: &ActivePrincipal,
    id: Uuid,
    answer: Answer,
    reason: Option<String>,
) -> Result<Approval> {
    let ticket = tickets::by_id(&mut service.store.read().await?, id).await?;
    let chain =
        chain_of(service, ticket.ok_or_else(|| Error::not_found("approval"))?.passport).await?;
    let is_yes = answer == Answer::Approve;
    let command = Command::Answer { by: caller.key_holder(), id, chain, is_yes, reason };
    let RecordedCommand { index, receipt, .. } = service.record(command).await?;
    service.approvals_changed.send_replace(());
    let approval =
        find(service, ApprovalSelection { id: Some(id), ..ApprovalSelection::default() }).await?;
    Ok(Approval { index, receipt, ..approval })
}

/// Judges each effect of the request behind an approval that the caller has been given, by the
/// links as they were when it was asked.
pub(crate) async fn effects(service: &Service, approval: &mut Approval) -> Result<ApprovalEffects> {
    // The arguments can be huge, so they are lent and not copied.
    let args = std::mem::take(&mut approval.args);
    let request = Arc::new(Request { args, ..request_of(approval)? });
    let effects = effects_of(service, approval, request.clone()).await;
    approval.args = Arc::unwrap_or_clone(request).args;
    effects
}

async fn effects_of(
    service: &Service,
    approval: &Approval,
    request: Arc<Request>,
) -> Result<ApprovalEffects> {
    let chain = chain_of(service, approval.passport).await?;
    let past = {
        let mut db = service.store.scan().await?;
        let passport = Some(approval.passport);
        explanations::outer_links(&mut db, approval.human, passport, approval.opened_by).await?
    };
    if approval.status == ApprovalStatus::Pending {
        let present = service.outer_links(&chain).await?;
        let sources: Vec<_> =
            present.links().iter().map(|link| Some(link.scope.source())).collect();
        if sources.iter().eq(past.iter().map(|link| &link.scope)) {
            let situation = history::situation(service, &chain, &present, request.clone()).await?;
            let explain = move || situation.explain(&request, &present.links_with(&chain));
            let list = service.off_thread(explain).await?;
            return Ok(ApprovalEffects { list, has_verdicts: true });
        }
    }
    service.off_thread(move || effects_under(&past, &chain, &request)).await
}

fn effects_under(past: &[PastLink], chain: &Chain, request: &Request) -> ApprovalEffects {
    let parse = |link: &PastLink| {
        let name = match link.link.as_str() {
            "policy" => LinkName::Policy,
            "team" => LinkName::Team { id: chain.team()? },
            _ => LinkName::Ceiling,
        };
        Some((name, Scope::parse(link.scope.clone()?).ok()?))
    };
    let scopes: Vec<(LinkName, Scope)> = past.iter().filter_map(parse).collect();
    let outer = scopes.iter().map(|(name, scope)| Link { name: *name, scope });
    let links: Vec<Link> = outer.chain(chain.links()).collect();
    let situation = Situation::of(request, &links);
    ApprovalEffects {
        list: situation.explain(request, &links),
        has_verdicts: scopes.len() == past.len() && situation.is_empty(),
    }
}

pub(super) fn request_of(approval: &Approval) -> anyhow::Result<Request> {
    Ok(Request {
        action: approval.action.clone().try_into()?,
        args: approval.args.clone(),
        cwd: approval.cwd.clone(),
        home: approval.home.clone(),
        resolved: approval.resolved.clone(),
        listed: approval.listed.clone(),
        state: approval.state.clone(),
    })
}

async fn with_offer(service: &Service, approval: Approval) -> Result<Approval> {
    Ok(Approval { offer: remembering::offer(service, &approval).await?, ..approval })
}

pub(super) async fn chain_of(service: &Service, passport: Uuid) -> anyhow::Result<Arc<Chain>> {
    service.chains.by_id(passport).await?.context("an approval's passport is missing")
}

async fn as_it_is_now(service: &Service, caller: &ActivePrincipal) -> Result<ActivePrincipal> {
    let lookup = PrincipalLookup::KeyHash(&caller.key_hash);
    let found = principals::find(&mut service.store.read().await?, lookup).await?;
    ActivePrincipal::load(service, found.ok_or(Refusal::KeyReplaced)?).await
}

async fn find(service: &Service, selection: ApprovalSelection) -> Result<Approval> {
    let reading = async {
        let stored = read(service, selection, ONE).await?.items.pop();
        view(service, stored.ok_or_else(|| Error::not_found("approval"))?).await
    };
    service.in_turn(Lane::Other, reading).await
}

async fn read(
    service: &Service,
    selection: ApprovalSelection,
    window: PageRequest,
) -> Result<StoredPage<StoredApproval>> {
    let mut db = service.store.scan().await?;
    Ok(approvals::list(&mut db, selection, service.clock.now(), window).await?)
}

async fn statuses(
    service: &Service,
    selection: ApprovalSelection,
    window: PageRequest,
) -> Result<Vec<(Uuid, ApprovalStatus)>> {
    let mut db = service.store.scan().await?;
    Ok(approvals::statuses(&mut db, selection, service.clock.now(), window).await?)
}

/// Waits until the selection is as wanted, the time is up or the service stops.
async fn wait_for(
    service: &Service,
    selection: ApprovalSelection,
    window: PageRequest,
    seconds: Option<u64>,
    is_wanted: fn(&[(Uuid, ApprovalStatus)]) -> bool,
) -> Result<()> {
    let end = Instant::now() + Duration::from_secs(seconds.unwrap_or(0).min(MAX_WAIT));
    let mut changes = service.approvals_changed.subscribe();
    let mut is_stopping = service.is_stopping.clone();
    loop {
        let is_over = Instant::now() >= end || *is_stopping.borrow_and_update();
        if is_over || is_wanted(&statuses(service, selection, window).await?) {
            return Ok(());
        }
        // However busy the service is, one waiter reads only so often.
        let soonest = Instant::now() + POLL_INTERVAL / 10;
        let latest = end.min(Instant::now() + POLL_INTERVAL);
        tokio::select! {
            _ = changes.changed() => tokio::time::sleep_until(soonest).await,
            _ = is_stopping.changed() => {}
            () = tokio::time::sleep_until(latest) => {}
        }
    }
}

/// Returns the approval without its offer, which takes matching.
pub(super) async fn view(service: &Service, stored: StoredApproval) -> Result<Approval> {
    #[derive(Deserialize)]
    struct CheckDetails {
        args: Object,
        cwd: Option<String>,
        home: Option<String>,
        #[serde(default)]
        resolved: BTreeMap<String, String>,
        #[serde(default)]
        listed: BTreeMap<String, Vec<String>>,
        #[serde(default)]
        state: BTreeMap<String, String>,
        context: Option<Json>,
        reasons: Vec<Reason>,
        #[serde(default)]
        redacted: bool,
    }
    let StoredApproval { ticket, status, lapsed_approvers, human_name, time, action, details } =
        stored;
    let CheckDetails { args, cwd, home, resolved, listed, state, context, reasons, redacted } =
        serde_json::from_slice(&details).context("an approval's entry is damaged")?;
    let chain = chain_of(service, ticket.passport).await?;
    let answers = ticket.question().into_iter().flat_map(|question| &question.answers);
    let awaited = ticket.without_yes_of(&lapsed_approvers).awaited();
    let awaited = awaited.names().filter(|_| status == ApprovalStatus::Pending);
    Ok(Approval {
        id: ticket.id,
        url: service.approval_url(ticket.id),
        status,
        human: ticket.human,
        human_name,
        passport: ticket.passport,
        agent: chain.holder().agent.to_string(),
        chain: chain.passports().map(|link| link.agent.to_string()).collect(),
        action,
        args,
        cwd,
        home,
        resolved,
        listed,
        state,
        context,
        redacted,
        reasons,
        project: chain.project(),
        offer: Vec::new(),
        waiting_for: awaited.map(str::to_owned).collect(),
        team: chain.holder().provenance.team.as_ref().map(|team| team.name.to_string()),
        lead_may_answer: ticket.is_for_leads(),
        answers: answers
            .map(|answer| ApprovalAnswer {
                by: answer.by,
                approved: answer.is_yes,
                lapsed: lapsed_approvers.contains(&answer.by),
                reason: answer.reason.clone(),
                index: answer.index,
            })
            .collect(),
        created_at: time,
        expires_at: ticket.expires_at,
        opened_by: ticket.index,
        index: None,
        receipt: None,
        standing_approval: None,
    })
}
