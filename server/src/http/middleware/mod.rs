//! What every request passes through before it reaches a door.

pub(super) mod observe;
pub(super) mod overload;
mod routes;

use axum::extract::Request;
use axum::handler::Handler;
use axum::middleware::Next;
use axum::response::Response;

use super::{AppState, api};

/// Says what answers a request once it is admitted.
pub(super) enum Destination {
    Routed(Next),
    /// The route for checks, which is reached without the router.
    Authorize(AppState),
}

impl Destination {
    async fn run(self, request: Request) -> Response {
        match self {
            Self::Routed(next) => next.run(request).await,
            Self::Authorize(state) => api::authorize.call(request, state).await,
        }
    }
}
