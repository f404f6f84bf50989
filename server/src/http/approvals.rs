use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Context;
use axum::Json;
use axum::extract::State;
use procura_api::{
    AnswerRequest, Approval, ApprovalAnswer, ApprovalQuery, MAX_WAIT, Page, WaitQuery,
};
use procura_engine::state::Command;
use procura_engine::{ApprovalStatus, Reason, json};
use serde::Deserialize;
use tokio::time::Instant;
use uuid::Uuid;

use super::caller::{Caller, Member};
use super::input::{Body, Params, Segment, note};
use super::{ApiError, ApiResult, App, Recorded, Shared, paging};
use crate::approval_url;
use crate::store::approvals::{self, Asked, Selection};
use crate::store::{Slice, Window, tickets};

/// Nothing announces expiry, a revocation or another replica's work, so those who wait also look.
const POLL: Duration = Duration::from_secs(1);
const ID: &str = "an approval's id";

/// List approvals
///
/// Oldest first. A principal sees those of its own passports, an `approver` also those that the
/// policy or a ceiling raised, a `service` those that it asked, an `auditor` all, and a passport its own.
#[utoipa::path(get, path = "/v1/approvals", tag = "Approvals", params(ApprovalQuery),
    responses((status = 200, description = "A page of approvals", body = Page<Approval>)))]
pub(super) async fn list_approvals(
    State(app): Shared,
    caller: Caller,
    Params(query): Params<ApprovalQuery>,
) -> ApiResult<Json<Page<Approval>>> {
    caller.require_standing(&app).await?;
    let window = paging::window(query.cursor.as_deref(), query.limit)?;
    let visible = visible_to(&caller);
    if query.answerable && visible.visible_to.is_none() {
        return Err(ApiError::forbidden("a passport never answers; leave `answerable` out"));
    }
    let awaiting = visible.visible_to.filter(|_| query.answerable);
    let selection = Selection { status: query.status, awaiting, ..visible };
    let Slice { items, next } =
        wait_for(&app, selection, window, query.wait, |found| !found.is_empty()).await?;
    let mut shown = Vec::new();
    for asked in items {
        shown.push(view(&app, asked).await?);
    }
    paging::page(Slice { items: shown, next }, Ok).map(Json)
}

/// Inspect an approval, or wait for its answer
#[utoipa::path(get, path = "/v1/approvals/{id}", tag = "Approvals", params(("id" = Uuid, Path), WaitQuery),
    responses((status = 200, description = "The approval", body = Approval)))]
pub(super) async fn get_approval(
    State(app): Shared,
    caller: Caller,
    id: Segment,
    Params(query): Params<WaitQuery>,
) -> ApiResult<Json<Approval>> {
    caller.require_standing(&app).await?;
    one(&app, Selection { id: Some(id.parse(ID)?), ..visible_to(&caller) }, query.wait)
        .await
        .map(Json)
}

/// Approve a request
///
/// The human answers what their passports raised. What the policy or a ceiling raised needs an
/// `approver` or `admin` who is not that human. Where both asked, it stays `pending` until both agree.
#[utoipa::path(post, path = "/v1/approvals/{id}/approve", tag = "Approvals", params(("id" = Uuid, Path)),
    request_body = Option<AnswerRequest>,
    responses((status = 200, description = "The approval", body = Approval)))]
pub(super) async fn approve(
    State(app): Shared,
    caller: Member,
    id: Segment,
    body: Body,
) -> ApiResult<Json<Approval>> {
    answer(&app, &caller, id.parse(ID)?, true, &body).await
}

/// Reject a request
///
/// Open to all who could approve it, to its human and to an `admin`. It also withdraws an
/// approval that has not been used.
#[utoipa::path(post, path = "/v1/approvals/{id}/reject", tag = "Approvals", params(("id" = Uuid, Path)),
    request_body = Option<AnswerRequest>,
    responses((status = 200, description = "The approval", body = Approval)))]
pub(super) async fn reject(
    State(app): Shared,
    caller: Member,
    id: Segment,
    body: Body,
) -> ApiResult<Json<Approval>> {
    answer(&app, &caller, id.parse(ID)?, false, &body).await
}

