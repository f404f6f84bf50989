//! Refusing work before it costs memory, while revocations still get through.

use std::sync::Arc;
use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::{MatchedPath, Request};
use axum::http::Method;
use axum::middleware::Next;
use axum::response::Response;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::input::MAX_BODY_BYTES;
use super::{ApiError, ApiResult, App};

/// Bodies up to this size are bounded well enough by the number of connections.
const SMALL_BODY_BYTES: u64 = 8 << 10;
const LARGE_BODIES_BYTES: usize = 64 << 20;
const WAIT_FOR_ROOM: Duration = Duration::from_secs(5);

/// Marks a request on a connection past the bound.
#[derive(Clone, Copy)]
pub(crate) struct Overflow;

pub(crate) struct Capacity {
    body_bytes: Arc<Semaphore>,
    cores: Arc<Semaphore>,
}

impl Capacity {
    pub fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            body_bytes: Arc::new(Semaphore::new(LARGE_BODIES_BYTES)),
            cores: Arc::new(Semaphore::new(cores)),
        }
    }
}

pub(super) async fn admit(app: &App, request: Request, next: Next) -> ApiResult<Response> {
    if request.extensions().get::<Overflow>().is_some() && !is_urgent(&request) {
        return Err(ApiError::overloaded());
    }
    let bytes = request.body().size_hint().upper().unwrap_or(u64::MAX).min(MAX_BODY_BYTES as u64);
    if bytes <= SMALL_BODY_BYTES {
        return Ok(next.run(request).await);
    }
    let room =
        timeout(WAIT_FOR_ROOM, app.capacity.body_bytes.clone().acquire_many_owned(bytes as u32))
            .await;
    let room = room.map_err(|_| ApiError::overloaded())?;
    // In a task of its own, so that hanging up does not free the room of what is still queued.
    let answering = tokio::spawn(async move { (next.run(request).await, room).0 });
    Ok(answering.await.map_err(anyhow::Error::from)?)
}

/// What takes authority away, and what tells an operator how the service is.
fn is_urgent(request: &Request) -> bool {
    let route = request.extensions().get::<MatchedPath>().map_or("", MatchedPath::as_str);
    match *request.method() {
        Method::GET => matches!(route, "/healthz" | "/readyz" | "/metrics"),
        Method::POST => matches!(
            route,
            "/passports/{id}/revoke"
                | "/v1/passports/{id}/revoke"
                | "/oauth/revoke"
                | "/v1/principals/{id}/key"
                | "/v1/approvals/{id}/reject"
        ),
        Method::PUT | Method::PATCH => matches!(route, "/v1/policy" | "/v1/principals/{id}"),
        _ => false,
    }
}

impl App {
    /// Runs long work where it holds up nobody's connection, and no more at once than there are cores.
    pub(super) async fn off_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> ApiResult<T> {
        let core = timeout(WAIT_FOR_ROOM * 2, self.capacity.cores.clone().acquire_owned()).await;
        let core = core.map_err(|_| ApiError::overloaded())?;
        Ok(tokio::task::spawn_blocking(move || (work(), core).0)
            .await
            .map_err(anyhow::Error::from)?)
    }
}
