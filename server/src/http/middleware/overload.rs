//! Brings each request to admission before it costs time or memory: it finds who pays, weighs the
//! body, waits for a turn, and runs all but the lightest requests off the async workers.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Bytes, HttpBody, to_bytes};
use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::Response;
use futures_util::TryStreamExt;
use procura_engine::json::Json;

use super::{Destination, routes};
use crate::heavy;
use crate::http::error::ApiResult;
use crate::http::extract::{
    Body, BodyFault, MAX_BODY_BYTES, MAX_CONFIGURATION_BYTES, authorization,
};
use crate::http::listener::RESERVE_TIMEOUT;
use crate::http::{AppState, console};
use crate::service::admission::{
    Counted, LARGE_PARSED_BYTES, Lane, Payer, Share, Turn, WhenBusy, paid_by,
};
use crate::service::{Error, Service, prospects, sessions};

const GATEWAY_ROUTE: &str = "/v1/forward-auth";
/// A check of this length is cheap whatever it holds, so it is not even weighed.
const TINY_BODY_BYTES: usize = 1 << 10;
/// Bodies up to this length are bounded well enough by the number of connections.
const SMALL_BODY_BYTES: usize = 16 << 10;
/// A form's fields are not looked into, so a long one counts as the densest JSON would.
const SHORT_FORM_BYTES: usize = 4 << 10;
const PARSED_BYTES_PER_FORM_BYTE: usize = 128;
const SMALL_ANSWER_BYTES: u64 = 64 << 10;
/// A client that ignores a refusal can then repeat it only ten times a second on each connection.
const PAUSE_BEFORE_REFUSAL: Duration = Duration::from_millis(100);

/// Marks a request that came on a connection past the limit.
#[derive(Clone, Copy)]
pub(in crate::http) struct OverflowConnection;

/// A part of an answer, which counts against a share until it has been sent.
struct UnsentBytes {
    bytes: Bytes,
    _counted: Counted,
}

pub(super) async fn admit(
    state: &AppState,
    route: &str,
    request: Request,
    next: Destination,
) -> Response {
    let lane = routes::lane_of(request.method(), route, request.uri().query());
    if request.extensions().get::<OverflowConnection>().is_some() {
        return Box::pin(admit_overflow(state, route, lane, request, next)).await;
    }
    let response = run(state, route, lane, request, next).await;
    let status = response.status();
    // These answers took no turn. A gateway's 403 is a decision, which did.
    let is_mistake = status == StatusCode::UNAUTHORIZED
        || (lane == Lane::Check && route != GATEWAY_ROUTE && status.is_client_error());
    if status == StatusCode::TOO_MANY_REQUESTS
        || (is_mistake && state.service.admission.is_flooded_by_mistakes())
    {
        tokio::time::sleep(PAUSE_BEFORE_REFUSAL).await;
    }
    response
}

/// Takes a few short requests of each payer. No refusal is delayed, since others need the connection.
async fn admit_overflow(
    state: &AppState,
    route: &str,
    lane: Lane,
    request: Request,
    next: Destination,
) -> Response {
    let admission = &state.service.admission;
    let (head, body) = request.into_parts();
    let is_urgent = routes::is_urgent(&head.method, route);
    let admitted: ApiResult<_> = match payer_of(&state.service, &head, false).await {
        Ok(Some(payer)) if is_urgent || matches!(lane, Lane::Check | Lane::Other) => {
            let counted = admission.admit_overflow(&admission.share_of(payer), is_urgent);
            counted.map(Some).map_err(Into::into)
        }
        // Strangers cannot be told apart, so each gets little time instead of a share.
        Ok(None) | Err(_) if is_urgent => Ok(None),
        Ok(_) => Err(Error::Overloaded.into()),
        Err(error) => Err(error),
    };
    match admitted {
        Ok(counted) => {
            let mut state = state.clone();
            if counted.is_none() {
                state.body_timeout = state.body_timeout.min(RESERVE_TIMEOUT);
            }
            run(&state, route, lane, Request::from_parts(head, body), next).await
        }
        Err(error) => console::for_browsers(&head.headers, error),
    }
}

