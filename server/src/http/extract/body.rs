//! Reads a request's body, and parses it as JSON.

use axum::extract::{FromRequest, Request};
use axum::http::{HeaderMap, StatusCode, header};
use futures_util::TryStreamExt;
use procura_api::AuthorizeRequest;
use procura_engine::json::{Json, Object};
use procura_types::encoding;
use serde::de::DeserializeOwned;

use super::describe;
use crate::http::AppState;
use crate::http::error::{ApiError, ApiResult};
use crate::service::input::{CredentialFree, strict_json};
use crate::service::{Error, Service};

pub(in crate::http) const MAX_BODY_BYTES: usize = 1 << 20;
pub(in crate::http) const MAX_CONFIGURATION_BYTES: usize = 8 << 20;
/// Many clients cannot read an answer until they have sent everything, so this much is let
/// through and dropped for them to see the 413.
const MAX_DISCARDED_BYTES: usize = 16 << 20;

/// A body of at most 1 MiB. Handlers parse it after they have checked the caller's permission.
pub(in crate::http) struct Body(pub Vec<u8>);

/// Says why a body could not be read.
#[derive(Clone, Copy)]
pub(in crate::http) enum BodyFault {
    /// It is over this limit.
    TooLarge(usize),
    TooSlow,
    CutShort,
}

impl FromRequest<AppState> for Body {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &AppState) -> ApiResult<Self> {
        Self::within(MAX_BODY_BYTES, request, state).await
    }
}

impl Body {
    /// Reads a body of at most `limit` bytes, which is a whole number of MiB.
    pub async fn within(limit: usize, request: Request, state: &AppState) -> ApiResult<Self> {
        let (mut head, body) = request.into_parts();
        let read = match head.extensions.remove::<BodyFault>() {
            Some(fault) => Err(fault),
            None => Self::receive(state, &head.headers, body, limit, |_| Ok(())).await?,
        };
        Ok(Self(read?))
    }

    /// Reads a body, and asks `make_room` for its length first and again whenever it grows. If that
    /// refuses, the rest is dropped and the refusal returned.
    pub async fn receive(
        state: &AppState,
        headers: &HeaderMap,
        body: axum::body::Body,
        limit: usize,
        mut make_room: impl FnMut(usize) -> Result<(), Error>,
    ) -> Result<Result<Vec<u8>, BodyFault>, Error> {
        let declared = headers
            .get(header::CONTENT_LENGTH)
            .and_then(|length| length.to_str().ok()?.parse::<usize>().ok())
            .unwrap_or(0);
        let is_held_back = headers.contains_key(header::EXPECT);
        if declared > (if is_held_back { limit } else { MAX_DISCARDED_BYTES }) {
            return Ok(Err(BodyFault::TooLarge(limit)));
        }
        let mut room = if declared <= limit { make_room(declared) } else { Ok(()) };
        if is_held_back && room.is_err() {
            return room.map(|()| Ok(Vec::new()));
        }
        let mut chunks = body.into_data_stream();
        let is_kept = room.is_ok() && declared <= limit;
        let mut bytes = Vec::with_capacity(if is_kept { declared } else { 0 });
        let mut received = 0;
        let reading = async {
            while received <= MAX_DISCARDED_BYTES
                && let Some(chunk) = chunks.try_next().await?
            {
                received += chunk.len();
                if room.is_ok() && received > declared && received <= limit {
                    room = make_room(received);
                }
                if room.is_ok() && received.max(declared) <= limit {
                    bytes.extend_from_slice(&chunk);
                }
            }
            Ok::<_, axum::Error>(())
        };
        let read = tokio::time::timeout(state.body_timeout, reading).await;
        room?;
        Ok(match read {
            Err(_) => Err(BodyFault::TooSlow),
            Ok(Err(_)) => Err(BodyFault::CutShort),
            Ok(Ok(())) if received > limit => Err(BodyFault::TooLarge(limit)),
            Ok(Ok(())) => Ok(bytes),
        })
    }

    /// Parses a body whose text will be stored as it is, and so must hold no credential.
    pub fn parse<T: DeserializeOwned>(
        &self,
        service: &Service,
    ) -> Result<CredentialFree<T>, Error> {
        CredentialFree::parsed_from(service, Json::Object(self.json_object()?), || {
            self.deserialize()
        })
    }

    /// Parses a check, whose credentials are redacted when it is recorded.
    pub fn parse_check<T: DeserializeOwned>(&self) -> Result<T, Error> {
        self.json_object()?;
        self.deserialize()
    }

    /// Works like [`Body::parse_check`], and parses the arguments and the context only once.
    pub fn parse_authorization(&self) -> Result<AuthorizeRequest, Error> {
        let mut members = self.json_object()?;
        let args = match members.get_mut("args") {
            Some(Json::Object(args)) => std::mem::take(args),
            _ => Object::new(),
        };
        let context = members.remove("context").filter(|context| *context != Json::Null);
        let rest = serde_json::to_vec(&members).and_then(|text| serde_json::from_slice(&text));
        drop(members);
        let Ok(mut asked): Result<AuthorizeRequest, _> = rest else {
            // An error must give its place in the body as it was sent.
            drop((args, context));
            return self.deserialize();
        };
        (asked.args, asked.context) = (args, context);
        Ok(asked)
    }

    /// Refuses what serde lets through: duplicate keys, deep nesting, an array in place of an object.
    pub fn json_object(&self) -> Result<Object, Error> {
        match strict_json(self.text())? {
            Json::Object(members) => Ok(members),
            _ => Err(Error::invalid("the body must be a JSON object")),
        }
    }

    fn deserialize<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let text = self.text();
        // Keeping track of the place is slow, so that is done only once there is an error.
        serde_json::from_slice(text)
            .or_else(|_| {
                serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(text))
            })
            .map_err(|error| Error::invalid(describe(&error)))
    }

    /// No body counts as `{}`, for the routes where every field is optional.
    fn text(&self) -> &[u8] {
        let text = encoding::strip_bom(&self.0);
        if text.trim_ascii().is_empty() { b"{}" } else { text }
    }
}

impl From<BodyFault> for ApiError {
    fn from(fault: BodyFault) -> Self {
        match fault {
            BodyFault::TooLarge(limit) => Self::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                "too_large",
                format!("the body is over {} MiB; send digests in place of contents", limit >> 20),
            ),
            BodyFault::TooSlow => Self::new(
                StatusCode::REQUEST_TIMEOUT,
                "too_slow",
                "the body took too long to arrive; send it again",
            ),
            BodyFault::CutShort => {
                Error::InvalidJson("the body was cut short; send it again".to_owned()).into()
            }
        }
    }
}
