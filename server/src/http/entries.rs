use axum::Json;
use axum::extract::State;
use procura_api::{EntryQuery, Page, RecordedEntry};
use procura_engine::state::{Kind, Owner};
use procura_engine::text::{excerpt, spelling_advice};
use procura_engine::{Action, Role};
use procura_ledger::{Entry, Filter};

use super::caller::Member;
use super::input::{Params, Segment};
use super::{ApiError, ApiResult, App, Shared, paging};
use crate::store::entries::{self, Selection, Stored};

/// Query the ledger
///
/// Oldest first, and every answered entry is there at once. A principal reads its own entries,
/// and an `auditor` all.
#[utoipa::path(get, path = "/v1/entries", tag = "Ledger", params(EntryQuery),
    responses((status = 200, description = "A page of entries", body = Page<RecordedEntry>)))]
pub(super) async fn list_entries(
    State(app): Shared,
    caller: Member,
    Params(query): Params<EntryQuery>,
) -> ApiResult<Json<Page<RecordedEntry>>> {
    let window = paging::window(query.cursor.as_deref(), query.limit)?;
    let filter = permitted_filter(&app, &caller, (&query).into()).await?;
    let selection = Selection { filter: &filter, with_system: false, end: u64::MAX };
    let slice = entries::list(&mut app.store.scan().await?, &selection, window).await?;
    paging::page(slice, |stored| {
        Ok(RecordedEntry { entry: entry_of(&stored)?, details: stored.details, receipt: None })
    })
    .map(Json)
}

/// Read one entry, with its receipt
#[utoipa::path(get, path = "/v1/entries/{index}", tag = "Ledger", params(("index" = u64, Path)),
    responses((status = 200, description = "The entry", body = RecordedEntry)))]
pub(super) async fn get_entry(
    State(app): Shared,
    caller: Member,
    index: Segment,
) -> ApiResult<Json<RecordedEntry>> {
    let (stored, entry) = readable(&app, &caller, &index).await?;
    Ok(Json(RecordedEntry {
        entry,
        receipt: Some(app.receipt_for(&stored).await?),
        details: stored.details,
    }))
}

/// Prove that an entry is in the log
#[utoipa::path(get, path = "/v1/entries/{index}/proof", tag = "Ledger", params(("index" = u64, Path)),
    responses((status = 200, description = "A C2SP tlog-proof", body = String, content_type = "text/plain")))]
pub(super) async fn get_proof(
    State(app): Shared,
    caller: Member,
    index: Segment,
) -> ApiResult<String> {
    let (stored, _) = readable(&app, &caller, &index).await?;
    Ok(app.published.prove(&stored).await?.to_string())
}

/// `filter` with its human as an id, and narrowed to what the caller may read. A value that
/// nothing could match is refused, so that a typo does not pass for a clean record.
pub(super) async fn permitted_filter(
    app: &App,
    caller: &Member,
    filter: Filter,
) -> ApiResult<Filter> {
    let human = match filter.human.as_deref() {
        Some(Owner::SYSTEM) => caller.require(Role::Auditor).map(|()| Some(Owner::System))?,
        asked => caller.human_filter(app, asked).await?.map(Owner::Human),
    };
    if let Some(Owner::Human(id)) = human
        && app.chains.by_id(id).await?.is_some()
    {
        return Err(ApiError::bad_parameter(
            "`human` holds a passport's id; give it as `passport`",
        ));
    }
    let kinds = Kind::ALL.map(Kind::as_str);
    if let Some(kind) = filter.kind.as_deref().filter(|kind| !kinds.contains(kind)) {
        return Err(ApiError::bad_parameter(format!(
            "`{}` is not a kind of entry; {}",
            excerpt(kind),
            spelling_advice(kind, &kinds)
        )));
    }
    if let Some(Err(error)) = filter.action.clone().map(Action::try_from) {
        return Err(ApiError::bad_parameter(error.to_string()));
    }
    if filter.from.zip(filter.to).is_some_and(|(from, to)| from > to) {
        return Err(ApiError::bad_parameter("`from` is later than `to`; swap them"));
    }
    Ok(Filter { human: human.map(|human| human.to_string()), ..filter })
}

impl App {
    pub(super) async fn receipt_for(&self, stored: &Stored) -> ApiResult<String> {
        // Without the proof, a row forged in the database would get the log's signature.
        self.published.prove(stored).await?;
        Ok(self.keys().log.receipt(&stored.leaf))
    }
}

async fn readable(app: &App, caller: &Member, index: &Segment) -> ApiResult<(Stored, Entry)> {
    let index = index.parse("an entry's index")?;
    let stored = entries::by_index(&mut app.store.read().await?, index)
        .await?
        .ok_or_else(|| ApiError::not_found("entry"))?;
    let entry = entry_of(&stored)?;
    if caller.may_read(entry.human.parse().unwrap_or_default()) {
        Ok((stored, entry))
    } else {
        Err(ApiError::not_found("entry"))
    }
}

fn entry_of(stored: &Stored) -> anyhow::Result<Entry> {
    Ok(Entry::from_leaf(&stored.leaf)?)
}
