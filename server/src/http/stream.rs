use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use procura_api::StreamQuery;
use procura_ledger::Filter;
use tokio::time::Instant;

use super::caller::Member;
use super::entries::{permitted_filter, shown};
use super::input::Params;
use super::{ApiError, ApiResult, App, Shared};
use crate::store::principals::{self, By};
use crate::store::search::{self, Selection};
use crate::store::{self, Window};

const POLL: Duration = Duration::from_millis(250);
const BETWEEN_SIGNS_OF_LIFE: Duration = Duration::from_secs(10);

/// Follow the ledger
///
/// Server-sent events, each with an item of `/v1/entries` as its data and that entry's index as its
/// id. To resume with none missed or repeated, send the last id as `Last-Event-ID`, or one more as `start`.
#[utoipa::path(get, path = "/v1/stream", tag = "Ledger", params(StreamQuery),
    responses((status = 200, description = "The entries, as they come", body = inline(Event), content_type = "text/event-stream")))]
pub(super) async fn follow(
    State(app): Shared,
    caller: Member,
    headers: HeaderMap,
    Params(query): Params<StreamQuery>,
) -> ApiResult<impl IntoResponse> {
    let filter = permitted_filter(&app, &caller, (&query).into()).await?;
    let after = |id: &header::HeaderValue| id.to_str().ok()?.parse::<u64>().ok()?.checked_add(1);
    let resumed = headers.get("last-event-id").map(|id| {
        after(id).ok_or_else(|| ApiError::bad_parameter("`Last-Event-ID` is not an entry's index"))
    });
    let next = match resumed.transpose()?.or(query.start) {
        Some(start) => start,
        None => size(&app).await?,
    };
    let patience = query.wait.map_or(Duration::MAX, Duration::from_secs);
    let follower = Follower { app, caller, filter, next, patience, matched_at: Instant::now() };
    // An id with no data is no event, but tells the client where to resume.
    let place =
        next.checked_sub(1).map_or_else(|| ":\n\n".to_owned(), |last| format!("id: {last}\n\n"));
    let events = stream::try_unfold(follower, async |mut follower| {
        anyhow::Ok(follower.next_events().await?.map(|events| (events, follower)))
    });
    Ok((
        [(header::CONTENT_TYPE, "text/event-stream")],
        Body::from_stream(stream::iter([Ok(place)]).chain(events)),
    ))
}

/// One event of the stream.
#[derive(utoipa::ToSchema)]
#[expect(dead_code, reason = "it only describes what is written as text")]
struct Event {
    /// The entry's index.
    id: String,
    /// The entry, as JSON.
    #[schema(required = false)]
    data: String,
}

struct Follower {
    app: Arc<App>,
    caller: Member,
    filter: Filter,
    next: u64,
    patience: Duration,
    matched_at: Instant,
}

impl Follower {
    async fn next_events(&mut self) -> Result<Option<String>> {
        let start = Instant::now();
        while !*self.app.is_stopping.borrow() {
            let end = size(&self.app).await?;
            let mut events = String::new();
            if self.next < end {
                if !self.is_still_entitled().await? {
                    break;
                }
                let (selection, window) = (
                    Selection { end, ..Selection::of(&self.filter) },
                    Window { start: self.next, limit: 256 },
                );
                let slice =
                    search::list(&mut self.app.store.scan().await?, selection, window).await?;
                self.next = slice.next.unwrap_or(end);
                for stored in slice.items {
                    let item = shown(stored)?;
                    write!(
                        events,
                        "id: {}\ndata: {}\n\n",
                        item.entry.index,
                        serde_json::to_string(&item)?
                    )?;
                }
            }
            if !events.is_empty() {
                self.matched_at = Instant::now();
                return Ok(Some(events));
            }
            if self.matched_at.elapsed() >= self.patience {
                break;
            }
            if start.elapsed() > BETWEEN_SIGNS_OF_LIFE {
                return Ok(Some(":\n\n".to_owned()));
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(None)
    }

    /// Any change to the caller's key or roles ends the stream, so that it has to ask again.
    async fn is_still_entitled(&self) -> Result<bool> {
        let now = principals::find(
            &mut self.app.store.read().await?,
            By::KeyHash(&self.caller.0.key_hash),
        )
        .await?;
        Ok(now.is_some_and(|now| !now.disabled && now.roles == self.caller.0.roles))
    }
}

async fn size(app: &App) -> Result<u64> {
    Ok(store::head::load(&mut app.store.read().await?)
        .await?
        .map_or(0, |claimed| claimed.head.frontier.size()))
}
