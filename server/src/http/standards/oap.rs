//! The verify route of Open Agent Passport.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use chrono::TimeDelta;
use procura_api::Decision;
use procura_engine::import::oap::PolicyPack;
use procura_engine::json::Json;
use procura_engine::text::excerpt;
use procura_engine::{Chain, Request, time};
use procura_ledger::Entry;
use serde_json::{Map, Value, json};
use uuid::Uuid;

use crate::credentials::jwt::unverified_claims;
use crate::http::ServiceState;
use crate::http::error::{ApiError, ApiResult};
use crate::http::extract::{Body, IdempotencyHeader, PathParam, TraceHeader};
use crate::service::Service;
use crate::service::caller::Caller;
use crate::service::checks::{CheckSubject, RequestInContext};
use crate::service::oap::{self, OapPassport};

/// A decision lasts as long as a permit does.
const DECISION_LIFETIME: TimeDelta = TimeDelta::seconds(60);
const ALLOWED: &str = "every link of the passport's chain allows this";

/// One of the standard's codes, and a message.
type OapReason = (&'static str, String);

/// Verify an action (Open Agent Passport)
///
/// `context.agent_id` is a passport's id. Call it as a `service`, or with that passport. A
/// `passport` or `policy` in the body is never used. Whatever cannot be allowed is a 200 with
/// `allow` false, since clients can be set to go on after an error. An idempotency key, in the
/// context or else in the header, gets one allow: a repeat is `oap.idempotency_conflict`.
#[utoipa::path(post, path = "/api/verify/policy/{pack}", tag = "Standards", request_body = Object,
    params(("pack" = String, Path, example = "system.command.execute.v1"), IdempotencyHeader, TraceHeader),
    responses((status = 200, description = "A signed `decision`", body = Object)))]
pub(super) async fn verify(
    State(service): ServiceState,
    caller: Caller,
    PathParam(pack): PathParam,
    key: IdempotencyHeader,
    trace: TraceHeader,
    body: ApiResult<Body>,
) -> ApiResult<axum::Json<Value>> {
    caller.require_checker()?;
    let mut answer = OapDecision { pack: excerpt(&pack), ..OapDecision::default() };
    if let Err(error) = answer.check(&service, &caller, key, trace, body).await {
        let code = match error.code() {
            "not_found" => "oap.passport_not_found",
            "policy_not_found" => "oap.policy_not_found",
            "idempotency_key_reused" => "oap.idempotency_conflict",
            "rate_limited" => "oap.rate_limit_exceeded",
            "holder_bound" | "forbidden" => "oap.denied",
            "invalid_request" | "invalid_json" | "too_large" => "oap.invalid_context",
            _ => return Err(error),
        };
        answer.reasons = vec![(code, error.to_string())];
    }
    Ok(axum::Json(json!({"decision": answer.signed(&service).await?})))
}

/// The keys of Open Agent Passport decisions
#[utoipa::path(get, path = "/.well-known/oap/jwks.json", tag = "Standards", security(()),
    responses((status = 200, description = "A JSON Web Key Set", body = Object)))]
pub(super) async fn oap_keys(State(service): ServiceState) -> axum::Json<Value> {
    axum::Json(oap::jwks(&service).await)
}

/// The answer as far as it got, since a request that fails halfway is answered with a decision too.
#[derive(Default)]
struct OapDecision {
    pack: String,
    chain: Option<Arc<Chain>>,
    decision: Option<Decision>,
    reasons: Vec<OapReason>,
}

impl OapDecision {
    async fn check(
        &mut self,
        service: &Service,
        caller: &Caller,
        header: IdempotencyHeader,
        trace: TraceHeader,
        body: ApiResult<Body>,
    ) -> ApiResult<()> {
        let body = body?;
        let read_context = || match body.json_object()?.remove("context") {
            Some(Json::Object(context)) => Ok(context),
            _ => Err(ApiError::invalid("`context` must be an object")),
        };
        let context = read_context()?;
        let id = context.get("agent_id").and_then(Json::as_str).ok_or_else(|| {
            ApiError::invalid(
                "`context.agent_id` must be the id of a passport of this service; one in the body has no authority",
            )
        })?;
        let mut subject = CheckSubject::passport(service, caller, id).await?;
        self.chain = Some(subject.chain().clone());
        let pack = PolicyPack::named(&self.pack).ok_or_else(|| {
            let known = PolicyPack::ALL.map(PolicyPack::id).join(", ");
            let detail = format!("the packs that can be checked are {known}");
            ApiError::new(StatusCode::NOT_FOUND, "policy_not_found", detail)
        })?;
        let in_context = context.get("idempotency_key").filter(|key| **key != Json::Null);
        if let Some(key) = in_context.map(Json::to_string).as_deref().or(header.as_deref()) {
            subject.set_idempotency_key(caller, key);
        }
        let asked = |context| -> ApiResult<RequestInContext> {
            let request = pack.request(context).map_err(ApiError::invalid)?;
            Ok((request, trace.added_to(Some(Json::object([("policy_id", pack.id().into())])))))
        };
        let decision = subject.check(service, asked(context)?, || asked(read_context()?)).await?;
        self.reasons = match decision.is_allowed() {
            true => vec![("oap.allowed", ALLOWED.to_owned())],
            false => reasons_of(pack, &decision, &asked(read_context()?)?.0, subject.chain()),
        };
        self.decision = Some(decision);
        Ok(())
    }

    /// The schema asks for one set of names and defines another, so both are sent.
    async fn signed(self, service: &Service) -> ApiResult<Map<String, Value>> {
        let entry: Option<Entry> =
            self.decision.as_ref().and_then(|decision| unverified_claims(&decision.receipt));
        let id = entry.as_ref().map_or_else(Uuid::new_v4, |entry| entry.id);
        let now = entry.map_or_else(|| service.clock.now(), |entry| entry.time);
        let document = match &self.chain {
            Some(chain) => oap::describe(service, chain, self.decision.as_ref()).await?,
            None => OapPassport::of(&Json::Null)?,
        };
        let holder = self.chain.as_deref().map(Chain::holder);
        let passport = holder.map(|holder| holder.id).unwrap_or_default();
        let owner = document.owner_id.or(holder.map(|holder| holder.human.to_string()));
        let reasons =
            self.reasons.iter().map(|(code, message)| json!({"code": code, "message": message}));
        let fields = json!({
            "decision_id": id,
            "policy_id": self.pack,
            "agent_id": passport,
            "passport_id": passport,
            "owner_id": owner.unwrap_or_default(),
            "assurance_level": document.assurance_level.as_deref().unwrap_or("L0"),
            "allow": self.decision.as_ref().is_some_and(Decision::is_allowed),
            "reasons": Vec::from_iter(reasons),
            "created_at": time::format(now),
            "issued_at": time::format(now),
            "expires_in": DECISION_LIFETIME.num_seconds(),
            "expires_at": time::format(now + DECISION_LIFETIME),
            "passport_digest": format!("sha256:{}", document.digest.to_hex()),
        });
        let mut fields: Map<String, Value> =
            serde_json::from_value(fields).map_err(anyhow::Error::from)?;
        fields.extend(self.decision.map(|decision| ("procura".to_owned(), json!(decision))));
        Ok(oap::sign(service, fields)?)
    }
}

fn reasons_of(
    pack: PolicyPack,
    decision: &Decision,
    request: &Request,
    chain: &Chain,
) -> Vec<OapReason> {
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
