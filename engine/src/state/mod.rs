//! Every change of authority and every decision, as a function of the state before it.
//!
//! The service asks a [`Command`] which rows it [needs](Command::needs), loads them into a
//! [`State`], and applies it. A row that was not loaded is an error, never a default.

mod check;
mod command;
mod passports;
mod principals;
mod record;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use uuid::Uuid;

pub use self::check::{Above, Check, Matched, Unmatched};
pub use self::command::{Actor, Command, KeyHolder, Need, NewPrincipal, PrincipalPatch};
pub use self::record::{Applied, Change, Kind, Owner, Record};
use crate::json::{Json, Object};
use crate::time::Time;
use crate::{Name, Principal, Reason, Role, Scope};

/// The mutable facts that commands read.
#[derive(Clone, Debug)]
pub struct State {
    policy: Option<Arc<Scope>>,
    active_admins: BTreeSet<Uuid>,
    principals: HashMap<Uuid, Option<Principal>>,
    taken_names: HashMap<Name, bool>,
    /// Whether each passport was revoked by name, rather than through an ancestor.
    revoked: HashMap<Uuid, bool>,
}

/// A loaded row.
#[derive(Debug)]
pub enum Fact {
    Principal(Uuid, Option<Principal>),
    NameTaken(Name, bool),
    Revoked(Uuid, bool),
}

/// Why a command changed nothing and left no entry.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the API key has been replaced; use the new one")]
    KeyReplaced,
    #[error("this principal is disabled; ask an admin to enable it")]
    Disabled,
    #[error("this needs the `{}` role; ask an admin for it", .0.as_str())]
    NeedsRole(Role),
    #[error("there is no such {0}, or it is not yours to see")]
    NotFound(&'static str),
    #[error("a principal named `{0}` exists; choose another name")]
    NameTaken(Name),
    #[error("this is the last active admin; make another one first")]
    LastAdmin,
    #[error("{}", .0.message)]
    Void(Reason),
    #[error(
        "this passport has no hops left to delegate; ask its issuer for one with a higher `max_depth`"
    )]
    DepthExhausted,
    #[error("the state that this needs was not loaded")]
    NotLoaded,
}

impl State {
    pub fn new(policy: Option<Arc<Scope>>, active_admins: BTreeSet<Uuid>) -> Self {
        Self {
            policy,
            active_admins,
            principals: HashMap::new(),
            taken_names: HashMap::new(),
            revoked: HashMap::new(),
        }
    }

    pub fn knows(&self, need: &Need) -> bool {
        match need {
            Need::Principal(id) => self.principals.contains_key(id),
            Need::Name(name) => self.taken_names.contains_key(name),
            Need::Revocation(id) => self.revoked.contains_key(id),
        }
    }

    pub fn learn(&mut self, fact: Fact) {
        match fact {
            Fact::Principal(id, principal) => drop(self.principals.insert(id, principal)),
            Fact::NameTaken(name, is_taken) => drop(self.taken_names.insert(name, is_taken)),
            Fact::Revoked(id, is_revoked) => drop(self.revoked.insert(id, is_revoked)),
        }
    }

    /// How many rows are held, for whoever bounds their memory.
    pub fn rows(&self) -> usize {
        self.principals.len() + self.taken_names.len() + self.revoked.len()
    }

    /// Decides `command` at `now` and takes its change in. A refusal leaves the state as it was.
    pub fn apply(&mut self, command: Command, now: Time) -> Result<Applied, Refusal> {
        let applied = match command {
            Command::Begin { keys } => {
                Applied::recorded(Record::new(Kind::Keys, Owner::System, keys))
            }
            Command::CreatePrincipal { by, principal } => {
                self.create_principal(by, principal, now)?
            }
            Command::UpdatePrincipal { by, id, patch } => self.update_principal(by, id, patch)?,
            Command::ReplaceKey { by, id, key_hash } => self.replace_key(by, id, key_hash)?,
            Command::SetPolicy { by, scope } => self.set_policy(by, scope)?,
            Command::Issue { by, human, id, terms } => self.issue(by, human, id, *terms, now)?,
            Command::Delegate { parent, id, terms } => self.delegate(&parent, id, *terms, now)?,
            Command::Revoke { by, target, reason } => self.revoke(&by, &target, reason, now)?,
            Command::Check(check) => self.check(*check, now)?,
            Command::Export { by, human, details } => self.export(by, human, details)?,
        };
        if let Some(change) = &applied.change {
            self.absorb(change);
        }
        Ok(applied)
    }

    pub fn above(&self, human: Uuid) -> Result<Above, Refusal> {
        Ok(Above { policy: self.policy.clone(), ceiling: self.principal(human)?.ceiling.clone() })
    }

    fn absorb(&mut self, change: &Change) {
        match change {
            Change::Principal(principal) => {
                if principal.is_active_admin() {
                    self.active_admins.insert(principal.id);
                } else {
                    self.active_admins.remove(&principal.id);
                }
                self.learn(Fact::NameTaken(principal.name.clone(), true));
                self.learn(Fact::Principal(principal.id, Some(principal.clone())));
            }
            Change::Policy(scope) => self.policy.clone_from(scope),
            Change::Issued(chain) => self.learn(Fact::Revoked(chain.holder().id, false)),
            Change::Revoked(id) => self.learn(Fact::Revoked(*id, true)),
        }
    }

    fn principal(&self, id: Uuid) -> Result<&Principal, Refusal> {
        self.principals
            .get(&id)
            .ok_or(Refusal::NotLoaded)?
            .as_ref()
            .ok_or(Refusal::NotFound("principal"))
    }

    /// The caller as it is now. It may have lost its key or role while its request was queued.
    fn caller(&self, by: KeyHolder, role: Option<Role>) -> Result<&Principal, Refusal> {
        let principal = self.principal(by.id)?;
        match role {
            _ if principal.key_hash != by.key_hash => Err(Refusal::KeyReplaced),
            _ if principal.disabled => Err(Refusal::Disabled),
            Some(role) if !principal.has(role) => Err(Refusal::NeedsRole(role)),
            _ => Ok(principal),
        }
    }

    fn set_policy(&self, by: KeyHolder, scope: Option<Arc<Scope>>) -> Result<Applied, Refusal> {
        self.caller(by, Some(Role::Admin))?;
        let details = [("by", by.id.into()), ("scope", source_of(scope.as_deref()))];
        Ok(Applied::changed(
            Record::new(Kind::Policy, Owner::System, details),
            Change::Policy(scope),
        ))
    }

    /// An export of one human closes that human's chain, which shows that none of it is missing.
    fn export(
        &self,
        by: KeyHolder,
        human: Option<Uuid>,
        mut details: Object,
    ) -> Result<Applied, Refusal> {
        self.caller(by, (human != Some(by.id)).then_some(Role::Auditor))?;
        let owner = self.principal(human.unwrap_or(by.id))?.id;
        details.insert("by".to_owned(), by.id.into());
        Ok(Applied::recorded(Record::new(Kind::Export, Owner::Human(owner), details)))
    }
}

fn source_of(scope: Option<&Scope>) -> Json {
    scope.map(|scope| scope.source().clone()).into()
}
