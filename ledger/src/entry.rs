use procura_engine::Verdict;
use procura_engine::json::Object;
use procura_engine::state::{Kind, Marks, Mode, Owner, Record, Turn};
use procura_engine::time::{self, Time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

pub(crate) const ENTRY_VERSION: u64 = 1;

/// One event in the ledger. It holds no name, path or command: those are in its details.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Entry {
    /// The version of this format.
    pub v: u64,
    /// Its place in the ledger, from 0.
    pub index: u64,
    pub id: Uuid,
    /// Never earlier than the entry before.
    #[serde(serialize_with = "time::serialize")]
    #[schema(value_type = String, format = DateTime)]
    pub time: Time,
    /// `decision`, `approval`, `outcome`, `issuance`, `revocation`, `principal`, `policy`, `keys`, `export` or `erasure`.
    pub kind: String,
    /// The id of the human whose authority it concerns, or `system`.
    pub human: String,
    /// Its place among that human's entries, from 0.
    pub seq: u64,
    /// The hex leaf hash of that human's entry before it; zeros for the first.
    pub prev: String,
    /// The hex root of its salted details.
    pub details: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passport: Option<Uuid>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decision: Option<Verdict>,
    /// The version of the scope language that made the decision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lang: Option<u64>,
    /// For a decision that is not a plain check: `observe` (not enforced), `redeem` or `repeat`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
    /// The earlier entry that this one answers, uses, repeats or reports on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follows: Option<u64>,
    /// The approval that it opens, waits for, answers or presents.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Uuid>,
    /// What an allow charged, as `LINK/N=AMOUNT` for budget `N` of each link, parted by spaces.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub debits: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum EntryError {
    #[error("the entry is malformed: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error("the entry has version {0}, which needs a newer procura")]
    Version(u64),
}

impl Entry {
    #[doc(hidden)]
    pub fn from_leaf(leaf: &[u8]) -> Result<Self, EntryError> {
        let entry: Self = serde_json::from_slice(leaf)?;
        if entry.v == ENTRY_VERSION { Ok(entry) } else { Err(EntryError::Version(entry.v)) }
    }

    /// As the engine made it. `None` for a kind or mode that is newer than this program.
    #[doc(hidden)]
    pub fn to_record(&self, details: Object) -> Option<(Record, Turn)> {
        let mode = |name: &str| Mode::ALL.into_iter().find(|mode| mode.as_str() == name);
        let record = Record {
            kind: Kind::ALL.into_iter().find(|kind| kind.as_str() == self.kind)?,
            owner: self.human.parse().map_or(Owner::System, Owner::Human),
            passport: self.passport,
            decision: self
                .action
                .clone()
                .and_then(|action| action.try_into().ok())
                .zip(self.decision),
            marks: Marks {
                mode: match &self.mode {
                    Some(name) => Some(mode(name)?),
                    None => None,
                },
                follows: self.follows,
                approval: self.approval,
                debits: self.debits.clone(),
            },
            resources: Default::default(),
            details,
        };
        Some((record, Turn { index: self.index, time: self.time }))
    }
}

/// RFC 8785, which makes an entry its leaf. It rounds large numbers, so details do not use it.
pub fn canonical_json(value: &impl Serialize) -> Result<Vec<u8>, serde_json::Error> {
    serde_json_canonicalizer::to_vec(value)
}
