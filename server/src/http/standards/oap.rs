//! Open Agent Passport's verify route.

use std::sync::Arc;

use anyhow::Context;
use axum::extract::State;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use chrono::TimeDelta;
use procura_api::Decision;
use procura_engine::json::Json;
use procura_engine::oap::Pack;
use procura_engine::text::excerpt;
use procura_engine::{Chain, Request, time};
use procura_ledger::{Entry, Hash, LogKey, canonical_json, thumbprint};
use serde_json::{Map, Value, json};
use uuid::Uuid;

use super::{Question, passport_named};
use crate::credentials::part_of;
use crate::http::authorize::require_checker;
use crate::http::caller::Caller;
use crate::http::idempotency::KeyHeader;
use crate::http::input::{Body, Segment};
use crate::http::{ApiError, ApiResult, App, Shared};
use crate::store::entries;

/// As long as a permit.
const LIFETIME: TimeDelta = TimeDelta::seconds(60);

/// A code of the standard's, and a message.
type Finding = (&'static str, String);

/// Verify an action (Open Agent Passport)
///
/// `context.agent_id` is a passport's id. Call it as a `service`, or with that passport. A
/// `passport` or `policy` in the body is never used. Whatever cannot be allowed is a 200 with
/// `allow` false, since clients can be set to go on after an error.
#[utoipa::path(post, path = "/api/verify/policy/{pack}", tag = "Standards", request_body = Object,
    params(("pack" = String, Path, example = "system.command.execute.v1"), KeyHeader),
    responses((status = 200, description = "A signed `decision`", body = Object)))]
pub(super) async fn verify(
    State(app): Shared,
    caller: Caller,
    Segment(pack): Segment,
    key: KeyHeader,
    body: ApiResult<Body>,
) -> ApiResult<axum::Json<Value>> {
    require_checker(&caller)?;
    let mut answer = Answer { pack: excerpt(&pack), ..Answer::default() };
    if let Err(error) = answer.find(&app, &caller, key, body).await {
        let code = match error.0.code.as_str() {
            "not_found" => "oap.passport_not_found",
            "policy_not_found" => "oap.policy_not_found",
            "idempotency_key_reused" => "oap.idempotency_conflict",
            "rate_limited" => "oap.rate_limit_exceeded",
            "holder_bound" | "forbidden" => "oap.denied",
            "invalid_request" | "invalid_json" | "too_large" => "oap.invalid_context",
            _ => return Err(error),
        };
        answer.findings = vec![(code, error.0.detail)];
    }
    Ok(axum::Json(json!({"decision": answer.signed(&app).await?})))
}

/// The keys of Open Agent Passport decisions
#[utoipa::path(get, path = "/.well-known/oap/jwks.json", tag = "Standards", security(()),
    responses((status = 200, description = "A JSON Web Key Set", body = Object)))]
pub(super) async fn oap_keys(State(app): Shared) -> axum::Json<Value> {
    let jwk = |key: &LogKey| {
        let x = BASE64_URL_SAFE_NO_PAD.encode(key.public_bytes());
        json!({"kty": "OKP", "crv": "Ed25519", "alg": "EdDSA", "use": "sig", "kid": kid(key), "x": x})
    };
    let keys = app.newest_keys().await.unwrap_or_else(|_| app.keys());
    axum::Json(json!({"keys": Vec::from_iter(keys.log_keys.iter().rev().map(jwk))}))
}

#[derive(Default)]
struct Answer {
    pack: String,
    chain: Option<Arc<Chain>>,
    /// `None` if nothing could be checked.
    decision: Option<Decision>,
    findings: Vec<Finding>,
}

