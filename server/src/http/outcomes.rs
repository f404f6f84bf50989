use anyhow::Context;
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use procura_api::{Artifact, Outcome, OutcomeStatus, RecordedOutcome};
use procura_engine::Verdict;
use procura_engine::resource::digest_of;
use procura_engine::state::{self, Command};
use procura_ledger::Entry;
use uuid::Uuid;

use super::authorize::require_checker;
use super::caller::Caller;
use super::input::{Body, note};
use super::{ApiError, ApiResult, App, Recorded, Shared};
use crate::store::entries;

const MAX_ARTIFACTS: usize = 1000;

/// Report what came of an allow
///
/// Once for each allow, by the passport's holder or by the service that made the check. A passport
/// that has since ended may still report, and the entry says so.
#[utoipa::path(post, path = "/v1/outcomes", tag = "Checks", request_body = Outcome,
    responses((status = 201, description = "The entry that records it", body = RecordedOutcome)))]
pub(super) async fn report_outcome(
    State(app): Shared,
    caller: Caller,
    body: Body,
) -> ApiResult<(StatusCode, Json<RecordedOutcome>)> {
    require_checker(&caller)?;
    let Outcome { index, status, inputs, outputs } = body.parse(&app)?;
    let (inputs, outputs) = (artifacts("inputs", inputs)?, artifacts("outputs", outputs)?);
    let (mut entry, mut service) = check_at(&app, index).await?;
    if let Some(first) = echoed_allow(&entry) {
        (entry, service) = check_at(&app, first).await?;
    }
    let (Some(verdict), Some(passport)) = (entry.decision, entry.passport) else {
        return Err(ApiError::not_found("check"));
    };
    let outcome = state::Outcome {
        by: caller.actor(),
        index: entry.index,
        verdict,
        chain: app.chains.by_id(passport).await?.context("an entry's passport is missing")?,
        service,
        is_ok: status == OutcomeStatus::Ok,
        inputs,
        outputs,
    };
    let Recorded { index, receipt, .. } = app.record(Command::Report(Box::new(outcome))).await?;
    let (index, receipt) = index.zip(receipt).ok_or_else(ApiError::unexpected_outcome)?;
    Ok((StatusCode::CREATED, Json(RecordedOutcome { index, receipt })))
}

/// However often an allow is repeated or redeemed, it is one act with one outcome.
pub(super) fn echoed_allow(entry: &Entry) -> Option<u64> {
    let is_echo = [state::Mode::Redeem, state::Mode::Repeat]
        .iter()
        .any(|mode| entry.mode.as_deref() == Some(mode.as_str()));
    entry.follows.filter(|_| is_echo && entry.decision == Some(Verdict::Allow))
}

/// The entry, and the service that made it if one did.
async fn check_at(app: &App, index: u64) -> ApiResult<(Entry, Option<Uuid>)> {
    let stored = entries::by_index(&mut app.store.read().await?, index).await?;
    let stored = stored.ok_or_else(|| ApiError::not_found("check"))?;
    let service = stored.details.get("by").and_then(|by| by.as_str()?.parse().ok());
    Ok((Entry::from_leaf(&stored.leaf).map_err(anyhow::Error::from)?, service))
}

fn artifacts(field: &str, given: Vec<Artifact>) -> ApiResult<Vec<state::Artifact>> {
    if given.len() > MAX_ARTIFACTS {
        return Err(ApiError::invalid(format!(
            "`{field}` lists over 1,000 items; report the digest of a manifest"
        )));
    }
    let read = |(at, Artifact { name, sha256 })| {
        let place = format!("{field}[{at}]");
        let name = note(&format!("{place}.name"), Some(name))?.filter(|name| !name.is_empty());
        let name =
            name.ok_or_else(|| ApiError::invalid(format!("`{place}.name` is empty; name it")))?;
        let sha256 = digest_of(&sha256).ok_or_else(|| {
            ApiError::invalid(format!(
                "`{place}.sha256` must be the 64 hex digits of a SHA-256 hash"
            ))
        })?;
        Ok(state::Artifact { name, sha256 })
    };
    given.into_iter().enumerate().map(read).collect()
}
