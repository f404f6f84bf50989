//! The OpenID AuthZEN Authorization API 1.0.

use std::time::Instant;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use procura_api::{AuthorizeRequest, Decision};
use procura_engine::Request;
use procura_engine::json::{Json, Object};
use serde_json::{Value, json};

use crate::http::ServiceState;
use crate::http::error::{ApiError, ApiResult};
use crate::http::extract::{Body, TraceHeader};
use crate::service::admission::LARGE_PARSED_BYTES;
use crate::service::caller::{ActivePrincipal, Caller};
use crate::service::checks::{CheckSubject, RequestInContext, request_of};
use crate::service::permissions::Permission;
use crate::service::{Error, Service};

/// Each evaluation is an entry, and may repeat the largest part of the body.
const MAX_EVALUATIONS: usize = 256;
/// A batch holds its turn until it ends, and others' large requests and reads may be waiting.
const MAX_REPEATED_BYTES: usize = 256 << 20;

/// One evaluation that is well-formed.
struct AccessEvaluation<'a> {
    subject: [&'a str; 2],
    request: Request,
    context: Option<Json>,
}

/// Evaluate a request (AuthZEN)
///
/// Needs `service`. A subject of type `passport` is a passport's id, and one of type `user` a
/// principal's name. The resource becomes the arguments. It is charged and recorded like any check.
#[utoipa::path(post, path = "/access/v1/evaluation", tag = "Standards", request_body = Object, params(TraceHeader),
    responses((status = 200, description = "`decision`, and in `context` the reasons and the receipt", body = Object)))]
pub(super) async fn evaluate(
    State(service): ServiceState,
    caller: ApiResult<ActivePrincipal>,
    headers: HeaderMap,
    body: ApiResult<Body>,
) -> Response {
    let work = async {
        let (caller, asked) = read_request(caller, &headers, body)?;
        let trace = TraceHeader::of(&headers);
        evaluate_one(&service, &caller, &asked, &trace).await
    };
    respond(work.await)
}

/// Evaluate several requests (AuthZEN)
///
/// Up to 256, in order. `subject`, `action`, `resource` and `context` are defaults for the items of
/// `evaluations`.
#[utoipa::path(post, path = "/access/v1/evaluations", tag = "Standards", request_body = Object, params(TraceHeader),
    responses((status = 200, description = "`evaluations`, in the same order", body = Object)))]
pub(super) async fn evaluate_batch(
    State(service): ServiceState,
    caller: ApiResult<ActivePrincipal>,
    headers: HeaderMap,
    body: ApiResult<Body>,
) -> Response {
    let work = async {
        let (caller, asked) = read_request(caller, &headers, body)?;
        let trace = TraceHeader::of(&headers);
        let items = match given(&asked, "evaluations").map(Json::as_array) {
            None | Some(Some([])) => return evaluate_one(&service, &caller, &asked, &trace).await,
            Some(Some(items)) if items.len() <= MAX_EVALUATIONS => items,
            Some(_) => {
                return Err(ApiError::invalid("`evaluations` must be a list of at most 256 items"));
            }
        };
        let semantic =
            asked.get("options").and_then(|options| given(options, "evaluations_semantic"));
        let stop_at = match semantic.map(Json::as_str) {
            None | Some(Some("execute_all")) => None,
            Some(Some("deny_on_first_deny")) => Some(false),
            Some(Some("permit_on_first_permit")) => Some(true),
            Some(_) => {
                return Err(ApiError::invalid(
                    "`options.evaluations_semantic` must be execute_all, deny_on_first_deny or permit_on_first_permit",
                ));
            }
        };
        let defaults_bytes = Json::parsed_size(defaults_of(&asked).as_bytes());
        let most = (MAX_REPEATED_BYTES / defaults_bytes.max(1)).max(1);
        if items.len() > most {
            return Err(ApiError::invalid(format!(
                "the defaults are too large to repeat so often; send at most {most} `evaluations` with them"
            )));
        }
        let mut answers = Vec::new();
        for item in items {
            let start = Instant::now();
            let decided = decide(&service, &caller, [item, &asked], &trace).await;
            let is_allowed = decided.as_ref().is_ok_and(Decision::is_allowed);
            answers.push(evaluation_result(decided));
            if stop_at == Some(is_allowed) {
                break;
            }
            if defaults_bytes > LARGE_PARSED_BYTES {
                service.rest_after(start.elapsed()).await;
            }
        }
        Ok(json!({"evaluations": answers}))
    };
    respond(work.await)
}

