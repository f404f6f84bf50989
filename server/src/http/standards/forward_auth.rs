//! Answers the question that nginx, Traefik, Caddy and Envoy ask before they pass a request on.
//! They read only the status, so here every refusal is an error.

use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use procura_api::{AuthorizeRequest, Decision, Problem};

use crate::http::ServiceState;
use crate::http::error::{ApiError, ApiResult};
use crate::http::extract::{TraceHeader, authorization, caller_with, proofs_of};
use crate::service::Service;
use crate::service::authentication::unauthenticated;
use crate::service::caller::Caller;
use crate::service::checks::{self, CheckSubject};

const APPROVAL: HeaderName = HeaderName::from_static("procura-approval");
const REASON: HeaderName = HeaderName::from_static("procura-reason");
/// nginx fails a request if the headers of our answer do not fit in 4 KiB.
const MAX_REASON_BYTES: usize = 1500;
const ESCAPED_IN_NAMES: &AsciiSet = &CONTROLS.add(b'%');

/// Describes the request that the gateway holds.
struct ForwardedRequest {
    method: String,
    url: String,
}

/// Check a request for a gateway
///
/// For nginx's `auth_request`, Traefik's `forwardAuth`, Caddy's `forward_auth` and Envoy's
/// `ext_authz`. It takes any method, and ignores its own query and body. It checks `net.fetch` of
/// the request that the four headers describe, under the passport in `Authorization`. The gateway
/// must set all four itself. A bound passport's proof names that request, and not this route.
///
/// Once a human has approved a question, the same method and URL pass once.
#[utoipa::path(get, path = "/v1/forward-auth", tag = "Checks",
    params(
        TraceHeader,
        ("X-Forwarded-Method" = String, Header, description = "The request's method", example = "GET"),
        ("X-Forwarded-Proto" = String, Header, description = "`http` or `https`", example = "https"),
        ("X-Forwarded-Host" = String, Header, description = "Its host, with any port", example = "api.example.com"),
        ("X-Forwarded-Uri" = String, Header, description = "Its path and query, as the API will get them", example = "/orders/7")),
    responses(
        (status = 200, description = "Allowed, and recorded", headers(
            ("Procura-Human" = String, description = "The id of the passport's human"),
            ("Procura-Agent" = String, description = "The agent's name, with `%` and all but ASCII percent-encoded"),
            ("Procura-Entry" = String, description = "The index of the entry that records it"))),
        (status = 401, description = "The passport or its proof is missing or forged",
            body = Problem, content_type = "application/problem+json"),
        (status = 403, description = "`denied`, `approval_required`, or `invalid_forwarded_request`",
            body = Problem, content_type = "application/problem+json", headers(
            ("Procura-Approval" = Option<String>, description = "With `approval_required`: where a human answers"),
            ("Procura-Reason" = Option<String>, description = "The `detail`, for a gateway that drops the body")))))]
pub(super) async fn forward_auth(State(service): ServiceState, parts: Parts) -> Response {
    check(&service, &parts).await.unwrap_or_else(refusal)
}

async fn check(service: &Service, parts: &Parts) -> ApiResult<Response> {
    if authorization(parts).is_none() {
        let detail = "send one header `Authorization: Bearer` with a passport";
        return Err(unauthenticated(service, detail).into());
    }
    let forwarded = ForwardedRequest::of(&parts.headers);
    let mut proofs = proofs_of(parts);
    if let Ok(forwarded) = &forwarded {
        proofs.method = &forwarded.method;
        proofs.forwarded_url = Some(&forwarded.url);
    }
    let caller = caller_with(service, parts, &proofs).await?;
    let Caller::Agent(chain) = &caller else {
        return Err(unauthenticated(service, "an API key carries no scope; send a passport").into());
    };
    // nginx turns any status but 401 and 403 into a 500, and the client would never learn why.
    let ForwardedRequest { method, url } = forwarded.map_err(|cause| {
        ApiError::new(StatusCode::FORBIDDEN, "invalid_forwarded_request", cause)
    })?;
    let asked = AuthorizeRequest::new("net.fetch").arg("url", url).arg("method", method);
    let request = checks::request_of(service, asked)?;
    let holder = chain.holder();
    let subject = CheckSubject::passport(service, &caller, &holder.id.to_string()).await?;
    let context = TraceHeader::of(&parts.headers).added_to(None);
    let asked = (request, context);
    let decision = subject.check(service, asked.clone(), || ApiResult::Ok(asked)).await?;
    if !(decision.is_allowed() && decision.enforced) {
        return Ok(stopped(&decision));
    }
    let agent = utf8_percent_encode(holder.agent.as_str(), ESCAPED_IN_NAMES);
    let headers = [
        ("procura-human", holder.human.to_string()),
        ("procura-agent", agent.to_string()),
        ("procura-entry", decision.index.to_string()),
    ];
    Ok((StatusCode::OK, headers).into_response())
}

