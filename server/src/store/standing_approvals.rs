//! Stores standing approvals and their use, and lists them.

use anyhow::{Context, Result};
use procura_api::{self as api, StandingApprovalStatus};
use procura_engine::json::Json;
use procura_engine::state::{Erasure, ProjectKey, StandingApproval, StandingTerms};
use procura_engine::time::Time;
use uuid::Uuid;

use super::batch::{ROWS_PER_WRITE, power_of_two_chunks};
use super::columns::{digest_of, json_of, signed, time_of, unsigned};
use super::connection::Connection;
use super::paging::{PageRequest, PagedRow, StoredPage, read_page};
use super::query::Query;
use super::row::row_struct;

const STATE_COLUMNS: &str = "idx, id, human, project_key, expires_at, revoked_at";

/// Says which standing approvals to list. Every field that is set must match.
#[derive(Clone, Copy, Default)]
pub struct StandingSelection<'a> {
    pub id: Option<Uuid>,
    pub human: Option<Uuid>,
    pub project: Option<&'a str>,
    pub status: Option<StandingApprovalStatus>,
}

pub async fn by_id(db: &mut Connection, id: Uuid) -> Result<Option<StandingApproval>> {
    let query = Query::new(format!("SELECT {STATE_COLUMNS} FROM standing_approvals WHERE id = $1"));
    query.bind(id).optional(db).await?.map(StateRow::into_approval).transpose()
}

/// Returns the project's standing approvals that count at `now`, oldest first.
pub async fn in_force(
    db: &mut Connection,
    project: ProjectKey,
    now: Time,
) -> Result<Vec<StandingApproval>> {
    let query = Query::new(format!(
        "SELECT {STATE_COLUMNS} FROM standing_approvals
         WHERE project_key = $1 AND revoked_at IS NULL AND (expires_at IS NULL OR expires_at > $2) ORDER BY idx"
    ));
    let rows = query.bind(project.digest.as_slice()).bind(now.timestamp_millis()).all(db).await?;
    rows.into_iter().map(StateRow::into_approval).collect()
}

/// Returns how many bytes the rules of a project's standing approvals in force take.
pub async fn bytes_in_force(db: &mut Connection, project: ProjectKey, now: Time) -> Result<i64> {
    let query = Query::new(
        "SELECT coalesce(sum(length(rules)), 0) FROM standing_approvals
         WHERE project_key = $1 AND revoked_at IS NULL AND (expires_at IS NULL OR expires_at > $2)",
    );
    let query = query.bind(project.digest.as_slice()).bind(now.timestamp_millis());
    Ok(query.value(db).await?.unwrap_or(0))
}

/// Returns the rules of each of these standing approvals, unless it has been erased.
pub async fn rules(db: &mut Connection, ids: &[Uuid]) -> Result<Vec<(Uuid, Vec<u8>)>> {
    let mut found = Vec::new();
    for chunk in power_of_two_chunks(ids) {
        let mut query = Query::new("SELECT id, rules FROM standing_approvals WHERE id");
        query.push_in(chunk.iter().copied());
        found.extend(query.all::<(Uuid, Vec<u8>)>(db).await?);
    }
    Ok(found)
}

/// Reads what [`rules`] returns.
pub fn rules_of(bytes: &[u8]) -> Result<Vec<Json>> {
    let rules = json_of(bytes)?;
    Ok(rules.as_array().context("the database holds a damaged standing approval")?.to_vec())
}

/// Lists standing approvals with their status at `now`.
pub async fn list(
    db: &mut Connection,
    selection: StandingSelection<'_>,
    now: Time,
    request: PageRequest,
) -> Result<StoredPage<api::StandingApproval>> {
    let mut query = Query::new(
        "SELECT * FROM (SELECT *, CASE WHEN revoked_at IS NOT NULL THEN 'revoked' WHEN expires_at <= ",
    );
    query.push_bind(now.timestamp_millis()).push(
        " THEN 'expired' ELSE 'active' END AS status FROM standing_approvals) AS listed WHERE TRUE",
    );
    for (column, id) in [("id", selection.id), ("human", selection.human)] {
        if let Some(id) = id {
            query.push(format_args!(" AND {column} = ")).push_bind(id);
        }
    }
    if let Some(project) = selection.project {
        query.push(" AND project = ").push_bind(project.as_bytes());
    }
    if let Some(status) = selection.status {
        query.push(" AND status = ").push_bind(status.as_str());
    }
    read_page::<ListedRow>(db, query, request).await
}

