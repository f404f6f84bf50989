//! The routes that make, read, try and delete trusts. The exchange itself is OAuth's.

use axum::Json;
use axum::extract::State;
use procura_api::{Page, PageQuery, Problem, Trust, TrustTrial, TrustTrialRequest, TrustUpdate};

use crate::http::ServiceState;
use crate::http::error::ApiResult;
use crate::http::extract::{Body, IfMatchHeader, PathParam, QueryParams, TaggedJson};
use crate::service::caller::ActivePrincipal;
use crate::service::permissions::Permission;
use crate::service::{trusts, workloads};

/// List trusts
///
/// Oldest first. Needs `auditor`.
#[utoipa::path(get, path = "/v1/trusts", tag = "Templates and trusts", params(PageQuery),
    responses((status = 200, description = "A page of trusts", body = Page<Trust>)))]
pub(super) async fn list_trusts(
    State(service): ServiceState,
    caller: ActivePrincipal,
    QueryParams(query): QueryParams<PageQuery>,
) -> ApiResult<Json<Page<Trust>>> {
    Ok(Json(trusts::list(&service, &caller, query).await?))
}

/// Read a trust
///
/// Needs `auditor`.
#[utoipa::path(get, path = "/v1/trusts/{name}", tag = "Templates and trusts", params(("name" = String, Path)),
    responses((status = 200, description = "The trust", body = Trust,
        headers(("ETag" = String, description = "Its version, for `If-Match`")))))]
pub(super) async fn get_trust(
    State(service): ServiceState,
    caller: ActivePrincipal,
    PathParam(name): PathParam,
) -> ApiResult<TaggedJson<Trust>> {
    let (trust, version) = trusts::get(&service, &caller, &name).await?;
    Ok(TaggedJson(trust, version))
}

/// Make or replace a trust
///
/// Needs `admin`. A workload whose token it admits gets a passport from `POST /oauth/token`.
#[utoipa::path(put, path = "/v1/trusts/{name}", tag = "Templates and trusts", request_body = TrustUpdate,
    params(("name" = String, Path), IfMatchHeader),
    responses((status = 200, description = "The trust", body = Trust,
        headers(("ETag" = String, description = "Its version, for `If-Match`"))),
        (status = 412, description = "`If-Match` names another version, and nothing changed", body = Problem, content_type = "application/problem+json")))]
pub(super) async fn set_trust(
    State(service): ServiceState,
    caller: ActivePrincipal,
    PathParam(name): PathParam,
    if_match: IfMatchHeader,
    body: Body,
) -> ApiResult<TaggedJson<Trust>> {
    caller.require(Permission::SetPolicy)?;
    let asked = body.parse(&service)?;
    let (trust, version) =
        trusts::set(&service, &caller, &name, asked, if_match.precondition()).await?;
    Ok(TaggedJson(trust, version))
}

/// Delete a trust
///
/// Needs `admin`. The passports that it gave run out by themselves.
#[utoipa::path(delete, path = "/v1/trusts/{name}", tag = "Templates and trusts",
    params(("name" = String, Path), IfMatchHeader),
    responses((status = 200, description = "The trust as it was", body = Trust),
        (status = 412, description = "`If-Match` names another version, and nothing changed", body = Problem, content_type = "application/problem+json")))]
pub(super) async fn delete_trust(
    State(service): ServiceState,
    caller: ActivePrincipal,
    PathParam(name): PathParam,
    if_match: IfMatchHeader,
) -> ApiResult<Json<Trust>> {
    Ok(Json(trusts::delete(&service, &caller, &name, if_match.precondition()).await?))
}

/// Try a token on a trust
///
/// Needs `admin`. It says why the token would be refused, and issues and records nothing.
#[utoipa::path(post, path = "/v1/trusts/{name}/test", tag = "Templates and trusts", request_body = TrustTrialRequest,
    params(("name" = String, Path)),
    responses((status = 200, description = "What would come of the exchange", body = TrustTrial)))]
pub(super) async fn test_trust(
    State(service): ServiceState,
    caller: ActivePrincipal,
    PathParam(name): PathParam,
    body: Body,
) -> ApiResult<Json<TrustTrial>> {
    caller.require(Permission::SetPolicy)?;
    Ok(Json(workloads::test(&service, &caller, &name, body.parse(&service)?).await?))
}
