//! Stores teams, their members and the default ceiling.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use procura_engine::{Membership, Scope, Team, TeamRef};
use uuid::Uuid;

use super::batch::power_of_two_chunks;
use super::columns::{scope_bytes, scope_of, signed, unsigned};
use super::connection::Connection;
use super::paging::{PageRequest, PagedRow, StoredPage, read_page};
use super::query::{Query, SqlValue};
use super::row::row_struct;

const MEMBERS: &str = "SELECT * FROM (
    SELECT m.*, t.name AS team_name, h.name AS human_name, h.disabled
    FROM memberships m JOIN teams t ON t.id = m.team JOIN principals h ON h.id = m.human
  ) AS listed WHERE TRUE";

pub struct StoredMember {
    pub membership: Membership,
    pub name: String,
    pub is_disabled: bool,
}

pub async fn by_id(db: &mut Connection, id: Uuid) -> Result<Option<Team>> {
    let query = Query::new("SELECT * FROM teams WHERE id = $1").bind(id);
    query.optional::<TeamRow>(db).await?.map(TeamRow::into_item).transpose()
}

pub async fn by_folded_name(db: &mut Connection, folded: &str) -> Result<Option<Team>> {
    let query = Query::new("SELECT * FROM teams WHERE folded = $1").bind(folded);
    query.optional::<TeamRow>(db).await?.map(TeamRow::into_item).transpose()
}

pub async fn all(db: &mut Connection) -> Result<Vec<Team>> {
    let rows = Query::new("SELECT * FROM teams ORDER BY idx").all::<TeamRow>(db).await?;
    rows.into_iter().map(TeamRow::into_item).collect()
}

/// Lists every team, or those that `member` is in.
pub async fn list(
    db: &mut Connection,
    member: Option<Uuid>,
    request: PageRequest,
) -> Result<StoredPage<Team>> {
    let mut query = Query::new("SELECT * FROM teams WHERE TRUE");
    if let Some(human) = member {
        query
            .push(" AND id IN (SELECT team FROM memberships WHERE human = ")
            .push_bind(human)
            .push(")");
    }
    read_page::<TeamRow>(db, query, request).await
}

/// Returns the teams that take their members from any of these groups.
pub async fn with_any_group(
    db: &mut Connection,
    groups: &BTreeSet<String>,
) -> Result<BTreeSet<Uuid>> {
    let rows: Vec<(Uuid, String)> =
        Query::new("SELECT id, provider_groups FROM teams WHERE provider_groups != '[]'")
            .all(db)
            .await?;
    let mut found = BTreeSet::new();
    for (id, own) in rows {
        let own: BTreeSet<String> = serde_json::from_str(&own)?;
        found.extend((!own.is_disjoint(groups)).then_some(id));
    }
    Ok(found)
}

pub async fn memberships_of(db: &mut Connection, human: Uuid) -> Result<Vec<Membership>> {
    let query = Query::new(format!("{MEMBERS} AND human = $1 ORDER BY idx")).bind(human);
    Ok(read_members(db, query).await?.into_iter().map(|one| one.membership).collect())
}

pub async fn all_memberships(db: &mut Connection) -> Result<Vec<Membership>> {
    let query = Query::new(format!("{MEMBERS} ORDER BY idx"));
    Ok(read_members(db, query).await?.into_iter().map(|one| one.membership).collect())
}

pub async fn members(db: &mut Connection, team: Uuid) -> Result<Vec<StoredMember>> {
    read_members(db, Query::new(format!("{MEMBERS} AND team = $1 ORDER BY idx")).bind(team)).await
}

pub async fn list_members(
    db: &mut Connection,
    team: Uuid,
    request: PageRequest,
) -> Result<StoredPage<StoredMember>> {
    read_page::<MemberRow>(db, Query::new(format!("{MEMBERS} AND team = $1")).bind(team), request)
        .await
}

/// Returns the teams that the human is in, or has ever had a passport in.
pub async fn ever_of(db: &mut Connection, human: Uuid) -> Result<BTreeSet<Uuid>> {
    let query = Query::new(
        "SELECT team FROM memberships WHERE human = $1
         UNION SELECT v.team FROM passports p JOIN provenance v ON v.idx = p.idx WHERE p.human = $1 AND v.team IS NOT NULL",
    );
    Ok(query.bind(human).all::<(Uuid,)>(db).await?.into_iter().map(|(id,)| id).collect())
}

pub async fn default_ceiling(db: &mut Connection) -> Result<Option<Arc<Scope>>> {
    let bytes: Option<Vec<u8>> = Query::new("SELECT scope FROM default_ceiling").value(db).await?;
    Ok(bytes.as_deref().map(scope_of).transpose()?.map(Arc::new))
}

