//! Reads entries and their leaves by index.

use std::ops::Range;

use anyhow::{Result, bail, ensure};
use procura_api::Order;
use procura_engine::json::{Json, Object};
use procura_engine::time::Time;
use procura_ledger::{DetailsSecret, Entry, Hash, details_root};

pub use super::blocks::start_of_newest;
use super::blocks::{self, EntryBlock, PackedEntry};
use super::columns::json_of;
use super::connection::Connection;
use super::{Store, search_keys};
use crate::damage::LedgerDamage;

/// An entry as the database has it, not yet checked against the tree.
pub struct StoredEntry {
    pub index: u64,
    pub leaf: Vec<u8>,
    pub secret: DetailsSecret,
    pub details: Object,
    /// Names the erasure that is said to have removed its details.
    pub erased_by: Option<u64>,
    /// Tells whether a search for the entry's agent finds it.
    pub is_searchable: bool,
}

/// An entry whose details are still JSON text, or `None` if they have been erased.
pub struct UnparsedEntry {
    pub leaf: Vec<u8>,
    pub details: Option<Vec<u8>>,
}

impl StoredEntry {
    pub(super) fn of(index: u64, time: Time, packed: &PackedEntry) -> Result<Self> {
        let erased_by = packed.erased_by();
        let details = match erased_by
            .map_or_else(|| json_of(packed.details), |_| Ok(Json::Object(Object::new())))
        {
            Ok(Json::Object(details)) => details,
            _ => bail!(blocks::malformed(index)),
        };
        let agent = details.get("agent").and_then(Json::as_str).map(search_keys::of_agent);
        let is_searchable = agent.is_none_or(|agent| packed.named_keys().any(|key| key == agent));
        Ok(Self {
            index,
            leaf: packed.leaf(index, time)?,
            secret: DetailsSecret(packed.secret),
            details,
            erased_by,
            is_searchable,
        })
    }

    /// Tells whether the details are those that the leaf commits to, or are marked as erased.
    pub fn has_its_details(&self) -> bool {
        if self.erased_by.is_some() {
            return true;
        }
        let root = details_root(&self.details, &self.secret);
        Entry::from_leaf(&self.leaf).is_ok_and(|entry| Hash::from_hex(&entry.details) == Some(root))
    }
}

pub async fn by_index(db: &mut Connection, index: u64) -> Result<Option<StoredEntry>> {
    entry_in(block_holding(db, index).await?, index, StoredEntry::of)
}

/// Works like [`by_index`], and holds no connection while it waits for room to parse a huge entry.
pub async fn find(store: &Store, index: u64) -> Result<Option<StoredEntry>> {
    let block = block_holding(&mut store.read().await?, index).await?;
    if let Some(block) = &block {
        block.wait_for_room().await?;
    }
    entry_in(block, index, StoredEntry::of)
}

/// Returns an entry without parsing its details, which can take a hundred times their length.
pub async fn unparsed(db: &mut Connection, index: u64) -> Result<Option<UnparsedEntry>> {
    entry_in(block_holding(db, index).await?, index, |index, time, packed| {
        let details = packed.erased_by().is_none().then(|| packed.details.to_vec());
        Ok(UnparsedEntry { leaf: packed.leaf(index, time)?, details })
    })
}

async fn block_holding(db: &mut Connection, index: u64) -> Result<Option<EntryBlock>> {
    let mut found = None;
    let keep = |block| {
        found = Some(block);
        Ok(())
    };
    blocks::each_in(db, index..index.saturating_add(1), Order::Oldest, keep).await?;
    Ok(found)
}

fn entry_in<T>(
    block: Option<EntryBlock>,
    index: u64,
    make: fn(u64, Time, &PackedEntry) -> Result<T>,
) -> Result<Option<T>> {
    let Some(block) = block else { return Ok(None) };
    let packed = block.entries()?.into_iter().find(|(at, _)| *at == index);
    packed.map(|(_, packed)| make(index, block.time, &packed)).transpose()
}

/// Returns every leaf in `range`, in order.
pub async fn leaves(db: &mut Connection, range: Range<u64>) -> Result<Vec<Vec<u8>>> {
    read_all(db, range, |index, time, packed| packed.leaf(index, time)).await
}

pub async fn leaf_hashes(db: &mut Connection, range: Range<u64>) -> Result<Vec<Hash>> {
    read_all(db, range, |index, time, packed| Ok(Hash::leaf(&packed.leaf(index, time)?))).await
}

async fn read_all<T>(
    db: &mut Connection,
    range: Range<u64>,
    make: fn(u64, Time, &PackedEntry) -> Result<T>,
) -> Result<Vec<T>> {
    let mut made = Vec::new();
    blocks::each_in(db, range.clone(), Order::Oldest, |block| {
        for (index, packed) in block.entries()?.iter().filter(|(index, _)| range.contains(index)) {
            made.push(make(*index, block.time, packed)?);
        }
        Ok(())
    })
    .await?;
    let Range { start, end } = range;
    ensure!(
        made.len() as u64 == end - start,
        LedgerDamage::Edited(format!("entries between {start} and {end} are missing"))
    );
    Ok(made)
}
