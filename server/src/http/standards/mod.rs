//! Standard protocols, each a translation onto the API's own checks and commands.

mod authzen;
mod oap;
mod oauth;
mod oauth_request;

use std::sync::Arc;

use procura_api::Decision;
use procura_engine::json::Json;
use procura_engine::state::{Check, Enforce, IdempotencyKey, Intent, KeyHolder};
use procura_engine::{ApprovalStatus, Chain, Request};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::authorize::{decide, enforcement};
use super::binding::require_unbound;
use super::{ApiError, ApiResult, App};

pub(super) fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
        .routes(routes!(authzen::evaluate))
        .routes(routes!(authzen::evaluate_batch))
        .routes(routes!(authzen::authzen_metadata))
        .routes(routes!(oap::verify))
        .routes(routes!(oap::oap_keys))
        .routes(routes!(oauth::exchange))
        .routes(routes!(oauth::introspect))
        .routes(routes!(oauth::revoke_token))
        .routes(routes!(oauth::oauth_metadata))
}

/// A check from a client that knows nothing of approvals.
struct Question<'a> {
    chain: Arc<Chain>,
    request: &'a Request,
    context: Option<Json>,
    service: Option<KeyHolder>,
    key: Option<IdempotencyKey>,
}

impl Question<'_> {
    /// If a human has approved this very request, that approval is presented.
    async fn decide(&self, app: &App) -> ApiResult<Decision> {
        app.admit_check(&self.chain)?;
        let check = |approval| Check {
            chain: self.chain.clone(),
            request: self.request.clone(),
            context: self.context.clone(),
            service: self.service,
            intent: Intent::Enforce(Enforce { approval, ..enforcement(app, self.key) }),
        };
        let decision = decide(app, check(None)).await?;
        match decision.approval.as_ref().filter(|open| open.status == ApprovalStatus::Approved) {
            Some(given) => decide(app, check(Some(given.id))).await,
            None => Ok(decision),
        }
    }
}

/// For a service that names a passport and has not been shown it.
async fn passport_named(app: &App, id: &str) -> ApiResult<Arc<Chain>> {
    let found = match id.parse() {
        Ok(id) => app.chains.by_id(id).await?,
        Err(_) => None,
    };
    let chain = found.ok_or_else(|| {
        unknown(
            "there is no such passport; give the `id` that this service gave when it issued one",
        )
    })?;
    require_unbound(&chain).map(|()| chain)
}

fn unknown(detail: &str) -> ApiError {
    ApiError::new(axum::http::StatusCode::NOT_FOUND, "not_found", detail)
}
