//! Makes cells from the entries themselves, for a new rollup or where none applies.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use anyhow::Result;
use procura_api::Order;
use procura_engine::Verdict;
use procura_engine::json::{Object, member_as};
use procura_engine::state::{DecisionMode, TEAM_ID};
use procura_engine::time::Time;
use procura_ledger::EntryFilter;
use serde::Deserialize;
use uuid::Uuid;

use super::{Cell, CellCount, RollupView, TakeCell};
use crate::store::blocks::PackedEntry;
use crate::store::connection::Connection;
use crate::store::search::{self, EntrySelection};
use crate::store::{provenance, search_keys};

const SECONDS_PER_DAY: i64 = 86_400;

/// Says which cells are wanted, and which of their parts. The others may be left empty.
#[derive(Clone, Copy)]
pub struct CellParts {
    pub view: RollupView,
    /// The codes and a denial's arguments are read from the details.
    pub reads_details: bool,
    /// The agent is read from the passport's row. The team needs both that and the details.
    pub reads_passports: bool,
}

/// Holds a cell that has yet to get what its passport's row says.
#[derive(PartialEq, Eq, Hash)]
struct PendingCell {
    is_denial: bool,
    cell: Cell,
    passport: Option<Uuid>,
    is_erased: bool,
}

pub(super) async fn count(
    db: &mut Connection,
    filter: &EntryFilter,
    range: Range<u64>,
    parts: CellParts,
    take: TakeCell<'_>,
) -> Result<()> {
    count_each(db, filter, range, &[parts], &mut |_, cell, count| take(cell, count)).await
}

/// Works like [`count`] for several views, and reads the entries once.
pub(super) async fn count_each(
    db: &mut Connection,
    filter: &EntryFilter,
    range: Range<u64>,
    views: &[CellParts],
    take: &mut (dyn FnMut(RollupView, Cell, CellCount) + Send),
) -> Result<()> {
    let mut pending = HashMap::<PendingCell, CellCount>::new();
    let note = |index, time, packed: &PackedEntry| {
        for parts in views {
            let is_denial = parts.view == RollupView::Denials;
            if !is_denial || packed.verdict() == Some(Verdict::Deny) {
                let key = PendingCell {
                    is_denial,
                    cell: cell_of(packed, time, *parts),
                    passport: packed.passport.filter(|_| parts.reads_passports),
                    is_erased: packed.erased_by().is_some(),
                };
                let example = if is_denial { index } else { 0 };
                pending.entry(key).or_default().add(CellCount { entries: 1, example });
            }
        }
        Ok(true)
    };
    let selection = EntrySelection { end: range.end, ..EntrySelection::of(filter) };
    search::visit(db, selection, range.start, Order::Oldest, note).await?;

    let ids = pending.keys().filter_map(|key| key.passport).collect();
    let passports = provenance::holders(db, ids).await?;
    for (PendingCell { is_denial, mut cell, passport, is_erased }, mut count) in pending {
        if let Some(facts) = passport.and_then(|id| passports.get(&id)) {
            // An erased entry leaves its team's searches, so it leaves its team's counts too.
            cell.team = facts.team.filter(|_| !is_erased);
            if !is_denial {
                cell.subject = Some(search_keys::of_agent(&facts.agent));
                count.example = facts.index;
            }
        }
        take(if is_denial { RollupView::Denials } else { RollupView::Entries }, cell, count);
    }
    Ok(())
}

fn cell_of(packed: &PackedEntry, time: Time, parts: CellParts) -> Cell {
    let verdict = packed.verdict();
    // An allow has no reasons, and an entry about a passport is in that passport's team.
    let has_more = verdict.map_or(packed.passport.is_none(), |verdict| verdict != Verdict::Allow);
    let is_denial = parts.view == RollupView::Denials;
    let mut subject = None;
    let mut codes = String::new();
    let is_wanted = |name: &str, text: &[u8]| {
        match name {
            "args" if is_denial => subject = Some(search_keys::of_arguments(text)),
            "reasons" => codes = codes_in(text),
            _ => {}
        }
        name == TEAM_ID
    };
    let details = if parts.reads_details && has_more {
        packed.parsed_details(is_wanted)
    } else {
        Object::new()
    };
    let is_filed_under = |team: &Uuid| {
        search_keys::of_teams(&[*team]).iter().any(|key| packed.named_keys().any(|own| own == *key))
    };
    Cell {
        human: packed.human,
        team: member_as::<Uuid>(&details, TEAM_ID).filter(is_filed_under),
        day: if is_denial { 0 } else { time.timestamp().div_euclid(SECONDS_PER_DAY) },
        verdict,
        action_or_kind: packed.action.unwrap_or(packed.kind).to_owned(),
        is_observed: packed.mode == Some(DecisionMode::Observe.as_str()),
        codes,
        subject,
    }
}

/// Passes over the messages, which are most of the text.
fn codes_in(reasons: &[u8]) -> String {
    #[derive(Deserialize)]
    struct Coded<'a> {
        code: &'a str,
    }
    let reasons: Vec<Coded> = serde_json::from_slice(reasons).unwrap_or_default();
    let codes = BTreeSet::from_iter(reasons.iter().map(|reason| reason.code));
    Vec::from_iter(codes).join(" ")
}
