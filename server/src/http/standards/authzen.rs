//! The OpenID AuthZEN Authorization API 1.0.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use procura_api::{AuthorizeRequest, Decision};
use procura_engine::json::{Json, Object};
use procura_engine::{Chain, Request, Role};
use serde_json::{Value, json};

use super::{Question, passport_named, unknown};
use crate::http::authorize::request_of;
use crate::http::caller::Member;
use crate::http::input::Body;
use crate::http::{ApiError, ApiResult, App, Shared};
use crate::store::principals::{self, By};

/// Each is an entry, and may repeat the largest part of the body.
const MAX_EVALUATIONS: usize = 256;

/// One evaluation that is well-formed.
struct Evaluation<'a> {
    subject: [&'a str; 2],
    request: Request,
    context: Option<Json>,
}

/// Evaluate a request (AuthZEN)
///
/// Needs `service`. A subject of type `passport` is a passport's id, and one of type `user` a
/// principal's name. The resource becomes the arguments. It is charged and recorded like any check.
#[utoipa::path(post, path = "/access/v1/evaluation", tag = "Standards", request_body = Object,
    responses((status = 200, description = "`decision`, and in `context` the reasons and the receipt", body = Object)))]
pub(super) async fn evaluate(
    State(app): Shared,
    caller: ApiResult<Member>,
    headers: HeaderMap,
    body: ApiResult<Body>,
) -> Response {
    let work = async {
        let (service, asked) = opened(caller, &headers, body)?;
        single(&app, &service, &asked).await
    };
    answer(work.await)
}

/// Evaluate several requests (AuthZEN)
///
/// Up to 256, in order. `subject`, `action`, `resource` and `context` are defaults for the items of
/// `evaluations`.
#[utoipa::path(post, path = "/access/v1/evaluations", tag = "Standards", request_body = Object,
    responses((status = 200, description = "`evaluations`, in the same order", body = Object)))]
pub(super) async fn evaluate_batch(
    State(app): Shared,
    caller: ApiResult<Member>,
    headers: HeaderMap,
    body: ApiResult<Body>,
) -> Response {
    let work = async {
        let (service, asked) = opened(caller, &headers, body)?;
        let items = match given(&asked, "evaluations").map(Json::as_array) {
            None | Some(Some([])) => return single(&app, &service, &asked).await,
            Some(Some(items)) if items.len() <= MAX_EVALUATIONS => items,
            Some(_) => {
                return Err(ApiError::invalid("`evaluations` must be a list of at most 256 items"));
            }
        };
        let semantic =
            asked.get("options").and_then(|options| given(options, "evaluations_semantic"));
        let last = match semantic.map(Json::as_str) {
            None | Some(Some("execute_all")) => None,
            Some(Some("deny_on_first_deny")) => Some(false),
            Some(Some("permit_on_first_permit")) => Some(true),
            Some(_) => {
                return Err(ApiError::invalid(
                    "`options.evaluations_semantic` must be execute_all, deny_on_first_deny or permit_on_first_permit",
                ));
            }
        };
        let mut answers = Vec::new();
        for item in items {
            let decided =
                async { Evaluation::read(&app, item, &asked)?.decide(&app, &service).await }.await;
            let is_allowed = decided.as_ref().is_ok_and(Decision::is_allowed);
            answers.push(shown(decided));
            if last == Some(is_allowed) {
                break;
            }
        }
        Ok(json!({"evaluations": answers}))
    };
    answer(work.await)
}

/// The decision point's metadata (AuthZEN)
#[utoipa::path(get, path = "/.well-known/authzen-configuration", tag = "Standards", security(()),
    responses((status = 200, description = "The metadata", body = Object)))]
pub(super) async fn authzen_metadata(State(app): Shared) -> axum::Json<Value> {
    let base = &app.public_url;
    axum::Json(json!({
        "policy_decision_point": base,
        "access_evaluation_endpoint": format!("{base}/access/v1/evaluation"),
        "access_evaluations_endpoint": format!("{base}/access/v1/evaluations"),
    }))
}

fn opened(
    caller: ApiResult<Member>,
    headers: &HeaderMap,
    body: ApiResult<Body>,
) -> ApiResult<(Member, Json)> {
    let service = caller?;
    service.require(Role::Service)?;
    let kind =
        headers.get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok()?.split(';').next());
    if !kind.is_some_and(|kind| kind.trim().eq_ignore_ascii_case("application/json")) {
        return Err(ApiError::invalid("send `Content-Type: application/json`"));
    }
    Ok((service, body?.strict()?))
}

