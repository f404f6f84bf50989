//! A line in the log and a count for each request. Both name its route, never its path or body.

use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderName, HeaderValue, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::error::Cause;
use super::{Shared, overload};

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
/// Room for a UUID, and too little for a credential.
const MAX_ID_BYTES: usize = 48;
const NOTHING_POLICY: &str = "default-src 'none'; frame-ancestors 'none'";
/// Swagger UI sets styles inline.
const REFERENCE_POLICY: &str = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'";

pub(super) async fn observe(State(app): Shared, request: Request, next: Next) -> Response {
    let (start, method) = (Instant::now(), request.method().clone());
    let route = request.extensions().get::<MatchedPath>().cloned();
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

    let mut response = overload::admit(&app, request, next).await.into_response();
    let (route, status) =
        (route.as_ref().map_or("unknown", MatchedPath::as_str), response.status().as_u16());
    let took = start.elapsed();
    app.metrics.note_response(route, status, took);
    let (method, ms) =
        (method.as_str().get(..7).unwrap_or(method.as_str()), took.as_millis() as u64);
    match response.extensions().get::<Cause>() {
        Some(Cause(cause)) => {
            tracing::error!(request_id, method, route, status, ms, "a request failed: {cause}")
        }
        None => tracing::info!(request_id, method, route, status, ms, "answered"),
    }

    // Answers hold credentials and users' text, so none is cached or taken for a page by default.
    let headers = response.headers_mut();
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    let policy = if route.starts_with("/docs") { REFERENCE_POLICY } else { NOTHING_POLICY };
    headers.entry(header::CONTENT_SECURITY_POLICY).or_insert(HeaderValue::from_static(policy));
    headers.extend(echo.or(HeaderValue::try_from(request_id).ok()).map(|id| (REQUEST_ID, id)));
    response
}
