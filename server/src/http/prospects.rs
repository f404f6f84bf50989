use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use procura_api::{FileRules, MAX_PAGE, Prospect, ProspectQuery, Prospects};
use procura_engine::confinement::file_rules;
use procura_engine::state::{Above, Need};
use procura_engine::{Chain, could_pass};

use super::caller::Caller;
use super::input::Body;
use super::{ApiError, ApiResult, App, Shared};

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
    let chain = passport_of(caller)?;
    let ProspectQuery { items } = body.parse(&app)?;
    if items.len() > MAX_PAGE as usize {
        return Err(ApiError::invalid("there are over 1,000 `items`; ask about them in parts"));
    }
    let above = links_above(&app, &chain).await?;
    let judge_all = move || {
        let links = [above.links(), chain.links()].concat();
        let is_possible = |Prospect { action, state }| {
            action.try_into().is_ok_and(|action| could_pass(&action, &state, &links))
        };
        items.into_iter().map(is_possible).collect()
    };
    Ok(Json(Prospects { possible: app.off_thread(judge_all).await? }))
}

/// Get the rules about files
///
/// For a passport whose command is to run in a sandbox. Nothing is recorded, and nothing is allowed.
#[utoipa::path(get, path = "/v1/file-rules", tag = "Checks",
    responses((status = 200, description = "Each link's rules", body = FileRules)))]
pub(super) async fn get_file_rules(
    State(app): Shared,
    caller: Caller,
) -> ApiResult<Json<FileRules>> {
    let chain = passport_of(caller)?;
    let above = links_above(&app, &chain).await?;
    let pick = move || above.links_with(&chain).iter().map(|link| file_rules(link.scope)).collect();
    Ok(Json(FileRules { scopes: app.off_thread(pick).await? }))
}

fn passport_of(caller: Caller) -> ApiResult<Arc<Chain>> {
    match caller {
        Caller::Agent(chain) => Ok(chain),
        Caller::Member(_) => {
            Err(ApiError::forbidden("an API key carries no scope; call with a passport"))
        }
    }
}

/// For a chain that still stands.
async fn links_above(app: &App, chain: &Chain) -> ApiResult<Above> {
    let state = app.state_with(Need::of_chain(chain).collect()).await?;
    state.require_standing(chain, app.clock.now())?;
    app.admit_check(chain)?;
    Ok(state.above(chain.holder().human)?)
}
