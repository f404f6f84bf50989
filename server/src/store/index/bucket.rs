//! A bucket's row: for each key in order, its 8 bytes, a count, and that many members, 2 bytes each.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::store::{Connection, Query, Value, padded, runs, signed, unsigned};

const READ_AT_ONCE: usize = 256;

/// Rows by their place. An empty one is not stored.
pub type Rows = BTreeMap<u64, Vec<u8>>;

/// `pairs` are keys with their members, in order.
pub fn encode(pairs: &[(u64, u16)]) -> Vec<u8> {
    let mut row = Vec::new();
    for list in pairs.chunk_by(|a, b| a.0 == b.0) {
        row.extend(list.iter().take(1).flat_map(|(key, _)| key.to_be_bytes()));
        row.extend((list.len() as u16).to_be_bytes());
        row.extend(list.iter().flat_map(|(_, member)| member.to_be_bytes()));
    }
    row
}

pub fn lists(mut row: &[u8]) -> impl Iterator<Item = (u64, impl Iterator<Item = u16>)> {
    std::iter::from_fn(move || {
        let (key, rest) = row.split_first_chunk()?;
        let (count, rest) = rest.split_first_chunk()?;
        let (members, rest) = rest.split_at_checked(usize::from(u16::from_be_bytes(*count)) * 2)?;
        row = rest;
        Some((
            u64::from_be_bytes(*key),
            members.as_chunks().0.iter().map(|member| u16::from_be_bytes(*member)),
        ))
    })
}

pub async fn load(db: &mut Connection, places: &[u64]) -> Result<Rows> {
    let mut all = Rows::new();
    for some in places.chunks(READ_AT_ONCE) {
        let mut query = Query::new("SELECT place, lists FROM buckets WHERE place IN (-1");
        padded(some).for_each(|place| _ = query.push(", ").push_bind(signed(*place)));
        query.push(")");
        for (place, row) in query.all::<(i64, Vec<u8>)>(db).await? {
            all.insert(unsigned(place)?, row);
        }
    }
    Ok(all)
}

pub async fn save(db: &mut Connection, rows: Rows) -> Result<()> {
    for run in runs(&Vec::from_iter(rows)) {
        let mut query = Query::new("INSERT INTO buckets (place, lists)");
        query.push_rows(
            run.iter().map(|(place, row)| [Value::from(signed(*place)), row.as_slice().into()]),
        );
        query.push(" ON CONFLICT (place) DO UPDATE SET lists = excluded.lists");
        query.execute(db).await?;
    }
    Ok(())
}
