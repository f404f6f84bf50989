//! What anyone may ask of the service itself.

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;

use super::{ApiError, ApiResult, App, Shared};

/// Whether the process is alive
#[utoipa::path(get, path = "/healthz", tag = "Service", security(()),
    responses((status = 200, description = "It is", body = String, content_type = "text/plain")))]
pub(super) async fn health() -> &'static str {
    "ok\n"
}

/// Whether it can record
///
/// 503 while commits or checkpoints are failing or stuck, and once it is stopping.
#[utoipa::path(get, path = "/readyz", tag = "Service", security(()),
    responses((status = 200, description = "It can", body = String, content_type = "text/plain")))]
pub(super) async fn readiness(State(app): Shared) -> ApiResult<&'static str> {
    unready(&app).map_or(Ok("ready\n"), |cause| Err(ApiError::unavailable(cause)))
}

fn unready(app: &App) -> Option<&'static str> {
    let causes = [
        (*app.is_stopping.borrow(), "the service is stopping"),
        (!app.sequencer.is_healthy(), "commits are failing; see the service's log"),
        (!app.published.is_healthy(), "checkpoints have stopped; see the service's log"),
    ];
    causes.into_iter().find_map(|(applies, cause)| applies.then_some(cause))
}

/// Metrics for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "Service", security(()),
    responses((status = 200, description = "The metrics", body = String, content_type = "application/openmetrics-text")))]
pub(super) async fn metrics(State(app): Shared) -> ApiResult<impl IntoResponse> {
    let (metrics, latest) = (&app.metrics, app.published.latest());
    metrics.checkpoint_size.set(latest.checkpoint.size.cast_signed());
    metrics.checkpoint_age.set(latest.looked_at.elapsed().as_secs_f64());
    metrics.clock_lead.set(app.clock.lead().as_seconds_f64());
    metrics.ready.set(unready(&app).is_none().into());
    for (queue, waiting) in app.sequencer.waiting() {
        metrics.queue.get_or_create(&[("queue", queue)]).set(waiting as i64);
    }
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
    Json(app.newest_keys().await.unwrap_or_else(|_| app.keys()).jwks())
}