impl Answer {
    async fn find(
        &mut self,
        app: &App,
        caller: &Caller,
        key: KeyHeader,
        body: ApiResult<Body>,
    ) -> ApiResult<()> {
        let asked = body?.strict()?;
        let context = asked.get("context").and_then(Json::as_object);
        let context = context.ok_or_else(|| ApiError::invalid("`context` must be an object"))?;
        let id = context.get("agent_id").and_then(Json::as_str).ok_or_else(|| {
            ApiError::invalid("`context.agent_id` must be the id of a passport of this service; one in the body has no authority")
        })?;
        let (chain, service) = match caller {
            Caller::Member(service) => (passport_named(app, id).await?, Some(service.key_holder())),
            Caller::Agent(own) if id.parse() == Ok(own.holder().id) => (own.clone(), None),
            Caller::Agent(_) => {
                return Err(ApiError::forbidden(
                    "a passport checks only for itself; give its own id",
                ));
            }
        };
        self.chain = Some(chain.clone());
        let pack = Pack::named(&self.pack).ok_or_else(|| {
            let known = Pack::ALL.map(Pack::id).join(", ");
            ApiError::new(
                axum::http::StatusCode::NOT_FOUND,
                "policy_not_found",
                format!("the packs that can be checked are {known}"),
            )
        })?;
        let request = pack.request(context.clone()).map_err(ApiError::invalid)?;
        // Clients choose keys for each agent, and one service may speak for many.
        let key = match context.get("idempotency_key").filter(|key| **key != Json::Null) {
            Some(own) => KeyHeader::new(own),
            None => key,
        };
        let question = Question {
            key: key.of(caller, &format!("check by {}", chain.holder().id)),
            chain,
            request: &request,
            context: Some(Json::object([("policy_id", pack.id().into())])),
            service,
        };
        let decision = question.decide(app).await?;
        self.findings = findings(pack, &decision, &request, &question.chain);
        self.decision = Some(decision);
        Ok(())
    }

    /// The schema asks for one set of names and defines another, so both are sent.
    async fn signed(self, app: &App) -> ApiResult<Map<String, Value>> {
        let entry: Option<Entry> =
            self.decision.as_ref().and_then(|decision| part_of(&decision.receipt, 1));
        let (id, now) =
            entry.map_or_else(|| (Uuid::new_v4(), app.clock.now()), |entry| (entry.id, entry.time));
        let document = match &self.chain {
            Some(chain) => document_of(app, chain).await?,
            None => Json::Null,
        };
        let said = |name| document.get(name).and_then(Json::as_str);
        let holder = self.chain.as_deref().map(Chain::holder);
        let passport = holder.map(|holder| holder.id).unwrap_or_default();
        let plain: Value = serde_json::from_str(&document.to_string()).unwrap_or_default();
        let digest = Hash::of(&[&canonical_json(&plain).map_err(anyhow::Error::from)?]).to_hex();
        let reasons =
            self.findings.iter().map(|(code, message)| json!({"code": code, "message": message}));
        let keys = app.keys();
        let fields = json!({
            "decision_id": id,
            "policy_id": self.pack,
            "agent_id": passport,
            "passport_id": passport,
            "owner_id": said("owner_id").map(str::to_owned).or(holder.map(|holder| holder.human.to_string())).unwrap_or_default(),
            "assurance_level": said("assurance_level").unwrap_or("L0"),
            "allow": self.decision.as_ref().is_some_and(Decision::is_allowed),
            "reasons": Vec::from_iter(reasons),
            "created_at": time::format(now),
            "issued_at": time::format(now),
            "expires_in": LIFETIME.num_seconds(),
            "expires_at": time::format(now + LIFETIME),
            "passport_digest": format!("sha256:{digest}"),
            "kid": kid(keys.log.public()),
        });
        let mut fields: Map<String, Value> =
            serde_json::from_value(fields).map_err(anyhow::Error::from)?;
        fields.extend(self.decision.map(|decision| ("procura".to_owned(), json!(decision))));
        let signature = keys.log.sign_object(&fields).map_err(anyhow::Error::from)?;
        fields.insert(
            "signature".to_owned(),
            format!("ed25519:{}", BASE64_STANDARD.encode(signature)).into(),
        );
        Ok(fields)
    }
}

fn findings(pack: Pack, decision: &Decision, request: &Request, chain: &Chain) -> Vec<Finding> {
    if decision.is_allowed() {
        return vec![("oap.allowed", "every link of the passport's chain allows this".to_owned())];
    }
    let link = decision
        .approval
        .as_ref()
        .map(|open| format!(" A human can answer at {}", open.url))
        .unwrap_or_default();
    let links = chain.links();
    decision
        .reasons
        .iter()
        .map(|reason| (pack.code(reason, request, &links), format!("{}{link}", reason.message)))
        .collect()
}

/// The document that the root passport was made from, or else its scope. An agent's own say counts for nothing.
async fn document_of(app: &App, chain: &Chain) -> ApiResult<Json> {
    let index = app.chains.index_of(chain.root().id).await?.context("a passport is missing")?;
    let stored = entries::by_index(&mut app.store.read().await?, index)
        .await?
        .context("an issuance's entry is missing")?;
    Ok(stored.details.get("oap").or(stored.details.get("scope")).cloned().unwrap_or_default())
}

fn kid(key: &LogKey) -> String {
    format!("oap:registry:{}", thumbprint(&key.public_bytes()))
}
