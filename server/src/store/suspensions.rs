//! Stores suspensions, and finds the passports that they fit.

use anyhow::{Result, bail};
use procura_engine::time::Time;
use procura_engine::{Suspension, SuspensionTarget, TeamRef};
use procura_ledger::Entry;
use uuid::Uuid;

use super::columns::{signed, time_of, unsigned};
use super::connection::Connection;
use super::paging::{PageRequest, PagedRow, StoredPage, read_page};
use super::query::Query;
use super::row::row_struct;

pub struct StoredSuspension {
    pub suspension: Suspension,
    pub reason: String,
    pub created_at: Time,
    pub lifted_at: Option<Time>,
    pub lifted_by: Option<Uuid>,
}

pub async fn by_id(db: &mut Connection, id: Uuid) -> Result<Option<StoredSuspension>> {
    let query = Query::new("SELECT * FROM suspensions WHERE id = $1").bind(id);
    query.optional::<SuspensionRow>(db).await?.map(SuspensionRow::into_item).transpose()
}

pub async fn in_force(db: &mut Connection) -> Result<Vec<StoredSuspension>> {
    let query = Query::new("SELECT * FROM suspensions WHERE lifted_at IS NULL ORDER BY idx");
    query.all::<SuspensionRow>(db).await?.into_iter().map(SuspensionRow::into_item).collect()
}

/// With a `reader`, lists only those that it made, or that stop its passports or a team it leads.
pub async fn list(
    db: &mut Connection,
    reader: Option<Uuid>,
    includes_lifted: bool,
    request: PageRequest,
) -> Result<StoredPage<StoredSuspension>> {
    let mut query = Query::new("SELECT * FROM suspensions WHERE TRUE");
    if let Some(reader) = reader {
        query = query.bind(reader);
        query.push(" AND (made_by = $1 OR human = $1 OR ");
        super::teams::push_is_led(&mut query, "team", reader);
        query.push(")");
    }
    query.push(if includes_lifted { "" } else { " AND lifted_at IS NULL" });
    read_page::<SuspensionRow>(db, query, request).await
}

/// Counts the passports that a suspension fits, of those that are live at `now`.
pub async fn count_fitting(db: &mut Connection, id: Uuid, now: Time) -> Result<u64> {
    let query = Query::new(format!(
        "SELECT count(*) FROM passports p LEFT JOIN provenance v ON v.idx = p.idx
         WHERE p.revoked_at IS NULL AND p.expires_at > $2 AND {}",
        fits("s.id = $1")
    ));
    unsigned(query.bind(id).bind(now.timestamp_millis()).value(db).await?.unwrap_or(0))
}

/// Tells whether a suspension fits any passport that the human has had.
pub async fn fits_any_of(db: &mut Connection, id: Uuid, human: Uuid) -> Result<bool> {
    let query = Query::new(format!(
        "SELECT 1 FROM passports p LEFT JOIN provenance v ON v.idx = p.idx WHERE p.human = $2 AND {} LIMIT 1",
        fits("s.id = $1")
    ));
    Ok(query.bind(id).bind(human).optional::<()>(db).await?.is_some())
}

/// Returns an SQL condition on a passport `p` and its provenance `v`: that a suspension `s` for
/// which `chosen` holds fits it. This is for lists, and no decision rests on it.
pub(super) fn fits(chosen: &str) -> String {
    format!(
        "(EXISTS (SELECT 1 FROM suspensions s WHERE {chosen} AND (s.kind = 'all'
             OR (s.kind = 'team' AND lower(s.name) = lower(v.team_name))
             OR (s.kind = 'template' AND s.name = v.template)))
          OR p.id IN (WITH RECURSIVE held (id) AS (
             SELECT s.passport FROM suspensions s WHERE {chosen} AND s.kind = 'passport'
             UNION SELECT q.id FROM suspensions s JOIN passports q ON q.agent = s.name WHERE {chosen} AND s.kind = 'agent'
             UNION SELECT child.id FROM passports child JOIN held ON child.parent = held.id)
           SELECT id FROM held))"
    )
}

pub(super) async fn insert(
    db: &mut Connection,
    suspension: &Suspension,
    reason: &str,
    entry: &Entry,
) -> Result<()> {
    let (kind, passport, name) = match &suspension.target {
        SuspensionTarget::Passport(id) => ("passport", Some(*id), None),
        SuspensionTarget::Agent(name) => ("agent", None, Some(name.as_str())),
        SuspensionTarget::Template(name) => ("template", None, Some(name.as_str())),
        SuspensionTarget::Team(team) => ("team", None, Some(team.name.as_str())),
        SuspensionTarget::All => ("all", None, None),
    };
    Query::new(
        "INSERT INTO suspensions (idx, id, kind, passport, name, human, team, made_by, created_at, reason)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
    )
    .bind(signed(entry.index))
    .bind(suspension.id)
    .bind(kind)
    .bind(passport)
    .bind(name)
    .bind(suspension.human)
    .bind(suspension.team)
    .bind(suspension.by)
    .bind(entry.time.timestamp_millis())
    .bind(reason.as_bytes())
    .execute(db)
    .await
}

pub(super) async fn lift(db: &mut Connection, id: Uuid, by: Uuid, time: Time) -> Result<()> {
    let query = Query::new("UPDATE suspensions SET lifted_at = $1, lifted_by = $2 WHERE id = $3");
    query.bind(time.timestamp_millis()).bind(by).bind(id).execute(db).await
}

row_struct! {
    struct SuspensionRow {
        idx: i64,
        id: Uuid,
        kind: String,
        passport: Option<Uuid>,
        name: Option<String>,
        human: Option<Uuid>,
        team: Option<Uuid>,
        made_by: Uuid,
        created_at: i64,
        lifted_at: Option<i64>,
        lifted_by: Option<Uuid>,
        reason: Vec<u8>,
    }
}

impl PagedRow for SuspensionRow {
    type Item = StoredSuspension;

    fn index(&self) -> i64 {
        self.idx
    }

    fn bytes(&self) -> usize {
        self.reason.len()
    }

    fn into_item(self) -> Result<StoredSuspension> {
        let target = match (self.kind.as_str(), self.passport, self.name, self.team) {
            ("passport", Some(id), ..) => SuspensionTarget::Passport(id),
            ("agent", _, Some(name), _) => SuspensionTarget::Agent(name.try_into()?),
            ("template", _, Some(name), _) => SuspensionTarget::Template(name.try_into()?),
            ("team", _, Some(name), Some(id)) => {
                SuspensionTarget::Team(TeamRef { id, name: name.try_into()? })
            }
            ("all", ..) => SuspensionTarget::All,
            _ => bail!("the database holds a damaged suspension"),
        };
        Ok(StoredSuspension {
            suspension: Suspension {
                id: self.id,
                target,
                by: self.made_by,
                human: self.human,
                team: self.team,
            },
            reason: String::from_utf8(self.reason)?,
            created_at: time_of(self.created_at)?,
            lifted_at: self.lifted_at.map(time_of).transpose()?,
            lifted_by: self.lifted_by,
        })
    }
}