fn stopped(decision: &Decision) -> Response {
    let index = decision.index;
    let reasons = Vec::from_iter(decision.reasons.iter().map(|one| one.message.as_str())).join(" ");
    let Some(link) = decision.approval.as_ref().map(|approval| &approval.url) else {
        let detail = format!("Procura denied this (entry {index}): {reasons}");
        return refusal(ApiError::new(StatusCode::FORBIDDEN, "denied", detail));
    };
    let detail = format!(
        "Ask your human to answer at {link} and then send the very same request again. Procura holds it for approval (entry {index}): {reasons}"
    );
    let mut response = refusal(ApiError::new(StatusCode::FORBIDDEN, "approval_required", detail));
    response.headers_mut().extend(HeaderValue::try_from(link).ok().map(|link| (APPROVAL, link)));
    response
}

/// Repeats the cause in a header, since nginx reads no body.
fn refusal(error: ApiError) -> Response {
    let mut reason = utf8_percent_encode(&error.to_string(), CONTROLS).to_string();
    reason.truncate(MAX_REASON_BYTES);
    let mut response = error.into_response();
    response.headers_mut().extend(HeaderValue::try_from(reason).ok().map(|text| (REASON, text)));
    response
}

impl ForwardedRequest {
    /// Joins the headers into a URL. No part may hold what would make it read as another part.
    fn of(headers: &HeaderMap) -> Result<Self, String> {
        let part = |name: &str, expected: &str, is_valid: fn(&str) -> bool| {
            let mut values = headers.get_all(name).iter();
            let only = values.next().filter(|_| values.next().is_none());
            let only = only.ok_or_else(|| format!("the gateway must send {name} exactly once"))?;
            let text = str::from_utf8(only.as_bytes()).ok().filter(|text| is_valid(text));
            text.map(str::to_owned).ok_or_else(|| format!("{name} must be {expected}"))
        };
        let method = part("X-Forwarded-Method", "one method, in capitals", is_method)?;
        let scheme = part("X-Forwarded-Proto", "http or https", |text| scheme_of(text).is_some())?;
        let host = part("X-Forwarded-Host", "one host, with an optional port", is_host)?;
        let uri = part(
            "X-Forwarded-Uri",
            "a path from the root, with no `.` or `..` segment, no `#` and no space",
            is_path_and_query,
        )?;
        let scheme = scheme_of(&scheme).unwrap_or_default();
        Ok(Self { method, url: format!("{scheme}://{host}{uri}") })
    }
}

/// Some servers read `delete` as `DELETE`, which a rule about the method would not.
fn is_method(text: &str) -> bool {
    Method::from_bytes(text.as_bytes()).is_ok() && !text.contains(char::is_lowercase)
}

/// A WebSocket begins as an HTTP request, and is judged as one.
fn scheme_of(text: &str) -> Option<&'static str> {
    match text.to_ascii_lowercase().as_str() {
        "http" | "ws" => Some("http"),
        "https" | "wss" => Some("https"),
        _ => None,
    }
}

fn is_host(text: &str) -> bool {
    let is_of_host = |byte: u8| byte.is_ascii_alphanumeric() || b"-._:[]".contains(&byte);
    text.bytes().all(is_of_host) && url::Url::parse(&format!("http://{text}/")).is_ok()
}

/// The engine folds `..` and drops a fragment, as a client would. The API gets them as they are.
fn is_path_and_query(text: &str) -> bool {
    let path = text.split('?').next().unwrap_or_default();
    path.starts_with('/')
        && !text.contains(['#', ' ', '\t'])
        && !path.split('/').any(|name| matches!(name, "." | ".."))
}
