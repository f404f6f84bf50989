//! What anyone may ask of the service itself.

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;

use super::{ApiError, ApiResult, Shared};

/// Whether the process is alive
#[utoipa::path(get, path = "/healthz", tag = "Service", security(()),
    responses((status = 200, description = "It is", body = String, content_type = "text/plain")))]
pub(super) async fn health() -> &'static str {
    "ok\n"
}

/// Whether it can record
///
/// 503 while commits or checkpoints are failing.
#[utoipa::path(get, path = "/readyz", tag = "Service", security(()),
    responses((status = 200, description = "It can", body = String, content_type = "text/plain")))]
pub(super) async fn readiness(State(app): Shared) -> ApiResult<&'static str> {
    match (app.sequencer.is_healthy(), app.published.is_healthy()) {
        (true, true) => Ok("ready\n"),
        (false, _) => Err(ApiError::unavailable("commits are failing; see the service's log")),
        (_, false) => Err(ApiError::unavailable("checkpoints have stopped; see the service's log")),
    }
}

/// Metrics for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "Service", security(()),
    responses((status = 200, description = "The metrics", body = String, content_type = "application/openmetrics-text")))]
pub(super) async fn metrics(State(app): Shared) -> ApiResult<impl IntoResponse> {
    app.metrics.checkpoint_size.set(app.published.latest().checkpoint.size.cast_signed());
    let text = app.metrics.render().map_err(anyhow::Error::from)?;
    Ok((
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        text,
    ))
}

/// The keys of passports and receipts
#[utoipa::path(get, path = "/.well-known/jwks.json", tag = "Service", security(()),
    responses((status = 200, description = "A JSON Web Key Set", body = Object)))]
pub(super) async fn jwks(State(app): Shared) -> impl IntoResponse {
    Json(app.keys.jwks())
}