async fn run(
    state: &AppState,
    route: &str,
    lane: Lane,
    request: Request,
    next: Destination,
) -> Response {
    // A small check takes its turn later, once its passport is known. A gateway's body is ignored.
    let is_light = route == GATEWAY_ROUTE
        || route == "/healthz"
        || (lane == Lane::Check && length_of(request.body()) <= TINY_BODY_BYTES);
    if is_light {
        return next.run(request).await;
    }
    let accept = request.headers().get(header::ACCEPT).cloned();
    let answer = Box::pin(weigh_and_run(state, route, lane, request, next)).await;
    answer.unwrap_or_else(|error| {
        let headers = HeaderMap::from_iter(accept.map(|accept| (header::ACCEPT, accept)));
        console::for_browsers(&headers, error)
    })
}

async fn weigh_and_run(
    state: &AppState,
    route: &str,
    lane: Lane,
    request: Request,
    next: Destination,
) -> ApiResult<Response> {
    let admission = &state.service.admission;
    let (mut head, body) = request.into_parts();

    let long_sender = match length_of(&body) > SMALL_BODY_BYTES {
        // Strangers have one share for long bodies, so that many routes buy no more memory.
        true => Some(payer_of(&state.service, &head, true).await?.unwrap_or(Payer::Stranger(0))),
        false => None,
    };
    let (received, _counted) = receive(state, long_sender, &head, route, body).await?;
    let bytes = received.unwrap_or_else(|fault| {
        head.extensions.insert(fault);
        Vec::new()
    });
    if lane == Lane::Check && long_sender.is_none() && !is_large(parsed_size(route, &bytes)) {
        return Ok(next.run(Request::from_parts(head, bytes.into())).await);
    }

    // A sandbox stops when this route says that its passport has ended, so no 429 may hide that.
    let watched = authorization(&head).filter(|_| route == "/v1/prospects");
    let watched = watched.map(|(_, token)| token.to_owned());
    let sender = match long_sender {
        Some(payer) => payer,
        None => payer_of(&state.service, &head, false).await?.unwrap_or(Payer::stranger_on(route)),
    };
    let payer = match sender {
        Payer::Stranger(_) => payer_in_form(&state.service, route, &bytes).await?.unwrap_or(sender),
        _ => sender,
    };
    let share = admission.share_of(payer);
    let answer = run_in_turn(&state.service, share, lane, route, (head, bytes), next).await;
    if let Some(token) = watched.filter(|_| answer.is_err()) {
        // A refusal comes late whatever its status, so that asking again costs little.
        tokio::time::sleep(PAUSE_BEFORE_REFUSAL).await;
        prospects::require_not_ended(&state.service, &token).await?;
    }
    answer
}

async fn run_in_turn(
    service: &Service,
    share: Arc<Share>,
    lane: Lane,
    route: &str,
    (head, bytes): (Parts, Vec<u8>),
    next: Destination,
) -> ApiResult<Response> {
    let admission = &service.admission;
    // A check counts itself.
    admission.spend_if_ended(&share, (lane != Lane::Check).into(), bytes.len())?;
    let parsed_bytes = parsed_size(route, &bytes);
    let lane = if is_large(parsed_bytes) && !matches!(lane, Lane::Waiting | Lane::Query) {
        Lane::Large
    } else {
        lane
    };
    let request = Request::from_parts(head, bytes.into());
    let answering = paid_by(share.clone(), WhenBusy::Wait, next.run(request));
    if lane == Lane::Check {
        return Ok(answering.await);
    }
    let turn = admission.take_turn(&share, lane, parsed_bytes, WhenBusy::Refuse).await?;
    match lane {
        Lane::Urgent => Ok(answering.await),
        Lane::Waiting => counting_unsent(answering.await, share, Some(turn)).await,
        _ => {
            admission.require_answers_read(&share)?;
            let with_room = async {
                if parsed_bytes > heavy::HUGE_PARSED_BYTES {
                    heavy::wait_for_room().await?;
                }
                anyhow::Ok(answering.await)
            };
            let response = heavy::run(with_room).await?;
            counting_unsent(response, share, None).await
        }
    }
}

