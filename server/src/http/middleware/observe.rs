//! Logs and counts each request, and sets the headers of every answer. The log and the counts name
//! its route, never its path or body.

use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderName, HeaderValue, header};
use axum::middleware::Next;
use axum::response::Response;

use super::{Destination, overload};
use crate::http::AppState;
use crate::http::error::InternalCause;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
/// This is room for a UUID, and too little for a credential.
const MAX_ID_BYTES: usize = 48;
const DEFAULT_CSP: &str = "default-src 'none'; frame-ancestors 'none'";
/// Swagger UI sets styles inline.
const SWAGGER_UI_CSP: &str = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'";

pub(in crate::http) async fn observe_routed(
    State(state): State<AppState>,
    request: Request,
    next: Next,
) -> Response {
    let matched = request.extensions().get::<MatchedPath>().cloned();
    let route = matched.as_ref().map_or("unknown", MatchedPath::as_str);
    observe(&state, route, request, Destination::Routed(next)).await
}

pub(in crate::http) async fn observe(
    state: &AppState,
    route: &str,
    request: Request,
    next: Destination,
) -> Response {
    let start = Instant::now();
    let method = request.method().clone();
    let given = request.headers().get(REQUEST_ID).and_then(|id| id.to_str().ok()).filter(|id| {
        (1..=MAX_ID_BYTES).contains(&id.len())
            && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    });
    let request_id = given.map_or_else(|| format!("{:016x}", rand::random::<u64>()), str::to_owned);

    // AuthZEN wants its id back as it came.
    let echo = request
        .headers()
        .get(REQUEST_ID)
        .filter(|_| request.uri().path().starts_with("/access/"))
        .cloned();

    let mut response = overload::admit(state, route, request, next).await;
    let status = response.status().as_u16();
    let took = start.elapsed();
    state.service.metrics.note_response(route, status, took);
    let method = method.as_str().get(..7).unwrap_or(method.as_str());
    let ms = took.as_millis() as u64;
    match response.extensions().get::<InternalCause>() {
        Some(InternalCause(cause)) => {
            tracing::error!(request_id, method, route, status, ms, "a request failed: {cause}")
        }
        None => tracing::info!(request_id, method, route, status, ms, "answered"),
    }

    // Answers hold credentials and users' text, so none is cached or taken for a page by default.
    let headers = response.headers_mut();
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    let policy = if route.starts_with("/docs") { SWAGGER_UI_CSP } else { DEFAULT_CSP };
    headers.entry(header::CONTENT_SECURITY_POLICY).or_insert(HeaderValue::from_static(policy));
    headers.extend(echo.or(HeaderValue::try_from(request_id).ok()).map(|id| (REQUEST_ID, id)));
    response
}
