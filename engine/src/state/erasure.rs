//! Erasing the details of one human's entries. The entries themselves stay.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::principals::described;
use super::{Applied, Change, KeyHolder, Kind, Owner, Record, Refusal, Reply, State, Turn};
use crate::{Principal, Role, Scope};

/// What stands in place of an erased agent's name.
pub const ERASED: &str = "[erased]";

/// Which of a human's entries lose their details. Both ends count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Erasure {
    pub human: Uuid,
    pub first: u64,
    pub last: u64,
    pub extent: Extent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Extent {
    /// Checks, answers and outcomes.
    Activity,
    /// Also issuances, revocations and exports.
    Entries,
    /// Also who the human is.
    Human,
}

impl Extent {
    /// The least that erases this kind of entry. `None` for what the ledger must keep.
    pub fn least_for(kind: Kind) -> Option<Self> {
        match kind {
            Kind::Decision | Kind::Approval | Kind::Outcome => Some(Self::Activity),
            Kind::Issuance | Kind::Revocation | Kind::Export => Some(Self::Entries),
            Kind::Principal => Some(Self::Human),
            Kind::Policy | Kind::Keys | Kind::Erasure => None,
        }
    }

    pub fn includes(self, other: Self) -> bool {
        self as u8 >= other as u8
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Activity => "activity",
            Self::Entries => "entries",
            Self::Human => "human",
        }
    }
}

impl Erasure {
    /// What an entry of kind `erasure` records.
    pub fn of(record: &Record) -> Option<Self> {
        let (Kind::Erasure, Owner::Human(human)) = (record.kind, record.owner) else { return None };
        Some(Self {
            human,
            first: record.detail("first")?,
            last: record.detail("last")?,
            extent: record.detail("extent")?,
        })
    }

    /// For an entry of its human's.
    pub fn covers(&self, index: u64, kind: Kind) -> bool {
        (self.first..=self.last).contains(&index)
            && Extent::least_for(kind).is_some_and(|least| self.extent.includes(least))
    }
}

impl State {
    pub(super) fn erase(
        &self,
        by: Option<KeyHolder>,
        erasure: Erasure,
        reason: String,
        turn: Turn,
    ) -> Result<Applied, Refusal> {
        by.map(|by| self.caller(by, Some(Role::Admin))).transpose()?;
        let principal = self.principal(erasure.human)?;
        if principal.legal_hold {
            return Err(Refusal::LegalHold);
        }
        let erasure = Erasure { last: erasure.last.min(turn.index.saturating_sub(1)), ..erasure };
        let mut details = vec![
            ("by", by.map_or_else(|| Owner::SYSTEM.into(), |by| by.id.into())),
            ("reason", reason.into()),
            ("first", erasure.first.into()),
            ("last", erasure.last.into()),
            ("extent", erasure.extent.as_str().into()),
        ];
        let mut changes = Vec::new();
        if erasure.extent == Extent::Human {
            let nameless = nameless(principal).ok_or(Refusal::NotLoaded)?;
            details.extend(described(by, &nameless));
            changes.push(Change::Principal(nameless));
        }
        changes.push(Change::Erased(erasure));
        Ok(Applied {
            record: Some(Record::new(Kind::Erasure, Owner::Human(erasure.human), details)),
            changes,
            reply: Reply::Done,
        })
    }
}

/// No name may read as another's id, so this one is free. Removing a ceiling would add authority,
/// so one that allows nothing takes its place.
fn nameless(principal: &Principal) -> Option<Principal> {
    let nothing = Arc::new(Scope::nothing());
    Some(Principal {
        name: principal.id.to_string().try_into().ok()?,
        ceiling: principal.ceiling.as_ref().map(|_| nothing),
        ..principal.clone()
    })
}
