//! Keeps a table of agents' sessions, so that listing them reads few entries.
//!
//! A row counts the checks that one passport made in one session. Rows follow from the entries
//! alone: the indexer adds to them some way behind the ledger, and an erasure takes from them. They
//! hold no name, so a session's is read from its first check.

pub(crate) mod build;
pub(crate) mod list;

use std::collections::HashMap;
use std::ops::Range;

use anyhow::Result;
use procura_api::Order;
use procura_engine::Verdict;
use procura_engine::json::Json;
use procura_engine::state::DecisionMode;
use procura_engine::time::Time;
use procura_ledger::Hash;
use serde::Deserialize;
use serde_json::value::RawValue;
use uuid::Uuid;

use super::blocks::{self, PackedEntry};
use super::columns::{time_of, unsigned};
use super::connection::Connection;
use super::provenance;
use super::query::Query;
use super::row::row_struct;

const ENTRIES_PER_READ: u64 = 256;

/// Counts some checks of one session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SessionTally {
    pub id: Uuid,
    pub human: Uuid,
    /// Names the passport of the first check. It is nil if that had none.
    pub passport: Uuid,
    /// Holds the index and the time of the first check.
    pub first: (u64, Time),
    pub last: (u64, Time),
    /// Counts those that allow, ask and deny, and again the asks and denials that were observed.
    pub verdicts: [u64; 5],
}

/// Holds what a check's details say of its session.
pub struct SessionLabel {
    pub name: String,
    pub agent: Option<String>,
}

/// Holds a tally for each session and passport, as the table does.
type SessionRows = HashMap<(Uuid, Uuid), SessionTally>;

/// Returns the id of a human's session. Its first half depends on the name alone, so the sessions
/// of one name lie together.
pub fn session_id(human: Uuid, name: &str) -> Uuid {
    let half = |salt: &[u8]| {
        let hash = Hash::of(&[b"session\0", salt, name.as_bytes()]);
        hash.0.first_chunk().map_or(0, |bytes| u64::from_be_bytes(*bytes))
    };
    Uuid::from_u64_pair(half(&[]), half(human.as_bytes()))
}

/// Returns the name that a value of `context.session` gives, if it gives one.
pub fn session_name(value: &Json) -> Option<String> {
    match value {
        Json::String(name) if !name.is_empty() => Some(name.clone()),
        Json::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

/// Returns what the check at `index` says of its session, unless it has been erased.
pub async fn label_at(db: &mut Connection, index: u64) -> Result<Option<SessionLabel>> {
    let mut label = None;
    blocks::each_holding(db, &[index], Order::Oldest, |block| {
        let entries = block.entries()?;
        label = entries.iter().find(|(at, _)| *at == index).and_then(|(_, one)| label_of(one));
        Ok(())
    })
    .await?;
    Ok(label)
}

impl SessionTally {
    fn of_check(index: u64, time: Time, packed: &PackedEntry, label: &SessionLabel) -> Self {
        let is = |verdict: Verdict| u64::from(packed.verdict() == Some(verdict));
        let [allow, ask, deny] = [Verdict::Allow, Verdict::Ask, Verdict::Deny].map(is);
        let observed = u64::from(packed.mode == Some(DecisionMode::Observe.as_str()));
        Self {
            id: session_id(packed.human, &label.name),
            human: packed.human,
            passport: packed.passport.unwrap_or_default(),
            first: (index, time),
            last: (index, time),
            verdicts: [allow, ask, deny, ask * observed, deny * observed],
        }
    }

    fn key(&self) -> (Uuid, Uuid) {
        (self.id, self.passport)
    }

    fn add(&mut self, other: Self) {
        if other.first < self.first {
            self.first = other.first;
            self.passport = other.passport;
        }
        self.last = self.last.max(other.last);
        self.verdicts.iter_mut().zip(other.verdicts).for_each(|(count, more)| *count += more);
    }
}

/// Passes over the arguments, which can be large, without building them.
fn label_of(packed: &PackedEntry) -> Option<SessionLabel> {
    #[derive(Deserialize)]
    struct Details<'a> {
        agent: Option<String>,
        #[serde(borrow)]
        context: &'a RawValue,
    }
    #[derive(Deserialize)]
    struct CheckContext {
        session: Json,
    }
    // Details have one exact encoding, so most are ruled out without being parsed.
    let may_have_session = || memchr::memmem::find(packed.details, br#""session":"#).is_some();
    if packed.decision.is_none() || packed.erased_by().is_some() || !may_have_session() {
        return None;
    }
    let Details { agent, context } = serde_json::from_slice(packed.details).ok()?;
    // Serde would take the first item of a list for the first field.
    let object = Some(context.get()).filter(|text| text.starts_with('{'))?;
    let CheckContext { session } = serde_json::from_str(object).ok()?;
    Some(SessionLabel { name: session_name(&session)?, agent })
}

/// Returns the rows that the entries in `range` give.
async fn rows_from_entries(db: &mut Connection, range: Range<u64>) -> Result<SessionRows> {
    let mut rows = SessionRows::new();
    for start in range.clone().step_by(ENTRIES_PER_READ as usize) {
        let part = start..range.end.min(start + ENTRIES_PER_READ);
        blocks::each_in(db, part.clone(), Order::Oldest, |block| {
            for (index, packed) in block.entries()?.iter().filter(|(at, _)| part.contains(at)) {
                let Some(label) = label_of(packed) else { continue };
                let one = SessionTally::of_check(*index, block.time, packed, &label);
                rows.entry(one.key()).and_modify(|row| row.add(one)).or_insert(one);
            }
            Ok(())
        })
        .await?;
    }
    Ok(rows)
}

/// Says how many entries the table covers, and how often it has been changed.
#[derive(Clone, Copy, PartialEq, Eq)]
struct TableProgress {
    size: u64,
    changes: i64,
}

impl TableProgress {
    async fn load(db: &mut Connection) -> Result<Self> {
        let query = Query::new("SELECT size, changes FROM session_progress");
        let (size, changes): (i64, i64) = query.optional(db).await?.unwrap_or_default();
        Ok(Self { size: unsigned(size)?, changes })
    }
}

row_struct! {
    struct SessionRow {
        idx: i64,
        id: Uuid,
        passport: Uuid,
        human: Uuid,
        team: Option<Uuid>,
        started_at: i64,
        last_idx: i64,
        last_at: i64,
        allowed: i64,
        asked: i64,
        denied: i64,
        would_ask: i64,
        would_deny: i64,
    }
}

impl SessionRow {
    fn tally(&self) -> Result<SessionTally> {
        Ok(SessionTally {
            id: self.id,
            human: self.human,
            passport: self.passport,
            first: (unsigned(self.idx)?, time_of(self.started_at)?),
            last: (unsigned(self.last_idx)?, time_of(self.last_at)?),
            verdicts: [
                unsigned(self.allowed)?,
                unsigned(self.asked)?,
                unsigned(self.denied)?,
                unsigned(self.would_ask)?,
                unsigned(self.would_deny)?,
            ],
        })
    }
}

/// Returns the team of each of these rows' passports that has one.
async fn teams_of(db: &mut Connection, rows: &SessionRows) -> Result<HashMap<Uuid, Uuid>> {
    let holders = provenance::holders(db, rows.values().map(|row| row.passport).collect()).await?;
    Ok(holders.into_iter().filter_map(|(id, holder)| Some((id, holder.team?))).collect())
}
