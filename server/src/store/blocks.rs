//! Packs entries for storage. Those of one commit share a row, called a block, in postcard's
//! encoding.
//!
//! A leaf is over twice the size of its values, so it is written out again when it is needed. What
//! is signed is always checked against the tree first, so a wrong leaf cannot pass.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result};
use procura_api::Order;
use procura_engine::Verdict;
use procura_engine::json::{Json, Object};
use procura_engine::state::{EntryKind, EntryOwner};
use procura_engine::time::Time;
use procura_ledger::{Entry, Hash, SealedEntry};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use uuid::Uuid;

use super::batch::pad_to_power_of_two;
use super::columns::{json_of, signed, time_of, unsigned};
use super::connection::Connection;
use super::query::{Query, SqlValue};
use super::search_keys;
use crate::damage::LedgerDamage;
use crate::heavy;

/// Reading one entry reads its whole block.
pub(super) const MAX_BLOCK_ENTRIES: usize = 64;
const TARGET_BLOCK_BYTES: usize = 32 << 10;
/// This is the first byte of a block's body. A change to [`PackedEntry`] needs a new version.
const FORMAT_VERSION: u8 = 1;

/// An entry without its index and time, which are the block's.
#[derive(Serialize, Deserialize)]
pub(super) struct PackedEntry<'a> {
    v: u64,
    id: Uuid,
    pub kind: &'a str,
    /// This is nil for the system's entries.
    pub human: Uuid,
    pub seq: u64,
    prev: [u8; 32],
    root: [u8; 32],
    pub passport: Option<Uuid>,
    pub action: Option<&'a str>,
    pub decision: Option<&'a str>,
    pub lang: Option<u64>,
    pub mode: Option<&'a str>,
    follows: Option<u64>,
    approval: Option<Uuid>,
    debits: Option<&'a str>,
    /// Holds the search keys of the entry's agent and resources, 8 bytes each.
    pub named: &'a [u8],
    pub details: &'a [u8],
    /// Holds the erasure's index once the entry is erased. A real secret is random, and never that
    /// small.
    pub secret: [u8; 16],
}

pub(super) struct EntryBlock {
    pub first: u64,
    pub time: Time,
    pub body: Vec<u8>,
}

impl PackedEntry<'_> {
    pub fn erased_by(&self) -> Option<u64> {
        u128::from_be_bytes(self.secret).try_into().ok()
    }

    pub fn named_keys(&self) -> impl Iterator<Item = u64> {
        let named = if self.erased_by().is_some() { &[] } else { self.named };
        named.as_chunks().0.iter().map(|key| u64::from_be_bytes(*key))
    }

    /// Returns every key that a search finds this entry by.
    pub fn search_keys(&self) -> impl Iterator<Item = u64> {
        let optional = [
            self.passport.map(search_keys::of_passport),
            self.action.map(search_keys::of_action),
            self.decision.map(search_keys::of_decision),
        ];
        [search_keys::of_human(self.human), search_keys::of_kind(self.kind)]
            .into_iter()
            .chain(optional.into_iter().flatten())
            .chain(self.named_keys())
    }

    pub fn owner(&self) -> EntryOwner {
        if self.human.is_nil() { EntryOwner::System } else { EntryOwner::Human(self.human) }
    }

    pub fn known_kind(&self) -> Option<EntryKind> {
        EntryKind::ALL.into_iter().find(|kind| kind.as_str() == self.kind)
    }

    pub fn verdict(&self) -> Option<Verdict> {
        let verdicts = [Verdict::Allow, Verdict::Ask, Verdict::Deny];
        verdicts.into_iter().find(|verdict| Some(verdict.as_str()) == self.decision)
    }

    /// Parses the details that `is_wanted` picks by their name and text. An entry that is erased or
    /// malformed has none.
    pub fn parsed_details(&self, mut is_wanted: impl FnMut(&str, &[u8]) -> bool) -> Object {
        let text = if self.erased_by().is_some() { b"{}".as_slice() } else { self.details };
        let fields: BTreeMap<&str, &RawValue> = serde_json::from_slice(text).unwrap_or_default();
        let texts = fields.into_iter().map(|(name, value)| (name, value.get().as_bytes()));
        let wanted = texts.filter(|(name, text)| is_wanted(name, text));
        wanted.filter_map(|(name, text)| Some((name.to_owned(), json_of(text).ok()?))).collect()
    }

    pub fn leaf(&self, index: u64, time: Time) -> Result<Vec<u8>> {
        let mut entry = Entry::bare(self.v, index, self.id, time);
        entry.kind = self.kind.to_owned();
        entry.human = self.owner().to_string();
        entry.seq = self.seq;
        entry.prev = Hash(self.prev).to_hex();
        entry.details = Hash(self.root).to_hex();
        entry.passport = self.passport;
        entry.lang = self.lang;
        entry.follows = self.follows;
        entry.approval = self.approval;
        entry.action = self.action.map(str::to_owned);
        entry.mode = self.mode.map(str::to_owned);
        entry.debits = self.debits.map(str::to_owned);
        entry.decision =
            self.decision.map(|_| self.verdict().with_context(|| malformed(index))).transpose()?;
        Ok(entry.to_leaf()?)
    }
}

