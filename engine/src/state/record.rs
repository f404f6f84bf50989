use std::fmt;
use std::sync::Arc;

use uuid::Uuid;

use super::Unmatched;
use crate::json::{Json, Object};
use crate::{Action, Chain, Judgement, Principal, Scope, Verdict};

/// What came of a command.
#[derive(Debug, Default)]
pub struct Applied {
    /// `None` when a revocation is repeated, or a check is stale.
    pub record: Option<Record>,
    pub change: Option<Change>,
    pub judgement: Option<Judgement>,
    /// Nothing was decided: the check must be matched again.
    pub stale: Option<Box<Unmatched>>,
}

impl Applied {
    pub(super) fn recorded(record: Record) -> Self {
        Self { record: Some(record), ..Self::default() }
    }

    pub(super) fn changed(record: Record, change: Change) -> Self {
        Self { change: Some(change), ..Self::recorded(record) }
    }
}

/// What must be stored together with the entry.
#[derive(Clone, Debug)]
pub enum Change {
    Principal(Principal),
    Policy(Option<Arc<Scope>>),
    Issued(Arc<Chain>),
    Revoked(Uuid),
}

/// An entry before it has a place in the ledger.
#[derive(Clone, Debug)]
pub struct Record {
    pub kind: Kind,
    pub owner: Owner,
    pub passport: Option<Uuid>,
    pub decision: Option<(Action, Verdict)>,
    /// Everything that could identify a person or a resource goes here, and nowhere else.
    pub details: Object,
}

impl Record {
    pub fn new<K: Into<String>>(
        kind: Kind,
        owner: Owner,
        details: impl IntoIterator<Item = (K, Json)>,
    ) -> Self {
        let details = details.into_iter().map(|(name, value)| (name.into(), value)).collect();
        Self { kind, owner, passport: None, decision: None, details }
    }

    pub(super) fn about<'a>(
        kind: Kind,
        chain: &Chain,
        details: impl IntoIterator<Item = (&'a str, Option<Json>)>,
    ) -> Self {
        let holder = chain.holder();
        let present = details.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let details = present.chain([("agent", holder.agent.as_str().into())]);
        Self { passport: Some(holder.id), ..Self::new(kind, Owner::Human(holder.human), details) }
    }
}

/// Whose chain of entries a record joins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    System,
    Human(Uuid),
}

impl Owner {
    /// The `human` of the system's entries.
    pub const SYSTEM: &str = "system";
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::System => f.write_str(Self::SYSTEM),
            Self::Human(id) => id.fmt(f),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Decision,
    Issuance,
    Revocation,
    Principal,
    Policy,
    Keys,
    Export,
}

impl Kind {
    pub const ALL: [Self; 7] = [
        Self::Decision,
        Self::Issuance,
        Self::Revocation,
        Self::Principal,
        Self::Policy,
        Self::Keys,
        Self::Export,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Decision => "decision",
            Self::Issuance => "issuance",
            Self::Revocation => "revocation",
            Self::Principal => "principal",
            Self::Policy => "policy",
            Self::Keys => "keys",
            Self::Export => "export",
        }
    }
}
