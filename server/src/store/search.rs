//! Finding entries by a filter.

use std::collections::HashSet;
use std::ops::Range;

use anyhow::Result;
use procura_api::Order;
use procura_engine::resource::Resources;
use procura_engine::state::{Kind, Owner};
use procura_engine::time::Time;
use procura_ledger::Filter;
use uuid::Uuid;

pub use super::blocks::first_since;
use super::blocks::{self, Block, Packed};
use super::entries::Stored;
use super::index::keys;
use super::index::lookup::{Lead, Terms, Walk};
use super::{Connection, SLICE_BYTES, Slice, Window, passports};

/// A search reads few entries at first, in case that is enough, and then more at a time.
const FIRST_READ: usize = 16;
const LARGEST_READ: usize = 512;

/// Which entries to list.
#[derive(Clone, Copy)]
pub struct Selection<'a> {
    pub filter: &'a Filter,
    /// Adds the system's entries to those of the filter's human.
    pub with_system: bool,
    /// Leaves out this index and later ones.
    pub end: u64,
}

impl<'a> Selection<'a> {
    pub fn of(filter: &'a Filter) -> Self {
        Self { filter, with_system: false, end: u64::MAX }
    }
}

pub async fn list(
    db: &mut Connection,
    selection: Selection<'_>,
    window: Window,
) -> Result<Slice<Stored>> {
    list_in(db, selection, window, Order::Oldest).await
}

/// With the newest first, the window's start counts down.
pub async fn list_in(
    db: &mut Connection,
    selection: Selection<'_>,
    window: Window,
    order: Order,
) -> Result<Slice<Stored>> {
    let (mut slice, mut bytes) = (Slice { items: Vec::new(), next: None }, 0);
    let take = |index, time, packed: &Packed| {
        if slice.items.len() == window.limit || bytes > SLICE_BYTES {
            slice.next = Some(index);
            return Ok(false);
        }
        bytes += packed.details.len();
        slice.items.push(Stored::of(index, time, packed)?);
        Ok(true)
    };
    visit(db, selection, window.start, order, take).await?;
    Ok(slice)
}

/// The last of an owner's entries of some kind before `end`.
pub async fn latest(
    db: &mut Connection,
    owner: Owner,
    kind: Kind,
    end: u64,
) -> Result<Option<Stored>> {
    let filter = Filter {
        human: Some(owner.to_string()),
        kind: Some(kind.as_str().to_owned()),
        ..Filter::default()
    };
    let mut found = None;
    let take = |index, time, packed: &Packed| {
        Stored::of(index, time, packed).map(|stored| found.replace(stored).is_some())
    };
    visit(db, Selection { end, ..Selection::of(&filter) }, u64::MAX, Order::Newest, take).await?;
    Ok(found)
}

/// Gives `take` each match from `start` on, for as long as it answers true.
pub(super) async fn visit(
    db: &mut Connection,
    selection: Selection<'_>,
    start: u64,
    order: Order,
    take: impl FnMut(u64, Time, &Packed) -> Result<bool>,
) -> Result<()> {
    let filter = selection.filter;
    // Looked up first, so that no entry which arrives meanwhile can be past `to` and still count.
    let mut range = 0..selection.end.min(blocks::bound(db).await?);
    match order {
        Order::Oldest => range.start = start,
        Order::Newest => range.end = range.end.min(start.saturating_add(1)),
    }
    if let Some(from) = filter.from {
        range.start = range.start.max(first_since(db, from).await?);
    }
    if let Some(to) = filter.to {
        range.end = range.end.min(first_since(db, to).await?);
    }
    let terms = terms_of(db, selection).await?;
    let mut walk = Walk::new(db, terms.clone(), &range, order).await?;
    let (mut reader, mut width) = (Reader { terms, to: filter.to, range, order, take }, FIRST_READ);
    while !reader.range.is_empty()
        && let Some(mut lead) = walk.next(db, &reader.range).await?
    {
        loop {
            let left = reader.range.clone();
            match &mut lead {
                Lead::All(all) => {
                    let (start, end) = (all.start.max(left.start), all.end.min(left.end));
                    let part = match order {
                        _ if start >= end => break,
                        Order::Oldest => start..end.min(start + width as u64 * 4),
                        Order::Newest => start.max(end.saturating_sub(width as u64 * 4))..end,
                    };
                    blocks::each_in(db, part.clone(), order, |block| reader.read(&block)).await?;
                    reader.pass(part);
                }
                Lead::Some(indexes) => {
                    indexes.retain(|index| left.contains(index));
                    if indexes.is_empty() {
                        break;
                    }
                    let some = Vec::from_iter(indexes.drain(..width.min(indexes.len())));
                    blocks::each_holding(db, &some, order, |block| reader.read(&block)).await?;
                }
            }
            width = LARGEST_READ.min(width * 2);
        }
    }
    Ok(())
}

struct Reader<F> {
    terms: Terms,
    to: Option<Time>,
    /// What is left to look at.
    range: Range<u64>,
    order: Order,
    take: F,
}

impl<F: FnMut(u64, Time, &Packed) -> Result<bool>> Reader<F> {
    fn read(&mut self, block: &Block) -> Result<()> {
        if self.range.is_empty() || self.to.is_some_and(|to| block.time >= to) {
            return Ok(());
        }
        let mut entries = block.entries()?;
        let end = block.first + entries.len() as u64;
        if self.order == Order::Newest {
            entries.reverse();
        }
        for (index, packed) in entries {
            let is_match = || {
                self.terms.iter().all(|term| keys::of_entry(&packed).any(|key| term.contains(&key)))
            };
            if self.range.contains(&index)
                && is_match()
                && !(self.take)(index, block.time, &packed)?
            {
                self.range = 0..0;
            }
        }
        self.pass(block.first..end);
        Ok(())
    }

    fn pass(&mut self, done: Range<u64>) {
        match self.order {
            Order::Oldest => self.range.start = self.range.start.max(done.end),
            Order::Newest => self.range.end = self.range.end.min(done.start),
        }
    }
}

/// Those that rule out most come first.
async fn terms_of(db: &mut Connection, selection: Selection<'_>) -> Result<Terms> {
    let Filter { human, agent, passport, descendants, resource, kind, action, decision, .. } =
        selection.filter;
    let passports = match passport {
        Some(id) if *descendants => Some(passports::family(db, *id).await?),
        id => id.map(|id| vec![id]),
    };
    let humans = |human: &String| {
        [human.parse().unwrap_or_default()]
            .into_iter()
            .chain(selection.with_system.then(Uuid::nil))
            .map(keys::of_human)
            .collect()
    };
    let one = |key| HashSet::from([key]);
    let terms = [
        passports.map(|ids| ids.into_iter().map(keys::of_passport).collect()),
        resource.as_deref().map(|resource| Resources::sought(resource).keys().collect()),
        human.as_ref().map(humans),
        agent.as_deref().map(keys::of_agent).map(one),
        kind.as_deref().map(keys::of_kind).map(one),
        action.as_deref().map(keys::of_action).map(one),
        decision.map(|verdict| one(keys::of_decision(verdict.as_str()))),
    ];
    Ok(terms.into_iter().flatten().collect())
}
