//! The routes that list, wait for and answer approvals.

use axum::Json;
use axum::extract::State;
use procura_api::{AnswerRequest, Approval, ApprovalQuery, ApproveRequest, Page, WaitQuery};

use crate::http::ServiceState;
use crate::http::error::ApiResult;
use crate::http::extract::{Body, PathParam, QueryParams};
use crate::service::approvals::{self, Answer};
use crate::service::caller::{ActivePrincipal, Caller};

/// List approvals
///
/// Oldest first. A principal sees those of its own passports, an `approver` also those that the
/// policy or a ceiling raised, a lead those that the team's ceiling raised, a `service` those that it
/// asked, an `auditor` all, and a passport its own.
#[utoipa::path(get, path = "/v1/approvals", tag = "Approvals", params(ApprovalQuery),
    responses((status = 200, description = "A page of approvals", body = Page<Approval>)))]
pub(super) async fn list_approvals(
    State(service): ServiceState,
    caller: Caller,
    QueryParams(query): QueryParams<ApprovalQuery>,
) -> ApiResult<Json<Page<Approval>>> {
    Ok(Json(approvals::list(&service, &caller, query).await?))
}

/// Inspect an approval, or wait for its answer
#[utoipa::path(get, path = "/v1/approvals/{id}", tag = "Approvals", params(("id" = Uuid, Path), WaitQuery),
    responses((status = 200, description = "The approval", body = Approval)))]
pub(super) async fn get_approval(
    State(service): ServiceState,
    caller: Caller,
    id: PathParam,
    QueryParams(query): QueryParams<WaitQuery>,
) -> ApiResult<Json<Approval>> {
    Ok(Json(approvals::get(&service, &caller, id.approval_id()?, query.wait).await?))
}

/// Approve a request
///
/// The human answers what their passports raised. What the policy or a ceiling raised needs an
/// `approver` or `admin` who is not that human, or for a team's ceiling one of its leads. Where both
/// asked, it stays `pending` until both agree.
///
/// With `remember`, the passport's own human also gives a standing approval in its project. That is
/// refused with 422 unless the rules cover all that the root passport asks about this request.
#[utoipa::path(post, path = "/v1/approvals/{id}/approve", tag = "Approvals", params(("id" = Uuid, Path)),
    request_body = Option<ApproveRequest>,
    responses((status = 200, description = "The approval", body = Approval)))]
pub(super) async fn approve(
    State(service): ServiceState,
    caller: ActivePrincipal,
    id: PathParam,
    body: Body,
) -> ApiResult<Json<Approval>> {
    let id = id.approval_id()?;
    Ok(Json(approvals::approve(&service, &caller, id, body.parse(&service)?).await?))
}

/// Reject a request
///
/// Open to all who could approve it, to its human and to an `admin`. It also withdraws an
/// approval that has not been used.
#[utoipa::path(post, path = "/v1/approvals/{id}/reject", tag = "Approvals", params(("id" = Uuid, Path)),
    request_body = Option<AnswerRequest>,
    responses((status = 200, description = "The approval", body = Approval)))]
pub(super) async fn reject(
    State(service): ServiceState,
    caller: ActivePrincipal,
    id: PathParam,
    body: Body,
) -> ApiResult<Json<Approval>> {
    let id = id.approval_id()?;
    Ok(Json(approvals::answer(&service, &caller, id, Answer::Reject, body.parse(&service)?).await?))
}
