//! Comparing the tables that decide with what the ledger says that they should hold.

use anyhow::Result;
use procura_engine::state::{PastPassport, PastPrincipal};
use procura_engine::time::Time;
use procura_engine::{Scope, Ticket};

use super::{Report, Sums};
use crate::store::principals::By;
use crate::store::{self, Connection};

pub(super) async fn compare(
    db: &mut Connection,
    Sums { history, chains }: &Sums,
    now: Time,
    report: &mut Report,
) -> Result<()> {
    let mut agree = |is_same: bool, what: std::fmt::Arguments| {
        report.require(is_same, || format!("{what} is not what the ledger says"));
    };
    let is_same =
        is_same_scope(store::state::policy(db).await?.as_deref(), history.policy.as_deref());
    agree(is_same, format_args!("the policy"));

    for (id, PastPrincipal { name, roles, disabled, ceiling, key_id }) in &history.principals {
        let is_same = store::principals::find(db, By::Id(*id)).await?.is_some_and(|row| {
            (&row.name, &row.roles, &row.disabled, &row.key_id()) == (name, roles, disabled, key_id)
                && is_same_scope(row.ceiling.as_deref(), ceiling.as_deref())
        });
        agree(is_same, format_args!("principal {id}"));
    }
    for (id, PastPassport { index, human, parent, agent, scope, expires_at, max_depth }) in
        &history.passports
    {
        let is_same = store::passports::by_id(db, *id).await?.is_some_and(|stored| {
            let row = &stored.passport;
            (&stored.index, &row.human, &row.parent, &row.agent, &row.expires_at, &row.max_depth)
                == (index, human, parent, agent, expires_at, max_depth)
                && is_same_scope(Some(&row.scope), Some(scope))
                && (stored.revoked_at.is_some(), stored.is_revoked_by_name)
                    == (history.has_fallen(*id), history.revoked.contains(id))
        });
        agree(is_same, format_args!("passport {id}"));
    }
    for (counter, spending) in &history.spending {
        let is_same = store::budgets::load(db, *counter).await?.as_ref() == Some(spending);
        agree(is_same, format_args!("a {} budget of {}", counter.link, counter.owner));
    }
    let live: Vec<&Ticket> =
        history.tickets.values().filter(|ticket| now < ticket.expires_at).collect();
    for ticket in &live {
        let is_same = store::tickets::by_id(db, ticket.id).await?.is_some_and(|row| {
            let binding =
                if history.redacted.contains(&ticket.id) { ticket.binding } else { row.binding };
            Ticket { binding, ..row } == **ticket
        });
        agree(is_same, format_args!("the approval or permit of entry {}", ticket.index));
    }
    for index in &history.reported {
        let is_same = store::state::is_reported(db, *index).await?;
        agree(is_same, format_args!("the outcome of entry {index}"));
    }
    for (owner, chain) in chains {
        let is_same = store::head::chain(db, *owner).await? == *chain;
        agree(is_same, format_args!("the end of the entries of {owner}"));
    }

    let expected = [
        history.principals.len(),
        history.passports.len(),
        history.spending.len(),
        history.reported.len(),
        live.len(),
    ];
    for ((table, rows), expected) in
        store::state::count_rows(db, now).await?.into_iter().zip(expected)
    {
        agree(rows == expected as u64, format_args!("the number of rows in `{table}`"));
    }
    Ok(())
}

fn is_same_scope(a: Option<&Scope>, b: Option<&Scope>) -> bool {
    a.map(|scope| scope.source().to_string()) == b.map(|scope| scope.source().to_string())
}
