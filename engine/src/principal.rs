use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::Scope;
use crate::text::{excerpt, is_hidden, spelling_advice};
use crate::time::Time;

const MAX_NAME_CHARS: usize = 200;

/// Someone who holds an API key: a human, or a service acting in its own name.
#[derive(Clone, Debug)]
pub struct Principal {
    pub id: Uuid,
    pub name: Name,
    pub roles: BTreeSet<Role>,
    pub disabled: bool,
    /// None of its entries may be erased.
    pub legal_hold: bool,
    pub ceiling: Option<Arc<Scope>>,
    pub key_hash: [u8; 32],
    pub created_at: Time,
}

impl Principal {
    /// An admin may do what any role may.
    pub fn has(&self, role: Role) -> bool {
        self.roles.contains(&role) || self.roles.contains(&Role::Admin)
    }

    /// Tells one API key from another, and is of no use as one.
    pub fn key_id(&self) -> String {
        crate::digest(&self.key_hash).iter().take(16).map(|byte| format!("{byte:02x}")).collect()
    }

    pub fn is_active_admin(&self) -> bool {
        self.has(Role::Admin) && !self.disabled
    }
}

/// What a principal may do beyond looking after its own passports and entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    Admin,
    Auditor,
    Approver,
    Issuer,
    Service,
}

impl Role {
    const ALL: [Self; 5] =
        [Self::Admin, Self::Auditor, Self::Approver, Self::Issuer, Self::Service];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Admin => "admin",
            Self::Auditor => "auditor",
            Self::Approver => "approver",
            Self::Issuer => "issuer",
            Self::Service => "service",
        }
    }
}

impl FromStr for Role {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        Self::ALL.into_iter().find(|role| role.as_str() == word).ok_or_else(|| {
            format!(
                "unknown role `{}`; {}",
                excerpt(word),
                spelling_advice(word, &Self::ALL.map(Self::as_str))
            )
        })
    }
}

/// The name of a principal or an agent: one line that shows all its characters.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name(String);

#[derive(Debug, thiserror::Error)]
#[error(
    "`{0}` is not a valid name: use 1 to 200 characters, with no control or invisible ones \
     and no space at either end"
)]
pub struct NameError(String);

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Name {
    type Error = NameError;

    fn try_from(name: String) -> Result<Self, NameError> {
        let fits = (1..=MAX_NAME_CHARS).contains(&name.chars().count());
        if fits && name.trim() == name && !name.contains(is_hidden) {
            Ok(Self(name))
        } else {
            Err(NameError(excerpt(&name)))
        }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
