//! The pages that list and answer approvals.

use std::cmp::Reverse;

use askama::Template;
use axum::Json;
use axum::extract::State;
use axum::response::Response;
use procura_api::{
    AnswerRequest, Approval, ApprovalQuery, ApproveRequest, Page, Remember, StandingApproval,
};
use procura_engine::{ApprovalStatus, EffectVerdict};
use uuid::Uuid;

use super::forms::FormFields;
use super::session::{BareSession, Session, SignedInForm};
use super::{filters, go_to, link, page, page_after};
use crate::http::ServiceState;
use crate::http::error::{ApiError, ApiResult};
use crate::http::extract::PathParam;
use crate::service::approvals::{self, Answer, ApprovalEffects};
use crate::service::input::CredentialFree;
use crate::service::principals::PrincipalNames;
use crate::service::{Error, Service, standing_approvals};

const PAGE_SIZE: u32 = 25;
const MAX_EFFECTS: usize = 200;

#[derive(Template)]
#[template(path = "approvals.html")]
struct ApprovalsPage {
    session: Session,
    /// It lists the approved requests that can still be withdrawn, and not those that wait.
    shows_approved: bool,
    cards: Vec<ApprovalCard>,
    next: Option<String>,
}

#[derive(Template)]
#[template(path = "approval.html")]
struct ApprovalPage<'a> {
    session: Session,
    card: ApprovalCard,
    /// Holds what the answer that led here has allowed for good.
    given: Option<StandingApproval>,
    /// The answer that led here had been given before.
    is_repeat: bool,
    error: Option<&'a ApiError>,
}

struct ApprovalCard {
    approval: Approval,
    effects: Vec<EffectVerdict>,
    more_effects: usize,
    has_verdicts: bool,
    answerers: Vec<String>,
    may_approve: bool,
    may_reject: bool,
    /// Saying no would take back a yes.
    is_withdrawal: bool,
    /// Holds the offer as JSON, if the reader may take it. The form sends back what was shown.
    offer: Option<String>,
    /// Keeps what the reader had typed, if the answer did not go through.
    reason: String,
}

pub(super) async fn list(
    State(service): ServiceState,
    session: Session,
    query: FormFields,
) -> ApiResult<Response> {
    let shows_approved = query.is("status", "approved");
    let asked = ApprovalQuery {
        status: Some(if shows_approved {
            ApprovalStatus::Approved
        } else {
            ApprovalStatus::Pending
        }),
        cursor: query.given("cursor"),
        limit: Some(PAGE_SIZE),
        ..ApprovalQuery::default()
    };
    let Page { items, next_cursor, .. } =
        approvals::list(&service, &session.caller(), asked).await?;
    let mut cards = Vec::new();
    for approval in items {
        cards.push(card(&service, &session, approval).await?);
    }
    let next = next_cursor
        .map(|cursor| link("/approvals", &[("status", query.get("status")), ("cursor", &cursor)]));
    page(ApprovalsPage { session, shows_approved, cards, next })
}

/// The pages poll this to learn of new approvals.
pub(super) async fn pending(
    State(service): ServiceState,
    BareSession(session): BareSession,
) -> ApiResult<Json<Vec<Uuid>>> {
    Ok(Json(approvals::pending_ids(&service, &session.caller()).await?))
}

pub(super) async fn show(
    State(service): ServiceState,
    session: Session,
    id: PathParam,
    query: FormFields,
) -> ApiResult<Response> {
    let given = match query.get("given").parse() {
        Ok(id) => Some(standing_approvals::get(&service, &session.principal, id).await?),
        Err(_) => None,
    };
    let shown = approval_page(&service, session, id.approval_id()?).await?;
    let is_repeat = query.has("repeat") && has_said_yes(&shown.session, &shown.card.approval);
    page(ApprovalPage { given, is_repeat, ..shown })
}

