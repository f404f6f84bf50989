//! What OAuth's three routes share: a form, a client, and errors in the form of RFC 6749.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::{FromRequest, Request};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use procura_engine::text::excerpt;
use serde_json::json;

use crate::http::binding::INVALID_PROOF;
use crate::http::caller::{Caller, Member, authorization, is_named};
use crate::http::input::Body;
use crate::http::{ApiError, App};

pub(super) struct OAuthRequest {
    pub head: Parts,
    /// `None` for a public client.
    pub client: Option<Member>,
    fields: BTreeMap<String, String>,
}

/// The standard's name for it, and the error.
pub(super) struct OAuthError(pub &'static str, pub ApiError);

pub(super) type OAuthResult<T> = Result<T, OAuthError>;

impl FromRequest<Arc<App>> for OAuthRequest {
    type Rejection = OAuthError;

    async fn from_request(request: Request, app: &Arc<App>) -> OAuthResult<Self> {
        let (head, body) = request.into_parts();
        let Body(bytes) = Body::from_request(Request::from_parts(head.clone(), body), app).await?;
        let mut fields = BTreeMap::new();
        for (name, value) in
            url::form_urlencoded::parse(&bytes).filter(|(_, value)| !value.is_empty())
        {
            if fields.insert(name.to_string(), value.into_owned()).is_some() {
                return Err(OAuthError::new(
                    "invalid_request",
                    format!("`{}` is given twice; give it once", excerpt(&name)),
                ));
            }
        }
        let secret = match authorization(&head) {
            Some((scheme, pair)) if is_named(scheme, &["basic"]) => {
                let pair = BASE64_STANDARD
                    .decode(pair)
                    .ok()
                    .and_then(|bytes| String::from_utf8(bytes).ok());
                Some(
                    pair.and_then(|pair| Some(pair.rsplit_once(':')?.1.to_owned()))
                        .unwrap_or_default(),
                )
            }
            Some((_, credential)) => Some(credential.to_owned()),
            None => fields.get("client_secret").cloned(),
        };
        let unknown = |error: ApiError| {
            if error.status().is_server_error() {
                error.into()
            } else {
                OAuthError("invalid_client", error)
            }
        };
        let client = match secret.filter(|secret| !secret.is_empty()) {
            Some(secret) => match app.identify(&secret).await.map_err(unknown)? {
                Caller::Member(member) => Some(member),
                // It has no more say than the token in the form.
                Caller::Agent(_) => None,
            },
            None => None,
        };
        Ok(Self { head, client, fields })
    }
}

impl OAuthRequest {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.fields.get(name).map(|value| value.trim())
    }

    pub fn required(&self, name: &str) -> OAuthResult<&str> {
        let missing = || {
            format!("`{name}` is missing; send it in a form, as application/x-www-form-urlencoded")
        };
        self.get(name).ok_or_else(|| OAuthError::new("invalid_request", missing()))
    }
}

impl OAuthError {
    pub fn new(name: &'static str, description: impl ToString) -> Self {
        Self(name, ApiError::invalid(description))
    }
}

impl From<ApiError> for OAuthError {
    fn from(error: ApiError) -> Self {
        let name = match error.0.code.as_str() {
            INVALID_PROOF => INVALID_PROOF,
            "invalid_scope" | "scope_too_wide" => "invalid_authorization_details",
            "unavailable" | "rate_limited" => "temporarily_unavailable",
            _ => "invalid_request",
        };
        Self(name, error)
    }
}

impl From<anyhow::Error> for OAuthError {
    fn from(error: anyhow::Error) -> Self {
        ApiError::from(error).into()
    }
}

impl IntoResponse for OAuthError {
    fn into_response(self) -> Response {
        let Self(name, error) = self;
        let status = match name {
            "invalid_client" => StatusCode::UNAUTHORIZED,
            "temporarily_unavailable" => error.status(),
            _ => StatusCode::BAD_REQUEST,
        };
        // A description may hold only printable ASCII, less the quote and the backslash.
        let plain = |c| match c {
            '"' => '\'',
            ' '..='~' if c != '\\' => c,
            _ => '?',
        };
        let description: String = error.0.detail.chars().map(plain).collect();
        let mut response = error
            .restyled(status, axum::Json(json!({"error": name, "error_description": description})));
        response.headers_mut().remove(header::WWW_AUTHENTICATE);
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(
                header::WWW_AUTHENTICATE,
                HeaderValue::from_static(r#"Basic realm="procura""#),
            );
        }
        response
    }
}
