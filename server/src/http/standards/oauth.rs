//! OAuth: token exchange as delegation (RFC 8693), introspection (RFC 7662), revocation (RFC 7009)
//! and metadata (RFC 8414).

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use procura_api::NewPassport;
use procura_engine::json::{Json, Object};
use procura_engine::state::{Actor, Command, Need, Refusal};
use procura_engine::{Chain, Role};
use serde_json::{Value, json};

use super::oauth_request::{OAuthError, OAuthRequest, OAuthResult};
use crate::credentials::{AUDIENCE, Claims, api_key, proof};
use crate::http::caller::Caller;
use crate::http::idempotency::KeyHeader;
use crate::http::input::Body;
use crate::http::issuance::issue_passport;
use crate::http::{App, Shared};

const EXCHANGE: &str = "urn:ietf:params:oauth:grant-type:token-exchange";
const ACCESS_TOKEN: &str = "urn:ietf:params:oauth:token-type:access_token";
const JWT: &str = "urn:ietf:params:oauth:token-type:jwt";
const ID_TOKEN: &str = "urn:ietf:params:oauth:token-type:id_token";
const DETAILS_TYPE: &str = "procura_scope";
const BAD_DETAILS: &str = "invalid_authorization_details";

/// Exchange a token (OAuth)
///
/// A passport as `subject_token` delegates, and a human's token issues a root passport.
/// `authorization_details` holds one object of type `procura_scope`, with `agent`, `scope` and any
/// other field of `POST /v1/passports`. A `DPoP` header binds the new passport to its key.
#[utoipa::path(post, path = "/oauth/token", tag = "Standards", security((), ("bearer" = [])),
    request_body(content = Object, content_type = "application/x-www-form-urlencoded"),
    responses((status = 200, description = "The new passport, as `access_token`", body = Object)))]
pub(super) async fn exchange(
    State(app): Shared,
    key: KeyHeader,
    asked: OAuthRequest,
) -> OAuthResult<axum::Json<Json>> {
    require_plain_exchange(&app, &asked)?;
    let (mut terms, token) = (terms_in(&asked)?, asked.required("subject_token")?);
    let subject = app.identify(token).await?;
    let mut is_bound = terms.contains_key("holder_key");
    match (&subject, app.proof_in(&asked.head)?) {
        (Caller::Agent(parent), _) if parent.holder().holder_key.is_some() => {
            app.require_holder(parent, token, &asked.head, true).await?;
            is_bound = true;
        }
        (_, Some(proof)) => {
            app.spend_proof(&proof).await?;
            terms.entry("holder_key".to_owned()).or_insert(proof.thumbprint.into());
            is_bound = true;
        }
        (_, None) => {}
    }
    let body = Body(Json::Object(terms).to_string().into_bytes());
    body.parse::<NewPassport>(&app).map_err(|error| {
        OAuthError::new(BAD_DETAILS, error.0.detail.split(" at line ").next().unwrap_or_default())
    })?;
    let (_, axum::Json(issued)) = issue_passport(State(app.clone()), subject, key, body).await?;
    let chain = app.genuine_passport(&issued.token).await?;
    Ok(axum::Json(Json::object([
        ("access_token", issued.token.into()),
        ("issued_token_type", asked.get("requested_token_type").unwrap_or(ACCESS_TOKEN).into()),
        ("token_type", if is_bound { "DPoP" } else { "Bearer" }.into()),
        ("expires_in", (issued.expires_at - app.clock.now()).num_seconds().max(0).into()),
        ("authorization_details", details_of(&chain)),
        ("passport_id", issued.id.into()),
    ])))
}

/// Introspect a passport (OAuth)
///
/// For a `service`, an `auditor`, or the passport's own human. To anyone else it is not `active`.
#[utoipa::path(post, path = "/oauth/introspect", tag = "Standards",
    request_body(content = Object, content_type = "application/x-www-form-urlencoded"),
    responses((status = 200, description = "`active`, and if so the passport's claims", body = Object)))]
pub(super) async fn introspect(
    State(app): Shared,
    asked: OAuthRequest,
) -> OAuthResult<axum::Json<Json>> {
    let Some(client) = &asked.client else {
        return Err(OAuthError(
            "invalid_client",
            app.unauthenticated("give an API key as the client's secret"),
        ));
    };
    let inactive = axum::Json(Json::object([("active", false.into())]));
    let is_visible =
        |chain: &Arc<Chain>| client.0.has(Role::Service) || client.may_read(chain.holder().human);
    let Some(chain) = passport_in(&app, &asked).await?.filter(is_visible) else {
        return Ok(inactive);
    };
    match app
        .state_with(Need::of_chain(&chain).collect())
        .await?
        .require_standing(&chain, app.clock.now())
    {
        Err(Refusal::Void(_) | Refusal::Erased) => return Ok(inactive),
        standing => standing.map_err(anyhow::Error::from)?,
    }
    let claims = Json::from(json!(Claims::of(&chain, &app.public_url)));
    let more = [
        ("active", true.into()),
        ("token_type", if chain.holder().holder_key.is_some() { "DPoP" } else { "Bearer" }.into()),
        ("authorization_details", details_of(&chain)),
    ];
    let claims = claims
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| (name.as_str(), value.clone()));
    Ok(axum::Json(Json::object(claims.chain(more))))
}

/// Revoke a passport (OAuth)
///
/// Its descendants fall with it. A bound passport needs a proof, unless the client is its human or
/// an `admin`. An unknown token is a 200 too.
#[utoipa::path(post, path = "/oauth/revoke", tag = "Standards", security((), ("bearer" = [])),
    request_body(content = Object, content_type = "application/x-www-form-urlencoded"),
    responses((status = 200, description = "The token is of no more use")))]
