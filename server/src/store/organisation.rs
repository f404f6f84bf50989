//! Saves the changes to teams and suspensions, and ends what a leaver leaves behind.

use anyhow::Result;
use procura_engine::Principal;
use procura_engine::state::OrganisationChange;
use procura_engine::time::Time;
use procura_ledger::Entry;
use uuid::Uuid;

use super::columns::unsigned;
use super::connection::Connection;
use super::query::Query;
use super::unsaved_people::UnsavedPeople;
use super::{suspensions, teams, trusts};

const STANDING_IN_FORCE: &str =
    "human = $1 AND revoked_at IS NULL AND (expires_at IS NULL OR expires_at > $2)";

/// Counts what rests on one principal's authority.
pub struct Holdings {
    pub passports: u64,
    pub standing_approvals: u64,
    pub sessions: u64,
}

pub async fn holdings(db: &mut Connection, principal: &Principal, now: Time) -> Result<Holdings> {
    let query = Query::new(format!(
        "SELECT (SELECT count(*) FROM passports WHERE human = $1 AND revoked_at IS NULL AND expires_at > $2),
           (SELECT count(*) FROM standing_approvals WHERE {STANDING_IN_FORCE}),
           (SELECT count(*) FROM sessions WHERE key_hash = $3 AND expires_at > $2)"
    ));
    let query =
        query.bind(principal.id).bind(now.timestamp_millis()).bind(principal.key_hash.as_slice());
    let (passports, standing_approvals, sessions): (i64, i64, i64) =
        query.optional(db).await?.unwrap_or_default();
    Ok(Holdings {
        passports: unsigned(passports)?,
        standing_approvals: unsigned(standing_approvals)?,
        sessions: unsigned(sessions)?,
    })
}

pub(super) async fn save(
    db: &mut Connection,
    change: &OrganisationChange,
    entry: &Entry,
    people: &mut UnsavedPeople,
) -> Result<()> {
    match change {
        OrganisationChange::Team(team) => teams::save(db, team).await,
        OrganisationChange::TeamDeleted(team) => {
            teams::delete(db, team.id).await?;
            end_passports(db, None, Some(team.id), entry.time).await
        }
        OrganisationChange::Member(member) => people.add_member(db, member, entry.index).await,
        OrganisationChange::Left(member) => {
            teams::delete_member(db, member).await?;
            end_passports(db, Some(member.human), Some(member.team.id), entry.time).await
        }
        OrganisationChange::DefaultCeiling(scope) => {
            teams::save_default_ceiling(db, scope.as_deref()).await
        }
        OrganisationChange::Suspended(suspension, reason) => {
            suspensions::insert(db, suspension, reason, entry).await
        }
        OrganisationChange::Lifted { id, by } => suspensions::lift(db, *id, *by, entry.time).await,
        OrganisationChange::Offboarded(human) => {
            trusts::delete_of_human(db, *human).await?;
            Query::new("DELETE FROM memberships WHERE human = $1").bind(*human).execute(db).await?;
            Query::new(format!(
                "UPDATE standing_approvals SET revoked_at = $2 WHERE {STANDING_IN_FORCE}"
            ))
            .bind(*human)
            .bind(entry.time.timestamp_millis())
            .execute(db)
            .await?;
            end_passports(db, Some(*human), None, entry.time).await
        }
    }
}

/// Revokes the expired passports too, since those could be renewed.
async fn end_passports(
    db: &mut Connection,
    human: Option<Uuid>,
    team: Option<Uuid>,
    time: Time,
) -> Result<()> {
    let mut query = Query::new("UPDATE passports SET revoked_with = id, revoked_at = ");
    query.push_bind(time.timestamp_millis()).push(" WHERE revoked_at IS NULL");
    if let Some(human) = human {
        query.push(" AND human = ").push_bind(human);
    }
    if let Some(team) = team {
        // One leaver's passports are found sooner than a whole team's.
        query.push(match human {
            Some(_) => {
                " AND EXISTS (SELECT 1 FROM provenance v WHERE v.idx = passports.idx AND v.team = "
            }
            None => " AND idx IN (SELECT v.idx FROM provenance v WHERE v.team = ",
        });
        query.push_bind(team).push(")");
    }
    query.execute(db).await
}