impl EntryBlock {
    /// Returns the block's entries with their indexes.
    pub fn entries(&self) -> Result<Vec<(u64, PackedEntry<'_>)>> {
        let mut rest =
            self.body.strip_prefix(&[FORMAT_VERSION]).with_context(|| malformed(self.first))?;
        let mut entries = Vec::new();
        while !rest.is_empty() {
            let index = self.first + entries.len() as u64;
            let (packed, after) =
                postcard::take_from_bytes(rest).ok().with_context(|| malformed(index))?;
            entries.push((index, packed));
            rest = after;
        }
        Ok(entries)
    }

    /// Waits for room to parse the block's entries, if one is huge.
    pub async fn wait_for_room(&self) -> Result<()> {
        if heavy::is_running() && !heavy::has_room() && self.is_huge_when_parsed()? {
            heavy::wait_for_room().await?;
        }
        Ok(())
    }

    fn is_huge_when_parsed(&self) -> Result<bool> {
        let is_huge =
            |packed: &PackedEntry| Json::parsed_size(packed.details) > heavy::HUGE_PARSED_BYTES;
        Ok(self.body.len() > 2 * TARGET_BLOCK_BYTES
            && self.entries()?.iter().any(|(_, packed)| is_huge(packed)))
    }

    fn of_row((first, time, body): (i64, i64, Vec<u8>)) -> Result<Self> {
        Ok(Self { first: unsigned(first)?, time: time_of(time)?, body })
    }

    pub fn values(self) -> [SqlValue; 3] {
        [signed(self.first).into(), self.time.timestamp_millis().into(), self.body.into()]
    }
}

pub(super) fn malformed(index: u64) -> LedgerDamage {
    LedgerDamage::Edited(format!("entry {index} is malformed"))
}

/// Packs the entries of one commit, which share a time, into blocks.
pub(super) fn pack(entries: &[SealedEntry]) -> Result<Vec<EntryBlock>> {
    let mut blocks: Vec<EntryBlock> = Vec::new();
    for SealedEntry { entry, secret, details, resources, agent, .. } in entries {
        let named = resources.keys().chain(agent.as_deref().map(search_keys::of_agent));
        let hash =
            |hex| Hash::from_hex(hex).map(|hash| hash.0).context("an entry holds a malformed hash");
        let packed = PackedEntry {
            v: entry.v,
            id: entry.id,
            kind: &entry.kind,
            human: entry.human.parse().unwrap_or_default(),
            seq: entry.seq,
            prev: hash(&entry.prev)?,
            root: hash(&entry.details)?,
            passport: entry.passport,
            action: entry.action.as_deref(),
            decision: entry.decision.map(Verdict::as_str),
            lang: entry.lang,
            mode: entry.mode.as_deref(),
            follows: entry.follows,
            approval: entry.approval,
            debits: entry.debits.as_deref(),
            named: &named.flat_map(u64::to_be_bytes).collect::<Vec<_>>(),
            details,
            secret: secret.0,
        };
        let has_room = |last: &mut EntryBlock| {
            entry.index - last.first < MAX_BLOCK_ENTRIES as u64
                && last.body.len() < TARGET_BLOCK_BYTES
        };
        let block = blocks.pop_if(has_room).unwrap_or_else(|| EntryBlock {
            first: entry.index,
            time: entry.time,
            body: vec![FORMAT_VERSION],
        });
        blocks.push(EntryBlock { body: postcard::to_extend(&packed, block.body)?, ..block });
    }
    Ok(blocks)
}

