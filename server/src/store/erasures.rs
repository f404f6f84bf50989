//! Carries out an erasure. The state is erased in the erasure's own commit, then the entries are
//! wiped in batches, and last the free space is cleared.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use procura_api::Order;
use procura_engine::state::{ERASED, EntryKind, Erasure, ErasureExtent};
use procura_ledger::{Entry, EntryFilter};
use uuid::Uuid;

use super::agent_sessions::build::ErasedChecks;
use super::blocks::{self, PackedEntry};
use super::columns::{signed, unsigned};
use super::connection::Connection;
use super::database::SQLITE_BUSY_TIMEOUT;
use super::query::Query;
use super::search::{self, EntrySelection};
use super::{Store, index, passports, rollups, standing_approvals, tickets};

const ENTRIES_PER_BATCH: usize = 256;
const BYTES_PER_BATCH: usize = 1 << 20;
const WAL_TRUNCATE_TIMEOUT: Duration = Duration::from_secs(8);
const WAL_TRUNCATE_TRY: Duration = Duration::from_millis(50);

/// An erasure whose text may still be in the database.
pub struct UnfinishedErasure {
    pub index: u64,
    pub erasure: Erasure,
}

pub(super) async fn begin(db: &mut Connection, erasure: &Erasure, entry: &Entry) -> Result<()> {
    let in_range = |sql: &str| {
        Query::new(sql).bind(erasure.human).bind(signed(erasure.first)).bind(signed(erasure.last))
    };
    in_range("INSERT INTO erasures (human, first_idx, last_idx, next_idx, idx, extent, is_done) VALUES ($1, $2, $3, $2, $4, $5, FALSE)")
        .bind(signed(entry.index)).bind(erasure.extent.as_str()).execute(db).await?;
    tickets::erase(db, erasure).await?;
    super::trusts::forget_refusals(db, erasure.human).await?;
    delete_own(db, "idempotency", erasure).await?;
    if erasure.extent == ErasureExtent::Activity {
        return Ok(());
    }
    delete_own(db, "manifests", erasure).await?;
    standing_approvals::erase(db, erasure).await?;
    in_range("UPDATE root_terms SET project = NULL WHERE idx IN (SELECT idx FROM passports WHERE human = $1 AND idx BETWEEN $2 AND $3)")
        .execute(db).await?;
    let live: Vec<(Uuid,)> = in_range("SELECT id FROM passports WHERE human = $1 AND idx BETWEEN $2 AND $3 AND revoked_at IS NULL").all(db).await?;
    // Later entries of an erased passport lose their agent's name in summaries, though they are not
    // wiped.
    let issued =
        in_range("SELECT idx FROM passports WHERE human = $1 AND idx BETWEEN $2 AND $3 LIMIT 1");
    if erasure.extent == ErasureExtent::Entries && issued.value::<i64>(db).await?.is_some() {
        rollups::build::forget_from(db, erasure.first).await?;
    }
    // All of a human's passports are marked below. One alone takes its descendants with it.
    for (id,) in live.into_iter().filter(|_| erasure.extent == ErasureExtent::Entries) {
        passports::revoke(db, id, entry.time).await?;
    }
    in_range(
        "UPDATE passports SET is_erased = TRUE, agent = $4, purpose = NULL, scope = $5, revoked_at = coalesce(revoked_at, $6)
         WHERE human = $1 AND idx BETWEEN $2 AND $3",
    )
    .bind(ERASED).bind(b"{}".as_slice()).bind(entry.time.timestamp_millis()).execute(db).await
}

/// Deletes the rows of `table` that were made by an entry of the erasure's human, in its range.
async fn delete_own(db: &mut Connection, table: &str, erasure: &Erasure) -> Result<()> {
    let made: Vec<(i64,)> = Query::new(format!(
        "SELECT DISTINCT idx FROM {table} WHERE idx BETWEEN $1 AND $2 ORDER BY idx"
    ))
    .bind(signed(erasure.first))
    .bind(signed(erasure.last))
    .all(db)
    .await?;
    let made = made.into_iter().map(|(index,)| unsigned(index)).collect::<Result<Vec<_>>>()?;
    for chunk in made.chunks(ENTRIES_PER_BATCH) {
        let mut indexes = Vec::new();
        blocks::each_holding(db, chunk, Order::Oldest, |block| {
            let own = block
                .entries()?
                .into_iter()
                .filter(|(index, packed)| packed.human == erasure.human && chunk.contains(index));
            indexes.extend(own.map(|(index, _)| signed(index)));
            Ok(())
        })
        .await?;
        let mut query = Query::new(format!("DELETE FROM {table} WHERE idx"));
        query.push_in(indexes);
        query.execute(db).await?;
    }
    Ok(())
}

