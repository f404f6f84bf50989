use std::ops::Range;

use anyhow::{Context, Result, bail};
use procura_engine::json::{Json, Object};
use procura_engine::time::Time;
use procura_ledger::{Entry, Filter, Hash, Sealed, Secret, details_root};
use uuid::Uuid;

use super::{Connection, Listed, Query, Slice, Value, Window, json_of, signed, unsigned};
use crate::damage::Damage;

const SELECT: &str = "SELECT * FROM entries WHERE";

/// An entry as the database has it, not yet checked against the tree.
pub struct Stored {
    pub index: u64,
    pub leaf: Vec<u8>,
    pub secret: Secret,
    pub details: Object,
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

    /// Whether the details are those that the leaf commits to.
    pub fn has_its_details(&self) -> bool {
        let root = details_root(&self.details, &self.secret);
        Entry::from_leaf(&self.leaf).is_ok_and(|entry| Hash::from_hex(&entry.details) == Some(root))
    }
}

/// Which entries to list.
pub struct Selection<'a> {
    pub filter: &'a Filter,
    /// Adds the system's entries to those of the filter's human.
    pub with_system: bool,
    /// Leaves out this index and later ones.
    pub end: u64,
}

pub async fn insert(db: &mut Connection, entries: &[Sealed]) -> Result<()> {
    for run in super::runs(entries) {
        let mut query = Query::new(
            "INSERT INTO entries (idx, time, kind, human, passport, action, decision, leaf, secret, details) ",
        );
        query.push_rows(run.iter().map(|Sealed { entry, leaf, secret, details }| {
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
            ]
        }));
        query.execute(db).await?;
    }
    Ok(())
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

pub async fn list(
    db: &mut Connection,
    selection: &Selection<'_>,
    mut window: Window,
) -> Result<Slice<Stored>> {
    let Filter { human, agent, passport, kind, action, decision, from, to } = selection.filter;
    // Time never decreases, so a period is a range of indexes.
    let mut end = selection.end;
    if let Some(from) = from {
        window.start = window.start.max(first_since(db, *from).await?);
    }
    if let Some(to) = to {
        end = end.min(first_since(db, *to).await?);
    }
    let mut query = Query::new(SELECT);
    query.push(" idx < ").push_bind(signed(end));
    if let Some(human) = human {
        query.push(" AND human IN (").push_bind(human_id(human));
        if selection.with_system {
            query.push(", ").push_bind(Uuid::nil());
        }
        query.push(")");
    }
    if let Some(agent) = agent {
        query
            .push(" AND passport IN (SELECT id FROM passports WHERE agent = ")
            .push_bind(agent.as_str())
            .push(")");
    }
    if let Some(passport) = passport {
        query.push(" AND passport = ").push_bind(*passport);
    }
    let texts = [
        ("kind", kind.as_deref()),
        ("action", action.as_deref()),
        ("decision", decision.map(|verdict| verdict.as_str())),
    ];
    for (column, text) in texts {
        if let Some(text) = text {
            query.push(format_args!(" AND {column} = ")).push_bind(text);
        }
    }
    if let Some(to) = to {
        // Entries may have arrived since the end of the range was looked up.
        query.push(" AND time + 0 < ").push_bind(millis_rounded_up(*to));
    }
    super::slice::<Row>(db, query, "idx", window).await
}

/// The index of the first entry at or after `time`, or one past every index.
async fn first_since(db: &mut Connection, time: Time) -> Result<u64> {
    let index: Option<i64> =
        Query::new("SELECT idx FROM entries WHERE time >= $1 ORDER BY time, idx LIMIT 1")
            .bind(millis_rounded_up(time))
            .value(db)
            .await?;
    index.map_or(Ok(u64::MAX), unsigned)
}

fn millis_rounded_up(time: Time) -> i64 {
    time.timestamp_millis() + i64::from(!time.timestamp_subsec_nanos().is_multiple_of(1_000_000))
}

/// An entry's `human` is an id or `system`.
fn human_id(human: &str) -> Uuid {
    human.parse().unwrap_or_default()
}

#[derive(sqlx::FromRow)]
struct Row {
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
        let Json::Object(details) = json_of(&self.details).with_context(damaged)? else {
            bail!(damaged())
        };
        let secret = Secret(self.secret.as_slice().try_into().with_context(damaged)?);
        Ok(Stored {
            index: unsigned(self.columns.idx)?,
            leaf: self.leaf,
            secret,
            details,
            columns: self.columns,
        })
    }
}
