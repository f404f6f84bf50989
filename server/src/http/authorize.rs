use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use procura_api::{AuthorizeRequest, Decision};
use procura_engine::state::{Check, Command, Unmatched};
use procura_engine::{Action, Judgement, ReasonCode, Request, Role};

use super::caller::Caller;
use super::input::Body;
use super::{ApiError, ApiResult, App, Recorded, Shared, off_thread};

/// A check is stale only if the policy or ceiling changed since the last try.
const MAX_TRIES: usize = 4;

/// Check an action
///
/// Judges the request by the policy, the human's ceiling and every passport of the chain, and
/// records the decision before answering. Call it with a passport, or with the key of a `service`
/// and the `passport` that it was shown. A denial is a 200.
#[utoipa::path(post, path = "/v1/authorize", tag = "Checks", request_body = AuthorizeRequest,
    responses((status = 200, description = "The decision", body = Decision)))]
pub(super) async fn authorize(
    State(app): Shared,
    caller: Caller,
    body: Body,
) -> ApiResult<Json<Decision>> {
    if let Caller::Member(member) = &caller {
        member.require(Role::Service).map_err(|_| {
            ApiError::forbidden(
                "a check is made with a passport, or by a principal with the `service` role",
            )
        })?;
    }
    let AuthorizeRequest { action, args, cwd, home, resolved, state, context, passport } =
        body.parse_check()?;
    let request = Request { action: parse_action(&app, action)?, args, cwd, home, resolved, state };
    let (chain, service) = match (caller, passport) {
        (Caller::Agent(chain), None) => (chain, None),
        (Caller::Member(service), Some(token)) => {
            (app.genuine_passport(token.trim()).await?, Some(service.key_holder()))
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
    if !app.rate_limit.admits(&chain) {
        app.metrics.rate_limited.inc();
        let detail =
            "too many checks under this root passport; nothing was decided, so wait and ask again";
        return Err(ApiError::new(StatusCode::TOO_MANY_REQUESTS, "rate_limited", detail));
    }

    let (id, check) = (chain.holder().id, Check { chain, request, context, service });
    let decision = decide(&app, check).await?;
    if decision
        .reasons
        .iter()
        .any(|reason| matches!(reason.code, ReasonCode::Revoked | ReasonCode::Expired))
    {
        app.rate_limit.note_ended(id);
    }
    app.metrics.count_decision(decision.decision);
    Ok(Json(decision))
}

async fn decide(app: &App, check: Check) -> ApiResult<Decision> {
    let human = check.chain.holder().human;
    let mut unmatched = Unmatched { check, above: app.last_above.get(&human).unwrap_or_default() };
    for _ in 0..MAX_TRIES {
        let matched = match unmatched.matched_quickly() {
            Ok(matched) => matched,
            Err(large) => off_thread(|| large.matched()).await?,
        };
        let Recorded { committed, index, receipt } = app.record(Command::Check(matched)).await?;
        match (committed.stale, committed.judgement, index.zip(receipt)) {
            (Some(stale), ..) => unmatched = *stale,
            (_, Some(Judgement { verdict, reasons }), Some((index, receipt))) => {
                return Ok(Decision { decision: verdict, reasons, index, receipt });
            }
            _ => return Err(ApiError::unexpected_outcome()),
        }
        app.last_above.insert(human, unmatched.above.clone());
    }
    Err(ApiError::unavailable("the policy keeps changing, and nothing was decided; try again"))
}

/// An action goes into the leaf, from which nothing can be withheld or redacted.
fn parse_action(app: &App, name: String) -> ApiResult<Action> {
    let refuse = |detail: String| ApiError::new(StatusCode::BAD_REQUEST, "invalid_action", detail);
    if app.redactor.finds_in_text(&name) {
        return Err(refuse("the action holds a credential; take it out".to_owned()));
    }
    Action::try_from(name).map_err(|error| refuse(error.to_string()))
}