pub async fn unfinished(db: &mut Connection) -> Result<Vec<UnfinishedErasure>> {
    let rows: Vec<(i64, Uuid, String, i64, i64)> =
        Query::new("SELECT idx, human, extent, first_idx, last_idx FROM erasures WHERE NOT is_done ORDER BY idx").all(db).await?;
    let read = |(index, human, extent, first, last): (_, _, String, _, _)| {
        let erasure = Erasure {
            human,
            first: unsigned(first)?,
            last: unsigned(last)?,
            extent: serde_json::from_value(extent.into())?,
        };
        Ok(UnfinishedErasure { index: unsigned(index)?, erasure })
    };
    rows.into_iter().map(read).collect()
}

/// Finds the next entries to wipe, in batches that are each small enough for one transaction.
/// There are none once all are wiped.
pub async fn next_batches(
    db: &mut Connection,
    UnfinishedErasure { index, erasure }: &UnfinishedErasure,
) -> Result<Vec<Vec<u64>>> {
    let next = Query::new("SELECT next_idx FROM erasures WHERE idx = $1")
        .bind(signed(*index))
        .value(db)
        .await?;
    let range = unsigned(next.context("an erasure is missing")?)?..erasure.last + 1;
    let mut batches: Vec<Vec<u64>> = Vec::new();
    let mut total = 0;
    for (at, bytes) in own_entries(db, erasure.human, range, ENTRIES_PER_BATCH, |_| true).await? {
        total += bytes;
        match batches.last_mut() {
            Some(batch) if total <= BYTES_PER_BATCH => batch.push(at),
            _ => {
                batches.push(vec![at]);
                total = bytes;
            }
        }
    }
    Ok(batches)
}

/// Wipes one batch. Another replica may have wiped it already, and then nothing changes.
pub async fn wipe(
    db: &mut Connection,
    UnfinishedErasure { index, erasure }: &UnfinishedErasure,
    own: &[u64],
) -> Result<()> {
    let Some(next) = own.last().map(|last| signed(last + 1)) else { return Ok(()) };
    let mut wiped = Vec::new();
    let mut erased = BTreeSet::new();
    let mut named = BTreeSet::new();
    let mut sessions = ErasedChecks::new(db).await?;
    let keeps_length = !db.is_remote();
    blocks::each_holding(db, own, Order::Oldest, |block| {
        // In SQLite a row that shrinks makes its neighbours move, and leaves copies of them behind.
        let zeros = vec![0; if keeps_length { block.body.len() } else { 0 }];
        let mut entries = block.entries()?;
        for (at, packed) in entries
            .iter_mut()
            .filter(|(at, packed)| own.contains(at) && packed.erased_by().is_none())
        {
            if erasure.covers(*at, packed.known_kind().context("an entry is of an unknown kind")?) {
                erased.insert(*at);
                sessions.note(*at, block.time, packed);
                named.extend(packed.named_keys().map(|key| (*at, key)));
                [packed.details, packed.named] = [packed.details, packed.named]
                    .map(|old| zeros.get(..old.len()).unwrap_or_default());
                packed.secret = u128::from(*index).to_be_bytes();
            }
        }
        let body = blocks::body_of(entries.into_iter().map(|(_, packed)| packed))?;
        wiped.extend((body != block.body).then_some((block.first, body)));
        Ok(())
    })
    .await?;
    for (first, body) in wiped {
        Query::new("UPDATE blocks SET body = $1 WHERE idx = $2")
            .bind(body)
            .bind(signed(first))
            .execute(db)
            .await?;
    }
    index::build::forget(db, &erased, named).await?;
    sessions.forget(db).await?;
    rollups::build::forget(db, own).await?;
    Query::new("UPDATE erasures SET next_idx = $1 WHERE idx = $2 AND next_idx < $1")
        .bind(next)
        .bind(signed(*index))
        .execute(db)
        .await?;
    Ok(())
}