pub(super) async fn revoke_token(
    State(app): Shared,
    asked: OAuthRequest,
) -> OAuthResult<StatusCode> {
    let token = asked.required("token")?;
    if token.starts_with(api_key::PREFIX)
        || app.provider.as_ref().is_some_and(|provider| provider.is_issuer_of(token))
    {
        return Err(OAuthError::new(
            "unsupported_token_type",
            "only passports are revoked here; replace an API key, and ask the provider about its tokens",
        ));
    }
    let Some(target) = passport_in(&app, &asked).await? else { return Ok(StatusCode::OK) };
    let by = match &asked.client {
        Some(client) if client.0.id == target.holder().human || client.0.has(Role::Admin) => {
            Actor::Principal(client.key_holder())
        }
        _ => {
            app.require_holder(&target, token, &asked.head, true).await?;
            Actor::Agent(target.clone())
        }
    };
    match app.record(Command::Revoke { by, target, reason: None }).await {
        Err(error) if error.0.code != "expired" => Err(error.into()),
        _ => Ok(StatusCode::OK),
    }
}

/// The authorization server's metadata (OAuth)
#[utoipa::path(get, path = "/.well-known/oauth-authorization-server", tag = "Standards", security(()),
    responses((status = 200, description = "The metadata", body = Object)))]
pub(super) async fn oauth_metadata(State(app): Shared) -> axum::Json<Value> {
    let (base, methods) = (&app.public_url, ["client_secret_basic", "client_secret_post", "none"]);
    axum::Json(json!({
        "issuer": base,
        "jwks_uri": format!("{base}/.well-known/jwks.json"),
        "token_endpoint": format!("{base}/oauth/token"),
        "introspection_endpoint": format!("{base}/oauth/introspect"),
        "revocation_endpoint": format!("{base}/oauth/revoke"),
        "grant_types_supported": [EXCHANGE],
        "response_types_supported": ["none"],
        "token_endpoint_auth_methods_supported": methods,
        "revocation_endpoint_auth_methods_supported": methods,
        "introspection_endpoint_auth_methods_supported": ["client_secret_basic", "client_secret_post"],
        "authorization_details_types_supported": [DETAILS_TYPE],
        "dpop_signing_alg_values_supported": proof::ALGORITHMS,
    }))
}

/// A parameter that would narrow the token is refused, since ignoring it would give more than was asked.
fn require_plain_exchange(app: &App, asked: &OAuthRequest) -> OAuthResult<()> {
    let is_ours = |name| {
        asked.get(name).is_none_or(|target| {
            target == AUDIENCE || target.trim_end_matches('/') == app.public_url
        })
    };
    if asked.required("grant_type")? != EXCHANGE {
        return Err(OAuthError::new(
            "unsupported_grant_type",
            format!("the only grant is {EXCHANGE}"),
        ));
    }
    let faults = [
        (
            ![ACCESS_TOKEN, JWT, ID_TOKEN].contains(&asked.required("subject_token_type")?),
            "invalid_request",
            "`subject_token_type` must name an access_token, a jwt or an id_token",
        ),
        (
            asked
                .get("requested_token_type")
                .is_some_and(|kind| kind != ACCESS_TOKEN && kind != JWT),
            "invalid_request",
            "`requested_token_type` must name an access_token or a jwt",
        ),
        (
            asked.get("actor_token").is_some(),
            "invalid_request",
            "`actor_token` is not supported; name the `agent` in `authorization_details`",
        ),
        (
            asked.get("scope").is_some(),
            "invalid_scope",
            "give the scope in `authorization_details`, and leave `scope` out",
        ),
        (
            !is_ours("audience") || !is_ours("resource"),
            "invalid_target",
            "a passport is for this service alone; leave `audience` and `resource` out",
        ),
    ];
    faults
        .into_iter()
        .find(|(is_so, ..)| *is_so)
        .map_or(Ok(()), |(_, name, cause)| Err(OAuthError::new(name, cause)))
}

/// The body that `POST /v1/passports` would be sent.
fn terms_in(asked: &OAuthRequest) -> OAuthResult<Object> {
    let details: Json = asked
        .required("authorization_details")?
        .parse()
        .map_err(|error| OAuthError::new(BAD_DETAILS, error))?;
    let mut terms = match details.as_array() {
        Some([Json::Object(only)])
            if only.get("type").and_then(Json::as_str) == Some(DETAILS_TYPE) =>
        {
            only.clone()
        }
        _ => {
            return Err(OAuthError::new(
                BAD_DETAILS,
                format!("give a list of one object, whose `type` is {DETAILS_TYPE}"),
            ));
        }
    };
    terms.remove("type");
    let client =
        asked.client.as_ref().map(|client| client.0.name.as_str()).or(asked.get("client_id"));
    if let Some(name) = client {
        terms.entry("agent".to_owned()).or_insert(name.into());
    }
    Ok(terms)
}

/// `None` if the token is not a genuine passport.
async fn passport_in(app: &App, asked: &OAuthRequest) -> OAuthResult<Option<Arc<Chain>>> {
    match app.genuine_passport(asked.required("token")?).await {
        Err(error) if error.status() == StatusCode::UNAUTHORIZED => Ok(None),
        found => Ok(Some(found?)),
    }
}

fn details_of(chain: &Chain) -> Json {
    let holder = chain.holder();
    let only = [
        ("type", DETAILS_TYPE.into()),
        ("agent", holder.agent.as_str().into()),
        ("scope", holder.scope.source()),
    ];
    Json::Array(vec![Json::object(only)])
}
