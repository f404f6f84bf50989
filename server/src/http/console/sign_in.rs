use anyhow::Context;
use askama::Template;
use axum::extract::State;
use axum::response::{IntoResponse, Redirect, Response};
use chrono::TimeDelta;
use procura_engine::Principal;
use uuid::Uuid;

use super::session::{Fields, Form, Posted, set_cookie, token_of};
use super::{filters, page_after};
use crate::http::caller::Member;
use crate::http::{ApiError, ApiResult, App, Shared};
use crate::store::principals::{self, By};
use crate::store::sessions;

const SESSION: TimeDelta = TimeDelta::hours(12);
const LINK: TimeDelta = TimeDelta::hours(1);

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    next: &'a str,
    link: &'a str,
    /// The approval that the visitor came for.
    approval: Option<Uuid>,
    error: Option<&'a ApiError>,
}

pub(crate) async fn sign_in_link(app: &App, name: &str) -> anyhow::Result<String> {
    let principal = principals::find(&mut app.store.read().await?, By::Name(name)).await?;
    let secret = open(app, &principal.context("there is no such principal")?, true).await?;
    Ok(format!("{}/sign-in?link={secret}", app.public_url))
}

/// A link only shows a button, so that a preview of it does not use it up.
pub(super) async fn form(query: Fields) -> ApiResult<Response> {
    show(query.get("next"), query.get("link"), None)
}

pub(super) async fn enter(State(app): Shared, Form(form): Form) -> ApiResult<Response> {
    let member = match form.given("link") {
        Some(link) => use_link(&app, &link).await,
        None => app.holder_of_key(form.get("key").trim()).await,
    };
    match member {
        Ok(member) => admit(&app, &member, form.get("next")).await,
        Err(error) => show(form.get("next"), "", Some(&error)),
    }
}

pub(super) async fn leave(State(app): Shared, Posted(session, _): Posted) -> ApiResult<Response> {
    let mut db = app.store.write().await?;
    sessions::close(&mut db, session.token).await?;
    db.commit().await?;
    Ok((set_cookie(&app, "session", "", 0), Redirect::to("/sign-in")).into_response())
}

async fn admit(app: &App, member: &Member, next: &str) -> ApiResult<Response> {
    let secret = open(app, &member.0, false).await?;
    let is_ours = next.starts_with('/')
        && !next.starts_with("//")
        && next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    let cookie = set_cookie(app, "session", &secret, SESSION.num_seconds());
    Ok((cookie, Redirect::to(if is_ours { next } else { "/" })).into_response())
}

fn show(next: &str, link: &str, error: Option<&ApiError>) -> ApiResult<Response> {
    let approval = next.strip_prefix("/approvals/").and_then(|id| id.parse().ok());
    page_after(error, SignIn { next, link, approval, error })
}

async fn open(app: &App, principal: &Principal, is_link: bool) -> anyhow::Result<String> {
    let (secret, now) = (hex::encode(rand::random::<[u8; 32]>()), app.clock.now());
    let mut db = app.store.write().await?;
    sessions::open(
        &mut db,
        token_of(&secret, is_link),
        principal,
        now,
        now + if is_link { LINK } else { SESSION },
    )
    .await?;
    db.commit().await.map(|()| secret)
}

async fn use_link(app: &App, secret: &str) -> ApiResult<Member> {
    let token = token_of(secret, true);
    let spent = || {
        app.unauthenticated(
            "this link has been used, or is over an hour old; sign in with an API key",
        )
    };
    // Looked at first without the write lock, which strangers must not be able to take.
    sessions::holder(&mut app.store.read().await?, token, app.clock.now())
        .await?
        .ok_or_else(spent)?;
    let mut db = app.store.write().await?;
    let principal = sessions::holder(&mut db, token, app.clock.now()).await?;
    sessions::close(&mut db, token).await?;
    db.commit().await?;
    principal.ok_or_else(spent)?.try_into()
}