/// Clears old copies of the wiped rows out of SQLite's files, and marks the erasures as done.
pub async fn finish(store: &Store, wiped: &[UnfinishedErasure]) -> Result<()> {
    if !store.is_remote() {
        let tables: &[&str] =
            match wiped.iter().all(|one| one.erasure.extent == ErasureExtent::Activity) {
                true => &["tickets"],
                false => &[
                    "tickets",
                    "manifests",
                    "passports",
                    "principals",
                    "root_terms",
                    "standing_approvals",
                ],
            };
        // Rows of these tables do move. Only emptying one zeroes every page that it has had.
        for table in tables {
            // Checks get the lock between one table and the next.
            let mut db = store.write().await?;
            let steps = [
                format!("CREATE TEMP TABLE kept AS SELECT * FROM {table}"),
                format!("DELETE FROM {table}"),
                format!("INSERT INTO {table} SELECT * FROM kept"),
                "DROP TABLE kept".to_owned(),
            ];
            for step in steps {
                Query::new(step).execute(&mut db).await?;
            }
            db.commit().await?;
        }
        empty_wal(store).await?;
    }
    let mut db = store.write().await?;
    for one in wiped {
        Query::new("UPDATE erasures SET is_done = TRUE WHERE idx = $1")
            .bind(signed(one.index))
            .execute(&mut db)
            .await?;
    }
    db.commit().await
}

/// Each try holds up the checks while it waits for readers, so there are many short ones.
async fn empty_wal(store: &Store) -> Result<()> {
    let wait_for =
        |time: Duration| Query::new(format!("PRAGMA busy_timeout = {}", time.as_millis()));
    let start = Instant::now();
    loop {
        let mut db = store.writer.acquire().await?;
        wait_for(WAL_TRUNCATE_TRY).execute(&mut db).await?;
        let is_busy: Option<i64> =
            Query::new("PRAGMA wal_checkpoint(TRUNCATE)").value(&mut db).await?;
        wait_for(SQLITE_BUSY_TIMEOUT).execute(&mut db).await?;
        drop(db);
        if is_busy == Some(0) {
            return Ok(());
        }
        ensure!(
            start.elapsed() < WAL_TRUNCATE_TIMEOUT,
            "a long read, such as a backup, keeps SQLite's log from being emptied"
        );
        tokio::time::sleep(WAL_TRUNCATE_TRY * 2).await;
    }
}

/// Returns the first of the human's checks, answers and outcomes that retention has yet to reach,
/// if it is before `end`.
pub async fn first_unretired(db: &mut Connection, human: Uuid, end: u64) -> Result<Option<u64>> {
    let reached = Query::new(
        "SELECT coalesce(max(last_idx) + 1, 0) FROM erasures WHERE human = $1 AND extent != 'entries'",
    );
    let start = unsigned(reached.bind(human).value(db).await?.unwrap_or(0))?;
    let is_activity = |kind| ErasureExtent::least_for(kind) == Some(ErasureExtent::Activity);
    Ok(own_entries(db, human, start..end, 1, is_activity).await?.pop().map(|(index, _)| index))
}

/// Returns the index of each entry, and the length of its details.
async fn own_entries(
    db: &mut Connection,
    human: Uuid,
    range: Range<u64>,
    limit: usize,
    is_wanted: fn(EntryKind) -> bool,
) -> Result<Vec<(u64, usize)>> {
    let filter = EntryFilter { human: Some(human.to_string()), ..EntryFilter::default() };
    let mut own = Vec::new();
    let take = |index, _, packed: &PackedEntry| {
        own.extend(
            packed.known_kind().is_none_or(is_wanted).then_some((index, packed.details.len())),
        );
        Ok(own.len() < limit)
    };
    search::visit(
        db,
        EntrySelection { end: range.end, ..EntrySelection::of(&filter) },
        range.start,
        Order::Oldest,
        take,
    )
    .await?;
    Ok(own)
}
