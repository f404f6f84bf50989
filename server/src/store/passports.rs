//! Stores passports and their revocations, and lists them.

use std::collections::HashMap;

use anyhow::{Context, Result};
use procura_api::{self as api, PassportStatus};
use procura_engine::state::RevocationStatus;
use procura_engine::time::Time;
use procura_engine::{Passport, Provenance};
use uuid::Uuid;

use super::columns::{scope_bytes, scope_of, signed, time_of, unsigned};
use super::connection::Connection;
use super::paging::{PageRequest, PagedRow, StoredPage, read_page};
use super::provenance::{self, ProvenanceColumns};
use super::query::Query;
use super::row::row_struct;
use super::suspensions;
use super::teams::push_is_led;

/// Says which passports to list. Every field that is set must match.
#[derive(Clone, Copy, Default)]
pub struct PassportSelection<'a> {
    pub id: Option<Uuid>,
    pub human: Option<Uuid>,
    pub agent: Option<&'a str>,
    pub status: Option<PassportStatus>,
    /// Keeps only this passport and its descendants.
    pub family_of: Option<Uuid>,
    pub team: Option<Uuid>,
    /// Keeps only this principal's passports, and those of the teams that it leads.
    pub lead: Option<Uuid>,
    pub template: Option<&'a str>,
    pub trust: Option<&'a str>,
    /// Keeps only the live passports that came from an older version of their template.
    pub is_outdated: bool,
    /// Keeps only those that have neither expired nor been revoked.
    pub is_live: bool,
}

pub struct StoredPassport {
    pub passport: Passport,
    /// Names the entry that issued the passport.
    pub index: u64,
    pub revoked_at: Option<Time>,
    pub standing: RevocationStatus,
}

pub async fn by_id(db: &mut Connection, id: Uuid) -> Result<Option<StoredPassport>> {
    uncompiled(db, id).await?.map(|(_, _, compile)| compile()).transpose()
}

