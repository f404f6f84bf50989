//! The proxy as a streamable HTTP server in front of another.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::stream;
use procura_client::Json;
use tokio::net::TcpListener;
use url::Url;

use super::events::{self, Events};
use super::message::{
    self, HEADER_MISMATCH, INTERNAL_ERROR, INVALID_REQUEST, Incoming, Kind, LARGEST, Members,
};
use super::remote::{self, Remote, is_loopback};
use super::{Passed, Proxy, warn};

/// They are about one connection, or about an encoding that the proxy would not see through.
const NOT_PASSED_ON: [&str; 13] = [
    "accept-encoding",
    "connection",
    "content-encoding",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "origin",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

struct Relay {
    proxy: Proxy,
    server: Remote,
}

/// A call's id, until its answer has come.
type Awaited = Option<(Json, Passed)>;

pub async fn serve(proxy: Proxy, server: Remote, socket: TcpListener) -> Result<()> {
    let router = Router::new().route("/mcp", axum::routing::post(carry).get(carry).delete(carry));
    Ok(axum::serve(socket, router.with_state(Arc::new(Relay { proxy, server }))).await?)
}

async fn carry(State(relay): State<Arc<Relay>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let refuse = |status, id, code, cause: &str| json(status, message::error(id, code, cause));
    if !is_from_this_machine(&head.headers) {
        return refuse(
            StatusCode::FORBIDDEN,
            None,
            INVALID_REQUEST,
            "only programs on this machine may use the proxy",
        );
    }
    let Ok(body) = to_bytes(body, LARGEST).await else {
        return refuse(
            StatusCode::PAYLOAD_TOO_LARGE,
            None,
            INVALID_REQUEST,
            "the message broke off or is over 256 MiB",
        );
    };
    let (headers, mut id, mut awaited) = (passed_on(&head.headers), None, None);
    if head.method == Method::POST {
        let incoming = match Incoming::parse(&body) {
            Ok(incoming) => incoming,
            Err(answer) => return json(StatusCode::BAD_REQUEST, answer),
        };
        if let Some(name) = disagreeing(&headers, &incoming) {
            let cause = format!("the header {name} does not agree with the message");
            return json(
                StatusCode::BAD_REQUEST,
                message::error(incoming.id.as_ref(), HEADER_MISMATCH, &cause),
            );
        }
        id = incoming.id;
        if let Kind::Call(call) = incoming.kind {
            match relay.proxy.check(&call, &relay.server.session(&headers), &mut None::<()>).await {
                Ok(passed) => awaited = Some((call.id, passed)),
                Err(answer) => return json(StatusCode::OK, answer),
            }
        }
    }
    let answer = async {
        relay
            .clone()
            .carry_back(relay.server.send(head.method, headers, body.into()).await?, awaited)
            .await
    };
    answer.await.unwrap_or_else(|error| {
        refuse(StatusCode::BAD_GATEWAY, id.as_ref(), INTERNAL_ERROR, &format!("{error:#}"))
    })
}

impl Relay {
    async fn carry_back(
        self: Arc<Self>,
        answer: reqwest::Response,
        mut awaited: Awaited,
    ) -> Result<Response> {
        let (status, headers) = (answer.status(), passed_on(answer.headers()));
        ensure!(
            !status.is_redirection(),
            "the MCP server redirects, which would lead the client round the proxy; give --upstream the address that it moved to"
        );
        if !remote::is_stream(&answer) {
            let body = remote::whole(answer).await?;
            let replacement = match self.vet(&body, &mut awaited).await {
                Err(_) if status != StatusCode::OK || body.is_empty() => None,
                vetted => vetted?,
            };
            return Ok((status, headers, Body::from(replacement.unwrap_or(body))).into_response());
        }
        let events = stream::try_unfold(
            (self, Events::new(answer), awaited),
            async |(relay, mut events, mut awaited)| {
                let Some(event) = events.next().await? else { return anyhow::Ok(None) };
                let data = events::data(&event);
                let event = match relay.vet(&data, &mut awaited).await {
                    Ok(Some(replacement)) => events::with_data(&event, &replacement),
                    Err(error) if !data.is_empty() => {
                        warn(&format!("{error:#}"));
                        events::with_data(&event, b"")
                    }
                    _ => event,
                };
                Ok(Some((event, (relay, events, awaited))))
            },
        );
        Ok((status, headers, Body::from_stream(events)).into_response())
    }

    /// What to send in place of a message, if anything.
    async fn vet(&self, bytes: &[u8], awaited: &mut Awaited) -> Result<Option<Vec<u8>>> {
        let message = Members::parse(bytes).context("the MCP server sent what is not a message")?;
        let id = message.id("id").filter(|_| message.raw("method").is_none());
        let Some((_, passed)) = awaited.take_if(|(own, _)| id.as_ref() == Some(own)) else {
            return Ok(self.proxy.filtered(bytes, &message).await);
        };
        self.proxy.report(passed, &message).await;
        Ok(None)
    }
}

/// A page in a browser can reach loopback too, under its own name or its own origin.
fn is_from_this_machine(headers: &HeaderMap) -> bool {
    let is_local = |name, scheme: &str| {
        headers.get_all(name).iter().all(|value| {
            value
                .to_str()
                .ok()
                .and_then(|text| Url::parse(&format!("{scheme}{text}")).ok())
                .is_some_and(|url| is_loopback(&url))
        })
    };
    is_local(header::HOST, "http://") && is_local(header::ORIGIN, "")
}

/// A gateway further on may route by these, and not by the message that was checked.
fn disagreeing(headers: &HeaderMap, message: &Incoming) -> Option<&'static str> {
    let differs = |name, wanted: Option<&str>| {
        headers.get_all(name).iter().any(|value| {
            let wrapped = value
                .as_bytes()
                .strip_prefix(b"=?base64?")
                .and_then(|rest| rest.strip_suffix(b"?="));
            let given = wrapped.map_or_else(
                || Some(value.as_bytes().to_vec()),
                |text| BASE64_STANDARD.decode(text).ok(),
            );
            given.is_none() || given.as_deref() != wanted.map(str::as_bytes)
        })
    };
    match &message.kind {
        _ if differs("mcp-method", message.method.as_deref()) => Some("Mcp-Method"),
        Kind::Call(call) if differs("mcp-name", Some(&call.name)) => Some("Mcp-Name"),
        _ => None,
    }
}

fn passed_on(headers: &HeaderMap) -> HeaderMap {
    let kept = headers.iter().filter(|(name, _)| !NOT_PASSED_ON.contains(&name.as_str()));
    kept.map(|(name, value)| (name.clone(), value.clone())).collect()
}

fn json(status: StatusCode, body: String) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], body).into_response()
}
