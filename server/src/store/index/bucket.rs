//! Reads and writes the index's buckets. A bucket's row holds its keys in order, each with its
//! members, which take 2 bytes each.
//!
//! In the main tree, a key's 8 bytes are followed by a count. The tree of details has many keys with
//! one member, so it keeps 4 bytes of a key, and marks the last member in place of a count.

use std::collections::BTreeMap;

use anyhow::Result;

use super::IndexTree;
use crate::store::batch::{pad_to_power_of_two, power_of_two_chunks};
use crate::store::columns::{signed, unsigned};
use crate::store::connection::Connection;
use crate::store::query::{Query, SqlValue};

const BUCKETS_PER_READ: usize = 256;
const LAST_MEMBER: u16 = 1 << 15;

/// Maps each bucket's place to its row. An empty row is not stored.
pub type BucketRows = BTreeMap<u64, Vec<u8>>;

/// Makes a row from sorted pairs of a key and a member.
pub fn encode(tree: IndexTree, pairs: &[(u64, u16)]) -> Vec<u8> {
    let mut row = Vec::new();
    for list in pairs.chunk_by(|a, b| a.0 == b.0) {
        let Some(((key, last), others)) = list.split_last() else { continue };
        let last = match tree {
            IndexTree::Main => {
                row.extend(key.to_be_bytes());
                row.extend((list.len() as u16).to_be_bytes());
                *last
            }
            IndexTree::Details => {
                row.extend(((key >> 32) as u32).to_be_bytes());
                last | LAST_MEMBER
            }
        };
        let members = others.iter().map(|(_, member)| *member).chain([last]);
        row.extend(members.flat_map(u16::to_be_bytes));
    }
    row
}

pub fn lists(
    tree: IndexTree,
    mut row: &[u8],
) -> impl Iterator<Item = (u64, impl Iterator<Item = u16>)> {
    std::iter::from_fn(move || {
        let (key, count, rest) = match tree {
            IndexTree::Main => {
                let (key, rest) = row.split_first_chunk()?;
                let (count, rest) = rest.split_first_chunk()?;
                (u64::from_be_bytes(*key), usize::from(u16::from_be_bytes(*count)), rest)
            }
            IndexTree::Details => {
                let (key, rest) = row.split_first_chunk()?;
                let is_last = |member: &[u8; 2]| u16::from_be_bytes(*member) & LAST_MEMBER != 0;
                let last = rest.as_chunks::<2>().0.iter().position(is_last)?;
                (u64::from(u32::from_be_bytes(*key)) << 32, last + 1, rest)
            }
        };
        let (members, rest) = rest.split_at_checked(count * 2)?;
        row = rest;
        let members = members.as_chunks::<2>().0.iter();
        Some((key, members.map(|member| u16::from_be_bytes(*member) & !LAST_MEMBER)))
    })
}

/// Returns a row's pairs of a key and a member, in order.
pub fn pairs(tree: IndexTree, row: &[u8]) -> impl Iterator<Item = (u64, u16)> {
    lists(tree, row).flat_map(|(key, members)| members.map(move |member| (key, member)))
}

pub async fn load(db: &mut Connection, places: &[u64]) -> Result<BucketRows> {
    let mut all = BucketRows::new();
    for chunk in places.chunks(BUCKETS_PER_READ) {
        let mut query = Query::new("SELECT place, lists FROM buckets WHERE place");
        query.push_in(pad_to_power_of_two(chunk).map(|place| signed(*place)));
        for (place, row) in query.all::<(i64, Vec<u8>)>(db).await? {
            all.insert(unsigned(place)?, row);
        }
    }
    Ok(all)
}

pub async fn save(db: &mut Connection, rows: BucketRows) -> Result<()> {
    for chunk in power_of_two_chunks(&Vec::from_iter(rows)) {
        let mut query = Query::new("INSERT INTO buckets (place, lists)");
        query.push_rows(
            chunk
                .iter()
                .map(|(place, row)| [SqlValue::from(signed(*place)), row.as_slice().into()]),
        );
        query.push(" ON CONFLICT (place) DO UPDATE SET lists = excluded.lists");
        query.execute(db).await?;
    }
    Ok(())
}
