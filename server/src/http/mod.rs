//! The three doors onto the service: the JSON API, the console and the standards.
//!
//! A door translates between its protocol and the operations of [`crate::service`], and never
//! calls another door. The other modules here are what the doors share.

mod api;
mod console;
mod error;
mod export_response;
mod extract;
pub(crate) mod listener;
mod middleware;
mod openapi;
mod standards;
mod sub_path;
pub(crate) mod tls;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{FromRef, Request, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::from_fn_with_state;
use axum::response::Response;
use hyper::body::Incoming;
use hyper::service::Service as _;
use hyper_util::service::TowerToHyperService;
use utoipa_axum::router::OpenApiRouter;

use self::error::ApiError;
use self::middleware::Destination;
use self::middleware::observe::{observe, observe_routed};
use crate::service::{Error, Service};

const AUTHORIZE_ROUTE: &str = "/v1/authorize";

/// What every handler and extractor is given.
#[derive(Clone)]
struct AppState {
    service: Arc<Service>,
    body_timeout: Duration,
}

type ServiceState = State<Arc<Service>>;

impl FromRef<AppState> for Arc<Service> {
    fn from_ref(state: &AppState) -> Self {
        state.service.clone()
    }
}

/// Answers the requests for every door.
pub(crate) struct Doors {
    router: TowerToHyperService<Router>,
    /// This is set unless a sub-path makes every answer pass through the router.
    direct: Option<AppState>,
}

impl Doors {
    pub fn new(service: Arc<Service>, body_timeout: Duration) -> Self {
        let state = AppState { service, body_timeout };
        let (_, base) = sub_path::origin_and_path(&state.service);
        let router = TowerToHyperService::new(router(state.clone(), base));
        Self { router, direct: base.is_empty().then_some(state) }
    }

    /// Routing would be a twentieth of a check's cost, so checks go straight to the middleware.
    async fn answer(&self, request: Request<Incoming>) -> Result<Response, Infallible> {
        let is_check = request.method() == Method::POST && request.uri().path() == AUTHORIZE_ROUTE;
        let Some(state) = self.direct.as_ref().filter(|_| is_check) else {
            return self.router.call(request).await;
        };
        let next = Destination::Authorize(state.clone());
        Ok(observe(state, AUTHORIZE_ROUTE, request.map(Body::new), next).await)
    }
}

fn router(state: AppState, base: &str) -> Router {
    let (router, document) = OpenApiRouter::with_openapi(openapi::base())
        .merge(api::routes())
        .merge(standards::routes())
        .split_for_parts();
    let router = router
        .merge(openapi::routes(document, base))
        .merge(console::routes())
        .fallback(async |headers: HeaderMap| {
            let error = Error::NotFound("there is no such route; /docs lists them");
            console::for_browsers(&headers, error.into())
        })
        .method_not_allowed_fallback(async |method: Method| {
            let detail =
                format!("this route does not take {method}; the Allow header says what it takes");
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", detail)
        })
        .layer(from_fn_with_state(state.clone(), observe_routed))
        .with_state(state);
    sub_path::mount(router, base)
}
