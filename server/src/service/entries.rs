//! Reads, counts and proves the ledger's entries.

use anyhow::Context;
use procura_api::{EntryQuery, Order, Page, RecordedEntry, SummaryQuery, Tally};
use procura_engine::resource::normalized_path;
use procura_engine::state::{EntryKind, EntryOwner};
use procura_engine::text::{excerpt, spelling_advice};
use procura_engine::time::Time;
use procura_engine::{Action, ReasonCode};
use procura_ledger::{Entry, EntryFilter, ReadableEntries, mask};
use uuid::Uuid;

use super::caller::ActivePrincipal;
use super::permissions::{Permission, readable_range};
use super::{Error, Result, Service, paging};
use crate::store::entries::{self, StoredEntry};
use crate::store::search::{self, EntrySelection};
use crate::store::{Connection, PageRequest, summary};

const MAX_RESOURCE_BYTES: usize = 8192;

pub(crate) async fn list(
    service: &Service,
    caller: &ActivePrincipal,
    query: EntryQuery,
) -> Result<Page<RecordedEntry>> {
    let order = query.order.unwrap_or_default();
    let first = if order == Order::Newest { u64::MAX } else { 0 };
    let window = paging::window_from(first, query.cursor.as_deref(), query.limit)?;
    let filter = permitted_filter(service, caller, (&query).into()).await?;
    let (slice, progress) = search::list_with_progress(
        &mut service.store.scan().await?,
        EntrySelection::of(&filter),
        window,
        order,
    )
    .await?;
    Ok(Page { progress, ..paging::page(slice, |stored| Ok(masked(stored)?))? })
}

pub(crate) async fn summarise(
    service: &Service,
    caller: &ActivePrincipal,
    query: SummaryQuery,
) -> Result<Page<Tally>> {
    let window = paging::window(query.cursor.as_deref(), query.limit)?;
    let filter = permitted_filter(service, caller, (&query).into()).await?;
    let mut db = service.store.scan().await?;
    let grouping = query.by.unwrap_or_default();
    let mut tallies =
        summary::summarise(&mut db, EntrySelection::of(&filter), grouping, window).await?;
    for tally in &mut tallies.items {
        let Some(newest) = tally.newest else { continue };
        let target = entry_at(&mut db, newest).await?.target();
        tally.key = format!("{} {target}", tally.key).trim_end().to_owned();
        tally.target = Some(target);
    }
    paging::page(tallies, Ok)
}

/// Counts the checks in each of `columns` spans of `step`, of which the first starts at `from`.
pub(crate) async fn timeline(
    service: &Service,
    caller: &ActivePrincipal,
    from: Time,
    step: chrono::TimeDelta,
    columns: usize,
) -> Result<Vec<Tally>> {
    let mut filter = permitted_filter(service, caller, EntryFilter::default()).await?;
    let mut db = service.store.scan().await?;
    let mut tallies = Vec::new();
    let mut start = from;
    for _ in 0..columns {
        filter.from = Some(start);
        start += step;
        filter.to = Some(start);
        let tally = summary::total(&mut db, EntrySelection::of(&filter)).await?;
        tallies.push(Tally { count: tally.allow + tally.ask + tally.deny, ..tally });
    }
    Ok(tallies)
}

/// Returns one entry with its receipt.
pub(crate) async fn get(
    service: &Service,
    caller: &ActivePrincipal,
    index: u64,
) -> Result<RecordedEntry> {
    let stored = readable(service, caller, index).await?;
    Ok(RecordedEntry { receipt: Some(receipt_for(service, &stored).await?), ..masked(stored)? })
}

/// Returns the C2SP tlog-proof that an entry is in the log.
pub(crate) async fn inclusion_proof(
    service: &Service,
    caller: &ActivePrincipal,
    index: u64,
) -> Result<String> {
    let stored = readable(service, caller, index).await?;
    Ok(service.published.prove(&stored).await?.to_string())
}

/// Returns the same proof with the entry in it, as a file that verifies by itself.
pub(crate) async fn proof_with_entry(
    service: &Service,
    caller: &ActivePrincipal,
    index: u64,
) -> Result<String> {
    let stored = readable(service, caller, index).await?;
    let proof = service.published.prove(&stored).await?.to_string();
    let entry = masked(stored)?.entry;
    let handovers = service.newest_keys().await?.handovers.clone();
    Ok(procura_ledger::proof_with_entry(&proof, entry, handovers).context("encoding an entry")?)
}

