//! Who is signed in, and whether a form really came from one of our pages.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Redirect, Response};
use procura_engine::Role;
use procura_engine::time::Time;
use procura_ledger::Hash;
use uuid::Uuid;

use super::link;
use crate::http::caller::{Caller, Member};
use crate::http::input::Body;
use crate::http::{ApiError, ApiResult, App};
use crate::store::principals::{self, By};
use crate::store::sessions::{self, Token};

pub(super) struct Session {
    pub member: Member,
    pub token: Token,
    /// Goes into each form. Only who holds the cookie can work it out.
    pub csrf: String,
    pub now: Time,
}

/// A query string or a form.
#[derive(Default)]
pub(super) struct Fields(Vec<(String, String)>);

/// A form that a page of this service sent.
pub(super) struct Form(pub Fields);

/// The same, from someone who is signed in.
pub(super) struct Posted(pub Session, pub Fields);

impl Session {
    pub fn caller(&self) -> Caller {
        Caller::Member(self.member.clone())
    }

    pub fn name(&self) -> &str {
        self.member.0.name.as_str()
    }

    pub fn is_admin(&self) -> bool {
        self.member.0.has(Role::Admin)
    }

    pub fn is_auditor(&self) -> bool {
        self.member.0.has(Role::Auditor)
    }

    async fn of(app: &App, headers: &HeaderMap) -> ApiResult<Option<Self>> {
        let Some(secret) = cookie(app, headers, "session") else { return Ok(None) };
        let (token, now) = (token_of(secret, false), app.clock.now());
        let Some(principal) = sessions::holder(&mut app.store.read().await?, token, now).await?
        else {
            return Ok(None);
        };
        let csrf = Hash::of(&[b"csrf", secret.as_bytes()]).to_hex();
        Ok(Member::try_from(principal).ok().map(|member| Self { member, token, csrf, now }))
    }
}

impl FromRequestParts<Arc<App>> for Session {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Response> {
        let next = parts.uri.path_and_query().map(|next| next.as_str()).filter(|next| *next != "/");
        let sign_in = || {
            Redirect::to(&link("/sign-in", &[("next", next.unwrap_or_default())])).into_response()
        };
        Self::of(app, &parts.headers)
            .await
            .map_err(IntoResponse::into_response)?
            .ok_or_else(sign_in)
    }
}

impl<S: Sync> FromRequestParts<S> for Fields {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> ApiResult<Self> {
        Ok(Self::parse(parts.uri.query().unwrap_or_default().as_bytes()))
    }
}

impl FromRequest<Arc<App>> for Form {
    type Rejection = ApiError;

    async fn from_request(request: Request, app: &Arc<App>) -> ApiResult<Self> {
        if !is_from_our_page(app, request.headers()) {
            return Err(ApiError::forbidden(
                "this form was sent from another site, so nothing was done",
            ));
        }
        Ok(Self(Fields::parse(&Body::from_request(request, app).await?.0)))
    }
}

impl FromRequest<Arc<App>> for Posted {
    type Rejection = ApiError;

    async fn from_request(request: Request, app: &Arc<App>) -> ApiResult<Self> {
        let headers = request.headers().clone();
        let Form(fields) = Form::from_request(request, app).await?;
        let session = Session::of(app, &headers).await?.ok_or_else(|| {
            app.unauthenticated("you are not signed in, so nothing was done. Sign in from another tab, then go back and reload; copy what you typed first")
        })?;
        // Hashing both sides keeps the comparison's time from telling anything.
        if Hash::of(&[fields.get("csrf").as_bytes()]) != Hash::of(&[session.csrf.as_bytes()]) {
            return Err(ApiError::forbidden(
                "this form is from an earlier sign-in, so nothing was done; go back and reload it",
            ));
        }
        Ok(Self(session, fields))
    }
}

impl Fields {
    fn parse(bytes: &[u8]) -> Self {
        Self(url::form_urlencoded::parse(bytes).into_owned().collect())
    }

    /// Empty if it is not there.
    pub fn get(&self, name: &str) -> &str {
        self.all(name).next().unwrap_or_default()
    }

    pub fn given(&self, name: &str) -> Option<String> {
        Some(self.get(name).trim()).filter(|value| !value.is_empty()).map(str::to_owned)
    }

    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let name = name.to_owned();
        self.0.iter().filter(move |(own, _)| *own == name).map(|(_, value)| value.as_str())
    }
}

/// Principals' names, each looked up once. Only for ids in what the reader may already see.
#[derive(Default)]
pub(super) struct Names(HashMap<Uuid, String>);

impl Names {
    pub async fn of(&mut self, app: &App, id: Uuid) -> ApiResult<String> {
        if let Some(name) = self.0.get(&id) {
            return Ok(name.clone());
        }
        let found = principals::find(&mut app.store.read().await?, By::Id(id)).await?;
        let name =
            found.map_or_else(|| "system".to_owned(), |principal| principal.name.to_string());
        self.0.insert(id, name.clone());
        Ok(name)
    }
}

pub(super) fn token_of(secret: &str, is_link: bool) -> Token {
    Token { hash: Hash::of(&[secret.as_bytes()]).0, is_link }
}

pub(super) fn cookie<'a>(app: &App, headers: &'a HeaderMap, purpose: &str) -> Option<&'a str> {
    let start = format!("{}=", cookie_name(app, purpose));
    let lines = headers.get_all(header::COOKIE).into_iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(';')).find_map(|pair| pair.trim().strip_prefix(&start))
}

/// `Lax`, so that an approval's link from a chat finds its reader signed in.
pub(super) fn set_cookie(
    app: &App,
    purpose: &str,
    value: &str,
    seconds: i64,
) -> [(header::HeaderName, String); 1] {
    let secure = if is_https(app) { "; Secure" } else { "" };
    [(
        header::SET_COOKIE,
        format!(
            "{}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}",
            cookie_name(app, purpose)
        ),
    )]
}

/// Browsers share cookies between ports, so each log has names of its own.
fn cookie_name(app: &App, purpose: &str) -> String {
    let first_key = app.keys().log_keys.first().map(|key| key.public_bytes()).unwrap_or_default();
    let prefix = if is_https(app) { "__Host-" } else { "" };
    format!(
        "{prefix}procura_{purpose}_{}",
        hex::encode(first_key.first_chunk::<4>().unwrap_or(&[0; 4]))
    )
}

fn is_https(app: &App) -> bool {
    app.public_url.starts_with("https:")
}

/// A request with neither header is not a browser's, and so carries nobody's cookie unasked.
fn is_from_our_page(app: &App, headers: &HeaderMap) -> bool {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    match (text("sec-fetch-site"), text("origin")) {
        (Some(site), _) => site == "same-origin",
        (_, Some(origin)) => {
            origin == app.public_url
                || origin.split_once("://").is_some_and(|(_, host)| Some(host) == text("host"))
        }
        _ => true,
    }
}