/// The decision point's metadata (AuthZEN)
#[utoipa::path(get, path = "/.well-known/authzen-configuration", tag = "Standards", security(()),
    responses((status = 200, description = "The metadata", body = Object)))]
pub(super) async fn authzen_metadata(State(service): ServiceState) -> axum::Json<Value> {
    let base = &service.public_url;
    axum::Json(json!({
        "policy_decision_point": base,
        "access_evaluation_endpoint": format!("{base}/access/v1/evaluation"),
        "access_evaluations_endpoint": format!("{base}/access/v1/evaluations"),
    }))
}

fn read_request(
    caller: ApiResult<ActivePrincipal>,
    headers: &HeaderMap,
    body: ApiResult<Body>,
) -> ApiResult<(ActivePrincipal, Json)> {
    let caller = caller?;
    caller.require(Permission::CheckForOthers)?;
    let kind =
        headers.get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok()?.split(';').next());
    if !kind.is_some_and(|kind| kind.trim().eq_ignore_ascii_case("application/json")) {
        return Err(ApiError::invalid("send `Content-Type: application/json`"));
    }
    Ok((caller, Json::Object(body?.json_object()?)))
}

/// A subject that cannot be judged is denied. Any other failure is the request's, or the service's.
async fn evaluate_one(
    service: &Service,
    caller: &ActivePrincipal,
    asked: &Json,
    trace: &TraceHeader,
) -> ApiResult<Value> {
    match decide(service, caller, [asked, &Json::Null], trace).await {
        Err(error) if !matches!(error.code(), "not_found" | "holder_bound") => Err(error),
        decided => Ok(evaluation_result(decided)),
    }
}

impl<'a> AccessEvaluation<'a> {
    fn read(service: &Service, item: &'a Json, defaults: &'a Json) -> ApiResult<Self> {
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
        let kind = text("resource", "type")?;
        let id = text("resource", "id")?;
        let mut request = request_of(service, AuthorizeRequest::new(text("action", "name")?))?;
        let members = match (request.action.text_arguments(), properties("resource")?) {
            // This makes `fs.read(/srv/**)` mean here what it means everywhere.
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
        request.args = without_absent(members);
        let context = without_absent(vec![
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

    fn traced(self, trace: &TraceHeader) -> RequestInContext {
        (self.request, trace.added_to(self.context))
    }
}

async fn decide(
    service: &Service,
    caller: &ActivePrincipal,
    [item, defaults]: [&Json; 2],
    trace: &TraceHeader,
) -> ApiResult<Decision> {
    let read = || AccessEvaluation::read(service, item, defaults);
    let evaluation = read()?;
    let subject = match evaluation.subject {
        ["passport", id] => {
            CheckSubject::passport(service, &Caller::Principal(caller.clone()), id).await?
        }
        ["user", name] if !name.contains('\0') => {
            CheckSubject::human(service, caller, name).await?
        }
        _ => return Err(Error::NotFound("`subject.type` must be passport or user").into()),
    };
    subject.check(service, evaluation.traced(trace), || Ok(read()?.traced(trace))).await
}

/// Returns the text of what each evaluation may repeat.
fn defaults_of(asked: &Json) -> String {
    let parts = ["subject", "action", "resource", "context"];
    parts.iter().filter_map(|name| asked.get(name)).map(Json::to_string).collect()
}

fn given<'a>(object: &'a Json, name: &str) -> Option<&'a Json> {
    object.get(name).filter(|value| **value != Json::Null)
}

fn without_absent(members: Vec<(&str, Option<Json>)>) -> Object {
    members.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}

fn evaluation_result(decided: ApiResult<Decision>) -> Value {
    match decided {
        Ok(decision) => json!({"decision": decision.is_allowed(), "context": decision}),
        Err(error) => {
            let error = json!({"status": status_of(&error).as_u16(), "code": error.code(), "message": error.to_string()});
            json!({"decision": false, "context": {"error": error}})
        }
    }
}

fn respond(result: ApiResult<Value>) -> Response {
    match result {
        Ok(value) => axum::Json(value).into_response(),
        Err(error) => {
            let status = status_of(&error);
            let message = error.to_string();
            error.respond_with(status, message)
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
