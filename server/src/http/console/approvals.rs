use std::sync::Arc;

use anyhow::Context;
use askama::Template;
use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Redirect, Response};
use procura_api::{AnswerRequest, Approval, ApprovalQuery, Page, WaitQuery};
use procura_engine::state::Need;
use procura_engine::{ApprovalStatus, EffectVerdict, Request, Role, explain};
use uuid::Uuid;

use super::session::{Fields, Names, Posted, Session};
use super::{body, filters, link, page, page_after};
use crate::http::approvals::{approve, get_approval, list_approvals, reject};
use crate::http::input::{Params, Segment};
use crate::http::{ApiError, ApiResult, App, Shared};
use crate::store::Window;
use crate::store::approvals::{self, Selection};

const AT_ONCE: u32 = 25;
const MOST_EFFECTS: usize = 200;

#[derive(Template)]
#[template(path = "approvals.html")]
struct Inbox {
    session: Session,
    cards: Vec<Card>,
    next: Option<String>,
}

#[derive(Template)]
#[template(path = "approval.html")]
struct Single<'a> {
    session: Session,
    card: Card,
    error: Option<&'a ApiError>,
}

struct Card {
    approval: Approval,
    effects: Vec<EffectVerdict>,
    more_effects: usize,
    answerers: Vec<String>,
    may_approve: bool,
    may_reject: bool,
    /// What the reader had typed, if the answer did not go through.
    reason: String,
}

pub(super) async fn inbox(
    State(app): Shared,
    session: Session,
    query: Fields,
) -> ApiResult<Response> {
    let asked = ApprovalQuery {
        status: Some(ApprovalStatus::Pending),
        cursor: query.given("cursor"),
        limit: Some(AT_ONCE),
        ..ApprovalQuery::default()
    };
    let Page { items, next_cursor } =
        list_approvals(State(app.clone()), session.caller(), Params(asked)).await?.0;
    let mut cards = Vec::new();
    for approval in items {
        cards.push(card(&app, &session, approval).await?);
    }
    page(Inbox {
        session,
        cards,
        next: next_cursor.map(|cursor| link("/approvals", &[("cursor", &cursor)])),
    })
}

/// What the pages poll: the ids of the pending approvals that the reader may see.
pub(super) async fn pending(State(app): Shared, session: Session) -> ApiResult<Json<Vec<Uuid>>> {
    let selection = Selection {
        visible_to: Some(&session.member.0),
        status: Some(ApprovalStatus::Pending),
        ..Selection::default()
    };
    let found = approvals::list(
        &mut app.store.scan().await?,
        selection,
        session.now,
        Window { start: 0, limit: 100 },
    )
    .await?;
    Ok(Json(found.items.iter().map(|asked| asked.ticket.id).collect()))
}

pub(super) async fn show(State(app): Shared, session: Session, id: Segment) -> ApiResult<Response> {
    single(&app, session, id, "", None).await
}

pub(super) async fn answer(
    State(app): Shared,
    id: Segment,
    Posted(session, form): Posted,
) -> ApiResult<Response> {
    let (state, member, same) = (State(app.clone()), session.member.clone(), Segment(id.0.clone()));
    let body = body(AnswerRequest { reason: form.given("reason") })?;
    let answered = match form.get("answer") {
        "approve" => approve(state, member, same, body).await,
        "reject" => reject(state, member, same, body).await,
        _ => Err(ApiError::invalid("choose Approve or Reject")),
    };
    match answered {
        Ok(approval) => Ok(Redirect::to(&format!("/approvals/{}", approval.id)).into_response()),
        Err(error) => single(&app, session, id, form.get("reason"), Some(&error)).await,
    }
}

async fn single(
    app: &Arc<App>,
    session: Session,
    id: Segment,
    reason: &str,
    error: Option<&ApiError>,
) -> ApiResult<Response> {
    let approval =
        get_approval(State(app.clone()), session.caller(), id, Params(WaitQuery::default()))
            .await?
            .0;
    let card = Card { reason: reason.to_owned(), ..card(app, &session, approval).await? };
    page_after(error, Single { session, card, error })
}

async fn card(app: &App, session: &Session, approval: Approval) -> ApiResult<Card> {
    let chain =
        app.chains.by_id(approval.passport).await?.context("an approval's passport is missing")?;
    let above =
        app.state_with(vec![Need::Principal(approval.human)]).await?.above(approval.human)?;
    let Approval { action, args, cwd, home, resolved, state, .. } = approval.clone();
    let request = Request {
        action: action.try_into().map_err(anyhow::Error::from)?,
        args,
        cwd,
        home,
        resolved,
        state,
    };
    let mut effects =
        app.off_thread(move || explain(&request, &above.links_with(&chain)).1).await?;
    // If some must be left out, those that need no answer go first.
    if effects.len() > MOST_EFFECTS {
        effects.sort_by_key(|effect| std::cmp::Reverse(effect.verdict));
    }
    let more_effects = effects.len().saturating_sub(MOST_EFFECTS);
    effects.truncate(MOST_EFFECTS);

    let (mut names, mut answerers) = (Names::default(), Vec::new());
    for answer in &approval.answers {
        answerers.push(names.of(app, answer.by).await?);
    }
    // These only choose the buttons to show. The engine decides.
    let reader = &session.member.0;
    let awaits = |who: &str| approval.waiting_for.iter().any(|one| one == who);
    let is_human = reader.id == approval.human;
    let may_approve =
        if is_human { awaits("human") } else { awaits("approver") && reader.has(Role::Approver) };
    let is_open = matches!(approval.status, ApprovalStatus::Pending | ApprovalStatus::Approved);
    let may_reject = is_open && (may_approve || is_human || reader.has(Role::Admin));
    Ok(Card {
        approval,
        effects,
        more_effects,
        answerers,
        may_approve,
        may_reject,
        reason: String::new(),
    })
}
