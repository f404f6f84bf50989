//! Stores principals, and finds them by id, name or key.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::Result;
use procura_engine::{Name, Principal};
use uuid::Uuid;

use super::batch::power_of_two_chunks;
use super::columns::{digest_of, scope_bytes, scope_of, signed, time_of};
use super::connection::Connection;
use super::paging::{PageRequest, PagedRow, StoredPage, read_page};
use super::query::{Query, SqlValue};
use super::row::row_struct;

const COLUMNS: &str = "idx, id, name, roles, disabled, legal_hold, ceiling, key_hash, created_at";

/// The principal that a key or an identity names.
pub struct KeyHolder {
    pub principal: Principal,
    /// If this is false, a request needs no second query for the memberships.
    pub is_in_a_team: bool,
}

/// The ways to name one principal.
#[derive(Clone, Copy)]
pub enum PrincipalLookup<'a> {
    Id(Uuid),
    Name(&'a str),
    KeyHash(&'a [u8; 32]),
}

pub async fn find(db: &mut Connection, by: PrincipalLookup<'_>) -> Result<Option<Principal>> {
    let mut query = Query::new(format!("SELECT {COLUMNS} FROM principals WHERE"));
    match by {
        PrincipalLookup::Id(id) => query.push(" id = ").push_bind(id),
        PrincipalLookup::Name(name) => query.push(" name = ").push_bind(name),
        PrincipalLookup::KeyHash(hash) => query.push(" key_hash = ").push_bind(hash.as_slice()),
    };
    query.optional::<PrincipalRow>(db).await?.map(PrincipalRow::into_item).transpose()
}

pub async fn key_holder(db: &mut Connection, hash: &[u8; 32]) -> Result<Option<KeyHolder>> {
    let query = Query::new(format!(
        "SELECT {COLUMNS}, EXISTS (SELECT 1 FROM memberships m WHERE m.human = principals.id) AS is_in_a_team
         FROM principals WHERE key_hash = $1"
    ));
    let Some(row) = query.bind(hash.as_slice()).optional::<KeyHolderRow>(db).await? else {
        return Ok(None);
    };
    Ok(Some(KeyHolder { principal: row.principal.into_item()?, is_in_a_team: row.is_in_a_team }))
}

pub async fn list(db: &mut Connection, request: PageRequest) -> Result<StoredPage<Principal>> {
    let query = Query::new(format!("SELECT {COLUMNS} FROM principals WHERE TRUE"));
    read_page::<PrincipalRow>(db, query, request).await
}

pub async fn all(db: &mut Connection) -> Result<Vec<Principal>> {
    let query = Query::new(format!("SELECT {COLUMNS} FROM principals ORDER BY idx"));
    let rows: Vec<PrincipalRow> = query.all(db).await?;
    rows.into_iter().map(PrincipalRow::into_item).collect()
}

pub async fn active_admins(db: &mut Connection) -> Result<BTreeSet<Uuid>> {
    let ids: Vec<(Uuid,)> =
        Query::new("SELECT id FROM principals WHERE active_admin").all(db).await?;
    Ok(ids.into_iter().map(|(id,)| id).collect())
}

/// Returns every name. Neither database can fold Unicode, so look-alikes are sought in memory.
pub(super) async fn names(db: &mut Connection) -> Result<Vec<Name>> {
    let names: Vec<(String,)> = Query::new("SELECT name FROM principals").all(db).await?;
    names.into_iter().map(|(name,)| Ok(name.try_into()?)).collect()
}

/// Saves each principal with the index of its entry. None may come twice.
pub(super) async fn save(db: &mut Connection, principals: &[(Principal, u64)]) -> Result<()> {
    let mut rows = Vec::new();
    for (principal, index) in principals {
        let key_hash = principal.key_hash.as_slice();
        if principal.disabled {
            Query::new("DELETE FROM sessions WHERE key_hash = $1")
                .bind(key_hash)
                .execute(db)
                .await?;
        }
        rows.push([
            SqlValue::from(signed(*index)),
            principal.id.into(),
            principal.name.as_str().into(),
            serde_json::to_string(&principal.roles)?.into(),
            principal.disabled.into(),
            principal.is_active_admin().into(),
            principal.ceiling.as_deref().map(scope_bytes).into(),
            key_hash.into(),
            principal.created_at.timestamp_millis().into(),
            principal.legal_hold.into(),
        ]);
    }
    for chunk in power_of_two_chunks(&rows) {
        let mut query = Query::new(
            "INSERT INTO principals (idx, id, name, roles, disabled, active_admin, ceiling, key_hash, created_at, legal_hold)",
        );
        query.push_rows(chunk.iter().cloned()).push(
            " ON CONFLICT (id) DO UPDATE SET name = excluded.name, roles = excluded.roles, disabled = excluded.disabled,
              active_admin = excluded.active_admin, ceiling = excluded.ceiling, key_hash = excluded.key_hash,
              legal_hold = excluded.legal_hold",
        );
        query.execute(db).await?;
    }
    Ok(())
}

row_struct! {
    struct PrincipalRow {
        idx: i64,
        id: Uuid,
        name: String,
        roles: String,
        disabled: bool,
        legal_hold: bool,
        ceiling: Option<Vec<u8>>,
        key_hash: Vec<u8>,
        created_at: i64,
    }
}

row_struct! {
    struct KeyHolderRow {
        is_in_a_team: bool,
        ..principal: PrincipalRow,
    }
}

impl PagedRow for PrincipalRow {
    type Item = Principal;

    fn index(&self) -> i64 {
        self.idx
    }

    fn bytes(&self) -> usize {
        self.ceiling.as_ref().map_or(0, Vec::len)
    }

    fn into_item(self) -> Result<Principal> {
        Ok(Principal {
            id: self.id,
            name: self.name.try_into()?,
            roles: serde_json::from_str(&self.roles)?,
            disabled: self.disabled,
            legal_hold: self.legal_hold,
            ceiling: self.ceiling.as_deref().map(scope_of).transpose()?.map(Arc::new),
            key_hash: digest_of(&self.key_hash)?,
            created_at: time_of(self.created_at)?,
        })
    }
}

/// Maps each of the ids that is a principal's to its name.
pub async fn names_by_id(db: &mut Connection, ids: &[Uuid]) -> Result<HashMap<Uuid, String>> {
    let mut names = HashMap::new();
    for chunk in power_of_two_chunks(ids) {
        let mut query = Query::new("SELECT id, name FROM principals WHERE id");
        query.push_in(chunk.iter().copied());
        names.extend(query.all::<(Uuid, String)>(db).await?);
    }
    Ok(names)
}