pub(super) fn body_of<'a>(entries: impl IntoIterator<Item = PackedEntry<'a>>) -> Result<Vec<u8>> {
    Ok(entries
        .into_iter()
        .try_fold(vec![FORMAT_VERSION], |body, packed| postcard::to_extend(&packed, body))?)
}

/// Gives `take` each block that holds some of `range`.
pub(super) async fn each_in(
    db: &mut Connection,
    range: Range<u64>,
    order: Order,
    take: impl FnMut(EntryBlock) -> Result<()>,
) -> Result<()> {
    let query = Query::new(
        "SELECT idx, time, body FROM blocks WHERE idx >= (SELECT coalesce(max(idx), 0) FROM blocks WHERE idx <= $1) AND idx < $2",
    );
    each(db, query.bind(signed(range.start)).bind(signed(range.end)), order, take).await
}

/// Gives `take` each block that holds one of `indexes`.
pub(super) async fn each_holding(
    db: &mut Connection,
    indexes: &[u64],
    order: Order,
    take: impl FnMut(EntryBlock) -> Result<()>,
) -> Result<()> {
    let mut query = Query::new(
        "SELECT idx, time, body FROM blocks WHERE idx IN (SELECT (SELECT max(idx) FROM blocks WHERE idx <= column1) FROM (",
    );
    query
        .push_rows(pad_to_power_of_two(indexes).map(|index| [signed(*index).into()]))
        .push(") AS wanted)");
    each(db, query, order, take).await
}

async fn each(
    db: &mut Connection,
    mut query: Query,
    order: Order,
    mut take: impl FnMut(EntryBlock) -> Result<()>,
) -> Result<()> {
    query.push(if order == Order::Newest { " ORDER BY idx DESC" } else { " ORDER BY idx" });
    let may_wait = db.is_for_scans();
    let mut rows = query.rows(db)?;
    while let Some(row) = rows.next().await? {
        let block = EntryBlock::of_row(row)?;
        if may_wait {
            block.wait_for_room().await?;
        }
        take(block)?;
    }
    Ok(())
}

/// Returns an index that is past every entry.
pub(super) async fn index_bound(db: &mut Connection) -> Result<u64> {
    let last: Option<Option<i64>> = Query::new("SELECT max(idx) FROM blocks").value(db).await?;
    last.flatten().map_or(Ok(0), |last| Ok(unsigned(last)? + MAX_BLOCK_ENTRIES as u64))
}

/// Returns where the newest entries that take just over `max_bytes` begin, or `start` if that is
/// later.
pub async fn start_of_newest(db: &mut Connection, start: u64, max_bytes: i64) -> Result<u64> {
    let query = Query::new(
        "SELECT max(idx) FROM (
           SELECT idx, sum(length(body)) OVER (ORDER BY idx DESC) AS total FROM blocks WHERE idx >= $1
         ) AS newest WHERE total > $2",
    );
    let found: Option<Option<i64>> = query.bind(signed(start)).bind(max_bytes).value(db).await?;
    found.flatten().map_or(Ok(start), unsigned)
}

/// Returns the index of the first entry at or after `time`, or one past every index.
pub async fn first_since(db: &mut Connection, time: Time) -> Result<u64> {
    // Time never decreases, so this bisects, which spares each commit an index.
    let is_early =
        "(SELECT time FROM blocks WHERE idx <= (low + high) / 2 ORDER BY idx DESC LIMIT 1) < $1";
    let query = Query::new(format!(
        "WITH RECURSIVE span (low, high) AS (
           SELECT CAST(0 AS BIGINT), (SELECT max(idx) + 1 FROM blocks)
           UNION ALL
           SELECT CASE WHEN {is_early} THEN (low + high) / 2 + 1 ELSE low END, CASE WHEN {is_early} THEN high ELSE (low + high) / 2 END
           FROM span WHERE low < high)
         SELECT idx FROM blocks WHERE idx >= (SELECT max(low) FROM span) AND time >= $1 ORDER BY idx LIMIT 1"
    ));
    let millis = time.timestamp_millis()
        + i64::from(!time.timestamp_subsec_nanos().is_multiple_of(1_000_000));
    query.bind(millis).value(db).await?.map_or(Ok(u64::MAX), unsigned)
}
