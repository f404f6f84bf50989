//! The HTTP API: a file for each resource.

mod authorize;
mod caller;
mod entries;
mod error;
mod exports;
mod input;
mod log;
mod openapi;
mod paging;
mod passports;
mod policy;
mod principals;
mod rate_limit;
mod status;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::map_response;
use axum::response::Response;
use procura_engine::state::{Above, Command, Need};
use quick_cache::sync::Cache;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use uuid::Uuid;

use self::error::{ApiError, ApiResult};
pub(crate) use self::rate_limit::RateLimit;
use crate::chains::Chains;
use crate::credentials::Redactor;
use crate::keys::Keys;
use crate::metrics::Metrics;
use crate::publisher::Published;
use crate::sequencer::{Committed, Sequencer};
use crate::store::{self, Store};

/// What every handler shares.
pub(crate) struct App {
    pub store: Store,
    pub keys: Arc<Keys>,
    pub redactor: Arc<Redactor>,
    pub chains: Chains,
    /// The policy and ceiling that each human's last check met. Only a guess: the sequencer compares.
    pub last_above: Cache<Uuid, Above>,
    pub sequencer: Sequencer,
    pub published: Published,
    pub rate_limit: RateLimit,
    pub metrics: Metrics,
    pub public_url: String,
}

type Shared = State<Arc<App>>;

/// A command that took effect, with the index and receipt of its entry.
struct Recorded {
    committed: Committed,
    index: Option<u64>,
    receipt: Option<String>,
}

impl App {
    /// The receipt is signed here and not in the sequencer, so that all cores share the work.
    async fn record(&self, command: Command) -> ApiResult<Recorded> {
        let mut committed = self.sequencer.submit(command).await?;
        let (index, receipt) = committed
            .entry
            .take()
            .map(|(index, leaf)| (index, self.keys.log.receipt(&leaf)))
            .unzip();
        Ok(Recorded { committed, index, receipt })
    }

    /// The committed state, for reads and early refusals. Only the sequencer's own is final.
    async fn state_with(&self, needs: Vec<Need>) -> ApiResult<procura_engine::state::State> {
        let mut db = self.store.read().await?;
        let mut state = store::state::open(&mut db).await?;
        store::state::load(&mut db, &mut state, needs).await?;
        Ok(state)
    }
}

pub(crate) fn router(app: Arc<App>) -> Router {
    let (router, document) = OpenApiRouter::with_openapi(openapi::base())
        .routes(routes!(authorize::authorize))
        .routes(routes!(passports::issue_passport, passports::list_passports))
        .routes(routes!(passports::get_passport))
        .routes(routes!(passports::revoke_passport))
        .routes(routes!(principals::create_principal, principals::list_principals))
        .routes(routes!(principals::get_principal, principals::update_principal))
        .routes(routes!(principals::replace_key))
        .routes(routes!(policy::get_policy, policy::set_policy))
        .routes(routes!(entries::list_entries))
        .routes(routes!(entries::get_entry))
        .routes(routes!(entries::get_proof))
        .routes(routes!(exports::export))
        .routes(routes!(log::get_checkpoint))
        .routes(routes!(log::get_consistency))
        .routes(routes!(log::get_tile))
        .routes(routes!(status::health))
        .routes(routes!(status::readiness))
        .routes(routes!(status::metrics))
        .routes(routes!(status::jwks))
        .split_for_parts();
    router
        .merge(openapi::routes(document))
        .fallback(async || {
            ApiError::new(
                StatusCode::NOT_FOUND,
                "not_found",
                "there is no such route; /docs lists them",
            )
        })
        .method_not_allowed_fallback(async |method: Method| {
            let detail =
                format!("this route does not take {method}; the Allow header says what it takes");
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", detail)
        })
        .layer(map_response(guard_headers))
        .with_state(app)
}

/// Runs long work where it holds up nobody's connection.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> ApiResult<T> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(anyhow::Error::from)?)
}

/// Answers hold credentials and users' text, so none is cached or taken for a page by default.
async fn guard_headers(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