async fn answer(
    app: &App,
    caller: &Member,
    id: Uuid,
    is_yes: bool,
    body: &Body,
) -> ApiResult<Json<Approval>> {
    let reason = note("reason", body.parse::<AnswerRequest>(app)?.reason)?;
    let ticket = tickets::by_id(&mut app.store.read().await?, id).await?;
    let passport = ticket.ok_or_else(|| ApiError::not_found("approval"))?.passport;
    let chain = app.chains.by_id(passport).await?.context("an approval's passport is missing")?;
    let command = Command::Answer { by: caller.key_holder(), id, chain, is_yes, reason };
    let Recorded { index, receipt, .. } = app.record(command).await?;
    app.approvals_changed.send_replace(());
    let approval = one(app, Selection { id: Some(id), ..Selection::default() }, None).await?;
    Ok(Json(Approval { index, receipt, ..approval }))
}

fn visible_to(caller: &Caller) -> Selection<'_> {
    match caller {
        Caller::Member(member) => Selection { visible_to: Some(&member.0), ..Selection::default() },
        Caller::Agent(own) => Selection { passport: Some(own.holder().id), ..Selection::default() },
    }
}

async fn one(app: &App, selection: Selection<'_>, wait: Option<u64>) -> ApiResult<Approval> {
    let is_settled =
        |found: &[Asked]| found.iter().all(|asked| asked.status != ApprovalStatus::Pending);
    let mut found =
        wait_for(app, selection, Window { start: 0, limit: 1 }, wait, is_settled).await?;
    view(app, found.items.pop().ok_or_else(|| ApiError::not_found("approval"))?).await
}

/// The selection once it is as wanted, or as it is when the time is up or the service stops.
async fn wait_for(
    app: &App,
    selection: Selection<'_>,
    window: Window,
    seconds: Option<u64>,
    is_wanted: fn(&[Asked]) -> bool,
) -> ApiResult<Slice<Asked>> {
    let end = Instant::now() + Duration::from_secs(seconds.unwrap_or(0).min(MAX_WAIT));
    let (mut changes, mut is_stopping) =
        (app.approvals_changed.subscribe(), app.is_stopping.clone());
    loop {
        let found =
            approvals::list(&mut app.store.scan().await?, selection, app.clock.now(), window)
                .await?;
        if is_wanted(&found.items) || Instant::now() >= end || *is_stopping.borrow_and_update() {
            return Ok(found);
        }
        // However busy the service is, one waiter reads only so often.
        let (soonest, latest) = (Instant::now() + POLL / 10, end.min(Instant::now() + POLL));
        tokio::select! {
            _ = changes.changed() => tokio::time::sleep_until(soonest).await,
            _ = is_stopping.changed() => {}
            () = tokio::time::sleep_until(latest) => {}
        }
    }
}

async fn view(app: &App, asked: Asked) -> ApiResult<Approval> {
    #[derive(Deserialize)]
    struct Details {
        args: json::Object,
        cwd: Option<String>,
        home: Option<String>,
        #[serde(default)]
        resolved: BTreeMap<String, String>,
        #[serde(default)]
        state: BTreeMap<String, String>,
        context: Option<json::Json>,
        reasons: Vec<Reason>,
        #[serde(default)]
        redacted: bool,
    }
    let Asked { ticket, status, human_name, time, action, details } = asked;
    let Details { args, cwd, home, resolved, state, context, reasons, redacted } =
        serde_json::from_slice(&details).context("an approval's entry is damaged")?;
    let chain =
        app.chains.by_id(ticket.passport).await?.context("an approval's passport is missing")?;
    let answers = ticket.question().into_iter().flat_map(|question| &question.answers);
    let awaited = ticket.awaited().names().filter(|_| status == ApprovalStatus::Pending);
    Ok(Approval {
        id: ticket.id,
        url: approval_url(&app.public_url, ticket.id),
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
        state,
        context,
        redacted,
        reasons,
        waiting_for: awaited.map(str::to_owned).collect(),
        answers: answers
            .map(|answer| ApprovalAnswer {
                by: answer.by,
                approved: answer.is_yes,
                reason: answer.reason.clone(),
                index: answer.index,
            })
            .collect(),
        created_at: time,
        expires_at: ticket.expires_at,
        opened_by: ticket.index,
        index: None,
        receipt: None,
    })
}