/// Reads the body, and counts a long one against its sender. A body that cannot be taken is left to
/// its door, which words that in its own way.
async fn receive(
    state: &AppState,
    long_sender: Option<Payer>,
    head: &Parts,
    route: &str,
    body: axum::body::Body,
) -> ApiResult<(Result<Vec<u8>, BodyFault>, Vec<Counted>)> {
    let admission = &state.service.admission;
    let may_be_principal = match long_sender {
        Some(Payer::Principal(_)) => true,
        // A provider's token names nobody until this replica has verified it once.
        Some(Payer::Stranger(_)) => sessions::has_provider(&state.service),
        _ => false,
    };
    let limit = match route {
        "/v1/configuration/apply" if may_be_principal => MAX_CONFIGURATION_BYTES,
        _ => MAX_BODY_BYTES,
    };
    let share = long_sender.map(|payer| admission.share_of(payer));
    let mut counted = Vec::new();
    let make_room = |length: usize| -> Result<(), Error> {
        if let Some(share) = share.as_ref().filter(|_| length > SMALL_BODY_BYTES) {
            admission.require_short_line(share, Lane::Large)?;
            counted.clear();
            counted.extend(admission.receive(share, length)?);
        }
        Ok(())
    };
    let read = Body::receive(state, &head.headers, body, limit, make_room).await?;
    Ok((read, counted))
}

async fn payer_of(service: &Service, head: &Parts, is_thorough: bool) -> ApiResult<Option<Payer>> {
    Ok(match authorization(head) {
        Some((scheme, credential)) if !scheme.eq_ignore_ascii_case("basic") => {
            Payer::of_credential(service, credential, is_thorough).await?
        }
        _ => console::signed_in(service, &head.headers).await?.map(Payer::Principal),
    })
}

/// Two of OAuth's routes have the credential in their body.
async fn payer_in_form(service: &Service, route: &str, body: &[u8]) -> ApiResult<Option<Payer>> {
    if !matches!(route, "/oauth/token" | "/oauth/revoke") {
        return Ok(None);
    }
    let token = url::form_urlencoded::parse(body)
        .find(|(name, _)| name == "subject_token" || name == "token")
        .map(|(_, token)| token.into_owned());
    let Some(token) = token else { return Ok(None) };
    Ok(Payer::of_credential(service, token.trim(), false).await?)
}

/// Counts a long answer against the share until its client has read it. A stream keeps its `turn`.
async fn counting_unsent(
    response: Response,
    share: Arc<Share>,
    turn: Option<Turn>,
) -> ApiResult<Response> {
    let count = move |bytes: Bytes| {
        let _kept = &turn;
        Bytes::from_owner(UnsentBytes { _counted: share.count_unsent(bytes.len()), bytes })
    };
    let (head, body) = response.into_parts();
    let body = match body.size_hint().exact() {
        Some(length) if length <= SMALL_ANSWER_BYTES => body,
        Some(_) => count(to_bytes(body, usize::MAX).await.map_err(anyhow::Error::from)?).into(),
        None => axum::body::Body::from_stream(body.into_data_stream().map_ok(count)),
    };
    Ok(Response::from_parts(head, body))
}

/// Returns the most that a body can hold. One that is sent in chunks can hold any amount.
fn length_of(body: &axum::body::Body) -> usize {
    body.size_hint().upper().and_then(|length| length.try_into().ok()).unwrap_or(usize::MAX)
}

fn parsed_size(route: &str, body: &[u8]) -> usize {
    match body.len() {
        _ if routes::takes_json(route) => Json::parsed_size(body),
        length if length <= SHORT_FORM_BYTES => length,
        length => length * PARSED_BYTES_PER_FORM_BYTE,
    }
}

fn is_large(parsed_bytes: usize) -> bool {
    parsed_bytes > LARGE_PARSED_BYTES
}

impl AsRef<[u8]> for UnsentBytes {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
