//! Finds the passports, suspensions and standing approvals that were in force at some time.

use std::ops::Range;

use anyhow::Result;
use procura_engine::Suspension;
use procura_engine::state::ProjectKey;
use procura_engine::time::Time;
use uuid::Uuid;

use super::columns::{signed, time_of, unsigned};
use super::connection::Connection;
use super::paging::PageRequest;
use super::passports::PassportSelection;
use super::query::Query;
use super::suspensions;
use super::teams::push_is_led;

/// Holds something with the time during which it was in force.
pub struct InForce<T> {
    pub item: T,
    pub during: Range<Time>,
}

impl<T> InForce<T> {
    fn new(item: T, start: i64, ends: [Option<i64>; 2]) -> Result<Self> {
        let end = ends.into_iter().flatten().min().map_or(Ok(Time::MAX_UTC), time_of)?;
        Ok(Self { item, during: time_of(start)?..end })
    }
}

/// Returns the passports that were live at some moment of `span`, each with the entry that issued
/// it. Of the selection, only `human`, `team` and `lead` count.
pub async fn passports(
    db: &mut Connection,
    selection: PassportSelection<'_>,
    span: &Range<Time>,
    request: PageRequest,
) -> Result<Vec<InForce<(u64, Uuid)>>> {
    let mut query = overlapping(
        "SELECT p.idx, id, issued_at, expires_at, revoked_at FROM passports p LEFT JOIN provenance v ON v.idx = p.idx
         WHERE expires_at > $1 AND coalesce(revoked_at, expires_at) > $1 AND issued_at < $2",
        span,
    );
    if let Some(lead) = selection.lead {
        push_is_led(query.push(" AND (human = ").push_bind(lead).push(" OR "), "v.team", lead);
        query.push(")");
    }
    for (column, id) in [("human", selection.human), ("v.team", selection.team)] {
        if let Some(id) = id {
            query.push(format_args!(" AND {column} = ")).push_bind(id);
        }
    }
    query.push(" AND p.idx >= ").push_bind(signed(request.start));
    query.push(" ORDER BY p.idx LIMIT ").push_bind(signed(request.limit as u64));
    let rows: Vec<(i64, Uuid, i64, i64, Option<i64>)> = query.all(db).await?;
    let read = |(index, id, issued_at, expires_at, revoked_at)| {
        InForce::new((unsigned(index)?, id), issued_at, [Some(expires_at), revoked_at])
    };
    rows.into_iter().map(read).collect()
}

/// Tells whether any of these passports has been erased.
pub async fn is_any_erased(db: &mut Connection, ids: &[Uuid]) -> Result<bool> {
    let mut query = Query::new("SELECT id FROM passports WHERE is_erased AND id");
    query.push_in(ids.iter().copied());
    Ok(!query.all::<(Uuid,)>(db).await?.is_empty())
}

pub async fn suspensions(
    db: &mut Connection,
    span: &Range<Time>,
) -> Result<Vec<InForce<Suspension>>> {
    let query = overlapping(
        "SELECT id FROM suspensions WHERE (lifted_at IS NULL OR lifted_at > $1) AND created_at < $2",
        span,
    );
    let mut found = Vec::new();
    for (id,) in query.all::<(Uuid,)>(db).await? {
        found.extend(suspensions::by_id(db, id).await?.map(|stored| InForce {
            during: stored.created_at..stored.lifted_at.unwrap_or(Time::MAX_UTC),
            item: stored.suspension,
        }));
    }
    Ok(found)
}

/// Returns the ids of a project's standing approvals.
pub async fn standing_approvals(
    db: &mut Connection,
    project: ProjectKey,
    span: &Range<Time>,
) -> Result<Vec<InForce<Uuid>>> {
    let query = overlapping(
        "SELECT id, created_at, expires_at, revoked_at FROM standing_approvals
         WHERE (expires_at IS NULL OR expires_at > $1) AND (revoked_at IS NULL OR revoked_at > $1)
           AND created_at < $2 AND human = $3 AND project_key = $4",
        span,
    );
    let rows: Vec<(Uuid, i64, Option<i64>, Option<i64>)> =
        query.bind(project.human).bind(project.digest.as_slice()).all(db).await?;
    let read =
        |(id, start, expires_at, revoked_at)| InForce::new(id, start, [expires_at, revoked_at]);
    rows.into_iter().map(read).collect()
}

/// Binds the span's start as `$1`, and its end as `$2`.
fn overlapping(sql: &str, span: &Range<Time>) -> Query {
    Query::new(sql).bind(span.start.timestamp_millis()).bind(span.end.timestamp_millis())
}