/// Returns the passport's human, the length of its scope, and the work that compiles it.
pub async fn uncompiled(
    db: &mut Connection,
    id: Uuid,
) -> Result<Option<(Uuid, usize, impl FnOnce() -> Result<StoredPassport> + Send + use<>)>> {
    row_struct! {
        struct FullPassportRow {
            scope: Vec<u8>,
            idx: i64,
            revoked_at: Option<i64>,
            revoked_with: Option<Uuid>,
            is_erased: bool,
            ..columns: PassportColumns,
        }
    }
    let row: Option<FullPassportRow> =
        Query::new("SELECT p.*, project, renews, origin, team, team_name, template, template_version, trust FROM passports p
         LEFT JOIN root_terms r ON r.idx = p.idx LEFT JOIN provenance v ON v.idx = p.idx WHERE id = $1").bind(id).optional(db).await?;
    let Some(FullPassportRow { columns, scope, idx, revoked_at, revoked_with, is_erased }) = row
    else {
        return Ok(None);
    };
    Ok(Some((columns.human, scope.len(), move || {
        let passport = Passport {
            id,
            human: columns.human,
            parent: columns.parent,
            agent: columns.agent.try_into()?,
            purpose: columns.purpose.map(String::from_utf8).transpose()?,
            scope: scope_of(&scope)?.into(),
            issued_at: time_of(columns.issued_at)?,
            expires_at: time_of(columns.expires_at)?,
            max_depth: columns.max_depth.try_into()?,
            holder_key: columns.holder_key,
            project: columns.project.map(String::from_utf8).transpose()?,
            renews: columns.renews,
            origin: columns.origin.unwrap_or(id),
            provenance: columns.provenance.into_provenance()?,
        };
        Ok(StoredPassport {
            passport,
            index: unsigned(idx)?,
            standing: standing_of(id, (revoked_with, is_erased)),
            revoked_at: revoked_at.map(time_of).transpose()?,
        })
    })))
}

/// Lists passports with their status at `now`, and without their scopes.
pub async fn list(
    db: &mut Connection,
    selection: PassportSelection<'_>,
    now: Time,
    request: PageRequest,
) -> Result<StoredPage<api::Passport>> {
    let mut query = Query::new(
        "SELECT * FROM (
           SELECT p.idx, p.id, human, parent, agent, purpose, issued_at, expires_at, max_depth, holder_key, revoked_at,
             project, renews, origin, team, team_name, template, template_version, trust,
             CASE WHEN revoked_at IS NOT NULL THEN 'revoked' WHEN expires_at <= ",
    );
    query.push_bind(now.timestamp_millis()).push(format_args!(
        " THEN 'expired' WHEN h.disabled OR {} THEN 'suspended' ELSE 'active' END AS status
           FROM passports p JOIN principals h ON h.id = p.human LEFT JOIN root_terms r ON r.idx = p.idx
           LEFT JOIN provenance v ON v.idx = p.idx
         ) AS listed WHERE TRUE", suspensions::fits("s.lifted_at IS NULL")));
    if let Some(lead) = selection.lead {
        push_is_led(query.push(" AND (human = ").push_bind(lead).push(" OR "), "team", lead);
        query.push(")");
    }
    for (column, id) in [("id", selection.id), ("human", selection.human), ("team", selection.team)]
    {
        if let Some(id) = id {
            query.push(format_args!(" AND {column} = ")).push_bind(id);
        }
    }
    for (column, text) in [
        ("agent", selection.agent),
        ("template", selection.template),
        ("trust", selection.trust),
        ("status", selection.status.map(PassportStatus::as_str)),
    ] {
        if let Some(text) = text {
            query.push(format_args!(" AND {column} = ")).push_bind(text);
        }
    }
    if selection.is_live || selection.is_outdated {
        query.push(" AND status IN ('active', 'suspended')");
    }
    if selection.is_outdated {
        query.push(
            " AND template_version < (SELECT version FROM templates t WHERE t.name = listed.template)",
        );
    }
    if let Some(id) = selection.family_of {
        push_family(query.push(" AND id IN "), id);
    }
    let mut page = read_page::<ListedPassportRow>(db, query, request).await?;
    // Only a root's row holds the project, so that erasing its entry is enough.
    let mut projects = HashMap::<Uuid, String>::new();
    for passport in &mut page.items {
        if let Some(parent) = passport.parent {
            let known = projects.get(&parent).cloned();
            passport.project = match known {
                Some(project) => project,
                None => project_of(db, parent).await?,
            };
            projects.insert(parent, passport.project.clone());
        }
        projects.insert(passport.id, passport.project.clone());
    }
    Ok(page)
}

/// Returns the project of the root above this passport.
async fn project_of(db: &mut Connection, id: Uuid) -> Result<String> {
    let root: Option<(Uuid, Option<Vec<u8>>, Option<Uuid>)> = Query::new(
        "WITH RECURSIVE above (idx, id, parent) AS (
           SELECT idx, id, parent FROM passports WHERE id = $1
           UNION SELECT p.idx, p.id, p.parent FROM passports p JOIN above ON p.id = above.parent)
         SELECT id, project, origin FROM above LEFT JOIN root_terms r ON r.idx = above.idx WHERE parent IS NULL",
    )
    .bind(id)
    .optional(db)
    .await?;
    let (id, project, origin) = root.context("a passport's root is missing from the database")?;
    project_name(project, origin.unwrap_or(id))
}

fn project_name(given: Option<Vec<u8>>, origin: Uuid) -> Result<String> {
    Ok(given.map_or_else(|| Ok(origin.to_string()), String::from_utf8)?)
}

/// Lists the root passports issued before the entry `end`, newest first. With `standing_at`, it
/// lists only those that have neither expired nor been revoked.
pub async fn roots(
    db: &mut Connection,
    human: Option<Uuid>,
    lead: Option<Uuid>,
    standing_at: Option<Time>,
    end: u64,
    limit: usize,
) -> Result<Vec<(u64, Uuid)>> {
    let mut query = Query::new("SELECT idx, id FROM passports WHERE parent IS NULL");
    if let Some(human) = human {
        query.push(" AND human = ").push_bind(human);
    }
    if let Some(lead) = lead {
        query
            .push(" AND (human = ")
            .push_bind(lead)
            .push(" OR idx IN (SELECT v.idx FROM provenance v WHERE ");
        push_is_led(&mut query, "v.team", lead);
        query.push("))");
    }
    if let Some(now) = standing_at {
        query.push(" AND revoked_at IS NULL AND expires_at > ").push_bind(now.timestamp_millis());
    }
    // `+ 0` keeps the planner from walking back through every passport that has ended.
    let index = if standing_at.is_some() { "idx + 0" } else { "idx" };
    query.push(format_args!(" AND {index} < ")).push_bind(signed(end));
    query.push(format_args!(" ORDER BY {index} DESC LIMIT ")).push_bind(signed(limit as u64));
    query.all(db).await?.into_iter().map(|(index, id)| Ok((unsigned(index)?, id))).collect()
}

pub async fn count_descendants(db: &mut Connection, id: Uuid) -> Result<u64> {
    let mut query = Query::new("SELECT count(*) - 1 FROM ");
    push_family(&mut query, id);
    query.push(" AS counted");
    unsigned(query.value(db).await?.unwrap_or(0))
}

pub async fn count_live_descendants(db: &mut Connection, id: Uuid, now: Time) -> Result<u64> {
    let mut query =
        Query::new("SELECT count(*) FROM passports WHERE revoked_at IS NULL AND expires_at > ");
    query.push_bind(now.timestamp_millis()).push(" AND id <> ").push_bind(id);
    push_family(query.push(" AND id IN "), id);
    unsigned(query.value(db).await?.unwrap_or(0))
}

pub(super) async fn standing(db: &mut Connection, id: Uuid) -> Result<RevocationStatus> {
    let row = Query::new("SELECT revoked_with, is_erased FROM passports WHERE id = $1")
        .bind(id)
        .optional(db)
        .await?;
    Ok(standing_of(id, row.with_context(|| format!("passport {id} is missing from the database"))?))
}

fn standing_of(id: Uuid, row: (Option<Uuid>, bool)) -> RevocationStatus {
    match row {
        (_, true) => RevocationStatus::Erased,
        (revoked_with, _) if revoked_with == Some(id) => RevocationStatus::Revoked,
        _ => RevocationStatus::Active,
    }
}

pub(super) async fn insert(db: &mut Connection, passport: &Passport, index: u64) -> Result<()> {
    Query::new(
        "INSERT INTO passports (idx, id, human, parent, agent, issued_at, expires_at, max_depth, purpose, scope, holder_key)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)",
    )
    .bind(signed(index))
    .bind(passport.id)
    .bind(passport.human)
    .bind(passport.parent)
    .bind(passport.agent.as_str())
    .bind(passport.issued_at.timestamp_millis())
    .bind(passport.expires_at.timestamp_millis())
    .bind(i64::from(passport.max_depth))
    .bind(passport.purpose.as_deref().map(str::as_bytes))
    .bind(scope_bytes(&passport.scope)).bind(passport.holder_key.as_deref())
    .execute(db)
    .await?;
    provenance::insert(db, &passport.provenance, index).await?;
    if passport.project.is_none() && passport.renews.is_none() {
        return Ok(());
    }
    Query::new("INSERT INTO root_terms (idx, project, renews, origin) VALUES ($1, $2, $3, $4)")
        .bind(signed(index))
        .bind(passport.project.as_deref().map(str::as_bytes))
        .bind(passport.renews)
        .bind(passport.origin)
        .execute(db)
        .await
}

/// Marks a passport as revoked, and for the sake of lists its descendants too. Decisions look at
/// every link and do not need that.
pub(super) async fn revoke(db: &mut Connection, id: Uuid, time: Time) -> Result<()> {
    let mut query = Query::new("UPDATE passports SET revoked_at = ");
    query.push_bind(time.timestamp_millis()).push(", revoked_with = ").push_bind(id);
    push_family(query.push(" WHERE revoked_at IS NULL AND id IN "), id);
    query.execute(db).await?;
    Ok(())
}

/// Returns the root passport `origin` and its renewals, each with the entry that issued it.
pub async fn line_of(db: &mut Connection, origin: Uuid) -> Result<Vec<(Uuid, u64)>> {
    let query = Query::new(
        "SELECT id, idx FROM passports WHERE id = $1
         UNION SELECT id, p.idx FROM root_terms r JOIN passports p ON p.idx = r.idx WHERE origin = $1
         ORDER BY 2",
    );
    let rows: Vec<(Uuid, i64)> = query.bind(origin).all(db).await?;
    rows.into_iter().map(|(id, index)| Ok((id, unsigned(index)?))).collect()
}

/// Returns the ids of the passport and its descendants.
pub(super) async fn family(db: &mut Connection, id: Uuid) -> Result<Vec<Uuid>> {
    let mut query = Query::new("SELECT id FROM ");
    push_family(&mut query, id);
    query.push(" AS found");
    Ok(query.all(db).await?.into_iter().map(|(id,)| id).collect())
}

fn push_family(query: &mut Query, id: Uuid) {
    query.push("(WITH RECURSIVE family (id) AS (SELECT ").push_bind(id).push(
        " UNION SELECT child.id FROM passports child JOIN family ON child.parent = family.id)
         SELECT id FROM family)",
    );
}

