use axum::Json;
use axum::extract::State;
use procura_api::{Policy, PolicyUpdate};
use procura_engine::Role;
use procura_engine::state::Command;

use super::caller::Member;
use super::input::{Body, optional_scope};
use super::{ApiResult, Recorded, Shared};
use crate::store;

/// Read the policy
///
/// Needs `auditor`.
#[utoipa::path(get, path = "/v1/policy", tag = "Policy",
    responses((status = 200, description = "The policy", body = Policy)))]
pub(super) async fn get_policy(State(app): Shared, caller: Member) -> ApiResult<Json<Policy>> {
    caller.require(Role::Auditor)?;
    let scope = store::state::policy(&mut app.store.read().await?).await?;
    Ok(Json(Policy { scope: scope.map(|scope| scope.source()), index: None, receipt: None }))
}

/// Set or remove the policy
///
/// Needs `admin`. It binds every passport from the next entry on, those already issued too. Like
/// any scope it allows only what it lists, so a policy that only forbids starts with `"allow": ["*"]`.
#[utoipa::path(put, path = "/v1/policy", tag = "Policy", request_body = PolicyUpdate,
    responses((status = 200, description = "The new policy", body = Policy)))]
pub(super) async fn set_policy(
    State(app): Shared,
    caller: Member,
    body: Body,
) -> ApiResult<Json<Policy>> {
    caller.require(Role::Admin)?;
    let PolicyUpdate { scope } = body.parse(&app)?;
    let command =
        Command::SetPolicy { by: caller.key_holder(), scope: optional_scope(scope.clone())? };
    let Recorded { index, receipt, .. } = app.record(command).await?;
    Ok(Json(Policy { scope, index, receipt }))
}
