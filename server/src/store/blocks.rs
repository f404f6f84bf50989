//! Entries as they are stored: those of one commit share a row, in postcard's encoding.
//!
//! A leaf is over twice the size of its values, so it is written out again when it is needed. What is
//! signed is always checked against the tree first, so a wrong leaf cannot pass.

use std::ops::Range;

use anyhow::{Context, Result};
use procura_api::Order;
use procura_engine::Verdict;
use procura_engine::state::{Kind, Owner};
use procura_engine::time::Time;
use procura_ledger::{Entry, Hash, Sealed};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::index::keys;
use super::{Connection, Query, Value, signed, time_of, unsigned};
use crate::damage::Damage;

/// Reading one entry reads its whole block.
pub(super) const MOST_ENTRIES: usize = 64;
const ENOUGH_BYTES: usize = 32 << 10;
/// The first byte of a body. A change to [`Packed`] needs another.
const FORM: u8 = 1;

/// An entry less its index and time, which are the block's.
#[derive(Serialize, Deserialize)]
pub(super) struct Packed<'a> {
    v: u64,
    id: Uuid,
    pub kind: &'a str,
    /// Nil for the system.
    pub human: Uuid,
    pub seq: u64,
    prev: [u8; 32],
    root: [u8; 32],
    pub passport: Option<Uuid>,
    pub action: Option<&'a str>,
    pub decision: Option<&'a str>,
    lang: Option<u64>,
    mode: Option<&'a str>,
    follows: Option<u64>,
    approval: Option<Uuid>,
    debits: Option<&'a str>,
    /// The index's keys for its agent and resources, 8 bytes each.
    pub named: &'a [u8],
    pub details: &'a [u8],
    /// Once it is erased, the erasure's index. A real one is random, and never that small.
    pub secret: [u8; 16],
}

pub(super) struct Block {
    pub first: u64,
    pub time: Time,
    pub body: Vec<u8>,
}

impl Packed<'_> {
    pub fn erased_by(&self) -> Option<u64> {
        u128::from_be_bytes(self.secret).try_into().ok()
    }

    pub fn named_keys(&self) -> impl Iterator<Item = u64> {
        let named = if self.erased_by().is_some() { &[] } else { self.named };
        named.as_chunks().0.iter().map(|key| u64::from_be_bytes(*key))
    }

    pub fn owner(&self) -> Owner {
        if self.human.is_nil() { Owner::System } else { Owner::Human(self.human) }
    }

    pub fn known_kind(&self) -> Option<Kind> {
        Kind::ALL.into_iter().find(|kind| kind.as_str() == self.kind)
    }

    pub fn leaf(&self, index: u64, time: Time) -> Result<Vec<u8>> {
        let verdict = |word| {
            [Verdict::Allow, Verdict::Ask, Verdict::Deny]
                .into_iter()
                .find(|one| one.as_str() == word)
        };
        let mut entry = Entry::bare(self.v, index, self.id, time);
        (entry.kind, entry.human, entry.seq) =
            (self.kind.to_owned(), self.owner().to_string(), self.seq);
        (entry.prev, entry.details) = (Hash(self.prev).to_hex(), Hash(self.root).to_hex());
        (entry.passport, entry.lang, entry.follows, entry.approval) =
            (self.passport, self.lang, self.follows, self.approval);
        [entry.action, entry.mode, entry.debits] =
            [self.action, self.mode, self.debits].map(|text| text.map(str::to_owned));
        entry.decision = self
            .decision
            .map(|word| verdict(word).with_context(|| malformed(index)))
            .transpose()?;
        Ok(entry.to_leaf()?)
    }
}

impl Block {
    /// With their indexes.
    pub fn entries(&self) -> Result<Vec<(u64, Packed<'_>)>> {
        let (mut rest, mut entries) =
            (self.body.strip_prefix(&[FORM]).with_context(|| malformed(self.first))?, Vec::new());
        while !rest.is_empty() {
            let index = self.first + entries.len() as u64;
            let (packed, after) =
                postcard::take_from_bytes(rest).ok().with_context(|| malformed(index))?;
            entries.push((index, packed));
            rest = after;
        }
        Ok(entries)
    }

    fn of_row((first, time, body): (i64, i64, Vec<u8>)) -> Result<Self> {
        Ok(Self { first: unsigned(first)?, time: time_of(time)?, body })
    }

    pub fn values(self) -> [Value; 3] {
        [signed(self.first).into(), self.time.timestamp_millis().into(), self.body.into()]
    }
}

pub(super) fn malformed(index: u64) -> Damage {
    Damage::Edited(format!("entry {index} is malformed"))
}

/// `entries` are those of one commit, which share a time.
pub(super) fn pack(entries: &[Sealed]) -> Result<Vec<Block>> {
    let mut blocks: Vec<Block> = Vec::new();
    for Sealed { entry, secret, details, resources, agent, .. } in entries {
        let named = resources.keys().chain(agent.as_deref().map(keys::of_agent));
        let hash =
            |hex| Hash::from_hex(hex).map(|hash| hash.0).context("an entry holds a malformed hash");
        let packed = Packed {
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
            details: details.as_bytes(),
            secret: secret.0,
        };
        let has_room = |last: &mut Block| {
            entry.index - last.first < MOST_ENTRIES as u64 && last.body.len() < ENOUGH_BYTES
        };
        let block = blocks.pop_if(has_room).unwrap_or_else(|| Block {
            first: entry.index,
            time: entry.time,
            body: vec![FORM],
        });
        blocks.push(Block { body: postcard::to_extend(&packed, block.body)?, ..block });
    }
    Ok(blocks)
}

pub(super) fn body_of<'a>(entries: impl IntoIterator<Item = Packed<'a>>) -> Result<Vec<u8>> {
    Ok(entries
        .into_iter()
        .try_fold(vec![FORM], |body, packed| postcard::to_extend(&packed, body))?)
}

/// Gives `take` each block that holds some of `range`.
pub(super) async fn each_in(
    db: &mut Connection,
    range: Range<u64>,
    order: Order,
    take: impl FnMut(Block) -> Result<()>,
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
    take: impl FnMut(Block) -> Result<()>,
) -> Result<()> {
    let mut query = Query::new(
        "SELECT idx, time, body FROM blocks WHERE idx IN (SELECT (SELECT max(idx) FROM blocks WHERE idx <= column1) FROM (",
    );
    query
        .push_rows(super::padded(indexes).map(|index| [signed(*index).into()]))
        .push(") AS wanted)");
    each(db, query, order, take).await
}

async fn each(
    db: &mut Connection,
    mut query: Query,
    order: Order,
    mut take: impl FnMut(Block) -> Result<()>,
) -> Result<()> {
    query.push(if order == Order::Newest { " ORDER BY idx DESC" } else { " ORDER BY idx" });
    let mut rows = query.rows(db)?;
    while let Some(row) = rows.next().await? {
        take(Block::of_row(row)?)?;
    }
    Ok(())
}

/// An index that no entry reaches.
pub(super) async fn bound(db: &mut Connection) -> Result<u64> {
    let last: Option<Option<i64>> = Query::new("SELECT max(idx) FROM blocks").value(db).await?;
    last.flatten().map_or(Ok(0), |last| Ok(unsigned(last)? + MOST_ENTRIES as u64))
}

/// The index of the first entry at or after `time`, or one past every index.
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
