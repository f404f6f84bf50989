//! Defines an entry, and its encoding as a leaf of the tree.

use procura_types::time::{self, Time};
use procura_types::{DecisionMode, EntryKind, EntryOwner, Verdict};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

pub(crate) const ENTRY_VERSION: u64 = 1;

/// One event in the ledger. It holds no name, path or command: those are in its details.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Entry {
    // A new field goes into `write_leaf` too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    /// The approval that it opens, waits for, answers or presents, or the standing approval that it
    /// gives or revokes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Uuid>,
    /// What an allow charged, as `LINK/N=AMOUNT` for budget `N` of each link, parted by spaces.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub debits: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decision: Option<Verdict>,
    /// The hex root of its salted details.
    pub details: String,
    /// The earlier entry that this one answers, uses, repeats or reports on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follows: Option<u64>,
    /// The id of the human whose authority it concerns, or `system`.
    pub human: String,
    pub id: Uuid,
    /// Its place in the ledger, from 0.
    pub index: u64,
    /// `decision`, `approval`, `outcome`, `issuance`, `revocation`, `standing_approval`,
    /// `standing_revocation`, `team`, `membership`, `default_ceiling`, `suspension`, `offboarding`,
    /// `template`, `trust`, `principal`, `policy`, `keys`, `export` or `erasure`.
    pub kind: String,
    /// The version of the scope language that made the decision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lang: Option<u64>,
    /// For a decision that is not a plain check: `observe` (not enforced), `redeem` or `repeat`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passport: Option<Uuid>,
    /// The hex leaf hash of that human's entry before it; zeros for the first.
    pub prev: String,
    /// Its place among that human's entries, from 0.
    pub seq: u64,
    /// Never earlier than the entry before.
    #[serde(serialize_with = "time::serialize")]
    #[schema(value_type = String, format = DateTime)]
    pub time: Time,
    /// The version of this format.
    pub v: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum EntryError {
    #[error("the entry is malformed: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error("the entry has version {0}, which needs a newer procura")]
    Version(u64),
}

impl Entry {
    /// Makes an entry whose other members are all empty.
    #[doc(hidden)]
    pub fn bare(v: u64, index: u64, id: Uuid, time: Time) -> Self {
        Self {
            v,
            index,
            id,
            time,
            kind: String::new(),
            human: String::new(),
            seq: 0,
            prev: String::new(),
            details: String::new(),
            passport: None,
            action: None,
            decision: None,
            lang: None,
            mode: None,
            follows: None,
            approval: None,
            debits: None,
        }
    }

    /// Returns the same bytes as [`canonical_json`], several times quicker.
    #[doc(hidden)]
    pub fn to_leaf(&self) -> Result<Vec<u8>, serde_json::Error> {
        let mut leaf = Vec::with_capacity(512);
        self.write_leaf(&mut leaf).map(|()| leaf)
    }

    /// Every leaf is written at least twice, so this spells the members out, in the order of RFC 8785.
    pub(crate) fn write_leaf(&self, out: &mut Vec<u8>) -> Result<(), serde_json::Error> {
        let mut leaf = LeafWriter { out, separator: b'{' };
        leaf.text("action", self.action.as_deref())?;
        leaf.id("approval", self.approval)?;
        leaf.text("debits", self.debits.as_deref())?;
        leaf.text("decision", self.decision.map(Verdict::as_str))?;
        leaf.text("details", Some(&self.details))?;
        leaf.number("follows", self.follows)?;
        leaf.text("human", Some(&self.human))?;
        leaf.id("id", Some(self.id))?;
        leaf.number("index", Some(self.index))?;
        leaf.text("kind", Some(&self.kind))?;
        leaf.number("lang", self.lang)?;
        leaf.text("mode", self.mode.as_deref())?;
        leaf.id("passport", self.passport)?;
        leaf.text("prev", Some(&self.prev))?;
        leaf.number("seq", Some(self.seq))?;
        leaf.text("time", Some(&time::format(self.time)))?;
        leaf.number("v", Some(self.v))?;
        leaf.out.push(b'}');
        Ok(())
    }

    #[doc(hidden)]
    pub fn from_leaf(leaf: &[u8]) -> Result<Self, EntryError> {
        let entry: Self = serde_json::from_slice(leaf)?;
        if entry.v == ENTRY_VERSION { Ok(entry) } else { Err(EntryError::Version(entry.v)) }
    }

    /// Returns the entry's kind and mode, or `None` if either is newer than this program.
    pub(crate) fn kind_and_mode(&self) -> Option<(EntryKind, Option<DecisionMode>)> {
        let kind = EntryKind::ALL.into_iter().find(|kind| kind.as_str() == self.kind)?;
        let mode = match &self.mode {
            Some(name) => Some(DecisionMode::ALL.into_iter().find(|mode| mode.as_str() == name)?),
            None => None,
        };
        Some((kind, mode))
    }

    pub(crate) fn owner(&self) -> EntryOwner {
        self.human.parse().map_or(EntryOwner::System, EntryOwner::Human)
    }
}

/// Writes the members of a leaf, and leaves out those that are `None`.
struct LeafWriter<'a> {
    out: &'a mut Vec<u8>,
    separator: u8,
}

impl LeafWriter<'_> {
    fn text(&mut self, key: &str, text: Option<&str>) -> Result<(), serde_json::Error> {
        let Some(text) = text else { return Ok(()) };
        self.key(key);
        // With no early exit, the compiler tests many bytes at once.
        let is_special = |byte: u8| (byte < b' ') | (byte == b'"') | (byte == b'\\');
        if text.bytes().fold(false, |found, byte| found | is_special(byte)) {
            return serde_json::to_writer(&mut *self.out, text);
        }
        self.out.push(b'"');
        self.out.extend_from_slice(text.as_bytes());
        self.out.push(b'"');
        Ok(())
    }

    fn id(&mut self, key: &str, id: Option<Uuid>) -> Result<(), serde_json::Error> {
        let Some(id) = id else { return Ok(()) };
        self.text(key, Some(&*id.hyphenated().encode_lower(&mut Uuid::encode_buffer())))
    }

    fn number(&mut self, key: &str, number: Option<u64>) -> Result<(), serde_json::Error> {
        let Some(number) = number else { return Ok(()) };
        self.key(key);
        serde_json::to_writer(&mut *self.out, &number)
    }

    fn key(&mut self, key: &str) {
        self.out.extend_from_slice(&[std::mem::replace(&mut self.separator, b','), b'"']);
        self.out.extend_from_slice(key.as_bytes());
        self.out.extend_from_slice(b"\":");
    }
}

/// Encodes by RFC 8785, which makes an entry its leaf. It rounds large numbers, so details do not
/// use it.
pub fn canonical_json(value: &impl Serialize) -> Result<Vec<u8>, serde_json::Error> {
    serde_json_canonicalizer::to_vec(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leaf_with_every_member_is_canonical() {
        let id = Uuid::max();
        let text = || Some("\u{1f}\"é/\n".to_owned());
        let entry = Entry {
            passport: Some(id),
            action: text(),
            decision: Some(Verdict::Ask),
            lang: Some(1),
            mode: text(),
            follows: Some((1 << 53) - 1),
            approval: Some(id),
            debits: text(),
            ..Entry::bare(1, 2, id, Time::default())
        };
        assert_eq!(entry.to_leaf().unwrap(), canonical_json(&entry).unwrap());
    }
}
