//! The end of the ledger, and the end of each human's entries.

use anyhow::{Context, Result};
use procura_engine::state::Owner;
use procura_ledger::tree::Frontier;
use procura_ledger::{ChainHead, Hash, Head};

use super::{Connection, Query, Value, owner_id, signed, time_of, unsigned};
use crate::damage::Damage;
use crate::keys::Keys;

/// The head as the database has it. Only the keyring says whether to believe it.
pub struct Claimed {
    pub head: Head,
    /// That of the keys in force.
    pub generation: u64,
    pub mac: Vec<u8>,
}

/// `None` in a new database.
pub async fn load(db: &mut Connection) -> Result<Option<Claimed>> {
    type Row = (i64, i64, Vec<u8>, i64, Vec<u8>);
    let row: Option<Row> =
        Query::new("SELECT size, time, peaks, generation, mac FROM head").optional(db).await?;
    let Some((size, time, peaks, generation, mac)) = row else { return Ok(None) };
    let read = || {
        let frontier = Frontier::from_peaks(unsigned(size).ok()?, Hash::split(&peaks)?)?;
        Some(Claimed {
            head: Head { frontier, time: time_of(time).ok()? },
            generation: unsigned(generation).ok()?,
            mac,
        })
    };
    read().map(Some).context(Damage::Edited("its head is malformed".to_owned()))
}

pub async fn save(db: &mut Connection, head: &Head, keys: &Keys) -> Result<()> {
    Query::new(
        "INSERT INTO head (one, size, time, peaks, generation, mac) VALUES (1, $1, $2, $3, $4, $5)
         ON CONFLICT (one) DO UPDATE SET size = $1, time = $2, peaks = $3, generation = $4, mac = $5",
    )
    .bind(signed(head.frontier.size()))
    .bind(head.time.timestamp_millis())
    .bind(Hash::join(head.frontier.peaks()))
    .bind(signed(keys.generation))
    .bind(keys.mac_of(head))
    .execute(db)
    .await
}

pub async fn chain(db: &mut Connection, owner: Owner) -> Result<ChainHead> {
    let row: Option<(i64, Vec<u8>)> =
        Query::new("SELECT length, last FROM chains WHERE human = $1")
            .bind(owner_id(owner))
            .optional(db)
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
        query.push_rows(run.iter().map(|(owner, chain)| {
            [
                Value::from(owner_id(*owner)),
                signed(chain.length).into(),
                chain.last.0.as_slice().into(),
            ]
        }));
        query.push(
            " ON CONFLICT (human) DO UPDATE SET length = excluded.length, last = excluded.last",
        );
        query.execute(db).await?;
    }
    Ok(())
}
