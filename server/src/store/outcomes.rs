//! Reads the outcomes of many checks at once.

use anyhow::Result;
use procura_api::Order;

use super::batch::pad_to_power_of_two;
use super::blocks;
use super::columns::{signed, unsigned};
use super::connection::Connection;
use super::entries::StoredEntry;
use super::query::Query;

/// Gives `take` the outcome of each of these checks that has one.
pub async fn each_of(
    db: &mut Connection,
    checks: &[u64],
    mut take: impl FnMut(StoredEntry) -> Result<()>,
) -> Result<()> {
    let mut query = Query::new("SELECT outcome FROM reported WHERE idx");
    query.push_in(pad_to_power_of_two(checks).map(|index| signed(*index)));
    let found: Vec<(i64,)> = query.all(db).await?;
    let outcomes = found.into_iter().map(|(index,)| unsigned(index)).collect::<Result<Vec<_>>>()?;
    if outcomes.is_empty() {
        return Ok(());
    }
    blocks::each_holding(db, &outcomes, Order::Oldest, |block| {
        for (index, packed) in block.entries()?.iter().filter(|(at, _)| outcomes.contains(at)) {
            take(StoredEntry::of(*index, block.time, packed)?)?;
        }
        Ok(())
    })
    .await
}