row_struct! {
    struct PassportColumns {
        human: Uuid,
        parent: Option<Uuid>,
        agent: String,
        purpose: Option<Vec<u8>>,
        issued_at: i64,
        expires_at: i64,
        max_depth: i64,
        holder_key: Option<String>,
        project: Option<Vec<u8>>,
        renews: Option<Uuid>,
        origin: Option<Uuid>,
        ..provenance: ProvenanceColumns,
    }
}

row_struct! {
    struct ListedPassportRow {
        idx: i64,
        id: Uuid,
        revoked_at: Option<i64>,
        status: String,
        ..columns: PassportColumns,
    }
}

impl PagedRow for ListedPassportRow {
    type Item = api::Passport;

    fn index(&self) -> i64 {
        self.idx
    }

    fn bytes(&self) -> usize {
        [&self.columns.purpose, &self.columns.project].into_iter().flatten().map(Vec::len).sum()
    }

    fn into_item(self) -> Result<api::Passport> {
        let Provenance { team, template, trust } = self.columns.provenance.into_provenance()?;
        Ok(api::Passport {
            team: team.map(|team| team.name.to_string()),
            template_version: template.as_ref().map(|template| template.version),
            template: template.map(|template| template.name.to_string()),
            trust: trust.map(|trust| trust.to_string()),
            id: self.id,
            human: self.columns.human,
            agent: self.columns.agent,
            parent: self.columns.parent,
            purpose: self.columns.purpose.map(String::from_utf8).transpose()?,
            project: project_name(self.columns.project, self.columns.origin.unwrap_or(self.id))?,
            renews: self.columns.renews,
            status: serde_json::from_value(self.status.into())?,
            issued_at: time_of(self.columns.issued_at)?,
            expires_at: time_of(self.columns.expires_at)?,
            revoked_at: self.revoked_at.map(time_of).transpose()?,
            max_depth: self.columns.max_depth.try_into()?,
            holder_key: self.columns.holder_key,
            scope: None,
            chain: Vec::new(),
            budgets: None,
            conditions: Vec::new(),
        })
    }
}