/// Returns `filter` with its human as an id, and narrowed to what the caller may read.
///
/// A value that nothing could match is refused, so that a typo does not pass for a clean record.
pub(super) async fn permitted_filter(
    service: &Service,
    caller: &ActivePrincipal,
    filter: EntryFilter,
) -> Result<EntryFilter> {
    let is_system = filter.human.as_deref() == Some(EntryOwner::SYSTEM);
    if is_system {
        caller.require(Permission::ReadOthers)?;
    }
    let asked = filter.human.as_deref().filter(|_| !is_system);
    let range = readable_range(service, caller, asked, filter.team.as_deref()).await?;
    let human =
        if is_system { Some(EntryOwner::System) } else { range.human.map(EntryOwner::Human) };
    // All of the caller's own entries are readable, and an export of them must count as whole.
    let readable =
        range.entries(caller).filter(|_| range.team.is_some() || range.human != Some(caller.id));
    if let Some(EntryOwner::Human(id)) = human
        && service.chains.by_id(id).await?.is_some()
    {
        return Err(Error::bad_parameter("`human` holds a passport's id; give it as `passport`"));
    }
    let kinds = EntryKind::ALL.map(EntryKind::as_str);
    if let Some(kind) = filter.kind.as_deref().filter(|kind| !kinds.contains(kind)) {
        return Err(Error::bad_parameter(format!(
            "`{}` is not a kind of entry; {}",
            excerpt(kind),
            spelling_advice(kind, &kinds)
        )));
    }
    if let Some(Err(error)) = filter.action.clone().map(Action::try_from) {
        return Err(Error::bad_parameter(error.to_string()));
    }
    if filter.descendants && filter.passport.is_none() {
        return Err(Error::bad_parameter("`descendants` needs a `passport`; give one"));
    }
    if let Some(resource) = &filter.resource {
        let is_relative = ["./", "../", "~/"].iter().any(|start| resource.starts_with(start));
        if resource.is_empty()
            || resource.len() > MAX_RESOURCE_BYTES
            || is_relative
            || service.keys().redactor.finds_in_text(resource)
        {
            return Err(Error::bad_parameter(
                "`resource` must be an absolute path, a host or URL, or an artifact's name or digest",
            ));
        }
    }
    if filter.from.zip(filter.to).is_some_and(|(from, to)| from > to) {
        return Err(Error::bad_parameter("`from` is later than `to`; swap them"));
    }
    require_sound_details(service, &filter)?;
    let by = match &filter.by {
        Some(reference) => Some(actor_id(service, caller, reference).await?),
        None => None,
    };
    Ok(EntryFilter { human: human.map(|human| human.to_string()), readable, by, ..filter })
}

/// Refuses a filter on the details that is malformed, or that nothing could match.
fn require_sound_details(service: &Service, filter: &EntryFilter) -> Result<()> {
    let texts = [
        ("under", &filter.under),
        ("session", &filter.session),
        ("context", &filter.context),
        ("arg", &filter.arg),
    ];
    for (name, text) in texts.into_iter().filter_map(|(name, text)| Some((name, text.as_ref()?))) {
        if text.is_empty() || text.len() > MAX_RESOURCE_BYTES {
            return Err(Error::bad_parameter(format!(
                "`{name}` must have from 1 to {MAX_RESOURCE_BYTES} bytes"
            )));
        }
        if service.keys().redactor.finds_in_text(text) {
            return Err(Error::bad_parameter(format!("`{name}` holds a credential; take it out")));
        }
    }
    if filter.under.as_deref().is_some_and(|directory| normalized_path(directory).is_none()) {
        return Err(Error::bad_parameter(
            "`under` must be a directory's absolute path, such as /srv/shop",
        ));
    }
    let codes = ReasonCode::ALL.map(ReasonCode::as_str);
    if let Some(code) = filter.code.as_deref().filter(|code| !codes.contains(code)) {
        return Err(Error::bad_parameter(format!(
            "`{}` is not the code of a reason; {}",
            excerpt(code),
            spelling_advice(code, &codes)
        )));
    }
    filter.detail_conditions().map(drop).map_err(Error::bad_parameter)
}

/// Returns `by` as an entry spells it. Anyone may give an id, since it only narrows what they may
/// read, but a name only if they could give it as `human`.
pub(crate) async fn actor_id(
    service: &Service,
    caller: &ActivePrincipal,
    reference: &str,
) -> Result<String> {
    if reference == EntryOwner::SYSTEM {
        return Ok(reference.to_owned());
    }
    let id = match reference.parse::<Uuid>() {
        Ok(id) => Some(id),
        Err(_) => readable_range(service, caller, Some(reference), None).await?.human,
    };
    id.map(|id| id.to_string()).ok_or_else(|| Error::unknown_principal(reference))
}

pub(super) async fn receipt_for(service: &Service, stored: &StoredEntry) -> Result<String> {
    // Without the proof, a row forged in the database would get the log's signature.
    service.published.prove(stored).await?;
    Ok(service.keys().log.receipt(&stored.leaf))
}

/// Returns an entry as it is stored, if the caller may read it.
pub(super) async fn readable(
    service: &Service,
    caller: &ActivePrincipal,
    index: u64,
) -> Result<StoredEntry> {
    let stored = entries::find(&service.store, index).await?;
    let is_readable = |stored: &StoredEntry| {
        Entry::from_leaf(&stored.leaf)
            .is_ok_and(|entry| caller.may_read(entry.human.parse().unwrap_or_default()))
    };
    if let Some(own) = stored.filter(is_readable) {
        return Ok(own);
    }
    let teams = Vec::from_iter(caller.led_teams());
    let mut found = None;
    if !teams.is_empty() {
        let filter = EntryFilter {
            readable: Some(ReadableEntries { human: None, teams }),
            ..EntryFilter::default()
        };
        let selection =
            EntrySelection { end: index.saturating_add(1), ..EntrySelection::of(&filter) };
        let window = PageRequest { start: index, limit: 1 };
        found =
            search::list(&mut service.store.scan().await?, selection, window).await?.items.pop();
    }
    found.ok_or_else(|| Error::not_found("entry"))
}

/// Returns an entry that another one refers to, and that must therefore exist.
pub(super) async fn entry_at(db: &mut Connection, index: u64) -> anyhow::Result<RecordedEntry> {
    masked(
        entries::by_index(db, index).await?.with_context(|| format!("entry {index} is missing"))?,
    )
}

/// Returns an entry as readers get it, with credentials masked.
pub(super) fn masked(
    StoredEntry { leaf, mut details, erased_by, .. }: StoredEntry,
) -> anyhow::Result<RecordedEntry> {
    Ok(RecordedEntry {
        entry: Entry::from_leaf(&leaf)?,
        masked: mask(&mut details),
        details,
        erased_by,
        receipt: None,
    })
}
