//! Adds rollups, makes them again after an erasure, and checks them.
//!
//! A rollup's lists are null while it is out of date. A list is empty if it would be too long to be
//! of use, and those of the level below are then read in its place.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use procura_ledger::EntryFilter;

use super::{Cell, CellCount, CellParts, LEVELS, Rollup, RollupView, cell, count_below, scan};
use crate::store::Store;
use crate::store::batch::power_of_two_chunks;
use crate::store::connection::Connection;
use crate::store::query::Query;

/// Bounds the bytes that one transaction writes, to a few million.
const MAX_CELLS: usize = 1 << 15;
const VIEWS: [RollupView; 2] = [RollupView::Entries, RollupView::Denials];
/// Names the row of `indexed` that counts how often erasures have changed what rollups count.
const ERASURE_COUNTER: i64 = -2;

/// Adds one rollup of the first `size` entries. Returns false once there is nothing left to do.
pub async fn advance(store: &Store, size: u64) -> Result<bool> {
    for level in 0..LEVELS {
        if Rollup::width(level) > size {
            break;
        }
        let [first, end] = [level, level + 1].map(|level| Rollup { level, number: 0 }.place());
        let query = Query::new("SELECT max(place) FROM rollups WHERE place >= $1 AND place < $2");
        let last: Option<Option<i64>> =
            query.bind(first).bind(end).value(&mut store.read().await?).await?;
        let next = Rollup::at(last.flatten().map_or(first, |last| last + 1))?;
        if next.entries().end <= size {
            return write(store, next).await.map(|()| true);
        }
    }
    Ok(false)
}

/// Makes again one rollup that an erasure has put out of date. Returns false once there is none.
pub async fn repair(store: &Store) -> Result<bool> {
    let query = Query::new("SELECT min(place) FROM rollups WHERE entries IS NULL");
    let first: Option<Option<i64>> = query.value(&mut store.read().await?).await?;
    let Some(place) = first.flatten() else { return Ok(false) };
    write(store, Rollup::at(place)?).await.map(|()| true)
}

/// The work is done outside the write lock, and dropped if something was erased meanwhile.
async fn write(store: &Store, rollup: Rollup) -> Result<()> {
    let mut db = store.scan().await?;
    let erasures = erasure_count(&mut db).await?;
    let [entries, denials] = lists_of(&mut db, rollup).await?;
    drop(db);
    let mut db = store.write().await?;
    if erasure_count(&mut db).await? == erasures {
        let query = Query::new(
            "INSERT INTO rollups (place, entries, denials) VALUES ($1, $2, $3)
             ON CONFLICT (place) DO UPDATE SET entries = excluded.entries, denials = excluded.denials",
        );
        query.bind(rollup.place()).bind(entries).bind(denials).execute(&mut db).await?;
    }
    db.commit().await
}

/// Returns the rollup's list for each of [`VIEWS`].
async fn lists_of(db: &mut Connection, rollup: Rollup) -> Result<[Vec<u8>; 2]> {
    let [mut entries, mut denials] = VIEWS.map(|_| BTreeMap::<Cell, CellCount>::new());
    let mut add = |view: RollupView, cell: Cell, count: CellCount| {
        let cells = if view == RollupView::Entries { &mut entries } else { &mut denials };
        if cells.len() <= MAX_CELLS {
            cells.entry(cell).or_default().add(count);
        }
    };
    let views = VIEWS.map(|view| CellParts { view, reads_details: true, reads_passports: true });
    let everything = EntryFilter::default();
    if rollup.level == 0 {
        scan::count_each(db, &everything, rollup.entries(), &views, &mut add).await?;
    } else {
        for parts in views {
            let mut add = |cell: Cell, count: CellCount| add(parts.view, cell, count);
            count_below(db, &everything, rollup.entries(), rollup.level, parts, &mut add).await?;
        }
    }
    let list = |cells: BTreeMap<Cell, CellCount>| {
        if cells.len() > MAX_CELLS { Ok(Vec::new()) } else { cell::encode(&cells) }
    };
    Ok([list(entries)?, list(denials)?])
}

/// Puts out of date each rollup that counts one of these entries.
pub(in crate::store) async fn forget(db: &mut Connection, indexes: &[u64]) -> Result<()> {
    let covering = |index: &u64| {
        let index = *index;
        (0..LEVELS).map(move |level| Rollup::covering(level, index).place())
    };
    let places = Vec::from_iter(BTreeSet::from_iter(indexes.iter().flat_map(covering)));
    for chunk in power_of_two_chunks(&places) {
        let mut query = Query::new(
            "UPDATE rollups SET entries = NULL, denials = NULL WHERE entries IS NOT NULL AND place",
        );
        query.push_in(chunk.iter().copied());
        query.execute(db).await?;
    }
    note_erasure(db).await
}

/// Puts out of date each rollup that counts this entry or a later one.
pub(in crate::store) async fn forget_from(db: &mut Connection, index: u64) -> Result<()> {
    for level in 0..LEVELS {
        let query = Query::new(
            "UPDATE rollups SET entries = NULL, denials = NULL WHERE place >= $1 AND place < $2",
        );
        let end = Rollup { level: level + 1, number: 0 };
        query.bind(Rollup::covering(level, index).place()).bind(end.place()).execute(db).await?;
    }
    note_erasure(db).await
}

/// Tells whether each rollup in use is what the first `size` entries give.
pub async fn is_sound(db: &mut Connection, size: u64) -> Result<bool> {
    let query = Query::new(
        "SELECT place FROM rollups WHERE entries IS NOT NULL OR denials IS NOT NULL ORDER BY place",
    );
    for (place,) in query.all::<(i64,)>(db).await? {
        let Some(rollup) = Rollup::at(place).ok().filter(|one| one.entries().end <= size) else {
            return Ok(false);
        };
        for (view, list) in VIEWS.into_iter().zip(lists_of(db, rollup).await?) {
            let query =
                Query::new(format!("SELECT {} FROM rollups WHERE place = $1", view.column()));
            let stored: Option<Option<Vec<u8>>> = query.bind(place).value(db).await?;
            if stored.flatten() != Some(list) {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

async fn erasure_count(db: &mut Connection) -> Result<Option<i64>> {
    Query::new("SELECT done FROM indexed WHERE level = $1").bind(ERASURE_COUNTER).value(db).await
}

async fn note_erasure(db: &mut Connection) -> Result<()> {
    let query = Query::new(
        "INSERT INTO indexed (level, done) VALUES ($1, 1)
         ON CONFLICT (level) DO UPDATE SET done = indexed.done + 1",
    );
    query.bind(ERASURE_COUNTER).execute(db).await
}
