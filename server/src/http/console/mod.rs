//! The console. Each page calls the API's own handlers, and so meets the same permission checks.

mod approvals;
mod entry;
mod filters;
mod ledger;
mod overview;
mod passports;
mod people;
mod policy;
mod session;
mod sign_in;

use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::map_response;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use procura_api::Problem;

pub(crate) use self::sign_in::sign_in_link;
use super::input::Body;
use super::{ApiError, ApiResult, App};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub(super) fn routes() -> Router<Arc<App>> {
    let asset = |kind: &'static str, text: &'static str| {
        get(async move || {
            ([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "max-age=300")], text)
        })
    };
    Router::new()
        .route("/", get(overview::show))
        .route("/sign-in", get(sign_in::form).post(sign_in::enter))
        .route("/sign-in/provider", get(sign_in::go_to_provider))
        .route("/sign-in/callback", get(sign_in::come_back).post(sign_in::enter_by_code))
        .route("/sign-out", post(sign_in::leave))
        .route("/approvals", get(approvals::inbox))
        .route("/approvals/pending", get(approvals::pending))
        .route("/approvals/{id}", get(approvals::show).post(approvals::answer))
        .route("/passports", get(passports::list))
        .route("/passports/new", get(passports::form).post(passports::issue))
        .route("/passports/{id}", get(passports::show))
        .route("/passports/{id}/revoke", get(passports::confirm).post(passports::revoke))
        .route("/ledger", get(ledger::list))
        .route("/ledger/export", post(ledger::export))
        .route("/ledger/lineage", get(entry::lineage))
        .route("/ledger/{index}", get(entry::show))
        .route("/ledger/{index}/proof", get(entry::proof))
        .route("/ledger/{index}/manifest", get(entry::manifest))
        .route("/policy", get(policy::show).post(policy::submit))
        .route("/people", get(people::list).post(people::add))
        .route("/people/{id}", post(people::change))
        .route(
            "/assets/console.css",
            asset("text/css", include_str!("../../../assets/console.css")),
        )
        .route(
            "/assets/console.js",
            asset("text/javascript", include_str!("../../../assets/console.js")),
        )
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("../../../assets/icon.svg")))
        .layer(map_response(async |response| finish(response)))
}

/// The error as a page, if a browser asks.
pub(super) fn for_browsers(headers: &HeaderMap, error: ApiError) -> Response {
    let accepted = headers.get(header::ACCEPT).and_then(|value| value.to_str().ok());
    let response = error.into_response();
    if accepted.is_some_and(|kinds| kinds.starts_with("text/html")) {
        finish(response)
    } else {
        response
    }
}

fn finish(mut response: Response) -> Response {
    #[derive(Template)]
    #[template(path = "error.html")]
    struct Trouble {
        problem: Box<Problem>,
    }
    if let Some(problem) = response.extensions_mut().remove::<Box<Problem>>() {
        *response.body_mut() = Trouble { problem }.render().unwrap_or_default().into();
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("text/html; charset=utf-8"));
        headers.remove(header::CONTENT_LENGTH);
    }
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("same-origin"));
    response
}

fn page(template: impl Template) -> ApiResult<Response> {
    Ok(Html(template.render().map_err(anyhow::Error::from)?).into_response())
}

/// A page that shows a form again, with the status of what went wrong in it, if anything did.
fn page_after(error: Option<&ApiError>, template: impl Template) -> ApiResult<Response> {
    let status = error.and_then(|error| StatusCode::from_u16(error.0.status).ok());
    Ok((status.unwrap_or(StatusCode::OK), page(template)?).into_response())
}

/// What a handler of the API would have been sent.
fn body(value: impl serde::Serialize) -> ApiResult<Body> {
    Ok(Body(serde_json::to_vec(&value).map_err(anyhow::Error::from)?))
}

/// `name` is ours, never a user's.
fn download(name: &str, content: impl IntoResponse) -> Response {
    ([(header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\""))], content)
        .into_response()
}

/// Leaves out the fields that are empty.
fn link(path: &str, fields: &[(&str, &str)]) -> String {
    let given = fields.iter().filter(|(_, value)| !value.is_empty());
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
}
