use axum::Json;
use axum::extract::State;
use procura_api::{EntryQuery, Order, Page, RecordedEntry, SummaryQuery, Tally};
use procura_engine::state::{Kind, Owner};
use procura_engine::text::{excerpt, spelling_advice};
use procura_engine::{Action, Role};
use procura_ledger::{Entry, Filter, mask};

use super::caller::Member;
use super::input::{Params, Segment};
use super::{ApiError, ApiResult, App, Shared, paging};
use crate::store::entries::{self, Stored};
use crate::store::search::{self, Selection};

/// Query the ledger
///
/// Every answered entry is there at once. A principal reads its own entries, and an `auditor` all.
/// What looks like a credential is masked.
#[utoipa::path(get, path = "/v1/entries", tag = "Ledger", params(EntryQuery),
    responses((status = 200, description = "A page of entries", body = Page<RecordedEntry>)))]
pub(super) async fn list_entries(
    State(app): Shared,
    caller: Member,
    Params(query): Params<EntryQuery>,
) -> ApiResult<Json<Page<RecordedEntry>>> {
    let order = query.order.unwrap_or_default();
    let window = paging::window_from(
        if order == Order::Newest { u64::MAX } else { 0 },
        query.cursor.as_deref(),
        query.limit,
    )?;
    let filter = permitted_filter(&app, &caller, (&query).into()).await?;
    let slice =
        search::list_in(&mut app.store.scan().await?, Selection::of(&filter), window, order)
            .await?;
    paging::page(slice, |stored| Ok(shown(stored)?)).map(Json)
}

/// Count entries
///
/// Days come in order, and anything else with the largest count first.
#[utoipa::path(get, path = "/v1/summary", tag = "Ledger", params(SummaryQuery),
    responses((status = 200, description = "A page of counts", body = Page<Tally>)))]
pub(super) async fn summarise(
    State(app): Shared,
    caller: Member,
    Params(query): Params<SummaryQuery>,
) -> ApiResult<Json<Page<Tally>>> {
    let window = paging::window(query.cursor.as_deref(), query.limit)?;
    let filter = permitted_filter(&app, &caller, (&query).into()).await?;
    let slice = crate::store::summary::summarise(
        &mut app.store.scan().await?,
        Selection::of(&filter),
        query.by.unwrap_or_default(),
        window,
    )
    .await?;
    paging::page(slice, Ok).map(Json)
}

/// Read one entry, with its receipt
#[utoipa::path(get, path = "/v1/entries/{index}", tag = "Ledger", params(("index" = u64, Path)),
    responses((status = 200, description = "The entry", body = RecordedEntry)))]
pub(super) async fn get_entry(
    State(app): Shared,
    caller: Member,
    index: Segment,
) -> ApiResult<Json<RecordedEntry>> {
    let stored = readable(&app, &caller, &index).await?;
    Ok(Json(RecordedEntry { receipt: Some(app.receipt_for(&stored).await?), ..shown(stored)? }))
}

/// Prove that an entry is in the log
#[utoipa::path(get, path = "/v1/entries/{index}/proof", tag = "Ledger", params(("index" = u64, Path)),
    responses((status = 200, description = "A C2SP tlog-proof", body = String, content_type = "text/plain")))]
pub(super) async fn get_proof(
    State(app): Shared,
    caller: Member,
    index: Segment,
) -> ApiResult<String> {
    let stored = readable(&app, &caller, &index).await?;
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
    if filter.descendants && filter.passport.is_none() {
        return Err(ApiError::bad_parameter("`descendants` needs a `passport`; give one"));
    }
    if let Some(resource) = &filter.resource {
        let is_relative = ["./", "../", "~/"].iter().any(|start| resource.starts_with(start));
        if resource.is_empty()
            || resource.len() > 8192
            || is_relative
            || app.keys().redactor.finds_in_text(resource)
        {
            return Err(ApiError::bad_parameter(
                "`resource` must be an absolute path, a host or URL, or an artifact's name or digest",
            ));
        }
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

pub(super) async fn readable(app: &App, caller: &Member, index: &Segment) -> ApiResult<Stored> {
    let stored =
        entries::by_index(&mut app.store.read().await?, index.parse("an entry's index")?).await?;
    let is_readable = |stored: &Stored| {
        Entry::from_leaf(&stored.leaf)
            .is_ok_and(|entry| caller.may_read(entry.human.parse().unwrap_or_default()))
    };
    stored.filter(is_readable).ok_or_else(|| ApiError::not_found("entry"))
}

/// As readers get it, with credentials masked.
pub(super) fn shown(
    Stored { leaf, mut details, erased_by, .. }: Stored,
) -> anyhow::Result<RecordedEntry> {
    Ok(RecordedEntry {
        entry: Entry::from_leaf(&leaf)?,
        masked: mask(&mut details),
        details,
        erased_by,
        receipt: None,
    })
}
