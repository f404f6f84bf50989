//! OAuth: token exchange as delegation (RFC 8693), introspection (RFC 7662), revocation (RFC 7009)
//! and metadata (RFC 8414).

use axum::extract::State;
use axum::http::StatusCode;
use procura_api::IssuedPassport;
use procura_engine::Chain;
use procura_engine::json::{Json, Object};
use serde_json::{Value, json};

use super::oauth_request::{OAuthError, OAuthRequest, OAuthResult};
use crate::credentials::{AUDIENCE, proof};
use crate::http::ServiceState;
use crate::http::extract::{Body, IdempotencyHeader, proofs_of};
use crate::service::authentication::unauthenticated;
use crate::service::tokens::{self, ActiveToken, ExchangeSubject};
use crate::service::{Service, issuance, workloads};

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
///
/// With `trust`, the `subject_token` is a workload's own, and that trust sets the passport's terms.
#[utoipa::path(post, path = "/oauth/token", tag = "Standards", security((), ("bearer" = [])),
    request_body(content = Object, content_type = "application/x-www-form-urlencoded"),
    responses((status = 200, description = "The new passport, as `access_token`", body = Object)))]
pub(super) async fn exchange(
    State(service): ServiceState,
    key: IdempotencyHeader,
    asked: OAuthRequest,
) -> OAuthResult<axum::Json<Json>> {
    require_plain_exchange(&service, &asked)?;
    let issued = match asked.get("trust") {
        Some(trust) => issue_to_workload(&service, &asked, trust).await?,
        None => issue_to_subject(&service, &asked, key.as_deref()).await?,
    };
    let chain = tokens::chain_of(&service, &issued).await?;
    Ok(axum::Json(Json::object([
        ("access_token", issued.token.into()),
        ("issued_token_type", asked.get("requested_token_type").unwrap_or(ACCESS_TOKEN).into()),
        ("token_type", token_type_of(&chain).into()),
        ("expires_in", (issued.expires_at - service.clock.now()).num_seconds().max(0).into()),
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
    State(service): ServiceState,
    asked: OAuthRequest,
) -> OAuthResult<axum::Json<Json>> {
    let Some(client) = &asked.client else {
        let error = unauthenticated(&service, "give an API key as the client's secret");
        return Err(OAuthError::invalid_client(error));
    };
    let found = tokens::introspect(&service, client, asked.required("token")?).await?;
    let Some(ActiveToken { chain, claims }) = found else {
        return Ok(axum::Json(Json::object([("active", false.into())])));
    };
    let claims = Json::from(claims);
    let more = [
        ("active", true.into()),
        ("token_type", token_type_of(&chain).into()),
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
    State(service): ServiceState,
    asked: OAuthRequest,
) -> OAuthResult<StatusCode> {
    let token = asked.required("token")?;
    if tokens::belongs_to_principal(&service, token) {
        return Err(OAuthError::new(
            "unsupported_token_type",
            "only passports are revoked here; replace an API key, and ask the provider about its tokens",
        ));
    }
    tokens::revoke(&service, asked.client.as_ref(), token, &proofs_of(&asked.head)).await?;
    Ok(StatusCode::OK)
}

/// The authorization server's metadata (OAuth)
#[utoipa::path(get, path = "/.well-known/oauth-authorization-server", tag = "Standards", security(()),
    responses((status = 200, description = "The metadata", body = Object)))]
pub(super) async fn oauth_metadata(State(service): ServiceState) -> axum::Json<Value> {
    let base = &service.public_url;
    let methods = ["client_secret_basic", "client_secret_post", "none"];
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

async fn issue_to_subject(
    service: &Service,
    asked: &OAuthRequest,
    key: Option<&str>,
) -> OAuthResult<IssuedPassport> {
    let mut terms = terms_in(asked)?;
    let token = asked.required("subject_token")?;
    let ExchangeSubject { caller, proved_key } =
        tokens::authenticate_subject(service, token, &proofs_of(&asked.head)).await?;
    if let Some(thumbprint) = proved_key
        && is_left_out(&terms, "holder_key")
    {
        terms.insert("holder_key".to_owned(), thumbprint.into());
    }
    let terms =
        Body(Json::Object(terms).to_string().into_bytes()).parse(service).map_err(|error| {
            OAuthError::new(BAD_DETAILS, procura_types::json::without_position(&error))
        })?;
    Ok(issuance::issue(service, caller, terms, key).await?)
}

async fn issue_to_workload(
    service: &Service,
    asked: &OAuthRequest,
    trust: &str,
) -> OAuthResult<IssuedPassport> {
    if asked.get("authorization_details").is_some() {
        let cause = "a trust sets the passport's terms; leave `authorization_details` out, and delegate to narrow them";
        return Err(OAuthError::new(BAD_DETAILS, cause));
    }
    let token = asked.required("subject_token")?;
    let proofs = proofs_of(&asked.head);
    Ok(workloads::exchange(service, asked.client.as_ref(), trust, token, &proofs).await?)
}

/// A parameter that would narrow the token is refused, since ignoring it would give more than was asked.
fn require_plain_exchange(service: &Service, asked: &OAuthRequest) -> OAuthResult<()> {
    let is_ours = |name| {
        asked.get(name).is_none_or(|target| {
            target == AUDIENCE || target.trim_end_matches('/') == service.public_url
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
        .find(|(applies, ..)| *applies)
        .map_or(Ok(()), |(_, name, cause)| Err(OAuthError::new(name, cause)))
}

/// Returns the body that `POST /v1/passports` would be sent.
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
        asked.client.as_ref().map(|client| client.name.as_str()).or(asked.get("client_id"));
    if let Some(name) = client.filter(|_| is_left_out(&terms, "agent")) {
        terms.insert("agent".to_owned(), name.into());
    }
    Ok(terms)
}

/// Many clients write null for a member that they have no value for.
fn is_left_out(terms: &Object, name: &str) -> bool {
    terms.get(name).is_none_or(|value| *value == Json::Null)
}

fn token_type_of(chain: &Chain) -> &'static str {
    if chain.holder().holder_key.is_some() { "DPoP" } else { "Bearer" }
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
