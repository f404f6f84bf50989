//! The routes that an agent calls around each action.

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use procura_api::{
    AuthorizeRequest, Decision, FileRules, HostQuery, HostRules, Outcome, ProspectQuery, Prospects,
    RecordedOutcome, RedeemRequest,
};

use crate::http::ServiceState;
use crate::http::error::ApiResult;
use crate::http::extract::{Body, IdempotencyHeader, PreferHeader, QueryParams, TraceHeader};
use crate::service::caller::Caller;
use crate::service::{checks, outcomes, prospects};

/// Check an action
///
/// Judges the request by the policy, the team's and the human's ceilings and every passport of the
/// chain, and records the decision before answering. Call it with a passport, or with the key of a `service`
/// and the `passport` that it was shown.
///
/// **A denial is a 200**, so read `decision`. Never point nginx's `auth_request`, or another gateway
/// that reads only the status, at this route: it would let denied requests through. Use
/// `/v1/forward-auth`.
#[utoipa::path(post, path = "/v1/authorize", tag = "Checks", request_body = AuthorizeRequest, params(IdempotencyHeader, PreferHeader, TraceHeader),
    responses((status = 200, description = "The decision", body = Decision)))]
pub(in crate::http) async fn authorize(
    State(service): ServiceState,
    caller: Caller,
    key: IdempotencyHeader,
    prefer: PreferHeader,
    trace: TraceHeader,
    body: Body,
) -> ApiResult<Response> {
    caller.require_checker()?;
    let mut asked = body.parse_authorization()?;
    asked.context = trace.added_to(asked.context.take());
    let decision =
        checks::authorize(&service, caller, asked, key.as_deref(), prefer.receipt()).await?;
    // `Json` would start with a small buffer, and move it four times.
    let mut text = Vec::with_capacity(decision.receipt.len() + 512);
    serde_json::to_writer(&mut text, &decision).map_err(anyhow::Error::from)?;
    let headers = [(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))];
    Ok((headers, axum::body::Body::from(text)).into_response())
}

/// Redeem a permit
///
/// Send the request again as it is now, with freshly observed `state` and `resolved`, just before
/// acting. It is allowed once, if nothing differs, the chain still allows it, and the permit is
/// under 60 seconds old. No budget is charged. A denial is a 200.
#[utoipa::path(post, path = "/v1/permits/redeem", tag = "Checks", request_body = RedeemRequest, params(TraceHeader),
    responses((status = 200, description = "The decision", body = Decision)))]
pub(super) async fn redeem(
    State(service): ServiceState,
    caller: Caller,
    trace: TraceHeader,
    body: Body,
) -> ApiResult<Json<Decision>> {
    caller.require_checker()?;
    let mut asked: RedeemRequest = body.parse_check()?;
    asked.context = trace.added_to(asked.context.take());
    Ok(Json(checks::redeem(&service, caller, asked).await?))
}

/// Report what came of an allow
///
/// Once for each allow, by the passport's holder or by the service that made the check. A passport
/// that has since ended may still report, and the entry says so.
#[utoipa::path(post, path = "/v1/outcomes", tag = "Checks", request_body = Outcome,
    responses((status = 201, description = "The entry that records it", body = RecordedOutcome)))]
pub(super) async fn report_outcome(
    State(service): ServiceState,
    caller: Caller,
    body: Body,
) -> ApiResult<(StatusCode, Json<RecordedOutcome>)> {
    caller.require_checker()?;
    let recorded = outcomes::report(&service, &caller, body.parse(&service)?).await?;
    Ok((StatusCode::CREATED, Json(recorded)))
}

/// Find the actions that could be allowed
///
/// For a passport that is choosing which tools to offer its agent. An action is possible unless the
/// policy, the ceiling or a passport would deny it whatever its arguments. Nothing is recorded, and
/// nothing is allowed: check each call.
#[utoipa::path(post, path = "/v1/prospects", tag = "Checks", request_body = ProspectQuery,
    responses((status = 200, description = "An answer for each item", body = Prospects)))]
pub(super) async fn find_prospects(
    State(service): ServiceState,
    caller: Caller,
    body: Body,
) -> ApiResult<Json<Prospects>> {
    caller.require_passport()?;
    Ok(Json(prospects::find(&service, &caller, body.parse(&service)?).await?))
}

/// Get the rules about files
///
/// For a passport whose command is to run in a sandbox. Nothing is recorded, and nothing is allowed.
#[utoipa::path(get, path = "/v1/file-rules", tag = "Checks",
    responses((status = 200, description = "Each link's rules", body = FileRules)))]
pub(super) async fn get_file_rules(
    State(service): ServiceState,
    caller: Caller,
) -> ApiResult<Json<FileRules>> {
    Ok(Json(prospects::file_rules(&service, &caller).await?))
}

/// Get how requests to a host are judged
///
/// For a proxy that could either see each request or pass a tunnel on. Nothing is recorded, and
/// nothing is allowed.
#[utoipa::path(get, path = "/v1/host-rules", tag = "Checks", params(HostQuery),
    responses((status = 200, description = "Whether paths or methods matter", body = HostRules)))]
pub(super) async fn get_host_rules(
    State(service): ServiceState,
    caller: Caller,
    QueryParams(query): QueryParams<HostQuery>,
) -> ApiResult<Json<HostRules>> {
    Ok(Json(prospects::host_rules(&service, &caller, query.url).await?))
}
