use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use chrono::Utc;
use procura_api::{
    ChainLink, IssuedPassport, NewPassport, Page, Passport, PassportQuery, PassportStatus,
    Revocation, RevokeRequest, Warning,
};
use procura_engine::state::{Above, Change, Command, Need, Refusal};
use procura_engine::{Chain, Role, Scope, Terms, Widening, find_widenings};
use uuid::Uuid;

use super::caller::{Caller, unknown_principal};
use super::input::{Body, Params, Segment, note};
use super::{ApiError, ApiResult, App, Recorded, Shared, off_thread, paging};
use crate::store::passports::Selection;
use crate::store::{self, Window};

const TOO_WIDE: &str = "scope_too_wide";

/// Issue or delegate a passport
///
/// With an API key this issues a root passport; with a passport it delegates. A scope that allows
/// something that an earlier link has no rule for is refused as `scope_too_wide`, with an example,
/// unless `intersect` is set.
#[utoipa::path(post, path = "/v1/passports", tag = "Passports", request_body = NewPassport,
    responses((status = 201, description = "The passport, with its token", body = IssuedPassport)))]
pub(super) async fn issue_passport(
    State(app): Shared,
    caller: Caller,
    body: Body,
) -> ApiResult<(StatusCode, Json<IssuedPassport>)> {
    let asked: NewPassport = body.parse(&app)?;
    let (human, above) = authority_for(&app, &caller, asked.on_behalf_of.as_deref()).await?;
    let agent = asked.agent.try_into().map_err(ApiError::invalid)?;
    let purpose = note("purpose", asked.purpose)?;
    let source = match (asked.scope, asked.preset, asked.workspace) {
        (Some(scope), None, None) => scope,
        (None, Some(preset), Some(workspace)) => {
            preset.scope(&workspace).map_err(ApiError::invalid)?
        }
        _ => return Err(ApiError::invalid("give either `scope`, or `preset` with `workspace`")),
    };
    let terms = Box::new(Terms::new(
        agent,
        purpose,
        Scope::parse(source)?,
        asked.ttl_seconds,
        asked.max_depth,
    )?);

    let parent = if let Caller::Agent(parent) = &caller { Some(parent.clone()) } else { None };
    let (widenings, terms) = off_thread(move || {
        let earlier =
            [above.links(), parent.as_deref().map(Chain::links).unwrap_or_default()].concat();
        (find_widenings(terms.scope(), &earlier), terms)
    })
    .await?;
    let warnings: Vec<Warning> = widenings.into_iter().map(warning).collect();
    if let Some(first) = warnings.first().filter(|_| !asked.intersect && asked.preset.is_none()) {
        let detail = format!(
            "{}. Narrow the rule, or give `intersect` (--intersect) to issue it all the same",
            first.message
        );
        let mut error = ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, TOO_WIDE, detail);
        error.0.example.clone_from(&first.example);
        return Err(error);
    }

    let id = Uuid::now_v7();
    let command = match caller {
        Caller::Member(member) => Command::Issue { by: member.key_holder(), human, id, terms },
        Caller::Agent(parent) => Command::Delegate { parent, id, terms },
    };
    let Recorded { committed, index, receipt } = app.record(command).await?;
    let (Some(Change::Issued(chain)), Some(index), Some(receipt)) =
        (committed.change, index, receipt)
    else {
        return Err(ApiError::unexpected_outcome());
    };
    let passport = chain.holder();
    let issued = IssuedPassport {
        id,
        token: app.keys.passport.sign(&chain, &app.public_url)?,
        human,
        agent: passport.agent.to_string(),
        parent: passport.parent,
        expires_at: passport.expires_at,
        max_depth: passport.max_depth,
        warnings,
        index,
        receipt,
    };
    Ok((StatusCode::CREATED, Json(issued)))
}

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
        store::passports::list(&mut *app.store.read().await?, selection, Utc::now(), window)
            .await?;
    paging::page(slice, Ok).map(Json)
}

/// Inspect a passport
#[utoipa::path(get, path = "/v1/passports/{id}", tag = "Passports", params(("id" = Uuid, Path)),
    responses((status = 200, description = "The passport, with its scope and chain", body = Passport)))]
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
        &mut *app.store.read().await?,
        selection,
        Utc::now(),
        Window { start: 0, limit: 1 },
    )
    .await?;
    let passport =
        found.items.pop().filter(|_| is_visible).ok_or_else(|| ApiError::not_found("passport"))?;
    let links = chain.passports().map(|link| ChainLink {
        id: link.id,
        agent: link.agent.to_string(),
        expires_at: link.expires_at,
        scope: link.scope.source().clone(),
    });
    Ok(Json(Passport {
        scope: Some(chain.holder().scope.source().clone()),
        chain: links.collect(),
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
    let descendants =
        store::passports::count_descendants(&mut *app.store.read().await?, id).await?;
    Ok(Json(Revocation { id, status: PassportStatus::Revoked, descendants, index, receipt }))
}

/// The human behind a new passport, and the links above it. A caller that
/// may not issue is turned away here, before its scope is looked at.
async fn authority_for(
    app: &App,
    caller: &Caller,
    on_behalf_of: Option<&str>,
) -> ApiResult<(Uuid, Above)> {
    match (caller, on_behalf_of) {
        (Caller::Agent(_), Some(_)) => Err(ApiError::forbidden(
            "a passport delegates for its own human; leave `on_behalf_of` out",
        )),
        (Caller::Agent(parent), None) => {
            let state = app.state_with(Need::of_chain(parent).collect()).await?;
            state.may_delegate(parent, Utc::now())?;
            Ok((parent.holder().human, state.above(parent.holder().human)?))
        }
        (Caller::Member(member), _) => {
            let reference = on_behalf_of.unwrap_or(super::caller::ME);
            let human = member
                .identify(app, reference, Role::Issuer)
                .await?
                .ok_or_else(|| unknown_principal(reference))?;
            let state =
                app.state_with(vec![Need::Principal(member.0.id), Need::Principal(human)]).await?;
            match state.may_issue(member.key_holder(), human) {
                Err(Refusal::NotFound(_)) => Err(unknown_principal(reference)),
                other => Ok((human, other.and_then(|()| state.above(human))?)),
            }
        }
    }
}

async fn find(app: &App, id: &Segment) -> ApiResult<Arc<Chain>> {
    app.chains
        .by_id(id.parse("a passport's id")?)
        .await?
        .ok_or_else(|| ApiError::not_found("passport"))
}

fn warning(Widening { rule, link, example, message }: Widening) -> Warning {
    let example = procura_engine::json::Json::object([
        ("action", example.action.as_str().into()),
        ("args", procura_engine::json::Json::Object(example.args)),
    ]);
    Warning {
        code: TOO_WIDE.to_owned(),
        message,
        rule: Some(rule),
        link: Some(link),
        example: Some(example),
    }
}
