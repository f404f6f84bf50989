use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use procura_api::{AuthorizeRequest, Decision, OpenApproval, RedeemRequest};
use procura_engine::state::{
    Check, Command, Decided, Enforce, IdempotencyKey, Intent, Reply, Unmatched,
};
use procura_engine::{Reason, ReasonCode, Request, Role};

use super::binding::require_unbound;
use super::caller::Caller;
use super::idempotency::KeyHeader;
use super::input::Body;
use super::{ApiError, ApiResult, App, Recorded, Shared};
use crate::approval_url;

/// A check is stale only if the policy or ceiling changed since the last try.
const MAX_TRIES: usize = 4;

/// Check an action
///
/// Judges the request by the policy, the human's ceiling and every passport of the chain, and
/// records the decision before answering. Call it with a passport, or with the key of a `service`
/// and the `passport` that it was shown. A denial is a 200.
#[utoipa::path(post, path = "/v1/authorize", tag = "Checks", request_body = AuthorizeRequest, params(KeyHeader),
    responses((status = 200, description = "The decision", body = Decision)))]
pub(super) async fn authorize(
    State(app): Shared,
    caller: Caller,
    key: KeyHeader,
    body: Body,
) -> ApiResult<Json<Decision>> {
    require_checker(&caller)?;
    let asked: AuthorizeRequest = body.parse_check()?;
    let intent = match asked.observe {
        true => Intent::Observe { approval: asked.approval },
        false => Intent::Enforce(Enforce {
            approval: asked.approval,
            wants_permit: asked.want_permit,
            ..enforcement(&app, key.of(&caller, "check"))
        }),
    };
    decide(&app, check_of(&app, caller, asked, intent).await?).await.map(Json)
}

/// Redeem a permit
///
/// Send the request again as it is now, with freshly observed `state` and `resolved`, just before
/// acting. It is allowed once, if nothing differs, the chain still allows it, and the permit is
/// under 60 seconds old. No budget is charged. A denial is a 200.
#[utoipa::path(post, path = "/v1/permits/redeem", tag = "Checks", request_body = RedeemRequest,
    responses((status = 200, description = "The decision", body = Decision)))]
pub(super) async fn redeem(
    State(app): Shared,
    caller: Caller,
    body: Body,
) -> ApiResult<Json<Decision>> {
    require_checker(&caller)?;
    let (permit, asked) = body.parse_check::<RedeemRequest>()?.into_parts();
    // No permit has the nil id, so a made-up one is denied and recorded like any unknown one.
    let intent = Intent::Redeem { permit: permit.trim().parse().unwrap_or_default() };
    decide(&app, check_of(&app, caller, asked, intent).await?).await.map(Json)
}

pub(super) fn require_checker(caller: &Caller) -> ApiResult<()> {
    match caller {
        Caller::Member(member) if !member.0.has(Role::Service) => Err(ApiError::forbidden(
            "this is done with a passport, or by a principal with the `service` role",
        )),
        _ => Ok(()),
    }
}

pub(super) fn enforcement(app: &App, key: Option<IdempotencyKey>) -> Enforce {
    let ticket_id = uuid::Builder::from_random_bytes(rand::random()).into_uuid();
    Enforce { key, ticket_id, approval_ttl: app.approval_ttl, ..Enforce::default() }
}

pub(super) fn request_of(app: &App, asked: AuthorizeRequest) -> ApiResult<Request> {
    // An action goes into the leaf, from which nothing can be withheld or redacted.
    let refuse = |detail: String| ApiError::new(StatusCode::BAD_REQUEST, "invalid_action", detail);
    if app.keys().redactor.finds_in_text(&asked.action) {
        return Err(refuse("the action holds a credential; take it out".to_owned()));
    }
    asked.into_engine().map_err(|error| refuse(error.to_string()))
}

async fn check_of(
    app: &App,
    caller: Caller,
    mut asked: AuthorizeRequest,
    intent: Intent,
) -> ApiResult<Check> {
    let (context, passport) = (asked.context.take(), asked.passport.take());
    let request = request_of(app, asked)?;
    let (chain, service) = match (caller, passport) {
        (Caller::Agent(chain), None) => (chain, None),
        (Caller::Member(service), Some(token)) => {
            let chain = app.genuine_passport(token.trim()).await?;
            require_unbound(&chain)?;
            (chain, Some(service.key_holder()))
        }
        (Caller::Agent(_), Some(_)) => {
            return Err(ApiError::forbidden(
                "only a `service` can present another's `passport`; leave it out",
            ));
        }
        (Caller::Member(_), None) => {
            return Err(ApiError::invalid(
                "an API key carries no scope; call with a passport, or give one in `passport`",
            ));
        }
    };
    app.admit_check(&chain)?;
    Ok(Check { chain, request, context, service, intent })
}

pub(super) async fn decide(app: &App, check: Check) -> ApiResult<Decision> {
    let (passport, enforced) =
        (check.chain.holder().id, !matches!(check.intent, Intent::Observe { .. }));
    let (Decided { judgement, approval, permit, is_repeat }, index, receipt) =
        record(app, check).await?;
    if judgement.reasons.iter().any(ends_passport) {
        app.rate_limit.note_ended(passport);
    }
    if approval.as_ref().is_some_and(|ticket| ticket.index == index) {
        app.approvals_changed.send_replace(());
    }
    app.metrics.count_decision(judgement.verdict, enforced);
    Ok(Decision {
        decision: judgement.verdict,
        reasons: judgement.reasons,
        index,
        receipt,
        approval: approval.map(|ticket| OpenApproval {
            id: ticket.id,
            url: approval_url(&app.public_url, ticket.id),
            expires_at: ticket.expires_at,
            status: ticket.timeless_status(),
        }),
        permit: permit.map(|id| id.to_string()),
        enforced,
        repeat: is_repeat,
    })
}

async fn record(app: &App, check: Check) -> ApiResult<(Decided, u64, String)> {
    let human = check.chain.holder().human;
    let mut unmatched = Unmatched { check, above: app.last_above.get(&human).unwrap_or_default() };
    for _ in 0..MAX_TRIES {
        let matched = match unmatched.matched_quickly() {
            Ok(matched) => matched,
            Err(large) => app.off_thread(|| large.matched()).await?,
        };
        let Recorded { reply, index, receipt, .. } = app.record(Command::Check(matched)).await?;
        match (reply, index.zip(receipt)) {
            (Reply::Stale(stale), _) => unmatched = *stale,
            (Reply::Decided(decided), Some((index, receipt))) => {
                return Ok((*decided, index, receipt));
            }
            _ => return Err(ApiError::unexpected_outcome()),
        }
        app.last_above.insert(human, unmatched.above.clone());
    }
    Err(ApiError::unavailable("the policy keeps changing, and nothing was decided; try again"))
}

/// An approval or permit can be `expired` too, but then no link is named.
fn ends_passport(reason: &Reason) -> bool {
    matches!(reason.code, ReasonCode::Revoked | ReasonCode::Expired) && reason.link.is_some()
}