/// A subject that cannot be judged is denied. Any other failure is the request's, or the service's.
async fn single(app: &App, service: &Member, asked: &Json) -> ApiResult<Value> {
    match Evaluation::read(app, asked, &Json::Null)?.decide(app, service).await {
        Err(error) if !matches!(error.0.code.as_str(), "not_found" | "holder_bound") => Err(error),
        decided => Ok(shown(decided)),
    }
}

impl<'a> Evaluation<'a> {
    fn read(app: &App, item: &'a Json, defaults: &'a Json) -> ApiResult<Self> {
        let part = |name| match given(item, name).or_else(|| given(defaults, name)) {
            Some(part) if part.as_object().is_none() => {
                Err(ApiError::invalid(format!("`{name}` must be an object")))
            }
            _ if item.as_object().is_none() => {
                Err(ApiError::invalid("an evaluation must be an object"))
            }
            part => Ok(part),
        };
        let text = |name, key| {
            let found = part(name)?.and_then(|part| part.get(key)?.as_str());
            found.ok_or_else(|| ApiError::invalid(format!("`{name}.{key}` must be a string")))
        };
        let properties = |name| match part(name)?.and_then(|part| given(part, "properties")) {
            Some(all) if all.as_object().is_none() => {
                Err(ApiError::invalid(format!("`{name}.properties` must be an object")))
            }
            all => Ok(all.cloned()),
        };
        let subject = [text("subject", "type")?, text("subject", "id")?];
        let (kind, id) = (text("resource", "type")?, text("resource", "id")?);
        let mut request = request_of(app, AuthorizeRequest::new(text("action", "name")?))?;
        let members = match (request.action.text_arguments(), properties("resource")?) {
            // So that `fs.read(/srv/**)` means here what it means everywhere.
            ([main, others @ ..], own) => {
                let others = others
                    .iter()
                    .map(|name| (*name, own.as_ref().and_then(|own| own.get(name)).cloned()));
                others.chain([(*main, Some(id.into()))]).collect()
            }
            ([], own) => {
                vec![("type", Some(kind.into())), ("id", Some(id.into())), ("properties", own)]
            }
        };
        request.args = present(members);
        let context = present(vec![
            ("subject", properties("subject")?),
            ("action", properties("action")?),
            ("context", part("context")?.cloned()),
        ]);
        Ok(Self {
            subject,
            request,
            context: (!context.is_empty()).then_some(Json::Object(context)),
        })
    }

    async fn decide(self, app: &App, service: &Member) -> ApiResult<Decision> {
        let chain = match self.subject {
            ["passport", id] => passport_named(app, id).await?,
            ["user", name] if !name.contains('\0') => {
                let found = principals::find(&mut app.store.read().await?, By::Name(name)).await?;
                Arc::new(Chain::bare(
                    found.ok_or_else(|| unknown("no principal has that name"))?.id,
                ))
            }
            _ => return Err(unknown("`subject.type` must be passport or user")),
        };
        let (request, service) = (&self.request, Some(service.key_holder()));
        Question { chain, request, context: self.context, service, key: None }.decide(app).await
    }
}

fn given<'a>(object: &'a Json, name: &str) -> Option<&'a Json> {
    object.get(name).filter(|value| **value != Json::Null)
}

fn present(members: Vec<(&str, Option<Json>)>) -> Object {
    members.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}

fn shown(decided: ApiResult<Decision>) -> Value {
    match decided {
        Ok(decision) => json!({"decision": decision.is_allowed(), "context": decision}),
        Err(error) => {
            let error = json!({"status": status_of(&error).as_u16(), "code": error.0.code, "message": error.0.detail});
            json!({"decision": false, "context": {"error": error}})
        }
    }
}

fn answer(result: ApiResult<Value>) -> Response {
    match result {
        Ok(value) => axum::Json(value).into_response(),
        Err(error) => {
            let (status, message) = (status_of(&error), error.0.detail.clone());
            error.restyled(status, message)
        }
    }
}

fn status_of(error: &ApiError) -> StatusCode {
    if error.status() == StatusCode::UNPROCESSABLE_ENTITY {
        StatusCode::BAD_REQUEST
    } else {
        error.status()
    }
}
