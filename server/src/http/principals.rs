use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use procura_api::{IdentityProvider, NewPrincipal, Page, PageQuery, Principal, PrincipalPatch};
use procura_engine::state::{self, Command, Reply};
use procura_engine::{Name, Role};
use serde::Deserialize;
use uuid::Uuid;

use super::caller::Member;
use super::input::{Body, Params, Segment, optional_scope};
use super::{ApiError, ApiResult, App, Recorded, Shared, paging};
use crate::credentials::api_key;
use crate::store::principals::{self, By};

/// Create a principal
///
/// Needs `admin`. The answer holds the API key, which is never shown again.
#[utoipa::path(post, path = "/v1/principals", tag = "Principals", request_body = NewPrincipal,
    responses((status = 201, description = "The principal, with its API key", body = Principal)))]
pub(super) async fn create_principal(
    State(app): Shared,
    caller: Member,
    body: Body,
) -> ApiResult<(StatusCode, Json<Principal>)> {
    caller.require(Role::Admin)?;
    let NewPrincipal { name, roles, ceiling } = body.parse(&app)?;
    let key = api_key::generate();
    let principal = state::NewPrincipal {
        id: Uuid::now_v7(),
        name: unambiguous(name)?,
        roles: roles.into_iter().collect(),
        ceiling: optional_scope(ceiling)?,
        key_hash: api_key::hash(&key),
    };
    let command = Command::CreatePrincipal { by: caller.key_holder(), principal };
    Ok((StatusCode::CREATED, change(&app, command, Some(key)).await?))
}

/// List principals
///
/// Oldest first. Needs `auditor`.
#[utoipa::path(get, path = "/v1/principals", tag = "Principals", params(PageQuery),
    responses((status = 200, description = "A page of principals", body = Page<Principal>)))]
pub(super) async fn list_principals(
    State(app): Shared,
    caller: Member,
    Params(query): Params<PageQuery>,
) -> ApiResult<Json<Page<Principal>>> {
    caller.require(Role::Auditor)?;
    let window = paging::window(query.cursor.as_deref(), query.limit)?;
    let slice = principals::list(&mut app.store.read().await?, window).await?;
    paging::page(slice, |principal| Ok(view(principal))).map(Json)
}

/// Inspect a principal
///
/// Anyone but oneself needs `auditor`.
#[utoipa::path(get, path = "/v1/principals/{id}", tag = "Principals",
    params(("id" = String, Path, description = "An id, a name, or `me`")),
    responses((status = 200, description = "The principal", body = Principal)))]
pub(super) async fn get_principal(
    State(app): Shared,
    caller: Member,
    reference: Segment,
) -> ApiResult<Json<Principal>> {
    let id = identify(&app, &caller, &reference, Role::Auditor).await?;
    let principal = principals::find(&mut app.store.read().await?, By::Id(id)).await?;
    principal.map(view).map(Json).ok_or_else(|| ApiError::not_found("principal"))
}

/// Change a principal
///
/// Needs `admin`. Disabling a human stops all their agents at once. The last active admin can be
/// neither disabled nor demoted.
#[utoipa::path(patch, path = "/v1/principals/{id}", tag = "Principals", request_body = PrincipalPatch,
    params(("id" = String, Path, description = "An id, a name, or `me`")),
    responses((status = 200, description = "The principal", body = Principal)))]
pub(super) async fn update_principal(
    State(app): Shared,
    caller: Member,
    reference: Segment,
    body: Body,
) -> ApiResult<Json<Principal>> {
    caller.require(Role::Admin)?;
    let PrincipalPatch { disabled, legal_hold, roles, ceiling } = body.parse(&app)?;
    if disabled.is_none() && legal_hold.is_none() && roles.is_none() && ceiling.is_none() {
        return Err(ApiError::invalid(
            "there is nothing to change; give `disabled`, `legal_hold`, `roles` or `ceiling`",
        ));
    }
    let patch = state::PrincipalPatch {
        disabled,
        legal_hold,
        roles: roles.map(|roles| roles.into_iter().collect()),
        ceiling: ceiling.map(optional_scope).transpose()?,
    };
    let id = identify(&app, &caller, &reference, Role::Admin).await?;
    change(&app, Command::UpdatePrincipal { by: caller.key_holder(), id, patch }, None).await
}

/// Replace a principal's API key
///
/// The old key stops working at once; passports are not affected. Anyone but oneself needs `admin`.
#[utoipa::path(post, path = "/v1/principals/{id}/key", tag = "Principals",
    params(("id" = String, Path, description = "An id, a name, or `me`")),
    responses((status = 200, description = "The principal, with its new API key", body = Principal)))]
pub(super) async fn replace_key(
    State(app): Shared,
    caller: Member,
    reference: Segment,
    body: Body,
) -> ApiResult<Json<Principal>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Nothing {}
    let id = identify(&app, &caller, &reference, Role::Admin).await?;
    let Nothing {} = body.parse(&app)?;
    let key = api_key::generate();
    change(
        &app,
        Command::ReplaceKey { by: caller.key_holder(), id, key_hash: api_key::hash(&key) },
        Some(key),
    )
    .await
}

/// The identity provider
///
/// What `procura login` needs for the device flow. 404 if the service has no provider.
#[utoipa::path(get, path = "/v1/identity-provider", tag = "Principals", security(()),
    responses((status = 200, description = "The provider", body = IdentityProvider)))]
pub(super) async fn get_provider(State(app): Shared) -> ApiResult<Json<IdentityProvider>> {
    let none = || {
        ApiError::new(
            StatusCode::NOT_FOUND,
            "not_found",
            "this service has no identity provider; use an API key",
        )
    };
    app.provider.as_ref().map(|provider| Json(provider.for_devices())).ok_or_else(none)
}

async fn identify(app: &App, caller: &Member, reference: &Segment, role: Role) -> ApiResult<Uuid> {
    caller.identify(app, &reference.0, role).await?.ok_or_else(|| ApiError::not_found("principal"))
}

async fn change(
    app: &App,
    command: Command,
    api_key: Option<String>,
) -> ApiResult<Json<Principal>> {
    let Recorded { reply, index, receipt, .. } = app.record(command).await?;
    let Reply::Principal(principal) = reply else {
        return Err(ApiError::unexpected_outcome());
    };
    Ok(Json(Principal { api_key, index, receipt, ..view(*principal) }))
}

fn unambiguous(name: String) -> ApiResult<Name> {
    if Name::is_reserved(&name) {
        return Err(ApiError::invalid(format!(
            "`{name}` is reserved or reads as an id; choose another name"
        )));
    }
    name.try_into().map_err(ApiError::invalid)
}

fn view(principal: procura_engine::Principal) -> Principal {
    Principal {
        federated: principal.is_federated(),
        id: principal.id,
        name: principal.name.to_string(),
        roles: principal.roles.into_iter().collect(),
        disabled: principal.disabled,
        legal_hold: principal.legal_hold,
        ceiling: principal.ceiling.map(|scope| scope.source()),
        created_at: principal.created_at,
        api_key: None,
        index: None,
        receipt: None,
    }
}
