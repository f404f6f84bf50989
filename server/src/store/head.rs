//! The end of the ledger, and the end of each human's entries.

use anyhow::{Context, Result};
use hmac::Mac;
use procura_engine::state::Owner;
use procura_ledger::tree::Frontier;
use procura_ledger::{ChainHead, Hash, Head};

use super::{Connection, Query, owner_id, signed, time_of, unsigned};
use crate::keys::Keys;

/// `None` in a new database. Fails unless the row was written with these keys.
pub async fn load(db: &mut Connection, keys: &Keys) -> Result<Option<Head>> {
    let row: Option<(i64, i64, Vec<u8>, Vec<u8>)> =
        sqlx::query_as("SELECT size, time, peaks, mac FROM head").fetch_optional(db).await?;
    let Some((size, time, peaks, mac)) = row else { return Ok(None) };
    let (size, time) = (unsigned(size)?, time_of(time)?);
    Hash::split(&peaks)
        .and_then(|peaks| Frontier::from_peaks(size, peaks))
        .map(|frontier| Head { frontier, time })
        .filter(|head| keys.head_mac(head).verify_slice(&mac).is_ok())
        .context("the database was edited, or belongs to other keys; restore the database and keys that go together")
        .map(Some)
}

/// [`load`] for a ledger that has begun.
pub async fn current(db: &mut Connection, keys: &Keys) -> Result<Head> {
    load(db, keys).await?.context("the database has been emptied; restore it")
}

pub async fn save(db: &mut Connection, head: &Head, keys: &Keys) -> Result<()> {
    sqlx::query(
        "INSERT INTO head (one, size, time, peaks, mac) VALUES (1, $1, $2, $3, $4)
         ON CONFLICT (one) DO UPDATE SET size = $1, time = $2, peaks = $3, mac = $4",
    )
    .bind(signed(head.frontier.size()))
    .bind(head.time.timestamp_millis())
    .bind(Hash::join(head.frontier.peaks()))
    .bind(keys.head_mac(head).finalize().into_bytes().to_vec())
    .execute(db)
    .await?;
    Ok(())
}

pub async fn chain(db: &mut Connection, owner: Owner) -> Result<ChainHead> {
    let row: Option<(i64, Vec<u8>)> =
        sqlx::query_as("SELECT length, last FROM chains WHERE human = $1")
            .bind(owner_id(owner))
            .fetch_optional(db)
            .await?;
    let Some((length, last)) = row else { return Ok(ChainHead::default()) };
    Ok(ChainHead {
        length: unsigned(length)?,
        last: Hash::from_slice(&last).context("the database holds a damaged hash")?,
    })
}

pub async fn save_chains(db: &mut Connection, chains: &[(Owner, ChainHead)]) -> Result<()> {
    for run in super::runs(chains) {
        let mut query = Query::new("INSERT INTO chains (human, length, last) ");
        query.push_values(run, |mut row, (owner, chain)| {
            row.push_bind(owner_id(*owner))
                .push_bind(signed(chain.length))
                .push_bind(chain.last.0.as_slice());
        });
        query.push(
            " ON CONFLICT (human) DO UPDATE SET length = excluded.length, last = excluded.last",
        );
        query.build().execute(&mut *db).await?;
    }
    Ok(())
}
