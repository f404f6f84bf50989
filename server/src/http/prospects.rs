use axum::Json;
use axum::extract::State;
use procura_api::{MAX_PAGE, Prospect, ProspectQuery, Prospects};
use procura_engine::could_pass;
use procura_engine::state::Need;

use super::caller::Caller;
use super::input::Body;
use super::{ApiError, ApiResult, Shared};

/// Find the actions that could be allowed
///
/// For a passport that is choosing which tools to offer its agent. An action is possible unless the
/// policy, the ceiling or a passport would deny it whatever its arguments. Nothing is recorded, and
/// nothing is allowed: check each call.
#[utoipa::path(post, path = "/v1/prospects", tag = "Checks", request_body = ProspectQuery,
    responses((status = 200, description = "An answer for each item", body = Prospects)))]
pub(super) async fn find_prospects(
    State(app): Shared,
    caller: Caller,
    body: Body,
) -> ApiResult<Json<Prospects>> {
    let Caller::Agent(chain) = caller else {
        return Err(ApiError::forbidden("an API key carries no scope; call with a passport"));
    };
    let ProspectQuery { items } = body.parse(&app)?;
    if items.len() > MAX_PAGE as usize {
        return Err(ApiError::invalid("there are over 1,000 `items`; ask about them in parts"));
    }
    let state = app.state_with(Need::of_chain(&chain).collect()).await?;
    state.require_standing(&chain, app.clock.now())?;
    app.admit_check(&chain)?;
    let above = state.above(chain.holder().human)?;
    let judge_all = move || {
        let links = [above.links(), chain.links()].concat();
        let is_possible = |Prospect { action, state }| {
            action.try_into().is_ok_and(|action| could_pass(&action, &state, &links))
        };
        items.into_iter().map(is_possible).collect()
    };
    Ok(Json(Prospects { possible: app.off_thread(judge_all).await? }))
}
