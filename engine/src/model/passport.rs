//! Defines passports, their chains, and the terms on which one is issued.

use std::sync::Arc;

use chrono::TimeDelta;
use uuid::Uuid;

use super::{Link, LinkName, Name, Provenance};
use crate::json::Json;
use crate::scope::Scope;
use crate::time::Time;

pub const DEFAULT_TTL_SECONDS: u32 = 12 * 60 * 60;
const MAX_TTL_SECONDS: u32 = 90 * 24 * 60 * 60;
const DEFAULT_DEPTH: u8 = 4;
/// A root and this many hops make the longest chain, of 16.
const MAX_DEPTH: u8 = 15;

/// Holds the authority of one agent. It never changes; revocation is kept apart from it.
#[derive(Clone, Debug)]
pub struct Passport {
    pub id: Uuid,
    pub human: Uuid,
    pub parent: Option<Uuid>,
    pub agent: Name,
    pub purpose: Option<String>,
    /// Passports with equal scopes may share one.
    pub scope: Arc<Scope>,
    pub issued_at: Time,
    pub expires_at: Time,
    /// Says how many further hops of delegation are allowed.
    pub max_depth: u8,
    /// Holds the RFC 7638 thumbprint of the key without which its token is of no use.
    pub holder_key: Option<String>,
    /// Only a root passport can have one. [`Chain::project`] gives the one that counts.
    pub project: Option<String>,
    /// Names the passport that it was renewed from.
    pub renews: Option<Uuid>,
    /// Names the first passport in its line of renewals, which is itself unless it renews another.
    /// The whole line spends that one's budgets.
    pub origin: Uuid,
    pub provenance: Provenance,
}

impl Passport {
    pub fn link(&self) -> Link<'_> {
        let name = LinkName::Passport { id: self.id, agent: &self.agent, origin: self.origin };
        Link { name, scope: &self.scope }
    }

    pub fn lifetime_seconds(&self) -> u64 {
        self.expires_at.signed_duration_since(self.issued_at).num_seconds().unsigned_abs()
    }

    pub fn is_expired(&self, now: Time) -> bool {
        now >= self.expires_at
    }
}

/// Holds a passport with all its ancestors.
#[derive(Clone, Debug)]
pub struct Chain {
    ancestors: Vec<Arc<Passport>>,
    holder: Arc<Passport>,
    is_bare: bool,
}

impl Chain {
    /// Makes the chain of `passport`, below `parent` or as a root.
    pub fn new(parent: Option<&Chain>, passport: Arc<Passport>) -> Self {
        let ancestors =
            parent.iter().flat_map(|chain| chain.ancestors.iter().chain([&chain.holder]));
        Self { ancestors: ancestors.cloned().collect(), holder: passport, is_bare: false }
    }

    /// Makes the chain of a human who acts with no passport. It has no links, so only the policy
    /// and the ceiling judge.
    pub fn bare(human: Uuid) -> Self {
        let nobody = Passport {
            id: Uuid::nil(),
            human,
            parent: None,
            agent: Name::nobody(),
            purpose: None,
            scope: Arc::new(Scope::nothing()),
            issued_at: Time::MIN_UTC,
            expires_at: Time::MAX_UTC,
            max_depth: 0,
            holder_key: None,
            project: None,
            renews: None,
            origin: Uuid::nil(),
            provenance: Provenance::default(),
        };
        Self { is_bare: true, ..Self::new(None, Arc::new(nobody)) }
    }

    pub fn is_bare(&self) -> bool {
        self.is_bare
    }

    pub fn holder(&self) -> &Passport {
        &self.holder
    }

    pub fn root(&self) -> &Passport {
        self.ancestors.first().unwrap_or(&self.holder)
    }

    /// Returns the project that the root passport was given, or else the id of its origin.
    pub fn project(&self) -> String {
        let root = self.root();
        root.project.clone().unwrap_or_else(|| root.origin.to_string())
    }

    /// Returns the id of the team that its passports are in.
    pub fn team(&self) -> Option<Uuid> {
        self.holder.provenance.team_id()
    }

    /// Returns the passports from the root down to the holder.
    pub fn passports(&self) -> impl Iterator<Item = &Passport> {
        self.ancestors.iter().chain((!self.is_bare()).then_some(&self.holder)).map(AsRef::as_ref)
    }

