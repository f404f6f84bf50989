use anyhow::{Context, Result};
use procura_engine::state::{Counter, Spending};

use super::{Connection, Query, time_of};

pub async fn load(db: &mut Connection, counter: Counter) -> Result<Option<Spending>> {
    let row: Option<(String, Option<i64>)> = Query::new(
        "SELECT spent, window_end FROM budgets WHERE owner = $1 AND link = $2 AND budget = $3",
    )
    .bind(counter.owner)
    .bind(counter.link)
    .bind(counter.budget.as_slice())
    .optional(db)
    .await?;
    let Some((spent, window_end)) = row else { return Ok(None) };
    Ok(Some(Spending {
        amount: spent.parse().context("the database holds a damaged budget")?,
        window_end: window_end.map(time_of).transpose()?,
    }))
}

pub(super) async fn save(
    db: &mut Connection,
    counter: &Counter,
    spending: &Spending,
) -> Result<()> {
    Query::new(
        "INSERT INTO budgets (owner, link, budget, spent, window_end) VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (owner, link, budget) DO UPDATE SET spent = $4, window_end = $5",
    )
    .bind(counter.owner)
    .bind(counter.link)
    .bind(counter.budget.as_slice())
    .bind(spending.amount.to_string())
    .bind(spending.window_end.map(|end| end.timestamp_millis()))
    .execute(db)
    .await?;
    Ok(())
}
