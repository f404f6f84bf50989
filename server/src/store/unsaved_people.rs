//! Writes runs of principals and memberships with few statements, since checks wait for an import.

use anyhow::Result;
use procura_engine::state::{OrganisationChange, StateChange};
use procura_engine::{Membership, Principal};

use super::batch::ROWS_PER_WRITE;
use super::connection::Connection;
use super::{principals, teams};

/// Holds each row with the index of its entry. Save them before any other statement that could read
/// or refer to one.
#[derive(Default)]
pub struct UnsavedPeople {
    principals: Vec<(Principal, u64)>,
    members: Vec<(Membership, u64)>,
}

impl UnsavedPeople {
    pub(super) async fn add_principal(
        &mut self,
        db: &mut Connection,
        principal: &Principal,
        index: u64,
    ) -> Result<()> {
        // One statement cannot change a row twice.
        let is_repeat = self.principals.iter().any(|(other, _)| other.id == principal.id);
        if is_repeat || self.principals.len() == ROWS_PER_WRITE {
            self.save(db).await?;
        }
        self.principals.push((principal.clone(), index));
        Ok(())
    }

    pub(super) async fn add_member(
        &mut self,
        db: &mut Connection,
        member: &Membership,
        index: u64,
    ) -> Result<()> {
        let is_same =
            |other: &Membership| (other.human, other.team.id) == (member.human, member.team.id);
        let is_repeat = self.members.iter().any(|(other, _)| is_same(other));
        if is_repeat || self.members.len() == ROWS_PER_WRITE {
            self.save(db).await?;
        }
        self.members.push((member.clone(), index));
        Ok(())
    }

    /// Writes the rows, unless `change` only adds to them. Any other change may refer to one.
    pub(super) async fn save_before(
        &mut self,
        db: &mut Connection,
        change: &StateChange,
    ) -> Result<()> {
        match change {
            StateChange::Principal(_)
            | StateChange::Organisation(OrganisationChange::Member(_)) => Ok(()),
            _ => self.save(db).await,
        }
    }

    /// Writes the rows, and leaves none waiting.
    pub async fn save(&mut self, db: &mut Connection) -> Result<()> {
        if self.principals.is_empty() && self.members.is_empty() {
            return Ok(());
        }
        let Self { principals, members } = std::mem::take(self);
        Box::pin(principals::save(db, &principals)).await?;
        Box::pin(teams::save_members(db, &members)).await
    }
}