    pub fn links(&self) -> Vec<Link<'_>> {
        self.passports().map(Passport::link).collect()
    }

    pub fn contains(&self, id: Uuid) -> bool {
        self.passports().any(|passport| passport.id == id)
    }
}

/// Holds what an issuer asks for, within the limits.
#[derive(Clone, Debug)]
pub struct PassportTerms {
    agent: Name,
    purpose: Option<String>,
    scope: Scope,
    ttl_seconds: u32,
    max_depth: u8,
    /// A child that is given no key has its parent's.
    pub holder_key: Option<String>,
    /// Holds the Open Agent Passport that the scope was made from, for the record.
    pub oap: Option<Json>,
    /// A child has its root's, whatever this says.
    pub project: Option<String>,
    /// Names the team that was asked for. The engine settles the one in `provenance`.
    pub team: Option<Name>,
    /// A child has its parent's, whatever this says.
    pub provenance: Provenance,
}

#[derive(Debug, thiserror::Error)]
pub enum PassportTermsError {
    #[error("`ttl_seconds` must be from 1 to 7776000 (90 days)")]
    Lifetime,
    #[error("`max_depth` must be from 0 to 15, as a chain holds 16 passports at most")]
    Depth,
}

impl PassportTerms {
    pub fn new(
        agent: Name,
        purpose: Option<String>,
        scope: Scope,
        ttl_seconds: Option<u64>,
        max_depth: Option<u64>,
    ) -> Result<Self, PassportTermsError> {
        let ttl_seconds = ttl_seconds.map_or(Ok(DEFAULT_TTL_SECONDS), u32::try_from).ok();
        let max_depth = max_depth.map_or(Ok(DEFAULT_DEPTH), u8::try_from).ok();
        Ok(Self {
            agent,
            purpose,
            scope,
            ttl_seconds: ttl_seconds
                .filter(|ttl| (1..=MAX_TTL_SECONDS).contains(ttl))
                .ok_or(PassportTermsError::Lifetime)?,
            max_depth: max_depth
                .filter(|depth| *depth <= MAX_DEPTH)
                .ok_or(PassportTermsError::Depth)?,
            holder_key: None,
            oap: None,
            team: None,
            provenance: Provenance::default(),
            project: None,
        })
    }

    /// Returns the terms that `old` was issued on, with another lifetime if one is given.
    pub fn renewing(old: &Passport, ttl_seconds: Option<u64>) -> Result<Self, PassportTermsError> {
        let terms = Self::new(
            old.agent.clone(),
            old.purpose.clone(),
            Scope::clone(&old.scope),
            Some(ttl_seconds.unwrap_or_else(|| old.lifetime_seconds())),
            Some(old.max_depth.into()),
        )?;
        Ok(Self {
            holder_key: old.holder_key.clone(),
            project: old.project.clone(),
            team: old.provenance.team.as_ref().map(|team| team.name.clone()),
            provenance: old.provenance.clone(),
            ..terms
        })
    }

    pub fn is_valid_lifetime(ttl_seconds: u64) -> bool {
        (1..=u64::from(MAX_TTL_SECONDS)).contains(&ttl_seconds)
    }

    pub fn lifetime_seconds(&self) -> u64 {
        self.ttl_seconds.into()
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// A child's expiry and depth are cut to what its parent has left.
    pub(crate) fn into_passport(
        self,
        id: Uuid,
        human: Uuid,
        parent: Option<&Passport>,
        now: Time,
    ) -> Passport {
        let expires_at =
            now.checked_add_signed(TimeDelta::seconds(self.ttl_seconds.into())).unwrap_or(now);
        Passport {
            id,
            human,
            parent: parent.map(|parent| parent.id),
            agent: self.agent,
            purpose: self.purpose,
            scope: Arc::new(self.scope),
            holder_key: self.holder_key.or_else(|| parent?.holder_key.clone()),
            project: self.project.filter(|_| parent.is_none()),
            renews: None,
            origin: id,
            provenance: parent.map_or(self.provenance, |parent| parent.provenance.clone()),
            issued_at: now,
            expires_at: parent.map_or(expires_at, |parent| expires_at.min(parent.expires_at)),
            max_depth: parent.map_or(self.max_depth, |parent| {
                self.max_depth.min(parent.max_depth.saturating_sub(1))
            }),
        }
    }
}