/// Returns one standing approval as [`list`] would.
pub async fn view(
    db: &mut Connection,
    id: Uuid,
    now: Time,
) -> Result<Option<api::StandingApproval>> {
    let selection = StandingSelection { id: Some(id), ..StandingSelection::default() };
    Ok(list(db, selection, now, PageRequest { start: 0, limit: 1 }).await?.items.pop())
}

pub(super) async fn insert(
    db: &mut Connection,
    approval: &StandingApproval,
    terms: &StandingTerms,
    time: Time,
) -> Result<()> {
    Query::new(
        "INSERT INTO standing_approvals (idx, id, human, project_key, created_at, expires_at, uses, project, rules)
         VALUES ($1, $2, $3, $4, $5, $6, 0, $7, $8)",
    )
    .bind(signed(approval.index))
    .bind(approval.id)
    .bind(approval.project.human)
    .bind(approval.project.digest.as_slice())
    .bind(time.timestamp_millis())
    .bind(approval.expires_at.map(|end| end.timestamp_millis()))
    .bind(terms.project.as_bytes())
    .bind(Json::from_iter(terms.rules.source()).to_string().into_bytes())
    .execute(db)
    .await
}

pub(super) async fn revoke(db: &mut Connection, id: Uuid, time: Time) -> Result<()> {
    let query = Query::new("UPDATE standing_approvals SET revoked_at = $1 WHERE id = $2");
    query.bind(time.timestamp_millis()).bind(id).execute(db).await
}

/// Adds to each one's count of uses.
pub(super) async fn count_uses(
    db: &mut Connection,
    uses: &[(Uuid, i64)],
    time: Time,
) -> Result<()> {
    for chunk in uses.chunks(ROWS_PER_WRITE) {
        let mut query =
            Query::new("UPDATE standing_approvals SET uses = uses + used.column2, last_used_at = ");
        query.push_bind(time.timestamp_millis()).push(" FROM (");
        query.push_rows(chunk.iter().map(|(id, count)| [(*id).into(), (*count).into()]));
        query.push(") AS used WHERE id = used.column1");
        query.execute(db).await?;
    }
    Ok(())
}

/// Deletes the standing approvals that were given in the erasure's range, which ends them.
pub(super) async fn erase(db: &mut Connection, erasure: &Erasure) -> Result<()> {
    Query::new("DELETE FROM standing_approvals WHERE human = $1 AND idx BETWEEN $2 AND $3")
        .bind(erasure.human)
        .bind(signed(erasure.first))
        .bind(signed(erasure.last))
        .execute(db)
        .await
}

row_struct! {
    struct StateRow {
        idx: i64,
        id: Uuid,
        human: Uuid,
        project_key: Vec<u8>,
        expires_at: Option<i64>,
        revoked_at: Option<i64>,
    }
}

impl StateRow {
    fn into_approval(self) -> Result<StandingApproval> {
        Ok(StandingApproval {
            id: self.id,
            index: unsigned(self.idx)?,
            project: ProjectKey { human: self.human, digest: digest_of(&self.project_key)? },
            expires_at: self.expires_at.map(time_of).transpose()?,
            is_revoked: self.revoked_at.is_some(),
        })
    }
}

row_struct! {
    struct ListedRow {
        status: String,
        created_at: i64,
        uses: i64,
        last_used_at: Option<i64>,
        project: Vec<u8>,
        rules: Vec<u8>,
        ..state: StateRow,
    }
}

impl PagedRow for ListedRow {
    type Item = api::StandingApproval;

    fn index(&self) -> i64 {
        self.state.idx
    }

    fn bytes(&self) -> usize {
        self.project.len() + self.rules.len()
    }

    fn into_item(self) -> Result<api::StandingApproval> {
        Ok(api::StandingApproval {
            id: self.state.id,
            human: self.state.human,
            project: String::from_utf8(self.project)?,
            rules: rules_of(&self.rules)?,
            status: serde_json::from_value(self.status.into())?,
            uses: unsigned(self.uses)?,
            last_used_at: self.last_used_at.map(time_of).transpose()?,
            created_at: time_of(self.created_at)?,
            expires_at: self.state.expires_at.map(time_of).transpose()?,
            revoked_at: self.state.revoked_at.map(time_of).transpose()?,
            given_in: unsigned(self.state.idx)?,
            index: None,
            receipt: None,
        })
    }
}
