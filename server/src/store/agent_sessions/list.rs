//! Lists sessions from their table, and from the few entries that it does not cover yet.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::ops::{Range, RangeInclusive};

use anyhow::Result;
use procura_engine::time::Time;
use procura_ledger::ReadableEntries;
use uuid::Uuid;

use super::{SessionRow, SessionTally, TableProgress, rows_from_entries, session_id, teams_of};
use crate::store::batch::power_of_two_chunks;
use crate::store::blocks;
use crate::store::columns::signed;
use crate::store::connection::Connection;
use crate::store::paging::{PageRequest, StoredPage};
use crate::store::provenance;
use crate::store::query::Query;

/// Says which sessions to list. `human` and `readable` also say which of their checks count.
#[derive(Clone, Default)]
pub struct SessionSelection<'a> {
    pub id: Option<Uuid>,
    pub name: Option<&'a str>,
    pub human: Option<Uuid>,
    pub readable: Option<ReadableEntries>,
    pub agent: Option<&'a str>,
    pub from: Option<Time>,
    pub to: Option<Time>,
}

/// Returns the indexes that the table does not cover yet, which each list has to read.
pub async fn uncovered(db: &mut Connection) -> Result<Range<u64>> {
    Ok(TableProgress::load(db).await?.size..blocks::index_bound(db).await?)
}

/// Lists sessions by their first check, newest first. `db` must be a snapshot.
pub async fn newest_first(
    db: &mut Connection,
    selection: &SessionSelection<'_>,
    request: PageRequest,
) -> Result<StoredPage<SessionTally>> {
    let mut started = 0..request.start.saturating_add(1);
    if let Some(from) = selection.from {
        started.start = blocks::first_since(db, from).await?;
    }
    if let Some(to) = selection.to {
        started.end = started.end.min(blocks::first_since(db, to).await?);
    }
    let mut rows = recent_rows(db, selection).await?;
    let mut ids = stored_ids(db, selection, &started, request.limit + 1).await?;
    ids.extend(rows.iter().map(|row| row.id));
    ids.sort_unstable();
    ids.dedup();
    for chunk in power_of_two_chunks(&ids) {
        let mut query = Query::new("SELECT * FROM agent_sessions WHERE id");
        query.push_in(chunk.iter().copied());
        for row in query.all::<SessionRow>(db).await? {
            if selection.counts(row.human, row.team) {
                rows.push(row.tally()?);
            }
        }
    }
    let mut sessions = HashMap::<Uuid, SessionTally>::new();
    for row in rows {
        sessions.entry(row.id).and_modify(|session| session.add(row)).or_insert(row);
    }
    let mut items =
        Vec::from_iter(sessions.into_values().filter(|one| started.contains(&one.first.0)));
    if let Some(agent) = selection.agent {
        let passports = Vec::from_iter(items.iter().map(|one| one.passport));
        let held = held_by(db, agent, &passports).await?;
        items.retain(|one| held.contains(&one.passport));
    }
    items.sort_unstable_by_key(|one| Reverse(one.first));
    let next = items.get(request.limit).map(|one| one.first.0);
    items.truncate(request.limit);
    Ok(StoredPage { items, next })
}

/// Returns those of the passports that are this agent's.
async fn held_by(db: &mut Connection, agent: &str, passports: &[Uuid]) -> Result<HashSet<Uuid>> {
    let holders = provenance::holders(db, passports.iter().copied().collect()).await?;
    Ok(holders.into_iter().filter(|(_, holder)| holder.agent == agent).map(|(id, _)| id).collect())
}

async fn recent_rows(
    db: &mut Connection,
    selection: &SessionSelection<'_>,
) -> Result<Vec<SessionTally>> {
    let range = uncovered(db).await?;
    let mut rows = rows_from_entries(db, range).await?;
    rows.retain(|(id, _), _| selection.ids().is_none_or(|ids| ids.contains(id)));
    let teams = teams_of(db, &rows).await?;
    rows.retain(|_, row| selection.counts(row.human, teams.get(&row.passport).copied()));
    Ok(rows.into_values().collect())
}

/// Returns the newest sessions of the table whose first row that counts lies in `started`.
async fn stored_ids(
    db: &mut Connection,
    selection: &SessionSelection<'_>,
    started: &Range<u64>,
    limit: usize,
) -> Result<Vec<Uuid>> {
    // `+ 0` keeps the planner from walking back through every row when the ids are known.
    let ids = selection.ids();
    let index = if ids.is_some() { "s.idx + 0" } else { "s.idx" };
    let mut query = Query::new(format!("SELECT s.id FROM agent_sessions s WHERE {index} >= "));
    query.push_bind(signed(started.start)).push(format_args!(" AND {index} < "));
    query.push_bind(signed(started.end));
    if let Some(ids) = ids {
        query
            .push(" AND s.id BETWEEN ")
            .push_bind(*ids.start())
            .push(" AND ")
            .push_bind(*ids.end());
    }
    if let Some(human) = selection.human {
        query.push(" AND s.human = ").push_bind(human);
    }
    if let Some(agent) = selection.agent {
        query.push(" AND s.passport IN (SELECT id FROM passports WHERE agent = ");
        query.push_bind(agent).push(")");
    }
    selection.push_is_readable(&mut query, "s");
    query.push(" AND s.idx = (SELECT min(o.idx + 0) FROM agent_sessions o WHERE o.id = s.id");
    selection.push_is_readable(&mut query, "o");
    query.push(format_args!(") ORDER BY {index} DESC LIMIT ")).push_bind(signed(limit as u64));
    Ok(query.all::<(Uuid,)>(db).await?.into_iter().map(|(id,)| id).collect())
}

impl SessionSelection<'_> {
    fn ids(&self) -> Option<RangeInclusive<Uuid>> {
        let named = self.name.map(|name| {
            let (half, _) = session_id(Uuid::nil(), name).as_u64_pair();
            Uuid::from_u64_pair(half, 0)..=Uuid::from_u64_pair(half, u64::MAX)
        });
        self.id.map(|id| id..=id).or(named)
    }

    fn counts(&self, human: Uuid, team: Option<Uuid>) -> bool {
        let is_readable = |readable: &ReadableEntries| {
            readable.human == Some(human) || team.is_some_and(|id| readable.teams.contains(&id))
        };
        self.human.is_none_or(|id| id == human) && self.readable.as_ref().is_none_or(is_readable)
    }

    fn push_is_readable(&self, query: &mut Query, row: &str) {
        let Some(readable) = &self.readable else { return };
        query.push(format_args!(" AND ({row}.team"));
        query.push_in(readable.teams.iter().copied());
        if let Some(human) = readable.human {
            query.push(format_args!(" OR {row}.human = ")).push_bind(human);
        }
        query.push(")");
    }
}