pub(super) async fn answer(
    State(service): ServiceState,
    id: PathParam,
    SignedInForm(session, form): SignedInForm,
) -> ApiResult<Response> {
    let id = id.approval_id()?;
    let path = format!("/approvals/{id}");
    let repeat = link(&path, &[("repeat", "1")]);
    // A stale tab's "Always" must not widen an "Approve once".
    if is_repeat(&service, &session, id, &form).await? {
        return go_to(&repeat);
    }
    let answering = async {
        let answer = match form.get("answer") {
            "approve" => Answer::Approve,
            "reject" => Answer::Reject,
            "always" => {
                let asked = CredentialFree::new(&service, lasting_yes(&form)?)?;
                return approvals::approve(&service, &session.principal, id, asked).await;
            }
            _ => return Err(Error::invalid("choose Approve once, Always or Reject")),
        };
        let asked = CredentialFree::new(&service, AnswerRequest { reason: form.given("reason") })?;
        approvals::answer(&service, &session.principal, id, answer, asked).await
    };
    let error = match answering.await {
        Ok(answered) => {
            let given = answered.standing_approval.map(|given| given.id.to_string());
            return go_to(&link(&path, &[("given", &given.unwrap_or_default())]));
        }
        Err(error) => ApiError::from(error),
    };
    // The first tap may have come in between, and the agent used the approval at once.
    if is_repeat(&service, &session, id, &form).await? {
        return go_to(&repeat);
    }
    let mut shown = approval_page(&service, session, id).await?;
    shown.card.reason = form.get("reason").to_owned();
    page_after(Some(&error), ApprovalPage { error: Some(&error), ..shown })
}

/// Tells whether the form says a yes that its sender has already given.
async fn is_repeat(
    service: &Service,
    session: &Session,
    id: Uuid,
    form: &FormFields,
) -> ApiResult<bool> {
    if form.is("answer", "reject") {
        return Ok(false);
    }
    let approval = approvals::get(service, &session.caller(), id, None).await?;
    Ok(has_said_yes(session, &approval) && !session.principal.may_approve(&approval))
}

fn has_said_yes(session: &Session, approval: &Approval) -> bool {
    approval.answers.iter().any(|answer| answer.by == session.principal.id && answer.approved)
}

fn lasting_yes(form: &FormFields) -> Result<ApproveRequest, Error> {
    let damaged = || Error::invalid("this form is damaged; reload the page");
    let offer: procura_engine::json::Json = form.get("offer").parse().map_err(|_| damaged())?;
    let for_seconds = form.given("for_seconds").map(|seconds| seconds.parse());
    Ok(ApproveRequest {
        reason: form.given("reason"),
        remember: Some(Remember::Rules(offer.as_array().ok_or_else(damaged)?.to_vec())),
        for_seconds: for_seconds.transpose().map_err(|_| damaged())?,
    })
}

async fn approval_page<'a>(
    service: &Service,
    session: Session,
    id: Uuid,
) -> ApiResult<ApprovalPage<'a>> {
    let approval = approvals::get(service, &session.caller(), id, None).await?;
    let card = card(service, &session, approval).await?;
    let session = session.with_banner(service).await?;
    Ok(ApprovalPage { session, card, given: None, is_repeat: false, error: None })
}

async fn card(
    service: &Service,
    session: &Session,
    mut approval: Approval,
) -> ApiResult<ApprovalCard> {
    let ApprovalEffects { list: mut effects, has_verdicts } =
        approvals::effects(service, &mut approval).await?;
    // If some effects must be left out, those that need no answer are the ones.
    if effects.len() > MAX_EFFECTS {
        effects.sort_by_key(|effect| Reverse(effect.verdict));
    }
    let more_effects = effects.len().saturating_sub(MAX_EFFECTS);
    effects.truncate(MAX_EFFECTS);

    let mut names = PrincipalNames::default();
    let mut answerers = Vec::new();
    for answer in &approval.answers {
        answerers.push(names.of(service, answer.by).await?);
    }
    let may_approve = session.principal.may_approve(&approval);
    let may_remember =
        may_approve && session.principal.id == approval.human && !approval.offer.is_empty();
    Ok(ApprovalCard {
        may_approve,
        offer: may_remember
            .then(|| procura_engine::json::Json::Array(approval.offer.clone()).to_string()),
        is_withdrawal: approval.status == ApprovalStatus::Approved
            || (!may_approve && has_said_yes(session, &approval)),
        has_verdicts,
        may_reject: session.principal.may_reject(&approval),
        approval,
        effects,
        more_effects,
        answerers,
        reason: String::new(),
    })
}
