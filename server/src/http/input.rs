//! Bodies, query strings and path segments, read within the limits and refused with a cause.

use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use futures_util::TryStreamExt;
use procura_engine::Scope;
use procura_engine::json::{Json, MAX_DEPTH};
use procura_engine::text::{excerpt, printable};
use serde::de::DeserializeOwned;

use super::{ApiError, ApiResult, App};

pub(super) const MAX_BODY_BYTES: usize = 1 << 20;
/// Many clients cannot read an answer until they have sent everything, so this much is let
/// through and dropped for them to see the 413.
const MAX_DISCARDED_BYTES: usize = 16 << 20;
const MAX_NOTE_CHARS: usize = 2000;
const MAX_MESSAGE_CHARS: usize = 600;

/// A body of at most 1 MiB. Handlers parse it after they have checked the caller's role.
pub(super) struct Body(pub Vec<u8>);

impl FromRequest<Arc<App>> for Body {
    type Rejection = ApiError;

    async fn from_request(request: Request, app: &Arc<App>) -> ApiResult<Self> {
        let too_slow = |_| {
            ApiError::new(
                StatusCode::REQUEST_TIMEOUT,
                "too_slow",
                "the body took too long to arrive; send it again",
            )
        };
        tokio::time::timeout(app.client_timeout, Self::read(request)).await.map_err(too_slow)?
    }
}

impl Body {
    async fn read(request: Request) -> ApiResult<Self> {
        let too_large = || {
            ApiError::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                "too_large",
                "the body is over 1 MiB; send digests in place of contents",
            )
        };
        let headers = request.headers();
        let declared = headers
            .get(header::CONTENT_LENGTH)
            .and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
        let will_read =
            if headers.contains_key(header::EXPECT) { MAX_BODY_BYTES } else { MAX_DISCARDED_BYTES };
        if declared.is_some_and(|length| length > will_read) {
            return Err(too_large());
        }
        let mut chunks = request.into_body().into_data_stream();
        let (mut bytes, mut received) = (Vec::new(), 0);
        while let Some(chunk) = chunks
            .try_next()
            .await
            .map_err(|_| not_json("the body was cut short; send it again"))?
        {
            received += chunk.len();
            match received {
                ..=MAX_BODY_BYTES => bytes.extend_from_slice(&chunk),
                _ if received > MAX_DISCARDED_BYTES => break,
                _ => {}
            }
        }
        if received > MAX_BODY_BYTES { Err(too_large()) } else { Ok(Self(bytes)) }
    }

    /// For a body whose text will be stored as it is, and so must hold no credential.
    pub fn parse<T: DeserializeOwned>(&self, app: &App) -> ApiResult<T> {
        if app.keys().redactor.finds_in(&self.strict()?) {
            return Err(ApiError::invalid(
                "the body holds an API key or a passport, which is never stored; take it out",
            ));
        }
        self.typed()
    }

    /// For a check, whose credentials are redacted when it is recorded.
    pub fn parse_check<T: DeserializeOwned>(&self) -> ApiResult<T> {
        self.strict()?;
        self.typed()
    }

    /// Finds what serde lets through: duplicate keys, deep nesting, an array in place of an object.
    pub fn strict(&self) -> ApiResult<Json> {
        let value = Json::parse_nested(self.text(), MAX_DEPTH)
            .map_err(|error| not_json(error.to_string()))?;
        if value.as_object().is_some() {
            Ok(value)
        } else {
            Err(ApiError::invalid("the body must be a JSON object"))
        }
    }

    fn typed<T: DeserializeOwned>(&self) -> ApiResult<T> {
        // Keeping track of the place is slow, so that is done only once there is an error.
        serde_json::from_slice(self.text())
            .or_else(|_| {
                serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(
                    self.text(),
                ))
            })
            .map_err(|error| ApiError::invalid(describe(&error)))
    }

    /// No body counts as `{}`, for the routes where every field is optional.
    fn text(&self) -> &[u8] {
        let text = self.0.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.0);
        if text.trim_ascii().is_empty() { b"{}" } else { text }
    }
}

/// The query string.
pub(super) struct Params<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Params<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _state: &S) -> ApiResult<Self> {
        let pairs = url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs))
            .map(Self)
            .map_err(|error| ApiError::bad_parameter(describe(&error)))
    }
}

/// The one variable part of a route's path.
pub(super) struct Segment(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Segment {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> ApiResult<Self> {
        let Path(segment) = Path::from_request_parts(parts, state)
            .await
            .map_err(|_| ApiError::bad_parameter("the path is not valid UTF-8"))?;
        Ok(Self(segment))
    }
}

impl Segment {
    /// `wanted` says what it should have been.
    pub fn parse<T: std::str::FromStr>(&self, wanted: &str) -> ApiResult<T> {
        self.0
            .parse()
            .map_err(|_| ApiError::bad_parameter(format!("`{}` is not {wanted}", excerpt(&self.0))))
    }
}

/// Free text, such as a purpose or a reason.
pub(super) fn note(field: &str, text: Option<String>) -> ApiResult<Option<String>> {
    match text {
        Some(text) if text.chars().count() > MAX_NOTE_CHARS => {
            Err(ApiError::invalid(format!("`{field}` is over 2,000 characters; shorten it")))
        }
        text => Ok(text),
    }
}

pub(super) fn optional_scope(source: Option<Json>) -> ApiResult<Option<Arc<Scope>>> {
    Ok(source.map(Scope::parse).transpose()?.map(Arc::new))
}

fn not_json(detail: impl Into<String>) -> ApiError {
    ApiError::new(StatusCode::BAD_REQUEST, "invalid_json", detail)
}

fn describe<E: std::fmt::Display>(error: &serde_path_to_error::Error<E>) -> String {
    let cause: String = error.inner().to_string().chars().take(MAX_MESSAGE_CHARS).collect();
    let cause =
        cause.replace("invalid digit found in string", "expected a whole number, with no unit");
    match excerpt(&error.path().to_string()).as_str() {
        "." => printable(&cause).into_owned(),
        field => format!("`{field}`: {}", printable(&cause)),
    }
}
