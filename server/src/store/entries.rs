use std::ops::Range;

use anyhow::{Context, Result, bail};
use procura_engine::json::{Json, Object};
use procura_ledger::{Entry, Hash, Sealed, Secret, details_root};
use uuid::Uuid;

use super::{Connection, Listed, Query, Value, json_of, signed, unsigned};
use crate::damage::Damage;

pub(super) const SELECT: &str = "SELECT * FROM entries WHERE";

/// An entry as the database has it, not yet checked against the tree.
pub struct Stored {
    pub index: u64,
    pub leaf: Vec<u8>,
    pub secret: Secret,
    pub details: Object,
    /// The entry that is said to record why it has no details.
    pub erased_by: Option<u64>,
    /// The columns that queries go by.
    columns: Columns,
}

#[derive(PartialEq, sqlx::FromRow)]
struct Columns {
    idx: i64,
    time: i64,
    kind: String,
    human: Uuid,
    passport: Option<Uuid>,
    action: Option<String>,
    decision: Option<String>,
}

impl From<&Entry> for Columns {
    fn from(entry: &Entry) -> Self {
        Self {
            idx: signed(entry.index),
            time: entry.time.timestamp_millis(),
            kind: entry.kind.clone(),
            human: human_id(&entry.human),
            passport: entry.passport,
            action: entry.action.clone(),
            decision: entry.decision.map(|verdict| verdict.to_string()),
        }
    }
}

impl Stored {
    /// Whether queries find it where its leaf says that they should.
    pub fn is_filed_as(&self, entry: &Entry) -> bool {
        self.columns == entry.into()
    }

    /// Whether the details are those that the leaf commits to, or are marked as erased.
    pub fn has_its_details(&self) -> bool {
        if self.erased_by.is_some() {
            return true;
        }
        let root = details_root(&self.details, &self.secret);
        Entry::from_leaf(&self.leaf).is_ok_and(|entry| Hash::from_hex(&entry.details) == Some(root))
    }
}

pub async fn insert(db: &mut Connection, entries: &[Sealed]) -> Result<()> {
    for run in super::runs(entries) {
        let mut query = Query::new(
            "INSERT INTO entries (idx, time, kind, human, passport, action, decision, leaf, secret, details, named) ",
        );
        query.push_rows(run.iter().map(|Sealed { entry, leaf, secret, details, resources }| {
            let Columns { idx, time, kind, human, passport, action, decision } = entry.into();
            [
                Value::from(idx),
                time.into(),
                kind.into(),
                human.into(),
                passport.into(),
                action.into(),
                decision.into(),
                leaf.as_slice().into(),
                secret.0.as_slice().into(),
                details.as_bytes().into(),
                resources.keys().flat_map(i64::to_be_bytes).collect::<Vec<u8>>().into(),
            ]
        }));
        query.execute(db).await?;
    }
    let named = entries.iter().flat_map(|one| {
        one.resources.keys().map(|hash| [Value::from(hash), signed(one.entry.index).into()])
    });
    for run in super::runs(&named.collect::<Vec<_>>()) {
        let mut query = Query::new("INSERT INTO resources (hash, idx)");
        query.push_rows(run.iter().cloned());
        query.execute(db).await?;
    }
    Ok(())
}

/// What stands in place of an erased entry's secret. A real one is random, and never this small.
pub(super) fn erasure_mark(erasure: u64) -> [u8; 16] {
    u128::from(erasure).to_be_bytes()
}

pub(super) fn erased_by(secret: &[u8]) -> Option<u64> {
    u128::from_be_bytes(secret.try_into().ok()?).try_into().ok()
}

pub async fn by_index(db: &mut Connection, index: u64) -> Result<Option<Stored>> {
    let mut query = Query::new(SELECT);
    query.push(" idx = ").push_bind(signed(index));
    let row: Option<Row> = query.optional(db).await?;
    row.map(Row::into_item).transpose()
}

/// Every leaf in `range`, in order.
pub async fn leaves(db: &mut Connection, range: Range<u64>) -> Result<Vec<Vec<u8>>> {
    let leaves: Vec<(Vec<u8>,)> =
        Query::new("SELECT leaf FROM entries WHERE idx >= $1 AND idx < $2 ORDER BY idx")
            .bind(signed(range.start))
            .bind(signed(range.end))
            .all(db)
            .await?;
    if leaves.len() as u64 != range.end - range.start {
        bail!(Damage::Edited(format!(
            "entries between {} and {} are missing",
            range.start, range.end
        )));
    }
    Ok(leaves.into_iter().map(|(leaf,)| leaf).collect())
}

pub async fn leaf_hashes(db: &mut Connection, range: Range<u64>) -> Result<Vec<Hash>> {
    Ok(leaves(db, range).await?.iter().map(|leaf| Hash::leaf(leaf)).collect())
}

/// An entry's `human` is an id or `system`.
pub(super) fn human_id(human: &str) -> Uuid {
    human.parse().unwrap_or_default()
}

#[derive(sqlx::FromRow)]
pub(super) struct Row {
    #[sqlx(flatten)]
    columns: Columns,
    leaf: Vec<u8>,
    secret: Vec<u8>,
    details: Vec<u8>,
}

impl Listed for Row {
    type Item = Stored;

    fn index(&self) -> i64 {
        self.columns.idx
    }

    fn bytes(&self) -> usize {
        self.details.len()
    }

    fn into_item(self) -> Result<Stored> {
        let damaged = || Damage::Edited(format!("entry {} is malformed", self.columns.idx));
        let erased_by = erased_by(&self.secret);
        let details = match erased_by {
            Some(_) => Object::new(),
            None => match json_of(&self.details).with_context(damaged)? {
                Json::Object(details) => details,
                _ => bail!(damaged()),
            },
        };
        let secret = Secret(self.secret.as_slice().try_into().with_context(damaged)?);
        Ok(Stored {
            index: unsigned(self.columns.idx)?,
            leaf: self.leaf,
            secret,
            details,
            erased_by,
            columns: self.columns,
        })
    }
}