pub(super) async fn save(db: &mut Connection, team: &Team) -> Result<()> {
    Query::new(
        "INSERT INTO teams (idx, id, name, folded, provider_groups, ceiling) VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT (idx) DO UPDATE SET provider_groups = $5, ceiling = $6",
    )
    .bind(signed(team.index))
    .bind(team.id)
    .bind(team.name.as_str())
    .bind(team.name.folded())
    .bind(serde_json::to_string(&team.groups)?)
    .bind(team.ceiling.as_deref().map(scope_bytes))
    .execute(db)
    .await
}

pub(super) async fn delete(db: &mut Connection, id: Uuid) -> Result<()> {
    Query::new("DELETE FROM memberships WHERE team = $1").bind(id).execute(db).await?;
    Query::new("DELETE FROM teams WHERE id = $1").bind(id).execute(db).await
}

/// Saves each membership with the index of its entry. None may come twice.
pub(super) async fn save_members(db: &mut Connection, members: &[(Membership, u64)]) -> Result<()> {
    let row = |(member, index): &(Membership, u64)| -> [SqlValue; 5] {
        let Membership { human, team, is_lead, is_by_group } = member;
        [
            signed(*index).into(),
            (*human).into(),
            team.id.into(),
            (*is_lead).into(),
            (*is_by_group).into(),
        ]
    };
    for chunk in power_of_two_chunks(members) {
        let mut query =
            Query::new("INSERT INTO memberships (idx, human, team, is_lead, is_by_group)");
        query.push_rows(chunk.iter().map(row)).push(
            " ON CONFLICT (human, team) DO UPDATE SET is_lead = excluded.is_lead, is_by_group = excluded.is_by_group",
        );
        query.execute(db).await?;
    }
    Ok(())
}

pub(super) async fn delete_member(db: &mut Connection, member: &Membership) -> Result<()> {
    let query = Query::new("DELETE FROM memberships WHERE human = $1 AND team = $2");
    query.bind(member.human).bind(member.team.id).execute(db).await
}

pub(super) async fn save_default_ceiling(db: &mut Connection, scope: Option<&Scope>) -> Result<()> {
    Query::new("DELETE FROM default_ceiling").execute(db).await?;
    let Some(scope) = scope else { return Ok(()) };
    let query = Query::new("INSERT INTO default_ceiling (one, scope) VALUES (1, $1)");
    query.bind(scope_bytes(scope)).execute(db).await
}

/// Adds an SQL condition: that `column` names a team which `human` leads.
pub(super) fn push_is_led(query: &mut Query, column: &str, human: Uuid) {
    query.push(format_args!(
        "{column} IN (SELECT m.team FROM memberships m WHERE m.is_lead AND m.human = "
    ));
    query.push_bind(human).push(")");
}

async fn read_members(db: &mut Connection, query: Query) -> Result<Vec<StoredMember>> {
    query.all::<MemberRow>(db).await?.into_iter().map(MemberRow::into_item).collect()
}

row_struct! {
    struct TeamRow {
        idx: i64,
        id: Uuid,
        name: String,
        provider_groups: String,
        ceiling: Option<Vec<u8>>,
    }
}

impl PagedRow for TeamRow {
    type Item = Team;

    fn index(&self) -> i64 {
        self.idx
    }

    fn bytes(&self) -> usize {
        self.provider_groups.len() + self.ceiling.as_ref().map_or(0, Vec::len)
    }

    fn into_item(self) -> Result<Team> {
        Ok(Team {
            id: self.id,
            name: self.name.try_into()?,
            ceiling: self.ceiling.as_deref().map(scope_of).transpose()?.map(Arc::new),
            groups: serde_json::from_str(&self.provider_groups)?,
            index: unsigned(self.idx)?,
        })
    }
}

row_struct! {
    struct MemberRow {
        idx: i64,
        human: Uuid,
        team: Uuid,
        is_lead: bool,
        is_by_group: bool,
        team_name: String,
        human_name: String,
        disabled: bool,
    }
}

impl PagedRow for MemberRow {
    type Item = StoredMember;

    fn index(&self) -> i64 {
        self.idx
    }

    fn bytes(&self) -> usize {
        self.human_name.len()
    }

    fn into_item(self) -> Result<StoredMember> {
        let membership = Membership {
            human: self.human,
            team: TeamRef { id: self.team, name: self.team_name.try_into()? },
            is_lead: self.is_lead,
            is_by_group: self.is_by_group,
        };
        Ok(StoredMember { membership, name: self.human_name, is_disabled: self.disabled })
    }
}
