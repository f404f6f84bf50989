use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use procura_api::{
    Budget, ChainLink, Page, Passport, PassportQuery, PassportStatus, Revocation, RevokeRequest,
};
use procura_engine::Chain;
use procura_engine::state::{Balance, Command, Need, Refusal};

use super::caller::Caller;
use super::input::{Body, Params, Segment, note};
use super::{ApiError, ApiResult, App, Recorded, Shared, paging};
use crate::store::passports::Selection;
use crate::store::{self, Window};

/// List passports
///
/// Oldest first. A principal sees its own, an `auditor` all, and a passport itself and its descendants.
#[utoipa::path(get, path = "/v1/passports", tag = "Passports", params(PassportQuery),
    responses((status = 200, description = "A page of passports", body = Page<Passport>)))]
pub(super) async fn list_passports(
    State(app): Shared,
    caller: Caller,
    Params(query): Params<PassportQuery>,
) -> ApiResult<Json<Page<Passport>>> {
    caller.require_standing(&app).await?;
    let window = paging::window(query.cursor.as_deref(), query.limit)?;
    let mut selection =
        Selection { agent: query.agent.as_deref(), status: query.status, ..Selection::default() };
    match (&caller, query.human.as_deref()) {
        (Caller::Member(member), asked) => {
            selection.human = member.human_filter(&app, asked).await?
        }
        (Caller::Agent(own), asked)
            if asked.is_none_or(|asked| asked.parse() == Ok(own.holder().human)) =>
        {
            selection.family_of = Some(own.holder().id);
        }
        (Caller::Agent(_), _) => {
            return Err(ApiError::forbidden(
                "a passport sees only itself and its descendants; leave `human` out",
            ));
        }
    }
    let slice =
        store::passports::list(&mut app.store.scan().await?, selection, app.clock.now(), window)
            .await?;
    paging::page(slice, Ok).map(Json)
}

/// Inspect a passport
#[utoipa::path(get, path = "/v1/passports/{id}", tag = "Passports", params(("id" = Uuid, Path)),
    responses((status = 200, description = "The passport, with its scope, chain and budgets", body = Passport)))]
pub(super) async fn get_passport(
    State(app): Shared,
    caller: Caller,
    id: Segment,
) -> ApiResult<Json<Passport>> {
    caller.require_standing(&app).await?;
    let chain = find(&app, &id).await?;
    let is_visible = match &caller {
        Caller::Member(member) => member.may_read(chain.holder().human),
        Caller::Agent(own) => chain.contains(own.holder().id),
    };
    let selection = Selection { id: Some(chain.holder().id), ..Selection::default() };
    let mut found = store::passports::list(
        &mut app.store.read().await?,
        selection,
        app.clock.now(),
        Window { start: 0, limit: 1 },
    )
    .await?;
    let passport =
        found.items.pop().filter(|_| is_visible).ok_or_else(|| ApiError::not_found("passport"))?;
    // The chain may come from a cache that an erasure has not reached.
    let standing = app
        .state_with(Need::of_chain(&chain).collect())
        .await?
        .require_standing(&chain, app.clock.now());
    if matches!(standing, Err(Refusal::Erased)) {
        return Ok(Json(passport));
    }
    let links = chain.passports().map(|link| ChainLink {
        id: link.id,
        agent: link.agent.to_string(),
        expires_at: link.expires_at,
        scope: link.scope.source(),
    });
    Ok(Json(Passport {
        scope: Some(chain.holder().scope.source()),
        chain: links.collect(),
        budgets: Some(budgets(&app, &chain).await?),
        ..passport
    }))
}

/// Revoke a passport and its descendants
///
/// No allow for any of them follows this in the ledger. Repeating it changes nothing.
#[utoipa::path(post, path = "/v1/passports/{id}/revoke", tag = "Passports", params(("id" = Uuid, Path)),
    request_body = Option<RevokeRequest>,
    responses((status = 200, description = "The passport is revoked", body = Revocation)))]
pub(super) async fn revoke_passport(
    State(app): Shared,
    caller: Caller,
    id: Segment,
    body: Body,
) -> ApiResult<Json<Revocation>> {
    let reason = note("reason", body.parse::<RevokeRequest>(&app)?.reason)?;
    let target = find(&app, &id).await?;
    let id = target.holder().id;
    let Recorded { index, receipt, .. } =
        app.record(Command::Revoke { by: caller.actor(), target, reason }).await?;
    let descendants = store::passports::count_descendants(&mut app.store.read().await?, id).await?;
    Ok(Json(Revocation { id, status: PassportStatus::Revoked, descendants, index, receipt }))
}

async fn find(app: &App, id: &Segment) -> ApiResult<Arc<Chain>> {
    app.chains
        .by_id(id.parse("a passport's id")?)
        .await?
        .ok_or_else(|| ApiError::not_found("passport"))
}

pub(super) async fn budgets(app: &App, chain: &Chain) -> ApiResult<Vec<Budget>> {
    let human = chain.holder().human;
    let above = app.state_with(vec![Need::Principal(human)]).await?.above(human)?;
    let state = app.state_with(Need::of_budgets(&above, chain)).await?;
    let view = |Balance { link, action, sum, per, max, left, refills_at }| Budget {
        link,
        action,
        sum,
        per: per.to_owned(),
        max: max.to_string(),
        left: left.to_string(),
        refills_at,
    };
    Ok(state.balances(&above, chain, app.clock.now())?.into_iter().map(view).collect())
}
