//! Carrying out an erasure: the state in its own commit, the entries in batches, then the free space.

use anyhow::{Context, Result, ensure};
use procura_engine::state::{ERASED, Erasure, Extent, Kind};
use procura_ledger::Entry;
use uuid::Uuid;

use super::{Connection, Query, Store, Value, entries, passports, signed, tickets, unsigned};

const ENTRIES_AT_ONCE: i64 = 256;

/// An erasure whose text may still be in the database.
pub struct Unfinished {
    pub index: u64,
    pub erasure: Erasure,
}

pub(super) async fn begin(db: &mut Connection, erasure: &Erasure, entry: &Entry) -> Result<()> {
    let in_range = |sql: &str| {
        Query::new(sql).bind(erasure.human).bind(signed(erasure.first)).bind(signed(erasure.last))
    };
    let is_own = |table: &str| {
        format!(
            "DELETE FROM {table} WHERE idx BETWEEN $2 AND $3 AND EXISTS (SELECT 1 FROM entries e WHERE e.idx = {table}.idx AND e.human = $1)"
        )
    };
    in_range("INSERT INTO erasures (human, first_idx, last_idx, next_idx, idx, extent, is_done) VALUES ($1, $2, $3, $2, $4, $5, FALSE)")
        .bind(signed(entry.index)).bind(erasure.extent.as_str()).execute(db).await?;
    tickets::erase(db, erasure).await?;
    in_range(&is_own("idempotency")).execute(db).await?;
    if erasure.extent == Extent::Activity {
        return Ok(());
    }
    in_range(&is_own("manifests")).execute(db).await?;
    let live: Vec<(Uuid,)> = in_range("SELECT id FROM passports WHERE human = $1 AND idx BETWEEN $2 AND $3 AND revoked_at IS NULL").all(db).await?;
    // All of a human's passports are marked below. One alone takes its descendants with it.
    for (id,) in live.into_iter().filter(|_| erasure.extent == Extent::Entries) {
        passports::revoke(db, id, entry.time).await?;
    }
    in_range(
        "UPDATE passports SET is_erased = TRUE, agent = $4, purpose = NULL, scope = $5, revoked_at = coalesce(revoked_at, $6)
         WHERE human = $1 AND idx BETWEEN $2 AND $3",
    )
    .bind(ERASED).bind(b"{}".as_slice()).bind(entry.time.timestamp_millis()).execute(db).await
}

pub async fn unfinished(db: &mut Connection) -> Result<Vec<Unfinished>> {
    let rows: Vec<(i64, Uuid, String, i64, i64)> =
        Query::new("SELECT idx, human, extent, first_idx, last_idx FROM erasures WHERE NOT is_done ORDER BY idx").all(db).await?;
    let read = |(index, human, extent, first, last): (_, _, String, _, _)| {
        let erasure = Erasure {
            human,
            first: unsigned(first)?,
            last: unsigned(last)?,
            extent: serde_json::from_value(extent.into())?,
        };
        Ok(Unfinished { index: unsigned(index)?, erasure })
    };
    rows.into_iter().map(read).collect()
}

/// Wipes the next few entries. False once there are no more.
pub async fn wipe_some(
    db: &mut Connection,
    Unfinished { index, erasure }: &Unfinished,
) -> Result<bool> {
    let rows: Vec<(i64, String, Vec<u8>, Vec<u8>)> = Query::new(
        "SELECT idx, kind, secret, named FROM entries
         WHERE human = $1 AND idx >= (SELECT next_idx FROM erasures WHERE idx = $2) AND idx <= $3 ORDER BY idx LIMIT $4",
    )
    .bind(erasure.human).bind(signed(*index)).bind(signed(erasure.last)).bind(ENTRIES_AT_ONCE).all(db).await?;
    let Some(next) = rows.last().map(|(last, ..)| last + 1) else { return Ok(false) };
    // In SQLite a row that shrinks makes its neighbours move, and leaves copies of them behind.
    let blank = |column| {
        if db.is_remote() { "''".to_owned() } else { format!("zeroblob(length({column}))") }
    };
    let mut wipe = Query::new(format!(
        "UPDATE entries SET details = {}, named = {}, secret = $1 WHERE idx IN (-1",
        blank("details"),
        blank("named")
    ))
    .bind(entries::erasure_mark(*index).as_slice());
    let mut named = Vec::new();
    for (at, kind, secret, hashes) in rows {
        let kind = Kind::ALL
            .into_iter()
            .find(|known| known.as_str() == kind)
            .context("an entry is of an unknown kind")?;
        if erasure.covers(unsigned(at)?, kind) && entries::erased_by(&secret).is_none() {
            wipe.push(", ").push_bind(at);
            named.extend(
                hashes
                    .as_chunks()
                    .0
                    .iter()
                    .map(|hash| [Value::from(i64::from_be_bytes(*hash)), at.into()]),
            );
        }
    }
    wipe.push(")");
    wipe.execute(db).await?;
    for run in super::runs(&named) {
        let mut query = Query::new(
            "DELETE FROM resources WHERE (hash, idx) IN (SELECT column1, column2 FROM (",
        );
        query.push_rows(run.iter().cloned()).push(") AS gone)");
        query.execute(db).await?;
    }
    Query::new("UPDATE erasures SET next_idx = $1 WHERE idx = $2")
        .bind(next)
        .bind(signed(*index))
        .execute(db)
        .await?;
    Ok(true)
}

/// Clears old copies of the wiped rows out of SQLite's files, and marks the erasures as done.
pub async fn finish(store: &Store, wiped: &[Unfinished]) -> Result<()> {
    if !store.is_remote() {
        let tables: &[&str] = match wiped.iter().all(|one| one.erasure.extent == Extent::Activity) {
            true => &["tickets"],
            false => &["tickets", "manifests", "passports", "principals"],
        };
        // Rows of these tables do move. Only emptying one zeroes every page that it has had.
        let mut db = store.write().await?;
        for table in tables {
            let steps = [
                format!("CREATE TEMP TABLE kept AS SELECT * FROM {table}"),
                format!("DELETE FROM {table}"),
                format!("INSERT INTO {table} SELECT * FROM kept"),
                "DROP TABLE kept".to_owned(),
            ];
            for step in steps {
                Query::new(step).execute(&mut db).await?;
            }
        }
        db.commit().await?;
        let is_busy: Option<i64> = Query::new("PRAGMA wal_checkpoint(TRUNCATE)")
            .value(&mut store.writer.acquire().await?)
            .await?;
        ensure!(
            is_busy == Some(0),
            "a long read, such as a backup, keeps SQLite's log from being emptied"
        );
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

/// The first of the human's checks, answers and outcomes that retention has yet to reach, if it is before `end`.
pub async fn first_unretired(db: &mut Connection, human: Uuid, end: u64) -> Result<Option<u64>> {
    let first = Query::new(
        "SELECT idx FROM entries WHERE human = $1 AND kind IN ('decision', 'approval', 'outcome') AND idx < $2
           AND idx > (SELECT coalesce(max(last_idx), -1) FROM erasures WHERE human = $1 AND extent != 'entries')
         ORDER BY idx LIMIT 1",
    );
    first.bind(human).bind(signed(end)).value(db).await?.map(unsigned).transpose()
}
